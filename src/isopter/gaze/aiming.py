"""Whether saccades land on the dot more often than this person's habits explain.

An eye that is nearly blind sees the dot a handful of times in two minutes. That is lost in a correlation,
but a saccade that lands within a degree of the dot is hard to make by chance.
"""

import numpy as np

from isopter.gaze.sampling import length, runs
from isopter.gaze.steps import Steps

SACCADE_DEG_S = 16.0  # averaged over a step
AIMING_S = 0.1  # a saccade goes to where the dot was this long before it left
SACCADE_GAIN = 0.92
SCATTER_DEG, SCATTER_SHARE = 0.8, 0.09
HABIT_SACCADES = 300
AIMED_SHARES = np.array([0.01, 0.03, 0.1, 0.3])  # of the saccades of one who has lost the dot
AIMED_AGAIN = 0.5  # of those that follow an aimed one


def aiming_evidence(steps: Steps) -> float:
    """The log of the Bayes factor for some saccades being aimed at the dot, against none."""
    moved = length(np.diff(steps.gaze_deg, axis=0))
    fast = moved > max(SACCADE_DEG_S / steps.rate_hz, 3.5 * float(np.median(moved)))
    starts, stops = runs(fast & (np.diff(steps.trial) == 0))
    whole = steps.valid[starts] & steps.valid[stops]
    starts, stops = starts[whole], stops[whole]
    if len(starts) < 5:
        return 0.0
    origin, landing, dot = (
        positions @ np.array([1, 1j])
        for positions in (
            steps.gaze_deg[starts],
            steps.gaze_deg[stops],
            steps.target_deg[steps.later(-AIMING_S)[0][starts]],
        )
    )
    goal = origin + SACCADE_GAIN * (dot - origin)
    scatter = np.hypot(SCATTER_DEG, SCATTER_SHARE * np.abs(dot - origin))

    def closeness(points: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * (np.abs(points - goal) / scatter) ** 2)

    # By chance, this saccade might have been any other one of theirs, or have ended where any other did.
    habit = slice(None, None, -(-len(starts) // HABIT_SACCADES))
    by_vector = closeness(origin + (landing - origin)[habit, None]).mean(axis=0)
    by_place = closeness(landing[habit, None]).mean(axis=0)
    ratios = closeness(landing) / np.maximum(np.maximum(by_vector, by_place), 1 / HABIT_SACCADES)

    # Seeing comes in spells, and more readily of a bright dot.
    brightness = steps.contrast[starts] / max(steps.contrast.max(), 1e-9)
    evidence, aimed = np.zeros_like(AIMED_SHARES), np.zeros_like(AIMED_SHARES)
    for ratio, bright in zip(ratios, brightness, strict=True):
        prior = aimed * AIMED_AGAIN + (1 - aimed) * AIMED_SHARES * bright
        factor = prior * ratio + 1 - prior
        aimed = prior * ratio / factor
        evidence += np.log(factor)
    return float(np.logaddexp.reduce(evidence) - np.log(len(evidence)))
