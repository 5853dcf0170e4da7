"""What users stored with a release still opens. Each folder in ``released`` was written by that release."""

import datetime
import json
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import isopter
from isopter.field.norms import load_norms

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_results_and_norms_keep_every_value(stored):
    files = {
        path: isopter.FieldResult.model_validate_json(path.read_bytes())
        for path in stored.rglob("result*.json")
    }
    for result in files.values():
        assert result.to_table().height == 52 and isopter.make_report(result).pdf().startswith(b"%PDF")
    files[stored / "norms.json"] = load_norms(stored / "norms.json")
    for file, read in files.items():
        assert read.model_dump(mode="json", exclude_unset=True) == json.loads(file.read_bytes())


def test_a_recording_and_a_pupil_table_keep_every_value(stored):
    for name, read in {"patient.csv.gz": isopter.read_recording, "pupils.csv": isopter.read_pupils}.items():
        written, table = pl.read_csv(stored / name), read(stored / name).to_table()
        assert table.select(written.columns).rows() == written.rows()
    np.testing.assert_allclose(isopter.read_pupils(stored / name).contours.area, written["area"], rtol=1e-3)


@pytest.mark.parametrize("method", ["bayes", "tfce", "rnn"])
def test_a_study_is_redone_in_its_own_folder_with_its_norms(method, stored, cli):
    options = ["--method", method, "--norms", stored / "norms.json", "--no-report", "--out", stored / "study"]
    assert cli("field", stored / "patient.csv.gz", *options).status == 0
    result = json.loads((stored / "study/patient/result.json").read_bytes())
    assert (result["verdict"], result["provenance"]["isopter"]) == ("abnormal", isopter.__version__)
    assert "own controls" in result["norms"]


def test_an_old_result_keeps_its_person_when_its_study_grows(tmp_path, cli):
    stored = shutil.copytree(RELEASED / "0.2.0", tmp_path / "stored")
    person = isopter.Participant("P07", 71, datetime.date(2025, 3, 31), "stroke")
    assert isopter.read_result(stored / "study/patient").participant == person
    assert cli("field", stored / "exam/right.csv", "--no-report", "--out", stored / "study").status == 0
    summary = pl.read_csv(stored / "study/summary.csv")
    assert summary.select("id", "age_years", "artificial").rows() == [
        ("P07", 71, None),
        ("P08", 72, "simulated person"),
    ]
    assert isopter.follow_visits(stored / "study").to_table()["id"].to_list() == ["P07"]


def test_fine_tuned_models_still_run():
    stored = RELEASED / "0.2.0"
    result = isopter.map_field(
        isopter.read_recording(stored / "patient.csv.gz"), "rnn", model=stored / "field-model.onnx"
    )
    assert (result.verdict, result.pattern) == ("abnormal", "hemifield")
    eyes = isopter.render_eyes(seconds=0.2, size_px=(96, 96), seed=0)
    found = isopter.PupilDetector(model=stored / "pupil-model").track(eyes.images)
    np.testing.assert_allclose(found.diameter, eyes.truth.diameter, rtol=0.1)


def test_an_exam_resumes(stored, cli):
    state = json.loads((stored / "exam/exam.json").read_bytes())
    state["finished"], state["trials"][-1]["complete"] = [], False  # as after Escape in the last trial
    (stored / "exam/exam.json").write_text(json.dumps(state))
    before = pl.read_csv(stored / "exam/right.csv")
    assert cli("exam", "--out", stored / "exam", "--resume").status == 0
    after = pl.read_csv(stored / "exam/right.csv")
    assert after.head(len(before)).equals(before)
    assert after[len(before) :].select("trial", "eye").unique().rows() == [("trial-3", "right")]


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "fourier": "fit_polygons evaluate transform Contours",
        "masks": "trace_mask fit_masks rasterise",
        "interpolation": "interpolate",
        "overlap": "iou radial_errors boundary_error",
        "statistics": "expected_iou iou_sd",
    }.items(),
)
def test_the_contour_modules_hold_what_the_released_manual_says(module, names):
    assert set(names.split()) <= set(dir(import_module(f"isopter.contour.{module}")))
