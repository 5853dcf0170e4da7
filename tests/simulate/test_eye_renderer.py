from dataclasses import replace

import numpy as np
import pytest

from isopter import Contours
from isopter.contour.fourier import fit_polygons
from isopter.simulate.eyes.anatomy import Pose, draw_anatomy, project, pupil_outline
from isopter.simulate.eyes.ball import paint_ball
from isopter.simulate.eyes.canvas import Canvas, rotation
from isopter.simulate.eyes.images import draw_image
from isopter.simulate.eyes.video import render_video


@pytest.mark.parametrize("seed", range(6))
def test_the_painted_pupil_is_the_true_contour(seed):
    eye = replace(
        draw_anatomy(np.random.default_rng(seed)), pupil_radius=0.4, pupil_level=0.0, iris_level=0.0
    )
    canvas = Canvas(200, 220, rotation(seed) * 90, np.array([108.3, 99.6]))
    geometry = project(eye, Pose())
    without_iris = paint_ball(canvas, eye, replace(geometry, iris_center=np.array([9.0, 9.0])))
    pupil = (without_iris / eye.sclera_level) ** 0.8 < 0.5
    truth = Contours.exact(fit_polygons(canvas.to_px(pupil_outline(eye, geometry))[None]))
    assert pupil.sum() == pytest.approx(truth.area[0], rel=0.005)
    assert np.argwhere(pupil).mean(axis=0)[::-1] == pytest.approx(truth.center[0], abs=0.1)


def test_a_seed_repeats_an_image():
    first, again, other = (draw_image(np.random.default_rng(seed), 60, 80).pixels for seed in (1, 1, 2))
    assert first.shape == (60, 80)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_camera_faces_the_person_and_missing_gaze_shuts_the_eye():
    ahead, right_up, shut = render_video(np.array([[0, 0], [10, 5], [np.nan] * 2]), np.random.default_rng(0))
    assert (right_up.outline_px.mean(axis=0) < ahead.outline_px.mean(axis=0) - 3).all()
    assert (ahead.visible, shut.visible) == pytest.approx((1, 0), abs=1e-6)
