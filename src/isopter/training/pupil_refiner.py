"""How the refiner learns."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from isopter.pupil import rays
from isopter.pupil.refine import Findings
from isopter.simulate.eyes.canvas import log_uniform
from isopter.training.pupil_examples import Examples
from isopter.training.pupil_networks import Refiner, as_tensor

_RIPPLED = 0.18
_REPEATS = 10  # rows of a batch that start from the last batch's most confident false answers


def _distractor(image: np.ndarray, rng: Generator) -> np.ndarray:
    """An ellipse on a dark or bright spot, as the locator might propose one."""
    radius = log_uniform(rng, 0.025, 0.3) * min(image.shape)
    small = cv2.resize(image, None, fx=1 / radius, fy=1 / radius, interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    blobs = cv2.Laplacian(np.log(small + 8), -1) * (1 if rng.random() < 0.75 else -1)
    row, column = np.unravel_index(np.argmax(blobs * rng.uniform(0.3, 1, blobs.shape)), blobs.shape)
    return np.array([[1, 0, column + 0.5], [0, 1, row + 0.5]]) * radius


def _guesses(examples: Examples, rows: np.ndarray, rng: Generator) -> np.ndarray:
    """Ellipses to start from: mostly near the pupil, some on the iris, and some on other things."""
    count = len(rows)
    ellipses = examples.ellipses(rows)
    kind = rng.random(count)
    on_iris = (kind < np.where(examples.present[rows], 0.04, 0.2)) & np.isfinite(examples.iris_px[rows, 0, 0])
    ellipses[on_iris] = examples.iris_px[rows[on_iris]]
    ellipses[on_iris, :, :2] *= rng.uniform(0.6, 1, (on_iris.sum(), 1, 1))
    elsewhere = (kind > np.where(examples.present[rows], 0.94, 0.45)) | np.isnan(ellipses[:, 0, 0])
    for i in np.flatnonzero(elsewhere):
        ellipses[i] = _distractor(examples.images[rows[i]], rng)
    spread = np.where(rng.random(count) < 0.6, rng.uniform(0.03, 0.1, count), rng.uniform(0.1, 0.35, count))
    size, along, across, x, y = rng.normal(size=(5, count)) * spread * [[1], [0.45], [0.45], [1], [1]]
    turn, mirror = rng.uniform(0, 2 * np.pi, count), rng.choice([-1, 1], count)
    spin = np.array([[np.cos(turn), -mirror * np.sin(turn)], [np.sin(turn), mirror * np.cos(turn)]])
    warp = np.array([[np.exp(along), across], [across, np.exp(-along)]]) * np.exp(size)
    ellipses[:, :, 2] += np.matvec(ellipses[:, :, :2], np.column_stack([x, y]))
    ellipses[:, :, :2] = ellipses[:, :, :2] @ warp.transpose(2, 0, 1) @ spin.transpose(2, 0, 1)
    return ellipses


def _true_radii(outlines: np.ndarray, ellipses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each ray meets the outline, and whether the guess is near enough for that to mean anything."""
    local = np.nan_to_num(np.linalg.inv(ellipses[:, :, :2]) @ (outlines.mT - ellipses[:, :, 2:]), nan=1.0)
    points = local[:, 0] + 1j * local[:, 1]
    winding = np.angle(np.roll(points, -1, axis=1) * points.conj()).sum(axis=1)
    order = np.argsort(np.angle(points) % (2 * np.pi), axis=1)
    points = np.take_along_axis(points, order, axis=1)
    angle = np.angle(points) % (2 * np.pi)
    angle = np.column_stack([angle[:, -1] - 2 * np.pi, angle, angle[:, 0] + 2 * np.pi])
    distance = abs(np.column_stack([points[:, -1], points, points[:, 0]]))
    spacing = 6 * np.pi * np.arange(len(points))[:, None]  # lets one interpolation serve every row
    radii = np.interp(rays.ANGLES + spacing, (angle + spacing).ravel(), distance.ravel())
    usable = (abs(winding) > np.pi) & (radii.mean(axis=1) > 0.25) & (radii.mean(axis=1) < 2.6)
    return np.clip(radii, rays.RADII[0], rays.RADII[-1]), usable


def _ripple(samples: np.ndarray, radii: np.ndarray, rows: np.ndarray, rng: Generator) -> None:
    """Make these rows' pupils irregular, in place, by stretching each ray."""
    harmonic = rng.choice([3, 4, 5, 6], (len(rows), 2, 1), p=[0.33, 0.32, 0.3, 0.05])
    size = rng.uniform(0.04, 0.16, (len(rows), 2, 1)) * (rng.random((len(rows), 2, 1)) < [[1], [0.25]])
    waves = size * np.cos(harmonic * rays.ANGLES + rng.uniform(0, 2 * np.pi, size.shape))
    stretch = 1 + waves.sum(axis=1)
    place = np.interp(rays.RADII[:, None] / stretch[:, None], rays.RADII, np.arange(len(rays.RADII)))
    inner = np.minimum(place.astype(int), len(rays.RADII) - 2)
    before, after = (np.take_along_axis(samples[rows], index, axis=1) for index in (inner, inner + 1))
    samples[rows] = before + (place - inner) * (after - before)
    radii[rows] = np.clip(radii[rows] * stretch, rays.RADII[0], rays.RADII[-1])


def _shape_loss(fitted: Tensor, edge: Tensor, radii: np.ndarray) -> Tensor:
    """The logarithm of the contour's error, so that easy pupils keep improving beside hopeless ones."""
    truth = as_tensor(radii)
    error = (fitted - truth).abs().mean(1) / truth.mean(1)
    place = as_tensor(np.interp(radii, rays.RADII, np.arange(len(rays.RADII))))[:, :, None]
    nearest = (1 - (place - torch.arange(len(rays.RADII))).abs()).clamp(min=0)
    return torch.log(error + 0.02) - 0.3 * (edge.log_softmax(2) * nearest).sum(2).mean(1)


class RefinerLoss:
    """The confidence learns the IoU of the network's own answer, which is 0 where there is no pupil.

    In use, each pass starts from the last one's answer, and so settles on whatever is most like a
    pupil. Training does the same with its false answers, to learn to refuse those places.
    """

    def __init__(self) -> None:
        self._rows = np.empty(0, int)
        self._ellipses = np.empty((0, 2, 3))

    def __call__(self, network: Refiner, examples: Examples, rows: np.ndarray, rng: Generator) -> Tensor:
        rows = rows[len(self._rows) :]
        ellipses = np.concatenate([_guesses(examples, rows, rng), self._ellipses])
        fresh, rows = len(rows), np.concatenate([rows, self._rows])
        radii, usable = _true_radii(examples.outlines(rows), ellipses)
        present = usable & examples.present[rows]
        samples = rays.sample_rays([examples.images[row] for row in rows], ellipses)
        _ripple(samples, radii, np.flatnonzero(rng.random(fresh) < _RIPPLED), rng)
        gamma, gain = np.exp(rng.normal(0, 0.15, (2, len(rows), 1, 1))).astype(np.float32)
        features = as_tensor(rays.ray_features((samples / 255) ** gamma * (255 * gain)))

        found, weights, stiffness, confidence, visible, edge = network.scores(features)
        series = rays.fit_radii(found, weights, stiffness, torch)
        fitted = series @ as_tensor(rays.BASIS.T)
        both = np.square([fitted.detach().numpy(), radii])
        iou = both.min(axis=0).sum(axis=1) / both.max(axis=0).sum(axis=1) * present

        answers = Findings.of(
            ellipses, *(x.detach().numpy().astype(float) for x in (series, confidence, visible))
        )
        false = np.flatnonzero(iou[:fresh] < 0.5)
        again = false[np.argsort(-answers.confidence[false])[:_REPEATS]]
        self._rows, self._ellipses = rows[again], answers.take(again).fitted_ellipses()

        share = examples.visible[rows]
        visible_loss = functional.binary_cross_entropy_with_logits(
            visible, as_tensor(np.nan_to_num(share)), as_tensor(np.isfinite(share)), reduction="none"
        )
        loss = (as_tensor(present) * (_shape_loss(fitted, edge, radii) + 2 * visible_loss)).mean()
        return loss + 2.5 * functional.binary_cross_entropy_with_logits(confidence, as_tensor(iou))
