import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

import isopter
from isopter.field import grid
from isopter.field.sensitivity import normal_db
from isopter.io.trackers.recordings import write_recording
from isopter.simulate.fields import scotoma_field
from isopter.simulate.observer import observe
from isopter.simulate.observer_traits import draw_observer
from isopter.stimulus.paths import paper_stimulus


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    stimulus = paper_stimulus(3, conditions=["saccadic"], rate_hz=120)
    eyes = {
        "controls/p1.csv": (scotoma_field(), "trying"),
        "patients/p1.csv": (scotoma_field("hemifield", side="left", eye="left"), "trying"),
        "patients/p2.csv": (scotoma_field(), "roaming"),
    }
    for name, (field, effort) in eyes.items():
        rng = np.random.default_rng(1)
        write_recording(observe(draw_observer(rng, effort=effort), stimulus, field, rng), folder / name)
    return [folder / name for name in eyes]


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def results(out):
    return {path.parent.name: path.read_bytes() for path in out.glob("*/result.json")}


def test_a_study_has_a_row_and_a_folder_for_each_eye_whatever_the_jobs(cli, recordings, tmp_path):
    (tmp_path / "empty.csv").touch()
    inputs = [*recordings, tmp_path / "empty.csv"]
    run = cli("field", *inputs, "--out", tmp_path / "one", "--jobs", 1)
    assert run.status == 2 and run.err.count("\n") == 1 and "empty.csv" in run.err
    summary = rows(tmp_path / "one/summary.csv")
    assert [(row["name"], row["group"], row["eye"], row["verdict"]) for row in summary[:3]] == [
        ("controls_p1", "controls", "right", "normal"),
        ("patients_p1", "patients", "left", "abnormal"),
        ("p2", "patients", "right", "unreliable"),
    ]
    assert "empty" in summary[3]["error"]
    assert len(list(tmp_path.glob("one/*/report.*"))) == 6
    cohort = (tmp_path / "one/cohort.html").read_text(encoding="utf-8")
    assert cohort.count("<svg") == 3 and 'href="./patients_p1/report.html"' in cohort

    cli("field", *inputs, "--out", tmp_path / "two", "--jobs", 2, "--no-report")
    assert results(tmp_path / "two") == results(tmp_path / "one")
    assert rows(tmp_path / "two/summary.csv") == summary
    assert not [*tmp_path.glob("two/**/*.html"), *tmp_path.glob("two/**/*.pdf")]


def test_a_second_run_redoes_only_the_eye_whose_facts_changed(cli, recordings, tmp_path):
    def run(age):
        table = tmp_path / "people.csv"
        table.write_text(f"File;ID;Age;Group\ncontrols/p1;007;40;=1+1\npatients\\p1.csv;008;{age};<b>\n")
        arguments = ["--out", tmp_path / "out", "--participants", table, "--no-report", "--jobs", 1]
        assert cli("field", *recordings[:2], *arguments).status == 0
        return [
            (tmp_path / "out" / name / "result.json").stat().st_ino for name in ("controls_p1", "patients_p1")
        ]

    (tmp_path / "keep").mkdir()
    first = run("61,5")
    (tmp_path / "keep/old").hardlink_to(tmp_path / "out/patients_p1/result.json")  # its number is not reused
    second = run("70")
    assert first[0] == second[0] and first[1] != second[1]
    summary = rows(tmp_path / "out/summary.csv")
    assert [(row["id"], float(row["age_years"])) for row in summary] == [("007", 40), ("008", 70)]
    assert not summary[0]["group"].startswith("=") and "1+1" in summary[0]["group"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,age\np1.csv,50\n", "line 2: p1.csv could be any of 2"),
        ("file,age\ncontrols/p1.csv,50\n", "no rows name"),
        ("file,eye\ncontrols/p1,middle\npatients/p1,left\n", "line 2: the eye must be"),
        ("file,Age (months)\ncontrols/p1,700\npatients/p1,710\n", "is age_months the age in years?"),
        ("file,age\ncontrols/p1,0\npatients/p1,70\n", "line 2: age must be above 0"),
        ("file,date\ncontrols/p1,03/04/2025\npatients/p1,\n", "line 2: a date must"),
    ],
)
def test_a_participant_is_never_guessed(cli, recordings, tmp_path, table, cause):
    (tmp_path / "people.csv").write_text(table)
    run = cli("field", *recordings[:2], "--out", tmp_path / "out", "--participants", tmp_path / "people.csv")
    assert run.status == 2 and cause in run.err
    assert not (tmp_path / "out").exists()


def test_the_summary_never_replaces_an_input(cli, recordings, tmp_path):
    shutil.copy(recordings[0], tmp_path / "summary.csv")
    assert cli("field", tmp_path / "summary.csv", "--out", tmp_path).status == 2
    assert (tmp_path / "summary.csv").read_bytes() == recordings[0].read_bytes()


def test_the_visualfields_table_turns_a_left_eye_to_right_eye_orientation(cli, recordings, tmp_path):
    cli(
        "field",
        *recordings[1:],
        "--out",
        tmp_path,
        "--no-report",
        "--jobs",
        1,
        "--age",
        61,
        "--date",
        "2025-03-31",
    )
    (row,) = rows(tmp_path / "visualfields.csv")  # the unreliable eye has none
    assert list(row)[:10] == ["id", "eye", "date", "time", "age", "type", "fpr", "fnr", "fl", "duration"]
    assert (row["eye"], row["date"], row["duration"]) == ("OS", "2025-03-31", "00:02:00")
    sensitivity_db = np.array([row[f"l{number}"] or "nan" for number in range(1, 55)], float)
    temporal = grid.HUMPHREY_DEG[:, 0] > 0
    normal = normal_db(grid.HUMPHREY_DEG, 61)
    assert np.nanmax((sensitivity_db - normal)[temporal]) < -9.9
    assert np.nanmean(sensitivity_db[temporal]) < 20 < 25 < np.nanmean(sensitivity_db[~temporal])
    assert np.isnan(sensitivity_db[[25, 34]]).all()


def test_files_of_one_name_are_never_one_patient(cli, recordings, tmp_path):
    pydicom = pytest.importorskip("pydicom")
    for folder in ("p01", "p02"):
        (tmp_path / folder).mkdir()
        source = shutil.copy(recordings[0], tmp_path / folder / "right.csv")
        assert cli("field", source, "--out", tmp_path / folder / "out", "--dicom", "--no-report").status == 0
    ids = {pydicom.dcmread(path).PatientID for path in tmp_path.glob("*/out/right/field.dcm")}
    assert len(ids) == 2 and "right" not in ids


def test_dicom_never_guesses_the_eye(cli, recordings, tmp_path):
    pytest.importorskip("pydicom")
    (tmp_path / "a.csv").write_text(recordings[0].read_text().replace("eye", "note", 1))
    run = cli("field", tmp_path / "a.csv", "--out", tmp_path, "--dicom")
    assert run.status == 2 and "a.csv" in run.err and "--eye" in run.err


@pytest.fixture
def field(cli, tmp_path):
    def run(*arguments):
        return cli("field", *arguments, "--out", tmp_path / "out", "--no-report", "--jobs", 1)

    return run


@pytest.fixture
def binocular(recordings, tmp_path):
    pl.concat([pl.read_csv(path) for path in recordings[:2]], how="diagonal_relaxed").write_csv(
        tmp_path / "both.csv"
    )
    return tmp_path / "both.csv"


@pytest.mark.parametrize(
    ("runs", "names"),
    [
        ([[]], {"both_left": "left", "both_right": "right"}),
        ([["--eye", "both"], ["--eye", "left"]], {"both_left": "left", "both_right": "right"}),
        ([["--eye", "right"], ["--eye", "left"], []], {"both": "right", "both_left": "left"}),
    ],
)
def test_a_binocular_file_keeps_both_eyes(field, binocular, tmp_path, runs, names):
    for options in runs:
        assert field(binocular, *options).status == 0
    summary = rows(tmp_path / "out/summary.csv")
    assert {row["name"]: row["eye"] for row in summary} == names
    assert {row["eye"]: row["verdict"] == "abnormal" for row in summary} == {"left": True, "right": False}


def test_the_tables_describe_every_result_whatever_the_last_run_did(field, recordings, tmp_path):
    source = shutil.copy(recordings[1], tmp_path / "mine.csv")
    field(source, "--id", "P9", "--date", "2025/03/31", "--age", 72)
    field(recordings[0])
    before, stored = rows(tmp_path / "out/summary.csv"), results(tmp_path / "out")
    assert [(row["name"], row["id"], row["date"]) for row in before] == [
        ("mine", "P9", "2025-03-31"),
        ("p1", "", ""),
    ]
    assert json.loads(stored["p1"])["participant"] == dict.fromkeys(["id", "age", "date", "group"])

    assert field(tmp_path / "mistyped.csv").status == 2
    assert rows(tmp_path / "out/summary.csv")[:2] == before
    source.write_text("cut off")
    assert field(source).status == 2
    after = rows(tmp_path / "out/summary.csv")
    assert after[0]["error"] and [after[0] | {"error": ""}, *after[1:]] == before
    assert results(tmp_path / "out") == stored


@pytest.mark.parametrize("name", ["summary.csv", "p1/result.json"])
def test_a_file_that_someone_has_edited_is_theirs(field, recordings, tmp_path, name):
    field(recordings[0])
    (path := tmp_path / "out" / name).write_text(edited := path.read_text() + " ")
    run = field(recordings[0], "--age", 50)
    assert run.status == 2 and "--overwrite" in run.err and path.read_text() == edited
    assert field(recordings[0], "--age", 50, "--overwrite").status == 0 and path.read_text() != edited


def test_quality_never_takes_a_recording_for_its_output(cli, recordings, binocular, tmp_path):
    first = shutil.copy(recordings[0], tmp_path / "a.csv")
    assert cli("quality", "--out", first, recordings[1]).status == 2
    assert first.read_bytes() == recordings[0].read_bytes()
    for _ in range(2):
        assert cli("quality", binocular, "--out", tmp_path / "quality.csv").status == 0
    table = pl.read_csv(tmp_path / "quality.csv")
    from_python = isopter.measure_quality(isopter.read_recording(binocular, eye="left"))
    assert table.filter(eye="left")["accuracy_deg"].equals(from_python["accuracy_deg"])
    assert table.height == 2 * from_python.height


def test_a_notebook_on_any_number_of_threads_gets_the_commands_digits(recordings, tmp_path):
    command = [sys.executable, "-m", "isopter", "field", recordings[0], "--no-report", "--out", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    for threads in (1, 2):
        with threadpool_limits(threads):
            result = isopter.map_field(isopter.read_recording(recordings[0]))
        assert result.locations == isopter.read_result(tmp_path / "p1").locations
