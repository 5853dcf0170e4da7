"""Table S1 of the pupil paper: how well N modes fit true masks."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from isopter.batch.progress import Progress, no_progress
from isopter.contour.fourier import evaluate, fit_polygons
from isopter.contour.masks import OUTLINE_POINTS, trace_mask
from isopter.contour.overlap import boundary_error, iou
from isopter.errors import InputError
from isopter.io.media.images import list_images, read_mask
from isopter.io.tables.files import write_table
from isopter.studies.labelled import RENDERED, labelled_images, save_figure

# The paper's figures, on its own labels.
_PAPER = pl.DataFrame(
    {
        "modes": [1, 2, 4, 6, 8, 10, 12, 16],
        "paper_iou": [0.963, 0.974, 0.986, 0.990, 0.992, 0.993, 0.994, 0.995],
        "paper_boundary_error": [0.210, 0.151, 0.088, 0.065, 0.054, 0.047, 0.043, 0.037],
    }
)


def _fits(outline: np.ndarray) -> list[tuple[float, float]]:
    curves = (evaluate(fit_polygons(outline[None], modes), OUTLINE_POINTS)[0] for modes in _PAPER["modes"])
    return [(float(iou(outline, curve)), boundary_error(outline, curve)) for curve in curves]


def study_modes(out: Path, folder: Path | None, seed: int, progress: Progress = no_progress) -> pl.DataFrame:
    """Write and return the mean IoU and boundary error for each N. Empty masks are left out."""
    paths = list_images(folder) if folder else []
    rendered = (mask for _, _, mask in labelled_images(None, None, np.random.default_rng(seed)))
    scores = []
    with progress("Fitting masks", len(paths) or RENDERED) as advance:
        for mask in map(read_mask, paths) if folder else rendered:
            if (outline := trace_mask(mask)) is not None:
                scores.append(_fits(outline))
            advance(1)
    if not scores:
        raise InputError(f"{folder}: every mask is empty")
    means = np.mean(scores, axis=0)
    table = _PAPER.with_columns(iou=means[:, 0], boundary_error=means[:, 1], masks=len(scores))
    table = table.select("modes", "iou", "boundary_error", "masks", "^paper_.*$")
    write_table(table, out / "modes.csv")

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    labels = {"iou": "Mean IoU", "boundary_error": "Mean boundary error (px)"}
    for axes, (column, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        axes.plot(
            table["modes"], table[column], "o-", label=f"{len(scores)} {'' if folder else 'rendered '}masks"
        )
        axes.plot(table["modes"], table[f"paper_{column}"], "k:", label="The paper's labels")
        axes.set(xlabel="Fourier modes N", ylabel=label, xticks=table["modes"].to_list())
        axes.legend(frameon=False)
    save_figure(figure, out / "modes.png")
    return table
