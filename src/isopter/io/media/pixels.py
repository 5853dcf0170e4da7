"""What images and video share: the limit on a frame's size, resizing, and colour."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from isopter.data.frame import has_colour
from isopter.errors import InputError
from isopter.io.media.levels import to_8_bits

MAX_FRAME_SIDE_PX = 8192
MIN_FRAME_SIDE_PX = 8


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
