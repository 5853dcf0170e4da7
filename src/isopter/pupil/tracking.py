"""Video of one eye, in independent blocks or as a live stream."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from isopter.contour.fourier import Contours
from isopter.errors import InputError
from isopter.gaze.sampling import runs
from isopter.pupil.blinks import still_contours, video_contours
from isopter.pupil.change import changed
from isopter.pupil.colour import rule_out_reflections
from isopter.pupil.confidence import discount_glare
from isopter.pupil.findings import Findings
from isopter.pupil.follow import Follower, Lock
from isopter.pupil.frames import Frames, as_cool, as_frames
from isopter.pupil.locate import look
from isopter.pupil.model import Model
from isopter.pupil.pairs import head_shifts, shifted
from isopter.pupil.profile import EyeProfile, narrowed
from isopter.pupil.refine import Wanted
from isopter.pupil.search import negatives, pick, search
from isopter.pupil.survey import USUAL_OPENING, survey

BLOCK_FRAMES = 256  # `track` carries nothing from one block of frames to the next
FORGOTTEN_AFTER = 128  # frames with no pupil, in a live stream
_SEARCH_EVERY = 64  # frames; a mistaken lock cannot outlast this
_NEARLY = 0.25
_LONG_LOSS = 4  # frames, which are surveyed afresh


def _cut(eye: EyeProfile, frames: Sequence[np.ndarray]) -> tuple[EyeProfile, list[np.ndarray], np.ndarray]:
    """The profile in pixels of the eye's region, that region of frames of one shape, and its corner."""
    scale = np.array(frames[0].shape[::-1]) / eye.frame_shape[::-1]
    corner, size = np.round(np.reshape(eye.region, (2, 2)) * scale).astype(int)
    (x, y), (right, bottom) = corner.tolist(), (corner + np.maximum(size, 1)).tolist()
    center = tuple(eye.center_px * scale - corner)
    eye = replace(eye, center_px=center, diameter_px=eye.diameter_px * scale.prod() ** 0.5)
    return eye, [frame[y:bottom, x:right] for frame in frames], corner


def _look_again(
    model: Model, wanted: Wanted, eye: EyeProfile, frames: Sequence[np.ndarray], findings: Findings
) -> None:
    """In the frames themselves, at what their negatives nearly showed."""
    rows = np.flatnonzero((findings.confidence > _NEARLY) & (findings.confidence < wanted.min_confidence))
    if len(rows):
        bright = replace(narrowed(wanted, eye), polarity="bright")
        answers = search(model, pick(frames, rows), bright, wanted.min_confidence)
        answers.confidence[answers.confidence < wanted.min_confidence] = 0
        findings.improve(rows, answers)


def _as_profiled(
    model: Model, wanted: Wanted, eye: EyeProfile, frames: Sequence[np.ndarray], first: int, lock: Lock | None
) -> tuple[Findings, Lock | None]:
    """In frames of one shape that show this eye alone. ``first`` is the number of the first."""
    originals = frames = [as_cool(frame) for frame in frames] if eye.cool_iris else frames
    sought = wanted
    if eye.negative:
        (frames, sought), eye = negatives(frames, wanted), replace(eye, polarity="dark")
    follower = Follower(model, sought, eye, frames, lock)
    numbers = np.arange(first, first + len(frames))
    keys = numbers % _SEARCH_EVERY == _SEARCH_EVERY // 2
    keys[0] |= lock is None and not keys.any()
    lock = follower.run(numbers, keys)
    if eye.negative:
        _look_again(model, wanted, eye, originals, follower.findings)
    elif eye.polarity != "bright":
        rule_out_reflections(frames, follower.findings, wanted)
    return follower.findings, lock


def _follow(
    model: Model,
    wanted: Wanted,
    eye: EyeProfile,
    frames: Sequence[np.ndarray],
    shifts: np.ndarray,
    first: int = 0,
    lock: Lock | None = None,
) -> tuple[Contours, Lock | None]:
    """A change of the frames' size, or of the head's shift, breaks the lock."""
    findings = Findings.empty(len(frames))
    kinds = [(frame.shape, shift) for frame, shift in zip(frames, shifts.tolist(), strict=True)]
    changes = [row for row in range(len(frames)) if not row or kinds[row] != kinds[row - 1]]
    for start, stop in pairwise([*changes, len(frames)]):
        local, cut, corner = _cut(shifted(eye, shifts[start]), frames[start:stop])
        part, lock = _as_profiled(model, wanted, local, cut, first + start, None if start else lock)
        for begin, end in zip(*runs(part.confidence < wanted.min_confidence), strict=True):
            if end - begin >= _LONG_LOSS and (now := changed(model, wanted, local, cut[begin:end])):
                part.table[begin:end] = _as_profiled(model, wanted, now, cut[begin:end], 0, None)[0].table
        findings.table[start:stop] = part.table
        findings.table[start:stop, 2:6:3] += corner
    discount_glare(model, findings)
    return video_contours(findings, eye.opening, wanted.min_confidence), lock


def only_eye(eyes: Sequence[EyeProfile]) -> EyeProfile | None:
    if len(eyes) > 1:
        places = " and ".join("({:.0f}, {:.0f})".format(*eye.center_px) for eye in eyes)
        raise InputError(
            f"the frames show {len(eyes)} eyes, at {places} px; crop them to one eye, or pass one of the "
            "profiles that survey(frames) gives"
        )
    return eyes[0] if eyes else None


def track_block(
    model: Model, wanted: Wanted, eye: EyeProfile | None, frames: Sequence[np.ndarray]
) -> Contours:
    """With no ``eye``, none was seen elsewhere in the video, and one of these frames may still show it."""
    if eye is None:
        middles = np.unique(
            np.minimum(np.arange(0, len(frames), _SEARCH_EVERY) + _SEARCH_EVERY // 2, len(frames) - 1)
        )
        eye = only_eye(survey(model, pick(frames, middles), wanted))
    if eye is None:
        return still_contours(Findings.empty(len(frames)), USUAL_OPENING, 1)
    return _follow(model, wanted, eye, frames, head_shifts(model, eye, frames))[0]


class Tracker:
    """Call it with each new stretch of one stream, down to a single frame.

    A frame in which the refiner loses the pupil is searched afresh, so a blink or a saccade costs no later
    frame.
    """

    def __init__(self, model: Model, wanted: Wanted, eye: EyeProfile | None) -> None:
        self._model, self._wanted, self._eye = model, wanted, eye
        self._given, self._frames_seen, self._frames_lost, self._shift = eye, 0, 0, 0
        self._lock: Lock | None = None

    def __call__(self, frames: Frames) -> Contours:
        frames = as_frames(frames)
        starts = range(0, max(len(frames), 1), BLOCK_FRAMES)
        parts = [self._follow(frames[start : start + BLOCK_FRAMES]) for start in starts]
        return parts[0] if len(parts) == 1 else Contours.concatenate(parts)

    def _follow(self, frames: Sequence[np.ndarray]) -> Contours:
        self._eye = self._eye or only_eye(survey(self._model, frames, self._wanted))
        if self._eye is None or not frames:
            findings = Findings.empty(len(frames))
            findings.opening[:] = look(self._model.lid_reader, frames).opening
            return still_contours(findings, USUAL_OPENING, 1)
        shifts = head_shifts(self._model, self._eye, frames, self._shift)
        lock, self._shift = self._lock if shifts[0] == self._shift else None, shifts[-1]
        contours, self._lock = _follow(
            self._model, self._wanted, self._eye, frames, shifts, self._frames_seen, lock
        )
        self._frames_seen += len(frames)
        self._frames_lost = 0 if contours.found.any() else self._frames_lost + len(frames)
        if self._frames_lost >= FORGOTTEN_AFTER:  # the camera may show another eye by now
            self._eye, self._lock, self._frames_lost = self._afresh(frames), None, 0
        return contours

    def _afresh(self, frames: Sequence[np.ndarray]) -> EyeProfile | None:
        """Of a pair, the eye on the given one's side. The camera may have been aimed anew."""
        if self._given is None or self._given.other_px is None:
            return self._given
        if len(eyes := survey(self._model, frames, self._wanted)) != 2:
            return self._eye
        self._shift = 0
        return eyes[any(self._given.region[:2])]
