"""Gaze from an infrared camera, or a video file in its place, through the pupil detector."""

import math
from collections.abc import Sequence
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from isopter.calibrate.camera_gaze import pupil_features
from isopter.contour.fourier import Contours
from isopter.data.recording import Eye
from isopter.errors import InputError
from isopter.exam.settings import ExamSettings
from isopter.exam.sources import GazeSource
from isopter.exam.worker import Worker
from isopter.io.media.camera import Frame, LiveCamera
from isopter.io.media.video import read_video
from isopter.plot.overlay import draw_overlay
from isopter.pupil.detector import PupilDetector

_CHUNK = 256
_OPENING_S = 60.0
_PICTURE_S, _FORGETTING_S = 0.1, 1.0
_OVERRUN_S = 1.0  # a trial that plays this much longer than its stimulus is a closed loop
_NONE = np.empty((0, 4))


class _Finder:
    """Consecutive frames → rows of time, the pupil's centre, and its size."""

    def __init__(self, settings: ExamSettings) -> None:
        self._detector, self._roi = PupilDetector(threads=1, model=settings.model), settings.roi
        self._track, self._found_s = self._detector.tracker(), -math.inf
        self.two_eyed = 0  # frames in which there was no telling which eye is meant

    def __call__(self, frames: Sequence[Frame]) -> np.ndarray:
        time_s, images = zip(*frames, strict=True)
        rows, columns = images[0].shape
        x, y, width, height = self._roi or (0, 0, columns, rows)
        if not (0 <= x < x + width <= columns and 0 <= y < y + height <= rows):
            raise InputError(f"`roi={x},{y},{width},{height}` is not within the {columns}x{rows} frame")
        crops = np.stack([image[y : y + height, x : x + width] for image in images])
        if time_s[0] > self._found_s + _FORGETTING_S:  # the camera may be on another eye by now
            self._track, self._found_s = self._detector.tracker(), time_s[0]
        try:
            pupils = self._track(crops)
        except InputError:
            self.two_eyed += len(frames)
            pupils = Contours.exact(np.full((len(frames), 6), np.nan))
        if pupils.found.any():
            self._found_s = time_s[-1]
        self._last = crops[-1], pupils.coefficients[-1:]
        return np.column_stack([time_s, pupil_features(pupils.center, pupils.axes[:, 0], pupils.visible)])

    def picture(self) -> np.ndarray:
        """The last frame, with its contour."""
        return draw_overlay(*self._last, [False])


class Video(GazeSource):
    """A file plays only during trials, so one that holds an exam's trials end to end replays that exam."""

    calibrated = False

    def __init__(self, settings: ExamSettings) -> None:
        self.description = f"the video {Path(settings.camera).name}"
        self._frames = read_video(Path(settings.camera), lambda warning: None)  # any end is a lost camera
        self._next: Frame | None = next(self._frames)
        if math.isnan(self._next[0]):
            raise InputError(f"{settings.camera}: a video with no timestamps cannot stand in for a camera")
        self._find, self._found = _Finder(settings), _NONE
        self._begin_s = self._planned_s = self._played_s = 0.0  # of the trial, in the video
        self._start_s: float | None = None

    def _decode(self, until_s: float) -> None:
        while self._next and self._next[0] < until_s:
            chunk: list[Frame] = []
            while self._next and self._next[0] < until_s and len(chunk) < _CHUNK:
                chunk.append(self._next)
                self._next = next(self._frames, None)
            self._found = np.concatenate([self._found, self._find(chunk)])

    def prepare(self, eye: Eye, stimulus: pl.DataFrame) -> None:
        overran = self._played_s > self._planned_s + _OVERRUN_S
        self._begin_s += self._played_s if overran else self._planned_s
        self._planned_s, self._played_s = stimulus["time_s"][-1] + stimulus["time_s"][1], 0.0
        self._decode(self._begin_s + self._planned_s)
        self._found = self._found[self._found[:, 0] > self._begin_s - 1e-6]
        self._start_s, self._given = None, 0

    def read(self, now_s: float) -> np.ndarray:
        self._start_s = now_s if self._start_s is None else self._start_s
        self._played_s = now_s - self._start_s
        self._decode(self._begin_s + self._played_s)
        first, self._given = self._given, int(self._found[:, 0].searchsorted(self._begin_s + self._played_s))
        samples = self._found[first : self._given].copy()
        samples[:, 0] = np.maximum(samples[:, 0] - self._begin_s, 0) + self._start_s
        return samples

    def eye_picture(self) -> np.ndarray | None:
        return self._find.picture()


class _News(NamedTuple):
    samples: np.ndarray
    two_eyed: int
    description: str
    picture: np.ndarray | None


def watch_camera(pipe: Connection, settings: ExamSettings, pictures: bool) -> None:
    """Send samples until the camera stops."""
    find, pictured_s = _Finder(settings), -math.inf
    camera = LiveCamera(
        int(settings.camera),
        size_px=settings.camera_px,
        rate_hz=settings.camera_hz,
        exposure_ms=settings.exposure_ms,
        keep_size=settings.roi is not None,
    )
    with closing(camera):
        for frames in camera.batches():
            samples, picture = find(frames), None
            if pictures and frames[-1][0] > pictured_s + _PICTURE_S:
                pictured_s, picture = frames[-1][0], find.picture()
            stamps = "by its driver" if camera.stamped_by_driver else "on arrival"
            pipe.send(
                _News(
                    samples,
                    find.two_eyed,
                    f"camera {settings.camera}, {camera.mode}, stamped {stamps}",
                    picture,
                )
            )


class Camera(GazeSource):
    """Pupils are found in another process, so that no frame of the display waits for them."""

    calibrated, always_on = False, True

    def __init__(self, settings: ExamSettings, *, pictures: bool = False) -> None:
        self._worker = Worker("the camera", watch_camera, settings, pictures)
        self._picture: np.ndarray | None = None
        try:
            if not self._worker.ready(_OPENING_S):
                raise InputError(f"camera {settings.camera}: it sends no frames")
            self.read(0.0)
        except BaseException:
            self.close()
            raise

    def read(self, now_s: float) -> np.ndarray:
        parts = [_NONE]
        while self._worker.ready():
            samples, self.other_eye_samples, self.description, picture = self._worker.receive()
            self._picture = self._picture if picture is None else picture
            parts.append(samples)
        return np.concatenate(parts)

    def eye_picture(self) -> np.ndarray | None:
        return self._picture

    def close(self) -> None:
        self._worker.close()
