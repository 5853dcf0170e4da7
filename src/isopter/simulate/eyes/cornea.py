"""The pupil and the iris of Le Grand's eye as a pinhole camera sees them, the pupil through the cornea.

Vectors are in mm in the camera's frame: x right, y down, z away. Images are tangents, x / z and y / z.
"""

import numpy as np
from numpy.typing import ArrayLike

from isopter.contour.fourier import FIRST_MODE, fit_smooth
from isopter.pupillometry.optics import CORNEA_MM, CORNEA_RADIUS_MM, INDEX, PUPIL_MM

IRIS_RADIUS_MM = 5.9
_LIMBUS_MM = CORNEA_MM + float(np.sqrt(CORNEA_RADIUS_MM**2 - IRIS_RADIUS_MM**2))  # where the cornea ends
_STEPS = 8


def _rim(axis: np.ndarray, count: int) -> np.ndarray:
    """(n, count, 3): a unit circle across each axis, turned there by the shortest way (Listing's law)."""
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
    flat = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    halfway = axis - [0, 0, 1]
    return flat - (axis @ flat.T / (1 - axis[:, 2:]))[..., None] * halfway[:, None]


def _refracted(sources: np.ndarray, cornea: np.ndarray) -> np.ndarray:
    """The direction in which the camera sees points that lie at ``sources`` from the cornea's centre.

    A ray keeps to the plane through the camera, the centre and its source. By Snell's law the product of
    the index and the ray's distance from the centre is the same inside and outside.
    """
    away = np.linalg.norm(cornea, axis=-1, keepdims=True)
    inward = cornea / away
    along = np.vecdot(sources, inward)[..., None]
    side = sources - along * inward
    aside = np.linalg.norm(side, axis=-1, keepdims=True) + 1e-12
    wanted = leaving = np.arctan2(aside, -along)  # about the centre; between the ray and the source's radius
    for _ in range(_STEPS):
        passing = np.minimum(INDEX * np.hypot(aside, along) * np.sin(leaving), CORNEA_RADIUS_MM)
        bend = np.arcsin(passing / CORNEA_RADIUS_MM) - np.arcsin(passing / (INDEX * CORNEA_RADIUS_MM))
        leaving = leaving * wanted / (leaving + bend - np.arcsin(passing / away))
    return inward * np.sqrt(away**2 - passing**2) + side * (passing / aside)


def pupil_points(
    center_mm: ArrayLike, axis: np.ndarray, diameter_mm: ArrayLike, count: int = 32
) -> np.ndarray:
    """(n, count, 2): the edge of a round pupil whose eye turns about ``center_mm`` to ``axis`` (n, 3)."""
    sources = (PUPIL_MM - CORNEA_MM) * axis[:, None] + _rim(axis, count) * np.reshape(
        diameter_mm, (-1, 1, 1)
    ) / 2
    rays = _refracted(sources, (np.asarray(center_mm) + CORNEA_MM * axis)[:, None])
    return rays[..., :2] / rays[..., 2:]


def limbus_points(center_mm: ArrayLike, axis: np.ndarray, count: int = 32) -> np.ndarray:
    """The same for the edge of the iris, which lies on the surface."""
    points = (np.asarray(center_mm) + _LIMBUS_MM * axis)[:, None] + _rim(axis, count) * IRIS_RADIUS_MM
    return points[..., :2] / points[..., 2:]


def as_disc(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shift (2,) and the matrix (2, 2) that map a unit circle to (count, 2) such points."""
    ellipse = fit_smooth((points @ [1, 1j])[None])[0, FIRST_MODE]
    return ellipse[:, 2], ellipse[:, :2]
