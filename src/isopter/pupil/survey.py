"""A first look at a few frames of a video: how many eyes it shows, and what their pupils are like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from isopter.pupil import rays
from isopter.pupil.colour import cool_irises, rule_out_reflections
from isopter.pupil.findings import Findings
from isopter.pupil.frames import as_cool
from isopter.pupil.model import Model
from isopter.pupil.refine import Wanted
from isopter.pupil.search import SURE, from_negatives, look_at, negatives, outline_place, pick, sides_px

SURVEY_FRAMES = 16
USUAL_OPENING = 0.8  # where none was measured
_PLACES = 3
_CLEAR_RADIUS_PX = 2  # of a pupil in the locator's view; beside a smaller one, another could be overlooked
_SECOND_BELIEF = 0.3  # for a further place to be refined, beside one that is believed
_COSTLY_PX = 160  # a closer look than this goes on to more frames only if it finds something
_ENOUGH = 4  # frames with a sure pupil; they are looked at this many at a time
_APART_RADII = 5  # two eyes' pupils are at least this far apart
_LIKE_SIZE = 2.5  # and differ in size by less than this factor
_STEADY_POLARITY = 0.85  # of the frames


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
    """

    region: tuple[int, int, int, int]
    frame_shape: tuple[int, int]
    center_px: tuple[float, float]
    diameter_px: float
    polarity: str
    opening: float
    negative: bool = False
    cool_iris: bool = False


def narrowed(wanted: Wanted, eye: EyeProfile) -> Wanted:
    """Without pupils far smaller than this eye's, which only the costliest looks would find."""
    least, most = wanted.diameter_px
    return replace(wanted, diameter_px=(max(least, eye.diameter_px / 3), most))


def survey_rows(count: int) -> np.ndarray:
    """Which of ``count`` frames to survey."""
    return np.unique(((np.arange(SURVEY_FRAMES) + 0.5) * count / SURVEY_FRAMES).astype(int))[:count]


def _pupils(
    model: Model, frames: Sequence[np.ndarray], side_px: int, wanted: Wanted, negative: bool
) -> list[Findings]:
    """Each frame's distinct pupils, the surest first."""
    views, sought = negatives(frames, wanted) if negative else (frames, wanted)
    seen = look_at(model, views, side_px, _PLACES)
    places = [Findings.empty(len(frames)) for _ in range(_PLACES)]
    seen.belief[:, 1:] *= (seen.belief[:, 1:] > _SECOND_BELIEF) | (seen.belief[:, :1] < _SECOND_BELIEF)
    for place, findings in enumerate(places):
        outline_place(model, views, seen, place, sought, findings)
        if negative:
            from_negatives(frames, findings)
        rule_out_reflections(frames, findings, wanted)
    pupils = []
    for table in np.stack([each.table for each in places], axis=1):
        findings = Findings(table[np.argsort(-Findings(table).confidence)])
        ellipses = findings.fitted_ellipses()
        radius = rays.radius_px(ellipses)
        kept: list[int] = []
        for row in np.flatnonzero(findings.confidence >= wanted.min_confidence).tolist():
            apart = np.hypot(*(ellipses[kept, :, 2] - ellipses[row, :, 2]).T) > _APART_RADII * radius[kept]
            alike = abs(np.log(radius[kept] / radius[row])) < np.log(_LIKE_SIZE)
            if (apart & alike & (findings.contrast[kept] * findings.contrast[row] > 0)).all():
                kept.append(row)
        pupils.append(findings.take(kept))
    return pupils


def _sureness(pupils: Sequence[Findings]) -> float:
    """Of the best few frames."""
    return sum(sorted((each.confidence[0] for each in pupils), reverse=True)[:_ENOUGH])


def _sample(model: Model, frames: Sequence[np.ndarray], wanted: Wanted, *, negative: bool) -> list[Findings]:
    """The pupils of those frames that have any, from the widest view that shows them clearly."""
    rounds, best = -(-len(frames) // _ENOUGH), list[Findings]()
    for side_px in sides_px(frames[0].shape, wanted)[: 2 if negative else None]:
        pupils: list[Findings] = []
        enough = False
        for first in range(rounds):
            part = pick(frames, np.arange(first, len(frames), rounds))
            pupils += [each for each in _pupils(model, part, side_px, wanted, negative) if len(each)]
            enough = sum(each.confidence[0] >= SURE for each in pupils) >= min(_ENOUGH, len(frames))
            if (enough and len(set(map(len, pupils))) == 1) or (side_px > _COSTLY_PX and not pupils):
                break
        if enough or _sureness(pupils) > _sureness(best):
            best = pupils
        if enough and pupils[0].radius_px()[0] * side_px / np.prod(frames[0].shape) ** 0.5 > _CLEAR_RADIUS_PX:
            break
    return best


def _either_way(model: Model, frames: Sequence[np.ndarray], wanted: Wanted) -> tuple[list[Findings], bool]:
    """The pupils, and whether they are plainer in the frames' negatives."""
    pupils = _sample(model, frames, wanted, negative=False)
    if wanted.polarity == "dark" or any(each.contrast[0] > 0 for each in pupils):
        return pupils, False
    bright = _sample(model, frames, wanted, negative=True)
    return (bright, True) if _sureness(bright) > _sureness(pupils) else (pupils, False)


def _mostly_cool(model: Model, frames: Sequence[np.ndarray], wanted: Wanted) -> bool:
    """Whether the iris is so in two of a few frames, or in the only one."""
    voters = frames[:: max(len(frames) // _ENOUGH, 1)]
    return len(cool_irises(model, voters, wanted, wanted.min_confidence)[0]) >= (2 if len(voters) > 1 else 1)


def _profile(findings: Findings, region: tuple[int, int, int, int], shape: tuple[int, int]) -> EyeProfile:
    x, y = np.median(findings.fitted_ellipses()[:, :, 2], axis=0).tolist()
    dark = np.mean(findings.contrast > 0)
    polarity = "dark" if dark >= _STEADY_POLARITY else "bright" if 1 - dark >= _STEADY_POLARITY else "auto"
    openings = findings.opening[np.isfinite(findings.opening)]
    opening = float(np.median(openings)) if len(openings) else USUAL_OPENING
    return EyeProfile(region, shape, (x, y), 2 * float(np.median(findings.radius_px())), polarity, opening)


def survey(model: Model, frames: Sequence[np.ndarray], wanted: Wanted) -> tuple[EyeProfile, ...]:
    """The eyes that these frames show, from left to right, or else from top to bottom."""
    frames = pick(frames, survey_rows(len(frames)))
    shapes = [frame.shape for frame in frames]
    frames = [frame for frame in frames if frame.shape == max(shapes, key=shapes.count)]
    cool_iris = _mostly_cool(model, frames, wanted)
    if cool_iris:
        frames, wanted = [as_cool(frame) for frame in frames], replace(wanted, polarity="dark")
    pupils, negative = _either_way(model, frames, wanted) if frames else ([], False)
    if not pupils:
        return ()
    counts = sorted(map(len, pupils))
    eyes = counts[-max(-(-len(counts) // 3), min(len(counts), 2))]  # in a third of the frames, and in two
    tables = np.array([each.table[:eyes] for each in pupils if len(each) >= eyes])
    centers = Findings(np.concatenate(tables)).ellipses[:, :, 2].reshape(-1, eyes, 2)
    axis = int(np.ptp(centers, axis=1).sum(axis=0).argmax())
    order = centers[:, :, axis].argsort(axis=1)
    tables = np.take_along_axis(tables, order[:, :, None], axis=1)
    along = np.median(np.sort(centers[:, :, axis], axis=1), axis=0)
    height, width = frames[0].shape
    cuts = [0, *((along[1:] + along[:-1]) / 2).round().astype(int).tolist(), (width, height)[axis]]
    profiles = []
    for eye in range(eyes):
        start, length = cuts[eye], cuts[eye + 1] - cuts[eye]
        region = (0, start, width, length) if axis else (start, 0, length, height)
        profile = _profile(Findings(tables[:, eye]), region, (height, width))
        profiles.append(replace(profile, negative=negative, cool_iris=cool_iris))
    return tuple(profiles)
