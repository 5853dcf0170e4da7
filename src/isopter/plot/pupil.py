"""Pupil contours, and the pupil over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from isopter.checks import array, instance, whole_number
from isopter.contour.fourier import Contours
from isopter.data.pupils import PupilSeries
from isopter.errors import InputError
from isopter.gaze.sampling import GAP_PERIODS, runs
from isopter.plot.style import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PALE,
    RULE,
    VERMILION,
    new_figure,
    panels,
    shorten,
    tidy,
)

if TYPE_CHECKING:
    import polars as pl

TRACE_COLOURS = (BLUE, GREEN, "#cc79a7", "#56b4e9", INK, VERMILION)
_SPANS = {
    "Blink": {"facecolor": ORANGE, "alpha": 0.4},
    "No pupil found": {"facecolor": RULE, "alpha": 0.4},
    "Not recorded": {"facecolor": "none", "edgecolor": PALE, "hatch": "//"},
}
_SIZE_LABELS = {"diameter_mm": "Diameter (mm)", "major": "Major axis (px)", "diameter": "Diameter (px)"}
_BINS = 1500  # about the pixels of a figure's width
_MOST_CONTOURS = 200
_MOST_FRAMES = 12
_SCORE_LABELS = {"iou": "IoU", "boundary_error": "Boundary error (px)"}


def find_gaps(time_s: np.ndarray) -> np.ndarray:
    """The index of each frame that follows a gap in the recording."""
    steps_s = np.diff(time_s)
    longest_s = GAP_PERIODS * np.quantile(steps_s, 0.75) if len(steps_s) else np.inf
    return np.flatnonzero(steps_s > longest_s) + 1


def gap_spans(time_s: np.ndarray) -> np.ndarray:
    """(n, 2): the start and the duration of each gap, from the last frame before it to the first after."""
    after = find_gaps(time_s)
    return np.column_stack([time_s[after - 1], time_s[after] - time_s[after - 1]])


def spans(time_s: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """(n, 2): the start and the duration of each run of marked frames. A gap ends a run."""
    gaps = find_gaps(time_s)
    starts, stops = runs(np.insert(marked, gaps, False))
    spaced_s = np.insert(time_s, gaps, np.nan)
    period_s = np.median(np.diff(time_s)) if len(time_s) > 1 else 0.0
    return np.column_stack([spaced_s[starts], spaced_s[stops - 1] - spaced_s[starts] + period_s])


def draw_trace(
    axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, *, joined: bool, label: str = ""
) -> None:
    """A line that breaks at gaps, with a dot for each sample that has no neighbour.

    A long trace is drawn as its range in each of many bins, which keeps every spike.
    """
    if not joined:
        axes.plot(x, y, ".", color=colour, markersize=3, label=label, rasterized=len(x) > _BINS)
        return
    gaps = find_gaps(x)
    if len(x) > 2 * _BINS:
        edges = np.linspace(0, len(x), _BINS, endpoint=False).astype(int)
        gaps = gaps[np.argsort(x[gaps - 1] - x[gaps])[:_BINS]]  # the longest
        edges = np.union1d(edges, gaps)
        y = np.column_stack([np.fmin.reduceat(y, edges), np.fmax.reduceat(y, edges)]).ravel()
        x = np.column_stack([x[edges], x[np.r_[edges[1:], len(x)] - 1]]).ravel()
        gaps, short = 2 * np.searchsorted(edges, gaps), 2
    else:
        short = 1
    x, y = np.insert(x, gaps, np.nan), np.insert(y, gaps, np.nan)
    starts, stops = runs(np.isfinite(y))
    lone = starts[stops - starts <= short]
    axes.plot(x, y, color=colour, linewidth=0.8, label=label)
    axes.plot(x[lone], y[lone], ".", color=colour, markersize=3)


def _shade(axes: Axes, parts: Sequence[PupilSeries]) -> list[Patch]:
    """Each series has a band of the panel's height to itself. Gives the legend's entries."""
    shown = {}
    for index, part in enumerate(parts):
        time_s = part.time_s
        kinds = spans(time_s, part.blink), spans(time_s, ~part.found & ~part.blink), gap_spans(time_s)
        band = 1 - (index + 1) / len(parts), 1 / len(parts)
        for (label, style), ranges in zip(_SPANS.items(), kinds, strict=True):
            if len(ranges):
                shown[label] = Patch(label=label, linewidth=0, **style)  # type: ignore[arg-type]
                axes.broken_barh(
                    ranges,  # type: ignore[arg-type]
                    band,
                    transform=axes.get_xaxis_transform(),
                    linewidth=0,
                    rasterized=len(ranges) > _BINS,
                    **style,
                )
    return list(shown.values())


def _mark(axes: Axes, x: np.ndarray, marks: Sequence[tuple[int, str]]) -> None:
    """Names stand above the panel. Those too close to be read apart share a place."""
    groups: list[tuple[float, list[str]]] = []
    for row, name in sorted(marks):
        axes.axvline(x[row], color=VERMILION, linewidth=0.6, linestyle=":")
        if groups and x[row] - groups[-1][0] < 0.022 * np.ptp(x) * len(groups[-1][1]):
            groups[-1][1].append(name)
        else:
            groups.append((x[row], [name]))
    for place, names in groups:
        axes.text(
            place,
            1.01,
            " ".join(names),
            transform=axes.get_xaxis_transform(),
            color=VERMILION,
            size=8,
            va="bottom",
            parse_math=False,
        )


def _checked_marks(marks: Sequence[tuple[int, str]], rows: int) -> list[tuple[int, str]]:
    try:
        pairs = [(row, name) for row, name in marks]
    except (TypeError, ValueError):
        raise InputError("`marks` must be pairs of a row's number and a name") from None
    return [(whole_number("marks", row, least=0, most=rows - 1), str(name)) for row, name in pairs]


def plot_pupils(pupils: PupilSeries, marks: Sequence[tuple[int, str]] = ()) -> Figure:
    """The pupil's size, position, confidence and visible share over time.

    Parameters
    ----------
    pupils : PupilSeries
        Each input and eye has its colour. Images without times are drawn in the table's order.
    marks : sequence of (int, str), optional
        Rows to point out, each with its name.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import isopter
    >>> truth = isopter.render_eyes(seconds=0.2, size_px=(64, 64)).truth
    >>> isopter.plot_pupils(truth, marks=[(6, "flash")]).savefig("pupils.png")
    """
    instance("pupils", pupils, PupilSeries, "find_pupils and read_pupils give one")
    marks = _checked_marks(marks, len(pupils))
    timed = len(pupils) > 0 and bool(np.isfinite(pupils.time_s).all())
    parts = pupils.split() if timed else _by_eye(pupils)
    size = pupils.size_column
    shown = {
        _SIZE_LABELS[size]: size,
        "x (px)": "center_x",
        "y (px)": "center_y",
        "Confidence": "confidence",
        "Visible": "visible",
        "Lid opening": "opening",
    }
    shown = {k: name for k, name in shown.items() if name == size or np.isfinite(pupils.column(name)).any()}
    heights = [3, *[1] * (len(shown) - 1)]
    figure = new_figure(10, 0.7 + 0.65 * sum(heights), layout="constrained")
    column = figure.subplots(len(shown), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for index, part in enumerate(parts):
        source, eye = part.table.select("source", "eye").row(0)
        name = ", ".join(filter(None, [source if timed and len(pupils.sources) > 1 else None, eye]))
        x = part.time_s if timed else np.arange(len(part), dtype=float)
        colour = TRACE_COLOURS[index % len(TRACE_COLOURS)]
        for axes, measure in zip(column, shown.values(), strict=True):
            draw_trace(
                axes,
                x,
                part.column(measure),
                colour,
                joined=timed,
                label=shorten(name, 30).replace("$", r"\$"),
            )
    for axes, (label, measure) in zip(column, shown.items(), strict=True):
        axes.set_ylabel(
            label, **({} if axes is column[0] else {"rotation": 0, "ha": "right", "va": "center"})
        )
        tidy(axes, 9)
        if measure in ("confidence", "visible"):
            axes.set_ylim(-0.05, 1.05)
        elif measure == "opening":
            axes.set_ylim(-0.05, max(1.05, axes.get_ylim()[1]))
    column[-1].set_xlabel("Time (s)" if timed else "Image, in the table's order")
    if not timed:
        column[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    _mark(column[0], pupils.time_s if timed else np.arange(len(pupils)), marks)
    lines = column[0].get_legend_handles_labels()[0] if 1 < len(parts) <= len(TRACE_COLOURS) else []
    if entries := lines + (_shade(column[0], parts) if timed else []):
        figure.legend(handles=entries, loc="outside upper right", ncols=min(len(entries), 5), frameon=False)
    return figure


def _by_eye(pupils: PupilSeries) -> list[PupilSeries]:
    return [PupilSeries(part) for part in pupils.table.partition_by("eye")]


def _closed(contours: Contours) -> list[np.ndarray]:
    points = contours.points(128)
    return list(np.hstack([points, points[:, :1]]))


def plot_contours(contours: Contours, image: np.ndarray | None = None) -> Figure:
    """The outlines in the frame's pixels, coloured in their order. Of many, 200 are drawn, evenly spread.

    Parameters
    ----------
    contours : Contours
    image : numpy.ndarray, optional
        A grey or RGB frame to draw them on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import isopter
    >>> eyes = isopter.render_eyes(seconds=0.2, size_px=(64, 64))
    >>> isopter.plot_contours(eyes.truth.contours, eyes.images[0]).savefig("contours.png")
    """
    instance("contours", contours, Contours)
    figure = new_figure(5.5, 4.5, layout="constrained")
    axes = figure.subplots()
    if image is not None:
        pixels = array("image", image, "height", "width", *[3] * (getattr(image, "ndim", 2) == 3))
        axes.imshow(image if pixels.ndim == 3 else pixels, cmap="gray")
    rows = np.flatnonzero(contours.found)
    if len(rows) > _MOST_CONTOURS:
        rows = rows[np.linspace(0, len(rows) - 1, _MOST_CONTOURS).astype(int)]
    order = ScalarMappable(Normalize(0, max(len(contours) - 1, 1)), "viridis")
    colours = order.to_rgba(rows) if len(contours) > 1 else TRACE_COLOURS[1]
    axes.add_collection(LineCollection(_closed(contours[rows]), colors=colours, linewidths=1))
    if len(contours) > 1:
        figure.colorbar(order, ax=axes, label="Row", ticks=MaxNLocator(integer=True))
    if image is None:
        axes.autoscale_view()
        axes.invert_yaxis()
    axes.set(aspect="equal", xlabel="x (px)", ylabel="y (px)")
    return figure


def plot_frames(images: np.ndarray, contours: Contours) -> Figure:
    """Up to 12 images, evenly spread, each with its contour."""
    rows = np.unique(np.linspace(0, len(images) - 1, _MOST_FRAMES).astype(int))
    figure, all_axes = panels(len(rows), (1.6, 1.6 * images.shape[1] / images.shape[2]), columns=6)
    for axes, row in zip(all_axes, rows, strict=True):
        axes.imshow(images[row], cmap="gray", vmin=0, vmax=255)
        axes.add_collection(
            LineCollection(_closed(contours[row]), colors="#00ff80", linewidths=0.8), autolim=False
        )
        axes.set_axis_off()
    return figure


def plot_scores(scores: "pl.DataFrame") -> Figure:
    """IoU and boundary error against the true diameter. The same error costs a small pupil more."""
    figure = new_figure(9, 3.4, layout="constrained")
    diameter = np.sqrt(4 / np.pi * scores["true_area"].to_numpy())
    for axes, (name, label) in zip(figure.subplots(1, 2), _SCORE_LABELS.items(), strict=True):
        axes.plot(diameter, scores[name].to_numpy(), ".", color=BLUE, markersize=4)
        axes.set(xlabel="True diameter (px)", ylabel=label)
        tidy(axes, 9)
    return figure
