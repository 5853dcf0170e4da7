"""The table that says who is in each recording of a study: ``file``, and any of id, eye, age, group, date."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from isopter.data.participant import Participant
from isopter.data.recording import Eye
from isopter.errors import InputError
from isopter.io.tables.delimited import LINE
from isopter.io.tables.files import TableLike, open_table, table_stem
from isopter.io.tables.people import ROLES, Listing, read_people


def _endings(path: Path) -> list[tuple[str, ...]]:
    """The ways to name a file: its name, its name and folder, and so on, with or without the extension."""
    bare = path.with_name(table_stem(path))
    return [form.parts[start:] for form in {path, bare} for start in range(len(form.parts))]


def _one(listings: Sequence[Listing]) -> Listing | None:
    """A row for each eye of one person is one row for both."""
    both = {replace(listing, eye=None) for listing in listings}
    if len(listings) == 2 and len(both) == 1 and {listing.eye for listing in listings} == {"left", "right"}:
        return both.pop()
    return listings[0] if len(listings) == 1 else None


def read_participants(table: TableLike, recordings: Sequence[Path]) -> list[Listing]:
    """The row of each of ``recordings`` (absolute paths). A row names the end of one recording's path."""
    opened = open_table(table, ROLES, what="`participants`")
    name = opened.path
    frame, listings = read_people(opened, required=["file"])
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, file in enumerate(frame["file"]):
        if file:
            parts = tuple(part for part in Path(file.replace("\\", "/")).parts if part != "..")
            rows.setdefault(parts, []).append(row)
    shared = Counter(ending for path in recordings for ending in _endings(path))
    chosen = []
    for path in recordings:
        found = [(ending, row) for ending in _endings(path) for row in rows.get(ending, [])]
        listing = _one([listings[row] for _, row in found])
        if listing is None and path.exists():  # else its reader will say that it is not there
            raise InputError(f"{name}, column file: {len(found) or 'no'} rows name {path}; exactly one must")
        for ending, row in found:
            if shared[ending] > 1:
                raise InputError(
                    f"{name}, {opened.place} {frame[LINE][row]}: {frame['file'][row]} could be any of "
                    f"{shared[ending]} inputs; add its folder"
                )
        chosen.append(listing or Listing())
    return chosen


def study_listings(
    recordings: Sequence[Path], table: "TableLike | None", everyone: Participant, eye: Eye | None
) -> list[Listing]:
    """What is stated of each recording: its row of the table, before what holds for all."""
    common = replace(Listing(**asdict(everyone)), eye=eye)
    if table is None:
        return [common] * len(recordings)
    return [row.over(common) for row in read_participants(table, recordings)]
