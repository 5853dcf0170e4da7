"""The frames that a pupil report pictures, gathered as a video goes by."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from isopter.contour.fourier import Contours, transform
from isopter.data.frame import Frame
from isopter.gaze.sampling import runs
from isopter.plot.overlay import draw_overlay
from isopter.pupil.segment import EyeView

_SHOWN = 8
_SHOWN_BLINKS = 4
_APART_S = 0.3  # so that one event does not fill a gallery
_VIEW_DIAMETERS = 5
_VIEW_PX = 384


class Shown(NamedTuple):
    rank: float  # the lowest are kept
    row: int  # among this eye's
    time_s: float
    jpeg: str


def _thumbnail(image: np.ndarray, view: EyeView, contour: Contours) -> str:
    """The contour with its surroundings, or with none all that was searched, as base64."""
    if contour.found[0]:
        whole = np.array(image.shape[1::-1])
        size = np.minimum(round(max(_VIEW_DIAMETERS * contour.diameter[0], _VIEW_PX / 4)), whole)
        corner = np.clip(contour.center[0] - size / 2, 0, whole - size).astype(int)
        image = image[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    else:
        image, corner = view.own_part(image)
    zoom = max(min(_VIEW_PX / max(image.shape[:2]), 1.0), 1 / min(image.shape[:2]))
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    moved = transform(contour.coefficients, zoom * np.eye(2), zoom * (0.5 - corner) - 0.5)
    picture = draw_overlay(image, moved, [False])
    return base64.b64encode(
        cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    ).decode()


@dataclass
class Gallery:
    """Of one eye: the least confident contours, and the middles of the longest losses and blinks."""

    worst: list[Shown] = field(default_factory=list)
    missed: list[Shown] = field(default_factory=list)
    blinks: list[Shown] = field(default_factory=list)
    _count: int = 0

    def add(self, frames: Sequence[Frame], view: EyeView, contours: Contours) -> None:
        video = np.isfinite(frames[0].time_s)

        def offer(kept: list[Shown], most: int, rows: np.ndarray, ranks: np.ndarray) -> None:
            for rank, row in sorted(zip(ranks.tolist(), rows.tolist(), strict=True)):
                if len(kept) == most and rank >= kept[-1].rank:
                    return
                near = [shown for shown in kept if abs(shown.time_s - frames[row].time_s) < _APART_S]
                if all(rank < shown.rank for shown in near):
                    new = Shown(
                        rank,
                        self._count + row,
                        frames[row].time_s,
                        _thumbnail(frames[row].image, view, contours[row]),
                    )
                    kept[:] = sorted([new, *(shown for shown in kept if shown not in near)])[:most]

        found = np.flatnonzero(contours.found)
        offer(self.worst, _SHOWN, found, contours.confidence[found])
        missed = ~contours.found & ~contours.blink
        for kept, most, marked in (
            (self.missed, _SHOWN, missed),
            (self.blinks, _SHOWN_BLINKS, contours.blink),
        ):
            starts, stops = runs(marked) if video else (np.flatnonzero(marked), np.flatnonzero(marked) + 1)
            offer(kept, most, (starts + stops) // 2, starts - stops)
        self._count += len(contours)
