"""How likely each event is, given the sensitivity where the dot lay. Equation numbers are the manual's."""

from dataclasses import dataclass

import numpy as np

from isopter.field.bayes.events import KINDS, Events
from isopter.field.bayes.responses import Person, Responses

_SLOPE_RANGE_DB = (17.0, 33.0)  # of sensitivity; the curve flattens no further below it (Henson et al. 2000)
_USUAL_DB = np.array(30.0)  # a healthy sensitivity
_AIM_FLOOR_DEG = 7.0  # scatter grows as if the distance were this much longer
_SHORT_GAIN, _SHORT_SD = 0.6, 0.2
_IMPATIENCE_S = 0.08  # the time over which search sets in
_PLACE_SPREAD = 0.12  # of log latency between places, beyond (2); assumed, and the same for every event
_STEADY_DEG, _STRAY_DEG = 1.3, 0.7  # gaze that slides further than the first may not show an answer
_LEAST_SPREAD, _MOMENT_S = 0.04, 0.02
# Search steps from where the eye is, returns to the centre, or goes anywhere on the screen.
_STEP_DEG, _HOMING, _HOME_DEG, _SMALLEST_SCREEN_DEG2 = 5.0, 0.15, 2.5, 200.0


def _logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _wavering_db(person: Person, sensitivity_db: np.ndarray) -> np.ndarray:
    """The logistic scale by which sensitivity varies from moment to moment."""
    return person.slope_db / 1.7 * np.exp(person.slope_growth * (30 - sensitivity_db.clip(*_SLOPE_RANGE_DB)))


def chance_of_seeing(person: Person, margin_db: np.ndarray, sensitivity_db: np.ndarray) -> np.ndarray:
    """The frequency-of-seeing curve (1)."""
    return _logistic(margin_db / _wavering_db(person, sensitivity_db))


def median_latency_s(
    person: Person, retinal: np.ndarray, margin_db: np.ndarray, sensitivity_db: np.ndarray = _USUAL_DB
) -> np.ndarray:
    """After a jump to a complex position on the retina (2).

    The delay follows the margin of the moment, whose median is taken over the moments of seeing.
    """
    scale_db = _wavering_db(person, sensitivity_db)
    felt_db = scale_db * np.log(2 + np.exp(np.minimum(margin_db / scale_db, 60)))
    eccentricity_deg = np.abs(retinal)
    downward = person.downward_delay * np.maximum(-retinal.imag, 0) / (eccentricity_deg + 1e-6)
    dim = person.dim_delay * np.exp(-felt_db / person.dim_db)
    return person.latency_s * (1 + person.latency_per_deg * eccentricity_deg + downward + dim)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """What the events' likelihoods do not owe to the field or the person, as (events, 1) columns."""

    responses: Responses
    retinal: np.ndarray
    waited_s: np.ndarray
    moved_s: np.ndarray
    lost_s: np.ndarray
    moved: np.ndarray
    distance_deg: np.ndarray
    along_deg: np.ndarray  # the saccade, towards the dot
    across_deg: np.ndarray
    stepped: np.ndarray  # the density of its landing, were it a search from where the eye was
    roamed: np.ndarray  # or one for any place on the screen
    idle_odds: np.ndarray
    latency_share: np.ndarray
    extra_spread: np.ndarray

    @classmethod
    def of(cls, events: Events, responses: Responses) -> "Likelihood":
        distance = np.maximum(np.abs(events.needed), 1e-6)
        landing = events.saccade * np.conj(events.needed) / distance
        stepping = np.exp(-np.abs(events.saccade) / _STEP_DEG) / _STEP_DEG**2
        homing = np.exp(-0.5 * np.abs((events.gaze + events.saccade) / _HOME_DEG) ** 2) / _HOME_DEG**2
        dots = np.r_[0, events.gaze + events.needed]
        screen_deg2 = max(0.8 * np.ptp(dots.real) * np.ptp(dots.imag), _SMALLEST_SCREEN_DEG2)
        kinds = np.array([list(dict(responses.kinds[name]).values()) for name in KINDS])
        idle_odds, latency_share, extra_spread = kinds[events.kind].T
        columns = (
            events.waited_s,
            events.moved_s,
            events.lost_s,
            events.saccade != 0,
            distance,
            landing.real,
            landing.imag,
            stepping / (2 * np.pi),
            _HOMING * homing / (2 * np.pi) + (1 - _HOMING) / screen_deg2,
            idle_odds + (np.maximum(events.stray_deg - _STEADY_DEG, 0) / _STRAY_DEG) ** 2,
            latency_share,
            extra_spread,
        )
        retinal = events.retinal.astype(np.complex64)[:, None]
        return cls(responses, retinal, *(column.astype(np.float32)[:, None] for column in columns))

    def unseen_and_seen(
        self, person: Person, margin_db: np.ndarray, sensitivity_db: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood if the dot could not be seen (5), and if an attentive person had these margins (7).

        They are (events, 1) and (events, margins), after any leading axes that ``person`` has.
        """
        shared, aimed = self.responses, self.moved * self._aim(person)
        searches, search_hz = self._search(person)
        searched = (self.stepped + person.roaming_odds * self.roamed) / (1 + person.roaming_odds)

        def no_answer(share: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
            """That no other saccade has come yet, and then the density of this one as another."""
            other = searched * (shared.restless_hz + share * search_hz)
            return np.exp(-np.minimum(share * searches + shared.restless_hz * self.waited_s, 20)), np.where(
                self.moved, other, 1
            )

        calm, other = no_answer(1.0)
        unseen = calm * np.exp(-person.guess_hz * self.waited_s) * (other + aimed * person.guess_hz)
        calm, other = no_answer(person.persisting_odds / (1 + person.persisting_odds))

        def answer(median_s: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
            """For a log-logistic latency (6)."""
            log_median = np.log(self.latency_share * median_s)
            early, late = (
                _logistic((log_median - np.log(s)) / spread) for s in (self.waited_s, self.moved_s)
            )
            return early * (calm * other) + (early - late) * (calm * aimed / (self.moved_s - self.waited_s))

        timely = answer(
            median_latency_s(person, self.retinal, margin_db, sensitivity_db),
            np.sqrt(person.latency_spread**2 + self.extra_spread**2 + _PLACE_SPREAD**2),
        )
        late = answer(shared.late_factor * person.latency_s, np.hypot(shared.late_spread, self.extra_spread))
        late_odds = shared.late_share + person.lapse_odds  # a lapse that ends in time only delays the answer
        seen = (timely + late_odds * late) / (1 + late_odds)
        heeded = chance_of_seeing(person, margin_db, sensitivity_db) / (1 + person.idleness * self.idle_odds)
        return unseen, unseen + heeded * (seen - unseen)

    def _search(self, person: Person) -> tuple[np.ndarray, np.ndarray]:
        """The hazard of a search, summed over the wait and at its end (4)."""
        lost_s, spread = self.lost_s + self.waited_s, np.hypot(person.patience_spread, _LEAST_SPREAD)

        def summed(time_s: np.ndarray) -> np.ndarray:
            to_come = _logistic(np.log(person.patience_s / (time_s + 1e-3)) / spread)
            steady = (
                person.search_hz
                * _IMPATIENCE_S
                * np.logaddexp(0, (time_s - person.patience_s) / _IMPATIENCE_S)
            )
            return steady - np.log1p(person.first_look_odds * to_come)

        end, later = summed(lost_s), summed(lost_s + _MOMENT_S)
        return end - summed(self.lost_s), np.maximum(later - end, 0) / _MOMENT_S

    def _aim(self, person: Person) -> np.ndarray:
        """The density of each landing, were it aimed at the dot: a Student's t (3)."""
        scatter_deg = person.aim_scatter * (self.distance_deg + _AIM_FLOOR_DEG)
        across = (self.across_deg / (0.8 * scatter_deg)) ** 2

        def density(gain: np.ndarray | float, sd_deg: np.ndarray) -> np.ndarray:
            along = ((self.along_deg - gain * self.distance_deg) / sd_deg) ** 2
            return (1 + (along + across) / 5) ** -3.5 / (2 * np.pi * sd_deg * 0.8 * scatter_deg)

        short = density(_SHORT_GAIN, scatter_deg + _SHORT_SD * self.distance_deg)
        return (density(person.aim_gain, scatter_deg) + person.short_odds * short) / (1 + person.short_odds)
