"""Who the simulated observer is: named families of behaviour, and a varied population of each."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from isopter.field.sensitivity import DOT_ADVANTAGE_DB

Search = Literal["freeze", "centre", "random", "sweep", "local"]
Pursuit = Literal["saccadic", "smooth"]
Detection = Literal["threshold", "hazard", "glimpse"]
Effort = Literal["trying", "staring", "roaming"]

SEARCHES: tuple[Search, ...] = get_args(Search)
PURSUITS: tuple[Pursuit, ...] = get_args(Pursuit)
DETECTIONS: tuple[Detection, ...] = get_args(Detection)
EFFORTS: tuple[Effort, ...] = get_args(Effort)

# Models are fitted to the first of each pair and scored on the second.
FITTED_SEARCHES: tuple[Search, ...] = ("freeze", "centre", "random")
HELD_OUT_SEARCHES: tuple[Search, ...] = ("sweep", "local")
FITTED_DETECTIONS: tuple[Detection, ...] = ("threshold", "hazard")
HELD_OUT_DETECTIONS: tuple[Detection, ...] = ("glimpse",)
# Some healthy people answer jumps far less regularly than others, which flattens their correlogram.
LATENCY_SPREADS = (0.1, 0.38)
FITTED_LATENCY_SPREADS = (0.1, 0.25)


class Observer(NamedTuple):
    """One person at one tracker. Vary one with ``_replace``, giving floats for floats."""

    # Families, as indices into the tuples above, because compiled code reads them.
    search: int
    detection: int
    effort: int
    # Seeing
    advantage_db: float  # this person's own offset between the dot and a Goldmann III spot
    slope_db: float  # SD of the frequency-of-seeing curve
    slope_growth: float  # its rise per dB of sensitivity under 30
    detection_hz: float  # the highest hazard, or the rate of glimpses
    # Saccades
    latency_s: float  # to a newly seen, bright dot near the fovea
    latency_s_per_deg: float
    dim_delay_s: float  # added at threshold
    dim_delay_db: float  # the margin over which that delay falls by e
    latency_spread: float  # SD of the logarithm
    catch_up_s: float  # latency while following
    dead_zone_deg: float  # errors that the person lets be
    saccade_gain: float
    saccade_scatter: float  # share of the amplitude
    # Pursuit
    pursuit_gain: float
    visual_delay_s: float
    eccentric_viewing: float  # 0 looks straight at the dot; 1 holds it where it is seen well
    # Losing the dot
    wait_s: float
    search_interval_s: float
    search_reach: float  # share of the screen
    lapses_hz: float
    lapse_s: float
    blinks_hz: float
    blink_s: float
    # Tracker
    holds_in_blinks: bool  # repeats the last sample, where others write none
    noise_deg: float
    offset_x_deg: float
    offset_y_deg: float
    gain_x: float
    gain_y: float


def draw_observer(
    rng: np.random.Generator,
    *,
    searches: Sequence[Search] = SEARCHES,
    pursuits: Sequence[Pursuit] = PURSUITS,
    detections: Sequence[Detection] = DETECTIONS,
    latency_spreads: tuple[float, float] = LATENCY_SPREADS,
    effort: Effort = "trying",
    slowness: float = 1.0,
) -> Observer:
    """A person from the given families. ``slowness`` multiplies every delay: 1.6 is a slow person."""

    def spread(median: float, log_sd: float) -> float:
        return median * float(np.exp(log_sd * np.clip(rng.normal(), -2.5, 2.5)))

    smooth = pursuits[int(rng.integers(len(pursuits)))] == "smooth"
    pace = slowness * spread(1.0, 0.14)
    return Observer(
        search=SEARCHES.index(searches[int(rng.integers(len(searches)))]),
        detection=DETECTIONS.index(detections[int(rng.integers(len(detections)))]),
        effort=EFFORTS.index(effort),
        advantage_db=rng.normal(DOT_ADVANTAGE_DB, 0.7),
        slope_db=spread(1.7, 0.35),
        slope_growth=rng.uniform(0, 0.1),
        detection_hz=spread(14.0, 0.45),
        latency_s=pace * spread(0.17, 0.06),
        latency_s_per_deg=pace * rng.uniform(0.001, 0.004),
        dim_delay_s=pace * spread(0.12, 0.6),
        dim_delay_db=spread(4.0, 0.35),
        latency_spread=rng.uniform(*latency_spreads),
        catch_up_s=pace * spread(0.17, 0.2),
        dead_zone_deg=spread(0.9, 0.45),
        saccade_gain=rng.uniform(0.8, 1.0),
        saccade_scatter=rng.uniform(0.03, 0.1),
        pursuit_gain=rng.uniform(0.4, 0.95) if smooth else rng.uniform(0.0, 0.3),
        visual_delay_s=pace * rng.uniform(0.07, 0.14),
        eccentric_viewing=rng.uniform(0.6, 1.2) * (rng.random() < 0.4),
        wait_s=pace * spread(0.6, 0.45),
        search_interval_s=pace * spread(0.45, 0.35),
        search_reach=rng.uniform(0.45, 0.95),
        lapses_hz=spread(0.02, 0.8),
        lapse_s=spread(0.7, 0.35),
        blinks_hz=spread(0.17, 0.5),
        blink_s=spread(0.16, 0.25),
        holds_in_blinks=bool(rng.random() < 0.5),
        noise_deg=spread(0.05, 0.7),
        offset_x_deg=rng.normal(0, 0.6),
        offset_y_deg=rng.normal(0, 0.6),
        gain_x=rng.normal(1, 0.03),
        gain_y=rng.normal(1, 0.04),
    )


def held_out_observer(rng: np.random.Generator, slowness: float = 1.0) -> Observer:
    """A person who searches in a way that no model was fitted to, and may also detect in such a way."""
    return draw_observer(rng, searches=HELD_OUT_SEARCHES, slowness=slowness)


def fitted_observer(rng: np.random.Generator, slowness: float = 1.0) -> Observer:
    """A person from the families that models may be fitted to."""
    return draw_observer(
        rng,
        searches=FITTED_SEARCHES,
        detections=FITTED_DETECTIONS,
        latency_spreads=FITTED_LATENCY_SPREADS,
        slowness=slowness,
    )


def with_perfect_tracker(observer: Observer) -> Observer:
    """The same person, with gaze recorded as it truly is, and missing in blinks."""
    return observer._replace(
        holds_in_blinks=False, noise_deg=0.0, offset_x_deg=0.0, offset_y_deg=0.0, gain_x=1.0, gain_y=1.0
    )
