"""Fit the likelihood's parameters: to real people's answers to jumps, and the rest to simulated people.

Real recordings show only how a plain dot is answered. How a dim or an unseen one is, they cannot show.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from isopter.data.recording import Recording, Trial
from isopter.errors import InputError
from isopter.field import grid
from isopter.field.bayes.events import JUMP, KINDS, Events, find_events
from isopter.field.bayes.likelihood import Likelihood
from isopter.field.bayes.person import Levels, log_likelihoods, step_person
from isopter.field.bayes.prior import load_prior
from isopter.field.bayes.responses import Kind, Person, Responses
from isopter.field.preparation import prepare
from isopter.field.sensitivity import Scale, normal_db
from isopter.io.output import claim, whole_file
from isopter.io.tables.files import read_table
from isopter.simulate.fields import humphrey_field
from isopter.simulate.person import SimulatedPerson
from isopter.simulate.retina import nearest_cells
from isopter.stimulus import paths
from isopter.training.field_examples import varied_observer

FROM_REAL_PEOPLE = (
    "latency_s",
    "latency_per_deg",
    "downward_delay",
    "latency_spread",
    "aim_gain",
    "aim_scatter",
)
# Simulated people seldom lapse or idle, and search alike. For these the wider starting values are kept.
# The frequency of seeing is that of real patients (Henson et al. 2000), capped at 6 dB.
_ASSUMED = ("lapse_odds", "idleness", "roaming_odds", "persisting_odds", "slope_db", "slope_growth")
_UNSIMULATED_SD = (
    0.25  # added in quadrature to each log SD, as real people differ in ways that no simulator has
)
_ROUNDS, _PERSON_STEPS = 4, 3
_RATE_HZ, _JUMPS, _JUMP_S = 100.0, 90, 1.1
_PLAIN_MARGIN_DB, _FEWEST_JUMPS = 25.0, 10
_LEVEL_ERRORS_DB, _LEVEL_CHANCES = np.array([-2.0, 0, 2]), np.array([0.2, 0.6, 0.2])

# Where the fit starts: a median and a log SD for each unknown.
_START = {
    "latency_s": (0.2, 0.3),
    "latency_per_deg": (0.01, 0.6),
    "downward_delay": (0.08, 0.8),
    "dim_delay": (0.7, 0.7),
    "dim_db": (4.0, 0.3),
    "latency_spread": (0.12, 0.4),
    "slope_db": (2.2, 0.3),
    "slope_growth": (0.077, 0.3),
    "aim_gain": (0.9, 0.1),
    "aim_scatter": (0.055, 0.4),
    "short_odds": (0.08, 1.2),
    "guess_hz": (0.03, 0.7),
    "patience_s": (0.45, 0.5),
    "first_look_odds": (0.4, 1.4),
    "patience_spread": (0.2, 0.7),
    "search_hz": (1.0, 1.0),
    "roaming_odds": (2.0, 1.6),
    "persisting_odds": (0.15, 0.6),
    "lapse_odds": (0.025, 1.0),
    "idleness": (1.5, 1.0),
}
_SHARED = ("late_share", "restless_hz")
# Assumed, as simulated people give too few late answers to show their times.
_LAPSE_S, _LATE_FACTOR, _LATE_SPREAD = 0.8, 2.2, 0.4


@dataclass(eq=False)
class _Sitter:
    """One person's events, with the true field at each."""

    events: Events
    levels: Levels
    log_person: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, events: Events, margin_db: np.ndarray, sensitivity_db: np.ndarray) -> "_Sitter":
        margins, sensitivities = (each[:, None] + _LEVEL_ERRORS_DB for each in (margin_db, sensitivity_db))
        median, sd = np.transpose([_START[name] for name in Person._fields])
        return cls(
            events,
            Levels(margins, sensitivities, np.tile(_LEVEL_CHANCES, (len(events), 1))),
            np.log(median),
            sd**2,
        )

    def fit(self, responses: Responses) -> None:
        likelihood, none = Likelihood.of(self.events, responses), np.zeros(len(self.events))
        for _ in range(_PERSON_STEPS):
            odds = Person(*np.exp(self.log_person)).lapse_odds
            self.log_person, self.variance = step_person(
                likelihood, self.log_person, self.levels, none + odds / (1 + odds), none
            )


def _real(path: Path) -> _Sitter:
    """From a table of a plain dot's jumps, whose target columns may be marked as inferred."""
    target, gaze = ([f"{name}_{axis}_deg" for axis in "xy"] for name in ("target", "gaze"))
    names = ["time_s", *target, *gaze]
    table = read_table(
        path, numbers=names, required=names, aliases={name: [f"inferred_{name}"] for name in target}
    )
    trial = Trial("jumps", table["time_s"].to_numpy(), table[target].to_numpy(), table[gaze].to_numpy())
    events = find_events(prepare(Recording((trial,))).trials)
    events = events[(events.kind == JUMP) & events.answered]
    if len(events) < _FEWEST_JUMPS:
        raise InputError(
            f"{path}: {len(events)} jumps of the target were answered, and {_FEWEST_JUMPS} are needed"
        )
    return _Sitter.of(events, np.full(len(events), _PLAIN_MARGIN_DB), np.full(len(events), 30.0))


def _jumps(rng: np.random.Generator) -> pl.DataFrame:
    """A still dot that jumps about the screen, at any contrast that a dark background allows."""
    places_deg = rng.uniform(-0.7, 0.7, (_JUMPS, 2)) * paths.reach_deg(paths.DEFAULT_SCREEN)
    contrast, frames = np.exp(rng.uniform(np.log(0.04), np.log(8), _JUMPS)), round(_JUMP_S * _RATE_HZ)
    return paths.trial_table(
        "jumps", "saccadic", contrast.repeat(frames), places_deg.repeat(frames, axis=0), _RATE_HZ
    )


def _simulated(index: int, seed: int) -> _Sitter:
    """From the family that models may be fitted to. Every second one takes the paper's trials."""
    rng = np.random.default_rng([seed, index])
    age = rng.uniform(25, 85)
    field = humphrey_field(load_prior().sample(rng, 1)[0], age_years=age)
    person = SimulatedPerson(field, rng, traits=varied_observer(rng), eccentric=False)
    stimulus = (
        paths.paper_stimulus(rng, conditions=["saccadic"], trials=4, rate_hz=_RATE_HZ)
        if index % 2
        else _jumps(rng)
    )
    events = find_events(prepare(person.record(stimulus)).trials)
    points_deg = np.column_stack([events.retinal.real, events.retinal.imag])
    clear = (grid.blind_spot_distance(points_deg, field.eye) > 1.8) & (np.abs(events.retinal) < 30)
    events, points_deg = events[clear], points_deg[clear]
    level_db = nearest_cells(field.raster_db, events.retinal)
    needed_db = Scale(person.traits.advantage_db).needed_db(events.contrast, points_deg, age)
    return _Sitter.of(events, level_db - needed_db, level_db + normal_db(points_deg, age))


def _population(responses: Responses, real: Sequence[_Sitter], simulated: Sequence[_Sitter]) -> Responses:
    """One step of EM. In what they show, the few real people weigh as much as all the simulated ones."""
    people = [*real, *simulated]
    logs, variances = np.array([[each.log_person, each.variance] for each in people]).transpose(1, 0, 2)
    weights = np.ones_like(logs)
    weights[: len(real)] = np.isin(Person._fields, FROM_REAL_PEOPLE) * len(simulated) / max(len(real), 1)
    centre = np.average(logs, axis=0, weights=weights)
    sd = np.sqrt(np.average((logs - centre) ** 2 + variances, axis=0, weights=weights))
    median, log_sd = (dict(zip(Person._fields, each.tolist(), strict=True)) for each in (np.exp(centre), sd))
    return responses.model_copy(update={"median": median, "log_sd": log_sd})


def _shared(responses: Responses, people: Sequence[_Sitter]) -> Responses:
    """The likeliest values of what all people share. A jump's latency is the person's own, by definition."""
    from scipy.optimize import minimize

    events = Events.joined([each.events for each in people])
    levels = Levels(*map(np.concatenate, zip(*(each.levels for each in people), strict=True)))
    logs = np.concatenate([np.tile(each.log_person, (len(each.events), 1)) for each in people])
    person = Person(*np.exp(logs).T[..., None])
    others = KINDS[JUMP + 1 :]

    def with_values(logs: np.ndarray) -> Responses:
        values = iter(np.exp(logs).tolist())
        shared = {name: next(values) for name in _SHARED}
        kinds = {kind: Kind(**{name: next(values) for name in Kind.model_fields}) for kind in others}
        return responses.model_copy(update=shared | {"kinds": responses.kinds | kinds})

    start = np.log(
        [getattr(responses, name) for name in _SHARED]
        + [value for kind in others for _, value in responses.kinds[kind]]
    )

    def cost(logs: np.ndarray) -> float:
        likelihood = Likelihood.of(events, with_values(logs))
        fit = log_likelihoods(likelihood, person, levels, 1 / (1 + person.lapse_odds[:, 0])).sum()
        return float(((logs - start) ** 2).sum() - fit) / len(events)

    bounds = [(value - 1.5, value + 1.5) for value in start]
    return with_values(minimize(cost, start, bounds=bounds, options={"eps": 1e-3, "maxiter": 12}).x)


def fit_responses(real: Sequence[Path], count: int, seed: int, advance: Callable[[float], None]) -> Responses:
    """From tables of real people's jumps, and ``count`` simulated people."""
    later = Kind(idle_odds=0.2, latency_share=0.9, extra_spread=0.3)
    responses = Responses(
        median={name: median for name, (median, _) in _START.items()},
        log_sd={name: sd for name, (_, sd) in _START.items()},
        kinds=dict.fromkeys(KINDS, later) | {KINDS[JUMP]: Kind(idle_odds=0, latency_share=1, extra_spread=0)},
        late_share=0.05,
        late_factor=_LATE_FACTOR,
        late_spread=_LATE_SPREAD,
        restless_hz=0.1,
        lapse_s=_LAPSE_S,
    )
    people, simulated = [_real(path) for path in real], []
    for index in range(count):
        simulated.append(_simulated(index, seed))
        advance(1)
    simulated = [each for each in simulated if len(each.events) >= _FEWEST_JUMPS]
    for _ in range(_ROUNDS):
        for each in (*people, *simulated):
            each.fit(responses)
        responses = _shared(_population(responses, people, simulated), simulated)
    median = responses.median | {name: _START[name][0] for name in _ASSUMED}
    log_sd = {name: float(np.hypot(sd, min(sd, _UNSIMULATED_SD))) for name, sd in responses.log_sd.items()}
    return responses.model_copy(
        update={"median": median, "log_sd": log_sd | {name: _START[name][1] for name in _ASSUMED}}
    )


def train_responses(
    real: Sequence[Path],
    out: Path,
    count: int,
    seed: int,
    advance: Callable[[float], None],
    *,
    overwrite: bool,
) -> Responses:
    """Fit, and write the values to four figures."""
    with claim([out], "train responses", [*real, f"count={count}", f"seed={seed}"], overwrite=overwrite):
        responses = fit_responses(real, count, seed, advance)
        rounded = json.loads(
            responses.model_dump_json(), parse_float=lambda text: float(f"{float(text):.4g}")
        )
        with whole_file(out) as scratch:
            scratch.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")
    return responses
