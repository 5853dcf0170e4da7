"""Closed contours as elliptic Fourier series, in batches.

    x(t) = x0 + Σ aₙ cos nt + bₙ sin nt        y(t) = y0 + Σ cₙ cos nt + dₙ sin nt

A row of coefficients is x0, y0, a1, b1, c1, d1, a2, ... One curve has many such rows. Ours is the one
in which t is the polar angle about the centroid, from +x towards +y, after the shape has been mapped
to a near-circle by the inverse symmetric square root of its second moments. That choice is
continuous in the shape, and gives any ellipse exactly with one mode.
"""

from functools import lru_cache

import numpy as np

MODES = 8  # enough for a pupil, by Table S1 of the paper
FIRST_MODE = np.array([[2, 3, 0], [4, 5, 1]])  # the columns that map (cos t, sin t, 1) to an ellipse


def coefficient_names(modes: int = MODES) -> list[str]:
    """x0, y0, a1, b1, c1, d1, ..."""
    return ["x0", "y0", *(f"{letter}{n}" for n in range(1, modes + 1) for letter in "abcd")]


def basis(t: np.ndarray, modes: int, *, derivative: bool = False) -> np.ndarray:
    """(len(t), 1 + 2N): 1, cos t, sin t, cos 2t, ..., or their derivatives."""
    order = np.arange(1, modes + 1)
    cos, sin = np.cos(np.outer(t, order)), np.sin(np.outer(t, order))
    columns = np.empty((len(t), 1 + 2 * modes))
    columns[:, 0] = not derivative
    columns[:, 1::2], columns[:, 2::2] = (-order * sin, order * cos) if derivative else (cos, sin)
    return columns


@lru_cache
def even_turn(count: int) -> np.ndarray:
    return np.arange(count) * (2 * np.pi / count)


@lru_cache
def _layout(modes: int) -> np.ndarray:
    """(2, 1 + 2N): where in a row the weights of ``basis`` lie, for x and for y."""
    first = np.repeat(2 + 4 * np.arange(modes), 2) + np.tile([0, 1], modes)
    return np.array([[0, *first], [1, *(first + 2)]])


@lru_cache
def even_basis(count: int, modes: int, derivative: bool = False) -> np.ndarray:
    return basis(even_turn(count), modes, derivative=derivative)


def to_rows(weights: np.ndarray) -> np.ndarray:
    """(n, 2, 1 + 2N) weights of ``basis`` → (n, 2 + 4N)."""
    rows = np.empty((len(weights), 2 * weights.shape[2]))
    rows[:, _layout(weights.shape[2] // 2)] = weights
    return rows


def sample(coefficients: np.ndarray, count: int, *, derivative: bool = False) -> np.ndarray:
    """(2, n, count): x and y at evenly spaced t."""
    modes = coefficients.shape[1] // 4
    columns = even_basis(count, modes, derivative).T
    return coefficients[:, _layout(modes)].swapaxes(0, 1) @ columns


def evaluate(coefficients: np.ndarray, count: int = 64) -> np.ndarray:
    """(n, count, 2) points at evenly spaced t."""
    return np.moveaxis(sample(np.asarray(coefficients, float), count), 0, -1)


def transform(coefficients: np.ndarray, matrix: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Map every point p to ``matrix @ p + offset``; (2, 2) and (2,), or one of each per contour.

    The curve is exact. Its parametrisation stays canonical under shifts and uniform scaling.
    """
    weights = np.asarray(matrix) @ coefficients[:, _layout(coefficients.shape[1] // 4)]
    weights[:, :, 0] += offset
    return to_rows(weights)


def whiten(x: np.ndarray, y: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply the inverse symmetric square root of (xx, xy, yy), up to a factor."""
    xx, xy, yy = moments[..., None]
    root = np.sqrt(xx * yy - xy**2)
    return (yy + root) * x - xy * y, (xx + root) * y - xy * x
