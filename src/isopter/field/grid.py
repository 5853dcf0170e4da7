"""The 24-2 grid and the fine grid, as the person sees them: x right, y up.

Fields are held in right-eye orientation. A left eye's field is the mirror image, in the same order.
"""

import numpy as np

from isopter.data.recording import Eye

SPACING_DEG = 6.0
BLIND_SPOT_DEG = (15.0, -1.5)  # of a right eye
BLIND_SPOT_RADII_DEG = (2.75, 3.75)

# The first and last x of each row, from the top.
_ROWS = {21: (-9, 9), 15: (-15, 15), 9: (-21, 21), 3: (-27, 21)}
_ROWS |= {-y: span for y, span in reversed(_ROWS.items())}
HUMPHREY_DEG = np.array([(x, y) for y, (a, b) in _ROWS.items() for x in range(a, b + 1, 6)], dtype=float)
"""All 54 locations of a right eye, in the order of a Humphrey export."""
OUTSIDE_BLIND_SPOT = ~((HUMPHREY_DEG[:, 0] == 15) & (np.abs(HUMPHREY_DEG[:, 1]) == 3))
"""Which of the 54 are the 52 that results report."""
_LOCATIONS = HUMPHREY_DEG[OUTSIDE_BLIND_SPOT]
PLACES = _LOCATIONS @ [1, 1j]
"""The 52 as complex numbers, x + iy."""
UPSIDE_DOWN = np.lexsort((_LOCATIONS[:, 0], _LOCATIONS[:, 1]))
"""For each of the 52, the index of its mirror image across the horizontal meridian."""

# No cell of the fine grid straddles a meridian, where defects end.
FINE_X_DEG = np.arange(-29.5, 30)
FINE_Y_DEG = np.arange(-23.5, 24)


def mirror(points_deg: np.ndarray, eye: Eye | None) -> np.ndarray:
    """(..., 2) points between right-eye orientation and what ``eye`` sees, either way. None is right."""
    return points_deg * [-1.0 if eye == "left" else 1.0, 1.0]


def locations_deg(eye: Eye | None = "right") -> np.ndarray:
    """The 52 locations, (52, 2)."""
    return mirror(_LOCATIONS, eye)


def mesh_deg(x_deg: np.ndarray = FINE_X_DEG, y_deg: np.ndarray = FINE_Y_DEG) -> np.ndarray:
    """The points of a grid, (len(y), len(x), 2); by default the fine one."""
    return np.stack(np.meshgrid(x_deg, y_deg), axis=-1)


def blind_spot_distance(points_deg: np.ndarray, eye: Eye | None) -> np.ndarray:
    """Distance from the blind spot's centre in its own radii. With the eye unknown, from the nearer one."""
    if eye is None:
        return np.minimum(blind_spot_distance(points_deg, "left"), blind_spot_distance(points_deg, "right"))
    return np.linalg.norm((mirror(points_deg, eye) - BLIND_SPOT_DEG) / BLIND_SPOT_RADII_DEG, axis=-1)


def squared_distances(points_deg: np.ndarray, others_deg: np.ndarray) -> np.ndarray:
    """(n, m), between (n, 2) and (m, 2) points."""
    return (points_deg**2).sum(axis=1)[:, None] - 2 * points_deg @ others_deg.T + (others_deg**2).sum(axis=1)


def interpolation_weights(points_deg: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
    """(n, 52) weights that carry values from the locations to (n, 2) points of a right eye.

    Bilinear at ``sharpness`` 1 and nearest-neighbour in the limit. Outside the grid, and in the blind
    spot, the nearest locations carry on.
    """
    across, up = (np.abs(points_deg[:, [axis]] - _LOCATIONS[:, axis]) / SPACING_DEG for axis in range(2))
    bilinear = np.maximum(1 - across, 0) * np.maximum(1 - up, 0)
    squared = across**2 + up**2
    nearest = np.exp(-4 * (squared - squared.min(axis=1, keepdims=True)))
    nearest[nearest < 1e-5] = 0  # products of smaller numbers underflow, which is many times slower
    weights = (bilinear + 1e-3 * nearest) ** sharpness
    return weights / weights.sum(axis=1, keepdims=True)
