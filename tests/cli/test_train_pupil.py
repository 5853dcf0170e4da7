import pytest

pytest.importorskip("torch")
pytest.importorskip("onnx")


@pytest.mark.parametrize(("after", "worse"), [(0.794, True), (0.8979, False), (0.93, False)])
def test_a_fall_in_the_held_out_iou_is_said(cli, tmp_path, monkeypatch, after, worse):
    from isopter.training import pupil

    done = pupil.PupilTraining(tmp_path, trained_on=16, held_out=4, iou_before=0.898, iou_after=after)
    monkeypatch.setattr(pupil, "train_pupil", lambda *_, **__: done)
    outcome = cli("train", "pupil", "--images", tmp_path, "--out", tmp_path)
    assert outcome.status == 0 and f"{after:.3f} after" in outcome.out
    assert ("worse on the 4 held-out images" in outcome.err and "each label" in outcome.err) == worse
