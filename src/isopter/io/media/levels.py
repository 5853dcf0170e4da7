"""Levels of any depth as 8 bits. Cameras store 10 or 12 bits in 16, so the type does not tell the range."""

import math
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

_HIGHLIGHT = 8  # what is this much brighter than the bulk of the scene may be clipped
_OFFSET = 0.75  # a picture whose darkest part has this share of its brightest level sits on an offset
_THIN = 0.1  # of the shorter side
_FRINGE = np.ones((5, 5), np.uint8)  # of smoothed text
_FEW_LEVELS = 8
_TOO_WIDE = 4  # times the range that a frame would have on its own
_BLINK_FRAMES = 60


class Scale(NamedTuple):
    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black


class _Content(NamedTuple):
    darkest: float
    brightest: float
    scale: Scale  # for this picture on its own
    blank: bool

    def fits(self, scale: Scale) -> bool:
        return scale.black <= self.darkest and self.brightest <= scale.white

    def fills(self, scale: Scale) -> bool:
        return self.fits(scale) and (self.blank or scale.span < _TOO_WIDE * self.scale.span)


def _white(black: float, brightest: float) -> float:
    """A power of two above black, so that like pictures get the same."""
    return black + 2.0 ** math.ceil(math.log2(brightest - black or 1.0))


def _content(values: np.ndarray) -> _Content:
    """The levels of the scene, without those of borders, burnt-in text and hot pixels.

    Text and hot pixels are thin, and a border or a box has one level, at an end of the range. A small
    bright pupil is thin too, so the 99th percentile counts as well, away from any plateau at the top.
    """
    step = max(min(values.shape[:2]) // 64, 1)
    sample = values[::step, ::step]
    side = int(_THIN * min(sample.shape[:2])) | 1
    levels = np.unique(cv2.morphologyEx(sample, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))).tolist()
    low, bright = (levels[0], levels[-1]) if len(levels) < _FEW_LEVELS else (levels[1], levels[-2])
    peak = (values == values.max()).astype(np.uint8)
    plateau = cv2.dilate(peak, _FRINGE) > 0 if np.count_nonzero(peak) > 1 else np.zeros(peak.shape, bool)
    bright = max(bright, float(np.quantile(np.where(plateau[::step, ::step], low, sample), 0.99)))
    darkest = levels[0] if levels[0] >= low - 2 * (bright - low) else low
    black = darkest if darkest < 0 or darkest > _OFFSET * bright else 0.0
    limit = black + _HIGHLIGHT * (bright - black) if bright > black else np.inf
    clipped = values > limit
    brightest = float(values.max(where=~(clipped | plateau & clipped.any()), initial=min(bright, limit)))
    blank = len(np.unique(sample)) < _FEW_LEVELS
    return _Content(darkest, brightest, Scale(black, _white(black, brightest)), blank)


class Levels:
    """Gives the frames of one video in 8 bits, on a scale that changes only when it must.

    It widens at once for a frame that it would clip. It narrows only to a scale that has suited half of the
    frames so far, or more frames than a blink lasts: so at once after a flash, and not for a blink.
    """

    def __init__(self) -> None:
        self._scale: Scale | None = None
        self._served: Counter[Scale] = Counter()  # frames that filled each scale
        self._frames = self._dim = 0  # in all, and in a row that did not fill the scale

    def _next_scale(self, content: _Content) -> Scale:
        scale = self._scale or content.scale
        self._frames += not content.blank
        if not content.fills(scale):
            self._dim += 1
            known = [each for each in self._served if content.fills(each)]
            served = self._dim + sum(self._served[each] for each in known)
            if content.fits(scale) and served < min(self._frames / 2, _BLINK_FRAMES):
                return scale
            black = min(scale.black, content.darkest)
            widened = Scale(black, max(scale.white, _white(black, content.brightest)))
            scale = known[-1] if known else widened if content.fills(widened) else content.scale
        self._dim = 0
        self._served[scale] += not content.blank
        return scale

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if image.dtype == np.uint8:
            return image
        values = np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0)
        scale = self._scale = self._next_scale(_content(values))
        return np.clip((values - scale.black) * (256 / scale.span), 0, 255).astype(np.uint8)


def to_8_bits(image: np.ndarray) -> np.ndarray:
    """An image of any type as uint8, over the range that its scene uses."""
    return Levels()(image)
