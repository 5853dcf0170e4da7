"""Reasons not to trust a recording. Each check gives one sentence, or None if it finds nothing.

The question is never how often gaze is on the dot, which a blind field lowers too, but whether it moves
with the dot more than chance allows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isopter.calibrate.drift import GAINS, Calibration
from isopter.data.recording import CleanTrial
from isopter.gaze import following
from isopter.gaze.aiming import aiming_evidence, island_evidence, locus_evidence
from isopter.gaze.clean import Cleaning
from isopter.gaze.following import Agreement
from isopter.gaze.sampling import length
from isopter.gaze.steps import Steps

LEAST_USABLE_S = 30.0
LEAST_REMAINDER_S = 60.0  # when most of a recording is rejected, the rest is in doubt too
STILL_DEG = 2.0  # a path whose positions spread less than this stays in one place

# Standard scores. Chance reaches the first about once in 10,000 recordings at a person's lags, and the
# second about as seldom at any lag. A healthy eye scores over 20 in two minutes.
FOLLOWING_Z = 4.2
CERTAIN_Z = 5.0
DRIFTING_Z = 6.0  # half of the data has heavier tails
CLEAR_Z = 9.0
# Logs of Bayes factors: for calling saccades aimed, and the most that fitting a calibration adds by chance.
AIMING_EVIDENCE = 1.1
FITTING_EVIDENCE = 5.0
CLEAR_EVIDENCE = 60.0  # an eye that aims this well with an axis flipped shows the flip in its correlation
_FLIPS = {(-1, 1): "The horizontal axis is", (1, -1): "The vertical axis is", (-1, -1): "Both axes are"}
USUAL_LAGS_S = (0.12, 0.42)
_SPILL_S = 0.27  # a peak reaches this far into later lags
LARGEST_OFFSET_DEG = 9.0  # ±5° on each axis, and the error of a poor calibration on top


def shortage(cleanings: Sequence[Cleaning]) -> str | None:
    """Too little usable data."""
    rejected = [cleaning for cleaning in cleanings if cleaning.rejection]
    usable_s = sum(cleaning.duration_s for cleaning in cleanings if cleaning.trial)
    most_rejected = sum(cleaning.duration_s for cleaning in rejected) > usable_s
    needed_s = LEAST_REMAINDER_S if most_rejected else LEAST_USABLE_S
    if usable_s >= 0.98 * needed_s:  # trials run a few frames short
        return None
    sentence = f"Too little usable data: {usable_s:.0f} s, where {needed_s:.0f} s are needed"
    if not rejected:
        return f"{sentence}."
    causes = [cleaning.rejection for cleaning in rejected]
    commonest = max(causes, key=causes.count)
    return f"{sentence}; in {causes.count(commonest)} of {len(cleanings)} trials {commonest}."


def wiring_fault(steps: Steps, fine: Agreement) -> str | None:
    """A still target, a flipped, swapped or dead axis, or clocks out of step."""
    if _spread_deg(steps, steps.target_deg) < STILL_DEG / 4:
        return "The target does not move, so there was nothing to follow."
    names = "horizontal", "vertical"
    along = [fine.peak(fine.z((axis, axis)))[1] for axis in range(2)]
    against = [fine.peak(-fine.z((axis, axis)))[1] for axis in range(2)]
    across = np.linalg.norm([fine.peak(np.abs(fine.z((axis, 1 - axis))))[1] for axis in range(2)])
    if across > max(CERTAIN_Z + 1, 1.5 * np.hypot(*np.maximum(along, against))):
        return (
            "The gaze's axes are swapped or turned: its x follows the target's y, and its y the target's x."
        )
    if shift := _clock_shift(fine, fine.z()):
        return f"The clocks are out of step: {shift}."
    x, y = (-1 if against[axis] > max(FOLLOWING_Z, 1.5 * along[axis]) else 1 for axis in range(2))
    if (x, y) in _FLIPS:
        return _flipped((x, y))
    for axis in range(2):
        moves = np.ptp(steps.target_deg[:, axis]) > 2 * STILL_DEG
        if moves and along[1 - axis] > 2 * CERTAIN_Z and along[axis] < 0.2 * along[1 - axis]:
            return f"The tracker's {names[axis]} axis is dead: gaze follows the target on the other one only."
    late = following.agreement(steps, late=True)
    if shift := _clock_shift(late, late.z(), DRIFTING_Z):
        return f"The clocks drift out of step: late in each trial {shift}."
    return None


def _flipped(signs: tuple[int, int]) -> str:
    return f"{_FLIPS[signs]} flipped: gaze moves against the target."


def _clock_shift(agreement: Agreement, z: np.ndarray, least_z: float = CERTAIN_Z) -> str | None:
    """Whether gaze follows the target clearly, but at a lag that no person has."""
    lag_s, height = agreement.peak(z, (-np.inf, np.inf))
    earliest, latest = agreement.human_lags_s
    if height < least_z or earliest < lag_s < latest:
        return None
    # One who often loses the dot answers at the usual lag too, and at every longer one.
    if lag_s > latest and agreement.peak(z, USUAL_LAGS_S)[1] > height / 2:
        return None
    # In a closed loop the dot also comes to where their search has led: a second peak, before their own.
    own_s = max(lag_s + _SPILL_S, USUAL_LAGS_S[0]), latest
    if lag_s < earliest and height < CLEAR_Z and agreement.peak(z, own_s)[1] > 0.6 * height:
        return None
    order = "before" if lag_s < 0 else "after"
    return f"gaze moves {abs(lag_s):.2f} s {order} the target, where a person follows after about 0.2 s"


def follows_clearly(fine: Agreement) -> bool:
    return fine.peak(fine.z())[1] > CLEAR_Z


def believable(steps: Steps, calibration: Calibration) -> Calibration:
    """For one who seldom follows, a fitted calibration may be chance: keep it only if it explains more."""
    gained = aiming_evidence(calibration.aligned(steps)) - aiming_evidence(steps)
    return calibration if gained > FITTING_EVIDENCE else Calibration.perfect(steps)


def not_following(steps: Steps, fine: Agreement, calibration: Calibration) -> str | None:
    """For one who does not follow clearly: staring, looking about at random, or a flipped axis after all."""
    evidence = aiming_evidence(calibration.aligned(steps))
    if evidence > CLEAR_EVIDENCE:
        return None
    for signs in _FLIPS:
        mirrored = aiming_evidence(replace(steps, gaze_deg=steps.gaze_deg * signs))
        if mirrored > max(evidence, 0) + 2 * FITTING_EVIDENCE:
            return _flipped(signs)
    coarse = following.agreement(steps, following.COARSE)
    if evidence > AIMING_EVIDENCE or max(each.peak(each.z())[1] for each in (fine, coarse)) > FOLLOWING_Z:
        return None
    if any(weigh(steps) > AIMING_EVIDENCE for weigh in (island_evidence, locus_evidence)):
        return None
    if _spread_deg(steps, steps.gaze_deg) < STILL_DEG:
        return "Gaze does not follow the target but stays put: the person stares, or the tracker is dead."
    return (
        "Gaze does not follow the target: the person looks about at random or never sees the dot, "
        "or gaze and target come from different trials or from clocks far out of step."
    )


def _spread_deg(steps: Steps, path_deg: np.ndarray) -> float:
    """The median distance of a path from its middle, averaged over trials."""
    parts = np.split(path_deg, steps.trial_starts()[1:])
    return float(np.mean([np.median(length(part - np.median(part, axis=0))) for part in parts]))


def far_off(calibration: Calibration, locus_deg: np.ndarray) -> str | None:
    """A gain beyond correcting, or an offset too large for a tracker that no place of viewing explains."""
    if (calibration.gain <= GAINS[0]).any() or (calibration.gain >= GAINS[-1]).any():
        return "Gaze follows the target on a scale of under half or over twice its own: check the units."
    offset_deg = length(calibration.offset_deg + calibration.gain * locus_deg)
    if offset_deg < LARGEST_OFFSET_DEG:
        return None
    return (
        f"Gaze follows the target from {offset_deg:.0f}° away: the tracker needs calibrating, "
        "or the person looks past the dot."
    )


def spoiled_trials(trials: Sequence[CleanTrial], aligned: Steps, fine: Agreement) -> dict[int, str]:
    """Single trials that are out of step, or not followed by a person who follows a harder one in full."""
    approach_deg = following.nearest_approach_deg(aligned, fine.usual_lag_s)
    answered, asked = (
        np.bincount(aligned.trial, mask, len(trials))
        for mask in (approach_deg < following.ANSWERED_DEG, np.isfinite(approach_deg))
    )
    share = answered / np.maximum(asked, 1)
    # A smooth trial can go well by luck in spite of a blind side. A saccadic one cannot.
    proof = (share > 0.9) * np.array([1.0 if trial.condition == "saccadic" else 0.4 for trial in trials])
    contrast = np.nan_to_num([np.abs(trial.contrast).mean() for trial in trials], nan=1.0)
    spoiled = {}
    for index, trial in enumerate(trials):
        z = fine.z(trials=slice(index, index + 1))
        comparable = [other.condition in ("saccadic", trial.condition) for other in trials]
        proven = proof[(contrast <= 1.01 * contrast[index]) & comparable].sum() >= 1
        if _clock_shift(fine, z):
            spoiled[index] = "the clocks are out of step"
        elif proven and share[index] < 0.35 and fine.peak(z)[1] < FOLLOWING_Z:
            spoiled[index] = "gaze does not follow a target that it follows in other trials"
    return spoiled
