"""The events of a pupil experiment: from a table, from a list of times, or from a tracker's messages."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from isopter import checks
from isopter.data.recording import Event
from isopter.errors import InputError
from isopter.io.tables.delimited import LINE
from isopter.io.tables.files import TableLike, open_table, read_columns
from isopter.io.tables.frames import is_frame
from isopter.pupillometry.epochs import EVENT_SCHEMA

ANY_CONDITION = "all"
_ONSETS = ("onset", "time", "start", "flash", "light", "event_time", "onset_time", "timestamp", "t")
_UNITS_S = {"_s": 1.0, "": 1.0, "_sec": 1.0, "_seconds": 1.0, "_ms": 1e-3}
_TIMES = {
    "onset_s": {stem + unit: factor for stem in _ONSETS for unit, factor in _UNITS_S.items()},
    "duration_s": {f"duration{unit}": factor for unit, factor in _UNITS_S.items()},
}
_LABELS = {
    "condition": ("condition", "trial_type", "label", "event", "type", "name", "stimulus", "message", "text"),
    "file": (
        "file",
        "recording",
        "source",
        "record",
        "filename",
        "file_name",
        "participant_id",
        "participant",
        "subject",
    ),
}
_LISTED = 8


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    kinds = pl.Schema({**EVENT_SCHEMA, "file": pl.String()})
    rows = rows.with_columns(pl.lit(None).alias(name) for name in kinds if name not in rows.columns)
    rows = rows.select(pl.col(name).cast(kind) for name, kind in kinds.items())
    return rows.with_columns(pl.col("condition").fill_null(ANY_CONDITION)).sort(
        "onset_s", maintain_order=True
    )


def read_events(events: "TableLike | ArrayLike") -> pl.DataFrame:
    """``onset_s``, ``condition``, ``duration_s`` and ``file``, in order of onset."""
    if not isinstance(events, str | os.PathLike) and not is_frame(events):
        onset_s = checks.array("events", np.atleast_1d(events), "n")  # type: ignore[arg-type]
        return _complete(
            pl.DataFrame({"onset_s": np.array([checks.number("events", each) for each in onset_s])})
        )
    roles = {**_TIMES, **_LABELS}
    table = open_table(events, [name for names in roles.values() for name in names], what="`events`")
    found = {
        role: name for role, names in roles.items() for name in [*filter(table.names.__contains__, names)][:1]
    }
    if "onset_s" not in found:
        raise InputError(
            f"{table.path}, header: missing column onset_s (it has: {', '.join(filter(None, table.names))})"
        )
    numbers, text = ([found[role] for role in kind if role in found] for kind in (_TIMES, _LABELS))
    rows = read_columns(table, numbers=numbers, text=text).select(LINE, **found)
    rows = rows.with_columns(pl.col(role) * _TIMES[role][found[role]] for role in _TIMES if role in found)
    checked = {"onset_s": pl.col("onset_s").is_finite().fill_null(False)}
    checked |= {"duration_s": pl.col("duration_s").is_between(0, 1e6)} if "duration_s" in found else {}
    for role, good in checked.items():
        if len(bad := rows.filter(~good)):
            value = "empty" if bad[role][0] is None else bad[role][0]
            raise InputError(
                f"{table.path}, {table.place} {bad[LINE][0]}: {found[role]} is {value}, not a time"
            )
    return _complete(rows)


def _bare(name: str) -> str:
    return re.sub(r"(\.[A-Za-z]\w{1,7})?(\.gz)?$", "", name.replace("\\", "/"), count=1).casefold()


def events_of(events: pl.DataFrame, names: Collection[str], path: str) -> pl.DataFrame:
    """The rows for every recording, and those whose ``file`` is one of ``names`` or the end of ``path``."""
    parts = PurePosixPath(_bare(path)).parts
    known = {*map(_bare, names), *("/".join(parts[start:]) for start in range(len(parts)))}
    listed = events["file"].drop_nulls().unique(maintain_order=True).to_list()
    rows = events.filter(
        pl.col("file").is_null() | pl.col("file").is_in([n for n in listed if _bare(n) in known])
    )
    if len(events) and not len(rows):
        raise InputError(f"no row of `events` is for {next(iter(names))}; they are for {_some(listed)}")
    return rows


def _some(words: Sequence[str]) -> str:
    return ", ".join(repr(word[:40]) for word in words[:_LISTED]) + ", ..." * (len(words) > _LISTED)


def message_pattern(messages: str) -> re.Pattern[str]:
    try:
        return re.compile(checks.instance("messages", messages, str))
    except re.error as error:
        raise InputError(f"`messages` is no regular expression: {error}") from error


def events_in(messages: Sequence[Event], pattern: re.Pattern[str]) -> pl.DataFrame:
    """An event for each message that matches. Its condition is the first group, or else the match."""
    found = [(time_s, match) for time_s, text in messages if (match := pattern.search(text))]
    if not found:
        kinds = Counter(re.sub(r"[\d.-]*\d", "N", " ".join(text.split()[:2])) for _, text in messages)
        common = [kind for kind, _ in kinds.most_common()]
        held = f"the commonest begin {_some(common)}" if common else "it holds none"
        raise InputError(f"no message matches {pattern.pattern!r}; {held}")
    rows = [(float(time_s), match[min(pattern.groups, 1)] or None) for time_s, match in found]
    return _complete(pl.DataFrame(rows, ["onset_s", "condition"], orient="row").unique(maintain_order=True))
