"""Two eyes in one frame, open or shut, and the head's movement that carries both."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isopter.pupil.locate import eye_places
from isopter.pupil.model import Model
from isopter.pupil.overview import SIDE_PX
from isopter.pupil.profile import EyeProfile, between
from isopter.pupil.search import nearest, pick

_RADIUS_PX = 2.5  # of a pupil in the locator's view
_WIDEST_PX = 256
_EVERY = 16  # frames
_STEPS = 3  # of the head's shift, in the distance between the eyes
_LIKE_DISTANCE = 2  # the most that the head's coming or going changes that distance by


def pairs_in(model: Model, frames: Sequence[np.ndarray], radius_px: float) -> np.ndarray:
    """(frames, 2, 2): roughly where two eyes with such pupils are, in no order. NaN if two are not seen."""
    fitting_px = _RADIUS_PX * np.prod(frames[0].shape) ** 0.5 / radius_px
    side_px = int(np.clip(fitting_px // 16 * 16, SIDE_PX, _WIDEST_PX))
    return eye_places(model.eye_finder, frames, side_px, radius_px)


def _way(eye: EyeProfile) -> tuple[int, float]:
    """The axis along which the other eye lies, and how far along it."""
    way = np.subtract(eye.other_px or eye.center_px, eye.center_px)
    return (axis := int(abs(way).argmax())), float(way[axis])


def _shifts_seen(model: Model, eye: EyeProfile, frames: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    shifts, (axis, way) = np.full(len(rows), np.nan), _way(eye)
    if (alike := np.array([frames[row].shape == eye.frame_shape for row in rows], bool)).any():
        along = pairs_in(model, pick(frames, rows[alike]), eye.diameter_px / 2)[:, :, axis]
        scale = np.ptp(along, axis=1) / abs(way)
        along[(scale > _LIKE_DISTANCE) | (scale < 1 / _LIKE_DISTANCE)] = np.nan
        step_px = abs(way) / _STEPS
        shifts[alike] = np.round((along.mean(axis=1) - eye.center_px[axis] - way / 2) / step_px) * step_px
    return shifts.round()


def head_shifts(model: Model, eye: EyeProfile, frames: Sequence[np.ndarray], before: int = 0) -> np.ndarray:
    """For each frame, how many pixels both eyes have moved along the line between them, in coarse steps.

    ``before`` stands if no frame shows both eyes.
    """
    shifts, rows = np.full(len(frames), np.nan), np.arange(len(frames))
    if eye.other_px is not None:
        sampled = np.union1d(rows[::_EVERY], rows[-1:])
        shifts[sampled] = _shifts_seen(model, eye, frames, sampled)
    if not len(known := rows[np.isfinite(shifts)]):
        return np.full(len(frames), before)
    moving = np.r_[False, np.diff(shifts[known]) != 0, False][np.searchsorted(known, rows)]
    rest = rows[moving & np.isnan(shifts)]
    shifts[rest] = _shifts_seen(model, eye, frames, rest)
    known = rows[np.isfinite(shifts)]
    return shifts[known[nearest(known, rows)]].astype(int)


def shifted(eye: EyeProfile, shift_px: int) -> EyeProfile:
    """With the cut between the eyes moved as the head has."""
    if not shift_px:
        return eye
    (axis, way), (x, y) = _way(eye), eye.center_px
    whole = eye.frame_shape[1 - axis]
    cut = int(np.clip(eye.center_px[axis] + way / 2 + shift_px, 1, whole - 1))
    moved = replace(eye, center_px=(x, y + shift_px) if axis else (x + shift_px, y))
    return between(moved, axis, *((0, cut) if way > 0 else (cut, whole)))
