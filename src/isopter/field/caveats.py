"""What a result may claim, by any method, and what its reader must know."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from isopter.data.recording import CleanTrial, Eye
from isopter.data.result import Estimate, Flag, FlagCode, Verdict
from isopter.field import grid
from isopter.field.contrast import contrast_range
from isopter.field.norms import Norms
from isopter.field.sensitivity import DEFAULT_AGE_YEARS, NORMS_AGES_YEARS, Scale

FEWEST_TESTED, FEWEST_IN_QUADRANT = 8, 1  # locations, for a verdict of normal or borderline


def within_evidence(
    estimate: Estimate, trials: Sequence[CleanTrial], age: float | None, scale: Scale
) -> Estimate:
    """The estimate with its headline complete, and unreliable if it clears more than was measured."""
    tested = np.array([location.tested for location in estimate.locations])
    extent = f"the dot tested {tested.sum()} of the {len(tested)} locations"
    contrasts, unreliable = contrast_range(trials), partial(_withdrawn, estimate, "unreliable")
    if estimate.verdict == "unreliable":
        return estimate
    if estimate.verdict != "abnormal" and (advice := _too_little(tested, trials)):
        return unreliable(f"Too little of the field was tested to call it normal: {extent}. {advice}")
    if estimate.verdict != "normal":
        return estimate.model_copy(update={"reason": f"{estimate.reason}; {extent}."})
    if contrasts is None:
        return unreliable(
            "No loss was found, but the dot's contrast is not stated, so a deep one may have been missed: "
            "state the contrast."
        )
    # A method that knows only seen and unseen finds what hides the brightest dot.
    depth_db = estimate.detectable_loss_db or float(
        np.ceil(max(-scale.needed_db(np.array(contrasts[1]), grid.locations_deg()[tested], age).min(), 1))
    )
    found = f"a loss of {depth_db:.0f} dB or more could have been found"
    reason = f"{estimate.reason}; {extent}, at most of which {found}."
    return estimate.model_copy(update={"reason": reason, "detectable_loss_db": depth_db})


def overlooked(estimate: Estimate) -> Estimate:
    """A paper's method's estimate of normal, for an eye whose answers show a local loss."""
    reason = (
        "This method's measure is within normal limits, but the answers to the dot show a local loss "
        "that is too small or too shallow for it: see method bayes."
    )
    return _withdrawn(estimate, "borderline", reason)


def _withdrawn(estimate: Estimate, verdict: Verdict, reason: str) -> Estimate:
    update = {"verdict": verdict, "pattern": "other", "reason": reason, "detectable_loss_db": None}
    return estimate.model_copy(update=update)


def _too_little(tested: np.ndarray, trials: Sequence[CleanTrial]) -> str | None:
    if all(trial.condition == "smooth" for trial in trials):  # that dot never leaves a healthy eye's centre
        return "Add trials with jumps."
    quadrants = np.bincount((grid.locations_deg()[tested] > 0) @ [1, 2], minlength=4)
    if tested.sum() < FEWEST_TESTED or quadrants.min() < FEWEST_IN_QUADRANT:
        return "Check the screen's width and distance, in mm, or add trials with jumps."
    return None


def with_flags(
    estimate: Estimate,
    eye: Eye | None,
    age: float | None,
    norms: Norms,
    locus_deg: np.ndarray,
    *,
    uses_posterior: bool,
    contrast_unknown: bool,
) -> Estimate:
    """The estimate with the flags that do not depend on the method, and with what its map is centred on."""
    youngest, oldest = NORMS_AGES_YEARS
    if norms.anchor and (ages := norms.anchor.ages_years):  # a laboratory's own eyes widen the range
        youngest, oldest = min(youngest, ages[0]), max(oldest, ages[1])
    found = estimate.blind_spot is not None and estimate.blind_spot.outcome == "found"
    on_fovea = found and (uses_posterior or not locus_deg.any())
    x_deg, y_deg = (f"{each:.0f}".replace("-0", "0").replace("-", "−") for each in locus_deg)
    texts: dict[FlagCode, str | bool] = {
        "contrast_unknown": contrast_unknown
        and "The dot's contrast is not stated, so there are no decibels.",
        "age_unknown": age is None
        and f"The age is not stated, so the norms for {DEFAULT_AGE_YEARS:g} years were used.",
        "age_outside_norms": age is not None
        and not youngest <= age <= oldest
        and f"The age of {age:g} years is outside the norms, which cover {youngest:g} to {oldest:g}.",
        "eye_unknown": eye is None
        and "The eye is not stated, so the map is drawn as a right eye's, "
        "and a blind spot is allowed on either side.",
        "eccentric_viewing": bool(locus_deg.any())
        and f"Eccentric viewing: the person holds the dot at about ({x_deg}°, {y_deg}°) from the fovea, as "
        f"{'the blind spot' if on_fovea else 'the tracker'} shows, and the map was moved to allow for it.",
        "centred_on_viewing": not found
        and not locus_deg.any()
        and "The blind spot was not located, so the map is centred on the place of viewing. "
        "With eccentric viewing that is not the fovea, and a central scotoma then appears off centre.",
    }
    flags = [*estimate.flags, *(Flag(code=code, text=str(text)) for code, text in texts.items() if text)]
    centre = "fovea" if found or locus_deg.any() else "place of viewing"
    return estimate.model_copy(update={"flags": flags, "centred_on": centre})
