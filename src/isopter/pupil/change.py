"""Whether a lost pupil is still in view, but no longer as it was surveyed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isopter.pupil.locate import look_near
from isopter.pupil.model import Model
from isopter.pupil.pairs import pairs_in
from isopter.pupil.profile import EyeProfile
from isopter.pupil.refine import Wanted, refine
from isopter.pupil.search import PLAIN, pick
from isopter.pupil.survey import survey

_PROBE_EVERY = 32  # frames
_VIEWS_DIAMETERS = (3, np.inf)  # about the pupil's usual place
_BELIEVED = 0.5
_UNLIKE_SIZE = math.log(1.5)
_FAR_DIAMETERS = 3


def _far(eye: EyeProfile, center_px: Sequence[float]) -> bool:
    return math.dist(center_px, eye.center_px) > _FAR_DIAMETERS * eye.diameter_px


def _unlike(eye: EyeProfile, polarity: str, diameter_px: float, center_px: Sequence[float]) -> bool:
    resized = abs(math.log(diameter_px / eye.diameter_px)) > _UNLIKE_SIZE
    return polarity != eye.polarity or resized or _far(eye, center_px)


def _hinted(model: Model, wanted: Wanted, eye: EyeProfile, frames: Sequence[np.ndarray]) -> bool:
    """By the quick networks alone, since most losses are blinks."""
    views = [*frames] * len(_VIEWS_DIAMETERS)
    widths_px = np.repeat(_VIEWS_DIAMETERS, len(frames)) * eye.diameter_px
    seen = look_near(model.locator, views, np.array([eye.center_px]), widths_px)
    if not len(believed := np.flatnonzero(seen.belief[:, 0] > _BELIEVED)):
        return False
    hints = refine(model.refiner, pick(views, believed), seen.ellipses[believed, 0], wanted)
    best = int(hints.confidence.argmax())
    polarity = "dark" if hints.contrast[best] > 0 else "bright"
    return hints.confidence[best] >= wanted.min_confidence and _unlike(
        eye, polarity, 2 * hints.radius_px()[best], hints.ellipses[best, :, 2].tolist()
    )


def changed(model: Model, wanted: Wanted, eye: EyeProfile, lost: Sequence[np.ndarray]) -> EyeProfile | None:
    """A new profile, if the ``lost`` frames plainly show a pupil of another polarity, size or place."""
    few = lost[min(len(lost), _PROBE_EVERY) // 2 :: _PROBE_EVERY]
    if not _hinted(model, wanted, eye, few):
        return None
    for now in survey(model, few, replace(wanted, min_confidence=max(wanted.min_confidence, PLAIN))):
        other_eye = _far(eye, now.center_px) and np.isfinite(pairs_in(model, few, now.diameter_px / 2)).any()
        if _unlike(eye, now.polarity, now.diameter_px, now.center_px) and not other_eye:
            return replace(now, opening=eye.opening)
    return None
