"""Words for where a loss is."""

import numpy as np

from isopter.data.recording import Eye
from isopter.data.result import Pattern
from isopter.field import grid

_MOST = 0.8  # of a loss lies in a half for it to be named
_BOTH_HALVES = "in both halves of the field"
_NAMES: dict[Pattern, str] = {
    "central": "Central loss",
    "peripheral": "Peripheral loss",
    "hemifield": "Hemifield loss",
    "arcuate": "Arcuate loss",
    "nasal step": "A nasal step",
    "altitudinal": "Altitudinal loss",
    "paracentral": "Paracentral loss",
    "quadrant": "Quadrant loss",
}


def where(loss: np.ndarray, eye: Eye | None) -> str:
    """As "in the upper left (nasal) field", from (52,) amounts of loss at a result's locations."""
    x_deg, y_deg = grid.locations_deg(eye).T
    share = np.asarray(loss, float) / max(np.sum(loss), 1e-9)
    height = "upper" if share @ (y_deg > 0) >= _MOST else "lower" if share @ (y_deg < 0) >= _MOST else ""
    side = "right" if share @ (x_deg > 0) >= _MOST else "left" if share @ (x_deg < 0) >= _MOST else ""
    if side and eye:
        side += " (temporal)" if side == eye else " (nasal)"
    if height or side:
        return f"in the {f'{height} {side}'.strip()} field"
    return "around the centre" if share @ (np.hypot(x_deg, y_deg) < 13) >= _MOST else _BOTH_HALVES


def describe(pattern: Pattern, loss: np.ndarray, eye: Eye | None) -> str:
    """As "Arcuate loss in the upper field"."""
    if pattern in ("central", "peripheral"):
        return _NAMES[pattern]
    place = where(loss, eye)
    if pattern == "nasal step" and place == _BOTH_HALVES:  # a step is a difference between them
        return f"Nasal loss {place}"
    return f"{_NAMES.get(pattern, 'Loss')} {place}"
