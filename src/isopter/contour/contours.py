"""The pupils of many frames, and their measures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from isopter.checks import array, whole_number
from isopter.contour.fitting import fit_polygons, join_by_arcs
from isopter.contour.fourier import (
    MODES,
    coefficient_names,
    evaluate,
    sample,
    whiten,
)
from isopter.errors import InputError
from isopter.view import View

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_FIT_ROWS = 128  # contours whose working arrays are held at once
_UNKNOWN = {"opening": np.nan, "blink": False}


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
        return cls.exact(np.concatenate([fit_polygons(join_by_arcs(part), modes) for part in parts]))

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
        radius = np.hypot(*whiten(x - centroid[0][:, None], y - centroid[1][:, None], moments))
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
        x, y = samples = sample(local, local.shape[1])
        dx, dy = sample(local, local.shape[1], derivative=True)
        cross = x * dy - y * dx
        cross /= cross.sum(axis=1, keepdims=True)
        cx, cy = centroid = np.vecdot(cross, samples) * (2 / 3)
        products = np.vecdot(cross, np.stack([x * x, x * y, y * y])) / 2
        return samples, centroid, products - np.stack([cx * cx, cx * cy, cy * cy])
