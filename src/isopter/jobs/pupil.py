"""Videos, Neon recordings and images → pupils, as a value or as one table."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from isopter import checks
from isopter.batch.executors import available_cores
from isopter.batch.names import distinct, unique_names
from isopter.batch.progress import Progress, no_progress
from isopter.batch.run import Task, run_batch
from isopter.data.pupils import COLUMNS, PupilSeries
from isopter.data.recording import Eye
from isopter.errors import InputError
from isopter.io.media.footage import expected_frames
from isopter.io.media.inputs import Footage, find_footage
from isopter.io.output import claim
from isopter.io.tables.files import table_suffix
from isopter.jobs.pupil_measure import Measurement, one_core_a_thread
from isopter.jobs.pupil_options import PupilOptions
from isopter.jobs.pupil_outputs import Extras
from isopter.jobs.pupil_tasks import PupilSummary, join_parts, resumable, tally, write_rows

PathLike = str | os.PathLike[str]
_MOST_THREADS = 8  # each holds a block of frames


def _paths(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    if isinstance(inputs, np.ndarray):
        raise InputError("`inputs` must be paths; PupilDetector takes frames that are in memory")
    return distinct(checks.as_paths("inputs", inputs))


def _footage(
    paths: Sequence[Path], options: PupilOptions, warn: Callable[[str], None], complain: Callable[[str], None]
) -> list[Footage]:
    options.detector()  # a bad model or setting is refused once, not for each input
    options.times_s()
    found = find_footage(paths, warn, complain, timed=options.timed)
    if options.timestamps is not None and len(found) > 1:
        raise InputError(f"`timestamps` are those of one video, and there are {len(found)}")
    return found


def _jobs(jobs: int | None) -> int:
    return (
        min(available_cores(), _MOST_THREADS) if jobs is None else checks.whole_number("jobs", jobs, least=1)
    )


def _refuse(message: str) -> None:
    raise InputError(message)


def find_pupils(
    inputs: PathLike | Iterable[PathLike],
    *,
    eyes: int | None = None,
    eye: Eye | None = None,
    swap_eyes: bool = False,
    roi: Sequence[int] | None = None,
    every: int = 1,
    rate_hz: float | None = None,
    timestamps: PathLike | Sequence[float] | np.ndarray | None = None,
    mm_per_px: float | None = None,
    focal_px: float | None = None,
    principal_px: Sequence[float] | None = None,
    polarity: Literal["auto", "dark", "bright"] = "auto",
    diameter_px: Sequence[float] | None = None,
    min_confidence: float | None = None,
    model: PathLike | None = None,
    jobs: int | None = None,
) -> PupilSeries:
    """Find the pupil in every frame. The rows are those of ``isopter pupil``, to the last digit.

    Parameters
    ----------
    inputs : path, or several
        Videos, Neon recordings, images, or folders of them.
    eyes : {1, 2}, optional
        2 takes the halves of each frame for two eyes, and 1 refuses frames that show two. By default the
        eyes are counted.
    eye : {'left', 'right'}, optional
        The eye that the input shows, or the one of two to keep.
    swap_eyes : bool
        Of two eyes, call the one on the picture's left the right eye, as when the camera faces the person.
    roi : (x, y, width, height), optional
        Look only here. Results stay in pixels of the whole frame.
    every : int
        Segment one frame in this many, and interpolate between them where that is safe.
    rate_hz : float, optional
        The frame rate. It makes a video of numbered images or a TIFF stack, and overrides a video's clock.
    timestamps : path or array_like, optional
        The same with the time of each frame, in seconds.
    mm_per_px : float, optional
        A fixed camera's scale at the eye, for ``diameter_mm``.
    focal_px : float, optional
        The camera's focal length. A model of the eye then gives ``diameter_mm`` and the eye's axis. A Neon
        recording brings its own.
    principal_px : (x, y), optional
        Where the camera's axis meets its image. By default, the centre.
    polarity : {'auto', 'dark', 'bright'}
        Whether the pupil is darker or brighter than the iris.
    diameter_px : (least, most), optional
        The sizes that the pupil can have.
    min_confidence : float, optional
        Below this there is no contour. By default, the limit of `PupilDetector`.
    model : path, optional
        A folder from ``isopter train pupil``.
    jobs : int, optional
        Cores to use, which changes no number. By default all, up to 8.

    Returns
    -------
    PupilSeries
        Its ``notes``, which are also raised as warnings, tell of a video that is cut off or shows no pupil.

    Raises
    ------
    InputError
        For the first input that cannot be read. `write_pupils` carries on past those.

    Examples
    --------
    >>> import isopter
    >>> isopter.simulate_eyes("clip", seconds=0.2, size_px=(96, 96))
    >>> pupils = isopter.find_pupils("clip/eye.mp4", eye="right")
    >>> len(pupils), pupils.eye
    (12, 'right')
    """
    options = PupilOptions(
        **{name: value for name, value in locals().items() if name not in ("inputs", "jobs")}
    )
    notes: list[str] = []
    parts: list[pl.DataFrame] = []
    with one_core_a_thread():
        for footage in _footage(_paths(inputs), options, notes.append, _refuse):
            run = Measurement(footage, options, _jobs(jobs))
            parts += run.rows()
            notes += run.notes
            if run.errors:
                raise InputError(run.errors[0])
    for note in notes:
        warnings.warn(note, stacklevel=2)
    table = pl.concat(parts, how="diagonal", rechunk=True)
    return PupilSeries(table.select(name for name in COLUMNS if name in table.columns), tuple(notes))


def write_pupils(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    options: PupilOptions | None = None,
    *,
    overlay: bool = False,
    report: bool = False,
    masks: PathLike | None = None,
    hard_frames: PathLike | None = None,
    hard_frame_count: int = 20,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> PupilSummary:
    """Do what ``isopter pupil`` does: write one table of all the inputs that can be read, in constant memory.

    Parameters
    ----------
    inputs : path, or several
        As for `find_pupils`.
    out : path
        The table: .csv, .tsv, either with .gz, or .parquet.
    options : PupilOptions, optional
    overlay, report : bool
        For ``pupils.csv``, write each input with its contours to ``pupils_overlay/``, and a page on each to
        ``pupils_report/``.
    masks : path, optional
        A folder for a mask of every frame.
    hard_frames : path, optional
        A folder for the frames most worth correcting, with their outlines as LabelMe files.
    hard_frame_count : int
        How many of those, for each input and eye.
    overwrite : bool
        Also replace files that are not this function's unedited result for the same input.
    jobs : int, optional
        Cores to use. Several inputs go to as many processes, so a script needs Python's usual
        ``if __name__ == "__main__"``. By default all, up to 8.
    scheduler : str, optional
        The address of a Dask cluster to work on.
    progress : callable, optional
        Makes a progress bar from a description and a total.

    Returns
    -------
    PupilSummary
        The counts of ``rows`` and of those ``found``, the ``warnings``, the ``errors`` of the inputs that
        were left out, and what was ``written``.

    Examples
    --------
    >>> import isopter
    >>> isopter.simulate_eyes("eyes", count=2, size_px=(96, 96))
    >>> isopter.write_pupils("eyes/images", "pupils.csv", overlay=True).rows
    2
    """
    options = PupilOptions() if options is None else checks.instance("options", options, PupilOptions)
    paths, out, jobs = _paths(inputs), checks.as_path("out", out).absolute(), _jobs(jobs)
    stem = out.name[: -len(table_suffix(out))]
    if out.is_dir():
        raise InputError(f"{out}: this is a folder; give the name of a file")
    overlays = out.with_name(f"{stem}_overlay") if overlay else None
    reports = out.with_name(f"{stem}_report") if report else None
    masks = None if masks is None else checks.as_path("masks", masks).absolute()
    hard = None if hard_frames is None else checks.as_path("hard_frames", hard_frames).absolute()
    hard_count = checks.whole_number("hard_frame_count", hard_frame_count, least=1, most=1000)
    summary = PupilSummary()
    found = _footage(paths, options, summary.warnings.append, summary.errors.append)
    if not found:
        return summary
    names = unique_names([each.items[0].path if each.images else each.path for each in found])
    plan = [
        (each, Extras(overlays, masks, reports and reports / f"{name}.html", hard, hard_count))
        for each, name in zip(found, names, strict=True)
    ]
    facts = (f"eye={options.eye}",) if options.eye else ()
    read = [*(file for each in found for file in each.files), *options.files]
    alone = len(plan) == 1 and scheduler is None
    outputs = [out, *(plan[0][1].paths(found[0]) if alone else ())]
    with claim(outputs, "pupil", [*paths, *facts], overwrite=overwrite, also_reads=read):
        if alone:
            with progress("Finding pupils", expected_frames(found[0])) as advance:
                work = partial(write_rows, found[0], options, out, plan[0][1], jobs, advance)
                outcomes = run_batch([Task(found[0].path, work)])
        else:
            parts, threads = (
                out.with_name(f".{out.name}.parts"),
                1 if scheduler else max(jobs // len(plan), 1),
            )
            tasks = [
                resumable(each, options, extras, parts, threads, facts=facts, overwrite=overwrite)
                for each, extras in plan
            ]
            with progress("Finding pupils", len(tasks)) as advance:
                outcomes = run_batch(
                    tasks, jobs=jobs, scheduler=scheduler, on_done=lambda outcome: advance(1)
                )
            if not all(outcome.error for outcome in outcomes):
                join_parts(
                    list(zip(found, tasks, outcomes, strict=True)),
                    out,
                    not overwrite,
                    summary.warnings.append,
                )
    tally(summary, outcomes)
    if summary.rows:
        summary.written = [path for path in (out, overlays, masks, hard, reports) if path]
    return summary
