import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import isopter
from isopter.contour.fourier import evaluate, fit_polygons, transform
from isopter.contour.masks import rasterise
from isopter.io.media.images import write_png
from isopter.io.media.labels import write_labelme
from isopter.pupil import overview, rays
from isopter.pupil.model import SHIPPED
from isopter.simulate.eyes.video import Rig, render_video

pytest.importorskip("torch")
pytest.importorskip("onnx")


def test_a_tiny_run_is_repeatable_and_gives_a_model_that_loads(cli, tmp_path):
    for name in "ab":
        assert cli("train", "pupil", "--out", tmp_path / name, "--steps", 1, "--rendered", 4).status == 0
    first, second = (
        {path.name: path.read_bytes() for path in (tmp_path / name).glob("*.onnx")} for name in "ab"
    )
    assert first == second
    assert first.keys() == {path.name for path in SHIPPED.glob("*.onnx")}
    assert len(isopter.PupilDetector(model=tmp_path / "a").detect(np.zeros((2, 90, 70), np.uint8))) == 2


@pytest.mark.parametrize("form", ["labelme", "masks"])
def test_fine_tuning_learns_a_laboratory_s_way_of_marking_the_edge(cli, tmp_path, form):
    rng = np.random.default_rng(0)
    for number, frame in enumerate(render_video(rng.normal(0, 5, (10, 2)), rng, rig=Rig(300, 280))):
        truth = fit_polygons(frame.outline_px[None])
        generous = transform(truth, 1.2 * np.eye(2), -0.2 * truth[:, :2])
        if form == "labelme":
            write_labelme(tmp_path / "images" / f"{number}.png", frame.pixels, evaluate(generous)[0])
        else:
            write_png(frame.pixels, tmp_path / "images" / f"{number}.png")
            write_png(rasterise(generous, frame.pixels.shape)[0], tmp_path / "masks" / f"{number}.png")
    own = ["--images", tmp_path / "images", *(["--masks", tmp_path / "masks"] if form == "masks" else [])]
    outcome = cli(
        "train", "pupil", *own, "--out", tmp_path / "m", "--only", "refiner", "--steps", 25, "--rendered", 30
    )
    before, after = map(float, re.search(r"IoU: (\S+) before, (\S+) after \(2 images", outcome.out).groups())
    assert before == pytest.approx(1 / 1.2**2, abs=0.05)
    assert after > before + 0.04


def test_training_sees_what_the_detector_sees():
    import torch

    from isopter.training.pupil_examples import draw_examples
    from isopter.training.pupil_locator import encode_shape
    from isopter.training.pupil_refiner import fit_radii
    from isopter.training.pupil_views import Batch, overview_features, ray_features

    batch = Batch.of({name: torch.from_numpy(x) for name, x in draw_examples([0], 6, [], 0).items()})
    batch = replace(batch, cropped=torch.zeros(6, dtype=torch.bool))
    images = batch.levels[:, 0].numpy().astype(np.uint8)
    assert overview_features(batch.levels).numpy() == pytest.approx(
        overview.overview_features(images), abs=0.02
    )
    ellipses = np.array([[[12.0, 3, 80], [-2, 11, 75]], [[21, 0, 80], [0, 21, 80]]] * 3, np.float32)
    ours = ray_features(batch.sample_rays(torch.from_numpy(ellipses))).numpy()
    assert np.mean(abs(ours - rays.ray_features(rays.sample_rays(images, ellipses))) < 0.1) > 0.98

    fit = [np.random.default_rng(0).uniform(0.5, 2, (3, count)) for count in (32, 32, 15)]
    assert fit_radii(*map(torch.from_numpy, fit)).numpy() == pytest.approx(rays.fit_radii(*fit), abs=1e-5)
    ellipse = np.array([[[9.0, 2, 21.5], [2, 5, 9.5]]])
    answer = np.c_[0, 0, encode_shape(torch.from_numpy(ellipse[:, :, :2] / overview.CELL_PX)).numpy()]
    assert overview.decode_ellipses(np.array([[5, 2]]), answer) == pytest.approx(ellipse, abs=1e-4)


def test_calibration_undoes_overconfidence():
    import torch

    from isopter.training.pupil_networks import new_networks
    from isopter.training.pupil_refiner import calibrate

    network = new_networks(["refiner"])["refiner"]
    features = torch.randn(2 * len(rays.RADII), rays.RAYS, 5)
    logits, before = torch.linspace(-8, 8, 2000), network.scores(features)[3]
    calibrate(network, logits, (logits / 2 - 1).sigmoid())
    assert network.scores(features)[3].tolist() == pytest.approx((before / 2 - 1).tolist(), abs=1e-3)


def test_the_confidence_s_weights_are_recovered():
    from isopter.pupil.confidence import judge
    from isopter.training.pupil_confidence import fit_weights

    evidence, weights = (
        np.random.default_rng(0).normal(0, 2, (3000, 3)),
        np.array([0.8, -0.5, 0.6, -0.4, 1.5]),
    )
    fitted = fit_weights(lambda tried: judge(evidence, tried), len(weights), judge(evidence, weights))
    assert fitted == pytest.approx(weights, abs=0.03)


def test_the_confidence_learns_that_windows_hide_pupils(tmp_path):
    from isopter.pupil.confidence import shows
    from isopter.pupil.model import open_model
    from isopter.training.pupil_confidence import write_confidence

    write_confidence(shutil.copytree(SHIPPED, tmp_path / "model"), [], 0, 300)
    little, much = shows(np.array([0.1, 0.7]), open_model(tmp_path / "model", 1).confidence_weights)
    assert much < 0.75 * little


def test_locators_are_not_taught_a_marking_habit_but_are_taught_what_was_missed():
    from isopter.training.pupil import _FINE_TUNING, _lessons
    from isopter.training.pupil_real import RealFrame

    (frame,) = render_video(np.zeros((1, 2)), np.random.default_rng(0), rig=Rig(160, 128))
    truth = evaluate(fit_polygons(frame.outline_px[None]), 64)[0]
    wide = truth + 0.2 * (truth - truth.mean(axis=0))
    frames = [RealFrame("", image, wide, np.nan, own=True) for image in (frame.pixels, frame.pixels * 0)]
    locators, refiners = _lessons(SHIPPED, frames, ["locator", "refiner"], _FINE_TUNING)
    widths = [np.ptp(each.outline_px) / np.ptp(wide) for each in locators.frames + refiners.frames]
    narrow = np.ptp(truth) / np.ptp(wide)
    assert widths == pytest.approx([narrow, 1, 1, 1, narrow], abs=0.02)
    assert (locators.names, refiners.names, narrow < 0.95) == (["locator"], ["refiner"], True)


def test_the_shipped_quantised_locators_are_those_of_the_shipped_weights(tmp_path):
    from isopter.pupil.locate import look
    from isopter.pupil.model import open_model

    for path in SHIPPED.glob("*.onnx"):
        if "int8" not in path.name:
            shutil.copy(path, tmp_path)
    rng = np.random.default_rng(0)
    frames = [frame.pixels for frame in render_video(rng.normal(0, 8, (6, 2)), rng, rig=Rig(160, 128))]
    exact, quick = (open_model(folder, 1) for folder in (tmp_path, SHIPPED))
    for name in ("locator", "large_locator"):
        first, second = (look(getattr(model, name), frames) for model in (exact, quick))
        assert 0 < abs(first.belief - second.belief).max() < 0.02
        assert first.ellipses == pytest.approx(second.ellipses, abs=0.8)


def test_a_model_whose_locators_have_lost_sight_of_shut_eyes_keeps_the_blinks(tmp_path):
    import torch

    from isopter.pupil.model import network_path, quantised_path
    from isopter.training.pupil_networks import load_weights, new_networks, save_network

    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    for name, network in new_networks(["locator", "locator-large"]).items():
        load_weights(network, network_path(folder, name))
        with torch.no_grad():
            network.head.bias[6] -= 40
        quantised_path(folder, name).unlink()
        save_network(network, network_path(folder, name))
    rng = np.random.default_rng(4)
    clip = render_video(np.zeros((3, 2)), rng, rig=Rig(160, 128), openness=np.array([1, 0.15, 1]))
    frames = [frame.pixels for frame in clip]
    tuned, shipped = (isopter.PupilDetector(model=each).track(frames) for each in (folder, None))
    assert tuned.blink.tolist() == shipped.blink.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--masks", "."], "--images"),
        (["--real", "."], "missing"),
        (["--start", Path(__file__).parents[1] / "released/0.2.0/pupil-model"], "earlier design"),
    ],
)
def test_what_cannot_be_trained_on_is_named(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    outcome = cli("train", "pupil", *options, "--out", tmp_path / "model")
    assert (outcome.status, cause in outcome.err) == (2, True)
