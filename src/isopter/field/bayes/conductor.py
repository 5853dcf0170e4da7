"""The course of the closed-loop test: when the dot jumps, waits, comes back and stops.

Positions are complex numbers, x + iy, in degrees.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isopter.data.recording import CleanTrial
from isopter.field.bayes import verdict
from isopter.field.bayes.aim import Aim, Move
from isopter.field.bayes.blind_spot import OWN
from isopter.field.bayes.events import NEAR_DEG, heads_for, trial_events
from isopter.field.bayes.likelihood import median_latency_s
from isopter.field.bayes.live_gaze import LiveGaze
from isopter.field.bayes.posterior import Posterior
from isopter.gaze.blinks import widen_blinks
from isopter.gaze.sampling import hold


class Lengths(NamedTuple):
    usual_s: float
    most_s: float  # while something is still in doubt


LENGTHS = {"standard": Lengths(83, 150), "thorough": Lengths(180, 240)}
_OPENING_S, _CENTRE_EVERY_S, _TRUSTED_FIXATIONS = 1.0, 15.0, 4
_OFFSETS_DEG = (5.0, 13.0)  # believed at once, and after a wait, as of one who looks past the dot
_GLANCE_S = 0.05  # between looks at the gaze
_SOONEST_S = 0.25  # no answer is complete before this
_WAIT_S, _WAIT_LATENCIES = (0.7, 1.3), 1.75  # for an answer, in median latencies at threshold
_DWELL_S, _RETURN_S = (0.0, 0.06), (0.18, 0.26)  # drawn from these, so that a jump has no beat
_ARRIVED_DEG, _CORRECTING_S = 1.6, 0.4  # an answer that falls shorter is given time for its corrections
_SETTLING_S = 0.6  # for an eye that will not come to rest on the dot
_LEAD_DEG_S, _LONGEST_LEAD_S, _LEAD_EVERY_S = 9.0, 1.5, 4.0
_CONTEXT_S = 1.5  # of gaze before a jump; it shows the noise that the saccades after it must exceed
_TYPICAL_UNTIL = 12  # events; before that, misses would be put down to the person and not the field


class _Piece(NamedTuple):
    seconds: float
    place: complex
    contrast: float
    glide_to: complex | None = None


class Conductor:
    """Writes the frames a piece at a time, and between pieces looks at the gaze."""

    def __init__(
        self,
        posterior: Posterior,
        aim: Aim,
        lengths: Lengths,
        rate_hz: float,
        earlier_s: float,
        rng: np.random.Generator,
    ) -> None:
        self.posterior, self.aim, self.lengths, self.rate_hz = posterior, aim, lengths, rate_hz
        self.gaze, self.count, self.finished = LiveGaze(), 0, earlier_s >= lengths.most_s
        self._frames = np.empty((round((lengths.most_s + 10) * rate_hz), 3))
        self._earlier_s, self._read_s, self._rng = earlier_s, 0.0, rng
        self._script = self._run()
        posterior.anatomy.chance_hidden(OWN)  # fills a cache, which would otherwise cost a frame

    @property
    def frames(self) -> np.ndarray:
        """(count, 3): x, y and contrast."""
        return self._frames[: self.count]

    @property
    def now_s(self) -> float:
        return self.count / self.rate_hz

    @property
    def elapsed_s(self) -> float:
        return self._earlier_s + self.now_s

    @property
    def _dot(self) -> complex:
        return complex(*self._frames[self.count - 1, :2])

    def advance(self) -> slice:
        """Add the next frames, and say which they are."""
        seconds, place, contrast, glide_to = next(self._script)
        rows = slice(self.count, self.count + max(round(seconds * self.rate_hz), 2))
        path = place if glide_to is None else np.linspace(place, glide_to, rows.stop - rows.start)
        frames = self._frames[rows]
        frames[:, 0], frames[:, 1], frames[:, 2] = np.real(path), np.imag(path), contrast
        # As a table's text holds them, and never over a limit.
        frames[:] = np.trunc(frames * 1e4 + np.copysign(1e-6, frames)) / 1e4
        self.count = rows.stop
        self.finished |= self.elapsed_s >= self.lengths.most_s
        return rows

    def _stay(self, seconds: float) -> _Piece:
        return _Piece(seconds, self._dot, float(self._frames[self.count - 1, 2]))

    def _resting(self) -> complex | None:
        """The place on the screen that a resting eye views."""
        reading_deg = self.gaze.resting_deg(self.now_s)
        return None if reading_deg is None else complex(*self.gaze.aligned(reading_deg))

    def _run(self) -> Iterator[_Piece]:
        """The whole test. It goes on from each piece once that has been shown."""
        found, led_s, centred_s = False, 0.0, -np.inf
        while True:
            # Until a few fixations bear it out, the tracker's offset may rest on an eye that was elsewhere.
            if self.gaze.fixations < _TRUSTED_FIXATIONS and self.now_s - centred_s > _CENTRE_EVERY_S:
                yield from self._centre()
                found, centred_s = False, self.now_s
            began_s = self.now_s
            while (eye := self._resting()) is None:
                yield self._stay(_GLANCE_S if self.now_s - began_s < 2 else 4 * _GLANCE_S)
            if found and (reading_deg := self.gaze.resting_deg(self.now_s)) is not None:
                self.gaze.note_fixation(self._dot, reading_deg)
                eye = complex(*self.gaze.aligned(reading_deg))
            self._learn()
            if self._may_stop() and self._is_settled():
                self.finished = True
                yield self._stay(_GLANCE_S)
            move = self.aim.next_move(eye, self._dot, may_lead=self.now_s - led_s > _LEAD_EVERY_S)
            if move.leads:
                yield from self._lead(eye, move)
                found, led_s = False, self.now_s
            else:
                last_seen = self._dot
                if not (found := (yield from self._ask(eye, move))):
                    yield from self._bring_back(last_seen)

    def _centre(self) -> Iterator[_Piece]:
        """A plain dot at the centre, and the tracker's offset afresh if gaze comes to rest near enough."""
        began_s = self.now_s
        yield _Piece(_OPENING_S, 0j, self.aim.plain_contrast())
        while True:
            reading_deg, late = self.gaze.resting_deg(self.now_s), self.now_s - began_s > 3 * _OPENING_S
            if reading_deg is not None and np.hypot(*reading_deg) < _OFFSETS_DEG[late]:
                self.gaze.note_fixation(0j, reading_deg, afresh=True)
                return
            if late:
                return
            yield self._stay(2 * _GLANCE_S)

    def _ask(self, eye: complex, move: Move) -> Generator[_Piece, None, bool]:
        """Jump, and wait until the eye has arrived or the time is up. Time in a blink does not count."""
        jumped_s, needed = self.now_s, move.place - eye
        latency_s = median_latency_s(self.posterior.person, np.array(needed), np.zeros(1))[0]
        wait_s = float(np.clip(_WAIT_LATENCIES * latency_s, *_WAIT_S))
        yield _Piece(_SOONEST_S, move.place, move.contrast)
        while (now := self._resting()) is None or not heads_for(np.array(now - eye), np.array(needed)):
            time_s, gaze_deg = self.gaze.since(jumped_s)
            watched_s = np.isfinite(gaze_deg[:, 0]).mean() * (time_s[-1] - jumped_s) if len(time_s) else 0
            if now is not None and abs(now - move.place) < NEAR_DEG:
                break
            if watched_s > wait_s + (now is None) * 0.15 or self.now_s - jumped_s > wait_s + _SETTLING_S:
                return False
            yield self._stay(_GLANCE_S)
        landed_s = self.now_s
        yield self._stay(self._rng.uniform(*_DWELL_S))
        while (now := self._resting()) is None or abs(now - move.place) > _ARRIVED_DEG:
            if self.now_s - landed_s > _CORRECTING_S:
                return now is not None and abs(now - move.place) < 0.5 * abs(needed)
            yield self._stay(_GLANCE_S)
        return True

    def _bring_back(self, last_seen: complex) -> Iterator[_Piece]:
        """A plain dot where it was last seen, or where the eye has gone since."""
        eye = self._resting()
        place = last_seen if eye is None or abs(eye - last_seen) < NEAR_DEG else eye
        place = complex(self.aim.onto_screen(np.array(place)))
        yield _Piece(self._rng.uniform(*_RETURN_S), place, self.aim.plain_contrast())
        yield from self._settle()

    def _lead(self, eye: complex, move: Move) -> Iterator[_Piece]:
        """Glide, for an eye that no jump can take to where the untested locations are on the screen."""
        start = self._dot if abs(eye - self._dot) < NEAR_DEG else complex(self.aim.onto_screen(np.array(eye)))
        way = move.place - start
        seconds = float(np.clip(abs(way) / _LEAD_DEG_S, _SOONEST_S, _LONGEST_LEAD_S))
        yield _Piece(
            seconds, start, move.contrast, start + way * min(seconds * _LEAD_DEG_S / (abs(way) + 1e-9), 1)
        )
        yield from self._settle()

    def _settle(self) -> Iterator[_Piece]:
        began_s = self.now_s
        while self.now_s - began_s < _SETTLING_S / 2:
            if (eye := self._resting()) is not None and abs(eye - self._dot) < NEAR_DEG:
                return
            yield self._stay(_GLANCE_S)

    def _learn(self) -> None:
        """Add the events since the last jump to the posterior."""
        time_s, gaze_deg = self.gaze.since(self._read_s - _CONTEXT_S)
        valid = np.isfinite(gaze_deg[:, 0])
        if valid.sum() > 4:
            rate_hz = (len(time_s) - 1) / (time_s[-1] - time_s[0])
            shown = self.frames[(time_s * self.rate_hz + 1e-4).astype(int).clip(0, self.count - 1)]
            gaze_deg = self.gaze.aligned(hold(gaze_deg, valid))
            valid = ~widen_blinks(~valid, gaze_deg, rate_hz)
            events = trial_events(
                CleanTrial("", rate_hz, shown[:, :2], gaze_deg, valid, shown[:, 2], "saccadic")
            )
            events = replace(events, start_s=events.start_s + time_s[0])
            offset = complex(*(self.gaze.offset_deg / self.gaze.gain))
            self.posterior.viewing = replace(self.posterior.viewing, offset=offset)
            self.posterior.add(events[events.start_s > self._read_s - _GLANCE_S])
            self.posterior.update(fit_person=len(self.posterior.events) > _TYPICAL_UNTIL)
        self._read_s = self.now_s

    def _may_stop(self) -> bool:
        return self.elapsed_s >= self.lengths.usual_s and not self.aim.seeks_blind_spot()

    def _is_settled(self) -> bool:
        """Whether every location is tested, and the verdict clear."""
        if verdict.wrong_eye(self.posterior):
            return True
        return not (self.aim.untested().any() or verdict.in_doubt(self.posterior))
