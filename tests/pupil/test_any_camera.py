"""Polarity, colour, size, the number of eyes and blinks, with nothing tuned."""

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import isopter
from isopter.contour.fourier import fit_polygons
from isopter.contour.masks import rasterise
from isopter.contour.overlap import iou
from isopter.data.frame import has_colour
from isopter.io.media.video import read_video
from isopter.pupil.blinks import video_contours
from isopter.pupil.findings import Findings
from isopter.pupil.frames import to_grey
from isopter.pupil.tracking import BLOCK_FRAMES, FORGOTTEN_AFTER
from isopter.simulate.eyes.video import Rig, render_video


@pytest.fixture(scope="module")
def detector():
    return isopter.PupilDetector()


def rendered(seed, count, **changes):
    rng = np.random.default_rng(seed)
    frames = list(
        render_video(np.cumsum(rng.normal(0, 0.5, (count, 2)), 0), rng, rig=Rig(160, 128), **changes)
    )
    truth = isopter.Contours.exact(fit_polygons(np.array([frame.outline_px for frame in frames])))
    return np.array([frame.pixels for frame in frames]), truth


@pytest.fixture(scope="module")
def people():
    """One frame each of eight people."""
    frames, truths = zip(*(rendered(seed, 1) for seed in range(8)), strict=True)
    return np.concatenate(frames), isopter.Contours.concatenate(truths)


def bright(frames, truth):
    return np.where(rasterise(truth.coefficients, frames.shape[1:]), np.uint8(225), frames)


@pytest.mark.parametrize("edit", [bright, lambda frames, truth: 255 - frames])
def test_bright_and_inverted_pupils_are_outlined(detector, people, edit):
    frames, truth = people
    assert iou(truth.points(), detector.detect(edit(frames, truth)).points()).min() > 0.85


def test_a_pupil_that_fills_half_the_frame_keeps_its_size(detector, people):
    crops = []
    for frame, (x, y), diameter in zip(people[0], people[1].center, people[1].diameter, strict=True):
        crop = frame[round(y - diameter) : round(y + diameter), round(x - diameter) : round(x + diameter)]
        crops.append(cv2.resize(crop, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC))
    assert detector.detect(crops).diameter / 5 == pytest.approx(people[1].diameter, rel=0.05)


def test_colour_shows_a_pupil_that_grey_hides(detector, people):
    frames, truth = people
    green = (128 - (frames - 128.0) * 0.299 / 0.701).round().astype(np.uint8)
    colour = np.stack([frames, green, green], axis=3)
    assert np.ptp(cv2.cvtColor(colour[0], cv2.COLOR_RGB2GRAY)) <= 2
    assert detector.detect(colour).diameter == pytest.approx(truth.diameter, rel=0.05)
    tinted = np.stack([frames * 0, frames, frames // 2], axis=3)
    assert detector.detect(tinted).diameter == pytest.approx(truth.diameter, rel=0.05)


def in_colour(frames, truth, iris):
    """The pupil stays grey, and the iris has its tint out to 2.6 radii."""
    y, x = np.indices(frames.shape[1:])[:, None] - truth.center.T[::-1, :, None, None]
    within = np.hypot(x, y) < 1.3 * truth.diameter[:, None, None]
    hue = np.where(within[..., None], iris, (1, 0.76, 0.64))
    hue[rasterise(truth.coefficients, frames.shape[1:])] = 1
    return (frames[..., None] * hue).astype(np.uint8)


def under_window(frames, truth, bottom_radii, half_width_radii=1.6):
    """White from above the pupil down to this far below its centre."""
    y, x = np.indices(frames.shape[1:3])[:, None] - truth.center.T[::-1, :, None, None]
    y, x = np.array([y, x]) / (truth.diameter[:, None, None] / 2)
    frames = frames.copy()
    frames[(abs(x - 0.4) < half_width_radii) & (y > -1.1) & (y < bottom_radii)] = 255
    return frames


def test_a_blue_iris_that_is_as_dark_as_the_pupil_in_red_is_not_outlined(detector):
    frames, truth = rendered(3, 9)
    pupil = rasterise(truth.coefficients, frames.shape[1:])
    colour = in_colour(frames, truth, (0.6, 0.8, 1))
    colour[..., 0] = np.where(colour[..., 2] > colour[..., 0], np.median(frames[pupil]), colour[..., 0])
    assert detector.survey(colour)[0].cool_iris
    assert not detector.survey(in_colour(frames, truth, (1, 0.6, 0.35)))[0].cool_iris
    for contours in (detector.detect(colour), detector.track(colour)):
        assert contours.diameter == pytest.approx(truth.diameter, rel=0.05)


def test_a_pupil_mostly_under_a_window_gets_no_contour(detector, people):
    frames, truth = people
    assert detector.detect(under_window(frames, truth, -0.5)).diameter == pytest.approx(
        truth.diameter, rel=0.1
    )
    assert not detector.detect(under_window(frames, truth, 0.25, 1.2)).found.any()
    frames, truth = rendered(3, 20)
    frames[8:14] = under_window(frames, truth, 0.25, 1.2)[8:14]
    contours = detector.track(frames)
    assert np.flatnonzero(~contours.found).tolist() == [*range(8, 14)]
    assert not contours.blink.any()


def test_in_colour_a_white_disc_is_a_reflection_and_a_red_one_a_pupil(detector):
    frames, truth = rendered(3, 4)
    white, pupil = in_colour(frames, truth, (1, 0.6, 0.35)), rasterise(truth.coefficients, frames.shape[1:])
    white[pupil] = 235
    assert not detector.detect(white).found.any()
    assert not detector.track(white).found.any()
    assert isopter.PupilDetector(polarity="bright").detect(white).found.all()
    red, tinted = white.copy(), (bright(frames, truth)[..., None] * [0.9, 0.7, 1]).astype(np.uint8)
    red[pupil] = 230, 40, 40
    for images in (red, tinted):
        assert detector.detect(images).diameter == pytest.approx(truth.diameter, rel=0.05)


def test_a_bright_pupil_is_found_by_a_noisy_colour_camera_in_infrared(detector, data):
    _, grey = next(read_video(data / "eyes/video/two_photon.mp4", print))
    tinted = np.random.default_rng(0).normal(grey[..., None] * [1, 0.85, 1], 8)
    found = detector.detect([grey, tinted.clip(0, 255).astype(np.uint8)])
    assert found.diameter[1] == pytest.approx(found.diameter[0], rel=0.1)


def test_burnt_out_skin_under_a_tint_is_no_dark_disc():
    ramp = np.clip(np.arange(400)[None, :, None] * [1, 0.65, 1], 0, 255).astype(np.uint8)
    assert np.diff(to_grey(ramp)[0].astype(int)).min() >= -1
    assert not has_colour(ramp)


def test_options_narrow_what_counts_as_a_pupil(people):
    frames, truth = people
    both = np.concatenate([frames[:1], bright(frames, truth)[:1]])
    size = truth.diameter[0]
    for options, found in (
        ({"polarity": "dark"}, [True, False]),
        ({"polarity": "bright"}, [False, True]),
        ({"diameter_px": (0.8 * size, 1.2 * size)}, [True, True]),
        ({"diameter_px": (0.5 * size, 0.8 * size)}, [False, False]),
        ({"min_confidence": np.float32(1)}, [False, False]),
    ):
        assert isopter.PupilDetector(**options).detect(both).found.tolist() == found, options


@pytest.mark.parametrize(
    "options",
    [
        {"polarity": "light"},
        {"diameter_px": 20},
        {"diameter_px": (30, 20)},
        {"min_confidence": 70},
        {"threads": 0},
    ],
)
def test_wrong_options_are_named(options):
    with pytest.raises(isopter.InputError, match=f"`{next(iter(options))}`"):
        isopter.PupilDetector(**options)


def test_two_eyes_are_each_followed_or_refused(detector):
    (left, left_truth), (right, right_truth) = rendered(1, 12), rendered(2, 12)
    frames = np.concatenate([left, right], axis=2)
    with pytest.raises(isopter.InputError, match="2 eyes"):
        detector.track(frames)
    for eye, center in zip(
        detector.survey(frames), (left_truth.center, right_truth.center + np.array([160, 0])), strict=True
    ):
        assert detector.track(frames, eye).center == pytest.approx(center, abs=0.6)


def side_by_side(first, second):
    """Two rendered eyes, each with its own keywords, and their true centres."""
    count = len(next(iter(first.values())))
    (left, left_truth), (right, right_truth) = rendered(4, count, **first), rendered(3, count, **second)
    return np.concatenate([left, right], axis=2), (left_truth.center, right_truth.center + np.array([160, 0]))


@pytest.mark.parametrize(
    "openness",
    [np.repeat([[1, 0], [0, 1]], 16, axis=1), np.repeat([[1, 1], [0, 1]], [28, 4], axis=1)],
    ids=["in turn", "one mostly shut"],
)
def test_two_eyes_that_are_seldom_open_together_are_two(detector, openness):
    frames, centers = side_by_side({"openness": openness[0]}, {"openness": openness[1]})
    for eye, center, shown in zip(detector.survey(frames), centers, openness > 0, strict=True):
        contours = detector.track(frames, eye)
        assert contours.found.tolist() == (~contours.blink).tolist() == shown.tolist()
        assert contours.center[shown] == pytest.approx(center[shown], abs=0.6)


def test_pupils_of_very_unlike_size_are_two_eyes(detector):
    frames, _ = side_by_side({"dilation": np.full(1, 1.5)}, {"dilation": np.full(1, 0.45)})
    wide, narrow = (eye.diameter_px for eye in detector.survey(frames))
    assert wide > 2.5 * narrow


def test_one_eye_that_moves_far_is_one(detector):
    frames, _ = rendered(4, 16)
    moved = [
        np.pad(frame, ((0, 0), (0, 160) if i < 8 else (160, 0)), "edge") for i, frame in enumerate(frames)
    ]
    assert detector.track(moved).found.all()


@pytest.mark.parametrize("live", [False, True])
def test_two_eyes_keep_their_names_when_the_head_moves_by_their_distance(detector, live):
    pair, centers = side_by_side(*[{"openness": np.ones(140)}] * 2)
    shifts = np.interp(np.arange(140), [95, 125], [0, 160]).astype(int)
    frames = [np.pad(each, ((0, 0), (x, 160 - x)), "edge") for each, x in zip(pair, shifts, strict=True)]
    for eye, center in zip(detector.survey(frames), centers, strict=True):
        follow = detector.tracker(eye)
        parts = [follow([frame]) for frame in frames] if live else [detector.track(frames, eye)]
        found = np.concatenate([part.center for part in parts])
        assert found == pytest.approx(center + np.outer(shifts, [1, 0]), abs=0.8)


@pytest.mark.parametrize("zoom", [1, 0.3])
def test_a_pupil_that_changes_polarity_or_scale_late_is_found_again(detector, zoom):
    frames, truth = rendered(3, 60)
    early = [cv2.resize(255 - frame, None, fx=2, fy=2) for frame in frames]
    matrix = cv2.getRotationMatrix2D(tuple(2 * truth.center[-1]), 0, zoom)
    late = [cv2.warpAffine(each, matrix, (320, 256), borderMode=cv2.BORDER_REPLICATE) for each in early[52:]]
    contours = detector.track(early[:52] + [255 - each if zoom == 1 else each for each in late])
    assert contours.diameter == pytest.approx(2 * truth.diameter * np.repeat([1, zoom], [52, 8]), rel=0.07)


def test_the_survey_settles_polarity_and_size(detector):
    frames, truth = rendered(3, 6)
    for images, polarity in ((frames, "dark"), (bright(frames, truth), "bright")):
        (eye,) = detector.survey(images)
        assert (eye.polarity, eye.diameter_px) == (polarity, pytest.approx(truth.diameter[0], rel=0.05))
    assert detector.survey(frames * 0) == ()


def test_a_blink_is_the_lids_closing_and_a_lost_frame_is_none(detector):
    openness = np.r_[np.ones(10), 0.7, 0.4, 0.1, 0, 0, 0.1, 0.4, 0.7, np.ones(12)]
    frames, _ = rendered(4, 30, openness=openness)
    frames[25] = 90
    contours = detector.track(frames)
    assert contours.blink[12:16].all()
    assert not contours.blink[openness > 0.6].any()
    assert not contours.found[25]
    assert not (contours.found & contours.blink).any()
    assert contours.opening[12:16].max() < 0.25 < 0.6 < contours.opening[:10].min()


def test_a_light_reflex_during_a_blink_is_not_cut_out(detector):
    openness, dilation = np.repeat([[1, 0, 1], [1.4, 1, 0.65]], [10, 4, 10], axis=1)
    frames, truth = rendered(5, 24, openness=openness, dilation=dilation)
    assert detector.track(frames).diameter[openness > 0] == pytest.approx(
        truth.diameter[openness > 0], rel=0.05
    )


def test_blocks_are_independent_and_may_change_size(detector):
    frames, _ = rendered(6, 10)
    frames = [*frames] * (BLOCK_FRAMES // 10 + 2)
    frames[-5:] = [cv2.resize(frame, None, fx=2, fy=2) for frame in frames[-5:]]
    (eye,) = detector.survey(frames)
    whole, last = detector.track(frames, eye), detector.track(frames[BLOCK_FRAMES:], eye)
    np.testing.assert_array_equal(whole.coefficients[BLOCK_FRAMES:], last.coefficients)
    assert whole.diameter[-5:] == pytest.approx(2 * whole.diameter[5:10], rel=0.03)


@pytest.mark.parametrize(("name", "least", "most"), [("two_photon.mp4", 0.98, 1), ("no_pupil.avi", 0, 0.02)])
def test_real_videos(detector, data, name, least, most):
    frames = [frame for _, frame in read_video(data / "eyes/video" / name, print)]
    assert least <= detector.track(frames).found.mean() <= most


def test_real_blinks_of_one_frame_are_blinks_in_any_order(detector, data):
    frames = [frame for _, frame in read_video(data / "eyes/video/two_photon.mp4", print)]
    for order in (1, -1):
        contours = detector.track(frames[::order])
        assert contours.blink[::order][[151, 153, 191, 357, 358]].all()
        assert contours.blink.sum() <= 8


def test_real_daylight_is_dropped_only_under_the_window(detector, data):
    frames = [frame for _, frame in read_video(data / "eyes/video/daylight.mp4", print, colour=True)]
    found = detector.track(frames[:450]).found
    assert found[206:258].mean() < 0.05
    assert np.delete(found, np.s_[203:262]).mean() >= 0.995


def test_real_daylight_has_few_spikes_and_whole_blinks(detector, data):
    frames = [frame for _, frame in read_video(data / "eyes/video/daylight.mp4", print, colour=True)]
    contours = detector.track(frames)
    assert contours.blink[np.r_[460:467, 634:637]].all()
    assert np.count_nonzero(np.diff(contours.blink, prepend=False) & contours.blink) == 2
    around = sliding_window_view(contours.diameter, 7)
    around = around[np.isfinite(around[:, 3])]
    assert (abs(around[:, 3] / np.nanmedian(around, axis=1) - 1) > 0.1).sum() <= 0.005 * len(frames)


def test_a_dilation_of_one_frame_in_a_slow_and_noisy_video_is_kept(detector):
    frames, truth = rendered(3, 24, dilation=np.where(np.arange(24) % 6 == 3, 1.25, 1))
    noisy = np.random.default_rng(0).normal(frames / 4 + 60, 5).astype(np.uint8)
    assert detector.track(noisy).diameter == pytest.approx(truth.diameter, rel=0.08)


def test_a_brief_opening_within_a_long_closure_is_found(detector):
    openness = np.repeat([1, 0, 1, 0, 1], [9, 13, 1, 12, 5])
    frames, _ = rendered(4, 40, openness=openness)
    contours = detector.track(frames)
    assert contours.found.tolist() == (~contours.blink).tolist() == (openness > 0).tolist()


def test_a_live_tracker_settles_afresh_when_it_has_long_lost_its_eye(detector):
    frames, truth = rendered(7, 2)
    follow = detector.tracker()
    assert follow(255 - frames).found.all()
    follow(np.zeros((FORGOTTEN_AFTER, 128, 160), np.uint8))
    assert follow(frames).diameter == pytest.approx(truth.diameter, rel=0.05)


def test_a_live_tracker_of_a_pair_settles_afresh_on_its_own_side(detector):
    pair, centers = side_by_side(*[{"openness": np.ones(2)}] * 2)
    for eye, center in zip(detector.survey(255 - pair), centers, strict=True):
        follow = detector.tracker(eye)
        for _ in range(FORGOTTEN_AFTER):
            follow(pair[:1])
        assert follow(pair[1:]).center[0] == pytest.approx(center[1], abs=0.6)


def test_a_lid_that_always_droops_is_no_part_of_a_blink():
    findings = Findings.empty(9)
    findings.confidence[:], findings.visible[:], findings.opening[:] = 0.9, 0.6, 0.5
    findings.confidence[4], findings.opening[3:5] = 0, (0.3, 0.05)
    contours = video_contours(findings, 0.5, 0.7)
    assert np.flatnonzero(contours.blink).tolist() == np.flatnonzero(~contours.found).tolist() == [3, 4]
