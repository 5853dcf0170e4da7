"""Contours between the times at which they are known."""

import numpy as np

from isopter.contour.fourier import Contours
from isopter.errors import InputError


def interpolate(
    contours: Contours, time_s: np.ndarray, new_time_s: np.ndarray, *, longest_gap_s: float = np.inf
) -> Contours:
    """Interpolate the coefficients linearly, which the canonical parametrisation allows.

    There is no pupil outside ``time_s``, next to a contour that has none, or between contours that
    are more than ``longest_gap_s`` apart. Confidence is the lower of the two neighbours'.
    """
    time_s, new_time_s = np.asarray(time_s, float), np.asarray(new_time_s, float)
    if len(time_s) != len(contours) or not len(time_s) or not (np.diff(time_s) > 0).all():
        raise InputError("time_s must hold one time for each contour, in increasing order")
    before = np.maximum(np.searchsorted(time_s, new_time_s, "right") - 1, 0)
    after = np.minimum(np.searchsorted(time_s, new_time_s, "left"), len(time_s) - 1)
    span = time_s[after] - time_s[before]
    share = (new_time_s - time_s[before]) / np.where(span > 0, span, np.inf)
    first, second = contours[before], contours[after]
    inside = (new_time_s >= time_s[0]) & (new_time_s <= time_s[-1])
    known = inside & (span <= longest_gap_s) & first.found & second.found
    opening = np.where(inside, first.opening + share * (second.opening - first.opening), np.nan)
    share[~known] = np.nan
    return Contours(
        first.coefficients + share[:, None] * (second.coefficients - first.coefficients),
        np.where(known, np.minimum(first.confidence, second.confidence), 0.0),
        first.visible + share * (second.visible - first.visible),
        opening,
        inside & first.blink & second.blink,
    )
