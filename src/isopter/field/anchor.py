"""The dot's place on the Humphrey scale, from eyes whose fields are known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isopter.data.recording import Eye
from isopter.field import grid
from isopter.field.bayes.blind_spot import Viewing
from isopter.field.bayes.events import Events
from isopter.field.bayes.fields import LEVELS_DB
from isopter.field.bayes.posterior import Posterior, infer
from isopter.field.bayes.prior import bell
from isopter.field.indices import NORMAL_SD_DB
from isopter.field.sensitivity import DOT_ADVANTAGE_DB, PIVOT_DEG, Scale

PERSON_SD_DB = 1.2  # of the dot's advantage between people on one bench; assumed
_CONTROL_SD_DB, _HUMPHREY_SD_DB = 1.3, 0.7  # of mean deviation: about 0 in health, and about a Humphrey's
_RETEST_SD_PER_DB, _WORST_SD_DB = 0.25, 6.0  # a Humphrey's error at a location grows with its loss
_ODD_SHARE, _ODD_SD_DB = 0.05, 6.0  # of eyes, that are not what they were taken for
_PRIOR_SD_DB, _PRIOR_SD_DB_PER_DEG = 5.0, 0.08
_ROUNDS = 3

_ERRORS_DB = np.arange(-16, 16.1, 0.25)
_SLOPES_DB_PER_DEG = np.linspace(-0.3, 0.3, 25)
_FURTHER_DEG = np.hypot(*grid.locations_deg().T) - PIVOT_DEG


@dataclass(frozen=True, eq=False)
class KnownEye:
    """An eye's events, and its Humphrey field, or None for a healthy control."""

    events: Events
    viewing: Viewing
    eye: Eye | None
    age: float | None
    deviation_db: np.ndarray | None = None  # (52,), NaN where the Humphrey has no value

    def posterior(self, scale: Scale) -> Posterior:
        return infer(self.events, self.eye, self.age, scale, self.viewing)


def fit_scale(eyes: Sequence[KnownEye]) -> Scale:
    """The posterior mean of the dot's advantage and of its change with eccentricity.

    Each person's latencies and lapses are fitted under a scale, so the fit is repeated under its own result.
    """
    scale = Scale()
    for _ in range(_ROUNDS):
        advantage_db, db_per_deg = (
            scale.advantage_db + _ERRORS_DB,
            scale.db_per_deg + _SLOPES_DB_PER_DEG[:, None],
        )
        logs = (
            -0.5 * ((advantage_db - DOT_ADVANTAGE_DB) / _PRIOR_SD_DB) ** 2
            - 0.5 * (db_per_deg / _PRIOR_SD_DB_PER_DEG) ** 2
        )
        for known in eyes:
            logs += _log_likelihood(known.posterior(scale), known.deviation_db)
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        mean_db = float((weights * advantage_db).sum())
        sd_db = float(np.sqrt((weights * (advantage_db - mean_db) ** 2).sum()))
        scale = Scale(round(mean_db, 2), Scale().sd_db, round(float((weights * db_per_deg).sum()), 3))
    return Scale(scale.advantage_db, round(float(np.hypot(sd_db, PERSON_SD_DB)), 2), scale.db_per_deg)


def _log_likelihood(posterior: Posterior, humphrey_db: np.ndarray | None) -> np.ndarray:
    """(slopes, errors): of this eye's events, were the posterior's scale wrong by that much."""
    truth_db = np.zeros(len(NORMAL_SD_DB)) if humphrey_db is None else humphrey_db
    sd_db = np.minimum(NORMAL_SD_DB + _RETEST_SD_PER_DB * np.maximum(-truth_db, 0), _WORST_SD_DB)
    logs = np.zeros((len(_SLOPES_DB_PER_DEG), len(_ERRORS_DB)))
    for at in np.flatnonzero(np.isfinite(truth_db)):
        blur = bell(LEVELS_DB, LEVELS_DB[:, None], sd_db[at])
        blurred = blur @ posterior.fields.likelihood[at]
        level_db = truth_db[at] + _ERRORS_DB + _SLOPES_DB_PER_DEG[:, None] * _FURTHER_DEG[at]
        logs += np.interp(level_db, LEVELS_DB, np.log(blurred + 0.002 * blurred.max()))
    own_sd_db = float(np.hypot(PERSON_SD_DB, _CONTROL_SD_DB if humphrey_db is None else _HUMPHREY_SD_DB))
    usual, odd = (bell(_ERRORS_DB, _ERRORS_DB[:, None], sd) for sd in (own_sd_db, _ODD_SD_DB))
    people = (1 - _ODD_SHARE) * usual + _ODD_SHARE * odd
    return np.log(np.exp(logs - logs.max()) @ people.T + 1e-30)
