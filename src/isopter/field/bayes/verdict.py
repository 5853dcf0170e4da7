"""What the posterior says of an eye as a whole."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isopter.data.result import BlindSpot, Verdict
from isopter.field import grid
from isopter.field.bayes.blind_spot import ABSENT, OTHER, OWN
from isopter.field.bayes.fields import LEVELS_DB, Draws
from isopter.field.bayes.posterior import LOST_DB, Posterior
from isopter.field.indices import pattern_deviation_db

# Of a local defect. The slightest look much like health, so the limit lies under a half.
ABNORMAL_CHANCE = 0.33
# For each of the limits: its share of that chance's odds, and its least multiple of the odds that a healthy
# eye's usual answers to the same dots would leave.
_SHARES, _OVER_HEALTHY = np.array([1, 0.3, 0.08, 40]), np.array([7.5, 5, 2, 1000])

# A local defect is a cluster, or one deep location.
CLUSTER_DB, _CLUSTER_SIZE, _DEEP_DB, _HEALTHY_MEAN_DB = -5.0, 3, -14.0, -2.5
_WRONG_EYE_CHANCE, _FOUND_ODDS = 0.7, 10.0
_RULED_OUT_ODDS, _MOST = 6.0, 0.75
_FADING_DB = 3.0  # a loss this much shallower than can be ruled out still leaves signs
# A general loss is flagged, borderline and abnormal at these depths, beyond a share of the scale's SD.
GENERAL_LOSS_DB, _SCALE_SHARE = (1.5, 4.0, 4.9), 0.85
_HEALTHY_HALF_DB = 1.3  # the mean of a healthy field's better half
_WEIGHTS = np.where(
    grid.locations_deg()[:, 1] > 18, 0.8, 1
)  # in healthy eyes too, the lid shades the top row


def _has_defect(pattern_db: np.ndarray, lost_db: float = LOST_DB) -> np.ndarray:
    pattern_db = _WEIGHTS * pattern_db
    worst_db, clustered = pattern_db.min(axis=-1), (pattern_db < CLUSTER_DB).sum(axis=-1) >= _CLUSTER_SIZE
    return (worst_db < _DEEP_DB) | ((worst_db < lost_db) & clustered)


def is_healthy(deviation_db: np.ndarray) -> bool:
    """Of one known field, with NaN where it is not."""
    deviation_db = np.nan_to_num(deviation_db)
    return bool(
        deviation_db.mean() > _HEALTHY_MEAN_DB and not _has_defect(pattern_deviation_db(deviation_db))
    )


def local_loss(posterior: Posterior, deviation_db: np.ndarray) -> np.ndarray:
    """For each of (draws, 52) fields, whether its tested locations hold a local defect.

    It must be deep enough for these dots to have shown it. A shallower one would be the prior's alone.
    """
    tested = posterior.tested
    lost_db = np.clip(_FADING_DB - detectable_loss_db(posterior), _DEEP_DB, LOST_DB)
    return _has_defect(np.where(tested, pattern_deviation_db(deviation_db), 0), lost_db)


def chance_abnormal(posterior: Posterior) -> float:
    """Of a local defect, against health."""
    return _chance(posterior.fields.defect_odds)


def _chance(odds: float) -> float:
    return odds / (1 + odds)


class _Limits(NamedTuple):
    """As odds of a local defect. Few or bright dots leave some in a healthy eye too, and so raise them."""

    abnormal: float
    borderline: float
    cleared: float
    certain: float

    @classmethod
    def of(cls, posterior: Posterior, least_chance: float | None = None) -> "_Limits":
        least = max(ABNORMAL_CHANCE, least_chance or 0)
        odds = least / max(1 - least, 1e-9)
        return cls(*np.maximum(_SHARES * odds, _OVER_HEALTHY * posterior.if_healthy().defect_odds).tolist())


def clear_defect(posterior: Posterior) -> bool:
    """Whether the odds are past their limit, so that no method may call the eye normal."""
    return posterior.fields.defect_odds > _Limits.of(posterior).abnormal


def in_doubt(posterior: Posterior) -> bool:
    """Whether more jumps may change the verdict."""
    limits = _Limits.of(posterior)
    return limits.cleared < posterior.fields.defect_odds < limits.certain


@dataclass(frozen=True)
class Signs:
    """What a verdict rests on."""

    odds: float  # of a local defect
    limits: _Limits
    general_loss_db: float  # how much brighter a dot the field's better half needed than the scale expects
    excess_db: float  # the part of that which the scale's error can hardly explain

    @classmethod
    def of(cls, posterior: Posterior, draws: Draws, least_chance: float | None) -> "Signs":
        better_db = np.sort(draws.deviation_db)[:, len(_WEIGHTS) // 2 :].mean(axis=1)
        loss_db = -float(np.quantile(better_db - _HEALTHY_HALF_DB + draws.error_db, _MOST))
        return cls(
            posterior.fields.defect_odds,
            _Limits.of(posterior, least_chance),
            loss_db,
            loss_db - _SCALE_SHARE * posterior.scale.sd_db,
        )

    @property
    def limit_chance(self) -> float:
        return _chance(self.limits.abnormal)

    def verdict(self, *, shown: bool) -> Verdict:
        """``shown`` is whether the map shows any loss."""
        if self.odds > self.limits.abnormal or self.excess_db > GENERAL_LOSS_DB[2]:
            return "abnormal"
        doubtful = self.odds > self.limits.borderline or self.excess_db > GENERAL_LOSS_DB[1]
        return "borderline" if doubtful or shown else "normal"


def detectable_loss_db(posterior: Posterior) -> float:
    """The shallowest local loss that the events rule out at three quarters of the sighted locations."""
    healthy = posterior.healthy_level
    logs = posterior.log_likelihood[posterior.tested, : healthy + 1]
    logs = logs[logs[:, 0] < logs.max(axis=1) - np.log(_RULED_OUT_ODDS)]
    if not len(logs):
        return float(LEVELS_DB[healthy] - LEVELS_DB[0])
    best = logs.max(axis=1, keepdims=True)
    possible = logs > np.maximum(best - np.log(_RULED_OUT_ODDS), (best + logs[:, :1]) / 2)
    depth_db = np.quantile(LEVELS_DB[healthy] + 2 - LEVELS_DB[possible.argmax(axis=1)], 0.75)
    return float(max(np.ceil(depth_db), -LOST_DB))  # a shallower one alone changes no verdict


def blind_spot(posterior: Posterior) -> BlindSpot:
    """With the eye unknown, one on either side counts as found."""
    anatomy = posterior.anatomy
    # The other eye's blind spot is partly taken for a scotoma, so it is named on less evidence than none is.
    if anatomy.sides[OWN] < 1 - _WRONG_EYE_CHANCE and anatomy.sides[ABSENT] > 2 * anatomy.sides[OTHER]:
        return BlindSpot(outcome="absent")
    other = bool(posterior.eye) and anatomy.sides[OWN] < 1 - _WRONG_EYE_CHANCE
    if not other and (anatomy.odds_of_any < _FOUND_ODDS or anatomy.sides.max() < 0.9):
        return BlindSpot(outcome="not established")
    x_deg, y_deg = grid.mirror(np.array([anatomy.centre.real, anatomy.centre.imag]), posterior.eye).round(1)
    return BlindSpot(outcome="other side" if other else "found", x_deg=x_deg, y_deg=y_deg)


def wrong_eye(posterior: Posterior) -> str | None:
    """A sentence, if the blind spot is not where that of the stated eye must be."""
    if not (eye := posterior.eye):
        return None
    other = "left" if eye == "right" else "right"
    return {
        "other side": f"The wrong eye is open: the blind spot is on the {other}, and the {eye} eye's "
        f"is on the {eye}. Cover the {other} eye, and test again.",
        "absent": f"Both eyes seem to be open: no blind spot was found. "
        f"Cover the {other} eye, and test again.",
    }.get(blind_spot(posterior).outcome)
