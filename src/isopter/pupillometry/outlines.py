"""The part of each contour that is the pupil's own edge, and the ellipse through it.

Points are complex, (k, n): k points on each of n contours.
"""

from typing import NamedTuple

import numpy as np

from isopter.contour.fourier import Contours
from isopter.pupillometry.optics import dot, square

POINTS = 12  # enough that no mode of a contour folds onto the size, the centre or the stretch
_DENSE = 48
_LEAST_DENT = 0.03  # of the radius. A lid that cuts less takes under 0.2% of the diameter
_CORNER = 3  # dense points beside each corner that eight modes round off
_BETTER = 0.4  # the edge without the dent must depart this much less from an ellipse than the whole does


class Conic(NamedTuple):
    """The curve |w|² − Re(conj(stretch) w²) = const, about a circle. artanh |stretch| = ln(major / minor)."""

    center: np.ndarray  # of the circle through the points
    radius: np.ndarray
    stretch: np.ndarray  # complex: its angle is twice that of the major axis
    coverage: np.ndarray  # what the points tell of the stretch, 1 for a whole turn
    misfit: np.ndarray  # the RMS departure from the curve, as a share of the radius


def _regress(values: np.ndarray, on: np.ndarray, power: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The c of least squares for ``values`` = dot(c, ``on``), given the means of |on|² and on²."""
    moment = (values * on).mean(axis=0)
    return 2 * (power * moment - skew * moment.conj()) / (power * power - square(skew))


def fit_circle(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the radius, by Kåsa's algebraic least squares."""
    mean = points.mean(axis=0)
    z = points - mean
    lengths = square(z)
    power = lengths.mean(axis=0)
    offset = _regress(lengths, z, power, (z * z).mean(axis=0)) / 2
    return mean + offset, np.sqrt(power + square(offset))


def fit_conic(points: np.ndarray) -> Conic:
    """That circle, and the stretch that best explains what it leaves."""
    center, radius = fit_circle(points)
    z = (points - center) * (1 / radius)
    left = square(z) - 1
    z -= z.mean(axis=0)
    squares = z * z
    power, skew = square(z).mean(axis=0), squares.mean(axis=0)
    squares -= skew
    real, imag = (dot(_regress(part, z, power, skew), z) for part in (squares.real, squares.imag))
    squares -= real + 1j * imag  # what a circle could not mimic
    power, skew = square(squares).mean(axis=0), (squares * squares).mean(axis=0)
    stretch = _regress(left, squares, power, skew)
    misfit = np.sqrt(((left - dot(stretch, squares)) ** 2).mean(axis=0)) / 2
    return Conic(center, radius, stretch, power - abs(skew), misfit)


def _complex(contours: Contours, count: int) -> np.ndarray:
    points = contours.points(count)
    return np.ascontiguousarray((points[..., 0] + 1j * points[..., 1]).T)


def _open_arc(dense: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points between the two corners that flank the deepest dent, and whether that dent is a lid's edge."""
    columns = np.arange(dense.shape[1])
    deepest = radii.argmin(axis=0)
    steps = np.arange(1, _DENSE // 3 + 1)[:, None]
    after, before = (1 + radii[(deepest + way * steps) % _DENSE, columns].argmax(axis=0) for way in (1, -1))
    first, last = deepest + after + _CORNER, deepest + _DENSE - before - _CORNER
    chosen = np.rint(first + np.linspace(0, 1, POINTS)[:, None] * (last - first)).astype(int)
    arc = dense[chosen % _DENSE, columns]
    start, end, dent = (dense[(deepest + step) % _DENSE, columns] for step in (after, -before, 0))
    flat = (
        abs(((dent - start) / (end - start)).imag) < 0.18
    )  # a lid bows by less than this share of its chord
    return arc, flat


def open_edges(contours: Contours) -> tuple[np.ndarray, np.ndarray]:
    """(POINTS, n) points on each pupil's own edge, and (n,) the share of the radius that a lid cut off.

    A contour that follows a lid has a flat side between two corners, and is an ellipse elsewhere.
    """
    dense = _complex(contours, _DENSE)
    points, cut = dense[:: _DENSE // POINTS].copy(), np.zeros(len(contours))
    a, b, c, d = contours.coefficients[:, 2:6].T
    dense = dense - (contours.coefficients[:, 0] + 1j * contours.coefficients[:, 1])
    rounded = (d * dense.real - b * dense.imag + 1j * (a * dense.imag - c * dense.real)) / (a * d - b * c)
    radii = np.sqrt(square(rounded))
    if len(dented := np.flatnonzero(radii.min(axis=0) < 1 - _LEAST_DENT / 2)):
        arc, flat = _open_arc(rounded[:, dented], radii[:, dented])
        conic = fit_conic(arc)
        lid = flat & (conic.misfit < _BETTER * radii[:, dented].std(axis=0)) & (abs(conic.stretch) < 0.9)
        rows, arc = dented[lid], arc[:, lid]
        origin = contours.coefficients[rows, 0] + 1j * contours.coefficients[rows, 1]
        points[:, rows] = origin + (a + 1j * c)[rows] * arc.real + (b + 1j * d)[rows] * arc.imag
        cut[rows] = 1 - radii[:, rows].min(axis=0)
    return points, cut
