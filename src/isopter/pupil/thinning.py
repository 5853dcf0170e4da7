"""Segment every Kth frame of a stream, and interpolate the contours between."""

from collections.abc import Sequence

import numpy as np

from isopter.contour.fourier import Contours
from isopter.contour.interpolation import interpolate
from isopter.gaze.sampling import GAP_PERIODS
from isopter.pupil.detector import PupilDetector
from isopter.pupil.frames import as_frames, pixels
from isopter.pupil.profile import EyeProfile
from isopter.pupil.search import pick

_PROBES = 16  # on each ring
_RINGS = np.array([0.6, 1.4])  # inside and outside the contour, as shares of its size
_CHANGE = 0.5  # of the contrast across the pupil's edge
_MOST_CHANGED = 0.2  # of the probes; glints and lashes cross a few
_LID_MOVEMENT = 0.2  # a change in ``visible``


def _probe(frames: Sequence[np.ndarray], contours: Contours) -> np.ndarray:
    """(n, ring, probe) grey levels on either side of each contour."""
    centre = contours.coefficients[:, None, None, :2]
    places = centre + _RINGS[:, None, None] * (contours.points(_PROBES)[:, None] - centre)
    limits = np.array([frame.shape[::-1] for frame in frames])[:, None, None] - 1
    places = np.clip(np.nan_to_num(places), 0, limits).round().astype(int)
    return np.array([frame[at[..., 1], at[..., 0]] for frame, at in zip(frames, places, strict=True)], float)


def track_every(
    detector: PupilDetector,
    eye: EyeProfile | None,
    frames: Sequence[np.ndarray],
    time_s: np.ndarray,
    every: int,
) -> tuple[Contours, np.ndarray]:
    """The contours of consecutive frames, and which are interpolated. The first and the last never are.

    A blink can lie wholly between two segmented frames, so each skipped frame is probed: it must be
    dark and bright where the interpolated contour says so. A stretch with a frame that is not, with
    a gap in time, or with no pupil at one end is segmented frame by frame instead.
    """
    number = np.arange(len(frames))
    key = (number % every == 0) | (number == number[-1])
    if key.all():
        return detector.track(frames, eye), ~key
    keys = np.flatnonzero(key)
    step_s = np.diff(number if np.isnan(time_s).any() else time_s)
    period_s = np.median(step_s[step_s > 0]) if (step_s > 0).any() else np.inf
    gap = ~((step_s > 0) & (step_s <= GAP_PERIODS * period_s))
    clock = np.r_[0, np.cumsum(np.where(gap, 1.0, step_s))]  # increasing, whatever the timestamps do
    contours = interpolate(detector.track(pick(frames, keys), eye), clock[key], clock)

    stretch = np.cumsum(key) - 1
    start, stop = keys[stretch], keys[np.minimum(stretch + 1, len(keys) - 1)]
    share = ((clock - clock[start]) / np.maximum(clock[stop] - clock[start], 1e-12))[:, None, None]
    levels = _probe([pixels(frame) for frame in as_frames(frames)], contours)
    expected = (1 - share) * levels[start] + share * levels[stop]
    contrast = np.abs(np.diff(np.median(expected, axis=2), axis=1))[:, :, None]
    changed = (np.abs(levels - expected) >= _CHANGE * contrast).mean(axis=(1, 2)) > _MOST_CHANGED
    lid_moves = np.abs(contours.visible[stop] - contours.visible[start]) > _LID_MOVEMENT
    doubtful = (~key & (changed | lid_moves | ~contours.found)) | np.r_[gap, False]

    redo = (~key & np.isin(stretch, stretch[doubtful])) | (key & ~contours.found)
    if redo.any():
        again = detector.track(pick(frames, np.flatnonzero(redo)), eye)
        contours = Contours.concatenate([contours, again])[
            np.where(redo, len(frames) + np.cumsum(redo) - 1, number)
        ]
    return contours, ~key & ~redo
