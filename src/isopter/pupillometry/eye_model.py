"""The pupil's size in millimetres and the eye's axis, from contours seen by a calibrated camera."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from isopter import checks
from isopter.contour.fourier import Contours
from isopter.errors import InputError
from isopter.pupillometry.eye_fit import Fit, Views, aim, fit_center, possible_tilt, turn
from isopter.pupillometry.optics import PUPIL_MM, square
from isopter.pupillometry.outlines import open_edges
from isopter.view import View

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

LEAST_FRAMES = 20
LEAST_TURN_DEG = (
    2.5,
    1.0,
)  # RMS about the mean direction. With a known distance, only to tell left from right
MOST_SCALE_ERROR = 0.1
_MOST_FITTED = 40_000  # frames, spread evenly. All are then measured
_CHUNK = 2048
# What is flatter than 1 to 2 in the pupil's own plane, or than 3 to 4 where no lid explains it, is no pupil.
_MOST_STRETCH = 0.6
_SQUASHED_SD = 5.0


class TooLittleMovement(InputError):
    """The contours do not fix the eye's distance from the camera, and so not the scale."""


@dataclass(frozen=True, eq=False, repr=False)
class EyeModel(View):
    """One eye in three dimensions, frame by frame. Rows with no pupil are NaN.

    Vectors are in the camera's frame: x right, y down, z away from the camera.

    Attributes
    ----------
    diameter_mm : (n,) array
        Of the real pupil. The entrance pupil, which a ruler or a pupillometer measures, is 10% larger.
    axis : (n, 3) array
        Unit vectors out of the eye along its optical axis.
    center_mm : (n, 3) array
        The centre of rotation, which moves when the headset slips.
    scale_error : float
        The standard error that the fit leaves in every diameter, as a share. A real eye's departure from
        the model's radius comes on top of it.
    slips : (m,) array
        The rows at which the centre jumps or changes its drift.
    """

    diameter_mm: np.ndarray
    axis: np.ndarray
    center_mm: np.ndarray
    scale_error: float
    slips: np.ndarray

    def _facts(self) -> Mapping[str, object]:
        return {
            "frames": len(self.axis),
            "median diameter_mm": float(np.nanmedian(self.diameter_mm)),
            "distance_mm": float(np.nanmedian(np.linalg.norm(self.center_mm, axis=1))),
            "scale_error": f"{self.scale_error:.1%}",
            "slips": len(self.slips),
        }

    def to_table(self) -> "pl.DataFrame":
        """A row for each frame: ``diameter_mm``, ``axis_x`` to ``axis_z``, and ``center_x_mm`` to z."""
        import polars as pl

        axis = {f"axis_{name}": values for name, values in zip("xyz", self.axis.T, strict=True)}
        center = {f"center_{name}_mm": values for name, values in zip("xyz", self.center_mm.T, strict=True)}
        return pl.DataFrame({"diameter_mm": self.diameter_mm, **axis, **center}, nan_to_null=True)

    def plot(self) -> "Figure":
        """The diameter, the axis and the slip of the centre, against the frame."""
        from isopter.plot.eye_model import plot_eye_model

        return plot_eye_model(self)


@dataclass(frozen=True)
class _Camera:
    focal_px: np.ndarray
    principal_px: np.ndarray
    distortion: np.ndarray | None

    def views(self, contours: Contours) -> tuple[Views, np.ndarray]:
        """The views, and the share of each pupil's radius that a lid cuts off or hides."""
        points, cut = open_edges(contours)
        (x0, y0), (fx, fy) = self.principal_px, self.focal_px
        points = (points.real - x0) / fx + 1j * ((points.imag - y0) / fy)
        if self.distortion is not None:
            import cv2

            ideal = cv2.undistortPoints(points.view(float).reshape(-1, 1, 2), np.eye(3), self.distortion)
            points = ideal.astype(float).view(complex).reshape(points.shape)
        return Views.of(points), cut + np.nan_to_num(1 - contours.visible)


def _camera(focal_px: ArrayLike, principal_px: ArrayLike, distortion: ArrayLike | None) -> _Camera:
    pair = checks.array("focal_px", focal_px, 2) if np.ndim(focal_px) else [focal_px] * 2
    focal = np.array([checks.number("focal_px", value, above=0) for value in pair])
    principal = [
        checks.number("principal_px", value) for value in checks.array("principal_px", principal_px, 2)
    ]
    if distortion is not None:
        distortion = checks.array("distortion", distortion, "k")
        if len(distortion) not in (4, 5, 8, 12, 14) or not np.isfinite(distortion).all():
            raise InputError("`distortion` must be OpenCV's 4, 5, 8, 12 or 14 coefficients")
    return _Camera(focal, np.array(principal), distortion)


def _progress(time_s: ArrayLike | None, count: int) -> np.ndarray:
    """Time from −1 to 1."""
    time = np.arange(count, dtype=float) if time_s is None else checks.array("time_s", time_s, count)
    if not (np.diff(time) > 0).all():
        raise InputError("`time_s` must increase from row to row: give the frames of one eye, in order")
    return 2 * (time - time[0]) / (time[-1] - time[0]) - 1


def _refuse(cause: str) -> TooLittleMovement:
    return TooLittleMovement(
        f"the eye has not turned enough to fix its 3-D model: {cause}. Record a few seconds of looking "
        "around by 15° or more, or give `mm_per_px` for a camera at a fixed distance"
    )


def _measure(
    views: Views, hidden: np.ndarray, center_mm: np.ndarray, fit: Fit
) -> tuple[np.ndarray, np.ndarray]:
    """Diameters (n,) and axes (n, 3)."""
    tilt, radius, stretch = aim(views, center_mm)
    stretch = stretch - fit.path.own_stretch
    # An ellipse that was drawn under a lid is far flatter than noise makes it, and keeps its width and its
    # lower edge.
    flat = np.clip(abs(stretch) / (_SQUASHED_SD * fit.stretch_sd) - 1, 0, 1) * (hidden == 0)
    wide, high = np.sqrt(1 + np.outer([1, -1], flat * np.minimum(abs(stretch), _MOST_STRETCH))) * radius
    across = 1j * np.sqrt(stretch / (abs(stretch) + 1e-12))  # the minor axis, downwards
    tilt = possible_tilt(tilt - np.where(stretch.real > 0, (wide - high) * across, 0) / PUPIL_MM)
    lateral, depth = turn(tilt, -np.sqrt(1 - square(tilt)), views.toward)
    real = np.where(abs(stretch) < np.where(stretch.real > 0, 1, 0.5) * _MOST_STRETCH + 4 * hidden, 1, np.nan)
    return 2 * wide * real, (np.array([lateral.real, lateral.imag, depth]) * real).T


def fit_eye_model(
    contours: Contours,
    *,
    focal_px: ArrayLike,
    principal_px: ArrayLike,
    distortion: ArrayLike | None = None,
    time_s: ArrayLike | None = None,
    distance_mm: ArrayLike | None = None,
) -> EyeModel:
    """Fit Le Grand's eye, with its refracting cornea, to the contours of one pupil.

    The way in which the pupil narrows as it moves gives the eye's centre and its distance, and so the scale.
    The centre may jump and drift as a headset slips. A contour that a lid cuts is completed from its open
    edge.

    Parameters
    ----------
    contours : Contours
        Of one eye, in order of time. Rows with no pupil are skipped.
    focal_px : float or (fx, fy)
        The camera's focal length.
    principal_px : (x, y)
        Where the camera's axis meets the image, usually its middle.
    distortion : array, optional
        The lens's distortion, as OpenCV's coefficients.
    time_s : (n,) array, optional
        The frames' times, where they are uneven.
    distance_mm : (mean, sd), optional
        What is already known of the distance from the camera to the eye's centre of rotation. It sets the
        scale where the eye turns too little.

    Returns
    -------
    EyeModel
        With ``diameter_mm`` (n,) and ``axis`` (n, 3).

    Raises
    ------
    InputError
        When the eye has turned too little to fix the scale to 10%.

    Examples
    --------
    >>> import isopter, numpy as np
    >>> from isopter.simulate.eyes.cornea import pupil_points
    >>> turns = np.random.default_rng(0).uniform(-0.4, 0.4, (100, 2))
    >>> axis = np.column_stack([turns, -np.sqrt(1 - (turns**2).sum(axis=1))])
    >>> points = pupil_points((0, 2, 35), axis, diameter_mm=4.0) * 280 + (160, 120)
    >>> contours = isopter.Contours.from_points(points)
    >>> eye = isopter.fit_eye_model(contours, focal_px=280, principal_px=(160, 120))
    >>> eye.diameter_mm[:3].round(1)
    array([4., 4., 4.])
    """
    checks.instance("contours", contours, Contours, "make them with Contours.from_points")
    camera = _camera(focal_px, principal_px, distortion)
    known = None
    if distance_mm is not None:
        mean, sd = checks.array("distance_mm", distance_mm, 2)
        known = checks.number("distance_mm", mean, least=15), checks.number("distance_mm", sd, above=0)
    with np.errstate(all="ignore"):
        rows = np.flatnonzero(contours.area > 0)
        if len(rows) < LEAST_FRAMES:
            raise _refuse(f"only {len(rows)} frames show a pupil, and {LEAST_FRAMES} are needed")
        time = _progress(time_s, len(contours))
        fitted = rows[:: -(-len(rows) // _MOST_FITTED)]
        sample = camera.views(contours[fitted])
        fit = fit_center(*sample, time[fitted], known)
        if not fit.turn_deg >= (least_deg := LEAST_TURN_DEG[bool(known)]):
            raise _refuse(f"it turns by about {fit.turn_deg:.1f}° RMS, and {least_deg:g}° are needed")
        if not fit.scale_error <= MOST_SCALE_ERROR:
            raise _refuse(f"its distance from the camera is uncertain by over {MOST_SCALE_ERROR:.0%}")
        path = fit.path._replace(first=fitted[fit.path.first])
        diameter_mm, (axis, center_mm) = np.full(len(time), np.nan), np.full((2, len(time), 3), np.nan)
        for first in range(0, len(rows), _CHUNK):
            chunk = rows[first : first + _CHUNK]
            views, hidden = sample if len(chunk) == len(rows) else camera.views(contours[chunk])
            center = path.at(chunk, time[chunk])
            diameter_mm[chunk], axis[chunk] = _measure(views, hidden, center, fit)
            center_mm[chunk] = center.T
    return EyeModel(diameter_mm, axis, center_mm, fit.scale_error, path.first[1:])
