"""Where the blind spot is, and what that says of the eye that is open and of where its fovea points.

Positions are complex numbers in degrees from the place of viewing, mirrored as for a right eye. A locus is
the place of viewing on the retina: 0 is the fovea.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from isopter.field import grid

OWN, OTHER, ABSENT = range(3)  # the blind spot is on this eye's side, on the other's, or nowhere
_SIDES = {
    True: np.array([0.96, 0.02, 0.02]),
    False: np.array([0.49, 0.49, 0.02]),
}  # by whether the eye is known

CELLS = (grid.mesh_deg(np.arange(-27.5, 28, 1.25), np.arange(-14, 12, 1.25)) @ [1, 1j]).ravel()
_TESTS_DEG = 2.0  # a dot this near a location tests it
_LOCI = (grid.mesh_deg(np.arange(-12, 13, 1.5), np.arange(-12, 13, 1.5)) @ [1, 1j]).ravel()
_LOCI = np.r_[0, _LOCI[(np.abs(_LOCI) > 2.5) & (np.abs(_LOCI) < 12.5) & (np.abs(_LOCI.real) < 10)]]
_LOCI_SHARES = 1 / np.abs(_LOCI[1:]) / (1 / np.abs(_LOCI[1:])).sum()  # every distance is as likely

_ANATOMY_SD_DEG, _UNUSUAL_SHARE, _UNUSUAL_SD_DEG = 1.2, 0.05, 2.4  # of the blind spot's centre between people
_EDGE, _LEAK = 0.16, 0.03  # the softness of its edge, in radii; the dots in it that stray light shows
_STRAYING, _WANDER_DEG = 0.5, 2.0  # a dot that wanders further than this may come out of hiding
# Eccentric viewing is as common as this, and is there to look past a scotoma around the fovea.
_ECCENTRIC_SHARES, _SCOTOMA_SHARE, _SCOTOMA_LEAK = {False: 0.06, True: 0.7}, 0.04, 0.15
# The chances that a location is blind by itself, and that a scotoma has a shape which no locus explains.
_BLIND_SHARE, _ODD_SCOTOMA_SHARE = 0.02, 1e-4
# A tracker is well or poorly calibrated, or else was calibrated on the dot, which hides any steady offset.
_TRACKER_SDS_DEG, _ON_TASK_SHARE, _ON_TASK_SD_DEG = (1.0, 3.5), 0.04, 0.7


def _normal(offset: np.ndarray | complex, sd_deg: float) -> np.ndarray:
    return np.exp(-0.5 * np.minimum(np.abs(offset) / sd_deg, 9) ** 2) / (2 * np.pi * sd_deg**2)


@cache
def _placements() -> np.ndarray:
    """(sides, loci, cells): the chance that the blind spot's centre is in each cell."""
    x, y = grid.BLIND_SPOT_DEG
    away = CELLS + _LOCI[:, None] - np.array([complex(x, y), complex(-x, y)])[:, None, None]
    density = (1 - _UNUSUAL_SHARE) * _normal(away, _ANATOMY_SD_DEG) + _UNUSUAL_SHARE * _normal(
        away, _UNUSUAL_SD_DEG
    )
    return density / density.sum(axis=-1, keepdims=True)


def _inside(points: np.ndarray) -> np.ndarray:
    """(points, cells): the chance that a dot is hidden by a blind spot centred in each cell."""
    away = (points[:, None] - CELLS).astype(np.complex64)
    radii = np.hypot(away.real / grid.BLIND_SPOT_RADII_DEG[0], away.imag / grid.BLIND_SPOT_RADII_DEG[1])
    return (1 - _LEAK) * (0.5 + 0.5 * np.tanh((1 - radii) / (2 * _EDGE)))


@cache
def _cells_inside() -> np.ndarray:
    return _inside(CELLS)


@dataclass(frozen=True)
class Viewing:
    """What the tracker says of the locus."""

    offset: complex = 0j  # its reading less the dot's place, while the person looks at the dot
    on_task: bool = False  # it was calibrated on the dot
    loses_dot: bool = False  # again and again at its own line of sight, as self-calibration found

    def loci_prior(self) -> np.ndarray:
        """The chance of each of the loci and of this offset, before any event."""
        share = _ECCENTRIC_SHARES[self.loses_dot]
        prior = np.r_[1 - share, share * _LOCI_SHARES]
        if self.on_task:
            return prior
        honest = np.mean([_normal(self.offset + _LOCI, sd_deg) for sd_deg in _TRACKER_SDS_DEG], axis=0)
        return prior * (
            (1 - _ON_TASK_SHARE) * honest + _ON_TASK_SHARE * _normal(self.offset, _ON_TASK_SD_DEG)
        )


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Which events each hypothesis would hide."""

    event: np.ndarray  # these three list the pairs of event and cell that overlap
    cell: np.ndarray
    hidden: np.ndarray
    location: np.ndarray  # the one that the pair's event tests; for none, one more than the last
    in_scotoma: np.ndarray  # (events, loci but the fovea)

    @classmethod
    def of(cls, points: np.ndarray, wander_deg: np.ndarray) -> "Overlaps":
        stays = (1 - _STRAYING * (1 - np.exp(-((wander_deg / _WANDER_DEG) ** 2))))[:, None]
        inside = stays * _inside(points)
        event, cell = np.nonzero(inside > 0.01)
        depth = 1 - np.abs(points[:, None] + _LOCI[1:]) / np.abs(_LOCI[1:])
        in_scotoma = (1 - _SCOTOMA_LEAK) * stays * np.clip(2.5 * depth, 0, 1)
        apart_deg = np.column_stack([np.abs(points[:, None] - grid.PLACES), np.full(len(points), _TESTS_DEG)])
        return cls(event, cell, inside[event, cell], apart_deg.argmin(axis=1)[event], in_scotoma)

    def then(self, later: "Overlaps") -> "Overlaps":
        return Overlaps(
            np.r_[self.event, later.event + len(self.in_scotoma)],
            np.r_[self.cell, later.cell],
            np.r_[self.hidden, later.hidden],
            np.r_[self.location, later.location],
            np.concatenate([self.in_scotoma, later.in_scotoma]),
        )


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The posterior over the blind spot and the locus."""

    sides: np.ndarray  # the chances of OWN, OTHER and ABSENT
    cells: np.ndarray  # (2, cells): the joint chance of each side and centre
    loci: np.ndarray
    hidden: np.ndarray  # for each event, the chance that the blind spot hid it, judged by the other events
    odds_of_any: float  # the Bayes factor for some blind spot, against none

    @property
    def eccentric(self) -> float:
        """The chance that the person looks past the dot."""
        return float(1 - self.loci[0])

    @property
    def locus(self) -> complex:
        """The fovea, unless eccentric viewing is the more likely, and its direction is known."""
        mean = self.loci[1:] @ _LOCI[1:] / (self.loci[1:].sum() + 1e-300)
        return complex(mean) if self.loci[1:] @ (np.abs(_LOCI[1:] - mean) < 4) > 0.5 else 0j

    @property
    def centre(self) -> complex:
        """Of the blind spot, on its likelier side."""
        weights = self.cells[self.sides[:ABSENT].argmax()]
        return complex(weights @ CELLS / weights.sum())

    def chance_hidden(self, side: int) -> np.ndarray:
        """For a dot in each of CELLS, if the blind spot is on that side."""
        return _cells_inside() @ (self.cells[side] / self.cells[side].sum()).astype(np.float32)


def _beside(logs: np.ndarray, chance: float) -> np.ndarray:
    """Log Bayes factors for a cause of some misses, where another with this chance would explain them too."""
    return logs - np.log1p(chance * np.expm1(logs.clip(0, 200)))


def weigh_anatomy(
    overlaps: Overlaps,
    unseen_over_field: np.ndarray,
    unseen_over_healthy: np.ndarray,
    lost_share: float,
    viewing: Viewing,
    *,
    eye_known: bool,
) -> Anatomy:
    """The posterior, from how much likelier each event is if hidden than in this field, or in a healthy one.

    ``lost_share`` is that of the outer field. The larger it is, the less a scotoma by the place of viewing
    needs eccentric viewing to explain it.
    """
    ratio = unseen_over_field[overlaps.event]
    factor = 1 + overlaps.hidden * (ratio - 1)
    places = overlaps.location * len(CELLS) + overlaps.cell
    logs = np.bincount(places, np.log(factor), (len(grid.PLACES) + 1) * len(CELLS)).reshape(-1, len(CELLS))
    log_cells = np.clip(_beside(logs[:-1], _BLIND_SHARE).sum(axis=0) + logs[-1], -60, 60)

    logs = np.log1p(overlaps.in_scotoma * (unseen_over_healthy[:, None] - 1))
    # Any other scotoma may have any shape, so dots seen inside count less against it. Misses show that there
    # is a scotoma, but not which locus fits it best.
    scotoma, ragged = (
        np.exp(_beside(each.sum(axis=0).clip(-60, 60), _ODD_SCOTOMA_SHARE))
        for each in (logs, np.maximum(logs, logs / 2))
    )
    anyway = min(_SCOTOMA_SHARE + 2 * lost_share, 1)
    loci = viewing.loci_prior() * np.r_[1 - anyway + anyway * _LOCI_SHARES @ ragged, scotoma]
    if eye_known:  # a gap where the other eye's blind spot would be may be a scotoma just as well
        log_cells = np.where(CELLS.real < 0, _beside(log_cells, anyway), log_cells)
    cells, loci = np.exp(log_cells), loci / loci.sum()

    prior = _SIDES[eye_known]
    joint = prior[:, None] * loci * np.vstack([_placements() @ cells, np.ones(len(loci))])
    total = joint.sum()
    centres = prior[:ABSENT, None] * (loci @ _placements()) * cells / total
    hid = centres.sum(axis=0)[overlaps.cell] * overlaps.hidden * ratio / factor
    hid = np.minimum(np.bincount(overlaps.event, hid, len(unseen_over_field)), 1 - 1e-9)
    sides = joint.sum(axis=1) / total
    return Anatomy(
        sides=sides,
        cells=centres,
        loci=joint.sum(axis=0) / total,
        hidden=hid / (hid + (1 - hid) * unseen_over_field),
        odds_of_any=float(
            sides[:ABSENT].sum() / prior[:ABSENT].sum() * prior[ABSENT] / max(sides[ABSENT], 1e-30)
        ),
    )
