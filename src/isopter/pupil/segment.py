"""From frames to each eye's contours, in pixels of the input."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isopter.contour.fourier import Contours, transform
from isopter.data.frame import Frame
from isopter.data.pupils import PupilSeries
from isopter.data.recording import Eye
from isopter.errors import InputError
from isopter.pupil.detector import PupilDetector
from isopter.pupil.profile import EyeProfile
from isopter.pupil.thinning import track_every
from isopter.pupil.tracking import BLOCK_FRAMES

Region = tuple[int, int, int, int]  # x, y, width, height
_BLOCK_BYTES = 160 * 2**20
_LARGE_BYTES = 2**17  # such frames are slow to decode, and cores share them better in shorter blocks
_MAX_HELD_BYTES = 512 * 2**20  # of the frames between two that are segmented
_KEYS = 16  # segmented frames in a block, at least


class EyeView(NamedTuple):
    """Where one eye is in the frames."""

    eye: Eye | None
    roi: Region | None = None
    share: tuple[float, float] = (0.0, 1.0)  # of the region's width
    profile: EyeProfile | None = None  # in pixels of the window

    def window(self, image: np.ndarray) -> tuple[slice, slice]:
        rows, columns = image.shape[:2]
        x, y, width, height = self.roi or (0, 0, columns, rows)
        if x + width > columns or y + height > rows:
            raise InputError(
                f"`roi` {x},{y},{width},{height} (x, y, width, height) "
                f"reaches outside the frame of {columns}x{rows} px"
            )
        return np.s_[y : y + height, x + int(width * self.share[0]) : x + int(width * self.share[1])]

    def crop(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [image[self.window(image)] for image in images]

    def own_part(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The part of a frame that shows this eye alone, and its corner."""
        rows, columns = self.window(image)
        part, corner = image[rows, columns], np.array([columns.start, rows.start])
        if self.profile is None or self.profile.frame_shape != part.shape[:2]:
            return part, corner
        x, y, width, height = self.profile.region
        return part[y : y + height, x : x + width], corner + np.array([x, y])

    def in_frames(self, contours: Contours, images: Sequence[np.ndarray]) -> Contours:
        """Contours that were found in the windows, in pixels of the whole frames."""
        corners = np.array([(columns.start, rows.start) for rows, columns in map(self.window, images)])
        return replace(contours, coefficients=transform(contours.coefficients, np.eye(2), corners))


def _side_by_side(profiles: Sequence[EyeProfile], eyes: int | None) -> None:
    across, down = np.ptp([profile.center_px for profile in profiles], axis=0)
    if len(profiles) > (eyes or 2) or down > across:
        places = " and ".join("({:.0f}, {:.0f})".format(*profile.center_px) for profile in profiles)
        raise InputError(f"it shows {len(profiles)} eyes, at {places} px; choose one with `roi`")


def find_eyes(
    detector: PupilDetector,
    sample: Sequence[np.ndarray],
    eyes: int | None,
    roi: Region | None,
    *,
    stills: bool,
) -> list[EyeView]:
    """One view with no side, or two, named by the picture's sides. With 2 ``eyes`` they are its halves."""
    whole = EyeView(None, roi)
    if eyes == 2:
        halves = [EyeView("left", roi, (0, 0.5)), EyeView("right", roi, (0.5, 1))]
        if stills or not sample:
            return halves
        surveys = (detector.survey(half.crop(sample)) for half in halves)
        return [
            half._replace(profile=next(iter(seen), None)) for half, seen in zip(halves, surveys, strict=True)
        ]
    if stills:  # each may be of another camera, so they are surveyed singly, and most must agree
        pairs = [seen for image in whole.crop(sample) if len(seen := detector.survey([image])) > 1]
        if 2 * len(pairs) <= len(sample):
            return [whole]
        _side_by_side(pairs[0], eyes)
        cut = float(np.median([right.region[0] / right.frame_shape[1] for _, right, *_ in pairs]))
        return [EyeView("left", roi, (0, cut)), EyeView("right", roi, (cut, 1))]
    profiles = detector.survey(whole.crop(sample)) if sample else ()
    if len(profiles) < 2:
        return [whole._replace(profile=next(iter(profiles), None))]
    _side_by_side(profiles, eyes)
    return [EyeView("left", roi, profile=profiles[0]), EyeView("right", roi, profile=profiles[1])]


@dataclass(frozen=True, eq=False)
class Segmented:
    """A block of frames, and what was found in them for each eye."""

    frames: Sequence[Frame]
    views: Sequence[EyeView]
    contours: Sequence[Contours]
    interpolated: Sequence[np.ndarray]

    def rows(self) -> PupilSeries:
        labels, _, numbers, times, _ = zip(*self.frames, strict=True)
        frame, part = np.divmod(np.arange(len(labels) * len(self.views)), len(self.views))
        order = part * len(labels) + frame
        return PupilSeries.from_contours(
            Contours.concatenate(self.contours)[order],
            source=[labels[i] for i in frame],
            frame=np.array(numbers)[frame],
            time_s=np.array(times)[frame],
            eye=[view.eye for view in self.views] * len(labels),
            interpolated=np.concatenate(self.interpolated)[order],
        )


def _blocks(frames: Iterator[Frame], every: int) -> Iterator[tuple[list[Frame], int]]:
    """Frames, and how many are the block's own. Interpolation also needs the first frame of the next."""
    block: list[Frame] = []
    size = 0
    for frame in frames:
        if every > 1 and every * frame.image.size > _MAX_HELD_BYTES:
            most = max(_MAX_HELD_BYTES // frame.image.size, 1)
            raise InputError(f"at this frame size the limit of `every` is {most}")
        usual = BLOCK_FRAMES // 2 if frame.image.size > _LARGE_BYTES else BLOCK_FRAMES
        full = len(block) >= max(usual, _KEYS * every) or size >= _BLOCK_BYTES
        if full and len(block) % every == 0:
            yield [*block, frame] if every > 1 else block, len(block)
            block, size = [], 0
        block.append(frame)
        size += frame.image.size
    if block:
        yield block, len(block)


def _segment_block(
    detector: PupilDetector, views: Sequence[EyeView], frames: list[Frame], own: int, every: int | None
) -> Segmented:
    images, time_s = [frame.image for frame in frames], np.array([frame.time_s for frame in frames])
    contours, interpolated = [], []
    for view in views:
        if every is None:
            found, between = detector.detect(view.crop(images)), np.zeros(own, bool)
        else:
            found, between = track_every(detector, view.profile, view.crop(images), time_s, every)
        contours.append(view.in_frames(found, images)[:own])
        interpolated.append(between[:own])
    return Segmented(frames[:own], views, contours, interpolated)


def segment(
    detector: PupilDetector,
    frames: Iterator[Frame],
    views: Sequence[EyeView],
    every: int | None,
    threads: int = 1,
) -> Iterator[Segmented]:
    """Track a video in constant memory, or with no ``every`` detect in each still on its own.

    Each thread reads a block and then segments it. Blocks are independent, so threads change no result.
    """
    blocks = enumerate(_blocks(frames, every or 1))
    reading = threading.Lock()

    def work() -> tuple[int, Segmented] | None:
        with reading:
            if (numbered := next(blocks, None)) is None:
                return None
        return numbered[0], _segment_block(detector, views, *numbered[1], every)

    if threads == 1:
        yield from (block for _, block in iter(work, None))
    else:
        yield from _in_order(work, threads)


def _in_order(work: Callable[[], tuple[int, Segmented] | None], threads: int) -> Iterator[Segmented]:
    pool, early, wanted = ThreadPoolExecutor(threads), {}, 0
    try:
        running: deque[Future] = deque(pool.submit(work) for _ in range(threads + 2))
        while running:
            if numbered := running.popleft().result():
                running.append(pool.submit(work))
                early[numbered[0]] = numbered[1]
            while wanted in early:
                yield early.pop(wanted)
                wanted += 1
    finally:
        pool.shutdown(cancel_futures=True)
