"""The pupil detector."""

import math
from pathlib import Path

from isopter.checks import array, as_path, choice, instance, number, whole_number
from isopter.contour.fourier import Contours
from isopter.errors import InputError
from isopter.pupil.blinks import still_contours
from isopter.pupil.colour import search_stills
from isopter.pupil.findings import BEST_IOU
from isopter.pupil.frames import Frames, as_frames
from isopter.pupil.model import SHIPPED, open_model
from isopter.pupil.profile import EyeProfile
from isopter.pupil.refine import MIN_CONFIDENCE, POLARITIES, Wanted
from isopter.pupil.survey import USUAL_OPENING, survey
from isopter.pupil.tracking import BLOCK_FRAMES, Tracker, only_eye, track_block
from isopter.view import View


def _diameters(diameter_px: tuple[float, float] | None) -> tuple[float, float]:
    if diameter_px is None:
        return 0.0, math.inf
    least, most = array("diameter_px", diameter_px, 2).tolist()
    if not 0 <= least < most:
        raise InputError(f"`diameter_px` must be the least and then the most, not {least:g} and {most:g}")
    return least, most


def _blocks(frames: list) -> list[list]:
    return [frames[start : start + BLOCK_FRAMES] for start in range(0, max(len(frames), 1), BLOCK_FRAMES)]


def _profile(eye: EyeProfile | None) -> EyeProfile | None:
    return None if eye is None else instance("eye", eye, EyeProfile, "survey(frames) gives them")


class PupilDetector(View):
    """Finds the whole pupil, including what lids and glints hide, in 8-bit images of any size.

    Nothing needs tuning: polarity and size are settled from the images. A detector may be shared by threads.

    Parameters
    ----------
    threads : int
        For each network. They are small, so more cores are better spent on more videos.
    model : path, optional
        A folder written by ``isopter train pupil``.
    polarity : {"auto", "dark", "bright"}
        Accept only pupils that are darker, or brighter, than the iris.
    diameter_px : (float, float), optional
        Accept only pupils between these diameters.
    min_confidence : float
        Below this there is no contour. The confidence is the expected IoU with the true pupil, at most 0.96.

    Examples
    --------
    >>> import isopter, numpy as np
    >>> y, x = np.mgrid[:120, :160]
    >>> distance = np.hypot(x - 70, y - 55)
    >>> image = np.select([distance < 15, distance < 40], [20, 100], 190).astype(np.uint8)
    >>> isopter.PupilDetector().detect([image]).center.round()
    array([[70., 55.]])
    """

    def __init__(
        self,
        threads: int = 1,
        model: str | Path | None = None,
        *,
        polarity: str = "auto",
        diameter_px: tuple[float, float] | None = None,
        min_confidence: float = MIN_CONFIDENCE,
    ) -> None:
        self._wanted = Wanted(
            choice("polarity", polarity, POLARITIES),
            _diameters(diameter_px),
            number("min_confidence", min_confidence, above=0, most=1) / BEST_IOU,
        )
        self._folder = SHIPPED if model is None else as_path("model", model)
        self._model = open_model(self._folder, whole_number("threads", threads, least=1))

    def _facts(self) -> dict[str, object]:
        least, most = self._wanted.diameter_px
        return {
            "model": "shipped" if self._folder == SHIPPED else self._folder,
            "polarity": self._wanted.polarity,
            "diameter_px": f"{least:g} to {most:g}" if least or most < math.inf else None,
            "min_confidence": self._wanted.min_confidence * BEST_IOU,
        }

    def detect(self, images: Frames) -> Contours:
        """The pupil of each image on its own. Of two eyes in one image it gives the plainer.

        Parameters
        ----------
        images : uint8 array, or a list of them
            Grey (n, height, width) or RGB (n, height, width, 3). In a list the sizes may differ.

        Returns
        -------
        Contours
            One row for each image.
        """
        parts = (search_stills(self._model, block, self._wanted) for block in _blocks(as_frames(images)))
        least = self._wanted.min_confidence
        return Contours.concatenate([still_contours(part, USUAL_OPENING, least) for part in parts])

    def survey(self, frames: Frames) -> tuple[EyeProfile, ...]:
        """Settle how many eyes a video shows, and the place, size and polarity of each one's pupil.

        Parameters
        ----------
        frames : uint8 array, or a list of them
            All of a video's frames, or a sample spread over it. At most 16 are looked at.

        Returns
        -------
        tuple of EyeProfile
            From the left of the picture to its right; empty if no pupil is seen.
        """
        return survey(self._model, as_frames(frames), self._wanted)

    def track(self, frames: Frames, eye: EyeProfile | None = None) -> Contours:
        """The pupil and the blinks in consecutive frames of one eye: surer and faster than `detect`.

        Parameters
        ----------
        frames : uint8 array, or a list of them
            As for `detect`.
        eye : EyeProfile, optional
            The eye to follow, from `survey`. By default the frames are surveyed, and two eyes are refused.

        Returns
        -------
        Contours
            One row for each frame, in pixels of the whole frame.
        """
        frames = as_frames(frames)
        eye = _profile(eye) or only_eye(survey(self._model, frames, self._wanted))
        return Contours.concatenate(
            [track_block(self._model, self._wanted, eye, part) for part in _blocks(frames)]
        )

    def tracker(self, eye: EyeProfile | None = None) -> Tracker:
        """A `track` that carries on from call to call, for a live camera.

        Parameters
        ----------
        eye : EyeProfile, optional
            The eye to follow. By default it is settled from the first frames that show a pupil.

        Returns
        -------
        callable
            From the next frames, down to a single one, to their `Contours`.
        """
        return Tracker(self._model, self._wanted, _profile(eye))
