"""Real frames with outlines: the public ones that the shipped model learns from, or a laboratory's own."""

import csv
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from isopter.contour.fourier import FIRST_MODE, coefficient_names, evaluate, fit_polygons
from isopter.errors import InputError
from isopter.pupil.colour import has_cool_iris
from isopter.pupil.frames import as_cool, as_frames, pixels
from isopter.simulate.eyes.edits import OUTLINE_POINTS

_LABELS = Path(__file__).with_name("pupil_labels.csv")
_LABEL_MODES = 4
HELD_OUT_PEOPLE = ("p04", "p12", "p19", "p27", "p34", "p37", "p43", "p49")  # of the scanner's 34


@dataclass(frozen=True, eq=False)
class RealFrame:
    name: str
    image: np.ndarray  # uint8 (height, width)
    outline_px: np.ndarray  # (OUTLINE_POINTS, 2); NaN with no pupil, unless it marks the place of a shut eye
    visible: float  # 0 for a shut eye, and NaN where it is not known
    own: bool = False  # labelled by a laboratory, for which no outline may also mean a shut eye
    disguised: bool = False  # to be shown only as another camera would see it

    @property
    def held_out(self) -> bool:
        return Path(self.name).name.startswith(HELD_OUT_PEOPLE)


@lru_cache(maxsize=1)
def _read_frames(path: Path) -> list[np.ndarray]:
    """Through OpenCV, so that a machine that only trains needs no other decoder."""
    frames: list[np.ndarray] = []
    if path.is_file() and path.suffix == ".jpg":
        frames = [image] if (image := cv2.imread(str(path))) is not None else []
    elif path.is_file():
        video = cv2.VideoCapture(str(path))
        while (image := video.read()[1]) is not None:
            frames.append(image)
    if not frames:
        raise InputError(f"{path}: missing or unreadable; the model card lists the public frames")
    return frames


def public_frames(folder: Path) -> list[RealFrame]:
    """The frames under ``folder`` that pupil_labels.csv lists, with its model-labelled outlines."""
    frames = []
    for row in csv.DictReader(_LABELS.read_text("utf-8").splitlines()):
        image = cv2.cvtColor(_read_frames(folder / row["file"])[int(row["frame"])], cv2.COLOR_BGR2GRAY)
        if row["half"]:
            image = np.array_split(image, 2, axis=1)[row["half"] == "right"].copy()
        coefficients = np.array([[float(row[name] or "nan") for name in coefficient_names(_LABEL_MODES)]])
        outline = evaluate(coefficients, OUTLINE_POINTS)[0]
        frames.append(RealFrame(row["file"], image, outline, float(row["visible"] or "nan")))
    _read_frames.cache_clear()
    return frames


def own_frames(images: Path, labels: Path | None) -> list[RealFrame]:
    """A laboratory's images with their masks, LabelMe files or COCO polygons."""
    from isopter.io.media.labels import read_labels

    frames = []
    for each in read_labels(images, labels):
        outline, (frame,) = np.full((OUTLINE_POINTS, 2), np.nan), as_frames([each.image])
        if each.outline is not None:
            outline = evaluate(fitted := fit_polygons(each.outline[None]), OUTLINE_POINTS)[0]
            frame = as_cool(frame) if has_cool_iris(frame, fitted[0, FIRST_MODE]) else frame
        frames.append(RealFrame(each.path.name, pixels(frame), outline, np.nan, own=True))
    return frames
