"""No false results, by any method: healthy eyes, faulty recordings and real defects through ``map_field``."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from isopter import InputError, Screen, SimulatedPerson, map_field, read_recording
from isopter.data.recording import Recording, Trial
from isopter.field import grid
from isopter.field.preparation import prepare
from isopter.gaze.sampling import length
from isopter.simulate.fields import BLIND_DB, RASTER_DEG, humphrey_field, scotoma_field
from isopter.simulate.observer import observe
from isopter.simulate.observer_traits import draw_observer
from isopter.stimulus.paths import paper_stimulus

METHODS = ["bayes", "tfce", "rnn"]


@cache
def simulated(pattern="none", radius_deg=7.5, side="left", slowness=1.0, **traits):
    """120 s of saccadic trials, from a tracker that is calibrated perfectly."""
    rng = np.random.default_rng(3)
    perfect = {
        "offset_x_deg": 0.0,
        "offset_y_deg": 0.0,
        "gain_x": 1.0,
        "gain_y": 1.0,
        "eccentric_viewing": 0.0,
    }
    observer = draw_observer(rng, slowness=slowness)._replace(**perfect | traits)
    stimulus = paper_stimulus(rng, conditions=["saccadic"], rate_hz=120)
    return observe(observer, stimulus, scotoma_field(pattern, radius_deg=radius_deg, side=side), rng)


def with_gaze(recording, change):
    """``change`` takes a trial and its number."""
    trials = (replace(trial, gaze_deg=change(trial, index)) for index, trial in enumerate(recording.trials))
    return replace(recording, trials=tuple(trials))


def delayed(trial, seconds):
    return trial.gaze_deg[
        np.searchsorted(trial.time_s, trial.time_s - seconds).clip(0, len(trial.time_s) - 1)
    ]


def blinks(trial, phase_s, held=False):
    shut = (trial.time_s - phase_s) % 2 < 0.3
    last_open = np.maximum.accumulate(np.where(shut, 0, np.arange(len(shut))))
    return trial.gaze_deg[last_open] if held else np.where(shut[:, None], np.nan, trial.gaze_deg)


def noise(trial, index, sd_deg=0.05):
    return np.random.default_rng(index).normal(0, sd_deg, trial.gaze_deg.shape)


def looking_about(trial, index):
    places = np.random.default_rng(index).uniform(-1, 1, (60, 2)) * [18, 10]
    return places[(trial.time_s / 0.4).astype(int)] + noise(trial, index)


HARMLESS = {
    "nothing": lambda t, i: t.gaze_deg,
    "blinks": lambda t, i: blinks(t, 1.0),
    "blinks at each jump": lambda t, i: blinks(t, 0.0),
    "blinks during each answer": lambda t, i: blinks(t, 0.15),
    "blinks that hold the last value": lambda t, i: blinks(t, 0.1, held=True),
    "offset and gain": lambda t, i: t.gaze_deg * [1.25, 0.75] + [-5, 5],
    "a slip between trials": lambda t, i: t.gaze_deg + np.array([3, -2]) * (i >= 4),
    "a slip within each trial": lambda t, i: t.gaze_deg + np.outer(t.time_s > 11, [2, 3]),
    "a steady drift": lambda t, i: t.gaze_deg + np.outer(t.time_s + 20 * i, [4, -3]) / 120,
    "a noisy tracker": lambda t, i: t.gaze_deg + noise(t, i, 0.5),
    "slow answers": lambda t, i: delayed(t, 0.2),
}
FAULTS = {
    "staring": (noise, "stares"),
    "looking about": (looking_about, "at random"),
    "no gaze": (lambda t, i: t.gaze_deg * np.nan, "missing or frozen"),
    "a frozen tracker": (lambda t, i: np.zeros_like(t.gaze_deg), "missing or frozen"),
    "x flipped": (lambda t, i: t.gaze_deg * [-1, 1], "horizontal axis is flipped"),
    "y flipped": (lambda t, i: t.gaze_deg * [1, -1], "vertical axis is flipped"),
    "both flipped": (lambda t, i: -t.gaze_deg, "Both axes are flipped"),
    "axes swapped": (lambda t, i: t.gaze_deg[:, ::-1], "swapped"),
    "y dead": (lambda t, i: t.gaze_deg * [1, 0], "vertical axis is dead"),
    "gaze 0.5 s late": (lambda t, i: delayed(t, 0.5), "clocks"),
    "gaze 3 s late": (lambda t, i: delayed(t, 3), "clocks"),
    "gaze 0.4 s early": (lambda t, i: delayed(t, -0.4), "clocks"),
    "a clock that runs slow": (lambda t, i: delayed(t, 0.05 * t.time_s), "clocks"),
    "clocks that part trial by trial": (lambda t, i: delayed(t, 0.6 * i), "clocks"),
    "the target copied": (lambda t, i: t.target_deg, "clocks"),
    "far off": (lambda t, i: np.add(t.gaze_deg, [12, 0]), "needs calibrating"),
    "gaze too small": (lambda t, i: t.gaze_deg * 0.3, "scale"),
    "gaze too large": (lambda t, i: t.gaze_deg * 2.5, "scale"),
}


@pytest.fixture(scope="module", params=["simulated", "real"])
def healthy(request):
    if request.param == "simulated":
        return simulated()
    return read_recording(request.getfixturevalue("data") / "tracking" / "observer.csv")


def verdicts(recording):
    return {method: map_field(recording, method).verdict for method in METHODS}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_healthy_eye_stays_normal(healthy, change):
    assert verdicts(with_gaze(healthy, HARMLESS[change])) == dict.fromkeys(METHODS, "normal")


def test_a_healthy_eye_is_normal_at_60_hz(healthy):
    every = round(1 / 60 / np.diff(healthy.trials[0].time_s[:2])[0])
    trials = [
        Trial(t.label, *(a[::every] for a in (t.time_s, t.target_deg, t.gaze_deg, t.contrast)))
        for t in healthy.trials
    ]
    assert verdicts(Recording(tuple(trials))) == dict.fromkeys(METHODS, "normal")


def test_the_real_observer_gives_the_same_from_pixels_with_unwritten_frames(data):
    degrees = map_field(read_recording(data / "tracking" / "observer.csv"), "tfce")
    recording = read_recording(data / "tracking" / "observer_pixels.csv", screen=Screen(1920, 1080, 540, 600))
    pixels = map_field(recording, "tfce")
    assert verdicts(recording) == dict.fromkeys(METHODS, "normal")
    assert pixels.protocol == degrees.protocol == "3 smooth and 3 saccadic trials, contrast 0.2"
    assert pixels.quality.accuracy_deg == pytest.approx(degrees.quality.accuracy_deg, abs=0.01)
    assert pixels.tracking["smooth"]["lag_s"] == pytest.approx([0.169, 0.193], abs=0.01)
    assert pixels.tracking["smooth"]["peak"] == pytest.approx([0.28, 0.22], abs=0.02)
    assert pixels.tracking["saccadic"]["cosine_similarity"] == pytest.approx([0.82, 0.83], abs=0.03)
    assert pixels.tracking["saccadic"]["latency_s"] == pytest.approx(0.238, abs=0.025)


def test_no_method_says_normal_over_a_large_blind_spot():
    field = humphrey_field(-30.0 * (grid.blind_spot_distance(grid.locations_deg(), "right") < 3))
    stimulus = paper_stimulus(conditions=["saccadic"], rate_hz=60)
    found = [verdicts(SimulatedPerson(field, seed).record(stimulus)) for seed in range(3)]
    assert "normal" not in {verdict for each in found for verdict in each.values()}


def test_a_slow_person_is_normal():
    stimulus = paper_stimulus(conditions=["saccadic"], rate_hz=60)
    people = [
        verdicts(SimulatedPerson(scotoma_field(), seed, slowness=1.6).record(stimulus)) for seed in range(4)
    ]
    assert {each["bayes"] for each in people} == {"normal"}
    # The paper's methods have no model of latency, and may be in doubt.
    assert {verdict for each in people for verdict in each.values()} <= {"normal", "borderline"}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_unreliable_with_its_cause_and_no_field(healthy, fault):
    change, cause = FAULTS[fault]
    result = map_field(with_gaze(healthy, change))
    assert (result.verdict, result.loss_index, result.mean_deviation_db) == ("unreliable", None, None)
    assert cause in result.reason
    assert all(location.loss is None for location in result.locations)


@pytest.mark.parametrize("fault", ["y flipped", "axes swapped", "gaze 3 s late"])
@pytest.mark.parametrize("pattern", ["hemifield", "peripheral", "central"])
def test_a_fault_is_found_in_a_patient_too(pattern, fault):
    assert prepare(with_gaze(simulated(pattern), FAULTS[fault][0])).problem


@pytest.mark.parametrize("trials", [0, 1])
def test_too_little_data_is_unreliable(trials):
    result = map_field(Recording(simulated().trials[:trials]))
    assert (result.verdict, result.reason[:22]) == ("unreliable", "Too little usable data")


@pytest.mark.parametrize("method", METHODS)
def test_smooth_trials_alone_cannot_clear_a_field(method):
    rng = np.random.default_rng(0)
    stimulus = paper_stimulus(rng, conditions=["smooth"], trials=3, rate_hz=60)
    result = map_field(observe(draw_observer(rng), stimulus, scotoma_field(), rng), method)
    assert result.verdict == "unreliable"
    assert "jumps" in result.reason


def test_one_trial_spent_staring_is_left_out():
    result = map_field(with_gaze(simulated(), lambda t, i: noise(t, i) if i == 2 else t.gaze_deg), "tfce")
    assert (result.verdict, result.quality.trials_rejected) == ("normal", 1)
    assert "does not follow" in result.quality.trials[2].rejection


def test_dim_trials_that_are_not_followed_are_evidence():
    recording = with_gaze(simulated(), lambda t, i: looking_about(t, i) if t.contrast[0] < 1 else t.gaze_deg)
    result = map_field(recording, "tfce")
    assert (result.verdict, result.quality.trials_rejected) == ("abnormal", 0)


def test_an_eye_that_finds_the_dot_only_a_few_times_is_trying():
    def glimpses(trial, index):
        finds = (trial.time_s % 10 > 4.8) & (trial.time_s % 10 < 5.8) & (trial.contrast == 1)
        return np.where(finds[:, None], trial.gaze_deg, looking_about(trial, index))

    assert map_field(with_gaze(simulated(), glimpses), "tfce").verdict == "abnormal"


@pytest.mark.parametrize(("island_deg", "eccentric_viewing"), [([16, 6], 0.0), ([-6, -5], 1.0)])
def test_an_eye_with_one_island_of_vision_beside_a_blind_fovea_is_trying(island_deg, eccentric_viewing):
    rng = np.random.default_rng(0)
    sees = length(RASTER_DEG - island_deg) < 6 - 3 * eccentric_viewing
    field = replace(scotoma_field(), raster_db=np.where(sees, -6.0, BLIND_DB))
    observer = draw_observer(rng)._replace(eccentric_viewing=eccentric_viewing)
    recording = observe(observer, paper_stimulus(rng, conditions=["saccadic"], rate_hz=60), field, rng)
    assert map_field(recording).verdict == "abnormal"


@pytest.mark.parametrize("seed", [0, 13, 14, 23, 29, 104])
def test_a_smooth_dot_alone_finds_no_loss_in_a_healthy_eye(seed):
    rng = np.random.default_rng(seed)
    stimulus = paper_stimulus(rng, conditions=["smooth"], trials=3, rate_hz=60)
    recording = observe(draw_observer(rng), stimulus, scotoma_field(), rng)
    assert [map_field(recording, method).verdict for method in ("bayes", "rnn")] == ["unreliable"] * 2


def test_a_narrow_tunnel_that_is_trying_is_abnormal():
    assert verdicts(simulated("peripheral", 5.0)) == dict.fromkeys(METHODS, "abnormal")


@pytest.mark.parametrize("pattern", ["none", "peripheral", "hemifield"])
def test_self_calibration_recovers_offset_and_gain(pattern):
    calibration = prepare(with_gaze(simulated(pattern), HARMLESS["offset and gain"])).calibration
    assert calibration.offset_deg == pytest.approx([-5, 5], abs=0.7)
    assert calibration.gain == pytest.approx([1.25, 0.75], abs=0.07)


@pytest.mark.parametrize("radius_deg", [6.0, 9.0])
def test_eccentric_viewing_is_not_calibrated_away_nor_a_loss_of_the_rest(radius_deg):
    field, errors_deg, patterns = scotoma_field("central", radius_deg=radius_deg), [], []
    for seed in range(5):
        person = SimulatedPerson(field, seed, eccentric=True, tracker_offset_deg=(0, 0))
        recording = person.record(paper_stimulus(seed, conditions=["saccadic"], rate_hz=60))
        result = map_field(recording)
        assert result.verdict == "abnormal"
        assert result.mean_deviation_db > field.mean_deviation_db - 4
        errors_deg.append(length((result.calibration["viewing_locus_deg"] or 0) - person.viewing_deg))
        patterns.append(result.pattern)
    assert np.sort(errors_deg)[3] < 2.5
    assert patterns.count("central") >= 4


@pytest.mark.parametrize(
    "options",
    [
        {"method": "svm"},
        {"eye": "both"},
        {"eye": "left"},
        {"age": -1},
        {"model": "a.onnx"},
        {"norms": "none.json"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        map_field(simulated(), **options)
