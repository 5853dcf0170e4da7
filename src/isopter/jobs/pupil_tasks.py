"""The work on each input of `write_pupils`, and the joining of their rows."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from isopter.batch.progress import Advance
from isopter.batch.run import Outcome, Task
from isopter.data.pupils import COLUMNS
from isopter.errors import InputError
from isopter.io.media.inputs import Footage
from isopter.io.tables.files import table_writer
from isopter.io.tables.pupils import read_pupils
from isopter.jobs.pupil_measure import Measurement, one_core_a_thread
from isopter.jobs.pupil_options import PupilOptions
from isopter.jobs.pupil_outputs import Extras, open_extras
from isopter.pupil.model import SHIPPED

_JOIN_ROWS = 65_536
_REPORTED = (
    *("source", "frame", "time_s", "eye", "confidence", "center_x", "center_y", "major", "diameter_mm"),
    *("visible", "opening", "blink"),
)


@dataclass
class PupilSummary:
    """What `write_pupils` did."""

    rows: int = 0
    found: int = 0  # rows with a pupil
    warnings: list[str] = field(default_factory=list)  # such as inputs that were read only in part
    errors: list[str] = field(default_factory=list)  # inputs that were left out
    reused: int = 0  # inputs that an earlier run had finished
    written: list[Path] = field(default_factory=list)


def write_rows(
    footage: Footage,
    options: PupilOptions,
    table: Path,
    extras: Extras,
    threads: int,
    advance: Advance | None = None,
) -> dict[str, Any]:
    with one_core_a_thread(), ExitStack() as stack:
        run = Measurement(footage, options, threads)
        write = stack.enter_context(table_writer(table))
        kept: list[pl.DataFrame] = []
        sinks = open_extras(stack, extras, run, kept)
        if advance:
            sinks.append(lambda block: advance(len(block.frames)))
        for rows in run.rows(sinks):
            write(rows)
            if extras.report:
                kept.append(rows.select(name for name in _REPORTED if name in rows.columns))
    return asdict(PupilSummary(run.count, run.found, run.notes, run.errors))


def resumable(
    footage: Footage, options: PupilOptions, extras: Extras, folder: Path, threads: int, **rights: Any
) -> Task:
    """An input's rows wait in a part of their own, which a later run can use again."""
    part = folder / f"{hashlib.sha256(os.fsencode(footage.items[0].stem)).hexdigest()[:16]}.parquet"
    first, *others = footage.files
    names = hashlib.sha256(repr([item[1:] for item in footage.items]).encode()).hexdigest()
    hard = extras.hard_folder and (os.path.relpath(extras.hard_folder, folder), extras.hard_count)
    return Task(
        source=first,
        work=partial(write_rows, footage, options, part, extras, threads),
        outputs=(part, *extras.paths(footage)),
        receipt=part.with_suffix(".json"),
        settings=asdict(options) | {"names": names, "model": None, "hard": hard},
        also_reads=(*others, *options.files, *([] if options.model else [SHIPPED])),
        command="pupil",
        **rights,
    )


def _earlier_rows(out: Path) -> pl.DataFrame | None:
    with suppress(InputError):
        return read_pupils(out, required=["source"]).to_table()
    return None


def join_parts(
    plan: Sequence[tuple[Footage, Task, Outcome]], out: Path, keep: bool, warn: Callable[[str], None]
) -> None:
    """With ``keep``, an input that fails now does not lose the rows that ``out`` has of it."""
    earlier = _earlier_rows(out) if keep and any(outcome.error for *_, outcome in plan) else None

    def scans() -> Iterator[pl.LazyFrame]:
        for footage, task, outcome in plan:
            if not outcome.error:
                yield pl.scan_parquet(task.outputs[0], glob=False)
            elif earlier is not None:
                rows = earlier.filter(pl.col("source").is_in([item.label for item in footage.items]))
                if rows.height:
                    warn(f"{footage.path}: kept its {rows.height:,} rows from the earlier run")
                    yield rows.lazy()

    parts = list(scans())
    kinds = {name: kind for part in parts for name, kind in part.collect_schema().items()}
    empty = pl.DataFrame(schema={name: kinds[name] for name in COLUMNS if name in kinds})
    with table_writer(out) as write:
        for part in parts:
            for start in range(0, part.select(pl.len()).collect().item(), _JOIN_ROWS):
                write(pl.concat([empty, part.slice(start, _JOIN_ROWS).collect()], how="diagonal"))


def tally(summary: PupilSummary, outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.error:
            summary.errors += outcome.error.splitlines()
            continue
        done = PupilSummary(**outcome.value)
        summary.rows += done.rows
        summary.found += done.found
        summary.warnings += done.warnings
        summary.errors += done.errors
        summary.reused += outcome.reused
