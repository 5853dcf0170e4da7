"""The refiner's view of a pupil: rays from the centre of a guessed ellipse.

An ellipse is a (2, 3) matrix that maps (cos t, sin t, 1) to pixels. Distances along a ray are in radii
of that ellipse, so the network sees every pupil as a near-circle of one size.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from isopter.contour.fourier import basis
from isopter.pupil.frames import pixels

RAYS = 32
RADIAL_MODES = 7  # which make 8 elliptic modes
# From near the centre to 5.5 radii, closest together (0.05) at the guessed edge.
RADII = (1 + 0.357 * np.sinh(0.14 * np.arange(-12, 24))).astype(np.float32)
ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
BASIS = basis(ANGLES, RADIAL_MODES).astype(np.float32)

SAMPLED_RADIUS_PX = 9  # a larger pupil is averaged down, by halves, so that no pixel is skipped
NEAR = int(np.searchsorted(RADII, 1.6))
_DARK_AND_LIGHT = np.array([[0.2], [0.7]])
_REACH = float(RADII[-1])
_IDENTITY = np.eye(BASIS.shape[1], dtype=np.float32)
PRODUCTS = (BASIS[:, :, None] * BASIS[:, None]).reshape(RAYS, -1)
_PAIRS = (ANGLES + np.array([[-0.25], [0.25]]) * ANGLES[1])[:, None, :]  # each ray is the mean of two
PAIR_DIRECTIONS = np.array([np.cos(_PAIRS[:, 0]), np.sin(_PAIRS[:, 0])])  # (x and y, 2, rays)
GRID = np.stack(
    np.broadcast_arrays(RADII[:, None] * np.cos(_PAIRS), RADII[:, None] * np.sin(_PAIRS), 1), dtype=np.float32
).reshape(3, -1)


def radius_px(ellipses: np.ndarray) -> np.ndarray:
    return np.sqrt(abs(ellipses[:, 0, 0] * ellipses[:, 1, 1] - ellipses[:, 0, 1] * ellipses[:, 1, 0]))


def shrinkage(radius: float) -> int:
    return 1 << max(int(radius / SAMPLED_RADIUS_PX).bit_length() - 1, 0)


def shrunk(patch: np.ndarray, shrink: int) -> np.ndarray:
    """As float32, averaged down by a power of two that divides its sides."""
    height, width = patch.shape
    halves = [(width >> times, height >> times) for times in range(1, shrink.bit_length())]
    return pixels(patch, halves).astype(np.float32)


def _span(center: float, radius: float, shrink: int, size: int) -> slice:
    """The pixels that rays reach along one axis, in whole cells of ``shrink`` pixels."""
    reach = radius * _REACH + 2 * shrink
    low, high = int(center - reach) // shrink, int(center + reach) // shrink + 1
    return slice(max(low, 0) * shrink, max(min(high, size // shrink), 0) * shrink)


def _aim(ellipse: list[list[float]], shape: tuple[int, ...]) -> tuple[tuple[slice, slice], int, np.ndarray]:
    """The part of an image that rays reach, the factor to shrink it by, and their x and y in the result."""
    (a, b, x), (c, d, y) = ellipse
    shrink = shrinkage(math.sqrt(abs(a * d - b * c)))
    columns, rows = _span(x, math.hypot(a, b), shrink, shape[1]), _span(y, math.hypot(c, d), shrink, shape[0])
    first = (shrink - 1) / 2  # the centre of the first cell
    local = [value / shrink for value in (a, b, x - columns.start - first, c, d, y - rows.start - first)]
    return (rows, columns), shrink, (np.array(local, np.float32).reshape(2, 3) @ GRID).reshape(2, 2, -1)


def sample_rays(images: Sequence[np.ndarray], ellipses: np.ndarray) -> np.ndarray:
    """(n, radii, rays) grey levels, NaN outside the image."""
    samples = np.empty((len(images), 2, len(RADII) * RAYS), np.float32)
    aimed_at = None
    for image, ellipse, out in zip(images, ellipses.tolist(), samples, strict=True):
        if aimed_at != (ellipse, image.shape):  # in video, many frames share a guess
            aimed_at = ellipse, image.shape
            part, shrink, (x, y) = _aim(*aimed_at)
        patch = image[part]
        if 0 in patch.shape:
            out[:] = np.nan
            continue
        cv2.remap(shrunk(patch, shrink), x, y, cv2.INTER_LINEAR, out, cv2.BORDER_CONSTANT, (np.nan,))
    return (0.5 * (samples[:, 0] + samples[:, 1])).reshape(-1, len(RADII), RAYS)


def quantiles(samples: np.ndarray, shares: float | np.ndarray) -> np.ndarray:
    """Of each image's samples that lie inside it: (n,), or with a column of ``shares`` (shares, n)."""
    ordered = np.sort(samples.reshape(len(samples), -1))
    return ordered[np.arange(len(samples)), (np.isfinite(ordered).sum(axis=1) * shares).astype(int)]


def ray_features(samples: np.ndarray) -> np.ndarray:
    """(2 × radii, rays, n): each sample against the contrast near the edge, and against the dark level.

    Both rest on quantiles, so that glints and bright skin do not squeeze a faint edge away.
    """
    count = len(samples)
    dark, light = quantiles(samples[:, :NEAR:2, ::2], _DARK_AND_LIGHT)[:, :, None]
    levels = samples.reshape(count, -1)
    scaled = (levels - (dark + light) / 2) * (2 / (light - dark + 1))
    scaled /= np.sqrt(1 + abs(scaled))
    relative = np.log((levels + 4) / (dark + 4))
    features = [cv2.patchNaNs(scaled.clip(-3, 3), 0), cv2.patchNaNs(relative, -2)]
    return cv2.transpose(cv2.hconcat(features)).reshape(-1, RAYS, count)


def normal_matrix(weights: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    return (weights @ PRODUCTS).reshape(-1, *_IDENTITY.shape) + stiffness[:, :, None] * _IDENTITY


def fit_radii(radii: np.ndarray, weights: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """(n, 1 + 2 × modes) series of the edge's radius, by least squares that pulls each mode to zero.

    ``radii`` and ``weights`` are (n, rays) and ``stiffness`` is (n, 1 + 2 × modes).
    """
    change = np.linalg.solve(normal_matrix(weights, stiffness), ((weights * (radii - 1)) @ BASIS)[:, :, None])
    return change[:, :, 0] + _IDENTITY[0]
