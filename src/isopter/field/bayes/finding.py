"""The pattern and the headline of method ``bayes``. Nothing here changes a verdict."""

import numpy as np

from isopter.data.result import Pattern, Verdict
from isopter.field import grid, headline, indices, patterns
from isopter.field.bayes import verdict as judged
from isopter.field.bayes.fields import Draws
from isopter.field.bayes.posterior import LOST_DB, Posterior

_PATTERN_EVERY = 10  # draws
_ISLAND_DB = 8.0  # above the general height
_BLIND_DB = -15.0  # at the best location
_GENERAL_DB, _SLIGHT_DB = (
    -5.0,
    1.5,
)  # a mean deviation that outweighs a local loss, and a local loss that is none
_CLEAR_DB, _FEW = 4.0, 3
_UNEVEN_SHARE = 0.25  # of the draws, that have a local defect


def finding(posterior: Posterior, draws: Draws, verdict: Verdict, excess_db: float) -> tuple[Pattern, str]:
    """The pattern, and the headline without its full stop."""
    if verdict == "normal" and excess_db > judged.GENERAL_LOSS_DB[0]:
        return "none", "No local loss was found, but there may be a general loss, or else a dim screen"
    if verdict == "normal":
        return "none", "No loss was found"
    deviation_db = draws.deviation_db
    tested, local = posterior.tested, judged.local_loss(posterior, deviation_db)
    median_db = np.median(deviation_db, axis=0)
    perhaps = ", which is not certain" * (verdict == "borderline")
    best_db = median_db[tested].max(initial=-np.inf)
    # Where only a few locations are spared, the general height is itself lost, and loss counts from those.
    if tested.any() and best_db - indices.general_height_db(median_db) > _ISLAND_DB:
        lost = np.where(tested, np.clip((median_db - best_db) / LOST_DB, 0, 1), np.nan)
        pattern = patterns.pattern_of_loss(lost)
        return pattern, f"{headline.describe(pattern, np.nan_to_num(lost), posterior.eye)}{perhaps}"
    depth_db = np.maximum(judged.CLUSTER_DB + 1 - indices.pattern_deviation_db(median_db), 0) * tested
    if posterior.locus and depth_db.max() < _SLIGHT_DB:
        return "central", f"Central loss{perhaps}: the person looks past the dot"
    if best_db < _BLIND_DB:
        return "diffuse", "Deep loss throughout the field"
    general = excess_db > judged.GENERAL_LOSS_DB[1]
    # A general loss flattens the frequency of seeing, so a few locations read low by chance.
    scatter = general and (depth_db > _CLEAR_DB).sum() <= _FEW and depth_db.max() < 3 * _CLEAR_DB
    low = general or indices.mean_deviation_db(median_db) < _GENERAL_DB
    if low and local.mean() < _UNEVEN_SHARE:
        return "diffuse", f"A general loss alone{perhaps}, as from a cataract, blur or a dim screen"
    if scatter or (low and local.mean() < 0.5):
        return "diffuse", f"A general loss{perhaps}, as from a cataract, with no clear local defect"
    pattern = patterns.commonest(deviation_db[local][::_PATTERN_EVERY] if local.any() else median_db, tested)
    if depth_db.max() < _SLIGHT_DB:
        return "other", f"Slight, uneven loss{perhaps}, at no one location clearly"
    pattern = "other" if pattern == "diffuse" else pattern
    x_deg, y_deg = grid.locations_deg(posterior.eye)[depth_db.argmax()]
    deepest = f", deepest at ({x_deg:g}°, {y_deg:g}°)".replace("-", "−") if (depth_db > 3).sum() < 13 else ""
    return pattern, f"{headline.describe(pattern, depth_db, posterior.eye)}{deepest}{perhaps}"
