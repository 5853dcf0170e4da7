"""Where a locator sees pupils, and what it sees of the lids."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isopter.pupil import overview
from isopter.pupil.frames import mirrored
from isopter.pupil.model import Locator

_BATCH_PX = 8 * overview.SIDE_PX**2
_LARGEST_LOG_ODDS = 50
_BLANK = 2  # grey levels
_EYE_RADII = 2.5  # of the pupil; odds this near to each other are of one eye
_EYE_ODDS = 0.5


class Sightings(NamedTuple):
    """For each image, the likeliest pupils first."""

    ellipses: np.ndarray  # (n, places, 2, 3)
    belief: np.ndarray  # (n, places): the chance of a pupil at each place, whatever the others hold
    opening: np.ndarray  # (n,), NaN where no eye is seen, open or shut


def _answers(locator: Locator, images: Sequence[np.ndarray], side_px: int) -> np.ndarray:
    """A blank frame, as a camera gives when it drops one, has no odds of anything."""
    batch = max(_BATCH_PX // side_px**2, 1)
    answers = []
    for start in range(0, len(images), batch):
        small = np.array([overview.shrink(image, side_px) for image in images[start : start + batch]])
        cells = np.array(small.shape[1:]) // overview.CELL_PX
        answers.append(np.full((len(small), locator.channels, *cells), -_LARGEST_LOG_ODDS, np.float32))
        if (shown := np.ptp(small, axis=(1, 2)) > _BLANK).any():
            features = overview.overview_features(small[shown])
            answers[-1][shown] = locator.network.run(None, {"features": features})[0]
    return np.concatenate(answers)


def _look_at_one_shape(
    locator: Locator, images: Sequence[np.ndarray], side_px: int, places: int
) -> Sightings:
    answers = _answers(locator, images, side_px)
    count, channels, height, width = answers.shape
    answers = answers.reshape(count, channels, -1)
    # A closer look has more cells in which to be fooled, so each counts for less.
    odds = np.exp(np.minimum(answers[:, ::6], _LARGEST_LOG_ODDS)) * min((locator.side_px / side_px) ** 2, 1)
    down, across = np.divmod(np.arange(height * width, dtype=np.float32), width)
    zoom = np.array(images[0].shape[::-1]) / [width, height] / overview.CELL_PX
    seen = Sightings(np.empty((count, places, 2, 3)), np.empty((count, places)), np.full(count, np.nan))
    for place in range(places):
        best = odds[:, 0].argmax(axis=1)
        answer = answers[np.arange(count), 1:6, best]
        ellipses = (
            overview.decode_ellipses(np.column_stack([across[best], down[best]]), answer) * zoom[:, None]
        )
        ellipses[:, :, 2] += (zoom - 1) / 2
        reach = np.maximum(0.8 * np.exp(np.minimum(answer[:, 2:3], 3)), 1.6)
        near = np.square(across - across[best, None]) + np.square(down - down[best, None]) <= reach**2
        total = np.vecdot(odds[:, 0], near)
        seen.ellipses[:, place], seen.belief[:, place] = ellipses, total / (1 + total)
        odds[:, 0] *= ~near
    if channels > 6:
        total = odds[:, 1].sum(axis=1)
        np.divide(np.vecdot(odds[:, 1], answers[:, 7].clip(0)), total, out=seen.opening, where=total > 1)
    return seen


def look(
    locator: Locator, images: Sequence[np.ndarray], side_px: int | None = None, places: int = 1
) -> Sightings:
    """At whole images of any shapes, shrunk to about ``side_px``²: by default the locator's own size."""
    count = len(images)
    seen = Sightings(np.empty((count, places, 2, 3)), np.empty((count, places)), np.empty(count))
    by_shape = defaultdict(list)
    for row, image in enumerate(images):
        by_shape[image.shape].append(row)
    for rows in by_shape.values():
        part = _look_at_one_shape(locator, [images[row] for row in rows], side_px or locator.side_px, places)
        for column, values in zip(seen, part, strict=True):
            column[rows] = values
    return seen


def look_near(
    locator: Locator,
    images: Sequence[np.ndarray],
    centers: np.ndarray,
    width_px: np.ndarray,
    places: int = 1,
    *,
    mirror: bool = False,
) -> Sightings:
    """At a square about each centre, which is moved or cut to lie inside its image.

    In a mirror the view is a new one, even where the image is too small to give a wider one.
    """
    limits = np.reshape([image.shape[::-1] for image in images], (-1, 2))
    sizes = np.minimum(np.reshape(width_px, (-1, 1)), limits).astype(int)
    corners = np.clip(centers - sizes / 2, 0, limits - sizes).astype(int)
    boxes = zip(images, corners.tolist(), sizes.tolist(), strict=True)
    views = [image[y : y + tall, x : x + wide] for image, (x, y), (wide, tall) in boxes]
    seen = look(locator, [mirrored(view) for view in views] if mirror else views, None, places)
    if mirror:
        seen.ellipses[:] *= [[1, -1, -1], [-1, 1, 1]]
        corners[:, 0] += sizes[:, 0] - 1
    seen.ellipses[..., 2] += corners[:, None]
    return seen


def eye_places(locator: Locator, images: Sequence[np.ndarray], side_px: int, radius_px: float) -> np.ndarray:
    """(n, 2, 2): the two likeliest eyes, open or shut, in images of one shape. NaN unless both show."""
    answers = _answers(locator, images, side_px)
    count, _, height, width = answers.shape
    odds = np.exp(np.minimum(answers[:, 6].reshape(count, -1), _LARGEST_LOG_ODDS))
    cell_px = np.array(images[0].shape[::-1]) / [width, height]
    cells = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) * cell_px
    places, believed = np.empty((count, 2, 2)), np.ones(count, bool)
    for place in range(2):
        apart = np.linalg.norm(cells - cells[odds.argmax(axis=1), None], axis=2)
        near = odds * (apart < _EYE_RADII * radius_px + 2 * cell_px.max())
        believed &= (total := near.sum(axis=1)) > _EYE_ODDS
        places[:, place] = near @ cells / (total[:, None] + 1e-30)
        odds -= near
    return np.where(believed[:, None, None], places, np.nan)
