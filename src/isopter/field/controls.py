"""From healthy eyes, and eyes with a Humphrey field, to norms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from scipy.special import stdtrit

from isopter.data.recording import Eye
from isopter.errors import InputError
from isopter.field.anchor import KnownEye, fit_scale
from isopter.field.bayes import verdict
from isopter.field.norms import Anchor, Norms
from isopter.field.paper import rnn, tfce
from isopter.field.preparation import Prepared

FEWEST_CONTROLS = 3
TFCE_PERCENTILE = 96.0  # of all the controls' steps
SHARE_COVERAGE = 0.975  # of further healthy eyes, were the square roots of their shares normal
CHANCE_PERCENTILE = 95.0

# However well the controls did, a lapse or two is no defect. The network is all but sure of a real one.
_LEAST_THRESHOLD, _LEAST_SHARE, _LEAST_RNN_CHANCE = 0.1, 0.04, 0.9
# From a few controls the prediction limit is wide enough to pass a hemianopia. It stops at this share, or
# at this many times the worst control's if that is more.
_AMPLE_SHARE, _AMPLE_FACTOR = 0.12, 1.25
_HIGHEST_CHANCE = 0.99  # so that one diseased control cannot make every eye normal
_BAYES_PERCENTILE, _HIGHEST_BAYES_CHANCE = 90.0, 0.6


@dataclass(frozen=True, eq=False)
class Control:
    """What the paper's methods make of one healthy eye."""

    eye: Eye | None
    age: float | None
    enhanced: tfce.Enhanced
    reading: rnn.Reading


def measure_control(
    prepared: Prepared, eye: Eye | None, model: rnn.Model, age: float | None = None
) -> Control:
    return Control(eye, age, tfce.enhance(prepared), rnn.read(prepared.trials, eye, model, age))


def tfce_limits(
    enhanced: Sequence[tfce.Enhanced], eyes: Sequence[Eye | None], ages: Sequence[float | None] = ()
) -> tuple[float, float]:
    """The value above which a step is flagged, and the flagged share that healthy eyes stay under."""
    values = np.concatenate([each.value for each in enhanced])
    threshold = max(round(float(np.nanpercentile(values, TFCE_PERCENTILE)), 4), _LEAST_THRESHOLD)
    shares = [each.flags(threshold, eye, age).share for each, eye, age in zip_longest(enhanced, eyes, ages)]
    return threshold, _share_limit(shares)


def build_norms(controls: Sequence[Control], name: str, model: rnn.Model) -> Norms:
    """The limits of normal. The fewer the controls, the wider they are."""
    if len(controls) < FEWEST_CONTROLS:
        raise InputError(
            f"norms need {FEWEST_CONTROLS} reliable recordings or more, and there are {len(controls)}"
        )
    threshold, share_limit = tfce_limits(
        [c.enhanced for c in controls], [c.eye for c in controls], [c.age for c in controls]
    )
    return Norms(
        name=f"{name} ({len(controls)} eyes)",
        eyes=len(controls),
        tfce_threshold=threshold,
        tfce_share_limit=share_limit,
        rnn_share_limit=_share_limit([control.reading.flags.share for control in controls]),
        rnn_chance_limit=_chance_limit([c.reading.defect_chance for c in controls], _LEAST_RNN_CHANCE),
        rnn_model_sha256=model.sha256,
        bayes_chance_limit=None,
    )


def anchored(norms: Norms, eyes: Sequence[KnownEye]) -> Norms:
    """The norms with the dot's place on the scale, and with the controls' limit for method bayes."""
    scale = fit_scale(eyes)
    chances = [
        verdict.chance_abnormal(known.posterior(scale)) for known in eyes if known.deviation_db is None
    ]
    ages = [known.age for known in eyes if known.age]
    anchor = Anchor(
        dot_advantage_db=scale.advantage_db,
        sd_db=scale.sd_db,
        db_per_deg=scale.db_per_deg,
        eyes=len(eyes),
        eyes_with_humphrey=len(eyes) - len(chances),
        ages_years=(min(ages), max(ages)) if ages else None,
    )
    # The 95th percentile of a few eyes is their worst, and one in twenty healthy eyes does look abnormal.
    usual = np.percentile(chances, _BAYES_PERCENTILE, method="lower") if chances else 0
    limit = round(float(np.clip(usual, verdict.ABNORMAL_CHANCE, _HIGHEST_BAYES_CHANCE)), 4)
    return norms.model_copy(update={"anchor": anchor, "bayes_chance_limit": limit})


def _share_limit(shares: Sequence[float]) -> float:
    """Student's prediction limit for one more eye."""
    roots, count = np.sqrt(shares), len(shares)
    limit = roots.mean() + stdtrit(count - 1, SHARE_COVERAGE) * roots.std(ddof=1) * np.sqrt(1 + 1 / count)
    ample = min(max(_AMPLE_SHARE, _AMPLE_FACTOR * max(shares)), 1)
    return round(float(np.clip(limit**2, _LEAST_SHARE, ample)), 4)


def _chance_limit(chances: Sequence[float], least: float) -> float:
    return round(float(np.clip(np.percentile(chances, CHANCE_PERCENTILE), least, _HIGHEST_CHANCE)), 4)
