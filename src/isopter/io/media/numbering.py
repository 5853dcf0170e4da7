"""What the numbers in images' names say: which video each belongs to, in what order, and at which frame."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from isopter.io.media.images import in_natural_order

_WHOLE = re.compile(r"\d+")
_DECIMAL = re.compile(r"(?<!\d\.)\d+\.\d+(?!\.?\d)|\d+")  # 12.00.59 is three numbers
_MANY_VALUES = 5  # a number with fewer may name a camera
_JITTER = 0.25  # of a step
_PAUSE_STEPS = 4  # a longer step need not be a whole number of frames
_MOST_FRAMES = 2**31
Numbers = Sequence[Decimal]


def _reader(paths: Sequence[Path]) -> re.Pattern[str]:
    """Decimals are either padded or trimmed, so in cam1.9 and cam1.10 the point only parts two numbers."""
    columns = zip(*(_DECIMAL.findall(path.stem) for path in paths), strict=False)
    for column in columns:
        fractions = {text.partition(".")[2] for text in column}
        if len(set(map(len, fractions))) > 1 and any(digits[1:].endswith("0") for digits in fractions):
            return _WHOLE
    return _DECIMAL


def _numbers(paths: Sequence[Path]) -> dict[Path, Numbers]:
    reader = _reader(paths)
    return {path: tuple(map(Decimal, reader.findall(path.stem))) for path in paths}


def _steps(numbers: Iterable[Decimal]) -> list[Decimal]:
    return [after - before for before, after in pairwise(numbers)]


def _rising(rows: Iterable[Numbers]) -> list[Numbers]:
    """Of the names' numbers, those that rise from each name to the next."""
    return [column for column in zip(*rows, strict=True) if min(_steps(column), default=0) > 0]


def _grouped(
    paths: Iterable[Path], reader: re.Pattern[str], only: int | None = None
) -> dict[Path, list[Path]]:
    """By the name with # for each number, or for the one at ``only``."""
    groups = defaultdict(list)
    for path in paths:
        stem = path.stem.replace("#", "_")
        for place, match in reversed(list(enumerate(reader.finditer(stem)))):
            if only in (None, place):
                stem = f"{stem[: match.start()]}#{stem[match.end() :]}"
        groups[path.with_name(stem + path.suffix.lower())].append(path)
    return groups


def _videos(pattern: Path, alike: Sequence[Path]) -> dict[Path, list[Path]]:
    """001_t16 and 002_t33 are one video. cam0_001 and cam1_001 begin two, since each counts on by one."""
    numbers = _numbers(alike)
    paths = sorted(alike, key=lambda path: tuple(numbers[path]))
    rows = [numbers[path] for path in paths]
    if len(paths) > 1 and rows[0] and not _rising(rows):
        values = [min(len(set(column)), _MANY_VALUES) for column in zip(*rows, strict=True)]
        counter = max(reversed(range(len(values))), key=values.__getitem__)
        parts = _grouped(paths, _reader(paths), counter)
        if all(1 in _steps(numbers[path][counter] for path in part) for part in parts.values()):
            return parts
    return {pattern: paths}


def sequences(images: Iterable[Path]) -> dict[Path, list[Path]]:
    """Images in the order of their numbers, by the pattern of their names."""
    found: dict[Path, list[Path]] = {}
    for group in _grouped(in_natural_order(images), _DECIMAL).values():
        for pattern, alike in _grouped(group, _reader(group)).items():
            found |= _videos(pattern, alike)
    return found


def _turns_a_minute(numbers: Numbers, step: float) -> bool:
    """Whether they may be times of day, in which 120100 follows 120059 with no gap."""
    places = (10**power for power in range(1, 11) if 10**power > step)
    tens = ([int(number) // place % 10 for number in numbers] for place in places)
    return step != 1 and any(max(digits) == 5 and (5, 0) in pairwise(digits) for digits in tens)


def _counted(numbers: Numbers) -> tuple[float, np.ndarray] | None:
    """Their usual step, and how many of those each step is. None if they keep to no such step."""
    steps = np.array(_steps(numbers), float)
    usual = float(steps[np.rint(steps / np.quantile(steps, 0.25, method="lower")) == 1].mean())
    frames = np.rint(shares := steps / usual)
    even = (frames >= 1) & ((abs(shares - frames) <= _JITTER) | (shares > _PAUSE_STEPS))
    if (
        not even.all()
        or frames.sum() >= _MOST_FRAMES
        or (frames.max() > 1 and _turns_a_minute(numbers, usual))
    ):
        return None
    return usual, frames.astype(int)


def frame_numbers(images: Sequence[Path], warn: Callable[[str], None]) -> Sequence[int]:
    """Of one of ``sequences``, from 0. The names' usual step is a frame, and a longer one leaves a gap."""
    folder = images[0].parent
    if not (counts := [count for count in map(_counted, _rising(_numbers(images).values())) if count]):
        if images[1:]:
            warn(
                f"{folder}: no number in the names from {images[0].name} to {images[-1].name} rises in even "
                "steps, so each image is taken as the next frame; the times are wrong if frames are missing "
                "(give `timestamps`) or if these are several videos (give each a folder)"
            )
        return range(len(images))
    # Beside a count of the images that were saved, a clock may still show a gap.
    usual, frames = max(counts, key=lambda count: (count[1].sum(), count[0] == 1))
    if usual != 1:
        warn(f"{folder}: the numbers go in steps of {usual:.4g}; each such step is one frame at `rate_hz`")
    if skipped := int(frames.sum()) - len(frames):
        after = images[int(np.argmax(frames > 1))].name
        warn(f"{folder}: the numbers skip {skipped:,} frames, first after {after}; time runs on")
    return [0, *np.cumsum(frames).tolist()]
