"""Pupils over time: the rows of a pupil table, one for each frame and eye."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from isopter.checks import instance
from isopter.contour.fourier import MODES, Contours, coefficient_names
from isopter.data.recording import Eye
from isopter.errors import InputError
from isopter.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GEOMETRY = ("center_x", "center_y", "area", "diameter", "major", "minor", "angle_deg", "irregularity")
AXIS = ("axis_x", "axis_y", "axis_z")
COLUMNS = (
    *("source", "frame", "time_s", "eye", "confidence", "interpolated"),
    *_GEOMETRY,
    *("visible", "opening", "blink", "diameter_mm"),
    *AXIS,
    *coefficient_names(),
)
DECIMALS = 4
_LISTED = 5


def rounded(values: np.ndarray) -> np.ndarray:
    """As a table holds them, so that a file and a value in memory agree to the last digit."""
    return np.asarray(values, float).round(DECIMALS) + 0.0


@dataclass(frozen=True, eq=False, repr=False)
class PupilSeries(View):
    """The pupil in each frame of a video, or in each of a set of images.

    `find_pupils` and `read_pupils` give one. Each array has one entry for each row of the pupil table, so
    with two eyes or several inputs take one with `select`, or each in turn with `split`. What is unknown is
    NaN. Positions are in pixels: x right, y down, (0, 0) the centre of the top-left pixel.

    Attributes
    ----------
    table : polars.DataFrame
        The pupil table.
    notes : tuple of str
        What was wrong with the input, such as a video that is cut off.

    Examples
    --------
    >>> import isopter
    >>> import numpy as np
    >>> circles = np.array([[50, 40, radius, 0, 0, radius] for radius in (10.0, 11.0, np.nan)])
    >>> contours = isopter.Contours.exact(circles)
    >>> pupils = isopter.PupilSeries.from_contours(contours, time_s=[0.0, 0.1, 0.2], eye="left")
    >>> pupils.size, pupils.size_unit
    (array([20., 22., nan]), 'px')
    """

    table: pl.DataFrame
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.table, pl.DataFrame) or not {"source", "eye"} <= {*self.table.columns}:
            raise InputError("make a PupilSeries with read_pupils, find_pupils or PupilSeries.from_contours")

    @classmethod
    def from_contours(
        cls,
        contours: Contours,
        *,
        time_s: np.ndarray | Sequence[float] | None = None,
        eye: str | Sequence[str | None] | None = None,
        source: str | Sequence[str] | None = None,
        frame: np.ndarray | Sequence[int] | None = None,
        interpolated: np.ndarray | bool = False,
    ) -> "PupilSeries":
        """Give contours their times and labels. Each keyword is one value, or one for each contour.

        Parameters
        ----------
        contours : Contours
            From `PupilDetector`, or from `Contours.from_points`.
        time_s : array_like, optional
            When each frame was taken.
        eye : {'left', 'right'}, optional
        source : str, optional
            The name of the video or image.
        frame : array_like, optional
            Frame numbers. By default they count from 0.
        interpolated : array_like of bool, optional

        Returns
        -------
        PupilSeries
        """
        count = len(instance("contours", contours, Contours))

        def each(name: str, value: object, kind: type) -> np.ndarray:
            try:
                return np.broadcast_to(np.asarray(np.nan if value is None else value, kind), count)
            except (TypeError, ValueError) as error:
                raise InputError(f"`{name}` must be one number, or {count}: one for each contour") from error

        def labels(name: str, value: str | Sequence[str | None] | None) -> pl.Series:
            listed = [value] * count if isinstance(value, str | None) else list(value)
            if len(listed) != count:
                raise InputError(f"`{name}` must be one name, or {count}: one for each contour")
            return pl.Series(listed, dtype=pl.String)

        lacking = max(2 + 4 * MODES - contours.coefficients.shape[1], 0)
        measures = replace(
            contours, coefficients=np.pad(contours.coefficients, [(0, 0), (0, lacking)])
        ).columns()
        columns = {
            "source": labels("source", source),
            "frame": each("frame", np.arange(count) if frame is None else frame, np.int64),
            "time_s": each("time_s", time_s, float).round(9),
            "eye": labels("eye", eye),
            "confidence": rounded(measures.pop("confidence")),
            "interpolated": each("interpolated", interpolated, np.int64),
            **dict(
                zip(
                    measures,
                    np.where(contours.found, rounded(np.array([*measures.values()])), np.nan),
                    strict=True,
                )
            ),
            "opening": rounded(contours.opening),  # known also where there is no pupil
            "blink": contours.blink.astype(np.int64),
        }
        return cls(pl.DataFrame(columns, nan_to_null=True))

    def __len__(self) -> int:
        return self.table.height

    def __getitem__(self, rows: slice | np.ndarray) -> "PupilSeries":
        return replace(self, table=self.table[np.atleast_1d(np.arange(len(self))[rows])])

    def column(self, name: str) -> np.ndarray:
        """A column of numbers as floats: NaN where it is empty, and throughout if the table lacks it."""
        if name not in self.table.columns:
            return np.full(len(self), np.nan)
        return self.table[name].cast(pl.Float64).to_numpy()

    def _columns(self, names: Sequence[str]) -> np.ndarray:
        return np.column_stack([self.column(name) for name in names])

    @property
    def time_s(self) -> np.ndarray:
        return self.column("time_s")

    @property
    def center(self) -> np.ndarray:
        """(n, 2), the centroid."""
        return self._columns(["center_x", "center_y"])

    @property
    def found(self) -> np.ndarray:
        """Whether the row has a pupil."""
        return np.isfinite(self._columns(["center_x", "diameter", "major", "diameter_mm", "x0"])).any(axis=1)

    @property
    def diameter(self) -> np.ndarray:
        """Of the circle with the contour's area, in pixels. It shrinks as the eye turns from the camera."""
        return self.column("diameter")

    @property
    def major(self) -> np.ndarray:
        """The long axis in pixels, which foreshortening leaves nearly as it is."""
        return self.column("major")

    @property
    def diameter_mm(self) -> np.ndarray:
        """NaN throughout where no scale was given."""
        return self.column("diameter_mm")

    @property
    def axis(self) -> np.ndarray:
        """(n, 3) unit vectors out of the eye: x right, y down, z away from the camera. Needs an eye model."""
        return self._columns(AXIS)

    @property
    def confidence(self) -> np.ndarray:
        return self.column("confidence")

    @property
    def visible(self) -> np.ndarray:
        """The share of the pupil that the lids leave open."""
        return self.column("visible")

    @property
    def opening(self) -> np.ndarray:
        """The gap between the lids, in diameters of the iris: 0 when shut."""
        return self.column("opening")

    @property
    def blink(self) -> np.ndarray:
        """Whether the lids are closing, shut or opening. False where the table does not say."""
        return self.column("blink") == 1

    @property
    def size_column(self) -> str:
        """The best measure of size that the table has."""
        known = (name for name in ("diameter_mm", "major") if np.isfinite(self.column(name)).any())
        return next(known, "major" if "major" in self.table.columns else "diameter")

    @property
    def size(self) -> np.ndarray:
        """The diameter, corrected for foreshortening: ``diameter_mm`` with a scale, and else ``major``."""
        return self.column(self.size_column)

    @property
    def size_unit(self) -> Literal["mm", "px"]:
        return "mm" if self.size_column == "diameter_mm" else "px"

    @cached_property
    def contours(self) -> Contours:
        """The outlines, from the table's coefficients."""
        return Contours(
            self._columns(coefficient_names()), self.confidence, self.visible, self.opening, self.blink
        )

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the inputs, in order."""
        return self._labels("source")

    @property
    def eyes(self) -> tuple[str, ...]:
        """The eyes that are named, in order."""
        return self._labels("eye")

    @property
    def eye(self) -> Eye | None:
        """The eye of every row. None if it is unknown, or if there are two."""
        sides: dict[tuple[str, ...], Eye] = {("left",): "left", ("right",): "right"}
        return sides.get(self.eyes)

    def _labels(self, column: str) -> tuple[str, ...]:
        return tuple(self.table[column].drop_nulls().unique(maintain_order=True))

    def select(self, *, eye: str | None = None, source: str | None = None) -> "PupilSeries":
        """One eye of one input. Where the series holds several, they must be chosen among.

        Parameters
        ----------
        eye : {'left', 'right'}, optional
            Rows that name no eye are taken to be of this one.
        source : str, optional
            One of `sources`.

        Returns
        -------
        PupilSeries
        """
        return self._choose("source", source)._choose("eye", eye)

    def _choose(self, column: str, wanted: str | None) -> "PupilSeries":
        present = self._labels(column)
        if wanted is None and len(present) > 1:
            raise InputError(f"the pupil table holds {_listed(present)}; choose one with `{column}`")
        if wanted is None or not present:
            return self
        if wanted not in present:
            raise InputError(f"the pupil table's column {column} holds {_listed(present)}, not {wanted}")
        return replace(self, table=self.table.filter(pl.col(column) == wanted))

    def split(self) -> list["PupilSeries"]:
        """One series for each input and eye, in order."""
        return [replace(self, table=part) for part in self.table.partition_by("source", "eye")]

    def to_table(self) -> pl.DataFrame:
        """The pupil table, as ``isopter pupil`` writes it."""
        return self.table.select(pl.exclude("^_.*$"))

    def plot(self) -> "Figure":
        """Size, position and confidence over time, with blinks and gaps marked."""
        from isopter.plot.pupil import plot_pupils

        return plot_pupils(self)

    def _facts(self) -> dict[str, str]:
        facts = {"source": _listed(self.sources), "eye": _listed(self.eyes), "rows": f"{len(self):,}"}
        if np.isfinite(self.time_s).any():
            facts["duration"] = f"{np.nanmax(self.time_s) - np.nanmin(self.time_s):.1f} s"
        if len(self):
            facts["found"] = f"{self.found.mean():.1%}"
        if np.isfinite(self.size).any():
            facts["median size"] = f"{np.nanmedian(self.size):.2f} {self.size_unit}"
        return {name: value for name, value in facts.items() if value}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", ..." if len(names) > _LISTED else "")
