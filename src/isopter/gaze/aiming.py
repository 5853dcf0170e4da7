"""Whether saccades land on the dot more often than this person's habits explain.

An eye that is nearly blind sees the dot a handful of times in two minutes. That is lost in a correlation,
but a saccade that lands within a degree of the dot is hard to make by chance. Each function gives the log
of the Bayes factor for one way of aiming, against none. Positions are complex numbers, x + iy, in degrees.
"""

from dataclasses import dataclass

import numpy as np

from isopter.gaze.sampling import length, runs
from isopter.gaze.steps import Steps

SACCADE_DEG_S = 16.0  # averaged over a step
AIMING_S, SEEING_S = 0.1, 0.2  # before a saccade leaves: when it is aimed, and when the dot is noticed
SACCADE_GAIN = 0.92
SCATTER_DEG, SCATTER_SHARE = 0.8, 0.09
FEWEST_SACCADES, HABIT_SACCADES = 5, 150
RAREST_LANDING = 1 / 300  # the least chance of landing on the dot by habit
AIMED_SHARES = np.array([0.01, 0.03, 0.1, 0.3])  # of the saccades of one who has lost the dot
AIMED_AGAIN = 0.5  # of those that follow an aimed one
AIMED_FROM_ISLAND = 0.8  # of those made with a bright dot in the middle of an island of vision

_ISLANDS = (np.arange(-30, 31, 5)[:, None] + 1j * np.arange(-20, 21, 5)).ravel()
_ISLAND_SDS_DEG = np.array([3.0, 6.0, 12.0])
_LOCUS_GRID = (np.arange(-10, 11, 2)[:, None] + 1j * np.arange(-10, 11, 2)).ravel()
_LOCI = _LOCUS_GRID[(np.abs(_LOCUS_GRID) > 2.5) & (np.abs(_LOCUS_GRID) < 12)]
_LOCUS_SDS_DEG = np.array([2.5, 5.0])


@dataclass(frozen=True, eq=False)
class _Saccades:
    origin: np.ndarray
    landing: np.ndarray
    dot: np.ndarray  # on the screen, when the saccade was aimed
    retinal: np.ndarray  # where the dot lay when it could have been noticed
    brightness: np.ndarray  # its contrast, as a share of the highest

    def aim_ratios(self, locus: complex = 0j, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How much likelier each landing is if meant to put the dot at ``locus``, than by habit."""
        origin, way = self.origin[among], (self.dot - locus - self.origin)[among]
        goal, variance = origin + SACCADE_GAIN * way, SCATTER_DEG**2 + (SCATTER_SHARE * np.abs(way)) ** 2

        def closeness(miss: np.ndarray) -> np.ndarray:
            return np.exp(-np.minimum((miss.real**2 + miss.imag**2) / (2 * variance), 30))

        # By chance, this saccade might have been any other one of theirs, or have ended where any other did.
        habit = slice(None, None, -(-len(self.origin) // HABIT_SACCADES))
        by_vector = closeness((self.landing - self.origin)[habit, None] - (goal - origin)).mean(axis=0)
        by_place = closeness(self.landing[habit, None] - goal).mean(axis=0)
        by_habit = np.maximum(np.maximum(by_vector, by_place), RAREST_LANDING)
        return closeness(self.landing[among] - goal) / by_habit


def _find_saccades(steps: Steps) -> _Saccades | None:
    moved = length(np.diff(steps.gaze_deg, axis=0))
    fast = moved > max(SACCADE_DEG_S / steps.rate_hz, 3.5 * float(np.median(moved)))
    starts, stops = runs(fast & (np.diff(steps.trial) == 0))
    whole = steps.valid[starts] & steps.valid[stops]
    starts, stops = starts[whole], stops[whole]
    if len(starts) < FEWEST_SACCADES:
        return None
    gaze, target = steps.gaze_deg @ [1, 1j], steps.target_deg @ [1, 1j]
    aimed, noticed = (target[steps.later(-before_s)[0][starts]] for before_s in (AIMING_S, SEEING_S))
    brightness = steps.contrast[starts] / max(steps.contrast.max(), 1e-9)
    return _Saccades(gaze[starts], gaze[stops], aimed, noticed - gaze[starts], brightness)


def aiming_evidence(steps: Steps) -> float:
    """For seeing that comes in spells, as when a dot once found is followed for a while."""
    if not (saccades := _find_saccades(steps)):
        return 0.0
    evidence = []
    pairs = list(zip(saccades.aim_ratios().tolist(), saccades.brightness.tolist(), strict=True))
    for share in AIMED_SHARES.tolist():
        aimed, factors = 0.0, []
        for ratio, brightness in pairs:
            prior = aimed * AIMED_AGAIN + (1 - aimed) * share * brightness
            factors.append(prior * ratio + 1 - prior)
            aimed = prior * ratio / factors[-1]
        evidence.append(np.log(factors).sum())
    return _log_mean(np.array(evidence))


def island_evidence(steps: Steps) -> float:
    """For seeing from one place only. With a blind fovea, each aimed saccade loses the dot again."""
    if not (saccades := _find_saccades(steps)):
        return 0.0
    distance = np.abs(saccades.retinal - _ISLANDS[:, None])
    return _log_mean(_from_island(distance, _ISLAND_SDS_DEG, saccades.brightness, saccades.aim_ratios()))


def locus_evidence(steps: Steps) -> float:
    """For saccades that bring the dot to an island beside the fovea, and keep it there."""
    if not (saccades := _find_saccades(steps)):
        return 0.0
    evidence = []
    for locus in _LOCI:
        distance = np.abs(saccades.retinal - locus)
        near = distance < 2.5 * _LOCUS_SDS_DEG[-1]
        ratios = saccades.aim_ratios(locus, near)
        evidence.append(_from_island(distance[near], _LOCUS_SDS_DEG, saccades.brightness[near], ratios))
    return _log_mean(np.array(evidence))


def _from_island(
    distance_deg: np.ndarray, sds_deg: np.ndarray, brightness: np.ndarray, ratios: np.ndarray
) -> np.ndarray:
    """The evidence for an island of each size, given the dot's (..., saccades) distances from it."""
    inside = np.exp(-0.5 * np.minimum(np.multiply.outer(1 / sds_deg, distance_deg), 8) ** 2)
    return np.log1p(AIMED_FROM_ISLAND * brightness * inside * (ratios - 1)).sum(axis=-1)


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs, axis=None) - np.log(logs.size))
