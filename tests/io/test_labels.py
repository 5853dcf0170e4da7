import base64
import json
from itertools import groupby

import numpy as np
import pytest

from isopter import Contours, InputError
from isopter.contour.fourier import fit_polygons
from isopter.io.media.images import write_png
from isopter.io.media.labels import _run_lengths, read_labels, write_labelme

PICTURE = np.add.outer(np.arange(40) * 2, np.arange(60) * 3).astype(np.uint8)
DISC = np.hypot(*(np.mgrid[:40, :60].T - [20, 15]).T) < 9


def circle(x=15, count=10):
    turn = np.arange(count) * 2 * np.pi / count
    return np.column_stack([x + 9 * np.cos(turn), 20 + 9 * np.sin(turn)])


def measured(labelled):
    contour = Contours.exact(fit_polygons(labelled.outline[None]))
    return [*contour.center[0], contour.diameter[0]]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_ten_clicks_give_the_whole_pupil_and_no_shape_gives_none(tmp_path):
    write_labelme(tmp_path / "a.png", PICTURE, circle())
    write_labelme(tmp_path / "b.png", PICTURE, None)
    write_png(PICTURE, tmp_path / "unlabelled.png")
    first, second = read_labels(tmp_path)
    assert measured(first) == pytest.approx([15, 20, 18], abs=0.02) and (first.image == PICTURE).all()
    assert second.outline is None


def test_a_file_with_its_own_image_a_circle_an_iris_and_a_second_eye(tmp_path):
    write_labelme(tmp_path / "a.png", PICTURE, None)
    shapes = [
        {"label": "Pupil", "shape_type": "circle", "points": [[45.5, 20.5], [45.5, 29.5]]},
        {"label": "iris", "shape_type": "rectangle", "points": [[0, 0], [30, 30]]},
        {"label": "pupil", "points": (circle() + 0.5).tolist()},
    ]
    edit(
        tmp_path / "a.json",
        shapes=shapes,
        imageData=base64.b64encode((tmp_path / "a.png").read_bytes()).decode(),
    )
    (tmp_path / "a.png").unlink()
    left, right = read_labels(tmp_path)
    assert (right.image == PICTURE[:, 30:]).all()
    assert measured(left) + measured(right) == pytest.approx([15, 20, 18] * 2, abs=0.02)


def test_coco_polygons_and_runs_agree_with_masks(tmp_path):
    for name in "abc":
        write_png(PICTURE, tmp_path / "images" / f"{name}.png")
    write_png(DISC, tmp_path / "masks" / "a.png")
    runs = {"size": [40, 60], "counts": [len(list(run)) for _, run in groupby(DISC.T.ravel())]}
    coco = {
        "images": [{"id": i, "file_name": f"C:\\eyes\\{name}.png"} for i, name in enumerate("abc")],
        "categories": [{"id": 1, "name": "iris"}, {"id": 2, "name": "pupil"}],
        "annotations": [
            {"image_id": 0, "category_id": 2, "segmentation": [(circle() + 0.5).ravel().tolist()]},
            {"image_id": 0, "category_id": 1, "segmentation": [[0, 0, 9, 0, 9, 9]]},
            {"image_id": 1, "category_id": 2, "segmentation": runs},
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    found = [
        each for name in ("coco.json", "masks") for each in read_labels(tmp_path / "images", tmp_path / name)
    ]
    truth = [[15, 20, 18], *[[15, 20, np.sqrt(4 / np.pi * DISC.sum())]] * 2]
    assert np.array(list(map(measured, found))) == pytest.approx(np.array(truth), abs=0.03)
    assert _run_lengths("5X13O") == [5, 40, 3, 39]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"imageWidth": 120}, "drawn on 120x40 px"),
        ({"imagePath": "lost.jpg"}, "its image lost.jpg is not in"),
        ({"shapes": [{"label": "iris", "points": []}]}, "no outline is labelled pupil"),
        ({"shapes": [{"label": "pupil", "points": [[1, 1], [2, 2]]}]}, "at least 3 points"),
        ({"shapes": [{"label": "pupil"}]}, "'points' is missing"),
        ({"shapes": [{"label": "pupil", "points": circle().tolist()}] * 2}, "draw one for each eye"),
    ],
)
def test_bad_labels_are_named(tmp_path, changes, cause):
    write_labelme(tmp_path / "a.png", PICTURE, circle())
    edit(tmp_path / "a.json", **changes)
    with pytest.raises(InputError, match=rf"a\.(json|png): .*{cause}"):
        list(read_labels(tmp_path))
