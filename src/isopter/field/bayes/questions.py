"""What showing each contrast at each location would teach."""

from dataclasses import dataclass

import numpy as np

from isopter.field import grid
from isopter.field.bayes.fields import LEVELS_DB, Fields
from isopter.field.bayes.posterior import Posterior
from isopter.field.bayes.prior import HEALTHY, LOCAL
from isopter.field.sensitivity import normal_db

# What matters most is whether a location is 5 to 15 dB below the rest. Elsewhere a decibel counts for less.
_DEPTHS_DB, _IMPORTANCE = [-50.0, -15.0, -5.0, 30.0], np.cumsum([0, 35 * 0.35, 10.0, 35 * 0.22])


@dataclass(frozen=True, eq=False)
class Questions:
    """Every pair of location and contrast, for a right eye."""

    answers: np.ndarray  # (52, contrasts, levels): the chance of an answer
    importance: np.ndarray  # of each level
    healthy: np.ndarray  # (52, contrasts): the chance of an answer where there is no local loss

    @classmethod
    def about(cls, posterior: Posterior, contrasts: np.ndarray) -> "Questions":
        locations_deg = grid.locations_deg()[:, None]
        needed_db = posterior.scale.needed_db(contrasts, locations_deg, posterior.age).astype(np.float32)
        normals_db = normal_db(locations_deg, posterior.age).astype(np.float32)
        answers = posterior.chance_of_answer(needed_db[..., None], normals_db[..., None])
        importance = np.interp(LEVELS_DB - posterior.fields.shift_db, _DEPTHS_DB, _IMPORTANCE)
        return cls(answers, importance.astype(np.float32), answers[..., posterior.healthy_level])

    def weigh(self, marginals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(52, contrasts) each: the chance of an answer, and the variance of importance that it removes."""
        centred = marginals * (self.importance - (marginals @ self.importance)[:, None])
        chance, covariance = np.moveaxis(self.answers @ np.stack([marginals, centred], axis=-1), -1, 0)
        return chance, covariance**2 / (chance * (1 - chance))

    def parting(self, fields: Fields) -> np.ndarray:
        """(52, contrasts): the squared Hellinger distance of the answers with and without a defect."""
        both = np.stack([fields.marginals_if(kind) for kind in (HEALTHY, LOCAL)], axis=-1)
        chances = self.answers @ both
        return np.maximum(1 - np.sqrt(chances.prod(axis=-1)) - np.sqrt((1 - chances).prod(axis=-1)), 1e-9)
