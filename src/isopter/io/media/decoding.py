"""Packets to frames, on one core or on several."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from itertools import chain, islice
from queue import SimpleQueue
from typing import cast

import av
from av.container import InputContainer

Reopen = Callable[[], AbstractContextManager[tuple[InputContainer, av.VideoStream]]]
Packets = Callable[[av.VideoStream, set[str]], Iterator[av.Packet]]

_HELD_BYTES = 360 * 2**20  # of the frames of all the groups in hand
_LEAST_GROUP = 24  # frames
_LEAST_TURNS = 3  # groups for each thread; with fewer, the last would be waited for too long
_MOST_FRAME_THREADS = 16  # FFmpeg advises no more
_REORDERED = 16  # frames that may be shown before the one from which they inherit damage
_STRICT = {"err_detect": "explode"}  # raise on damage that would be patched up without a sign
_IDR, _PARAMETER_SETS = 5, {7, 8}  # kinds of unit in H.264


def promised_frames(stream: av.VideoStream) -> int:
    """About how many the header promises, or 0."""
    duration_s = (cast(InputContainer, stream.container).duration or 0) / av.time_base
    return stream.frames or round(duration_s * (stream.average_rate or 0))


def _salvaged(codec: av.VideoCodecContext, packet: av.Packet) -> list[av.VideoFrame]:
    """What there is of a damaged JPEG. A decoder in use would leave some earlier frame in the rest."""
    fresh = av.VideoCodecContext.create("mjpeg", "r")
    fresh.extradata, fresh.width, fresh.height = codec.extradata, codec.width, codec.height
    with suppress(av.FFmpegError):
        return fresh.decode(packet)
    return []


def _frames(
    codec: av.VideoCodecContext, packets: Iterable[av.Packet], faults: set[str]
) -> Iterator[av.VideoFrame]:
    for packet in chain(packets, [None]):
        try:
            for frame in codec.decode(packet):
                if frame.is_corrupt:
                    faults.add("damaged")
                yield frame
        except av.FFmpegError:
            faults.add("damaged")
            if codec.name == "mjpeg" and packet is not None:
                yield from _salvaged(codec, packet)


def _longest_group(stream: av.VideoStream, threads: int) -> float:
    """In frames, or 0 unless the stream is Motion JPEG or plain H.264 as MP4 and Matroska store it."""
    codec, header = stream.codec_context, stream.codec_context.extradata or bytes(5)
    plain = (
        codec.pix_fmt in ("yuv420p", "yuvj420p") and len(header) > 4 and header[0] == 1 and header[4] & 3 == 3
    )
    if not (codec.width and codec.format and (codec.name == "mjpeg" or (codec.name == "h264" and plain))):
        return 0
    held = 8 * _HELD_BYTES / (codec.format.padded_bits_per_pixel * codec.width * codec.height)
    return min(held / (threads + 1), promised_frames(stream) / threads / _LEAST_TURNS)


def _unit_kinds(packet: av.Packet) -> set[int]:
    """Of H.264 in which four bytes before each unit give its length."""
    data, place, kinds = memoryview(packet), 0, set()
    while place + 4 < len(data):
        kinds.add(data[place + 4] & 31)
        place += 4 + int.from_bytes(data[place : place + 4])
    return kinds


def _groups(packets: Iterator[av.Packet], codec: str, longest: float) -> Iterator[list[av.Packet]]:
    """Runs of packets that refer to no other. One that grows too long is cut short, and is the last."""
    group: list[av.Packet] = []
    needed = {_IDR}
    for packet in packets:
        kinds = _unit_kinds(packet) if codec == "h264" else {_IDR}
        if kinds & _PARAMETER_SETS:  # from here on the file's header may be out of date
            needed |= _PARAMETER_SETS
        if kinds >= needed and len(group) >= _LEAST_GROUP:
            yield group
            group = []
        group.append(packet)
        if len(group) > longest:
            break
    yield group


def _in_groups(
    reopen: Reopen, packets: Iterator[av.Packet], longest: float, threads: int, faults: set[str]
) -> Generator[av.VideoFrame, None, list[av.Packet]]:
    """Decode groups side by side. Returns the beginning of one that was too long."""
    idle: SimpleQueue[av.VideoCodecContext] = SimpleQueue()
    waiting: deque[Future[deque[av.VideoFrame]]] = deque()

    def whole(group: list[av.Packet]) -> deque[av.VideoFrame]:
        codec = idle.get()
        try:
            return deque(_frames(codec, group, faults))
        finally:
            codec.flush_buffers()
            idle.put(codec)

    def hand_on(kept: int) -> Iterator[av.VideoFrame]:
        while len(waiting) > kept:
            frames = waiting.popleft().result()
            while frames:
                yield frames.popleft()

    with ExitStack() as stack:
        for _ in range(threads):
            codec = stack.enter_context(reopen())[1].codec_context
            codec.thread_count, codec.options = 1, dict(_STRICT)
            idle.put(codec)
        stack.callback((pool := ThreadPoolExecutor(threads)).shutdown, cancel_futures=True)
        for group in _groups(packets, codec.name, longest):
            if len(group) <= longest:
                waiting.append(pool.submit(whole, group))
                yield from hand_on(threads)
        yield from hand_on(0)
    return group if len(group) > longest else []


def _on_cores(
    stream: av.VideoStream, reopen: Reopen, packets: Iterator[av.Packet], cores: int, faults: set[str]
) -> Generator[av.VideoFrame, None, None]:
    """On several cores, ``faults`` hears of damage before any frame that shows it is given."""
    if cores > 1 and (longest := _longest_group(stream, cores)) > _LEAST_GROUP:
        packets = chain((yield from _in_groups(reopen, packets, longest, cores, faults)), packets)
    # FFmpeg's own threads cost a tenth more. Each often waits for the frame before, so a core needs several.
    codec = stream.codec_context
    codec.thread_type, codec.thread_count = "FRAME", 1 if cores == 1 else min(4 * cores, _MOST_FRAME_THREADS)
    if cores > 1 or codec.name == "mjpeg":
        codec.options = dict(_STRICT)
    held, delay = deque[av.VideoFrame](), _REORDERED if cores > 1 else 0
    for frame in _frames(codec, packets, faults):
        held.append(frame)
        if len(held) > delay:
            yield held.popleft()
    yield from held


def decode(
    stream: av.VideoStream, reopen: Reopen, packets: Packets, cores: int, faults: set[str]
) -> Iterator[av.VideoFrame]:
    """Every frame that can be decoded, the same on any number of cores. ``faults`` hears of damage.

    ``reopen`` opens the same stream again, for a decoder that is set up just as its own. How a decoder
    patches up damage depends on its threads, so at the first sign of any it starts again on one core.
    """
    given = 0
    with closing(_on_cores(stream, reopen, packets(stream, faults), cores, faults)) as frames:
        for frame in frames:
            if cores > 1 and "damaged" in faults:
                break
            yield frame
            given += 1
    if cores == 1 or "damaged" not in faults:
        return
    faults.clear()
    with reopen() as (_, again):
        yield from islice(decode(again, reopen, packets, 1, faults), given, None)
