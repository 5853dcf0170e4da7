"""One picture of a video, or of a set of images."""

from typing import NamedTuple

import numpy as np

CLIPPED = 245  # a pixel with such a level has lost its hue
_COLOUR_LEVELS = 2.5  # RMS, of what one tint does not explain; compression's blotches stay below it


class Frame(NamedTuple):
    label: str  # of its input, for the column ``source``
    stem: str  # for the files made from this frame
    number: int
    time_s: float
    image: np.ndarray  # uint8, grey or RGB


def has_colour(image: np.ndarray) -> bool:
    """Whether an 8-bit image has hues of its own. Infrared footage is often RGB, and often tinted.

    Only what neighbouring samples share counts, so that a sensor's noise is no hue.
    """
    if image.ndim == 2:
        return False
    step = max(min(image.shape[:2]) // 48, 1)
    sample = image[::step, ::step].reshape(-1, 3)
    sample = sample[sample.max(axis=1) < CLIPPED]
    if len(sample) <= 3:
        return False
    centred = sample - sample.mean(axis=0)
    shared = centred[1:].T @ centred[:-1] / len(sample)
    return bool(np.linalg.eigvalsh((shared + shared.T) / 2)[:2].sum() > _COLOUR_LEVELS**2)
