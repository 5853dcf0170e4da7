"""One input in; its cleaned sizes, epochs, responses and report out."""

import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from isopter import checks
from isopter.data.participant import Participant
from isopter.data.pupils import PupilSeries
from isopter.data.recording import SizeUnit
from isopter.errors import InputError
from isopter.io.output import claim, whole_file, whole_files
from isopter.io.tables.events import events_in, events_of, message_pattern, read_events
from isopter.io.tables.files import TableLike, table_stem
from isopter.io.tables.people import Listing
from isopter.io.tables.pupillometry import ANALYSIS, FORMAT_VERSION, REPORT, write_tables
from isopter.io.trackers.size_tables import Sizes, read_sizes
from isopter.pupillometry.analysis import EyeAnalysis, Pupillometry
from isopter.pupillometry.cleaning import clean_pupil
from isopter.pupillometry.epochs import cut_epochs
from isopter.pupillometry.settings import Cleaning, Epoching

COMMAND = "pupillometry"
_READING = ("eye", "recording", "columns", "time_unit", "valid_values")


@dataclass(frozen=True)
class PupillometrySettings:
    """All that ``isopter pupillometry`` can be told about how to analyse an input.

    Parameters
    ----------
    cleaning : Cleaning
    epoching : Epoching
    messages : str, optional
        A regular expression. Each message in which it is found is an event, whose condition is the first
        group, or else the match.
    from_start : bool
        The onsets in ``events`` count from each recording's first sample, and not on its own clock.
    duration_s : float, optional
        How long each light lasts, where the events do not say.
    reflex : bool
        Measure the light reflex to each event.
    unit : {'mm', 'px', 'arbitrary diameter', 'arbitrary area'}, optional
        Of the sizes, where the input does not say.
    mm_per_unit : float, optional
        Millimetres for each unit of diameter, or of the square root of an area.
    reading : dict
        Any of ``eye``, ``recording``, ``columns``, ``time_unit`` and ``valid_values``, as for
        `read_recording`.

    Examples
    --------
    >>> import isopter
    >>> isopter.PupillometrySettings(messages="flash (red|blue)", duration_s=1).epoching.window_s
    (-0.5, 4.0)
    """

    cleaning: Cleaning = field(default_factory=Cleaning)
    epoching: Epoching = field(default_factory=Epoching)
    messages: str | None = None
    from_start: bool = False
    duration_s: float | None = None
    reflex: bool = True
    unit: SizeUnit | None = None
    mm_per_unit: float | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.instance("cleaning", self.cleaning, Cleaning)
        checks.instance("epoching", self.epoching, Epoching)
        checks.choice("unit", self.unit, (None, "mm", "px", "arbitrary diameter", "arbitrary area"))
        if self.messages is not None:
            message_pattern(self.messages)
        for name, bound in (("duration_s", {"least": 0}), ("mm_per_unit", {"above": 0})):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.number(name, getattr(self, name), **bound))
        for name in checks.instance("reading", self.reading, dict):
            checks.choice("reading", name, _READING)
        checks.choice("eye", self.reading.get("eye"), (None, "left", "right"))
        checks.choice("time_unit", self.reading.get("time_unit"), (None, "s", "ms", "us", "ns"))

    @property
    def method(self) -> dict[str, Any]:
        """What must be equal for results to be pooled, as JSON gives it back."""
        return json.loads(json.dumps(asdict(self.cleaning) | asdict(self.epoching) | {"reflex": self.reflex}))


def checked_events(events: "TableLike | ArrayLike | None", settings: PupillometrySettings) -> pl.DataFrame:
    if events is not None and settings.messages is not None:
        raise InputError("give `events` or `messages`, not both")
    return read_events([] if events is None else events)


def _events(
    one: Sizes, names: list[str], path: str, events: pl.DataFrame, settings: PupillometrySettings
) -> pl.DataFrame:
    start_s, stop_s = one.time_s[[0, -1]]
    if settings.messages is not None:
        events = events_in(one.messages, message_pattern(settings.messages))
    else:
        events = events_of(events, names, path)
        events = events.with_columns(pl.col("onset_s") + start_s * settings.from_start)
        if len(events) and not events["onset_s"].is_between(start_s, stop_s).any():
            raise InputError(
                f"no event lies in {names[0]}, which runs from {start_s:.3f} to {stop_s:.3f} s, "
                f"while the onsets run from {events['onset_s'][0]:.3f} to {events['onset_s'][-1]:.3f} s; "
                "they must be in seconds"
                + " on that clock, or with `from_start=True` from its first sample"
                * (not settings.from_start)
            )
    return events.with_columns(pl.coalesce("duration_s", pl.lit(settings.duration_s, pl.Float64)))


def analyse(
    source: "TableLike | PupilSeries",
    name: str,
    events: pl.DataFrame,
    settings: PupillometrySettings,
    listing: Listing,
) -> Pupillometry:
    reading = {**settings.reading, "eye": listing.eye or settings.reading.get("eye")}
    path = Path(source).absolute().as_posix() if isinstance(source, str | os.PathLike) else ""
    eyes: list[EyeAnalysis] = []
    notes: list[str] = []
    for one in read_sizes(source, reading):
        if settings.unit and one.unit and settings.unit != one.unit:
            raise InputError(f"the input says that its sizes are in {one.unit}; leave out `unit`")
        cleaned = clean_pupil(
            one.time_s,
            one.size,
            unit=one.unit or settings.unit,
            mm_per_unit=settings.mm_per_unit,
            blink=one.blink,
            cleaning=settings.cleaning,
        )
        recording, person = f"{name} {one.part}".strip(), listing.over(one.participant)
        own = _events(one, [recording, name, *one.names, *filter(None, [person.id])], path, events, settings)
        tables = cut_epochs(cleaned, own, settings.epoching, settings.reflex)
        eyes.append(EyeAnalysis(recording, one.eye, person, cleaned, *tables))
        notes += one.notes
    if not any(len(eye.cleaned.smooth) for eye in eyes):
        raise InputError("no sample holds a usable size of the pupil")
    return Pupillometry(tuple(eyes), settings.cleaning, settings.epoching, tuple(dict.fromkeys(notes)))


def analyse_pupils(
    source: "TableLike | PupilSeries",
    events: "TableLike | ArrayLike | None" = None,
    settings: PupillometrySettings | None = None,
    *,
    participant: Participant | None = None,
) -> Pupillometry:
    """Clean one input's pupil sizes, cut epochs and measure the responses, as ``isopter pupillometry`` does.

    Parameters
    ----------
    source : PupilSeries, path, or polars or pandas table
        A pupil table, any table of time and size, or a tracker's file.
    events : path, polars or pandas table, or list of seconds, optional
        ``onset_s``, and any of ``condition``, ``duration_s`` and ``file``.
    settings : PupillometrySettings, optional
    participant : Participant, optional

    Returns
    -------
    Pupillometry
        With the tables ``samples``, ``epochs``, ``responses``, ``means``, ``summary`` and ``between_eyes``.

    Examples
    --------
    >>> import isopter, numpy as np, polars as pl
    >>> time_s = np.arange(0, 20, 0.02)
    >>> since_s = np.maximum(time_s % 10 - 2.25, 0)
    >>> table = pl.DataFrame({"time_s": time_s, "pupil_mm": 6 - 2 * since_s * np.exp(1 - since_s)})
    >>> isopter.analyse_pupils(table, [2, 12]).responses["amplitude"].round(1).to_list()
    [2.0, 2.0]
    """
    settings = checks.instance("settings", settings or PupillometrySettings(), PupillometrySettings)
    listing = Listing(**asdict(checks.instance("participant", participant or Participant(), Participant)))
    name = table_stem(Path(source)) if isinstance(source, str | os.PathLike) else "recording"
    return analyse(source, name, checked_events(events, settings), settings, listing)


def write_pupillometry_report(
    result: Pupillometry, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write the page of one input: raw over cleaned, each epoch, the means and the measures.

    Parameters
    ----------
    result : Pupillometry
    path : path
        A self-contained HTML file.
    overwrite : bool
        Replace a file that is not an earlier report of the same recordings.

    Examples
    --------
    >>> import isopter, polars as pl
    >>> table = pl.DataFrame({"time_s": [0.0, 0.1, 0.2], "pupil_mm": [4.0, 4.1, 4.1]})
    >>> isopter.write_pupillometry_report(isopter.analyse_pupils(table), "pupil.html")
    """
    from isopter.report.pupillometry import pupillometry_page

    path, result = checks.as_path("path", path), checks.instance("result", result, Pupillometry)
    inputs = [f"{eye.recording} {eye.eye} {eye.cleaned.smooth.sum()}" for eye in result.eyes]
    with claim([path], COMMAND, inputs, overwrite=overwrite), whole_file(path) as scratch:
        scratch.write_text(pupillometry_page(result), encoding="utf-8")


def analyse_file(
    path: Path,
    folder: Path,
    events: pl.DataFrame,
    settings: PupillometrySettings,
    listing: Listing,
    report: bool,
) -> None:
    """Fill one input's folder. Its files appear together."""
    result = analyse(path, folder.name, events, settings, listing)
    stored = {"format_version": FORMAT_VERSION, "method": settings.method, "notes": result.notes}
    with whole_files(), ThreadPoolExecutor(1) as helper:  # polars formats rows while matplotlib draws
        tables = helper.submit(copy_context().run, write_tables, result, folder)
        with whole_file(folder / ANALYSIS) as scratch:
            scratch.write_text(json.dumps(stored | {"eyes": [eye.overview for eye in result.eyes]}, indent=1))
        if report:
            write_pupillometry_report(result, folder / REPORT)
        tables.result()
