"""The closed-loop test, on people that nothing was fitted to. benchmarks/field_verdicts.py has the rates."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest

from isopter import (
    AdaptiveTest,
    InputError,
    Screen,
    SimulatedPerson,
    humphrey_field,
    map_field,
    read_recording,
    scotoma_field,
)
from isopter.field import grid
from isopter.field.reliability import _clock_shift
from isopter.gaze.following import Agreement
from isopter.simulate.observer_traits import draw_observer
from isopter.stimulus.paths import reach_deg

X_DEG, Y_DEG = grid.locations_deg().T


def sit(field, seed=0, test=None, until_s=np.inf, **person):
    """The test, and its frames joined with the gaze."""
    test = AdaptiveTest(field.eye, **{"age": field.age_years, "rate_hz": 60, "seed": seed} | (test or {}))
    person, pieces = SimulatedPerson(field, seed, **{"family": "held_out"} | person), []
    while not (test.finished or (test.doubt and test.progress > 0.45)) and not (
        pieces and pieces[-1][0]["time_s"][-1] > until_s
    ):
        frames = test.next_frames()
        pieces.append((frames, person.watch(frames)))
        test.add_gaze(frames["time_s"], pieces[-1][1])
    frames, gaze = zip(*pieces, strict=True)
    assert max(map(len, frames)) <= 2 * test.rate_hz
    x_deg, y_deg = np.concatenate(gaze).T
    return test, pl.concat(frames).with_columns(gaze_x_deg=x_deg, gaze_y_deg=y_deg)


@cache
def healthy():
    return sit(scotoma_field(eye="left", age_years=62), tracker_offset_deg=(3, -2))


def test_a_healthy_eye_is_tested_everywhere_and_cleared_in_85_s():
    test, table = healthy()
    result = test.result()
    assert (result.verdict, result.blind_spot.outcome, result.centred_on) == ("normal", "found", "fovea")
    assert result.blind_spot.x_deg == pytest.approx(-15, abs=3.5)
    assert result.calibration["offset_deg"] == pytest.approx([3, -2], abs=0.6)
    assert result.to_table()["tested"].all()
    assert "eye left" in repr(test)
    assert (test.progress, test.remaining_s, test.doubt) == (1, 0, None)
    assert np.abs(test.deviation_db - result.to_table()["deviation_db"].to_numpy()).mean() < 1.5
    assert table["time_s"].to_numpy() == pytest.approx(np.arange(len(table)) / 60)
    assert len(table) < 85 * 60
    assert (table.select("target_x_deg", "target_y_deg").to_numpy() ** 2 <= reach_deg(Screen()) ** 2).all()
    with pytest.raises(InputError, match="finished"):
        test.next_frames()


def test_the_result_is_that_of_the_command_on_the_frames_joined_with_the_gaze(cli, tmp_path):
    test, table = healthy()
    table.write_csv(tmp_path / "eye.csv")
    cli("field", tmp_path / "eye.csv", "--eye", "left", "--age", 62, "--no-report", "--out", tmp_path / "out")
    written, own = (
        json.loads((tmp_path / "out/eye/result.json").read_bytes()),
        test.result().model_dump(mode="json"),
    )
    for key in ("verdict", "reason", "mean_deviation_db", "mean_deviation_interval_db", "locations", "map"):
        assert written[key] == own[key]


@pytest.mark.parametrize(("x", "y", "offset_db"), [(-3, 3, 0), (9, -9, 4), (3, -9, -4), (15, -9, 4)])
def test_one_blind_location_is_found_and_named(x, y, offset_db):
    blind = (x == X_DEG) & (y == Y_DEG)
    result = sit(humphrey_field(-30.0 * blind), dot_offset_db=offset_db)[0].result()
    assert result.verdict == "abnormal"
    assert f"({x}°, {y}°)".replace("-", "−") in result.reason
    assert result.to_table()["loss"].to_numpy().argmax() == blind.argmax()


def test_a_shallow_nasal_step_is_found_whatever_the_dot_is_worth():
    step = np.select([(X_DEG < -18) & (Y_DEG == 3), (X_DEG < -12) & (Y_DEG > 0) & (Y_DEG < 12)], [-12, -6], 0)
    verdicts = [
        sit(humphrey_field(step - 1.5), seed, dot_offset_db=4 * (seed % 3 - 1))[0].result().verdict
        for seed in range(6)
    ]
    assert verdicts.count("abnormal") >= 5


def test_depth_is_measured_on_a_dark_background():
    shallow, deep = (sit(humphrey_field(depth_db * (Y_DEG > 0)))[0].result() for depth_db in (-15, -30))
    assert (shallow.pattern, deep.pattern) == ("altitudinal", "altitudinal")
    assert shallow.mean_deviation_db == pytest.approx(-7.5, abs=2)
    assert deep.mean_deviation_db < shallow.mean_deviation_db - 4
    assert deep.contrast_range[1] == 25
    assert deep.to_table().filter(pl.col("y_deg") < 0)["tested"].mean() > 0.7  # the eye is led back up


def test_a_general_loss_alone_is_said_to_be_that():
    result = sit(humphrey_field(np.full(52, -10.0)))[0].result()
    assert (result.verdict, result.pattern) == ("abnormal", "diffuse")
    assert "A general loss" in result.reason


@pytest.mark.parametrize(("open_eye", "words"), [("other", "wrong eye"), ("both", "Both eyes")])
def test_the_wrong_eye_or_both_are_noticed_early(open_eye, words):
    test, _ = sit(scotoma_field(), until_s=70, open_eye=open_eye)
    result = test.result()
    assert words in test.doubt
    assert (result.verdict, result.reason, result.mean_deviation_db) == ("unreliable", test.doubt, None)


@pytest.mark.parametrize(("radius_deg", "seed"), [(6, 0), (5, 2), (7.5, 1), (7.5, 15)])
def test_the_blind_spot_tells_eccentric_viewing_from_a_trackers_offset(radius_deg, seed):
    """This tracker reads no offset at all, as one calibrated on the dot does."""
    field = scotoma_field("central", radius_deg=radius_deg)
    viewing_deg = SimulatedPerson(field, seed, family="held_out", eccentric=True).viewing_deg
    options = {"calibrated_on_task": True}
    test, _ = sit(field, seed, options, 90, eccentric=True, tracker_offset_deg=viewing_deg)
    result = test.result()
    assert result.calibration["viewing_locus_deg"] == pytest.approx(viewing_deg, abs=3)
    assert (result.verdict, result.centred_on) == ("abnormal", "fovea")
    assert result.pattern in ("central", "paracentral")
    assert "eccentric_viewing" in {flag.code for flag in result.flags}


@pytest.mark.parametrize("effort", ["staring", "roaming"])
def test_someone_who_does_not_try_is_unreliable(effort):
    traits = draw_observer(np.random.default_rng(0), effort=effort)
    assert sit(scotoma_field(), until_s=60, traits=traits)[0].result().verdict == "unreliable"


def test_pattern_sd_leaves_room_for_a_loss_that_is_deeper_or_shallower_to_a_humphrey():
    result = sit(humphrey_field(-12.0 * (Y_DEG > 0)))[0].result()
    low_db, high_db = result.pattern_sd_interval_db
    assert low_db < 0.75 * result.pattern_sd_db < 1.3 * result.pattern_sd_db < high_db


def test_a_dot_that_comes_back_to_a_searching_eye_is_no_fault_of_the_clocks():
    test, _ = sit(scotoma_field("peripheral", radius_deg=4), 10)
    assert test.result().verdict == "abnormal"


@pytest.mark.parametrize("early_s", [-0.3, -0.1, 0.0])
@pytest.mark.parametrize(("own_height", "blamed"), [(6, False), (2, True)])
def test_an_early_peak_is_blamed_on_the_clocks_only_without_the_person_s_own(early_s, own_height, blamed):
    lags_s = np.arange(-40, 41) / 20
    z = sum(
        high * np.maximum(1 - abs(lags_s - at) / 0.25, 0) for at, high in [(early_s, 7), (0.4, own_height)]
    )
    assert bool(_clock_shift(Agreement(lags_s, z, z, (0.07, 0.9)), z)) == blamed


def test_gaze_that_runs_ahead_of_a_closed_loop_is_a_fault_of_the_clocks():
    early = healthy()[1].with_columns(pl.col("gaze_x_deg", "gaze_y_deg").shift(-36))
    assert "clocks are out of step" in map_field(read_recording(early)).reason


def test_most_people_who_often_lapse_are_not_judged_good():
    people = [draw_observer(np.random.default_rng(s))._replace(lapses_hz=0.4, lapse_s=1.0) for s in range(5)]
    results = [sit(scotoma_field(), traits=traits)[0].result() for traits in people]
    rates = [result.reliability.lapse_rate for result in results]
    assert np.median(rates) > 3 * healthy()[0].result().reliability.lapse_rate
    assert sum(result.reliability.judgement != "good" for result in results) >= 3


def test_a_noisy_tracker_makes_no_central_loss():
    traits = draw_observer(np.random.default_rng(4))._replace(noise_deg=0.7, gain_x=1.15, gain_y=0.85)
    assert sit(scotoma_field(), 1, traits=traits, tracker_offset_deg=(4, -4))[0].result().verdict == "normal"


def test_an_eye_that_is_elsewhere_at_the_start_does_not_set_the_trackers_offset():
    test, person = (
        AdaptiveTest("right", age=55, rate_hz=60),
        SimulatedPerson(scotoma_field(), family="held_out"),
    )
    while test.progress < 0.5:
        frames = test.next_frames()
        away = (frames["time_s"].to_numpy() < 1.5)[:, None]
        test.add_gaze(frames["time_s"], person.watch(frames) + away * [-19, 14])
    assert test.result().to_table()["tested"].sum() > 25


def test_a_test_goes_on_after_a_pause_and_thorough_goes_on_longer():
    earlier = healthy()[0].recording()
    assert AdaptiveTest("left", earlier=earlier).progress > 0.9
    thorough = AdaptiveTest("left", earlier=earlier, protocol="thorough")
    assert thorough.remaining_s == pytest.approx(180 - np.ptp(earlier.trials[0].time_s))
    assert np.isfinite(thorough.deviation_db).all()
    assert thorough.next_frames()["trial"][0] != earlier.trials[0].label


def test_gaze_may_come_late_and_at_another_rate():
    test, person = (
        AdaptiveTest("right", age=55, rate_hz=120),
        SimulatedPerson(scotoma_field(), family="held_out"),
    )
    waiting = np.empty((0, 3))
    while test.progress < 0.5:
        frames = test.next_frames()
        samples = np.column_stack([frames["time_s"], person.watch(frames)])
        waiting = np.vstack([waiting, samples[np.rint(samples[:, 0] * 120) % 2 == 0]])
        due = waiting[:, 0] < samples[-1, 0] - 0.04
        test.add_gaze(waiting[due, 0], waiting[due, 1:])
        waiting = waiting[~due]
    assert test.result().verdict == "normal"
    assert test.result().to_table()["tested"].sum() > 25


def test_with_no_gaze_it_ends_and_is_unreliable():
    test = AdaptiveTest("right", rate_hz=60, max_contrast=1)
    assert test.result().verdict == "unreliable"
    while not test.finished:
        frames = test.next_frames()
        test.add_gaze(frames["time_s"], np.full((len(frames), 2), np.nan))
    assert frames["contrast"].max() <= 1
    assert test.result().verdict == "unreliable"


@pytest.mark.parametrize(
    "options",
    [
        {"eye": None},
        {"age": 0},
        {"rate_hz": 10},
        {"max_contrast": 0},
        {"seed": -1},
        {"protocol": "x"},
        {"screen": 5},
    ],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        AdaptiveTest(**{"eye": "left"} | options)


@pytest.mark.parametrize(("time_s", "shape"), [([0, 0.1], (2, 3)), ([0.1, 0], (2, 2)), ([0, 900], (2, 2))])
def test_bad_gaze_is_refused(time_s, shape):
    test = AdaptiveTest("left")
    test.next_frames()
    with pytest.raises(InputError):
        test.add_gaze(time_s, np.zeros(shape))
