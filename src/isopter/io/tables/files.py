"""Tables, read as people save them or hold them in Python, and written by their extension."""

import gzip
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from isopter.errors import InputError
from isopter.io.output import whole_file
from isopter.io.tables.cells import is_units_row, parse_numbers, protect, unprotect
from isopter.io.tables.delimited import LINE, Delimited, find_header, known_names
from isopter.io.tables.frames import PARQUET_MAGIC, Typed, is_frame, open_frame, open_parquet
from isopter.io.tables.workbooks import is_workbook, sheets
from isopter.io.text import read_start, read_text

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | pd.DataFrame"
Table = Delimited | Typed

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
_PARQUET = ".parquet"
_GZIP_LEVEL = 4  # three times as fast as the default, and 7% larger
_ROW_GROUP = 65_536


def table_name(table: TableLike, what: str = "the table") -> Path | str:
    """What messages call a table: the path of a file, or ``what`` for a frame. Refuses any other value."""
    if isinstance(table, str | os.PathLike):
        return Path(table)
    if not is_frame(table):
        raise InputError(f"{what} must be a path, or a polars or pandas table, not {type(table).__name__}")
    return what


def open_table(table: TableLike, expected: Collection[str] = (), *, what: str = "the table") -> Table:
    """Find a table's column names. ``expected`` names help to tell the header from a title above it."""
    path = table_name(table, what)
    if isinstance(path, str):
        return _respelt(open_frame(table, path), expected)
    if read_start(path, len(PARQUET_MAGIC)) == PARQUET_MAGIC:
        return _respelt(open_parquet(path), expected)
    return open_sheet(path, expected) if is_workbook(path) else find_header(path, read_text(path), expected)


def open_sheet(path: Path, expected: Collection[str], also: str = "", sheet: str | None = None) -> Delimited:
    """The sheet of a workbook that has the most known names (see ``find_header``); ``sheet`` breaks a tie."""
    found = {
        name: find_header(path, text, expected, also)
        for name, text in sheets(path)
        if any(map(str.isalpha, text))
    }
    if not found:
        raise InputError(f"{path}: no sheet has a header; the first row must name the columns")
    known = {name: known_names(table.names, expected, also) for name, table in found.items()}
    best = [name for name in found if known[name] == max(known.values())]
    if len(best) > 1 and known[best[0]] and sheet not in best:
        hint = "keep one in each file" if sheet is None else "choose one with `recording`"
        raise InputError(f"{path}: the sheets {best[0]!r} and {best[1]!r} both have these columns; {hint}")
    return replace(found[sheet if sheet and sheet in best else best[0]], place="row")


def _respelt(table: Typed, expected: Collection[str]) -> Typed:
    """So that gazeXDeg is found as gaze_x_deg, as it is in a text table."""
    spelling = {name.replace("_", ""): name for name in expected}
    return replace(table, names=tuple(spelling.get(name.replace("_", ""), name) for name in table.names))


def require_columns(table: Table, names: Iterable[str]) -> None:
    """Name the columns that the table lacks."""
    if absent := [name for name in names if name not in table.names]:
        found = ", ".join(filter(None, table.names))
        found = found if len(found) < 300 else found[:300] + " ..."
        raise InputError(f"{table.path}, header: missing column {', '.join(absent)} (it has: {found})")


def read_columns(
    table: Table, *, numbers: Iterable[str] = (), text: Iterable[str] = (), small: Collection[str] = ()
) -> pl.DataFrame:
    """Those of the named columns that exist, and ``LINE``; see ``read_table`` and ``parse_numbers``."""
    numbers = [name for name in dict.fromkeys(numbers) if name in table.names]
    text = [name for name in dict.fromkeys(text) if name in table.names and name not in numbers]
    for name in (*numbers, *text):
        if table.names.count(name) > 1:
            raise InputError(f"{table.path}, header: the column {name} appears twice")
    frame = table.cells(numbers, text)
    typed = [name for name in numbers if frame.schema[name] == pl.String]
    if isinstance(table, Delimited):
        frame = _data_rows(table, frame, typed, text)
        frame = frame.with_columns(unprotect(frame[name]) for name in text)
    separator = table.separator if isinstance(table, Delimited) else ""
    frame = parse_numbers(f"{table.path}, {table.place}", frame, typed, separator, small)
    frame = frame.with_columns(
        *(pl.col(name).cast(pl.Float64).fill_nan(None) for name in numbers),
        *(pl.col(name).cast(pl.String) for name in text),
    )
    if all(column.has_nulls() for column in frame.drop(LINE)):
        frame = frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    if frame.is_empty():
        raise InputError(f"{table.path}: the table has a header but no rows")
    return frame


def read_table(
    table: TableLike,
    *,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    required: Sequence[str] = (),
    aliases: Mapping[str, Collection[str]] | None = None,
    what: str = "the table",
) -> pl.DataFrame:
    """Read the named columns of a table, whatever its separator, decimal mark, encoding and title.

    ``numbers`` become Float64 (true and false are 1 and 0), ``text`` stays text, and a missing value is null.
    A named column that the file lacks is left out, unless it is ``required``. The extra column ``LINE``
    gives each row's place for messages. Names are matched in ``column_key`` form, and so are a name's
    ``aliases``: with ``{"age": ["age_years"]}``, the header ``Age (years)`` gives the column ``age``.
    ``what`` stands for a frame in messages.
    """
    meant = {alias: name for name, others in (aliases or {}).items() for alias in others}
    opened = open_table(table, [*numbers, *text, *meant], what=what)
    names = (
        meant[name] if name in meant and meant[name] not in opened.names else name for name in opened.names
    )
    opened = replace(opened, names=tuple(names))
    require_columns(opened, required)
    if not {*numbers, *text} & {*opened.names}:
        require_columns(opened, [*numbers, *text])
    return read_columns(opened, numbers=numbers, text=text)


def _data_rows(
    table: Delimited, frame: pl.DataFrame, typed: Sequence[str], text: Sequence[str]
) -> pl.DataFrame:
    """Without comments, a row of units, and repeats of the header where files were joined.

    ``typed`` are the columns of numbers that came as text. Where there are none, the last two cannot occur.
    """
    first, *others = sorted(frame.drop(LINE).columns, key=table.names.index)
    if first in (*typed, *text) and others and all(frame[name].has_nulls() for name in others):
        alone = pl.all_horizontal(pl.col(others).is_null())
        frame = frame.filter(~(alone & pl.col(first).str.starts_with("#").fill_null(False)))
    if typed:
        header = "(?i)^\\W*" + typed[0].replace("_", "[\\W_]*") + "\\W*$"
        frame = frame.filter(~pl.col(typed[0]).str.contains(header).fill_null(False))
        frame = frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
        if frame.height and is_units_row(frame.select(typed).row(0)):
            frame = frame[1:]
    return frame


def table_stem(path: Path) -> str:
    """A file's name less its extension, which may end in .gz."""
    return Path(path.name.removesuffix(".gz")).stem or path.name


def table_suffix(path: Path) -> str:
    """The extension that decides how a table is written. Call it before long work, to refuse a bad name."""
    for suffix in (*_SEPARATORS, _PARQUET):
        if path.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path}: a table's name must end in {', '.join(_SEPARATORS)} or {_PARQUET}")


@contextmanager
def table_writer(path: str | Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yield a function that appends rows, in constant memory. The file appears when the block succeeds."""
    suffix = table_suffix(Path(path))
    with whole_file(Path(path)) as scratch:
        writer = _parquet_writer(scratch) if suffix == _PARQUET else _text_writer(scratch, suffix)
        with writer as write:
            yield lambda frame: write(frame.fill_nan(None))


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write a table. Missing values are empty, and text that looks like a formula stays text."""
    with table_writer(path) as write:
        write(frame)


@contextmanager
def _text_writer(path: Path, suffix: str) -> Iterator[Callable[[pl.DataFrame], None]]:
    with path.open("wb") as plain:
        # With no name and no date in it, the same table gives the same bytes.
        file = gzip.GzipFile("", "wb", _GZIP_LEVEL, plain, mtime=0) if suffix.endswith(".gz") else plain

        def write(frame: pl.DataFrame) -> None:
            labels = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
            rows = frame.with_columns(protect(labels))
            file.write(
                rows.write_csv(separator=_SEPARATORS[suffix], include_header=file.tell() == 0).encode()
            )

        with file:
            yield write


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Polars cannot append to Parquet, so the rows wait on disk in parts."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        parts: list[Path] = []
        waiting: list[pl.DataFrame] = []

        def flush() -> None:
            parts.append(Path(folder).absolute() / f"{len(parts)}{_PARQUET}")
            pl.concat(waiting or [pl.DataFrame()], how="vertical_relaxed").write_parquet(parts[-1])
            waiting.clear()

        def write(frame: pl.DataFrame) -> None:
            if sum(part.height for part in waiting) >= _ROW_GROUP:
                flush()
            waiting.append(frame)

        yield write
        flush()
        if len(parts) == 1:
            parts[0].replace(path)
        else:
            pl.scan_parquet(parts, glob=False).sink_parquet(path.absolute(), row_group_size=_ROW_GROUP)
