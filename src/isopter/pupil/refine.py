"""From a guessed ellipse to the pupil's contour, by passes of the refiner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from isopter.contour.fourier import MODES, Contours, basis, fit_smooth
from isopter.pupil import rays

FOUND = 0.7  # the least confidence that is reported: below it, most answers on rendered eyes are wrong
_BATCH = 32  # keeps the network's activations in the processor's cache
_PASSES = 4
_SETTLED = 0.1  # in radii: after a smaller move than this, another pass gains nothing
_HOPELESS = 0.08
_SMALLEST_RADIUS_PX = 1.5
_POINTS = 64
_TURN = np.arange(_POINTS) * (2 * np.pi / _POINTS)
_OUTLINE_BASIS = basis(_TURN, rays.RADIAL_MODES).T
_DIRECTIONS = np.stack([np.cos(_TURN), np.sin(_TURN)]).astype(complex)
_AS_COMPLEX = np.array([1, 1j])
_RAY_DIRECTIONS = np.column_stack([np.cos(rays.ANGLES), np.sin(rays.ANGLES)])
_RAY_PRODUCTS = (_RAY_DIRECTIONS[:, :, None] * _RAY_DIRECTIONS[:, None]).reshape(-1, 4)

Rows = np.ndarray | list[int]


@dataclass(frozen=True, eq=False)
class Findings:
    """The best answer so far for each image, filled in place. One array keeps a single frame cheap."""

    table: np.ndarray

    @classmethod
    def of(
        cls, ellipses: np.ndarray, series: np.ndarray, confidence: np.ndarray, visible: np.ndarray
    ) -> "Findings":
        return cls(
            np.concatenate([ellipses.reshape(-1, 6), series, confidence[:, None], visible[:, None]], 1)
        )

    @classmethod
    def empty(cls, count: int) -> "Findings":
        return cls(np.zeros((count, 6 + rays.BASIS.shape[1] + 2)))

    @property
    def ellipses(self) -> np.ndarray:
        """(n, 2, 3), from which the rays were cast."""
        return self.table[:, :6].reshape(-1, 2, 3)

    @property
    def series(self) -> np.ndarray:
        """(n, terms): the edge along those rays."""
        return self.table[:, 6:-2]

    @property
    def confidence(self) -> np.ndarray:
        return self.table[:, -2]

    @property
    def visible(self) -> np.ndarray:
        return self.table[:, -1]

    def radius_px(self) -> np.ndarray:
        return rays.radius_px(self.ellipses) * self.series[:, 0]

    def take(self, rows: Rows) -> "Findings":
        return Findings(self.table[rows])

    def put(self, rows: Rows, other: "Findings") -> None:
        self.table[rows] = other.table

    def improve(self, rows: np.ndarray, other: "Findings") -> None:
        better = other.confidence > self.confidence[rows]
        self.put(rows[better], other.take(better))

    def fitted_ellipses(self) -> np.ndarray:
        """The ellipses with the contours' centroids and second moments."""
        radius = np.maximum(self.series @ rays.BASIS.T, rays.RADII[0])
        weight = radius**2 / np.vecdot(radius, radius)[:, None]
        center = (weight * radius) @ _RAY_DIRECTIONS * (2 / 3)
        square = ((weight * radius**2) @ _RAY_PRODUCTS).reshape(-1, 2, 2) * 2
        square -= 4 * center[:, :, None] * center[:, None]
        area = rays.radius_px(square)[:, None, None]
        root = (square + area * np.eye(2)) / np.sqrt(square[:, :1, :1] + square[:, 1:, 1:] + 2 * area)
        fitted = self.ellipses[:, :, :2] @ np.concatenate([root, center[:, :, None]], axis=2)
        fitted[:, :, 2] += self.ellipses[:, :, 2]
        return fitted

    def contours(self) -> Contours:
        coefficients = np.full((len(self.table), 2 + 4 * MODES), np.nan)
        visible = coefficients[:, 0].copy()
        for rows in _batches(np.flatnonzero(self.confidence >= FOUND), 4 * _BATCH):
            found = self.take(rows)
            radius = np.maximum(found.series @ _OUTLINE_BASIS, rays.RADII[0])
            axes = _AS_COMPLEX @ found.ellipses
            coefficients[rows] = fit_smooth(radius * (axes[:, :2] @ _DIRECTIONS) + axes[:, 2:])
            visible[rows] = found.visible
        return Contours(coefficients, self.confidence.copy(), visible)


def _batches(rows: Any, size: int) -> list[Any]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _one_pass(network: InferenceSession, images: Sequence[np.ndarray], ellipses: np.ndarray) -> Findings:
    features = rays.ray_features(rays.sample_rays(images, ellipses))
    radii, weights, stiffness, confidence, visible = network.run(None, {"features": features})
    return Findings.of(ellipses, rays.fit_radii(radii, weights.astype(float), stiffness), confidence, visible)


def refine(network: InferenceSession, images: Sequence[np.ndarray], guesses: np.ndarray) -> Findings:
    """Cast rays again from each answer until it stops moving."""
    findings = Findings.empty(len(images))
    rows = list(range(len(images)))
    for _ in range(_PASSES):
        moving = []
        for batch, starts in zip(_batches(rows, _BATCH), _batches(guesses, _BATCH), strict=True):
            findings.put(batch, answer := _one_pass(network, [images[row] for row in batch], starts))
            # Plain floats: on a single frame they are many times faster than arrays.
            columns = answer.radius_px().tolist(), answer.series.tolist(), answer.confidence.tolist()
            for row, radius_px, (size, *terms), confidence in zip(batch, *columns, strict=True):
                if radius_px < _SMALLEST_RADIUS_PX:
                    findings.confidence[row] = 0
                elif math.hypot(size - 1, *terms[:4]) > _SETTLED and confidence > _HOPELESS:
                    moving.append(row)
        if not (rows := moving):
            break
        guesses = findings.take(rows).fitted_ellipses()
    return findings
