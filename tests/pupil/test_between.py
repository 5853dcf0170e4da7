"""Frames that are measured against an outlined one."""

import numpy as np
import pytest

from isopter.pupil.between import measure_between
from isopter.pupil.findings import Findings
from isopter.pupil.model import SHIPPED, open_model
from isopter.pupil.refine import Wanted, refine

ENDS = np.array([0, 8])


def eye(x, y, radius, gain=1.0):
    down, across = np.mgrid[: round(12 * radius / 50) * 50 + 50, : round(12 * radius / 50) * 50 + 50]
    distance = np.hypot(across - x, down - y)
    edges = [1 / (1 + np.exp(np.clip((edge - distance) / 0.6, -30, 30))) for edge in (radius, 2.6 * radius)]
    return (gain * (20 + 80 * edges[0] + 90 * edges[1])).round().astype(np.uint8)


def measured(frames, circles):
    starts = np.array([[[radius, 0, x], [0, radius, y]] for x, y, radius in circles[ENDS]])
    findings = Findings.empty(len(frames))
    findings.put(ENDS, refine(open_model(SHIPPED, 1).refiner, [frames[0], frames[8]], starts, Wanted()))
    return measure_between(frames, ENDS, findings).tolist(), findings


@pytest.mark.parametrize("radius", [8, 15, 40])
def test_each_frame_is_measured_and_not_interpolated_whatever_the_light(radius):
    rng = np.random.default_rng(radius)
    circles = radius * (np.linspace([5, 5, 1], [5.3, 5, 1.02], 9) + rng.uniform(-0.03, 0.03, (9, 3)))
    frames = [eye(*circle, rng.uniform(0.7, 1.2))[: 10 * radius, : 10 * radius] for circle in circles]
    rows, findings = measured(frames, circles)
    assert rows == [*range(1, 8)]
    errors = np.column_stack([findings.fitted_ellipses()[:, :, 2], findings.radius_px()]) - circles
    assert np.ptp(errors, axis=0).max() < 0.008 * radius


def test_a_frame_that_differs_is_left_to_the_refiner():
    circles = np.tile([70.0, 70, 15], (9, 1))
    circles[2, 0], circles[3, 2] = 76, 19
    frames = [eye(*circle)[:140, :140] for circle in circles]
    frames[4][:] = 0
    frames[5][:64] = 150
    frames[6] = 255 - frames[6]
    assert measured(frames, circles)[0] == [1, 7]
