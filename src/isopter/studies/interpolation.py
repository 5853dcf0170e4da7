"""Fig. S4 of the pupil paper: contours rebuilt from every Kth frame."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from isopter.batch.names import distinct
from isopter.contour.fourier import Contours, coefficient_names
from isopter.contour.interpolation import interpolate
from isopter.contour.overlap import iou
from isopter.errors import InputError
from isopter.gaze.sampling import GAP_PERIODS, length
from isopter.io.media.inputs import find_footage
from isopter.io.output import outside_claims
from isopter.io.tables.files import write_table
from isopter.jobs.pupil_measure import Measurement
from isopter.jobs.pupil_options import PupilOptions
from isopter.jobs.simulate_eyes import VIDEO, simulate_eyes
from isopter.studies.labelled import save_figure

_EVERY = (2, 5, 10, 20, 40, 80)
_MOST_FRAMES = 4000
_SHOWN = 6
_SHOWN_S = 0.4  # the paper's 2.5 Hz


def _refuse(message: str) -> None:
    raise InputError(message)


def _contours(run: Measurement) -> tuple[np.ndarray, Contours]:
    """The first eye in the first ``_MOST_FRAMES``, on a clock that increases."""
    times, parts = [], []
    for chunk in run.blocks():
        times += [frame.time_s for frame in chunk.frames]
        parts.append(chunk.contours[0])
        if len(times) >= _MOST_FRAMES:
            break
    time_s, contours = np.array(times), Contours.concatenate(parts)
    if not (np.diff(time_s) > 0).all():
        raise InputError(f"{run.footage.path}: this study needs a video whose timestamps increase")
    return time_s - time_s[0], contours


def _rebuilt(time_s: np.ndarray, contours: Contours, every: int) -> tuple[Contours, np.ndarray]:
    """The contours from every Kth, and the skipped frames that can be compared. No gap is bridged."""
    gaps = np.r_[0, np.cumsum(np.diff(time_s) > GAP_PERIODS * np.median(np.diff(time_s)))]
    rebuilt = interpolate(contours[::every], time_s[::every], time_s)
    number = np.arange(len(time_s))
    start = number - number % every
    unbroken = gaps[start] == gaps[np.minimum(start + every, len(time_s) - 1)]
    return rebuilt, (number > start) & unbroken & rebuilt.found & contours.found


def _draw(run: Measurement, time_s: np.ndarray, contours: Contours, table: pl.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 6), layout="constrained")
    grid = figure.add_gridspec(2, _SHOWN, height_ratios=[3, 2])
    traces, scores = figure.add_subplot(grid[0, :4]), figure.add_subplot(grid[0, 4:])
    first = contours.coefficients[:, :5]
    z = (first - np.nanmean(first, axis=0)) / np.maximum(np.nanstd(first, axis=0), 1e-9)
    traces.plot(time_s, z, ".", markersize=1.5, label=coefficient_names()[:5])
    traces.set(xlabel="Time (s)", ylabel="Coefficient (z-score)")
    traces.legend(ncols=5, markerscale=6, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    scores.plot(table["rate_hz"], table["mean_iou"], "o-", label="mean")
    scores.plot(table["rate_hz"], table["worst_5_percent_iou"], "o:", label="5th percentile")
    scores.set(xlabel="Rate of segmentation (Hz)", ylabel="IoU with the full rate", xscale="log")
    scores.legend(frameon=False)

    every = int(table["every"][int(np.abs(table["rate_hz"].to_numpy() - 1 / _SHOWN_S).argmin())])
    rebuilt, usable = _rebuilt(time_s, contours, every)
    starts = np.unique(np.flatnonzero(usable) // every * every)
    moved = length(contours.center[starts + every] - contours.center[starts])
    start = starts[np.argsort(moved)[len(starts) * 3 // 4]]  # a large movement, and not the one outlier
    numbers = np.linspace(start, start + every, _SHOWN).round().astype(int)
    traces.axvspan(time_s[start], time_s[start + every], color="red", alpha=0.15)
    frames = islice(run.frames(), numbers[-1] + 1)
    images = {frame.number: frame.image for frame in frames if frame.number in numbers}
    (x, y), reach = contours.center[start], 1.5 * contours.diameter[start] + moved[starts == start][0]
    for column, number in enumerate(numbers):
        axes = figure.add_subplot(grid[1, column])
        axes.imshow(images[number], cmap="gray")
        for found, colour in [(contours, "lime"), (rebuilt, "orange")]:
            axes.fill(*found[number].points()[0].T, fill=False, edgecolor=colour, linewidth=1)
        axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), xticks=[], yticks=[])
        axes.set_title(f"{time_s[number]:.2f} s")
    figure.supxlabel("The shaded stretch: segmented (green), and interpolated between its ends (orange)")
    return figure


def study_interpolation(
    out: Path, video: Path | None, options: PupilOptions, seed: int, warn: Callable[[str], None]
) -> pl.DataFrame:
    """Write and return the IoU of plain interpolation with segmentation at the full rate, for each K."""
    if video is None:
        with TemporaryDirectory() as folder:
            with outside_claims():
                simulate_eyes(folder, seconds=6, rate_hz=200, size_px=(96, 96), seed=seed)
            return study_interpolation(out, Path(folder) / VIDEO, options, seed, warn)
    run = Measurement(find_footage(distinct([video]), warn, _refuse)[0], options)
    time_s, contours = _contours(run)
    for note in run.notes:
        warn(note)
    rows = []
    for every in (every for every in _EVERY if every < len(time_s)):
        rebuilt, usable = _rebuilt(time_s, contours, every)
        if usable.any():
            overlap = iou(contours[usable].points(32), rebuilt[usable].points(32))
            rate_hz = 1 / np.median(np.diff(time_s)) / every
            rows.append((every, rate_hz, overlap.mean(), np.quantile(overlap, 0.05), len(overlap)))
    if not rows:
        raise InputError(f"{video}: too few frames in a row show a pupil")
    table = pl.DataFrame(
        rows, ["every", "rate_hz", "mean_iou", "worst_5_percent_iou", "frames"], orient="row"
    )
    write_table(table, out / "interpolation.csv")
    save_figure(_draw(run, time_s, contours, table), out / "interpolation.png")
    return table
