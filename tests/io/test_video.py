import re
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from isopter.errors import InputError
from isopter.io.media.video import frame_count, read_video, sample_video
from isopter.io.media.video_writer import video_writer


def frames(count=30, height=48, width=64):
    noise = np.random.default_rng(0).integers(0, 40, (count, height, width))
    return (noise + np.linspace(0, 150, width) + np.linspace(0, 60, height)[:, None]).astype(np.uint8)


def encode(path, images, codec, pixels, source="gray", rotation=None, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(
            codec, 50, pix_fmt=pixels, width=images.shape[2], height=images.shape[1]
        )
        if rotation:
            stream.set_display_rotation(rotation[0], hflip=rotation[1])
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, source)))
        container.mux(stream.encode(None))
    return path


def read(path):
    notes = []
    times, images = zip(*read_video(path, notes.append), strict=True)
    return np.array(times), np.array(images), notes


@pytest.mark.parametrize("size", [(48, 64), (47, 63)])
def test_written_frames_and_uneven_times_come_back(tmp_path, size):
    images, times = frames(5, *size), [0, 0.005, 0.011, 3.2, 3.205]
    for lossless, tolerance in [(True, 0), (False, 1)]:
        with video_writer(tmp_path / "é 100%d: a.mp4", 200, lossless=lossless) as write:
            for image, time_s in zip(images, times, strict=True):
                write(image, time_s)
        found_times, found, notes = read(tmp_path / "é 100%d: a.mp4")
        assert found_times == pytest.approx(times, abs=1e-5) and not notes
        assert np.sqrt(np.mean((found - images.astype(float)) ** 2)) <= tolerance


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.mkv", "libx264", "yuv420p10le"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.avi", "rawvideo", "bgr24"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.mov", "png", "rgb24"),
        ("a.mkv", "ffv1", "gbrp12le"),
    ],
)
def test_containers_and_pixel_formats(tmp_path, name, codec, pixels):
    times, images, notes = read(encode(tmp_path / name, frames(), codec, pixels))
    assert times == pytest.approx(np.arange(30) / 50) and not notes
    assert np.corrcoef(images.ravel(), frames().ravel())[0, 1] > 0.96
    assert frame_count(tmp_path / name) == 30


@pytest.mark.parametrize("factor", [4, 16, 257])
def test_sixteen_bits_of_which_few_are_used(tmp_path, factor):
    path = encode(tmp_path / "a.mkv", frames().astype(np.uint16) * factor, "ffv1", "gray16le", "gray16le")
    assert (read(path)[1] == frames()).all()


@pytest.mark.parametrize("degrees", [90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_are_turned_as_a_player_shows_them(tmp_path, degrees, mirrored):
    if not hasattr(av.VideoStream, "set_display_rotation"):
        pytest.skip("this PyAV cannot write a rotation")
    path = encode(tmp_path / "a.mov", frames(2), "png", "gray", rotation=(degrees, mirrored))
    turned = np.rot90(frames(2)[0], degrees // 90)
    assert (read(path)[1][0] == (turned[:, ::-1] if mirrored else turned)).all()
    if not mirrored:
        assert (cv2.VideoCapture(str(path)).read()[1][..., 0] == turned).all()


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_a_cut_off_video_keeps_its_whole_frames_and_says_so(tmp_path, name, codec):
    path = encode(tmp_path / name, frames(100), codec, "yuv420p", movflags="faststart")
    whole_times, whole, _ = read(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    times, images, notes = read(path)
    assert 20 < len(images) < 80
    assert (images == whole[np.searchsorted(whole_times, times)]).all()
    assert notes == [f"{path}: the video is cut off; kept the {len(images)} frames that could be read"]


def test_a_bare_stream_gets_no_invented_times(tmp_path):
    assert np.isnan(read(encode(tmp_path / "a.h264", frames(), "libx264", "yuv420p"))[0]).all()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"time,x\n1,2\n" * 99, "not a video"),
        ("a.txt", b"some notes\n" * 999, "not a video"),
        ("a.ffconcat", b"ffconcat version 1.0\nfile b.mp4\n", "not a video"),
    ],
)
def test_other_files_are_refused(tmp_path, name, content, cause):
    encode(tmp_path / "b.mp4", frames(2), "libx264", "yuv420p")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path / name)


def test_an_mp4_without_its_index_and_a_huge_frame_are_refused(tmp_path):
    path = encode(tmp_path / "a.mp4", frames(), "libx264", "yuv420p")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="cut off"):
        read(path)
    with pytest.raises(InputError, match="9000x16 px is over the size limit"):
        read(encode(tmp_path / "a.mkv", frames(1, 16, 9000), "ffv1", "gray"))


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_a_title_that_is_not_utf8(tmp_path, name):
    with av.open(tmp_path / name, "w") as container:
        container.metadata["title"] = "caf?-title"
        stream = container.add_stream("mpeg4", 50, width=64, height=48)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(frames(1)[0], "gray")) + stream.encode(None))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"caf?-", b"caf\xe9-"))
    assert len(read(tmp_path / name)[1]) == 1


def test_stated_pixel_aspect_makes_a_squeezed_disc_round(tmp_path):
    y, x = np.mgrid[:48, :40]
    disc = np.where(np.hypot((x - 19.5) * 2, y - 23.5) < 16, 20, 200).astype(np.uint8)
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 50, width=40, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(disc, "gray")) + stream.encode(None))
    for image in (read(tmp_path / "a.mp4")[1][0], sample_video(tmp_path / "a.mp4", 4)[0]):
        rows, columns = np.nonzero(image < 110)
        assert [columns.mean(), columns.std()] == pytest.approx([39.5, rows.std()], abs=0.2)


def test_a_change_of_size_keeps_the_frames(tmp_path):
    sizes = [(48, 64), (96, 128), (48, 32)]
    parts = [
        encode(tmp_path / "a.h264", frames(3, *size), "libx264", "yuv420p").read_bytes() for size in sizes
    ]
    (tmp_path / "a.h264").write_bytes(b"".join(parts))
    notes = []
    shapes = [image.shape for _, image in read_video(tmp_path / "a.h264", notes.append)]
    assert shapes == [(48, 64)] * 6 + [(48, 32)] * 3
    assert "frame 3" in notes[0] and "scaled" in notes[0] and "own pixels" in notes[1]


def joined(folder, *pictures):
    """The shapes and the notes of a stream with three frames of each picture."""
    path, notes = folder / "a.h264", []
    parts = [encode(path, np.array([each] * 3), "libx264", "yuv420p").read_bytes() for each in pictures]
    path.write_bytes(b"".join(parts))
    return [image.shape for _, image in read_video(path, notes.append)], notes


def scene(seed=0):
    coarse = np.random.default_rng(seed).integers(30, 220, (12, 16), np.uint8)
    return cv2.resize(coarse, (160, 120), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize(
    ("before", "after", "scaled", "said"),
    [
        (scene(), scene()[20:80, 50:130], False, "cut out"),
        (scene()[20:80, 50:130], scene(), False, "cut out"),
        (scene(), scene()[::2, ::2], True, "looks rescaled"),
        (scene()[::2, ::2], scene(), True, "looks rescaled"),
        (scene(), scene(1)[:60, :80], True, "assumed to be rescaled.*sizes and positions are wrong"),
        (scene(), scene()[:60, :80] * 0, True, "assumed to be rescaled"),
    ],
)
def test_a_crop_is_told_from_a_rescale(tmp_path, before, after, scaled, said):
    shapes, (note,) = joined(tmp_path, before, after)
    assert shapes == [before.shape] * 3 + [(before if scaled else after).shape] * 3
    assert re.search(f"frame 3: .*{said}", note)


def test_sizes_that_are_not_named_are_still_warned_of(tmp_path):
    _, notes = joined(tmp_path, *(scene()[:, :width] for width in range(160, 40, -20)))
    assert len(notes) == 4 and "frame 12: the size keeps changing" in notes[-1]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("a.mkv", "mpeg4")])
def test_a_sample_spans_the_video(tmp_path, name, codec):
    brightening = np.broadcast_to((np.arange(800) // 4).astype(np.uint8)[:, None, None], (800, 16, 16)).copy()
    sample = sample_video(encode(tmp_path / name, brightening, codec, "yuv420p"), 8)
    assert 6 <= len(sample) <= 8 and np.ptp([image.mean() for image in sample]) > 100


def test_colour_is_kept_and_a_tint_is_not(tmp_path):
    tinted = (frames(3)[..., None] * [1, 0.6, 0.9]).astype(np.uint8)
    coloured = np.concatenate([tinted[:, :24], tinted[:, 24:, :, [1, 0, 2]]], axis=1)
    for images, shape in ((tinted, (48, 64)), (coloured, (48, 64, 3))):
        path = encode(tmp_path / "a.mov", np.ascontiguousarray(images), "png", "rgb24", "rgb24")
        assert sample_video(path, 2)[0].shape == shape
    assert (next(read_video(path, print, colour=True))[1] == coloured[0]).all()
