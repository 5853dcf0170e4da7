import cv2
import numpy as np
import pytest

import isopter
from isopter.io.media.images import read_image
from isopter.io.media.levels import Levels, to_8_bits
from isopter.simulate.eyes.video import Rig, render_video

Y, X = np.mgrid[:120, :160]
DISC = cv2.GaussianBlur((np.hypot(X - 80, Y - 70) < 18).astype(np.float32), (0, 0), 1.5)
SCENE = ((140 + X / 2) * (1 - 0.85 * DISC) + np.random.default_rng(0).integers(0, 8, X.shape)).astype("u2")
BELOW = np.s_[40:]  # whatever is drawn on the scene


def stamped(image, smooth=False):
    ink = cv2.putText(np.zeros(image.shape, np.uint8), "00:12:34", (4, 24), 0, 0.8, 255, 2, cv2.LINE_AA)
    ink = ink / 255 if smooth else ink > 127
    return (image * (1 - ink) + 65535.0 * ink).astype(np.uint16)


def barred(image, level):
    return np.where(Y < 30, level, image).astype(np.uint16)


def shown(frames):
    levels = Levels()
    return np.array([levels(np.asarray(frame, np.uint16)) for frame in frames])


@pytest.mark.parametrize(
    ("plain", "marked"),
    [
        (SCENE * 2, stamped(SCENE * 2)),
        (SCENE * 16, stamped(SCENE * 16)),
        (SCENE * 2, barred(SCENE * 2, 65535)),
        (SCENE + 2000, barred(SCENE + 2000, 0)),
        (SCENE + 2000, stamped(barred(SCENE + 2000, 0))),
    ],
)
def test_stamps_and_borders_do_not_set_the_scale(tmp_path, plain, marked):
    cv2.imwrite(tmp_path / "a.png", marked)
    assert (read_image(tmp_path / "a.png")[BELOW] == to_8_bits(plain)[BELOW]).all()
    assert np.ptp(to_8_bits(plain)) > 128


def test_smooth_text_leaves_the_scene_its_detail():
    assert len(np.unique(to_8_bits(stamped(SCENE * 2, smooth=True))[BELOW])) > 20


def test_a_saturated_bright_pupil_keeps_its_edge():
    image = np.minimum(SCENE // 4 + 5000 * DISC, 4095).astype(np.uint16)
    assert (to_8_bits(image) == image // 16).all()


def test_a_small_bright_pupil_on_a_dark_ground_is_not_clipped():
    pupil = cv2.GaussianBlur((np.hypot(X - 80, Y - 60) < 6).astype(np.float32), (0, 0), 1.5)
    image = np.random.default_rng(0).poisson(3 + 800 * pupil).astype(np.uint16)
    assert (to_8_bits(image) == image // 4).all()


@pytest.mark.parametrize("offset", [0, 2000])
@pytest.mark.parametrize("flash", [[100], [1000], [4], [0], [3, 9, 27, 81, 27, 9], [100] * 90])
@pytest.mark.parametrize("start", [0, 3, 70])
def test_the_scale_comes_back_after_a_flash(offset, flash, start):
    gains = np.array([1] * start + flash + [1] * 70)
    frames = shown(np.minimum(SCENE * gain + offset, 65535) * (gain > 0) for gain in gains)
    usual = to_8_bits(SCENE + offset)
    # With no earlier frames to go by, the end of a flash looks like the start of a blink.
    wait = 0 if start >= min(len(flash), 60) or len(flash) == 1 else min(len(flash), 60)
    assert (frames[start + len(flash) + wait :] == usual).all() and (frames[:start] == usual).all()


def test_a_bright_frame_is_not_clipped():
    assert np.ptp(shown([SCENE] * 5 + [SCENE * 100])[-1]) > 100


def test_a_blink_keeps_the_scale_and_lasting_dimness_does_not():
    bright, dim = SCENE * 16, SCENE
    frames = shown(([bright] * 70 + [dim] * 25) * 4 + [dim] * 50)
    assert (frames[:380].reshape(4, 95, *SCENE.shape)[:, 70:] == SCENE // 16).all()
    assert (frames[-1] == SCENE).all()


@pytest.mark.parametrize("offset", [0, 600, 2000])
def test_frames_at_the_edge_of_a_scale_do_not_flicker(offset):
    gains = 256 / np.ptp(SCENE) * np.tile([0.85, 0.95, 1.02, 0.9], 30)
    frames = shown(SCENE * gain + offset for gain in gains)
    assert (frames[8:] == frames[4:-4]).all()
    assert (np.argsort(frames[-4:].mean(axis=(1, 2))) == np.argsort(gains[:4])).all()


def test_pupils_are_found_around_a_flash_on_any_number_of_cores(tmp_path):
    rendered = render_video(np.zeros((24, 2)), np.random.default_rng(0), rig=Rig(160, 128))
    frames = [stamped(frame.pixels.astype(np.uint16) * 2) for frame in rendered]
    frames[3] = np.full_like(frames[3], 65535)
    cv2.imwritemulti(tmp_path / "a.tif", frames)
    one, two = (isopter.find_pupils(tmp_path / "a.tif", rate_hz=60, jobs=jobs).to_table() for jobs in (1, 2))
    assert one.equals(two) and np.isfinite(one["diameter"].to_numpy()[6:]).all()
