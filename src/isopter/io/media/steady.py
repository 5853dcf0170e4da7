"""The frames of one video made alike: in 8 bits, and with a pixel that keeps its size at the eye."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from isopter.io.media.levels import Levels
from isopter.io.media.pixels import check_frame_size, resized, to_grey

_SAME_SHAPE = 0.01
_NAMED_SIZES = 3
_LEAST_MATCH = 0.8  # correlation
_CLEARER = 2  # times less of the picture that the better match leaves unexplained
_Change = Literal["rescale", "crop", "unclear", "shape"]
_OUTCOMES: dict[_Change, str] = {
    "rescale": "the picture looks rescaled, so such frames are scaled to the first size",
    "crop": "one picture looks cut out of the other, so such frames are measured in their own pixels: "
    "sizes compare with earlier ones, and positions do not",
    "unclear": "such frames are assumed to be rescaled, and scaled to the first size; "
    "if the camera's crop changed, their sizes and positions are wrong",
    "shape": "such frames are measured in their own pixels: positions may not compare with earlier ones, "
    "nor sizes unless only the camera's crop changed",
}


def _mismatch(image: np.ndarray, part: np.ndarray) -> float:
    """1 less the correlation, where ``part`` fits best. The blur hides noise, which resizing changes."""
    image, part = (cv2.blur(to_grey(each), (3, 3)) for each in (image, part))
    return max(1 - float(cv2.matchTemplate(image, part, cv2.TM_CCOEFF_NORMED).max()), 0)


def _change(before: np.ndarray, after: np.ndarray) -> _Change:
    small, large = sorted((before, after), key=lambda image: image.shape[:2])
    height, width = small.shape[:2]
    if abs(width * large.shape[0] / (height * large.shape[1]) - 1) >= _SAME_SHAPE:
        return "shape"
    rescale = _mismatch(resized(large, width, height), small)
    crop = _mismatch(large, small[:, : large.shape[1]])
    if min(rescale, crop) > 1 - _LEAST_MATCH or _CLEARER * min(rescale, crop) >= max(rescale, crop):
        return "unclear"
    return "rescale" if rescale < crop else "crop"


class Steady:
    """The first frame of each new size is compared with the latest one of the first size."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._path, self._warn = path, warn
        self._levels = Levels()
        self._latest: np.ndarray | None = None
        self._changes: dict[tuple[int, int], _Change] = {}
        self._count = 0

    def _meet(self, before: np.ndarray, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        change = self._changes[height, width] = _change(before, image)
        where = f"{self._path}, frame {self._count}"
        if len(self._changes) <= _NAMED_SIZES:
            first = f"{before.shape[1]}x{before.shape[0]}"
            self._warn(f"{where}: the size changes from {first} to {width}x{height} px; {_OUTCOMES[change]}")
        elif len(self._changes) == _NAMED_SIZES + 1:
            self._warn(f"{where}: the size keeps changing, so sizes and positions from here on may be wrong")

    def __call__(self, image: np.ndarray) -> np.ndarray:
        height, width = size = image.shape[:2]
        check_frame_size(self._path, width, height)
        image = self._levels(image)
        if self._latest is None or self._latest.shape[:2] == size:
            self._latest = image
        else:
            if size not in self._changes:
                self._meet(self._latest, image)
            if self._changes[size] in ("rescale", "unclear"):
                image = resized(image, self._latest.shape[1], self._latest.shape[0])
        self._count += 1
        return image
