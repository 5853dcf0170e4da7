"""From a guessed ellipse to the pupil's contour, by passes of a refiner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isopter.pupil import rays
from isopter.pupil.findings import BEST_IOU, Findings
from isopter.pupil.model import Refiner

MIN_CONFIDENCE = 0.7
POLARITIES = {"auto": 0, "dark": 1, "bright": -1}  # the sign of ``Findings.contrast``

_BATCH = 32  # keeps the network's activations in the processor's cache
_PASSES = 4
_SETTLED = 0.1  # in radii: after a smaller move than this, another pass gains nothing
_HOPELESS = 0.08
_SMALLEST_DIAMETER_PX = 3
_ALL_BUT_THE_PLACE = np.r_[1, 0, 0, np.ones(2 * rays.RADIAL_MODES - 2)] * 1e5  # a stiffness
_INSIDE, _OUTSIDE = np.searchsorted(rays.RADII, [0.72, 1.25])
_AREAS = (rays.RADII * np.gradient(rays.RADII))[rays.RADII < 0.97]  # of the rings inside the ellipse
_AREAS /= _AREAS.sum() * rays.RAYS / 2
_EXTREMES = np.array([[0.1], [0.9]])
_LEAST_GLARE = 4  # grey levels


@dataclass(frozen=True)
class Wanted:
    """What counts as a pupil."""

    polarity: str = "auto"
    diameter_px: tuple[float, float] = (0.0, math.inf)
    min_confidence: float = MIN_CONFIDENCE / BEST_IOU  # as in ``Findings``

    def allows(self, findings: Findings) -> np.ndarray:
        diameter, (least, most) = 2 * findings.radius_px(), self.diameter_px
        sized = (diameter >= max(least, _SMALLEST_DIAMETER_PX)) & (diameter <= most)
        return sized & (findings.contrast * POLARITIES[self.polarity] >= 0)


def _outshone(samples: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """The share of each ellipse that is further beyond the iris's level than the pupil is short of it."""
    levels = samples[:, : rays.NEAR, ::2] * np.copysign(np.float32(1), contrast)[:, None, None]
    pupil, peak = rays.quantiles(inside := levels[:, : len(_AREAS)], _EXTREMES)
    iris = rays.quantiles(levels[:, _OUTSIDE:], 0.35)
    limit = iris + np.maximum(np.maximum(iris - pupil, (peak - iris) / 2), _LEAST_GLARE)
    return (inside > limit[:, None, None]).sum(axis=2) @ _AREAS


def _one_pass(
    refiner: Refiner, images: Sequence[np.ndarray], ellipses: np.ndarray, held: np.ndarray | float = 0.0
) -> Findings:
    samples = rays.sample_rays(images, ellipses)
    features = rays.ray_features(samples[:, : refiner.reach])
    radii, weights, stiffness, confidence, visible, *lids = refiner.network.run(None, {"features": features})
    opening = np.maximum(lids[0], 0) if lids else visible * np.nan
    contrast = np.vecdot(weights, np.sign(features[_OUTSIDE] - features[_INSIDE]).T)
    series = rays.fit_radii(radii, weights.astype(float), stiffness + held)
    glare = np.maximum(_outshone(samples, contrast) - (1 - visible), 0)  # a lid may be as bright
    return Findings.of(ellipses, (series, stiffness, weights), glare, confidence, visible, opening, contrast)


def refine(refiner: Refiner, images: Sequence[np.ndarray], guesses: np.ndarray, wanted: Wanted) -> Findings:
    """Cast rays again from each answer until it stops moving, so that the start leaves no trace."""
    findings = Findings.empty(len(images))
    rows = list(range(len(images)))
    for _ in range(_PASSES):
        moving = []
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            answer = _one_pass(refiner, [images[row] for row in batch], guesses[start : start + _BATCH])
            findings.put(batch, answer)
            # Plain floats: on a single frame they are many times faster than arrays.
            columns = answer.radius_px().tolist(), answer.series[:, :5].tolist(), answer.confidence.tolist()
            for row, radius_px, (size, *terms), confidence in zip(batch, *columns, strict=True):
                unsettled = math.hypot(size - 1, *terms) > _SETTLED
                if unsettled and confidence > _HOPELESS and 2 * radius_px > _SMALLEST_DIAMETER_PX:
                    moving.append(row)
        if not (rows := moving):
            break
        guesses = findings.take(rows).fitted_ellipses()
    findings.confidence[~wanted.allows(findings)] = 0
    return findings


def place(refiner: Refiner, images: Sequence[np.ndarray], ellipses: np.ndarray) -> Findings:
    """Move ellipses onto the edge, with their size and shape held."""
    moved = ellipses.copy()
    moved[:, :, 2] = _one_pass(refiner, images, ellipses, _ALL_BUT_THE_PLACE).fitted_ellipses()[:, :, 2]
    return _one_pass(refiner, images, moved, _ALL_BUT_THE_PLACE)
