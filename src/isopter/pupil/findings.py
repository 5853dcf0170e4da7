"""The refiner's answers for some frames, while they are being worked on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isopter.contour.fourier import MODES, Contours, basis, fit_smooth
from isopter.pupil import rays

# The networks' confidence forgives errors within the blur of the edge, which cost a small pupil more of its
# IoU. Contours give that cost back, as it is at a radius of 20 px, whatever their own size.
BEST_IOU = 0.96
_POINTS = 48
_ONE_PUPIL = 0.6  # the departure beyond which two answers are of different things
_FIT_ROWS = 128  # keeps the working arrays in the processor's cache
_TURN = np.arange(_POINTS) * (2 * np.pi / _POINTS)
_OUTLINE_BASIS = basis(_TURN, rays.RADIAL_MODES).T
_DIRECTIONS = np.stack([np.cos(_TURN), np.sin(_TURN)]).astype(complex)
_AS_COMPLEX = np.array([1, 1j])
_RAY_PRODUCTS = (rays.DIRECTIONS[:, :, None] * rays.DIRECTIONS[:, None]).reshape(-1, 4)
_TERMS = rays.BASIS.shape[1]
_NOTHING = np.r_[
    1, 0, 0, 0, 1, 0, np.eye(_TERMS)[0], np.full(_TERMS + rays.RAYS, np.nan), 0, 0, np.nan, np.nan, 0
]

Rows = np.ndarray | list[int]


@dataclass(frozen=True, eq=False)
class Findings:
    """The best answer so far for each image, filled in place. One array keeps a single frame cheap."""

    table: np.ndarray

    @classmethod
    def of(cls, ellipses: np.ndarray, fit: Sequence[np.ndarray], *measures: np.ndarray) -> "Findings":
        """From the properties below, in their order. The fit is ``series``, ``stiffness`` and ``weights``."""
        return cls(np.concatenate([ellipses.reshape(-1, 6), *fit, np.array(measures).T], 1))

    @classmethod
    def empty(cls, count: int) -> "Findings":
        return cls(np.repeat(_NOTHING[None], count, axis=0))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ellipses(self) -> np.ndarray:
        """(n, 2, 3), from which the rays were cast."""
        return self.table[:, :6].reshape(-1, 2, 3)

    @property
    def series(self) -> np.ndarray:
        """(n, terms): the edge along those rays."""
        return self.table[:, 6 : 6 + _TERMS]

    @property
    def stiffness(self) -> np.ndarray:
        """(n, terms), with which the series was fitted."""
        return self.table[:, 6 + _TERMS : 6 + 2 * _TERMS]

    @property
    def weights(self) -> np.ndarray:
        """(n, rays), with which it was fitted; NaN if it comes of no single pass."""
        return self.table[:, 6 + 2 * _TERMS : -5]

    @property
    def glare(self) -> np.ndarray:
        """The share of the contour's area that lies under reflections."""
        return self.table[:, -5]

    @property
    def confidence(self) -> np.ndarray:
        return self.table[:, -4]

    @property
    def visible(self) -> np.ndarray:
        return self.table[:, -3]

    @property
    def opening(self) -> np.ndarray:
        return self.table[:, -2]

    @property
    def contrast(self) -> np.ndarray:
        """Positive where the pupil is darker than the iris, and negative where it is brighter."""
        return self.table[:, -1]

    def radius_px(self) -> np.ndarray:
        return rays.radius_px(self.ellipses) * self.series[:, 0]

    def radii(self) -> np.ndarray:
        """(n, rays), in radii of the ellipses."""
        return np.maximum(self.series @ rays.BASIS.T, rays.RADII[0])

    def take(self, rows: Rows) -> "Findings":
        return Findings(self.table[rows])

    def put(self, rows: Rows, other: "Findings") -> None:
        self.table[rows] = other.table

    def improve(self, rows: np.ndarray, other: "Findings") -> None:
        better = other.confidence > self.confidence[rows]
        self.put(rows[better], other.take(better))

    def fitted_ellipses(self) -> np.ndarray:
        """The ellipses with the contours' centroids and second moments."""
        radius = self.radii()
        weight = radius**2 / np.vecdot(radius, radius)[:, None]
        center = (weight * radius) @ rays.DIRECTIONS * (2 / 3)
        square = ((weight * radius**2) @ _RAY_PRODUCTS).reshape(-1, 2, 2) * 2
        square -= 4 * center[:, :, None] * center[:, None]
        area = rays.radius_px(square)[:, None, None]
        root = (square + area * np.eye(2)) / np.sqrt(square[:, :1, :1] + square[:, 1:, 1:] + 2 * area)
        fitted = self.ellipses[:, :, :2] @ np.concatenate([root, center[:, :, None]], axis=2)
        fitted[:, :, 2] += self.ellipses[:, :, 2]
        return fitted

    def contours(self, found: np.ndarray, blink: np.ndarray) -> Contours:
        """With an outline in the ``found`` rows only."""
        coefficients = np.full((len(self), 2 + 4 * MODES), np.nan)
        rows = np.flatnonzero(found)
        for start in range(0, len(rows), _FIT_ROWS):
            part = self.take(batch := rows[start : start + _FIT_ROWS])
            radius = np.maximum(part.series @ _OUTLINE_BASIS, rays.RADII[0])
            axes = _AS_COMPLEX @ part.ellipses
            coefficients[batch] = fit_smooth(radius * (axes[:, :2] @ _DIRECTIONS) + axes[:, 2:])
        visible = np.where(found, self.visible, np.nan)
        return Contours(coefficients, self.confidence * BEST_IOU, visible, self.opening.copy(), blink)


def departure(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far (n, 2, 3) ellipses are apart, in size and place together, as a share of the radius."""
    radius, other = rays.radius_px(first), rays.radius_px(second)
    shift = np.hypot(*(first[:, :, 2] - second[:, :, 2]).T) / np.sqrt(radius * other)
    return np.hypot(np.log(radius / other), shift / 2)


def series_along(
    ellipses: np.ndarray, answers: Sequence[Findings], weights: np.ndarray | None = None
) -> np.ndarray:
    """Along other ellipses' rays, the series that fits the answers' contours, with (answers, n) weights."""
    edges = [
        each.ellipses[:, :, :2] @ (rays.DIRECTIONS.T * each.radii()[:, None]) + each.ellipses[:, :, 2:]
        for each in answers
    ]
    x, y = (
        np.linalg.inv(ellipses[:, :, :2]) @ (np.concatenate(edges, axis=2) - ellipses[:, :, 2:])
    ).swapaxes(0, 1)
    columns = basis(np.arctan2(y, x).ravel(), rays.RADIAL_MODES).reshape(*x.shape, -1)
    weighted = (
        columns.mT if weights is None else columns.mT * np.repeat(weights.T, rays.RAYS, axis=1)[:, None]
    )
    return np.linalg.solve(weighted @ columns, weighted @ np.hypot(x, y)[:, :, None])[:, :, 0]


def blend(answers: Sequence[Findings]) -> Findings:
    """The first answer's contours, averaged with the others' of the same pupil, each by its confidence."""
    ellipses = [each.fitted_ellipses() for each in answers]
    same = [departure(each, ellipses[0]) < _ONE_PUPIL for each in ellipses]
    weights = np.array([each.confidence for each in answers]) * same
    weights[0] += 1e-6
    blended = Findings(answers[0].table.copy())
    blended.ellipses[:], blended.series[:] = ellipses[0], series_along(ellipses[0], answers, weights)
    blended.weights[:] = np.nan  # they were those of other rays
    return blended
