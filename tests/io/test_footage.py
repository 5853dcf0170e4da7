import cv2
import numpy as np
import pytest
from PIL import Image

from isopter.errors import InputError
from isopter.io.media.footage import read_frames, sample_frames
from isopter.io.media.images import write_png
from isopter.io.media.inputs import find_footage
from isopter.io.media.timestamps import read_timestamps
from isopter.io.media.video_writer import video_writer

PICTURES = [np.full((16, 24), level, np.uint8) for level in (200, 20, 40, 60)]


def read(*paths, **timing):
    """For each unit of footage its (label, frame, time, level) rows, and then all that was said."""
    said = []
    units = find_footage(paths, said.append, said.append, timed=bool(timing))
    frames = (read_frames(unit, said.append, said.append, **timing) for unit in units)
    rows = [[(f.label, f.number, round(f.time_s, 6), f.image[0, 0]) for f in each] for each in frames]
    assert all(sample_frames(unit, 4) for unit in units)
    return *rows, "\n".join(said)


def save(folder, names):
    for index, name in enumerate(names):
        write_png(PICTURES[index % 4], folder / f"{name}.png")
    return folder


def test_numbered_images_keep_the_time_of_a_dropped_frame(tmp_path):
    rows, said = read(save(tmp_path / "eye", ["f8", "f9", "f11", "f12", "setup"]), rate_hz=10)
    assert rows == [("eye", 0, 0, 200), ("eye", 1, 0.1, 20), ("eye", 3, 0.3, 40), ("eye", 4, 0.4, 60)]
    assert "skip 1 frames, first after f9.png" in said and "left out setup.png" in said


def test_two_cameras_in_a_folder_are_two_videos_and_a_clock_in_the_names_is_not(tmp_path):
    first, second, _ = read(save(tmp_path / "a", ["cam0_1", "cam0_2", "cam1_1", "cam1_2"]), rate_hz=10)
    assert [first[1], second[1]] == [("cam0_#.png", 1, 0.1, 20), ("cam1_#.png", 1, 0.1, 60)]
    rows, said = read(
        save(tmp_path / "b", ["1_t0", "2_t33", "3_t67", "4_t100"]), time_s=np.array([5, 6, 7, 9])
    )
    assert [row[2] for row in rows] == [5, 6, 7, 9] and not said
    with pytest.raises(InputError, match="it has 4 frames, and `timestamps` gives 3 times"):
        read(tmp_path / "b", time_s=np.arange(3))


GAP = [*range(12), *range(15, 24)]


@pytest.mark.parametrize(
    ("name", "frames", "said"),
    [
        (lambda i: f"frame{i}_cam2", GAP, "skip 3 frames, first after frame11_cam2.png"),
        (lambda i: f"f{i}", [0, 1, 2, 130, 131], "skip 127 frames"),
        (lambda i: f"f{i}", [0, 1, 2, 10**9], "skip 999,999,997 frames"),
        (lambda i: f"f{2 * i}", GAP, "steps of 2;"),
        (lambda i: f"{round(0.6 + i * 0.025, 3)}", GAP, "steps of 0.025;"),
        (lambda i: f"t{0.6 + i * 0.025:g}s", GAP, "steps of 0.025;"),
        (lambda i: f"{0.9 + i * 0.01:.2f}", GAP, "steps of 0.01;"),
        (lambda i: f"{i * 0.025}", GAP, "steps of 0.025;"),
        (lambda i: f"cam1.{i}", GAP, "skip 3 frames"),
        (lambda i: f"2024.01.05_{round(i * 100 / 3)}ms", GAP, "skip 3 frames"),
        (lambda i: f"{1_700_000_000_000_000_000 + i * 20_000_000 + i % 3 * 999_999}", GAP, "skip 3 frames"),
        (lambda i: f"{GAP.index(i)}_t{i * 20}", GAP, "skip 3 frames"),
    ],
)
def test_the_number_that_rises_gives_the_order_and_the_gaps(tmp_path, name, frames, said):
    rows, told = read(save(tmp_path, map(name, frames)), rate_hz=50)
    assert [row[1:] for row in rows] == [
        (frame, frame / 50, PICTURES[index % 4][0, 0]) for index, frame in enumerate(frames)
    ]
    assert said in told


@pytest.mark.parametrize(
    "names",
    [
        ["t0", "t31", "t62", "t109", "t140"],
        ["120059960", "120059980", "120100000", "120100020"],
        ["125959.96", "125959.98", "130000.00", "130000.02"],
        ["12-00-59.960", "12-00-59.980", "12-01-00.000", "12-01-00.020"],
        ["cam0_100", "cam0_120", "cam1_101", "cam1_121"],
        ["1", "2", "3", "1700000000000000000000"],
    ],
)
def test_names_that_count_no_frames_keep_their_order_and_are_warned_of(tmp_path, names):
    rows, said = read(save(tmp_path, names), rate_hz=50)
    assert [(row[1], row[3]) for row in rows] == [(i, PICTURES[i % 4][0, 0]) for i in range(len(names))]
    assert "rises in even steps" in said and "`timestamps`" in said


def test_a_camera_s_number_may_come_last(tmp_path):
    names = [f"f{frame}_cam{camera}" for frame in range(6) for camera in range(2)]
    first, second, said = read(save(tmp_path, names), rate_hz=10)
    assert [first[5][:3], second[5][:3]] == [("f#_cam0.png", 5, 0.5), ("f#_cam1.png", 5, 0.5)]
    assert "read as 2 videos" in said


def test_a_deep_stack_keeps_one_scale_through_a_dark_frame(tmp_path):
    ramp = np.arange(24, dtype=np.uint16)[::-1]
    cv2.imwritemulti(
        tmp_path / "a.tif", [picture.astype(np.uint16) * 16 * (ramp > 8) for picture in PICTURES]
    )
    rows, _ = read(tmp_path / "a.tif", rate_hz=50)
    assert [row[2:] for row in rows] == [(0, 200), (0.02, 20), (0.04, 40), (0.06, 60)]
    assert np.isnan([row[2] for row in read(tmp_path / "a.tif")[0]]).all()


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_an_animation_has_its_own_times_unless_it_is_given_others(tmp_path, name):
    first, *others = map(Image.fromarray, PICTURES)
    first.save(tmp_path / name, save_all=True, append_images=others, duration=[20, 50, 20, 20], lossless=True)
    assert [row[2:] for row in read(tmp_path / name)[0]] == [(0, 200), (0.02, 20), (0.07, 40), (0.09, 60)]
    assert read(tmp_path / name, rate_hz=4)[0][3][2] == 0.75


def test_a_folder_of_videos_leaves_out_its_thumbnails(tmp_path):
    for name in ("p2.mp4", "p10.MOV"):
        with video_writer(tmp_path / name, 10, lossless=True) as write:
            write(PICTURES[1])
    *units, said = read(save(tmp_path, ["p2", "p10", "Thumbnail"]))
    assert units == [[("p2.mp4", 0, 0, 20)], [("p10.MOV", 0, 0, 20)]] and "and 2 more beside" in said


def test_thumbnails_are_known_by_name_and_other_stills_are_read_or_named(tmp_path):
    for name in ("a.mp4", "b.mp4"):
        with video_writer(tmp_path / name, 10, lossless=True) as write:
            write(PICTURES[1])
    *units, said = read(save(tmp_path, ["a.mp4", "recovery"]))
    assert len(units) == 2 and "a.mp4.png beside" in said and "recovery.png beside" in said
    *_, stills, said = read(save(tmp_path, ["folder", "B", "uncovered"]))
    assert [row[0] for row in stills] == ["recovery.png", "uncovered.png"] and "and 2 more beside" in said


def test_a_thumbnail_beside_stacks_is_no_video(tmp_path):
    for name in ("a.tif", "b.tif"):
        cv2.imwritemulti(tmp_path / name, PICTURES)
    *units, said = read(save(tmp_path, ["thumbnail"]), rate_hz=10)
    assert [rows[0][0] for rows in units] == ["a.tif", "b.tif"] and "thumbnail.png beside" in said


@pytest.mark.parametrize(
    "text",
    [
        "1\n1.25\n1.5\n",
        "1,0\r\n1,25\r\n1,5\r\n\r\n",
        "# timecode format v2\n1000\n1250\n1500",
        "frame;Time (ms)\n0;1000\n1;1250\n2;1500\n",
        "timestamp [ns]\n1000000000\n1250000000\n1500000000\n",
        "Camera 1\nframe,time_s\n0,1\n1,1.25\n2,1.5\n",
    ],
)
def test_timestamps_as_people_save_them(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(text.encode())
    np.save(tmp_path / "t.npy", [1, 1.25, 1.5])
    assert [read_timestamps(tmp_path / name).tolist() for name in ("t.txt", "t.npy")] == [[1, 1.25, 1.5]] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n33\n67\n", "hardly in seconds"),
        ("0\n0.2\n0.1\n", "frame 2: time runs backwards"),
        ("frame,time_s\n0,0\n1,\n", "frame 1: its time is missing"),
        ("frame,x\n0,1\n", "no column is named time_s"),
        ("0,0\n1,33\n2,67\n", "numbers and times"),
    ],
)
def test_bad_timestamps_are_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read_timestamps(tmp_path / "t.csv")
