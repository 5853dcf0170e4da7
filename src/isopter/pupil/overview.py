"""The locator's view of a frame, and the meaning of its answer."""

from functools import lru_cache

import cv2
import numpy as np

from isopter.pupil.frames import pixels

SIDE_PX = 64  # of the quick locator's view
LARGE_SIDE_PX = 96
CELL_PX = 4
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 4)


@lru_cache
def _sizes(height: int, width: int, side_px: int) -> list[tuple[int, int]]:
    """The widths and heights to go through. Halving is several times faster than shrinking at once."""
    scale = side_px / (height * width) ** 0.5
    last_width, last_height = (8 * min(max(round(side * scale / 8), 2), side_px) for side in (width, height))
    sizes = []
    while width >= 2 * last_width and height >= 2 * last_height:
        width, height = width // 2, height // 2
        sizes.append((width, height))
    return [*sizes, (last_width, last_height)]


def shrink(image: np.ndarray, side_px: int) -> np.ndarray:
    """The image with about ``side_px``² pixels, and sides that are multiples of 8."""
    return pixels(image, _sizes(*image.shape, side_px))


def overview_features(small: np.ndarray) -> np.ndarray:
    """(n, height, width) uint8 → (n, 2, height, width): standardised log intensity, and rank."""
    features = np.empty((len(small), 2, *small.shape[1:]), np.float32)
    for image, (logarithm, rank) in zip(small, features, strict=True):
        cv2.LUT(image - image.min(), _LOGARITHM, logarithm)
        rank[:] = cv2.equalizeHist(image)
    features[:, 0] -= features[:, 0].mean(axis=(1, 2), keepdims=True)
    features[:, 0] /= np.sqrt(np.square(features[:, 0]).mean(axis=(1, 2), keepdims=True)) + 0.05
    features[:, 1] = features[:, 1] / 64 - 2
    return features


def decode_ellipses(cells: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(n, 2, 3) ellipses from cells (n, 2: column, row) and their (n, 5) offsets and shapes."""
    size, along, across = np.clip(answers[:, 2:], [-3, -1, -1], [3, 1, 1]).T
    elongation = np.hypot(along, across) + 1e-6
    even, odd = np.cosh(elongation), np.sinh(elongation) / elongation
    matrix = np.array([[even + odd * along, odd * across], [odd * across, even - odd * along]]) * np.exp(size)
    center = (cells + answers[:, :2] + 0.5) * CELL_PX - 0.5
    return np.concatenate([matrix.transpose(2, 0, 1) * CELL_PX, center[:, :, None]], axis=2)
