"""Any number of cores gives the same frames."""

import threading

import av
import numpy as np
import pytest

from isopter.io.media import decoding
from isopter.io.media.video import read_video

COUNT = 400


def write(path, codec, settings="", keys=()):
    rng = np.random.default_rng(0)
    scene = rng.integers(0, 255, (12, 120, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    with av.open(path, "w") as output:
        stream = output.add_stream(codec, 30, {"x264-params": f"scenecut=0:{settings}"} if settings else {})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(COUNT):
            frame = av.VideoFrame.from_ndarray(scene[:, number : number + 64].copy(), "rgb24")
            if number in keys:
                frame.pict_type = av.video.frame.PictureType.I
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def read(path, threads):
    notes = []
    times, frames = zip(*read_video(path, notes.append, colour=True, threads=threads), strict=True)
    return times, np.array(frames).tobytes(), notes


@pytest.mark.parametrize(
    ("name", "codec", "settings", "keys", "in_groups"),
    [
        ("b-frames.mp4", "libx264", "keyint=30", (), True),
        ("b-frames.mkv", "libx264", "keyint=30", (), True),
        ("headers.mp4", "libx264", "keyint=30:repeat-headers=1", (), True),
        ("long-from-the-middle.mp4", "libx264", "keyint=999", (30, 60, 90), True),
        ("open-groups.mp4", "libx264", "keyint=30:open-gop=1", (), False),
        ("refreshed.mp4", "libx264", "keyint=30:intra-refresh=1", (), False),
        ("other-framing.ts", "libx264", "keyint=30", (), False),
        ("jpeg.avi", "mjpeg", "", (), True),
    ],
)
def test_groups_give_the_same_frames(tmp_path, monkeypatch, name, codec, settings, keys, in_groups):
    path, decoders, frames = write(tmp_path / name, codec, settings, keys), set(), decoding._frames
    monkeypatch.setattr(
        decoding, "_frames", lambda *given: decoders.add(threading.get_ident()) or frames(*given)
    )
    alone = read(path, 1)
    assert len(alone[0]) == COUNT
    assert read(path, 2) == alone
    assert (len(decoders) > 1) == in_groups


def test_a_cut_off_file_too(tmp_path):
    path = write(tmp_path / "cut.mkv", "libx264", "keyint=30")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    alone = read(path, 1)
    assert "cut off" in alone[2][0]
    assert read(path, 2) == alone


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("b.avi", "mjpeg")])
def test_a_damaged_file_too(tmp_path, name, codec):
    path = write(tmp_path / name, codec, "keyint=30" * (codec == "libx264"))
    with av.open(path) as source:
        middles = [each.pos + each.size * 2 // 3 for each in source.demux() if each.size > 40]
    damaged = bytearray(path.read_bytes())
    for middle in middles[len(middles) // 3 :: 7]:
        damaged[middle : middle + 12] = b"\xfe" * 12
    path.write_bytes(damaged)
    alone = read(path, 1)
    assert "damaged" in alone[2][0]
    assert len(alone[0]) > 0.9 * COUNT
    assert read(path, 2) == alone


def test_joined_transport_streams_keep_every_frame(tmp_path):
    path = write(tmp_path / "part.ts", "libx264", "keyint=30")
    path.write_bytes(path.read_bytes() * 3)
    assert len(read(path, 1)[0]) == 3 * COUNT


def test_a_reader_that_stops_leaves_no_thread(tmp_path):
    before = threading.active_count()
    frames = read_video(write(tmp_path / "eye.mp4", "libx264", "keyint=30"), print, threads=2)
    next(frames)
    frames.close()
    assert threading.active_count() == before
