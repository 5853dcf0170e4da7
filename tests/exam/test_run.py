import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import isopter
from isopter.data.screen import Screen
from isopter.exam.display import NoWindow, Stopped
from isopter.exam.protocol import fixed_trials
from isopter.exam.settings import ExamSettings
from isopter.field import grid
from isopter.io.output import lock
from isopter.io.trackers.recordings import read_recording
from isopter.simulate.fields import scotoma_opacity

SIMULATED = ["--source", "simulated", "--no-window", "--seed", 1]
SHORT = {
    "window": False,
    "seed": 1,
    "eye": "right",
    "protocol": "fixed",
    "trials": 1,
    "seconds": 4,
    "practice_s": 0,
}
TARGET, GAZE = ["target_x_deg", "target_y_deg"], ["gaze_x_deg", "gaze_y_deg"]


def options(settings):
    return [
        word
        for name, value in settings.items()
        if name != "window"
        for word in (f"--{name.replace('_', '-')}", value)
    ]


def trials(folder):
    return json.loads((folder / "exam.json").read_text())["trials"]


class Monitor(NoWindow):
    """Misses a refresh after every tenth frame, remembers what it showed, and may get an Escape."""

    def __init__(self, rate_hz, escape_at=None):
        super().__init__(Screen(), rate_hz)
        self.shown, self.escape_at = {}, escape_at

    def show_dot(self, position_deg, contrast, progress=None):
        if len(self.shown) == self.escape_at:
            raise Stopped
        if len(self.shown) % 10 == 9:
            super().show_dot(position_deg, contrast)
        time_s = super().show_dot(position_deg, contrast)
        self.shown[time_s] = (*position_deg, contrast)
        return time_s


@pytest.fixture
def sit(sit):
    return partial(sit, **SHORT)


def test_a_closed_loop_finds_a_humphrey_field_and_says_whose_it_is(cli, tmp_path):
    upper = grid.HUMPHREY_DEG[:, 1] > 0
    fields = pl.DataFrame({f"td{n + 1}": [0.0, -30.0 * lost] for n, lost in enumerate(upper)})
    fields.write_csv(tmp_path / "fields.csv")
    out, person = tmp_path / "exam", ["--eye", "left", "--age", 72, "--id", "P7", "--acuity", "6/9"]
    field = ["--simulated-field", tmp_path / "fields.csv", "--simulated-row", 2]
    done = cli("exam", "--out", out, *SIMULATED, *person, *field, "--white-cd-m2", 300, "--practice-s", 2)
    assert done.status == 0 and "report.html: abnormal" in done.out
    assert "Left eye, test, about 1:" in done.err and "120 Hz" in done.err
    result = isopter.FieldResult.model_validate_json((out / "left/result.json").read_bytes())
    above, below = (
        [at.deviation_db for at in result.locations if at.tested and sign * at.y_deg > 0] for sign in (1, -1)
    )
    assert np.median(above) < -15 and np.median(below) > -5
    assert 60 < result.duration_s < 152
    assert (result.eye, result.participant.id, result.participant.age) == ("left", "P7", 72)
    assert (result.setup.artificial, result.setup.acuity) == ("simulated person", "6/9")
    assert result.setup.screen == Screen() and result.setup.background_cd_m2 == pytest.approx(10, abs=0.4)
    again = read_recording(out / "left.csv")
    assert (again.participant, again.setup, again.calibrated_on_task) == (
        result.participant,
        result.setup,
        False,
    )
    assert [trial.label for trial in again.trials] == ["trial-1"]
    assert again.trials[0].contrast.min() < 0.5 and 28 < again.trials[0].contrast.max() < 31

    assert "--resume" in cli("exam", "--out", out, *SIMULATED).err
    assert "age = 72" in cli("exam", "--out", out, "--resume", "--age", 30).err
    assert cli("exam", "--out", out, "--resume", "--protocol", "adaptive").out == done.out


def test_a_stored_adaptive_exam_goes_on_in_the_closed_loop_on_its_grey(sit, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "released/0.2.0/exam", tmp_path, dirs_exist_ok=True)
    state = json.loads((tmp_path / "exam.json").read_text())
    state["settings"]["protocol"], state["finished"] = "adaptive", []
    (tmp_path / "exam.json").write_text(json.dumps(state))
    before = pl.read_csv(tmp_path / "right.csv")
    assert not sit.func(Monitor(60, escape_at=300), resume=True).finished
    after = pl.read_csv(tmp_path / "right.csv", infer_schema_length=None)
    assert after.head(len(before)).equals(before) and len(after) > len(before) + 100
    assert after["contrast"].max() < 1.01
    stored = json.loads((tmp_path / "exam.json").read_text())
    assert (stored["format_version"], stored["date"]) == (2, state["date"])


def test_a_folder_in_use_is_refused_and_overwriting_loses_no_recording(sit, start, tmp_path):
    sit(Monitor(60, escape_at=200))
    before = (tmp_path / "right.csv").read_bytes()
    with lock(tmp_path):
        second = start("-m", "isopter", "exam", "--out", tmp_path, "--resume")
        assert "in use by another run" in second.communicate()[1] and second.returncode == 2
    assert (tmp_path / "right.csv").read_bytes() == before
    sit(Monitor(60, escape_at=100), overwrite=True)
    assert (tmp_path / "replaced-1/right.csv").read_bytes() == before and len(trials(tmp_path)) == 1


@pytest.mark.parametrize("rate_hz", [59.94, 144])
def test_the_path_keeps_its_speed_and_dropped_frames_are_counted(sit, tmp_path, rate_hz):
    monitor = Monitor(rate_hz)
    sit(monitor)
    frames = pl.read_csv(tmp_path / "right-frames.csv").filter(trial="trial-1")
    planned = fixed_trials(ExamSettings(**SHORT), Screen(), "right")[0]
    on_time = frames.filter(dropped=0)
    assert on_time["target_x_deg"].to_numpy() == pytest.approx(
        np.interp(on_time["time_s"], planned["time_s"], planned["target_x_deg"]), abs=1e-5
    )
    log = trials(tmp_path)[0]
    assert log["dropped_frames"] == frames["dropped"].sum() == pytest.approx(4 * rate_hz / 11, abs=1)
    assert log["shown_s"] == pytest.approx(4, abs=2.5 / rate_hz)
    samples = pl.read_csv(tmp_path / "right.csv").filter(trial="trial-1")
    showing = np.searchsorted(frames["time_s"], samples["time_s"] + 1e-7) - 1
    assert (samples["target_x_deg"] == frames["target_x_deg"][showing]).mean() > 0.95  # but for exact ties


def test_a_scotoma_follows_gaze_and_is_written_as_hidden(sit, tmp_path):
    monitor = Monitor(120)
    sit(monitor, scotoma="hemifield", side="right")
    samples, frames = pl.read_csv(tmp_path / "right.csv"), pl.read_csv(tmp_path / "right-frames.csv")
    masked = scotoma_opacity(samples[TARGET].to_numpy() - samples[GAZE].to_numpy(), "hemifield", side="right")
    assert 0.1 < samples["hidden"].mean() < 0.95
    assert np.mean(samples["hidden"].to_numpy() == masked) > 0.9
    drawn = [contrast for _, _, contrast in monitor.shown.values()]
    assert frames["opacity"].sum() > 100 and drawn.count(0) >= frames["opacity"].sum()
    assert read_recording(tmp_path / "right.csv").trials[0].hidden.any()


def test_escape_keeps_the_samples_and_the_cut_trial_comes_again(sit, tmp_path):
    assert not sit(Monitor(60, escape_at=450), eye="both").finished
    before = (tmp_path / "right.csv").read_bytes()
    with (tmp_path / "right.csv").open("ab") as file:
        file.write(b"trial-2,sacc")  # as a power cut leaves it
    outcome = sit(resume=True, eye="both")
    assert outcome.finished and [row["eye"] for row in outcome.rows] == ["right", "left"]
    assert (tmp_path / "right.csv").read_bytes().startswith(before + b"trial-3,saccadic,")
    assert [trial["complete"] for trial in trials(tmp_path)] == [True, False, True, True, True]


def test_a_killed_exam_opens_and_resumes(cli, start, wait_for, tmp_path):
    path = tmp_path / "right.csv"
    exam = start("-m", "isopter", "exam", "--out", tmp_path, *SIMULATED, *options(SHORT | {"seconds": 10}))
    wait_for(lambda: path.exists() and path.stat().st_size > 10_000, exam)
    exam.kill()
    exam.wait()
    before = path.read_bytes()
    assert len(read_recording(path).trials[0].time_s) > 50
    assert cli("exam", "--out", tmp_path, "--resume").status == 0
    assert path.read_bytes().startswith(before) and sum(trial["complete"] for trial in trials(tmp_path)) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_whole_rows(cli, tmp_path):
    import resource

    arguments = ["exam", "--out", tmp_path, *SIMULATED, *options(SHORT)]
    cli("exam", "--out", tmp_path / "warm", *arguments[3:])  # so that no cache is written under the limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        failed = cli(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.status == 2 and "right.csv: cannot write" in failed.err and "--resume" in failed.err
    assert (tmp_path / "right.csv").read_bytes().endswith(b"\n")
    assert len(read_recording(tmp_path / "right.csv").trials[0].time_s) > 200
    assert cli(*arguments, "--resume").status == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("distance_cm = 60", "lab.toml, distance_cm = 60: there is no such setting"),
        ("distance_mm = 60", "lab.toml, distance_mm = 60: input should be greater"),
        ("gamma = 2,2", "line 1"),
        ('source = "camera"', "--screen-width-mm and --distance-mm"),
        ("age = 0", "age = 0: input should be greater than 0"),
        ("black_cd_m2 = 30\nwhite_cd_m2 = 200", "darken the room"),
        ('texts = "lab.toml"', "lab.toml, texts: there is no such text"),
        ('norms = "absent.json"', "absent.json"),
        ('source = "simulated"\nwindow = false\nsimulated_field = "absent.csv"', "absent.csv: no such file"),
        ("trials = 2", "--protocol fixed"),
        ('stream = "Tobii"', "--stream goes with --source lsl"),
        ("window = false", "--no-window is for"),
        ('source = "json:loads"\nwindow = false\nscreen_width_mm = 500\ndistance_mm = 600', "not a subclass"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(cli, tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab.toml").write_text(text)
    refused = cli("exam", "--out", tmp_path / "out", "--settings", tmp_path / "lab.toml")
    assert refused.status == 2 and cause in refused.err
    assert not (tmp_path / "out").exists()


def test_channels_may_be_a_list():
    assert ExamSettings(channels=[0, 1]).channels == "0,1"


def test_an_exam_without_an_id_is_nobodys(cli, tmp_path):
    options = ["--protocol", "fixed", "--trials", 1, "--seconds", 1, "--practice-s", 0, "--eye", "right"]
    assert (
        cli("exam", "--source", "simulated", "--no-window", *options, "--out", tmp_path / "exam").status == 0
    )
    assert isopter.read_result(tmp_path / "exam/right").participant.id is None
