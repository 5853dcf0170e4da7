"""What images and video share: the limit on a frame's size, resizing, and colour."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from isopter.data.frame import has_colour
from isopter.errors import InputError
from isopter.io.media.levels import Levels, to_8_bits

MAX_FRAME_SIDE_PX = 8192
MIN_FRAME_SIDE_PX = 8
_SAME_SHAPE = 0.01
_NAMED_SIZES = 3


def check_frame_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE_PX:
        raise InputError(
            f"{path}: a frame of {width}x{height} px is over the size limit of {MAX_FRAME_SIDE_PX} px a side"
        )
    if min(width, height) < MIN_FRAME_SIDE_PX:
        raise InputError(
            f"{path}: a frame of {width}x{height} px is under the size limit of {MIN_FRAME_SIDE_PX} px a side"
        )


def to_grey(image: np.ndarray) -> np.ndarray:
    """The luma of an RGB image."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def mostly_colour(images: Sequence[np.ndarray]) -> bool:
    return 2 * sum(has_colour(to_8_bits(image)) for image in images) > len(images)


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    shrinks = width * height < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


class Steady:
    """Makes the frames of one video alike: 8 bits on one scale, and of the first frame's size.

    A frame of another shape is no rescaled copy of the first, so it stays as it is.
    """

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._path, self._warn = path, warn
        self._levels = Levels()
        self._sizes: list[tuple[int, int]] = []
        self._count = 0

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = self._levels(image)
        height, width = image.shape[:2]
        first_width, first_height = self._sizes[0] if self._sizes else (width, height)
        similar = abs(width * first_height / (height * first_width) - 1) < _SAME_SHAPE
        if (width, height) not in self._sizes:
            check_frame_size(self._path, width, height)
            if 0 < len(self._sizes) <= _NAMED_SIZES:
                outcome = "are scaled to the first size" if similar else "are measured in their own pixels"
                self._warn(
                    f"{self._path}, frame {self._count}: the size changes from {first_width}x{first_height} "
                    f"to {width}x{height} px; such frames {outcome}"
                )
            self._sizes.append((width, height))
        self._count += 1
        return resized(image, first_width, first_height) if similar else image
