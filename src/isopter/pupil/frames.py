"""What the detector accepts as frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from isopter.errors import InputError

Frames = np.ndarray | Sequence[np.ndarray]

_LEAST_RED = 0.5  # of the brightest channel; under this the picture is a tinted grey one
_WARMTH = 2  # the weight of red's excess over green
_SAMPLE_SIZE = (24, 24)


@dataclass(frozen=True, eq=False)
class _Warm:
    """The grey picture of an RGB image. It can be cut like an array, and only what is read is worked out."""

    image: np.ndarray
    gain: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.image.shape[:2]

    def __getitem__(self, part: tuple[slice, slice]) -> "_Warm":
        return _Warm(self.image[part], self.gain)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        if not self.image.size:
            return np.empty(self.shape, np.uint8)
        red, green, *_ = cv2.split(self.image.copy())
        return cv2.addWeighted(red, self.gain, cv2.subtract(red, green, green), self.gain * _WARMTH, 0, red)


def _grey(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image
    sample = cv2.resize(image, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    levels = cv2.mean(sample)[: min(image.shape[2], 3)]
    if len(levels) == 1 or levels[0] <= _LEAST_RED * max(levels):
        return cv2.extractChannel(image, int(np.argmax(levels)))
    excess = cv2.mean(cv2.subtract(*cv2.split(sample)[:2]))[0]
    return cast(np.ndarray, _Warm(image, levels[0] / (levels[0] + _WARMTH * excess)))


def to_grey(image: np.ndarray) -> np.ndarray:
    """The grey picture of an RGB image that shows the pupil best. A grey image is returned as it is.

    That is the red channel, in which an iris is lightest and the sky darkest, brightened where red exceeds
    green: a brown iris does so, and neither the pupil nor what the cornea reflects.
    """
    return np.asarray(_grey(image))


def as_frames(images: Frames) -> list[np.ndarray]:
    """Grey frames, none of them copied. Each has a shape and can be cut; ``np.asarray`` gives its pixels."""
    if isinstance(images, str | bytes) or not isinstance(images, Iterable):
        kind = type(images).__name__
        raise InputError(f"images must be arrays, not {kind}; find_pupils reads files")
    if isinstance(images, np.ndarray) and (images.ndim not in (3, 4) or images.shape[2] in (3, 4)):
        raise InputError(
            f"images must have the shape (n, height, width) or (n, height, width, 3), not {images.shape}; "
            "for one image pass image[None]"
        )
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.dtype == np.uint8 and images.size:
        return list(images)
    frames = [np.asarray(image) for image in images]
    for index, frame in enumerate(frames):
        if frame.dtype != np.uint8:
            raise InputError(f"image {index} is {frame.dtype}; scale it to uint8, 0 to 255")
        if not frame.size or frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,), (4,)):
            raise InputError(
                f"image {index} has the shape {frame.shape}; it must be (height, width) or (height, width, 3)"
            )
    return [_grey(frame) for frame in frames]
