"""Follow one eye through some consecutive frames, where a nearby frame says where to look."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from isopter.pupil import rays
from isopter.pupil.between import measure_between
from isopter.pupil.confidence import chance, log_odds
from isopter.pupil.findings import Findings, departure
from isopter.pupil.frames import negative
from isopter.pupil.locate import look_near
from isopter.pupil.model import Model
from isopter.pupil.profile import EyeProfile, narrowed
from isopter.pupil.refine import POLARITIES, Wanted, refine
from isopter.pupil.search import PLACES, PLAIN, SURE, nearest, outline_place, pick, search
from isopter.pupil.steady import steady

_OUTLINE_EVERY = 8  # frames; those between start from these
_SEARCH_EVERY = 16  # frames, where the usual searches find no pupil to trust
_VIEW_DIAMETERS = 8  # across the part of a frame in which its pupil is looked for first
_LIKE_SIZE = 0.2  # a contour that differs more from its start needs the locator's word
_MOST_CREDIT = 2.0  # log odds
_SLIP = 0.1  # of the confidence, below that of the searched frames, at which a frame is searched too
_SHUT, _OPEN = 0.45, 0.7  # of the usual opening
_LID_VIEWS = (0.65, 1.5)  # of the first one's width
_LEAST_SEEING = 3  # of those five views must show an eye
_BLINK_FRAMES = 16  # this near to shut lids, their opening needs no second reading
_RETRIES = 3
_JUDGE_EVERY = 8  # of the lost frames; in the others only a plain pupil is looked for
_LIDS_EVERY = 4  # of the lost frames, between shut lids
_AS_SURVEYED = 0.5  # a departure
_BEYOND_CREDIT = 0.995
_HOPELESS = 0.3
_LEAST_BELIEF = 0.5  # for a place to be refined in a frame between the searched ones


class Lock(NamedTuple):
    """What one stretch of a live stream hands to the next."""

    ellipse: np.ndarray
    credit: float
    enough: float


@dataclass(eq=False)
class Follower:
    """The work on frames of one shape. Searched frames anchor the rest, which only the refiner sees."""

    model: Model
    wanted: Wanted
    eye: EyeProfile
    frames: Sequence[np.ndarray]
    lock: Lock | None
    findings: Findings = field(init=False)

    def __post_init__(self) -> None:
        self.findings = Findings.empty(len(self.frames))
        # What a search of this eye adds to the refiner's log odds, and the confidence that needs no search.
        self._credit, self._enough = self.lock[1:] if self.lock else (0.0, SURE)

    def _starts(self, rows: np.ndarray) -> np.ndarray | None:
        """For each row, the ellipse of the nearest frame with a trusted pupil."""
        trusted = np.flatnonzero(self.findings.confidence >= self._enough)
        if not len(trusted):
            return None if self.lock is None else np.repeat(self.lock.ellipse[None], len(rows), axis=0)
        return self.findings.take(trusted).fitted_ellipses()[nearest(trusted, rows)]

    def _doubt_odd_polarity(self, answers: Findings) -> None:
        odd = answers.contrast * POLARITIES[self.eye.polarity] < 0
        answers.confidence[odd & (answers.confidence < PLAIN)] = 0

    def _refined(self, rows: np.ndarray, starts: np.ndarray) -> Findings:
        answers = refine(self.model.refiner, pick(self.frames, rows), starts, self.wanted)
        doubted = np.flatnonzero((answers.confidence < self._enough) & (answers.confidence > _HOPELESS))
        if len(doubted) and self.model.large_refiner is not self.model.refiner:
            images = pick(self.frames, rows[doubted])
            answers.put(doubted, refine(self.model.large_refiner, images, starts[doubted], self.wanted))
        self._doubt_odd_polarity(answers)
        answers.confidence[abs(answers.radius_px() / rays.radius_px(starts) - 1) > _LIKE_SIZE] = 0
        return answers

    def _credited(self, answers: Findings) -> Findings:
        """The search vouches for the pupil in view, and not for what shows between closing lids."""
        if self._credit:
            credited = chance(log_odds(answers.confidence) + self._credit * answers.visible**4)
            answers.confidence[:] = np.where(answers.confidence > 0, credited, 0)
        return answers

    def _follow(self, rows: np.ndarray, *, afresh: np.ndarray | bool = False) -> None:
        if len(rows) and (starts := self._starts(rows)) is not None:
            answers = self._credited(self._refined(rows, starts))
            better = (answers.confidence > self.findings.confidence[rows]) | afresh & (
                answers.confidence > PLAIN
            )
            missed = answers.confidence < self.wanted.min_confidence  # the refiner reads lids around a pupil
            answers.opening[missed] = self.findings.opening[rows[missed]]
            self.findings.put(rows[better], answers.take(better))

    def _not_as_surveyed(self, rows: np.ndarray) -> np.ndarray:
        """The rows to search. A pupil beyond doubt, of the survey's size and place, needs no search."""
        usual = np.tile(np.c_[np.eye(2) * self.eye.diameter_px / 2, self.eye.center_px], (len(rows), 1, 1))
        answers = refine(self.model.refiner, pick(self.frames, rows), usual, self.wanted)
        same = (answers.confidence >= _BEYOND_CREDIT) & (
            departure(answers.fitted_ellipses(), usual) < _AS_SURVEYED
        )
        self.findings.put(rows[same], answers.take(same))
        return rows[~same]

    def _read_lids(self, images: Sequence[np.ndarray], centers: np.ndarray) -> np.ndarray:
        """The opening, from several views where the first shows neither a plainly open nor a shut eye."""
        reader, width_px = self.model.lid_reader, np.array(_VIEW_DIAMETERS * self.eye.diameter_px)
        opening = look_near(reader, images, centers, width_px).opening
        share = opening / self.eye.opening
        if len(rows := np.flatnonzero(~((share < _SHUT) | (share > _OPEN)))):
            bright = self.eye.polarity == "bright"  # its dark, shut eye is plainer in the negative
            images = [negative(image) if bright else image for image in pick(images, rows)]
            views = [
                look_near(reader, images, centers[rows], zoom * width_px, mirror=mirror).opening
                for zoom, mirror in product(_LID_VIEWS, (False, True))
            ]
            seeing = np.isfinite(views := [opening[rows], *views]).sum(axis=0)
            opening[rows] = np.nansum(views, axis=0) / np.where(seeing < _LEAST_SEEING, np.nan, seeing)
        return opening

    def _find(self, rows: np.ndarray, *, anywhere: bool = False, plain: bool = False) -> None:
        """Search around the eye's place, whatever the other frames hold, and read the lids."""
        if not len(rows):
            return
        starts, images, known = self._starts(rows), pick(self.frames, rows), self.findings.take(rows)
        centers = np.tile(self.eye.center_px, (len(rows), 1)) if starts is None else starts[:, :, 2]
        width_px = np.array(_VIEW_DIAMETERS * self.eye.diameter_px)
        seen = look_near(self.model.locator, images, centers, width_px, PLACES)
        if not anywhere:
            # Where the refiner has already seen this place, a search would only say the same.
            known_place = departure(seen.ellipses[:, 0], known.fitted_ellipses()) < _LIKE_SIZE
            hopeless = (seen.opening < _SHUT * self.eye.opening) | known_place & (known.confidence > 0)
            seen.belief[(seen.belief < _LEAST_BELIEF) | hopeless[:, None]] = 0
        for place in range(PLACES):
            outline_place(self.model, images, seen, place, self.wanted, known, only_plain=plain)
            self._doubt_odd_polarity(known)
        missed = known.confidence < self.wanted.min_confidence
        shut = np.r_[rows[seen.opening < _SHUT * self.eye.opening], -np.inf]
        in_a_blink = abs(rows[:, None] - shut).min(axis=1) <= _BLINK_FRAMES
        if len(unclear := np.flatnonzero(missed & ~in_a_blink)):
            seen.opening[unclear] = self._read_lids(pick(images, unclear), centers[unclear])
        known.opening[missed] = seen.opening[missed]
        self.findings.put(rows, known)
        if anywhere:
            self._search(rows[missed])

    def _search(self, rows: np.ndarray) -> None:
        """All over each frame in which the lids are not shut."""
        if len(rows := rows[~(self.findings.opening[rows] < _SHUT * self.eye.opening)]):
            wanted = narrowed(self.wanted, self.eye)
            answers = search(self.model, pick(self.frames, rows), wanted, wanted.min_confidence)
            self._doubt_odd_polarity(answers)
            missed = answers.confidence < self.wanted.min_confidence
            answers.opening[missed] = self.findings.opening[rows[missed]]
            self.findings.improve(rows, answers)

    def _anchor(self, rows: np.ndarray) -> None:
        """Settle the pupils that were searched for, and learn from them how the refiner rates this eye."""
        rows = rows[self.findings.confidence[rows] >= self.wanted.min_confidence]
        if not len(rows):
            return
        searched = self.findings.take(rows)
        if searched.confidence.min() >= _BEYOND_CREDIT:
            self._credit, self._enough = 0.0, SURE
            return
        answers = self._refined(rows, searched.fitted_ellipses())
        gains = log_odds(searched.confidence) - log_odds(answers.confidence)
        self._credit = float(np.clip(gains.min(), 0, _MOST_CREDIT)) * (answers.confidence.min() < PLAIN)
        self._enough = float(
            np.clip(searched.confidence.max() - _SLIP, min(self.wanted.min_confidence, SURE), SURE)
        )
        kept = answers.confidence > 0
        answers.confidence[:] = searched.confidence
        self.findings.put(rows[kept], answers.take(kept))

    def _retry(self) -> None:
        """From their neighbours, the doubtful frames that lie next to a trusted one."""
        tried = np.zeros(len(self.frames), bool)
        for _ in range(_RETRIES):
            trusted = self.findings.confidence >= self._enough
            beside = (np.convolve(trusted, [1, 1, 0, 1, 1])[2:-2] > 0) & ~trusted & ~tried
            self._follow(np.flatnonzero(beside))
            tried |= beside

    def _recover(self, searched: np.ndarray) -> None:
        """Search a sample of the lost frames, and the rest for a plain pupil."""

        def lost() -> np.ndarray:
            return np.flatnonzero((self.findings.confidence < self.wanted.min_confidence) & ~searched)

        sample = lost()[::_LIDS_EVERY]
        self._find(judged := sample[:: _JUDGE_EVERY // _LIDS_EVERY])
        if len(again := np.setdiff1d(judged, lost())):
            self._enough = min(self._enough, self.findings.confidence[again].min())
            self._follow(lost())
            self._retry()
        rows = np.setdiff1d(lost(), judged)
        sampled = np.isin(rows, sample) | ~np.isin(rows - 1, lost()) | ~np.isin(rows + 1, lost())
        self._find(rows[sampled], plain=True)
        self._find(self._not_shut(rows[~sampled]), plain=True)

    def _not_shut(self, rows: np.ndarray) -> np.ndarray:
        """Of rows whose lids were not read. Between shut lids, with no hint of a pupil, they are shut."""
        read, opening = np.setdiff1d(np.arange(len(self.frames)), rows), self.findings.opening
        after = np.searchsorted(read, rows)
        shut = ~(np.fmax(opening[read[after - 1]], opening[read[after]]) >= _SHUT * self.eye.opening)
        shut &= self.findings.confidence[rows] < _HOPELESS
        opening[rows[shut]] = np.interp(rows[shut], read, opening[read])
        return rows[~shut]

    def _close_gaps(self) -> None:
        """Search a gap in which the lids never shut, from its ends inwards while pupils are found."""
        tried = np.zeros(len(self.frames), bool)
        while True:
            found = self.findings.confidence >= self.wanted.min_confidence
            gap, shut = np.cumsum(found), ~found & (self.findings.opening < _SHUT * self.eye.opening)
            ends = (np.convolve(found, [1, 0, 1])[1:-1] > 0) & ~found & ~tried & ~np.isin(gap, gap[shut])
            if not ends.any():
                return
            self._search(np.flatnonzero(ends))
            tried |= ends

    def run(self, numbers: np.ndarray, keys: np.ndarray) -> Lock | None:
        """Fill ``findings``, given the frames' numbers and which of them to search whatever happens."""
        confidence = self.findings.confidence
        if keys.any():
            self._find(self._not_as_surveyed(np.flatnonzero(keys)), anywhere=True)
            self._anchor(np.flatnonzero(keys))
        if not self.lock and confidence.max() < self._enough:
            more = (numbers % _SEARCH_EVERY == 0) & ~keys
            self._find(np.flatnonzero(more))
            self._anchor(np.flatnonzero(keys := keys | more))
        # A searched frame began from the locator's rough ellipse, and would stand out by a hair.
        waiting = ~keys | (confidence >= _BEYOND_CREDIT)
        early = (numbers % _OUTLINE_EVERY == 0) | (numbers == numbers[-1])
        self._follow(rows := np.flatnonzero(early & waiting), afresh=keys[rows])
        if len(rows := np.flatnonzero(~early & waiting)):
            rows = np.setdiff1d(
                rows, measure_between(self.frames, np.flatnonzero(early), self.findings), True
            )
            self._follow(rows, afresh=keys[rows])
        if confidence.min() < self._enough:
            self._retry()
            self._recover(keys)
            self._close_gaps()
        steady(self.model.refiner, self.frames, self.findings, self.wanted)
        if len(trusted := np.flatnonzero(confidence >= self._enough)):
            return Lock(self.findings.take(trusted[-1:]).fitted_ellipses()[0], self._credit, self._enough)
        return self.lock
