"""Closed contours as elliptic Fourier series, in batches.

    x(t) = x0 + Σ aₙ cos nt + bₙ sin nt        y(t) = y0 + Σ cₙ cos nt + dₙ sin nt

A row of coefficients is x0, y0, a1, b1, c1, d1, a2, ... One curve has many such rows. Ours is the one
in which t is the polar angle about the centroid, from +x towards +y, after the shape has been mapped
to a near-circle by the inverse symmetric square root of its second moments. That choice is
continuous in the shape, and gives any ellipse exactly with one mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from isopter.checks import array, whole_number
from isopter.errors import InputError
from isopter.view import View

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

MODES = 8  # enough for a pupil, by Table S1 of the paper
FIRST_MODE = np.array([[2, 3, 0], [4, 5, 1]])  # the columns that map (cos t, sin t, 1) to an ellipse
_MIN_SAMPLES = 128
_FOLD_RAD = 0.5  # a contour whose polar angle runs back this far is fitted by least squares alone
_FOLD_STEPS = 30
_SAME_POINT_PX = 1e-9
_FIT_ROWS = 128  # contours whose working arrays are held at once
_UNKNOWN = {"opening": np.nan, "blink": False}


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
def _turn(count: int) -> np.ndarray:
    return np.arange(count) * (2 * np.pi / count)


@lru_cache
def _layout(modes: int) -> np.ndarray:
    """(2, 1 + 2N): where in a row the weights of ``basis`` lie, for x and for y."""
    first = np.repeat(2 + 4 * np.arange(modes), 2) + np.tile([0, 1], modes)
    return np.array([[0, *first], [1, *(first + 2)]])


@lru_cache
def _even_basis(count: int, modes: int, derivative: bool = False) -> np.ndarray:
    return basis(_turn(count), modes, derivative=derivative)


def _to_rows(weights: np.ndarray) -> np.ndarray:
    """(n, 2, 1 + 2N) weights of ``basis`` → (n, 2 + 4N)."""
    rows = np.empty((len(weights), 2 * weights.shape[2]))
    rows[:, _layout(weights.shape[2] // 2)] = weights
    return rows


def _sample(coefficients: np.ndarray, count: int, *, derivative: bool = False) -> np.ndarray:
    """(2, n, count): x and y at evenly spaced t."""
    modes = coefficients.shape[1] // 4
    columns = _even_basis(count, modes, derivative).T
    return coefficients[:, _layout(modes)].swapaxes(0, 1) @ columns


def evaluate(coefficients: np.ndarray, count: int = 64) -> np.ndarray:
    """(n, count, 2) points at evenly spaced t."""
    return np.moveaxis(_sample(np.asarray(coefficients, float), count), 0, -1)


def transform(coefficients: np.ndarray, matrix: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Map every point p to ``matrix @ p + offset``; (2, 2) and (2,), or one of each per contour.

    The curve is exact. Its parametrisation stays canonical under shifts and uniform scaling.
    """
    weights = np.asarray(matrix) @ coefficients[:, _layout(coefficients.shape[1] // 4)]
    weights[:, :, 0] += offset
    return _to_rows(weights)


def _whiten(x: np.ndarray, y: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply the inverse symmetric square root of (xx, xy, yy), up to a factor."""
    xx, xy, yy = moments[..., None]
    root = np.sqrt(xx * yy - xy**2)
    return (yy + root) * x - xy * y, (xx + root) * y - xy * x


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
    t = _turn(max(_MIN_SAMPLES, width, 8 * modes) + 1)
    spacing = 4 * np.pi * np.arange(n)[:, None]  # lets one search serve every row
    wanted = np.where(t >= angle[:, :1], t, t + 2 * np.pi)
    edge = np.searchsorted((angle - angle[:, :1] + spacing).ravel(), wanted - angle[:, :1] + spacing, "right")
    edge = np.minimum(edge - 1, width * np.arange(1, n + 1)[:, None] - 2)
    _, cos, sin = _even_basis(len(t), 1).T
    before, after = (u.take(end) * sin - v.take(end) * cos for end in (edge, edge + 1))
    share = np.divide(before, before - after, out=np.zeros_like(before), where=before > after)
    projection = _even_basis(len(t), modes) * (2 / len(t))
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
        u, v = _whiten(x, y, moments)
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
    return _to_rows(weights)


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


def _join_by_arcs(points: np.ndarray) -> np.ndarray:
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


@dataclass(frozen=True, eq=False, repr=False)
class Contours(View):
    """One pupil per row, in pixels: x right, y down, (0, 0) the centre of the top-left pixel.

    Where there is no pupil the coefficients, and everything derived from them, are NaN.

    Parameters
    ----------
    coefficients : (n, 2 + 4 × modes) array
        x0, y0, a1, b1, c1, d1, a2, ... of the elliptic Fourier series.
    confidence : (n,) array
        From 0 to 1: the overlap with the true pupil that the detector expects.
    visible : (n,) array
        The share of the pupil that the lids do not hide.
    opening : (n,) array, optional
        The gap between the lids, in diameters of the iris: 0 when shut, and NaN where it is not known.
    blink : (n,) bool array, optional
        Whether the lids are closing over the pupil. A frame that was only missed is no blink.

    Examples
    --------
    >>> import isopter, numpy as np
    >>> circle = isopter.Contours.exact(np.array([[40.0, 30, 10, 0, 0, 10]]))
    >>> circle.diameter.round(3), circle.center.round(3)
    (array([20.]), array([[40., 30.]]))
    """

    coefficients: np.ndarray
    confidence: np.ndarray
    visible: np.ndarray
    opening: np.ndarray = field(default_factory=lambda: np.empty(0))
    blink: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    def __post_init__(self) -> None:
        shape = np.shape(self.coefficients)
        if len(shape) != 2 or shape[1] < 6 or shape[1] % 4 != 2:
            raise InputError(f"`coefficients` must have the shape (n, 2 + 4 × modes), not {shape}")
        for name, value in vars(self).items():
            column = np.asarray(value)
            if not column.size and name in _UNKNOWN:
                column = np.full(shape[0], _UNKNOWN[name])
            if column.dtype.kind not in "biuf":
                raise InputError(f"`{name}` must hold numbers, not {column.dtype}")
            if name != "coefficients" and column.shape != shape[:1]:
                raise InputError(f"`{name}` must have the shape {shape[:1]}, not {column.shape}")
            object.__setattr__(self, name, column)

    @classmethod
    def exact(cls, coefficients: np.ndarray) -> "Contours":
        """Contours that are known, not detected."""
        found = np.isfinite(coefficients).all(axis=-1)
        return cls(coefficients, found.astype(float), np.where(found, 1.0, np.nan))

    @classmethod
    def from_points(cls, points: ArrayLike, modes: int = MODES) -> "Contours":
        """Contours through points on the edge of each pupil, such as another program's.

        Parameters
        ----------
        points : (n, k, 2) array
            x and y in pixels, in order around each pupil, in either direction and at any spacing. They are
            joined by a smooth curve. A row with a NaN has no pupil.
        modes : int
            How many elliptic Fourier modes to keep.

        Returns
        -------
        Contours
            With a confidence of 1 wherever there is a pupil.

        Examples
        --------
        >>> import isopter, numpy as np
        >>> t = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        >>> points = np.column_stack([50 + 20 * np.cos(t), 40 + 10 * np.sin(t)])
        >>> isopter.Contours.from_points([points]).axes.round(1)
        array([[40., 20.]])
        """
        points, modes = array("points", points, "n", "k", 2), whole_number("modes", modes, least=1)
        if points.shape[1] < 3:
            raise InputError(f"`points` must have 3 or more for each pupil, not {points.shape[1]}")
        parts = np.array_split(points, len(points) // _FIT_ROWS + 1)
        return cls.exact(np.concatenate([fit_polygons(_join_by_arcs(part), modes) for part in parts]))

    @classmethod
    def concatenate(cls, parts: Sequence["Contours"]) -> "Contours":
        """The rows of all the parts, in order."""
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.coefficients)

    def __getitem__(self, rows: int | slice | np.ndarray) -> "Contours":
        if isinstance(rows, int | np.integer):
            rows = np.array([rows])
        return Contours(*(getattr(self, each.name)[rows] for each in fields(self)))

    def _facts(self) -> dict[str, object]:
        diameter = self[self.found].diameter
        return {
            "frames": len(self),
            "found": len(diameter),
            "median diameter_px": float(np.median(diameter)) if len(diameter) else None,
            "blink frames": int(self.blink.sum()) or None,
        }

    def columns(self) -> dict[str, np.ndarray]:
        """Each measure by its name in the pupil table, with the coefficients last."""
        names = coefficient_names(self.coefficients.shape[1] // 4)
        return {
            "confidence": self.confidence,
            **dict(zip(["center_x", "center_y"], self.center.T, strict=True)),
            "area": self.area,
            "diameter": self.diameter,
            **dict(zip(["major", "minor"], self.axes.T, strict=True)),
            "angle_deg": self.angle_deg,
            "irregularity": self.irregularity,
            "visible": self.visible,
            "opening": self.opening,
            "blink": self.blink.astype(np.int8),
            **dict(zip(names, self.coefficients.T, strict=True)),
        }

    def to_table(self) -> "pl.DataFrame":
        """One row for each frame, with the columns of the pupil table. What is not known is null."""
        import polars as pl

        return pl.DataFrame({"frame": np.arange(len(self)), **self.columns()}, nan_to_null=True)

    def plot(self) -> "Figure":
        """The outlines, and their size and confidence from frame to frame."""
        from isopter.plot.pupil import plot_contours

        return plot_contours(self)

    def points(self, count: int = 64) -> np.ndarray:
        """(n, count, 2) points at evenly spaced t."""
        return evaluate(self.coefficients, whole_number("count", count, least=1))

    @property
    def found(self) -> np.ndarray:
        return np.isfinite(self.coefficients[:, 0])

    @property
    def area(self) -> np.ndarray:
        """π Σ n (aₙdₙ − bₙcₙ)."""
        a, b, c, d = (self.coefficients[:, start::4].astype(float) for start in range(2, 6))
        return np.pi * np.abs((a * d - b * c) @ np.arange(1, a.shape[1] + 1))

    @property
    def diameter(self) -> np.ndarray:
        """Of the circle with the same area."""
        return np.sqrt(4 / np.pi * self.area)

    @property
    def center(self) -> np.ndarray:
        """(n, 2), the centroid."""
        return self.coefficients[:, :2] + self._moments[1].T

    @property
    def axes(self) -> np.ndarray:
        """(n, 2), the full major and minor axes of the ellipse with the same area and elongation."""
        xx, xy, yy = self._moments[2]
        mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        stretch = ((mean + spread) / (mean - spread)) ** 0.25
        return self.diameter[:, None] * np.column_stack([stretch, 1 / stretch])

    @property
    def angle_deg(self) -> np.ndarray:
        """Of the major axis, from +x towards +y, between −90 and 90."""
        xx, xy, yy = self._moments[2]
        return np.degrees(np.arctan2(2 * xy, xx - yy) / 2)

    @property
    def irregularity(self) -> np.ndarray:
        """The RMS departure from the equivalent ellipse, as a share of the radius."""
        (x, y), centroid, moments = self._moments
        radius = np.hypot(*_whiten(x - centroid[0][:, None], y - centroid[1][:, None], moments))
        return radius.std(axis=1) / radius.mean(axis=1)

    def ellipse(self) -> "Contours":
        """The equivalent ellipses, with one mode."""
        xx, xy, yy = self._moments[2]
        root = np.sqrt(xx * yy - xy**2)
        shape = np.column_stack([xx + root, xy, xy, yy + root])
        scale = self.diameter / 2 / np.sqrt(shape[:, 0] * shape[:, 3] - xy**2)
        return replace(self, coefficients=np.column_stack([self.center, shape * scale[:, None]]))

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Samples and centroid about (x0, y0), and central second moments, by Green's theorem.

        The integrands have degree 4N, so the sum over 4N + 2 samples is exact.
        """
        local = self.coefficients.astype(float)
        local[:, :2] -= local[:, :2]  # keeps NaN
        x, y = samples = _sample(local, local.shape[1])
        dx, dy = _sample(local, local.shape[1], derivative=True)
        cross = x * dy - y * dx
        cross /= cross.sum(axis=1, keepdims=True)
        cx, cy = centroid = np.vecdot(cross, samples) * (2 / 3)
        products = np.vecdot(cross, np.stack([x * x, x * y, y * y])) / 2
        return samples, centroid, products - np.stack([cx * cx, cx * cy, cy * cy])
