"""The posterior over whole fields, given a likelihood for each location. The sums are exact.

What the dot measures at a location is its level: total deviation, plus how much easier the dot is for this
person than the scale says. The general height and that error move every level alike, by the shift.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from isopter.field.bayes.prior import DEPTHS_DB, HEALTHY, HEIGHTS_DB, LOCAL, Prior, pick

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEVELS_DB = np.arange(-40.0, 19, dtype=np.float32)
SHIFTS_DB = np.arange(-20.0, 13)
_LEVEL = np.clip(DEPTHS_DB[:, None] + SHIFTS_DB - LEVELS_DB[0], 0, len(LEVELS_DB) - 1).astype(int)
_TO_LEVELS = (_LEVEL.reshape(-1, 1) == np.arange(len(LEVELS_DB))).astype(np.float32)
_LEAST_LIKELIHOOD, _LEAST_CHANCE = 1e-12, 1e-20  # keep single precision in range


@cache
def _memberships(prior: Prior) -> "csr_array":
    """(52 × rows, templates): 1 where a template has that row of departures at that location."""
    from scipy.sparse import csr_array

    count, rows, _ = prior.departures.shape
    templates, locations = np.indices(prior.templates.shape).reshape(2, -1)
    places = rows * locations + prior.templates.ravel()
    return csr_array(
        (np.ones(len(places), np.float32), (places, templates)), (count * rows, len(prior.weights))
    )


@cache
def _rows_of(prior: Prior, kind: int) -> slice:
    """The rows of departures that this kind of template, and no other, names."""
    rows = prior.templates[prior.kinds == kind]
    return slice(rows.min(), rows.max() + 1)


def _errors(scale_sd_db: float) -> np.ndarray:
    """(shifts, heights): the chance, up to a factor, of the scale's error that lies between the two."""
    return np.exp(-0.5 * np.minimum(((SHIFTS_DB[:, None] - HEIGHTS_DB) / scale_sd_db) ** 2, 100))


@lru_cache(8)
def _shifts(prior: Prior, scale_sd_db: float) -> tuple[np.ndarray, np.ndarray]:
    """(templates, shifts) each: the logarithm of their prior, and the mean of the scale's error."""
    errors = _errors(scale_sd_db).T
    chances = prior.heights @ errors
    error_db = SHIFTS_DB - prior.heights * HEIGHTS_DB @ errors / chances
    return np.log(prior.weights[:, None] * chances).astype(np.float32), error_db.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Draws:
    """Equally likely fields of a right eye."""

    deviation_db: np.ndarray  # (draws, 52), before the floor at a sensitivity of 0 dB
    error_db: np.ndarray  # (draws,), of the scale


@dataclass(frozen=True, eq=False)
class Fields:
    """The joint posterior of template and shift, from which each location's level follows."""

    prior: Prior
    scale_sd_db: float
    likelihood: np.ndarray  # (52, levels)
    weights: np.ndarray  # (templates, shifts)
    _by_row: np.ndarray  # (52, rows, shifts): the likelihood, with the depth summed out

    @classmethod
    def given(cls, log_likelihood: np.ndarray, prior: Prior, scale_sd_db: float) -> "Fields":
        """From (52, len(LEVELS_DB)) logarithms."""
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        likelihood = np.maximum(likelihood, _LEAST_LIKELIHOOD).astype(np.float32)
        by_row = prior.departures @ likelihood[:, _LEVEL]
        log_weights = _shifts(prior, scale_sd_db)[0].copy()
        for rows, logs in zip(prior.templates.T, np.log(by_row), strict=True):
            log_weights += logs.take(rows, axis=0)
        weights = np.exp(np.maximum(log_weights - log_weights.max(), -30))
        return cls(prior, scale_sd_db, likelihood, weights / weights.sum(), by_row)

    @cached_property
    def _row_weights(self) -> np.ndarray:
        """(52, rows, shifts): their chances, less each location's own likelihood."""
        return (_memberships(self.prior) @ self.weights).reshape(self._by_row.shape) / self._by_row

    @cached_property
    def marginals(self) -> np.ndarray:
        """(52, levels)"""
        return self._marginals(slice(None))

    def marginals_if(self, kind: int) -> np.ndarray:
        """The same, were the field known to be of that kind."""
        return self._marginals(_rows_of(self.prior, kind))

    def _marginals(self, rows: slice) -> np.ndarray:
        by_depth = self.prior.departures[:, rows].swapaxes(1, 2) @ self._row_weights[:, rows]
        marginals = by_depth.reshape(len(by_depth), -1) @ _TO_LEVELS * self.likelihood
        return np.maximum(marginals / marginals.sum(axis=1, keepdims=True), _LEAST_CHANCE)

    @cached_property
    def defect_odds(self) -> float:
        """Of a local defect, against health. An even loss counts for neither."""
        kinds = np.bincount(self.prior.kinds, self.weights.sum(axis=1))
        return float(kinds[LOCAL] / kinds[HEALTHY])

    @property
    def shift_db(self) -> float:
        return float(self.weights.sum(axis=0) @ SHIFTS_DB)

    @cached_property
    def error_db(self) -> float:
        """The mean of the scale's error."""
        return float(np.vdot(self.weights, _shifts(self.prior, self.scale_sd_db)[1]))

    def draw(self, rng: np.random.Generator, count: int, depth_sd: float = 0.0) -> Draws:
        """Each pair of template and shift gets its share of the draws.

        ``depth_sd`` is that of the logarithm of a local loss's depth to a Humphrey, over that to the dot.
        """
        total = np.cumsum(self.weights.T, dtype=float)
        shift, template = np.divmod(
            np.searchsorted(total, total[-1] * (np.arange(count) + 0.5) / count), len(self.weights)
        )
        by_shift = np.ascontiguousarray(self.likelihood[:, _LEVEL].transpose(2, 0, 1))
        depth_db = DEPTHS_DB[pick(self.prior.depth_chances(template) * by_shift[shift], rng)]
        heights = self.prior.heights[template] * _errors(self.scale_sd_db)[shift]
        height_db = HEIGHTS_DB[pick(heights, rng)] + rng.uniform(-0.5, 0.5, count)
        depth_db *= rng.lognormal(0, depth_sd, (count, 1))
        return Draws(depth_db + height_db[:, None], SHIFTS_DB[shift] - height_db)
