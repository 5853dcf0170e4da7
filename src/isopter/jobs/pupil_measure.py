"""One video, recording or set of images → the rows of its pupil table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from isopter.data.frame import Frame
from isopter.data.pupils import PupilSeries
from isopter.errors import InputError
from isopter.io.media.footage import read_frames, reading_ahead, sample_frames
from isopter.io.media.inputs import Footage
from isopter.io.media.neon_cameras import SIDE_PX, read_eye_cameras
from isopter.jobs.pupil_options import PupilOptions
from isopter.jobs.pupil_scale import modelled, scaled
from isopter.pupil.segment import EyeView, Segmented, segment
from isopter.pupil.survey import SURVEY_FRAMES

_SURVEYED_STILLS = 5
_SELDOM = 0.1  # of the frames


@contextmanager
def one_core_a_thread() -> Iterator[None]:
    """BLAS and OpenCV would share each small task among threads that then spin, and take the other cores."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)


class Measurement:
    """Making one surveys the footage. Reading its ``rows`` does the work, and fills in the notes."""

    def __init__(self, footage: Footage, options: PupilOptions, threads: int = 1) -> None:
        self.footage, self._options, self._threads = footage, options, threads
        self.notes: list[str] = []
        self.errors: list[str] = []  # images that were left out, or a scale that could not be had
        self.count = self.found = 0  # rows
        self._stills, self._time_s = footage.kind == "images", options.times_s()
        self._detector = options.detector()
        self._calibration = next(
            (file for file in footage.files if footage.kind == "neon" and file.suffix == ".bin"), None
        )
        if self._stills and options.focal_px:
            raise InputError(f"{footage.path}: `focal_px` needs a video; for numbered images give `rate_hz`")
        self._colour = False  # as for most videos, which can then be read while they are surveyed
        early = threads > 1 and footage.kind in ("video", "neon")
        with reading_ahead(self.frames()) if early else nullcontext() as frames, self._named():
            self.views, self.two_eyes = self._survey()
        if frames is None or self._colour:
            self.notes.clear()
            frames = self.frames()
        self._frames = frames
        if self.two_eyes and options.eyes is None and footage.kind != "neon" and not options.swap_eyes:
            self.notes.append(
                f"{footage.path}: it shows two eyes, and the one on the picture's left is called left; "
                "if the camera faces the person, give `swap_eyes=True`"
            )

    def _survey(self) -> tuple[list[EyeView], bool]:
        sample = sample_frames(self.footage, _SURVEYED_STILLS if self._stills else SURVEY_FRAMES)
        self._colour = any(image.ndim == 3 for image in sample)
        self._shape = sample[0].shape[:2] if sample else (0, 0)
        sample = [image for image in sample if not self._stills or self._holds_region(image)]
        return self._options.views(
            self._detector, sample, stills=self._stills, neon=self.footage.kind == "neon"
        )

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error).startswith(str(self.footage.path.parent)):
                raise
            raise InputError(f"{self.footage.path}: {error}") from error

    def _holds_region(self, image: np.ndarray, label: str | None = None) -> bool:
        """A still that is too small for the region is a bad input, and does not stop the others."""
        try:
            EyeView(None, self._options.roi).window(image)  # type: ignore[arg-type]
        except InputError as error:
            self.errors += [f"{label}: {error}"] if label else []
            return False
        return True

    def frames(self) -> Iterator[Frame]:
        frames = read_frames(
            self.footage,
            self.notes.append,
            self.errors.append,
            colour=self._colour,
            rate_hz=self._options.rate_hz,
            time_s=self._time_s,
            threads=self._threads,
        )
        return (frame for frame in frames if not self._stills or self._holds_region(frame.image, frame.label))

    def blocks(self) -> Iterator[Segmented]:
        every = None if self._stills else self._options.every
        with self._named():
            yield from segment(self._detector, self._frames, self.views, every, self._threads)

    def _in_pixels(self, sinks: Sequence[Callable[[Segmented], None]]) -> Iterator[pl.DataFrame]:
        found = np.zeros(len(self.views), int)
        with closing(self.blocks()) as blocks:  # type: ignore[type-var]
            for block in blocks:
                for sink in sinks:
                    sink(block)
                found += [contours.found.sum() for contours in block.contours]
                self.count += len(block.frames) * len(self.views)
                yield block.rows().table
        if not self.count:
            raise InputError("\n".join(self.errors))
        self.found, frames = int(found.sum()), self.count // len(self.views)
        for view, seen in zip(self.views, found, strict=True):
            if seen < _SELDOM * frames:
                where = f" of the {view.eye} eye" * self.two_eyes
                how = f"only {seen:,} of {frames:,} frames" if seen else "any frame"
                self.notes.append(
                    f"{self.footage.path}: {'a' if seen else 'no'} pupil{where} was found in {how}"
                    f"{', and no pupil in the rest' if seen else ''}; "
                    "if the eye is open, lit and sharp, give `roi` or `diameter_px`"
                )

    def rows(self, sinks: Sequence[Callable[[Segmented], None]] = ()) -> Iterator[pl.DataFrame]:
        """The table in parts. Each of ``sinks`` is shown every block of frames."""
        blocks = self._in_pixels(sinks)
        if mm_per_px := self._options.mm_per_px:
            return (scaled(rows, mm_per_px) for rows in blocks)
        if self._options.focal_px or self._calibration:
            return modelled(blocks, len(self.views), self._fit_eye)
        return blocks

    def _camera(self, x_px: float) -> dict[str, Any]:
        """The camera that sees a pupil at ``x_px``. Halves that were declared are two cameras."""
        options, (height, width) = self._options, self._shape
        if not options.focal_px and self._calibration:
            return read_eye_cameras(self._calibration)[int(x_px >= SIDE_PX)]
        halves = options.eyes == 2 or self.footage.kind == "neon"
        width //= 1 + halves
        x, y = options.principal_px or ((width - 1) / 2, (height - 1) / 2)
        return {"focal_px": options.focal_px, "principal_px": (x + width * (halves and x_px >= width), y)}

    def _fit_eye(self, pupils: PupilSeries) -> np.ndarray:
        from isopter.pupillometry.eye_model import fit_eye_model

        time_s, x_px = pupils.time_s, pupils.column("center_x")
        try:
            camera = self._camera(float(np.nanmedian(x_px)) if np.isfinite(x_px).any() else 0)
            eye = fit_eye_model(
                pupils.contours, time_s=time_s if (np.diff(time_s) > 0).all() else None, **camera
            )
        except InputError as error:
            whose = f" for the {pupils.eye} eye" * self.two_eyes
            said = self.errors if self._options.focal_px else self.notes  # Neon's was not asked for
            said.append(f"{self.footage.path}: diameter_mm is empty{whose}: {error}")
            return np.full((len(pupils), 4), np.nan)
        return np.column_stack([eye.diameter_mm, eye.axis])
