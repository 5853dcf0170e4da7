import cv2
import numpy as np
import pytest

import isopter
from isopter.contour.fourier import fit_polygons
from isopter.contour.masks import rasterise
from isopter.contour.overlap import iou
from isopter.io.media.images import read_labelled
from isopter.io.media.video import read_video
from isopter.simulate.eyes.video import Rig, render_video


@pytest.fixture(scope="module")
def detector():
    return isopter.PupilDetector()


@pytest.fixture(scope="module")
def clip():
    """A fixation, a saccade, a blink and another fixation, with a sudden dilation."""
    gaze = np.repeat([[0, 0], [-18, 4], [np.nan, np.nan], [12, -3]], [10, 10, 8, 22], axis=0)
    dilation = np.where(np.arange(50) < 40, 1, 1.08)
    frames = list(render_video(gaze, np.random.default_rng(2), rig=Rig(160, 128), dilation=dilation))
    truth = isopter.Contours.exact(fit_polygons(np.array([frame.outline_px for frame in frames])))
    return np.array([frame.pixels for frame in frames]), truth, np.isfinite(gaze[:, 0])


@pytest.mark.parametrize("way", ["detect", "track", "live"])
def test_every_open_frame_is_right_and_every_shut_one_is_empty(detector, clip, way):
    frames, truth, is_open = clip
    if way == "live":
        contours = isopter.Contours.concatenate(list(map(detector.tracker(), frames[:, None])))
    else:
        contours = getattr(detector, way)(frames)
    assert contours.found.tolist() == is_open.tolist()
    assert np.isnan(contours.visible[~is_open]).all()
    assert iou(truth[is_open].points(), contours[is_open].points()).min() > 0.9
    assert abs(contours.center - truth.center)[is_open].max() < 0.6


def test_tracking_does_not_smooth_a_sudden_dilation(detector, clip):
    diameter = detector.track(clip[0]).diameter
    assert diameter[40] / diameter[39] == pytest.approx(1.08, abs=0.02)


@pytest.mark.parametrize("zoom", [0.35, 3, 8])
def test_pixel_coordinates_hold_at_any_size(detector, clip, zoom):
    frames, truth, _ = clip
    image = cv2.resize(frames[0], None, fx=zoom, fy=zoom, interpolation=3 if zoom < 1 else 2)
    contour = detector.detect([image])
    assert (contour.center[0] + 0.5) / zoom - 0.5 == pytest.approx(truth.center[0], abs=0.6)
    assert contour.diameter[0] / zoom == pytest.approx(truth.diameter[0], rel=0.07)


def test_a_small_eye_in_a_large_frame_is_found(detector, clip):
    frames, truth, _ = clip
    small = cv2.resize(frames[0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    image = cv2.copyMakeBorder(small, 300, 116, 100, 460, cv2.BORDER_CONSTANT, value=int(np.median(small)))
    assert detector.detect([image]).center[0] == pytest.approx(truth.center[0] / 2 + [100, 300], abs=1)


def test_blank_noisy_and_tiny_frames_have_no_pupil(detector):
    noise = np.random.default_rng(0).integers(0, 256, (6, 120, 160), np.uint8)
    blank = [np.full(shape, level, np.uint8) for shape in [(1, 1), (2, 900), (96, 96)] for level in (0, 255)]
    assert not detector.detect([*noise, *blank]).found.any()


def test_no_frames_give_no_rows(detector):
    assert detector.track(np.empty((0, 64, 64), np.uint8)).points(64).shape == (0, 64, 2)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (np.zeros((64, 64), np.uint8), r"image\[None\]"),
        (np.zeros((64, 64, 3), np.uint8), r"image\[None\]"),
        (np.zeros((2, 64, 64, 5), np.uint8), "shape"),
        ("eye.mp4", "find_pupils"),
        (np.zeros((2, 64, 64)), "float64"),
    ],
)
def test_other_arrays_are_refused(detector, images, cause):
    with pytest.raises(isopter.InputError, match=cause):
        detector.detect(images)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(isopter.InputError, match=r"no locator\.onnx"):
        isopter.PupilDetector(model=tmp_path)
    (tmp_path / "locator.onnx").write_text("words")
    with pytest.raises(isopter.InputError, match="not a readable ONNX"):
        isopter.PupilDetector(model=tmp_path)


def real_scores(detector, data, name, crop):
    scores = []
    for _, image, mask in read_labelled(data / "eyes" / name / "images", data / "eyes" / name / "masks"):
        truth = mask[crop] > 0.5
        found = rasterise(detector.detect([image[crop]]).coefficients, truth.shape)[0]
        scores.append((found & truth).sum() / (found | truth).sum())
    return np.array(scores)


def test_real_people(detector, data):
    assert real_scores(detector, data, "human", np.s_[45:, :160]).mean() > 0.91


def test_real_mice_are_right_or_not_reported(detector, data):
    """Two of the twelve squint, and their masks mark only the slit between the lids."""
    scores = real_scores(detector, data, "mouse", np.s_[:])
    assert (scores > 0.7).sum() == (scores > 0).sum() >= 10
    assert scores[scores > 0].mean() > 0.85


def test_a_real_blink_gives_no_pupil_and_the_eye_is_found_again(detector, data):
    frames = [frame for _, frame in read_video(data / "eyes/video/blinks.mp4", print)][:60]
    found = detector.track(frames).found
    assert found[:12].all()
    assert not found[20:30].any()
    assert found[42:].all()


def test_burnt_out_skin_and_glints_in_a_blink_are_no_pupil(detector, data):
    frames = [frame for _, frame in read_video(data / "eyes/video/pupil_core.avi", print)][1000:1850]
    diameter = detector.track(frames).diameter
    assert 14 < np.nanmin(diameter) < np.nanmax(diameter) < 30
