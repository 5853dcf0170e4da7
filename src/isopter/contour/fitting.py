"""Fit the canonical series of ``fourier`` to polygons, to smooth curves and to sparse points."""

from functools import lru_cache

import numpy as np

from isopter.contour.fourier import MODES, basis, even_basis, even_turn, to_rows, whiten
from isopter.errors import InputError

_MIN_SAMPLES = 128
_FOLD_RAD = 0.5  # a contour whose polar angle runs back this far is fitted by least squares alone
_FOLD_STEPS = 30
_SAME_POINT_PX = 1e-9


def _polygon_moments(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Signed area (n,), centroid (2, n) and central second moments (3, n) of closed polygons."""
    x0, y0, x1, y1 = x[:, :-1], y[:, :-1], x[:, 1:], y[:, 1:]
    cross, sx, sy = x0 * y1 - x1 * y0, x0 + x1, y0 + y1
    area = cross.sum(axis=1) / 2
    cx, cy = (np.vecdot(cross, total) / (6 * area) for total in (sx, sy))
    xx = np.vecdot(cross, sx * sx - x0 * x1) / (12 * area) - cx * cx
    yy = np.vecdot(cross, sy * sy - y0 * y1) / (12 * area) - cy * cy
    xy = np.vecdot(cross, sx * sy + x0 * y0 + x1 * y1) / (24 * area) - cx * cy
    return area, np.array([cx, cy]), np.array([xx, xy, yy])


def _fit_stars(
    x: np.ndarray, y: np.ndarray, u: np.ndarray, v: np.ndarray, angle: np.ndarray, modes: int
) -> np.ndarray:
    """Cast rays at even angles from the centroid, and project the hits on the basis."""
    n, width = x.shape
    t = even_turn(max(_MIN_SAMPLES, width, 8 * modes) + 1)
    spacing = 4 * np.pi * np.arange(n)[:, None]  # lets one search serve every row
    wanted = np.where(t >= angle[:, :1], t, t + 2 * np.pi)
    edge = np.searchsorted((angle - angle[:, :1] + spacing).ravel(), wanted - angle[:, :1] + spacing, "right")
    edge = np.minimum(edge - 1, width * np.arange(1, n + 1)[:, None] - 2)
    _, cos, sin = even_basis(len(t), 1).T
    before, after = (u.take(end) * sin - v.take(end) * cos for end in (edge, edge + 1))
    share = np.divide(before, before - after, out=np.zeros_like(before), where=before > after)
    projection = even_basis(len(t), modes) * (2 / len(t))
    projection[:, 0] /= 2
    return np.stack([((1 - share) * z.take(edge) + share * z.take(edge + 1)) @ projection for z in (x, y)], 1)


def _fit_folded(points: np.ndarray, whitened: np.ndarray, modes: int) -> np.ndarray:
    """Least squares for one shape that a ray from its centroid crosses more than once.

    The further the polar angle runs back, the more t starts from arc length and the further each
    vertex may slide along the curve, so the result joins that of star shapes without a step.
    """
    length = np.r_[0, np.cumsum(np.abs(np.diff(whitened)))]
    along = np.linspace(0, length[-1], max(4 * _MIN_SAMPLES, 16 * modes) + 1)
    dense = np.column_stack([np.interp(along, length, z) for z in points.T])[:-1]
    angle = np.unwrap(np.angle(np.interp(along, length, whitened)))
    swept = np.r_[0, np.cumsum(np.abs(np.diff(angle)))]
    fold = np.clip((swept[-1] - 2 * np.pi) / (2 * _FOLD_RAD), 0, 1)
    if abs(angle[-1] - angle[0]) < np.pi:  # the centroid lies outside
        fold = 1.0
    t = 2 * np.pi * ((1 - fold) * swept / swept[-1] + fold * along / along[-1])
    share = np.convolve(np.r_[t[-1] - t[-2], np.diff(t)], [0.5, 0.5], "valid")
    t = t[:-1] + np.angle(share @ np.exp(1j * (angle - t)[:-1]))
    for _ in range(1 + int(np.ceil(fold * _FOLD_STEPS))):
        columns = basis(t, modes)
        weights = np.linalg.solve(columns.T * share @ columns, columns.T * share @ dense)
        tangent = basis(t, modes, derivative=True) @ weights
        speed = np.vecdot(tangent, tangent)
        t = t + fold * np.vecdot(dense - columns @ weights, tangent) / (speed + speed.mean() / 4)
    return weights.T


def fit_polygons(points: np.ndarray, modes: int = MODES) -> np.ndarray:
    """(n, m, 2) vertices, in either direction and from any start → (n, 2 + 4N) canonical coefficients.

    The edges are straight, so m points on a circle enclose 6.6 / m² less than the circle does.
    A polygon with no area, or with a missing vertex, gives NaN.

    >>> t = np.linspace(0, 2 * np.pi, 999)
    >>> fit_polygons(np.stack([5 + 3 * np.sin(t), 2 * np.cos(t)], axis=1)[None], 1).round(3) + 0
    array([[5., 0., 3., 0., 0., 2.]])
    """
    points = np.asarray(points, float)
    if points.ndim != 3 or points.shape[1] < 3 or points.shape[2] != 2:
        raise InputError(f"points must have the shape (n, 3 or more, 2), not {points.shape}")
    if modes < 1:
        raise InputError(f"modes must be at least 1, not {modes}")
    origin = points[:, 0].T  # moments about a far origin would lose digits
    x, y = (np.concatenate([z, z[:, :1]], axis=1) - z[:, :1] for z in (points[..., 0], points[..., 1]))
    with np.errstate(divide="ignore", invalid="ignore"):
        area, centroid, moments = _polygon_moments(x, y)
        x, y = x - centroid[0][:, None], y - centroid[1][:, None]
        if (backward := area < 0).any():
            x[backward], y[backward] = x[backward, ::-1], y[backward, ::-1]
        u, v = whiten(x, y, moments)
        usable = moments[0] * moments[2] - moments[1] ** 2 > 1e-12 * (moments[0] + moments[2]) ** 2
    angle = np.arctan2(v, u)
    step = angle[:, 1:] - angle[:, :-1]
    step -= 2 * np.pi * np.rint(step / (2 * np.pi))
    angle[:, 0] %= 2 * np.pi
    angle[:, 1:] = angle[:, :1] + np.cumsum(np.maximum(step, 0), axis=1)
    star = usable & (step.min(axis=1) > -1e-12) & (angle[:, -1] - angle[:, 0] < 3 * np.pi)

    weights = np.full((len(points), 2, 1 + 2 * modes), np.nan)
    weights[star] = _fit_stars(x[star], y[star], u[star], v[star], angle[star], modes)
    for i in np.flatnonzero(usable & ~star):
        weights[i] = _fit_folded(np.column_stack([x[i], y[i]]), u[i] + 1j * v[i], modes)
    weights[:, :, 0] += (origin + centroid).T
    return to_rows(weights)


@lru_cache
def _differentiator(count: int) -> np.ndarray:
    """The matrix that takes even samples of a smooth, periodic function to those of its derivative."""
    return np.fft.ifft(np.fft.fft(np.eye(count)) * 1j * np.fft.fftfreq(count, 1 / count))


def fit_smooth(points: np.ndarray) -> np.ndarray:
    """(n, m) samples x + iy of smooth curves, at even steps of any parameter → (n, 34) coefficients.

    The same answer as ``fit_polygons`` on a far denser polygon, in a fraction of its time: the integrals
    over t are taken over the given parameter, where a plain sum converges at once.
    """
    origin = points[:, :1]
    z = points - origin
    tangent = z @ _differentiator(z.shape[1])
    cross = (z.conj() * tangent).imag
    centroid = (np.vecdot(cross, z) / (1.5 * cross.sum(axis=1)))[:, None]
    z -= centroid
    mirrored = z.conj()
    weighted = (mirrored * tangent).imag * z
    ratio = np.vecdot(mirrored, weighted) / np.vecdot(z, weighted)  # (xx − yy + 2i xy) / (xx + yy)
    stretch = (ratio / (1 + np.sqrt(1 - abs(ratio) ** 2)))[:, None]
    whitened = z - stretch * mirrored
    step = ((tangent - stretch * tangent.conj()) / whitened).imag
    step /= step.sum(axis=1, keepdims=True)
    waves = np.empty((MODES, *z.shape), complex)
    waves[0] = whitened * (1 / abs(whitened))
    for mode in range(1, MODES):  # several times faster than cumprod
        np.multiply(waves[mode - 1], waves[0], waves[mode])
    z *= step
    modes = waves.swapaxes(0, 1) @ (2 * z).view(float).reshape(len(z), -1, 2)  # a + ib and c + id
    center = z.sum(axis=1, keepdims=True) + centroid + origin
    rows = np.concatenate([center, modes.reshape(len(z), -1)], axis=1).view(float)
    if (folded := step.min(axis=1) <= 0).any():
        rows[folded] = fit_polygons(np.stack([points.real, points.imag], axis=2)[folded])
    return rows


def join_by_arcs(points: np.ndarray) -> np.ndarray:
    """(n, k, 2) points on smooth curves → dense polygons, which lose no area between the points.

    Once the shape is mapped to a near-circle, each side bulges into the arc that its neighbours suggest.
    """
    if points.shape[1] > 3 and not (abs(points[:, 0] - points[:, -1]) > _SAME_POINT_PX).any():
        points = points[:, :-1]
    origin = points[:, :1] @ [1, 1j]
    z = points @ [1, 1j] - origin
    closed = np.concatenate([z, z[:, :1]], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        xx, xy, yy = _polygon_moments(closed.real, closed.imag)[2][..., None]
        stretch = (xx - yy + 2j * xy) / (xx + yy + 2 * np.sqrt(xx * yy - xy**2))
        z = z - stretch * z.conj()
        sides = np.roll(z, -1, axis=1) - z
        before = np.roll(sides, 1, axis=1)
        lengths = abs(sides)
        bend = np.angle(sides * before.conj()) / (lengths + np.roll(lengths, 1, axis=1) + _SAME_POINT_PX)
        half_arc = lengths * (bend + np.roll(bend, -1, axis=1)) / 2
        pieces = max(-(-_MIN_SAMPLES // z.shape[1]), 2)
        # The parabola whose polygon of so many pieces encloses as much as the circular arc.
        bulge = -1j * half_arc * (1 + half_arc**2 * (2 / 15)) / (1 - pieces**-2)
        dense = np.stack([z + sides * (s + s * (1 - s) * bulge) for s in np.arange(pieces) / pieces], axis=2)
        dense = dense.reshape(len(z), z.shape[1] * pieces)
        dense = (dense + stretch * dense.conj()) / (1 - abs(stretch) ** 2) + origin
    return np.stack([dense.real, dense.imag], axis=2)
