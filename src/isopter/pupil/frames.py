"""What the detector accepts as frames."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import cv2
import numpy as np

from isopter.data.frame import CLIPPED
from isopter.errors import InputError

Frames = np.ndarray | Sequence[np.ndarray]

_LEAST_RED = 0.5  # of the brightest channel; under this the picture is a tinted grey one
_WARMTH = 2  # the weight of red's excess over green
_STEEP = 6  # of the rise to white, just short of burning out
_SAMPLE_SIZE = (24, 24)


@dataclass(frozen=True, eq=False)
class _Lazy:
    """A grey frame that is cut like an array. Only what is read is worked out, once it is shrunk."""

    source: np.ndarray
    convert: Callable[[np.ndarray], np.ndarray]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape[:2]

    def __getitem__(self, part: tuple[slice, slice]) -> "_Lazy":
        return _Lazy(self.source[part], self.convert)


def pixels(frame: np.ndarray, sizes: Iterable[tuple[int, int]] = ()) -> np.ndarray:
    """The grey levels of one of ``as_frames``, or of a cut, shrunk to each width and height in turn."""
    if isinstance(frame, _Lazy):
        return frame.convert(pixels(frame.source, sizes))
    for size in sizes:
        # A frame is seldom in the processor's cache, and a plain copy fetches a part of it fastest.
        frame = cv2.resize(np.ascontiguousarray(frame), size, interpolation=cv2.INTER_LINEAR)
    return frame


def negative(frame: np.ndarray) -> np.ndarray:
    return cast(np.ndarray, _Lazy(frame, np.invert))


def mirrored(frame: np.ndarray) -> np.ndarray:
    """To be read whole: a cut of it would be made before the mirror."""
    return cast(np.ndarray, _Lazy(frame, np.fliplr))


def _warm(gain: float, image: np.ndarray) -> np.ndarray:
    """Where red is burnt out its excess shrinks, and the brightest skin would become a dark disc."""
    red, green = cv2.extractChannel(image, 0), cv2.extractChannel(image, 1)
    grey = cv2.addWeighted(red, gain, cv2.subtract(red, green, green), gain * _WARMTH, 0, green)
    return cv2.max(grey, cv2.addWeighted(red, _STEEP, red, 0, 255 - _STEEP * CLIPPED, red), grey)


def _cool(image: np.ndarray) -> np.ndarray:
    return cv2.max(cv2.extractChannel(image, 1), cv2.extractChannel(image, 2))


def _grey(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image
    sample = cv2.resize(image, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    levels = cv2.mean(sample)[: min(image.shape[2], 3)]
    if len(levels) == 1 or levels[0] <= _LEAST_RED * max(levels):
        return cast(np.ndarray, _Lazy(image, partial(cv2.extractChannel, coi=int(np.argmax(levels)))))
    if not (excess := cv2.mean(cv2.subtract(sample[..., 0], sample[..., 1]))[0]):
        return cast(np.ndarray, _Lazy(image, partial(cv2.extractChannel, coi=0)))
    return cast(np.ndarray, _Lazy(image, partial(_warm, levels[0] / (levels[0] + _WARMTH * excess))))


def colours(frame: np.ndarray) -> np.ndarray | None:
    """The RGB or RGBA image behind one of ``as_frames``, or behind a cut of it."""
    source = frame.source if isinstance(frame, _Lazy) else frame
    return source if source.shape[2:] in ((3,), (4,)) else None


def as_cool(frame: np.ndarray) -> np.ndarray:
    """One of ``as_frames``, as the greater of green and blue. A brown iris would fade in that."""
    return frame if (image := colours(frame)) is None else cast(np.ndarray, _Lazy(image, _cool))


def to_grey(image: np.ndarray) -> np.ndarray:
    """The grey picture of an RGB image that shows a brown eye best. A grey image is returned as it is.

    That is the red channel, in which an iris is lightest and the sky darkest, brightened where red exceeds
    green: a brown iris does so, and neither the pupil nor what the cornea reflects.
    """
    return pixels(_grey(image))


def as_frames(images: Frames) -> list[np.ndarray]:
    """Grey frames, none of them copied. Each has a shape and can be cut; ``pixels`` reads it."""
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
