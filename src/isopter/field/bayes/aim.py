"""Where the closed-loop test puts the dot next. Positions are complex numbers, x + iy, in degrees."""

from dataclasses import dataclass

import numpy as np

from isopter.field import grid
from isopter.field.bayes import blind_spot
from isopter.field.bayes.events import NEAR_DEG
from isopter.field.bayes.fields import LEVELS_DB
from isopter.field.bayes.posterior import Posterior
from isopter.field.bayes.questions import Questions

DIMMEST_CONTRAST = 0.02
_STEP_DB = 1.5
_SLACK_DEG = 1.0  # a dot this near a location tests it
_MISS_COST = 0.8  # the extra time of a miss, as a share of an answer's
_UNTESTED_VALUE, _CENTRAL_VALUE, _TRIES = 1.0, 1.5, 6  # beside the SD that an answer removes, in dB
_VERDICT_VALUE, _SETTLED_ODDS = 2.0, 100  # of the most telling dot, while the eye may well be healthy
_CLEARING = 0.85  # a dot that a healthy location answers this often is bright enough to test it
_THRESHOLDS, _THRESHOLD_EVERY, _THRESHOLD_CHANCE = 9, 6, 0.45
_URGENT_AFTER = 17  # questions; in a damaged field, depth would otherwise take all the time
_CLEARED_DB = 16  # a location that looks healthy is asked until a loss this deep is unlikely
_MARGIN = 2.3  # so that a location is still tested once the whole recording has been calibrated
_FORESIGHT = 0.8  # the weight of what can be asked from where the dot lands
_JITTER = 0.1  # of the scores' logarithms, which keeps the jumps unpredictable
_RECENT = 2  # a location waits for this many others, since a lapse outlasts a jump
_PLAIN_CHANCE = 0.93  # of an answer, to a jump that only moves the eye
_STUCK = 0.4  # of the value that is within reach from the best place
_PLAIN_DB = 10.0  # a dot this far above threshold is plain to see, and scatters little light
_FIRST_PROBE, _MOST_PROBES, _MOST_HIDDEN = 5, 22, 4  # of the blind spot
_FOUND_ODDS, _SURE = 30.0, 0.96

# Some people's blind spot reaches the locations beside it, so those are tested a little further from it.
_AWAY = np.exp(1j * np.angle(grid.PLACES - complex(*grid.BLIND_SPOT_DEG)))
_AIMED = grid.PLACES + 0.8 * _AWAY * (grid.blind_spot_distance(grid.locations_deg(), "right") < 2.3)
_CENTRAL = np.maximum(np.abs(grid.PLACES.real), np.abs(grid.PLACES.imag)) < 10


def reachable(reach_deg: np.ndarray) -> np.ndarray:
    """(52,) whether a jump across a screen of this reach can test each location."""
    return (np.abs(grid.locations_deg()) <= 2 * reach_deg - _SLACK_DEG).all(axis=1)


@dataclass(frozen=True)
class Move:
    """The dot's next place on the screen. It jumps there as a question, or else leads the eye there."""

    place: complex
    contrast: float
    leads: bool = False


class Aim:
    """Chooses each move from the posterior, and remembers what it has asked."""

    def __init__(
        self, posterior: Posterior, reach_deg: np.ndarray, max_contrast: float, rng: np.random.Generator
    ):
        self._posterior, self._reach, self._rng = posterior, reach_deg, rng
        steps = max(int(10 * np.log10(max_contrast / DIMMEST_CONTRAST) / _STEP_DB), 0)
        self._contrasts = max_contrast * 10 ** (-_STEP_DB * np.arange(steps + 1) / 10)
        self._stands = (
            grid.mesh_deg(np.linspace(-1, 1, 9), np.linspace(-1, 1, 7)) * reach_deg @ [1, 1j]
        ).ravel()
        self._asked: list[int] = []
        self._probes = self._since_probe = self._thresholds = 0

    def onto_screen(self, places: np.ndarray) -> np.ndarray:
        (x, y) = self._reach
        return places.real.clip(-x, x) + 1j * places.imag.clip(-y, y)

    def _fits(self, places: np.ndarray, slack_deg: float = _SLACK_DEG) -> np.ndarray:
        return (np.abs(places.real) <= self._reach[0] + slack_deg) & (
            np.abs(places.imag) <= self._reach[1] + slack_deg
        )

    def _jumps(self) -> np.ndarray:
        """From the place of viewing to each location, on the screen."""
        return self._posterior.mirrored(_AIMED - self._posterior.locus)

    def untested(self, level: int = 0) -> np.ndarray:
        """The locations within reach that are neither settled nor given up. See ``settled``."""
        jumps = self._jumps()
        possible = reachable(self._reach) & (np.abs(jumps) > NEAR_DEG + 1)
        tries = np.bincount(self._asked, minlength=len(jumps))
        return possible & ~self._posterior.settled(_MARGIN, level) & (tries < _TRIES)

    def _owed(self) -> np.ndarray:
        """Sight is not enough where the field looks healthy: a very bright dot shows through a deep loss."""
        uncleared = self.untested(self._posterior.healthy_level - _CLEARED_DB) & self._looks_healthy()
        urgency = 1 + (len(self._asked) / _URGENT_AFTER) ** 2
        return np.where(self.untested(), urgency, uncleared) * np.where(
            _CENTRAL, _CENTRAL_VALUE, _UNTESTED_VALUE
        )

    def seeks_blind_spot(self) -> bool:
        anatomy = self._posterior.anatomy
        if self._probes >= _MOST_PROBES or not self._fits(self._stands + grid.BLIND_SPOT_DEG[0]).any():
            return False
        if anatomy.sides[blind_spot.OWN] < 0.9:
            return bool(anatomy.sides[blind_spot.OWN] > 1 - _SURE)
        unseen = ~self._posterior.events.answered & (
            anatomy.hidden > 0.3
        )  # in a wider loss it cannot be found
        return anatomy.odds_of_any < _FOUND_ODDS and unseen.sum() < _MOST_HIDDEN

    def plain_contrast(self) -> float:
        """One that this eye sees easily near the centre, if any."""
        posterior, central = self._posterior, np.abs(grid.PLACES) < 5
        needed_db = posterior.scale.needed_db(
            self._contrasts, grid.locations_deg()[central, None], posterior.age
        )
        plain = (needed_db < posterior.quantile_db(0.25)[central, None] - _PLAIN_DB - 3).all(axis=0)
        return self._dimmest(plain)

    def next_move(self, eye: complex, dot: complex, *, may_lead: bool) -> Move:
        """For an eye that views ``eye``, while the dot is at ``dot``."""
        self._since_probe += 1
        due = len(self._asked) >= _FIRST_PROBE and self._since_probe > 1 and self.seeks_blind_spot()
        if due and (probe := self._probe(eye)):
            return probe
        questions, jumps = Questions.about(self._posterior, self._contrasts), self._jumps()
        rate, chance = self._rates(questions)
        # Some dots are at threshold. Misses of brighter ones tell a local loss only once that is known.
        at_threshold = (np.abs(chance - _THRESHOLD_CHANCE) < 0.15) & self._looks_healthy()[:, None]
        if self._thresholds < min((len(self._asked) - 1) / _THRESHOLD_EVERY, _THRESHOLDS):
            rate += rate.max() * at_threshold
        level = rate.argmax(axis=1)
        rate, chance = (each[np.arange(len(level)), level] for each in (rate, chance))
        # A location that few places reach is taken when the chance comes.
        rate = (
            rate
            * (1.5 - 0.5 * self._fits(self._stands[:, None] + jumps).mean(axis=0))
            * (np.abs(jumps) > NEAR_DEG + 1)
        )

        def prospects(eyes: np.ndarray) -> np.ndarray:
            return np.sort(self._fits(eyes[:, None] + jumps, 0) * rate)[:, -3:].mean(axis=1)

        places = self.onto_screen(eye + jumps)
        here, there = prospects(np.array([eye]))[0], prospects(places)
        score = rate * self._rng.lognormal(0, _JITTER, len(rate)) + _FORESIGHT * chance * (there - here)
        allowed = self._fits(eye + jumps) & (np.abs(places - dot) > NEAR_DEG) & (rate > 0)
        score[self._asked[-_RECENT:]] -= rate.max()
        best = int(np.where(allowed, score, -np.inf).argmax())
        stands = prospects(self._stands)
        if not allowed.any() or (may_lead and score[best] < _STUCK * stands.max()):
            good = self._stands[stands >= 0.9 * stands.max()]
            return self._bring_to(complex(good[np.abs(good - eye).argmin()]), eye, dot, questions)
        self._asked.append(best)
        self._thresholds += int(at_threshold[best, level[best]])
        return Move(complex(places[best]), float(self._contrasts[level[best]]))

    def _rates(self, questions: Questions) -> tuple[np.ndarray, np.ndarray]:
        """(52, contrasts) each: what a dot is worth for its time, and the chance that it is answered."""
        fields = self._posterior.fields
        (chance, variance), parting = questions.weigh(fields.marginals), questions.parting(fields)
        for_verdict = _VERDICT_VALUE * min(_SETTLED_ODDS / fields.defect_odds, 1) * parting / parting.max()
        clearing = np.minimum(questions.healthy / _CLEARING, 1) ** 2 * self._telling(questions)
        rate = np.sqrt(variance) + for_verdict + self._owed()[:, None] * clearing
        rate /= 1 + _MISS_COST * (1 - chance)
        return rate, chance

    def _bring_to(self, stand: complex, eye: complex, dot: complex, questions: Questions) -> Move:
        """A jump if the eye will see the dot there, and else a glide."""
        apart = np.abs(self._jumps() - (stand - eye))
        around = self._looks_healthy()[apart < grid.SPACING_DEG]
        if len(around) and around.all() and abs(stand - dot) > NEAR_DEG:
            return Move(stand, self._dimmest(questions.healthy[apart.argmin()] > _PLAIN_CHANCE))
        return Move(stand, float(self._contrasts[0]), leads=True)

    def _dimmest(self, enough: np.ndarray) -> float:
        """Of the contrasts that are bright enough; with none, the brightest."""
        return float(self._contrasts[max(enough.sum() - 1, 0)])

    def _telling(self, questions: Questions) -> np.ndarray:
        """(52, contrasts): the chance that a loss would be missed, where none is expected; else 1."""
        level = self._posterior.healthy_level - _CLEARED_DB
        return np.where(self._looks_healthy()[:, None], 1 - questions.answers[..., level], 1)

    def _looks_healthy(self) -> np.ndarray:
        return self._posterior.quantile_db(0.5) > LEVELS_DB[self._posterior.healthy_level] - _CLEARED_DB / 2

    def _probe(self, eye: complex) -> Move | None:
        """A plain dot where the blind spot most likely is, if that is on the screen."""
        posterior = self._posterior
        # The other side is tried once this one is in doubt, to tell the wrong eye from both.
        sides = posterior.anatomy.sides
        other = (
            sides[blind_spot.OWN] < 0.5
            and 0.25 < sides[blind_spot.OTHER] / (1 - sides[blind_spot.OWN]) < 0.85
        )
        hidden = posterior.anatomy.chance_hidden(blind_spot.OTHER if other else blind_spot.OWN)
        places = eye + posterior.mirrored(blind_spot.CELLS)
        best = int((hidden * self._fits(places, 0)).argmax())
        if hidden[best] < 0.8 * hidden.max() or not self._fits(places[best], 0):
            return None
        point = blind_spot.CELLS[best] + posterior.locus
        around = np.abs(grid.PLACES - point).argsort()[:4]
        needed_db = posterior.scale.needed_db(
            self._contrasts, np.array([point.real, point.imag]), posterior.age
        )
        plain = needed_db < posterior.quantile_db(0.5)[around].mean() - _PLAIN_DB
        self._probes, self._since_probe = self._probes + 1, 0
        return Move(complex(places[best]), self._dimmest(plain))
