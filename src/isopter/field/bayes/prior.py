"""What visual fields look like before any test: templates from real fields, and classic defects.

A field is a template, plus a general height that moves all its locations, plus a departure at each location.
Each template is of a healthy field, of an even loss or of a local defect.
Everything is tabulated in steps of 1 dB, for a right eye.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from isopter.errors import InputError
from isopter.field import grid
from isopter.field.sensitivity import normal_db

FORMAT_VERSION = 3
SHIPPED = Path(__file__).parents[2] / "models" / "prior.npz"
P_LEVELS = (0.05, 0.02, 0.01, 0.005)

DEPTHS_DB = np.arange(-36.0, 9)  # a location's total deviation, less the general height
HEIGHTS_DB = np.arange(-16.0, 11)
HEALTHY, EVEN, LOCAL = range(3)

# The classic defects are rare in an eye clinic's fields, so their shares are assumed.
_SHAPE_DEPTHS_DB = np.array([0.0, -8.0, -12.0, -16.0, -22.0, -28.0, -34.0])
_DEPTH_SHARES = np.array([0.15, 0.22, 0.23, 0.1, 0.17, 0.13])
_SHAPES_SHARE, _BLIND_POINT_SHARE = 0.06, 0.015
_SPARED_SD_DB, _SD_PER_DB, _STRAY_SHARE = 1.3, 0.06, 0.004
_BLIND_POINT_DB, _SPARED_HEIGHT_DB = (-28.0, 7.0), (-0.5, 1.8)  # means and SDs


@dataclass(frozen=True, eq=False)
class Prior:
    """Each template names, for each location, a row of ``departures``: the chances of its depths."""

    weights: np.ndarray  # (templates,)
    kinds: np.ndarray  # (templates,): HEALTHY, EVEN or LOCAL
    templates: np.ndarray  # (templates, 52) int
    departures: np.ndarray  # (52, rows, len(DEPTHS_DB))
    heights: np.ndarray  # (templates, len(HEIGHTS_DB)) chances
    total_limits_db: np.ndarray  # (4, 52): healthy eyes lie below these with the chances in P_LEVELS
    pattern_limits_db: np.ndarray

    def depth_chances(self, chosen: np.ndarray) -> np.ndarray:
        """(len(chosen), 52, len(DEPTHS_DB)), for these templates."""
        return self.departures[np.arange(len(self.departures)), self.templates[chosen]]

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, 52) total deviations like those of a clinic's patients and healthy people."""
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        deviation_db = DEPTHS_DB[pick(self.depth_chances(chosen), rng)]
        deviation_db += rng.uniform(-0.5, 0.5, deviation_db.shape)
        deviation_db += HEIGHTS_DB[pick(self.heights[chosen], rng), None]
        return np.maximum(deviation_db, -normal_db(grid.locations_deg()))


def bell(values: np.ndarray, mean: np.ndarray | float, sd: np.ndarray | float) -> np.ndarray:
    """Normal chances that sum to 1 along the last axis. None is so small as to underflow later."""
    density = np.exp(-0.5 * np.minimum(((values - mean) / sd) ** 2, 60))
    return density / density.sum(axis=-1, keepdims=True)


def pick(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One index along the last axis, in proportion to the weights, for each place along the others."""
    total = weights.cumsum(axis=-1)
    return (total < total[..., -1:] * rng.random((*total.shape[:-1], 1), dtype=np.float32)).sum(axis=-1)


def _shapes() -> np.ndarray:
    """(shapes, 52) whether each location lies inside each classic defect."""
    x, y = grid.locations_deg().T
    radius = np.hypot(x, y)
    halves = [x < 0, x > 0, y < 0, y > 0]
    quadrants = [side & half for side in halves[:2] for half in halves[2:]]
    rings = [radius < edge for edge in (6, 11, 14)] + [radius > edge for edge in (6, 11, 14, 20)]
    lid, blind_spot = [y > 12, y > 18], grid.blind_spot_distance(grid.locations_deg(), "right") < 3
    return np.array([*halves, *halves, *quadrants, *rings, *lid, blind_spot])


def _classic_defects() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of departures, the templates that name them, and their shares: shapes, and single blind points."""
    depths_db, count = _SHAPE_DEPTHS_DB[:, None], len(_SHAPE_DEPTHS_DB)
    whole = bell(DEPTHS_DB, depths_db, _SPARED_SD_DB - _SD_PER_DB * depths_db)
    at_edge = (whole + bell(DEPTHS_DB, depths_db / 2, _SPARED_SD_DB - depths_db / 4)) / 2
    rows = np.vstack([whole, at_edge, bell(DEPTHS_DB, *_BLIND_POINT_DB)])
    inside, points = _shapes(), np.eye(len(grid.locations_deg()), dtype=int)
    beside = grid.squared_distances(grid.locations_deg(), grid.locations_deg()) <= grid.SPACING_DEG**2
    edge = ~inside @ beside
    shaped = np.vstack([*(inside * (row + count * edge) for row in range(1, count)), 2 * count * points])
    shares = np.r_[
        _SHAPES_SHARE * np.repeat(_DEPTH_SHARES, len(inside)) / len(inside),
        np.full(len(points), _BLIND_POINT_SHARE / len(points)),
    ]
    return (1 - _STRAY_SHARE) * rows + _STRAY_SHARE / len(DEPTHS_DB), shaped, shares


@cache
def load_prior(path: Path = SHIPPED) -> Prior:
    """The prior that ``isopter train prior`` wrote, with the classic defects added."""
    with np.load(path, allow_pickle=False) as stored:
        if stored["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path}: a prior of format {stored['format_version']}, not {FORMAT_VERSION}; "
                "build it again with isopter train prior"
            )
        arrays = {name: stored[name] for name in Prior.__annotations__}
    rows, shaped, shares = _classic_defects()
    departures = np.concatenate([arrays["departures"], np.repeat(rows[:, None], shaped.shape[1], axis=1)])
    return replace(
        Prior(**arrays),
        weights=np.r_[(1 - shares.sum()) * arrays["weights"], shares],
        kinds=np.r_[arrays["kinds"], np.full(len(shaped), LOCAL)],
        templates=np.vstack([arrays["templates"], len(arrays["departures"]) + shaped]),
        departures=np.ascontiguousarray(departures.swapaxes(0, 1), np.float32),
        heights=np.vstack(
            [arrays["heights"], np.tile(bell(HEIGHTS_DB, *_SPARED_HEIGHT_DB), (len(shaped), 1))]
        ),
    )
