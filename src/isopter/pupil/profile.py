"""What stays the same about one eye through a video."""

from dataclasses import dataclass, replace

from isopter.pupil.refine import Wanted


@dataclass(frozen=True)
class EyeProfile:
    """What stays the same about one eye through a video, as `PupilDetector.survey` found it.

    Attributes
    ----------
    region : tuple of int
        The left, top, width and height of this eye's share of the frame, in pixels.
    frame_shape : tuple of int
        The height and width of the frames that were surveyed.
    center_px, diameter_px
        The pupil's usual place and size.
    polarity : str
        "dark" or "bright", or "auto" if the pupil was seen as both.
    opening : float
        The usual gap between the lids, in diameters of the iris.
    negative : bool
        Whether the frames are read as negatives, in which a bright pupil is often plainer.
    cool_iris : bool
        Whether the frames are in colour and the iris is blue, grey or green, which is read differently.
    other_px : (float, float), optional
        Where the frames show two eyes, the other pupil's usual place. The region then moves with the head.
    """

    region: tuple[int, int, int, int]
    frame_shape: tuple[int, int]
    center_px: tuple[float, float]
    diameter_px: float
    polarity: str
    opening: float
    negative: bool = False
    cool_iris: bool = False
    other_px: tuple[float, float] | None = None


def narrowed(wanted: Wanted, eye: EyeProfile) -> Wanted:
    """Without pupils far smaller than this eye's, which only the costliest looks would find."""
    least, most = wanted.diameter_px
    return replace(wanted, diameter_px=(max(least, eye.diameter_px / 3), most))


def between(eye: EyeProfile, axis: int, start: int, stop: int) -> EyeProfile:
    """With the part of the frame between two cuts across this axis, 0 for x, as its region."""
    height, width = eye.frame_shape
    return replace(eye, region=(0, start, width, stop - start) if axis else (start, 0, stop - start, height))
