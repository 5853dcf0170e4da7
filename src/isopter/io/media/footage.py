"""The frames of each kind of footage: all of them in turn, or a sample."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from isopter.data.frame import Frame
from isopter.errors import InputError
from isopter.io.media.images import page_count, raw_pages, read_pages
from isopter.io.media.inputs import Footage, neon_parts
from isopter.io.media.numbering import frame_numbers
from isopter.io.media.pixels import mostly_colour, to_grey
from isopter.io.media.steady import Steady
from isopter.io.media.video import frame_count, read_video, sample_video

_AHEAD_BYTES = 128 * 2**20
Tell = Callable[[str], None]
Timed = tuple[float, np.ndarray | None]  # None: a frame that cannot be read, which still takes its time


def frame_stem(stem: str, number: int) -> str:
    return f"{stem}/{number:06d}"


def expected_frames(footage: Footage) -> int | None:
    """For a progress bar."""
    with suppress(InputError, OSError):  # reading it will say what is wrong
        if footage.kind == "neon":
            return sum(len(part.time_s) for part in neon_parts(footage.path))
        counter = {"video": frame_count, "pages": page_count}.get(footage.kind)
        return counter(footage.path) if counter else len(footage.files)
    return None


def _spread(total: int, count: int) -> list[int]:
    return sorted({int((share + 0.5) * total / count) for share in range(count)})


def sample_frames(footage: Footage, count: int) -> list[np.ndarray]:
    """Up to ``count`` frames from all through, RGB where there is colour. Bad files are passed over."""
    images: list[np.ndarray] = []
    files = [part.path for part in neon_parts(footage.path)] if footage.kind == "neon" else footage.files
    files = [files[index] for index in _spread(len(files), count)]
    for path in files:
        with suppress(InputError, OSError):
            if footage.kind in ("video", "neon"):
                images += sample_video(path, count // len(files))
            elif footage.kind == "images":
                images += islice(read_pages(path, colour=True), 1)
            else:
                numbers = _spread(page_count(path), count) if footage.kind == "pages" else [0]
                images += (pixels for pixels, _ in raw_pages(path, numbers))
    if footage.kind not in ("pages", "sequence"):
        return images
    steady, colour = Steady(footage.path, lambda note: None), mostly_colour(images)
    return [steady(image) if colour else to_grey(steady(image)) for image in images]


def _stills(footage: Footage, complain: Tell) -> Iterator[Frame]:
    for path, label, stem in footage.items:
        try:
            pages = read_pages(path, colour=True)
            first = list(islice(pages, 2))
            for number, page in enumerate(chain(first, pages)):
                yield Frame(
                    label, frame_stem(stem, number) if len(first) > 1 else stem, number, math.nan, page
                )
        except (InputError, OSError) as error:
            complain(str(error))


def _page_frames(path: Path, warn: Tell) -> Iterator[Timed]:
    """An animation states how long each frame shows. A stack does not."""
    time_s, count = 0.0, 0
    try:
        for pixels, duration_s in raw_pages(path):
            yield time_s if duration_s or count else math.nan, pixels
            time_s, count = time_s + (duration_s or math.nan), count + 1
    except InputError:
        if not count:
            raise
        warn(f"{path}: the file is damaged or cut off; kept the {count:,} frames that could be read")


def _sequence_frames(footage: Footage, complain: Tell) -> Iterator[Timed]:
    for path in footage.images:
        try:
            pixels = next(raw_pages(path))[0]
        except (InputError, OSError) as error:
            pixels = None
            complain(str(error))
        yield math.nan, pixels


def _neon_frames(path: Path, warn: Tell, threads: int) -> Iterator[Timed]:
    """The parts in turn, on the recording's own clock. A part that is lost does not cost the others."""
    parts = neon_parts(path)
    lost = []
    for part in parts:
        notes: list[str] = []
        try:
            read = 0
            for (_, image), time_s in zip(
                read_video(part.path, notes.append, threads=threads), chain(part.time_s, [None]), strict=False
            ):
                if time_s is None:
                    notes.append(f"{part.path}: its .time file is cut off; kept the first {read:,} frames")
                    break
                yield float(time_s), image
                read += 1
            if read < len(part.time_s) and not notes:
                notes.append(
                    f"{part.path}: {read:,} frames for {len(part.time_s):,} timestamps; it may be cut off"
                )
        except InputError as error:
            lost.append(error)
            notes.append(str(error))
        if len(lost) == len(parts):
            raise lost[0]
        for note in notes:
            warn(note)


def read_frames(
    footage: Footage,
    warn: Tell,
    complain: Tell,
    *,
    colour: bool = False,
    rate_hz: float | None = None,
    time_s: np.ndarray | None = None,
    threads: int = 1,
) -> Iterator[Frame]:
    """Every frame. ``rate_hz`` or ``time_s`` takes the place of a video's own clock.

    ``complain`` hears of images that are skipped, and ``warn`` of a video that is read only in part.
    """
    if footage.kind == "images":
        yield from _stills(footage, complain)
        return
    (_, label, stem), path, notes = footage.items[0], footage.path, []

    def note(text: str) -> None:
        notes.append(text)
        warn(text)

    def mismatch(frames: str, times: int) -> InputError:
        return InputError(f"{path}: it has {frames} frames, and `timestamps` gives {times:,} times")

    timed: Iterator[Timed]
    if footage.kind == "video":
        timed = read_video(path, note, colour=colour, threads=threads)
    elif footage.kind == "neon":
        timed = _neon_frames(path, note, threads)
    else:
        if time_s is not None and (total := expected_frames(footage)) not in (None, len(time_s)):
            raise mismatch(f"{total:,}", len(time_s))
        raw = _sequence_frames(footage, complain) if footage.images else _page_frames(path, note)
        steady = Steady(path, warn)
        timed = ((own_s, None if pixels is None else steady(pixels)) for own_s, pixels in raw)
    number, when_s = -1, 0.0
    numbers = frame_numbers(footage.images, warn) if footage.images and time_s is None else itertools.count()
    for number, (own_s, image) in zip(numbers, timed, strict=False):
        if time_s is not None and number == len(time_s):
            raise mismatch(f"over {number:,}", len(time_s))
        when_s = number / rate_hz if rate_hz else own_s if time_s is None else float(time_s[number])
        if image is not None:
            yield Frame(label, frame_stem(stem, number), number, when_s, image if colour else to_grey(image))
    if time_s is not None and number + 1 < len(time_s) and not any("cut off;" in text for text in notes):
        raise mismatch(f"{number + 1:,}", len(time_s))
    if math.isnan(when_s):
        warn(f"{path}: it has no timestamps, so time_s is empty; give `rate_hz` or `timestamps`")


@contextmanager
def reading_ahead(frames: Iterator[Frame]) -> Iterator[Iterator[Frame]]:
    """Read on another thread while the block runs. The same frames can be taken once it has ended."""
    enough = threading.Event()

    def gather() -> deque[Frame]:
        held: deque[Frame] = deque()
        while not enough.is_set() and (frame := next(frames, None)):
            held.append(frame)
            if len(held) * frame.image.size >= _AHEAD_BYTES:
                break
        return held

    def again() -> Iterator[Frame]:
        held = gathered.result()
        while held:
            yield held.popleft()
        yield from frames

    with ThreadPoolExecutor(1) as reader:
        gathered = reader.submit(gather)
        try:
            yield again()
        finally:
            enough.set()
