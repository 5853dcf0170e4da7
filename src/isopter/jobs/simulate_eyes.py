"""Rendered eye images and video, in memory or on disk, each with a pupil table of its true contours."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl
from numpy.random import Generator

from isopter import checks
from isopter.batch.progress import Advance, Progress, no_progress
from isopter.calibrate.synchronise import end_to_end
from isopter.contour.fourier import Contours, fit_polygons
from isopter.contour.masks import rasterise
from isopter.data.pupils import PupilSeries
from isopter.data.recording import Recording
from isopter.errors import InputError
from isopter.io.media.footage import frame_stem
from isopter.io.media.images import write_png
from isopter.io.media.pixels import MAX_FRAME_SIDE_PX
from isopter.io.media.video_writer import video_writer
from isopter.io.output import claim, whole_files
from isopter.io.tables.files import table_writer, write_table
from isopter.io.trackers.recordings import read_recording
from isopter.jobs.pupil_scale import MODELLED, with_measures
from isopter.simulate.eyes.images import EyeImage, draw_image
from isopter.simulate.eyes.video import EyeFrame, Rig, render_video
from isopter.simulate.fields import TrueField, scotoma_field
from isopter.simulate.observer import observe
from isopter.simulate.second_observer import SecondObserver
from isopter.stimulus.paths import paper_stimulus
from isopter.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rendered = TypeVar("Rendered", bound=EyeImage)
VIDEO, TRUTH, STIMULUS = "eye.mp4", "truth.csv", "stimulus.csv"
LEAST_VISIBLE = 0.1  # with less of it between the lids, the truth is that there is no pupil
_LEAST_SIDE_PX = 32
_BATCH = 64
_MOST_IMAGES = 1_000_000
_MOST_HELD_BYTES = 4 * 2**30
_TRIAL_S = 20.0
_DILATION_SD = 0.08
_DILATION_PERIODS_S = (3.0, 7.0, 19.0)
_SLIP_PER_MINUTE = 0.006  # of the frame: about 1° of gaze


def _size(size_px: Sequence[int]) -> tuple[int, int]:
    sides = checks.array("size_px", size_px, 2)
    width, height = (
        checks.whole_number("size_px", side, least=_LEAST_SIDE_PX, most=MAX_FRAME_SIDE_PX) for side in sides
    )
    return width, height


def _batches(images: Iterable[Rendered]) -> Iterator[tuple[np.ndarray, Sequence[Rendered], Contours]]:
    """Numbers, images and true contours."""
    images, first = iter(images), 0
    while batch := list(islice(images, _BATCH)):
        visible = np.array([image.visible for image in batch])
        coefficients = fit_polygons(np.array([image.outline_px for image in batch]))
        coefficients[visible < LEAST_VISIBLE] = np.nan
        truth = Contours(coefficients, (visible >= LEAST_VISIBLE).astype(float), visible)
        yield first + np.arange(len(batch)), batch, truth
        first += len(batch)


def _stills(
    total: int, size_px: tuple[int, int], rng: Generator
) -> Iterator[tuple[Sequence[EyeImage], Contours, pl.DataFrame]]:
    """Eyes of every kind, in batches with their true contours and those rows of the table."""
    for numbers, batch, truth in _batches(draw_image(rng, *size_px[::-1]) for _ in range(total)):
        names = [f"{number:06d}.png" for number in numbers]
        yield batch, truth, PupilSeries.from_contours(truth, source=names, frame=0 * numbers).table


def gaze_of(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """Time from 0 and gaze, with one trial after another."""
    parts = end_to_end(recording.trials)
    time_s = np.concatenate([part.time_s for part in parts])
    return time_s - time_s[0], np.concatenate([part.gaze_deg for part in parts])


def true_gaze_of(stimulus: pl.DataFrame, field: TrueField, rng: Generator) -> Recording:
    """Where a simulated person really looks, with no tracker's error."""
    person = SecondObserver(rng)
    person.offset_x_deg = person.offset_y_deg = person.noise_deg = 0.0
    person.gain_x = person.gain_y = 1.0
    return observe(person, stimulus, field, rng)


def _healthy_viewer(seconds: float, rate_hz: float, rng: Generator) -> tuple[pl.DataFrame, Recording]:
    """Saccadic trials, and a healthy person's true gaze on them."""
    trials = int(np.ceil(seconds / _TRIAL_S))
    stimulus = paper_stimulus(rng, conditions=["saccadic"], trials=trials, rate_hz=rate_hz)
    stimulus = stimulus.head(max(round(seconds * rate_hz), 2))
    stimulus = stimulus.filter(pl.len().over("trial") > 1)
    return stimulus, true_gaze_of(stimulus, scotoma_field("none"), rng)


def _film(
    recording: Recording, rig: Rig, rng: Generator
) -> Iterator[tuple[Sequence[EyeFrame], Contours, pl.DataFrame]]:
    """An eye whose gaze is the recording's, with a pupil that changes size and a headset that slips."""
    time_s, gaze_deg = gaze_of(recording)
    waves = np.sin(2 * np.pi * (time_s[:, None] / _DILATION_PERIODS_S + rng.random(len(_DILATION_PERIODS_S))))
    heading = rng.uniform(0, 2 * np.pi)
    slip_px = np.outer(time_s / 60, [np.cos(heading), np.sin(heading)]) * _SLIP_PER_MINUTE * rig.height
    dilation = np.exp(_DILATION_SD * np.sqrt(2 / waves.shape[1]) * waves.sum(axis=1))
    frames = render_video(gaze_deg, rng, rig=rig, dilation=dilation, slip_px=slip_px)
    for numbers, batch, truth in _batches(frames):
        truth = replace(truth, blink=~truth.found)
        rows = PupilSeries.from_contours(truth, source=VIDEO, frame=numbers, time_s=time_s[numbers]).table
        solid = np.array([[frame.diameter_mm, *frame.axis] for frame in batch])
        yield batch, truth, with_measures(rows, MODELLED, np.where(truth.found[:, None], solid, np.nan))


def write_video(
    out: Path, recording: Recording, rig: Rig, rng: Generator, advance: Advance, *, masks: bool = False
) -> None:
    """Write the film of a recording's gaze, and its truth."""
    rate_hz = float(1 / np.median(np.diff(gaze_of(recording)[0])))
    with video_writer(out / VIDEO, rate_hz) as film, table_writer(out / TRUTH) as write:
        for batch, truth, rows in _film(recording, rig, rng):
            for image, row, (number, time_s) in zip(
                batch, truth.coefficients, rows.select("frame", "time_s").rows(), strict=True
            ):
                film(image.pixels, time_s)
                if masks:
                    write_png(rasterise(row[None], image.pixels.shape)[0], _mask_path(out, number))
            write(rows)
            advance(len(batch))


def _mask_path(out: Path, number: int) -> Path:
    return out / "masks" / f"{frame_stem(Path(VIDEO).stem, number)}.png"


def _viewer(
    seconds: float | None,
    rate_hz: float,
    recording: "Recording | str | os.PathLike[str] | None",
    rng: Generator,
) -> tuple[pl.DataFrame | None, Recording | None]:
    """The stimulus if one was made, and the gaze to film if there is to be a video."""
    if recording is not None:
        return None, recording if isinstance(recording, Recording) else read_recording(recording)
    if seconds is None:
        return None, None
    seconds = checks.number("seconds", seconds, least=0.1, most=3600)
    return _healthy_viewer(seconds, checks.number("rate_hz", rate_hz, least=60, most=2000), rng)


@dataclass(frozen=True, eq=False, repr=False)
class RenderedEyes(View):
    """What `render_eyes` gives.

    Attributes
    ----------
    images : (n, height, width) array of uint8
    truth : PupilSeries
        The true contours. A video's also has the true ``diameter_mm`` and axis.
    focal_px : float or None
        Of a video's camera.
    """

    images: np.ndarray
    truth: PupilSeries
    focal_px: float | None

    @property
    def masks(self) -> np.ndarray:
        """(n, height, width), true on the whole pupil."""
        return rasterise(self.truth.contours.coefficients, self.images.shape[1:])

    def to_table(self) -> pl.DataFrame:
        """The truth, as a pupil table."""
        return self.truth.to_table()

    def plot(self) -> "Figure":
        """Up to 12 of the images, with their true contours."""
        from isopter.plot.pupil import plot_frames

        return plot_frames(self.images, self.truth.contours)

    def _facts(self) -> dict[str, object]:
        count, height, width = self.images.shape
        return {"images": count, "size": f"{width}x{height} px", "focal_px": self.focal_px}


def render_eyes(
    count: int = 100,
    *,
    seconds: float | None = None,
    rate_hz: float = 60,
    recording: "Recording | str | os.PathLike[str] | None" = None,
    size_px: Sequence[int] = (192, 192),
    seed: int = 0,
) -> RenderedEyes:
    """Render eyes whose truth is known: those of ``isopter simulate eyes``, in memory.

    Parameters
    ----------
    count : int
        How many stills: people and mice, open and shut, through many cameras.
    seconds : float, optional
        Film for this long, in place of stills, a healthy person who follows a jumping dot.
    rate_hz : float
        That film's frame rate.
    recording : Recording or path, optional
        Film an eye with this gaze. It is shut where the gaze is missing.
    size_px : (width, height)
    seed : int

    Returns
    -------
    RenderedEyes

    Examples
    --------
    >>> import isopter
    >>> eyes = isopter.render_eyes(3, size_px=(96, 64))
    >>> eyes.images.shape, len(eyes.truth)
    ((3, 64, 96), 3)
    """
    size, rng = _size(size_px), np.random.default_rng(checks.whole_number("seed", seed, least=0))
    _, viewer = _viewer(seconds, rate_hz, recording, rng)
    total = (
        len(gaze_of(viewer)[0]) if viewer else checks.whole_number("count", count, least=1, most=_MOST_IMAGES)
    )
    if total * size[0] * size[1] > _MOST_HELD_BYTES:
        raise InputError(
            f"{total:,} images of this size are over the limit of 4 GiB; simulate_eyes writes files"
        )
    batches, _, rows = zip(
        *(_film(viewer, Rig(*size), rng) if viewer else _stills(total, size, rng)), strict=True
    )
    images = np.array([image.pixels for batch in batches for image in batch])
    return RenderedEyes(images, PupilSeries(pl.concat(rows)), Rig(*size).focal_px if viewer else None)


def simulate_eyes(
    out: str | os.PathLike[str],
    count: int = 100,
    *,
    seconds: float | None = None,
    rate_hz: float = 60,
    recording: "Recording | str | os.PathLike[str] | None" = None,
    size_px: Sequence[int] = (192, 192),
    seed: int = 0,
    masks: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write the eyes of `render_eyes`, as ``isopter simulate eyes`` does, with ``truth.csv``.

    Parameters
    ----------
    out : path
        A folder for ``images/`` and ``masks/``, or for ``eye.mp4`` and its ``stimulus.csv``.
    count, seconds, rate_hz, recording, size_px, seed
        As for `render_eyes`.
    masks : bool
        Write masks for a video too.
    overwrite : bool
        Also replace files that are not this function's unedited result for the same settings.
    progress : callable, optional
        Makes a progress bar from a description and a total.

    Examples
    --------
    >>> import isopter
    >>> from pathlib import Path
    >>> isopter.simulate_eyes("eyes", 2, size_px=(64, 64))
    >>> sorted(path.name for path in Path("eyes/images").glob("*.png"))
    ['000000.png', '000001.png']
    """
    out, size = checks.as_path("out", out), _size(size_px)
    rng = np.random.default_rng(seed := checks.whole_number("seed", seed, least=0))
    stimulus, viewer = _viewer(seconds, rate_hz, recording, rng)
    if viewer:
        time_s, gaze_deg = gaze_of(viewer)
        total, made_from = len(time_s), hashlib.sha256(gaze_deg.tobytes()).hexdigest()
        files = [
            out / VIDEO,
            *[out / STIMULUS] * (stimulus is not None),
            *(_mask_path(out, n) for n in range(total * masks)),
        ]
    else:
        total, made_from = checks.whole_number("count", count, least=1, most=_MOST_IMAGES), f"count={count}"
        files = [out / kind / f"{number:06d}.png" for kind in ("images", "masks") for number in range(total)]
    read = [Path(recording)] if isinstance(recording, str | os.PathLike) else []
    with (
        claim(
            [out / TRUTH, *files],
            "simulate eyes",
            [f"{seed} {size}", made_from],
            overwrite=overwrite,
            also_reads=read,
        ),
        whole_files(),
        progress("Rendering", total) as advance,
    ):
        if viewer:
            if stimulus is not None:
                write_table(stimulus, out / STIMULUS)
            write_video(out, viewer, Rig(*size), rng, advance, masks=masks)
            return
        with table_writer(out / TRUTH) as write:
            for batch, truth, rows in _stills(total, size, rng):
                for name, image, row in zip(rows["source"], batch, truth.coefficients, strict=True):
                    write_png(image.pixels, out / "images" / name)
                    write_png(rasterise(row[None], image.pixels.shape)[0], out / "masks" / name)
                write(rows)
                advance(len(batch))
