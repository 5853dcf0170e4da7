"""Measure a plain pupil by comparing its edge with that of a frame which the refiner outlined.

That takes a sixth of the refiner's time. It serves only between two outlined frames, and only where the edge
is still the same picture, a little displaced. The two outlines say where to look, and not what is found.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from isopter.pupil import rays
from isopter.pupil.findings import Findings, departure, series_along
from isopter.pupil.frames import pixels

_PLAIN = 0.975  # the confidence of both outlines
_APART = 0.3  # their departure, at most
_LID_MOVEMENT = 0.1  # their difference in ``visible`` or ``opening``, at most
_LEAST_RADIUS_PX = 4
_FURTHEST = 0.12  # in radii, that an edge may lie from where it was looked for
_CLOSURE = 0.02  # in radii, RMS: by how much the comparison may miss the second outline
_MISFIT = 0.1  # of the contrast, RMS: the difference between the pictures that a move may leave unexplained
_CHANGED = 0.3  # the same on one ray, such as a glint crosses
_MOST_CHANGED = 4  # rays
_FADED = 0.5  # of the first frame's contrast

_WIDEST = 8  # usual radii across a patch; OpenCV samples no image of over 32,767 rows
_STEP = 0.08  # in radii
_OFFSETS = (np.arange(10, dtype=np.float32) - 4.5) * _STEP  # from the edge, along each ray
_BELL = 0.09  # in radii
_WINDOW = np.exp(-0.5 * (_OFFSETS / _BELL) ** 2)
_RISE = _WINDOW * _OFFSETS / _BELL**2  # by parts, this sums a slope under the window
_MEAN = np.full(len(_OFFSETS), 1 / len(_OFFSETS), np.float32)
_GRADIENT = np.array(np.gradient(np.eye(len(_OFFSETS)), _STEP, axis=0), np.float32)
_LEVELS = np.array([_OFFSETS < -3 * _STEP, _OFFSETS > 3 * _STEP], np.float32) / 2  # inside and outside


def _band(findings: Findings) -> np.ndarray:
    """(n, 2, points): x and y across each contour, on both rays of each pair."""
    radii = findings.radii()[:, None, None, None] + _OFFSETS[:, None]
    local = (rays.PAIR_DIRECTIONS[:, :, None] * radii).reshape(len(findings), 2, -1)
    return findings.ellipses[:, :, :2] @ local + findings.ellipses[:, :, 2:]


def _sample(
    frames: Sequence[np.ndarray], rows: np.ndarray, shares: np.ndarray, first: Findings, last: Findings
) -> np.ndarray:
    """(stretches, frames, offsets, rays) grey levels, from a band that glides from one contour to the other.

    The patches of all the frames are stacked into one tall image, so that one call samples them all.
    """
    ends = np.stack([_band(first), _band(last)], axis=2)
    low, limits = ends.min(axis=(2, 3)), np.array(frames[0].shape[::-1])
    extent = (ends.max(axis=(2, 3)) - low).max(axis=0).astype(int)
    shrink = rays.shrinkage(max(float(np.median(first.radius_px())), extent.max() / _WIDEST))
    cells = np.minimum(extent // shrink + 4, limits // shrink)
    corners = np.clip(low.astype(int) - shrink, 0, limits - cells * shrink)
    width, height = (cells * shrink).tolist()
    patches = [
        pixels(frames[row][y : y + height, x : x + width])
        for (x, y), stretch in zip(corners.tolist(), rows.tolist(), strict=True)
        for row in stretch
    ]
    ends = (ends - corners[:, :, None, None] - (shrink - 1) / 2) / shrink
    ends = ends.clip(0, cells[:, None, None] - 1).astype(np.float32)
    x, y = (np.stack([1 - shares, shares], 2, dtype=np.float32) @ ends.swapaxes(0, 1)).reshape(
        2, rows.size, -1
    )
    y += np.arange(rows.size, dtype=np.float32)[:, None] * int(cells[1])
    samples = cv2.remap(rays.shrunk(np.concatenate(patches), shrink), x, y, cv2.INTER_LINEAR)
    pairs = samples.reshape(*rows.shape, 2, len(_OFFSETS), rays.RAYS)
    return pairs[:, :, 0] + pairs[:, :, 1]


def _moves(bands: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much further out each ray's edge lies than in the first frame, and whether nothing else differs."""
    share = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)[:, None]
    inside, outside = np.moveaxis((bands @ share[..., None])[..., 0] @ _LEVELS.T, 2, 0)[..., None, None]
    contrast = outside - inside + np.float32(1e-3)
    bands -= inside
    bands *= 1 / contrast  # so that a change of light is no move
    change, total = bands[:, :1] - bands, bands[:, :1] + bands
    slope, rise = (_GRADIENT / 2) @ total, (_RISE / 2) @ total
    moves = (_WINDOW @ change) / np.maximum(rise, 0.3 * abs(np.vecdot(rise, share))[..., None] + 1e-3)
    change -= moves[:, :, None] * slope
    misfit = _MEAN @ np.square(change, out=change)
    alike = (np.vecdot(misfit, share) < _MISFIT**2) & ((misfit > _CHANGED**2).sum(axis=2) <= _MOST_CHANGED)
    return moves, alike & (contrast / contrast[:, :1] > _FADED)[:, :, 0, 0]


def measure_between(frames: Sequence[np.ndarray], outlined: np.ndarray, findings: Findings) -> np.ndarray:
    """Fill in what rows it can between the ``outlined`` ones, and return those."""
    ends = findings.take(outlined)
    ellipses = ends.fitted_ellipses()
    plain = (ends.confidence >= _PLAIN) & (ends.radius_px() >= _LEAST_RADIUS_PX) & (ends.weights[:, 0] > 0)
    lids_move = np.fmax(abs(np.diff(ends.visible)), abs(np.diff(ends.opening))) > _LID_MOVEMENT
    steady = plain[:-1] & plain[1:] & ~lids_move & (departure(ellipses[:-1], ellipses[1:]) < _APART)
    starts, stops = outlined[:-1][steady, None], outlined[1:][steady, None]
    if not steady.any():
        return outlined[:0]
    rows = np.minimum(starts + np.arange((stops - starts).max() + 1), stops)
    shares = (rows - starts) / (stops - starts)
    first, last = findings.take(starts[:, 0]), findings.take(stops[:, 0])
    glided = first.ellipses.copy()
    glided[:, :, 2] += np.diff(ellipses[:, :, 2], axis=0)[steady]
    last.series[:], last.ellipses[:] = series_along(glided, [last]), glided

    moves, alike = _moves(_sample(frames, rows, shares, first, last), first.weights)
    normal = rays.normal_matrix(first.weights, first.stiffness)
    change = np.linalg.solve(normal, rays.BASIS.T @ (moves * first.weights[:, None]).mT).mT
    radial = change @ rays.BASIS.T
    alike &= abs(radial).max(axis=2) < _FURTHEST
    # In the last frame nothing should be found to differ. What little does is spread over the stretch.
    closes = alike[:, -1] & (np.mean(radial[:, -1] ** 2, axis=1) < _CLOSURE**2)
    stretch, step = np.nonzero(alike & closes[:, None] & (shares > 0) & (shares < 1))
    share = shares[stretch, step, None]
    measured = Findings((1 - share) * first.table[stretch] + share * last.table[stretch])
    measured.series[:] += change[stretch, step] - share * change[stretch, -1]
    findings.put(rows[stretch, step], measured)
    return rows[stretch, step]
