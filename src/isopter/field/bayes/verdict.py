"""What the posterior says of an eye as a whole."""

import numpy as np

from isopter.data.result import BlindSpot, Verdict
from isopter.field import grid
from isopter.field.bayes.blind_spot import ABSENT, OTHER, OWN
from isopter.field.bayes.fields import LEVELS_DB, Draws
from isopter.field.bayes.posterior import LOST_DB, Posterior
from isopter.field.indices import pattern_deviation_db

# Of a local defect. The slightest look much like health, so these limits lie well under a half.
BORDERLINE_CHANCE, ABNORMAL_CHANCE = 0.13, 0.18
_FULL_TEST_ODDS = 0.02  # of a local defect, that a full test leaves in a healthy eye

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
    """Of a local defect, against health.

    Dots that are few or bright leave doubt about a healthy eye too, and that doubt is no sign of a defect. So
    the odds are divided by how much more of it these dots leave than a full test does.
    """
    weakness = max(posterior.if_healthy().defect_odds / _FULL_TEST_ODDS, 1)
    return 1 / (1 + weakness / posterior.fields.defect_odds)


def clear_defect(posterior: Posterior) -> bool:
    """Whether that chance is so far past its limit that no method may call the eye normal."""
    return chance_abnormal(posterior) > 2 * ABNORMAL_CHANCE


def general_loss_db(draws: Draws) -> float:
    """How much brighter a dot the better half of the field needed than the scale expects, at the least."""
    better_db = np.sort(draws.deviation_db)[:, len(_WEIGHTS) // 2 :].mean(axis=1)
    return -float(np.quantile(better_db - _HEALTHY_HALF_DB + draws.error_db, _MOST))


def general_excess_db(posterior: Posterior, draws: Draws) -> float:
    """The part of that which the scale's error can hardly explain."""
    return general_loss_db(draws) - _SCALE_SHARE * posterior.scale.sd_db


def verdict(posterior: Posterior, draws: Draws, chance: float, limit: float, *, shown: bool) -> Verdict:
    """From the chance of a local defect and its limit, the general loss, and whether the map shows any."""
    excess_db = general_excess_db(posterior, draws)
    if chance > limit or excess_db > GENERAL_LOSS_DB[2]:
        return "abnormal"
    doubtful = chance > limit * BORDERLINE_CHANCE / ABNORMAL_CHANCE or excess_db > GENERAL_LOSS_DB[1]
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
