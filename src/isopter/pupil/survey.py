"""A first look at a few frames of a video: how many eyes it shows, and what their pupils are like."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from isopter.pupil import rays
from isopter.pupil.colour import cool_irises, rule_out_reflections
from isopter.pupil.findings import Findings
from isopter.pupil.frames import as_cool
from isopter.pupil.model import Model
from isopter.pupil.pairs import pairs_in
from isopter.pupil.profile import EyeProfile, between
from isopter.pupil.refine import Wanted
from isopter.pupil.search import SURE, from_negatives, look_at, negatives, outline_place, pick, sides_px

SURVEY_FRAMES = 16
USUAL_OPENING = 0.8  # where none was measured
_PLACES = 3
_CLEAR_RADIUS_PX = 2  # of a pupil in the locator's view; beside a smaller one, another could be overlooked
_SECOND_BELIEF = 0.3  # for a further place to be refined, beside one that is believed
_COSTLY_PX = 160  # a closer look than this goes on to more frames only if it finds something
_ENOUGH = 4  # frames with a sure pupil; they are looked at this many at a time
_APART_RADII = 3  # two eyes' pupils are at least this far apart
_LIKE_SIZE = 4.5  # and differ in size by less than this factor
_STEADY_POLARITY = 0.85  # of the frames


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


def _sample(
    model: Model, frames: Sequence[np.ndarray], wanted: Wanted, *, negative: bool, whole: bool = False
) -> list[Findings]:
    """The pupils of those frames that have any, from the widest view that shows them clearly.

    Unless the ``whole`` of them is asked for, a few frames that agree are enough.
    """
    rounds, best = 1 if whole else -(-len(frames) // _ENOUGH), list[Findings]()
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


def _few(frames: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
    return frames[:: max(len(frames) // _ENOUGH, 1)]


def _mostly_cool(model: Model, frames: Sequence[np.ndarray], wanted: Wanted) -> bool:
    """Whether the iris is so in two of a few frames, or in the only one."""
    voters = _few(frames)
    return len(cool_irises(model, voters, wanted, wanted.min_confidence)[0]) >= (2 if len(voters) > 1 else 1)


def _profile(findings: Findings, shape: tuple[int, int]) -> EyeProfile:
    x, y = np.median(findings.fitted_ellipses()[:, :, 2], axis=0).tolist()
    dark = np.mean(findings.contrast > 0)
    polarity = "dark" if dark >= _STEADY_POLARITY else "bright" if 1 - dark >= _STEADY_POLARITY else "auto"
    openings = findings.opening[np.isfinite(findings.opening)]
    opening = float(np.median(openings)) if len(openings) else USUAL_OPENING
    region = (0, 0, shape[1], shape[0])
    return EyeProfile(region, shape, (x, y), 2 * float(np.median(findings.radius_px())), polarity, opening)


def _together(pupils: Sequence[Findings]) -> list[Findings]:
    """Each eye's pupils, of as many eyes as show them at once in a third of the frames, and in two."""
    counts = sorted(map(len, pupils))
    eyes = counts[-max(-(-len(counts) // 3), min(len(counts), 2))]
    tables = np.array([each.table[:eyes] for each in pupils if len(each) >= eyes])
    places = Findings(np.concatenate(tables)).ellipses[:, :, 2].reshape(-1, eyes, 2)
    return [Findings(table) for table in _in_order(tables, places).swapaxes(0, 1)]


def _along(places: np.ndarray) -> tuple[int, np.ndarray]:
    """Of (frames, eyes, 2) places: the axis along which the eyes lie, and their places along it."""
    return (axis := int(np.ptp(places, axis=1).sum(axis=0).argmax())), places[:, :, axis]


def _in_order(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(frames, eyes, n) values, with each frame's eyes sorted by their places."""
    return np.take_along_axis(values, _along(places)[1].argsort(axis=1)[:, :, None], axis=1)


def _in_turn(
    model: Model, frames: Sequence[np.ndarray], wanted: Wanted, seen: Findings, *, negative: bool
) -> list[Findings]:
    """The pupils of two eyes of which one is often shut, if there are two and each shows its pupil at all."""
    few = _few(frames)
    pairs = pairs_in(model, few, float(np.median(seen.radius_px())))
    if 3 * len(pairs := pairs[np.isfinite(pairs[:, 0, 0])]) < len(few):
        return []
    places = np.median(_in_order(pairs, pairs), axis=0)
    pupils = _sample(model, frames, wanted, negative=negative, whole=True)
    every = Findings(np.concatenate([each.table for each in (seen, *pupils)]))
    apart = np.linalg.norm(every.ellipses[:, :, 2] - places[:, None], axis=2)
    own = (apart < np.linalg.norm(places[1] - places[0]) / 3) & (every.confidence >= SURE)
    return [every.take(rows) for rows in own] if own.any(axis=1).all() else []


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
    eyes = _together(pupils)
    if len(eyes) == 1 < len(frames):
        eyes = _in_turn(model, frames, wanted, eyes[0], negative=negative) or eyes
    profiles = [
        replace(_profile(eye, frames[0].shape), negative=negative, cool_iris=cool_iris) for eye in eyes
    ]
    return _sharing_the_frame(profiles)


def _sharing_the_frame(eyes: Sequence[EyeProfile]) -> tuple[EyeProfile, ...]:
    """Cut half-way between the eyes."""
    axis, (along,) = _along(np.array([[eye.center_px for eye in eyes]]))
    cuts = [0, *((along[1:] + along[:-1]) / 2).round().astype(int).tolist(), eyes[0].frame_shape[1 - axis]]
    if len(eyes) == 2:
        eyes = [replace(eye, other_px=other.center_px) for eye, other in zip(eyes, eyes[::-1], strict=True)]
    return tuple(between(eye, axis, *ends) for eye, ends in zip(eyes, pairwise(cuts), strict=True))
