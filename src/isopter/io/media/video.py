"""Video files as upright frames of square pixels, with the container's timestamps."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from isopter.errors import InputError
from isopter.io.media.decoding import decode, promised_frames
from isopter.io.media.pixels import (
    MAX_FRAME_SIDE_PX,
    MIN_FRAME_SIDE_PX,
    check_frame_size,
    mostly_colour,
    resized,
)
from isopter.io.media.steady import Steady
from isopter.io.text import check_file

VIDEO_SUFFIXES = (
    *(
        ".mp4",
        ".m4v",
        ".mov",
        ".3gp",
        ".avi",
        ".mkv",
        ".webm",
        ".ts",
        ".mts",
        ".m2ts",
        ".mpg",
        ".mpeg",
        ".vob",
    ),
    *(".wmv", ".asf", ".flv", ".ogv", ".nut", ".mxf", ".dv", ".ivf", ".cine", ".ser", ".gif", ".y4m"),
    *(".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
)  # what counts as a video in a folder; a file that is named may have any
# FFmpeg would also show a text file as video, and follow a playlist to other files or to the network.
_CONTAINERS = "mov,avi,matroska,mpegts,mpeg,asf,flv,ogg,nut,mxf,dv,ivf,cine,ser,gif,apng,yuv4mpegpipe"
_BARE_STREAMS = (
    "h264",
    "hevc",
    "m4v",
    "mjpeg",
    "jpeg_pipe",
    "mpegvideo",
)  # no timestamps; FFmpeg makes some up
_OPTIONS = {
    "format_whitelist": ",".join([_CONTAINERS, *_BARE_STREAMS]),
    "max_pixels": str(MAX_FRAME_SIDE_PX**2),
}
# Cameras write titles in any encoding. Before version 19, PyAV refuses such a file unless it is told not to.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_COLOUR_VOTES = 5  # frames
_SAMPLE_STEP = 5  # frames between samples that share a key frame
_SLACK_FRAMES = 2.5  # by which a whole file may end before its header says


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    check_file(path)
    try:
        container = av.open(f"file:{path.absolute()}", options=_OPTIONS, **_LENIENT)
    except PermissionError:
        raise
    except av.FFmpegError as error:
        with path.open("rb") as file:
            is_mp4 = file.read(8)[4:] == b"ftyp"
        cause = "the video is cut off before its index, so no frame can be read"
        raise InputError(f"{path}: {cause if is_mp4 else 'this is not a video or an image'}") from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams:
            raise InputError(f"{path}: the file holds no video")
        if (codec := streams[0].codec_context) is None:
            raise InputError(f"{path}: the video's codec is not supported")
        if codec.width:
            check_frame_size(path, codec.width, codec.height)
        yield container, streams[0]


def frame_count(path: Path) -> int | None:
    """About how many frames the header promises."""
    with _open(path) as (_, stream):
        return promised_frames(stream) or None


def _ends_early(container: InputContainer, stream: av.VideoStream, packets: int, end_s: float) -> bool:
    """AVI's duration is guessed from the file's size, and its count includes dropped frames: ask both."""
    if not (rate := stream.average_rate):
        return packets < stream.frames
    if stream.frames:
        promised_s = stream.frames / rate
        return packets < stream.frames and (container.format.name != "avi" or end_s < promised_s - 0.5 / rate)
    return end_s < (container.duration or 0) / av.time_base - _SLACK_FRAMES / rate


def _packets(stream: av.VideoStream, faults: set[str]) -> Iterator[av.Packet]:
    """Every whole packet of the stream. ``faults`` gains what is wrong with the file."""
    container, packets, end_s = cast(InputContainer, stream.container), 0, 0.0
    try:
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index != stream.index or not packet.size:
                continue
            # Where two transport streams were joined, whole packets are marked too; the decoder can tell.
            if packet.is_corrupt and container.format.name != "mpegts":
                faults.add("damaged")
                continue
            packets += 1
            yield packet
    except av.FFmpegError:
        faults.add("cut off")
    if _ends_early(container, stream, packets, end_s):
        faults.add("cut off")


def _stored_luma(frame: av.VideoFrame) -> np.ndarray | None:
    """The luma plane without a copy, if it is one of bytes."""
    luma, *others = frame.format.components
    alone = all(other.plane != luma.plane for other in others)
    if luma.is_luma and luma.bits == 8 and alone and not frame.format.has_palette:
        plane = frame.planes[luma.plane]
        if plane.line_size > 0:
            return np.frombuffer(plane, np.uint8).reshape(frame.height, -1)[:, : frame.width]  # type: ignore[call-overload]
    return None


def _turner(frame: av.VideoFrame) -> Callable[[np.ndarray], np.ndarray]:
    """Turn and mirror frames as a player does."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return lambda image: image
    a, b, _, c, d = np.frombuffer(memoryview(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return lambda image: image.swapaxes(0, 1)[:: -1 if b < 0 else 1, :: -1 if c < 0 else 1]
    return lambda image: image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _viewer(
    stream: av.VideoStream, first: av.VideoFrame, colour: bool
) -> Callable[[av.VideoFrame], np.ndarray]:
    """Frames as a player shows them, at their full depth. Pixels are made square by changing the width."""
    turn, reformatter = _turner(first), VideoReformatter()
    aspect = float(stream.sample_aspect_ratio or 1)
    aspect = aspect if MIN_FRAME_SIDE_PX <= first.width * aspect <= MAX_FRAME_SIDE_PX else 1.0
    formats = ("rgb24", "rgb48le") if colour else ("gray", "gray16le")

    def view(frame: av.VideoFrame) -> np.ndarray:
        image = None if colour else _stored_luma(frame)
        if image is None:
            deep = frame.format.components[0].bits > 8
            image = reformatter.reformat(frame, format=formats[deep]).to_ndarray()
        image = turn(resized(image, max(round(frame.width * aspect), 1), frame.height))
        return image if image.strides[1] == image[0, 0].nbytes and image.strides[0] > 0 else image.copy()

    return view


def _key_frames(container: InputContainer, stream: av.VideoStream, count: int) -> Counter[int]:
    """Where to seek for ``count`` even shares of the video, with how many of them begin at each key frame."""
    whole = stream.duration or (container.duration or 0) / av.time_base / (stream.time_base or 1)
    stamps: dict[int | None, int] = {}
    shares: Counter[int] = Counter()
    for share in (np.arange(count) + 0.5) / count:
        stamp = (stream.start_time or 0) + int(share * whole)
        container.seek(stamp, stream=stream)
        shares[stamps.setdefault(next(container.demux(stream)).pos, stamp)] += 1
    return shares


def sample_video(path: Path, count: int) -> list[np.ndarray]:
    """Up to ``count`` frames from all through a video, for a fraction of the work of reading it.

    They are RGB if most have colour. A video in which one cannot seek is sampled from its start.
    """
    frames: list[av.VideoFrame] = []
    with _open(path) as (container, stream), suppress(av.FFmpegError, StopIteration):
        for stamp, wanted in _key_frames(container, stream, count).items():
            container.seek(stamp, stream=stream)
            frames += islice(container.decode(stream), 0, (wanted - 1) * _SAMPLE_STEP + 1, _SAMPLE_STEP)
    with _open(path) as (_, stream):
        taken = count if 2 * len(frames) < count else 1
        decoded = decode(stream, partial(_open, path), _packets, 1, set())
        start = list(islice(decoded, 0, (taken - 1) * _SAMPLE_STEP + 1, _SAMPLE_STEP))
        if not start:
            return []
        frames = start if taken > 1 else frames or start
        view, steady = _viewer(stream, start[0], True), Steady(path, lambda note: None)
        if not mostly_colour([view(frame) for frame in frames[:: -(-len(frames) // _COLOUR_VOTES)]]):
            view = _viewer(stream, start[0], False)
        steady(view(start[0]))  # it sets the size
        return [steady(view(frame)) for frame in frames]


def read_video(
    path: Path, warn: Callable[[str], None], *, colour: bool = False, threads: int = 1
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield (seconds since the first frame, uint8 frame), grey or with ``colour`` RGB, in constant memory.

    The time is NaN where the file has none. A cut-off or damaged file gives the frames that can be
    read, and ``warn`` is told so at the end. ``threads`` is how many cores may decode.
    """
    faults: set[str] = set()
    count, steady = 0, Steady(path, warn)
    with _open(path) as (container, stream):
        timed = container.format.name not in _BARE_STREAMS
        stamps = "dts" if container.format.name == "avi" else "pts"  # AVI stores no time of presentation
        for frame in decode(stream, partial(_open, path), _packets, threads, faults):
            stamp = getattr(frame, stamps) if timed else None
            if count == 0:
                view, first, last = _viewer(stream, frame, colour), stamp, stamp
            if stamp is None and stamps == "dts" and last is not None:  # the frames left in the decoder
                stamp = last + (frame.duration or 1)
            last = stamp
            time_s = math.nan if stamp is None or first is None else float((stamp - first) * stream.time_base)
            yield time_s, steady(view(frame))
            count += 1
    if count == 0:
        raise InputError(f"{path}: no frame of this video can be read; it is empty, cut off or damaged")
    if faults:
        state = "cut off" if "cut off" in faults else "damaged or cut off"
        warn(f"{path}: the video is {state}; kept the {count:,} frames that could be read")
