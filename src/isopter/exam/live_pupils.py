"""Pupils from a live camera: shown, written as they come, and sent on."""

import os
import secrets
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from isopter import checks
from isopter.batch.progress import Progress, no_progress
from isopter.data.frame import Frame
from isopter.errors import InputError, require_extra
from isopter.io.media.camera import LiveCamera
from isopter.io.media.video import read_video
from isopter.io.output import claim, whole_file
from isopter.io.tables.cells import protect
from isopter.jobs.pupil_measure import one_core_a_thread
from isopter.jobs.pupil_options import PupilOptions
from isopter.jobs.pupil_scale import scaled
from isopter.jobs.pupil_tasks import PupilSummary
from isopter.pupil.segment import EyeView, Segmented
from isopter.pupil.survey import SURVEY_FRAMES

Batch = list[tuple[float, np.ndarray]]  # on the clock of time.perf_counter
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_MOST_BATCHED = 64


def _play(path: Path, warn: Callable[[str], None]) -> Iterator[Batch]:
    """A video at its own pace. A reader that is too slow gets its frames late, and loses none."""
    batch: Batch = []
    start_s = time.perf_counter()
    for time_s, image in read_video(path, warn):
        if np.isnan(time_s):
            raise InputError(f"{path}: a video with no timestamps cannot stand in for a camera")
        if batch and (start_s + time_s > time.perf_counter() or len(batch) == _MOST_BATCHED):
            yield batch
            batch = []
        time.sleep(max(start_s + time_s - time.perf_counter(), 0))
        batch.append((start_s + time_s, image))
    yield batch


def _first_frames(batches: Iterator[Batch], complain: Callable[[str], None]) -> Batch:
    """Enough to count the eyes in."""
    first: Batch = []
    try:
        while len(first) < SURVEY_FRAMES and (batch := next(batches, None)):
            first += batch
    except InputError as error:
        if not first:
            raise
        complain(str(error))
    return first


def _pair_only(view: EyeView) -> EyeView:
    """A camera is often still being aimed in its first frames, so they settle only which side is whose."""
    return view if view.profile and view.profile.other_px else view._replace(profile=None)


@contextmanager
def _growing_table(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Each call adds whole rows at once, so the table can be read at any time and outlives a crash."""
    with ExitStack() as stack:
        file = None

        def write(rows: pl.DataFrame) -> None:
            nonlocal file
            rows = rows.with_columns(protect(pl.col("source")))
            text = rows.write_csv(
                separator=_SEPARATORS[path.suffix.lower()], include_header=file is None
            ).encode()
            if file is None:
                with whole_file(path) as scratch:
                    scratch.write_bytes(text)
                file = stack.enter_context(path.open("ab"))
            else:
                file.write(text)
                file.flush()

        yield write


@contextmanager
def _ctrl_c() -> Iterator[threading.Event]:
    """The first asks to stop once the rows in hand are written. A second acts at once."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return

    def ask(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, ask)
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, before)


def record_pupils(
    camera: int | str | os.PathLike[str],
    out: str | os.PathLike[str],
    options: PupilOptions | None = None,
    *,
    camera_px: Sequence[float] | None = None,
    camera_hz: float | None = None,
    exposure_ms: float | None = None,
    seconds: float | None = None,
    lsl: str | None = None,
    window: bool = True,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> PupilSummary:
    """Record pupils live, as ``isopter pupil --camera`` does, until Escape, Ctrl-C or the end of ``seconds``.

    Parameters
    ----------
    camera : int or path
        A camera's number, or a video to play in its place.
    out : path
        The pupil table, .csv or .tsv, which grows as the frames come. Its time starts at the first frame.
    options : PupilOptions, optional
    camera_px : (width, height), optional
    camera_hz, exposure_ms : float, optional
        By default the camera runs in its fastest mode, with the exposure as it is.
    seconds : float, optional
    lsl : str, optional
        The name of a Lab Streaming Layer stream to send. The table then has its clock, as ``lsl_time_s``.
    window : bool
        Show the frames with their contours.
    overwrite : bool
        Replace ``out``. No recording is the same as an earlier one, so an existing file is otherwise refused.
    progress : callable, optional
        Makes a progress bar from a description and a total.

    Returns
    -------
    PupilSummary
        A camera that is lost is among its ``errors``, and the rows until then are kept.

    Examples
    --------
    >>> import isopter
    >>> isopter.simulate_eyes("clip", seconds=0.2, size_px=(96, 96))
    >>> isopter.record_pupils("clip/eye.mp4", "live.csv", window=False).rows
    12
    """
    options = PupilOptions() if options is None else checks.instance("options", options, PupilOptions)
    out = checks.as_path("out", out).absolute()
    if out.suffix.lower() not in _SEPARATORS:
        raise InputError(f"{out}: a table that grows as it is recorded must end in .csv or .tsv")
    if unfit := [name for name in ("rate_hz", "timestamps", "focal_px") if getattr(options, name)] + [
        "every"
    ] * (options.every > 1):
        raise InputError(f"`{unfit[0]}` is for files, not for a live camera")
    limits = {"camera_hz": camera_hz, "exposure_ms": exposure_ms, "seconds": seconds}
    camera_hz, exposure_ms, seconds = (
        None if v is None else checks.number(name, v, above=0) for name, v in limits.items()
    )
    require_extra("exam", *["pyglet"] * window, *["pylsl"] * bool(lsl))
    video = checks.as_path("camera", camera) if isinstance(camera, str | os.PathLike) else None
    summary = PupilSummary(written=[out])
    with ExitStack() as stack:
        take = secrets.token_hex()
        stack.enter_context(
            claim([out], "pupil", [take], overwrite=overwrite, also_reads=[video] if video else [])
        )
        stack.enter_context(one_core_a_thread())
        detector, show, device = options.detector(), None, None
        if window:
            from isopter.exam.live_window import PupilWindow

            show = stack.enter_context(closing(PupilWindow()))
        if video:
            label, rate_hz, batches = video.name, 0.0, _play(video, summary.warnings.append)
        else:
            number = checks.whole_number("camera", camera, least=0, most=9999)
            size = None if camera_px is None else checks.array("camera_px", camera_px, 2)
            device = LiveCamera(
                number,
                size_px=None if size is None else (round(size[0]), round(size[1])),
                rate_hz=camera_hz,
                exposure_ms=exposure_ms,
                keep_size=any(
                    [options.roi, options.mm_per_px, options.diameter_px]
                ),  # all are in its usual pixels
            )
            stack.enter_context(closing(device))
            label, rate_hz, batches = f"camera {number}", device.mode.rate_hz, device.batches()
        first = _first_frames(batches, summary.errors.append)
        views = list(map(_pair_only, options.views(detector, [image for _, image in first])[0]))
        trackers, start_s, count = [detector.tracker(view.profile) for view in views], first[0][0], 0
        outlet = None
        if lsl:
            from isopter.exam.live_outlet import PupilOutlet

            outlet = PupilOutlet(
                lsl, [view.eye for view in views], rate_hz, start_s, scaled=bool(options.mm_per_px)
            )
        write = stack.enter_context(_growing_table(out))
        advance = stack.enter_context(
            progress("Recording; Ctrl-C stops", (seconds and rate_hz * seconds) or None)
        )
        interrupted = stack.enter_context(_ctrl_c())
        try:
            for batch in chain([first], batches):
                frames = [
                    Frame(label, "", count + index, time_s - start_s, image)
                    for index, (time_s, image) in enumerate(batch)
                    if time_s - start_s < (seconds or np.inf)
                ]
                if not frames or interrupted.is_set():
                    break
                images, count = [frame.image for frame in frames], count + len(frames)
                found = [
                    view.in_frames(track(view.crop(images)), images)
                    for view, track in zip(views, trackers, strict=True)
                ]
                rows = (
                    Segmented(frames, views, found, [np.zeros(len(frames), bool)] * len(views)).rows().table
                )
                rows = scaled(rows, options.mm_per_px) if options.mm_per_px else rows
                write(outlet.send(rows) if outlet else rows)
                summary.rows += rows.height
                summary.found += rows["area"].count()
                advance(len(frames))
                if show and not show(images[-1], [contours[-1] for contours in found], rows[-len(views) :]):
                    break
        except InputError as error:
            summary.errors.append(str(error))
    if device and device.dropped:
        summary.warnings.append(f"{label}: {device.dropped:,} frames were dropped; give a lower `camera_hz`")
    if not summary.found:
        summary.warnings.append(f"{label}: no pupil was found in any frame")
    return summary
