"""From masks to contours and back."""

from collections.abc import Iterable

import cv2
import numpy as np
from contourpy import contour_generator

from isopter.contour.fourier import MODES, evaluate, fit_polygons

OUTLINE_POINTS = 512  # the polygon then lacks 0.003% of the curve's area
_LEVEL = 0.4999  # just under a half, so that pixels which touch at a corner are joined


def trace_mask(mask: np.ndarray) -> np.ndarray | None:
    """The (m, 2) outline of a mask's largest part, with its holes filled; None if the mask is empty.

    ``mask`` is true on the pupil, or gives the share of each pixel that it covers. The outline runs
    between the pixels and encloses exactly their area. One through the centres of the outermost
    pixels, as OpenCV draws it, would lose 9% of a pupil 20 px across.
    """
    mask = np.asarray(mask)
    inside = (mask >= mask.max() / 2) & (mask > 0)
    parts, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not parts:
        return None
    part = max(parts, key=cv2.contourArea)
    left, top, width, height = cv2.boundingRect(part)
    cover = np.pad(mask, 2)[top : top + height + 4, left : left + width + 4] / float(mask.max())
    filled = cv2.drawContours(np.zeros(cover.shape, np.uint8), [part], 0, 1, -1, offset=(2 - left, 2 - top))
    square = np.ones((3, 3), np.uint8)
    cover = np.maximum(cover * cv2.dilate(filled, square), cv2.erode(filled, square))
    lines: list[np.ndarray] = [np.asarray(line) for line in contour_generator(z=cover).lines(_LEVEL)]
    outline = max(lines, key=len)[:-1]
    middle = outline.mean(axis=0)
    growth = np.sqrt(cover.sum() / cv2.contourArea(outline.astype(np.float32)))
    return (outline - middle) * growth + middle + (left - 2, top - 2)


def fit_masks(masks: Iterable[np.ndarray], modes: int = MODES) -> np.ndarray:
    """2-D masks of any sizes → (n, 2 + 4N) coefficients, NaN for an empty mask."""
    rows = [
        np.full(2 + 4 * modes, np.nan) if outline is None else fit_polygons(outline[None], modes)[0]
        for outline in map(trace_mask, masks)
    ]
    return np.reshape(rows, (-1, 2 + 4 * modes))


def rasterise(coefficients: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(n, height, width), true where a pixel's centre lies inside the contour."""
    height, width = shape
    masks = np.zeros((len(coefficients), height, width), bool)
    for mask, (x, y) in zip(masks, evaluate(coefficients, OUTLINE_POINTS).transpose(0, 2, 1), strict=True):
        if np.isnan(x[0]):
            continue
        rows = np.arange(max(np.ceil(y.min()), 0), min(np.ceil(y.max()), height)).astype(int)
        next_x, next_y = np.roll(x, -1), np.roll(y, -1)
        row, edge = np.nonzero((y <= rows[:, None]) != (next_y <= rows[:, None]))
        rise = (next_y - y)[edge]
        crossing = x[edge] + (next_x - x)[edge] * (rows[row] - y[edge]) / rise
        winding = np.zeros((len(rows), width + 1), np.int8)
        np.add.at(winding, (row, np.clip(np.ceil(crossing), 0, width).astype(int)), np.where(rise > 0, 1, -1))
        mask[rows] = np.cumsum(winding[:, :-1], axis=1, dtype=np.int8) != 0
    return masks
