"""The frames of a video that are most worth correcting by hand: the least sure, and unlike each other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from isopter.contour.fourier import Contours, transform
from isopter.data.frame import Frame
from isopter.pupil.frames import to_grey
from isopter.pupil.segment import EyeView

_SKETCH_PX = 16
_POOL = 3  # times as many as are wanted are held
_LEAST_DOUBT = 0.02
_MISS_DOUBT = 0.4  # a miss counts as a contour of this doubt, or misses would take every place
_BLINK_DOUBT = 0.05  # there is little to draw in a blink


class HardFrame(NamedTuple):
    stem: str
    image: np.ndarray  # one eye's part of the frame
    contour: Contours  # in pixels of that part
    doubt: float
    sketch: np.ndarray


def _sketch(image: np.ndarray) -> np.ndarray:
    step = max(min(image.shape[:2]) // (4 * _SKETCH_PX), 1)
    small = cv2.resize(image[::step, ::step], (_SKETCH_PX, _SKETCH_PX), interpolation=cv2.INTER_AREA)
    return to_grey(small).astype(np.float32).ravel()


def _choose(candidates: Sequence[HardFrame], count: int) -> list[HardFrame]:
    """In turn, the frame with the largest product of its doubt and its distance from those already taken."""
    doubt = np.sqrt([each.doubt for each in candidates])  # unsoftened, one event would take every place
    sketches = np.array([each.sketch for each in candidates])
    distance = np.full(len(candidates), np.inf)
    taken: list[HardFrame] = []
    while len(taken) < count and len(distance) and distance.max() > 0:
        best = int(np.argmax(doubt * distance if taken else doubt))
        taken.append(candidates[best])
        distance = np.minimum(distance, np.linalg.norm(sketches - sketches[best], axis=1))
    return taken


class HardFrames:
    """Add one eye's frames block by block, in constant memory."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: list[HardFrame] = []

    def add(
        self, frames: Sequence[Frame], view: EyeView, contours: Contours, interpolated: np.ndarray
    ) -> None:
        doubt = np.where(contours.found, np.maximum(1 - contours.confidence, _LEAST_DOUBT), _MISS_DOUBT)
        doubt[contours.blink] = _BLINK_DOUBT
        for row in np.flatnonzero(~interpolated).tolist():
            image, corner = view.own_part(frames[row].image)
            contour = contours[row]
            contour = replace(contour, coefficients=transform(contour.coefficients, np.eye(2), -corner))
            if ((contour.center < 0) | (contour.center > image.shape[1::-1])).any():
                continue  # the head has carried this eye out of its usual part of the frame
            self._pool.append(HardFrame(frames[row].stem, image, contour, doubt[row], _sketch(image)))
        self._pool = _choose(self._pool, _POOL * self._count)

    def chosen(self) -> list[HardFrame]:
        return self._pool[: self._count]
