"""Weigh a doubtful contour against the frames around it."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isopter.pupil import rays
from isopter.pupil.findings import Findings
from isopter.pupil.model import Refiner
from isopter.pupil.refine import Wanted, place, refine
from isopter.pupil.search import pick

_REACH = 4  # frames on either side
_LEAST_NEIGHBOURS = 4
_SPIKE = 0.06  # of the radius
_BEYOND_DOUBT = 0.98
_PINNED = 1.5  # a leap of this many of the fit's standard errors is borne out by the edge


def steady(refiner: Refiner, frames: Sequence[np.ndarray], findings: Findings, wanted: Wanted) -> None:
    """Where a doubtful pupil's size leaps away from its neighbours', start again from that of median size.

    A real change, however fast, leads back to the same edge. If too little of that edge shows to pin the
    size, the neighbour's size and shape are kept, and only the place is measured. A change costs confidence.
    """
    found = findings.confidence >= wanted.min_confidence
    rows = np.flatnonzero(found & (findings.confidence < _BEYOND_DOUBT))
    if not len(rows) or len(frames) <= _LEAST_NEIGHBOURS:
        return
    size = np.log(np.where(found, findings.radius_px(), np.nan))
    around = sliding_window_view(np.pad(size, _REACH, constant_values=np.nan), 2 * _REACH + 1)[rows]
    neighbours = np.isfinite(around).sum(axis=1) - 1
    middle = np.argsort(around, axis=1)[np.arange(len(rows)), neighbours // 2] + rows - _REACH
    spike = (abs(size[rows] - size[middle]) > _SPIKE) & (neighbours >= _LEAST_NEIGHBOURS)
    if not spike.any():
        return
    rows, middle = rows[spike], middle[spike]
    starts = findings.take(middle).fitted_ellipses()
    starts[:, :, 2] = findings.take(rows).fitted_ellipses()[:, :, 2]
    answers = refine(refiner, pick(frames, rows), starts, wanted)
    error = np.sqrt(np.linalg.inv(rays.normal_matrix(answers.weights, answers.stiffness))[:, 0, 0])
    leap = abs(np.log(np.maximum(answers.radius_px(), 1)) - size[middle])
    if len(loose := np.flatnonzero((leap > _SPIKE) & (leap < _PINNED * error))):
        answers.put(loose, place(refiner, pick(frames, rows[loose]), starts[loose]))
    again = np.log(np.where(answers.confidence > 0, answers.radius_px(), np.nan))
    nearer = abs(again - size[middle]) < abs(size[rows] - size[middle])
    answers.confidence[:] = np.minimum(findings.confidence[rows], np.exp(-abs(again - size[rows])))
    findings.put(rows[nearer], answers.take(nearer))
