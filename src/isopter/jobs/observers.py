"""Recordings of simulated people, in memory and on disk."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count as counting
from itertools import islice, repeat
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from isopter import checks
from isopter.data.participant import Participant
from isopter.data.recording import Condition, Eye, Recording
from isopter.data.screen import Screen
from isopter.errors import InputError
from isopter.field.sensitivity import DEFAULT_AGE_YEARS
from isopter.io.output import claim, whole_files
from isopter.io.tables.fields import DEVIATION_COLUMNS, read_fields
from isopter.io.tables.files import TableLike, table_suffix, write_table
from isopter.io.trackers.recordings import POSITION_DECIMALS, read_stimulus, stored_table
from isopter.simulate.fields import PAPER_RADIUS_DEG, Scotoma, Side, TrueField, humphrey_field, scotoma_field
from isopter.simulate.observer_traits import SEARCHES, Effort, Observer, Search, draw_observer
from isopter.simulate.person import Family, SimulatedPerson
from isopter.simulate.retina import OpenEye
from isopter.stimulus.paths import DEFAULT_SCREEN, PAPER_RATE_HZ, TRIALS, conditions_named, paper_stimulus


@dataclass(frozen=True, eq=False)
class Simulation:
    """The arguments of ``simulate_recording``."""

    pattern: Scotoma
    radius_deg: float
    side: Side
    field: "TableLike | ArrayLike | None"
    row: int
    eye: Eye
    age: float | None
    stimulus: "TableLike | None"
    condition: Condition | Literal["both"]
    trials: int
    rate_hz: float
    screen: Screen
    family: Family
    search: Search | None
    effort: Effort
    slowness: float
    dot_offset_db: float
    open_eye: OpenEye
    seed: int


def simulate_recording(
    pattern: Scotoma = "none",
    *,
    radius_deg: float = PAPER_RADIUS_DEG,
    side: Side = "left",
    field: "TableLike | ArrayLike | None" = None,
    row: int = 1,
    eye: Eye = "right",
    age: float | None = None,
    stimulus: "TableLike | None" = None,
    condition: Condition | Literal["both"] = "both",
    trials: int = TRIALS,
    rate_hz: float = PAPER_RATE_HZ,
    screen: Screen = DEFAULT_SCREEN,
    family: Family = "fitting",
    search: Search | None = None,
    effort: Effort = "trying",
    slowness: float = 1.0,
    dot_offset_db: float = 0.0,
    open_eye: OpenEye = "tested",
    seed: int = 0,
) -> Recording:
    """The recording that ``isopter simulate observer`` writes: a simulated person with a known field.

    Parameters
    ----------
    pattern : {"none", "central", "peripheral", "hemifield"}
        One of the paper's scotomas.
    radius_deg : float
        Of a central scotoma, or of the tunnel that is spared.
    side : {"left", "right"}
        The lost hemifield.
    field : path, table or array, optional
        In place of a pattern: a table of 24-2 fields with td1 to td54, or 52 or 54 total deviations in dB.
    row : int
        Of that table, from 1.
    eye : {"left", "right"}
        The eye that has the field.
    age : float, optional
        In years. By default the table's, or 55. The recording states it only if it is given here.
    stimulus : path or table, optional
        What is shown. By default the paper's protocol.
    condition : {"both", "smooth", "saccadic"}
        Of that protocol.
    trials : int
        Of 20 s, in each condition.
    rate_hz : float
        Of that protocol.
    screen : Screen
        The screen that it fills.
    family : {"fitting", "held_out"}
        The model of behaviour, as in `SimulatedPerson`.
    search : {"freeze", "centre", "random", "sweep", "local"}, optional
        How a person of the fitting family looks for a lost dot. By default drawn at random.
    effort : {"trying", "staring", "roaming"}
        Whether such a person follows the dot at all.
    slowness : float
        Multiplies every delay.
    dot_offset_db : float
        How much easier the dot is to see than isopter assumes; negative if harder.
    open_eye : {"tested", "other", "both"}
        The other eye is healthy.
    seed : int
        Chooses the person and the path.

    Returns
    -------
    Recording

    Examples
    --------
    >>> import isopter
    >>> recording = isopter.simulate_recording("hemifield", condition="saccadic", trials=2, rate_hz=60)
    >>> len(recording.trials), recording.eye
    (2, 'right')
    """
    return next(_people(Simulation(**locals())))[1]


def _true_fields(asked: Simulation) -> Iterator[TrueField]:
    """One field without end, or the rows of a table from ``row`` on, going round again at its end."""
    age = None if asked.age is None else checks.number("age", asked.age, above=0, most=120)
    person: dict[str, Any] = {"eye": asked.eye, "age_years": age or DEFAULT_AGE_YEARS}
    if asked.field is None:
        return repeat(scotoma_field(asked.pattern, radius_deg=asked.radius_deg, side=asked.side, **person))
    if asked.pattern != "none":
        raise InputError("give either `pattern` or `field`, not both")
    if not isinstance(asked.field, str | os.PathLike) and not hasattr(asked.field, "columns"):
        return repeat(humphrey_field(asked.field, **person))
    fields = read_fields(asked.field)
    first = checks.whole_number("row", asked.row, least=1) - 1
    if first >= (rows := len(fields.deviation_db)):
        raise InputError(f"the table of fields has no row {asked.row}; it holds {rows}")
    return (
        humphrey_field(
            fields.deviation_db[index % rows], eye=asked.eye, age_years=age or fields.age_years[index % rows]
        )
        for index in counting(first)
    )


def _people(asked: Simulation) -> Iterator[tuple[SimulatedPerson, Recording]]:
    search = checks.choice("search", asked.search, (None, *SEARCHES))
    effort = checks.choice("effort", asked.effort, get_args(Effort))
    slowness = checks.number("slowness", asked.slowness, least=0.5, most=4)
    seed = checks.whole_number("seed", asked.seed, least=0)
    if asked.family != "fitting" and (search or effort != "trying"):
        raise InputError("`search` and `effort` need `family='fitting'`")
    given = None if asked.stimulus is None else read_stimulus(asked.stimulus)
    for index, field in enumerate(_true_fields(asked)):
        rng, traits = np.random.default_rng([seed, index]), None
        if asked.family == "fitting":
            traits = draw_observer(
                rng, searches=[search] if search else SEARCHES, effort=effort, slowness=slowness
            )
        person = SimulatedPerson(
            field,
            rng,
            family=asked.family,
            screen=asked.screen,
            dot_offset_db=asked.dot_offset_db,
            open_eye=asked.open_eye,
            slowness=slowness,
            traits=traits,
        )
        stimulus = given
        if stimulus is None:
            conditions = conditions_named(asked.condition)
            stimulus = paper_stimulus(
                rng, conditions=conditions, trials=asked.trials, rate_hz=asked.rate_hz, screen=asked.screen
            )
        recording = person.record(stimulus)
        stored = (
            replace(trial, gaze_deg=trial.gaze_deg.round(POSITION_DECIMALS)) for trial in recording.trials
        )
        yield person, replace(recording, trials=tuple(stored), participant=Participant(age=asked.age))


def write_observers(
    out: Path, asked: Simulation, *, count: int | None, overwrite: bool, advance: Callable[[float], None]
) -> None:
    """Write one recording at ``out``, or with a ``count`` a folder of them with their truth."""
    if count is None:
        table_suffix(out)
    paths = [out / f"observer-{k + 1:0{len(str(count))}}.csv" for k in range(count)] if count else [out]
    inputs = [each if isinstance(each, Path) else f"{name}={each}" for name, each in vars(asked).items()]
    outputs = [out, *paths, out / "truth.tsv"] if count else paths
    with claim(outputs, "simulate observer", inputs, overwrite=overwrite), whole_files():
        truth = []
        for path, (person, recording) in zip(paths, islice(_people(asked), len(paths)), strict=True):
            write_table(stored_table(recording), path)
            field = person.field
            truth.append(
                {
                    "id": path.stem,
                    "eye": field.eye,
                    "age": field.age_years,
                    "search": person.traits.search if isinstance(person.traits, Observer) else None,
                    "mean_deviation_db": round(field.mean_deviation_db, 2),
                    **dict(zip(DEVIATION_COLUMNS, field.deviation_db.round(2).tolist(), strict=True)),
                }
            )
            advance(1)
        if count:
            write_table(pl.DataFrame(truth), out / "truth.tsv")
