"""The posterior over field, person, lapses and blind spot, by passing messages between them.

An event takes its level from one of the locations around it. Each round, every part is brought up to date
from what all the other parts say.
"""

from dataclasses import dataclass, replace

import numpy as np

from isopter.data.recording import Eye
from isopter.field import grid
from isopter.field.bayes.blind_spot import Anatomy, Overlaps, Viewing, weigh_anatomy
from isopter.field.bayes.events import JUMP, Events, find_events
from isopter.field.bayes.fields import LEVELS_DB, Draws, Fields
from isopter.field.bayes.likelihood import Likelihood, chance_of_seeing
from isopter.field.bayes.person import Levels, first_guess, lapse_chances, step_person
from isopter.field.bayes.prior import Prior, load_prior
from isopter.field.bayes.responses import Person, Responses, load_responses
from isopter.field.preparation import Prepared
from isopter.field.sensitivity import Scale, normal_db

LOST_DB = -10.0
ROUNDS = 5
_FEW_MISSES, _MANY_LAPSES = 0.75, 0.4  # a share of events answered; odds
# An unstated contrast is taken to lie anywhere around the paper's two.
UNKNOWN_CONTRAST, UNKNOWN_SD_DB = 0.45, 4.0

_NEIGHBOURS, _SHARPNESS = 4, 2.0
_FAR = ((LEVELS_DB > -30) & (LEVELS_DB < 4)).astype(np.float32)  # the level far outside the grid
_FAR /= _FAR.sum()
_RADII_DEG = np.abs(grid.PLACES)
_OUTER = _RADII_DEG > 14
_CLEARANCE_DEG, _PASSED_OVER = 2.0, np.log(0.05 + 1 / (1 + np.exp((LEVELS_DB - LOST_DB) / 3)))
# Every second level is enough for fitting the person.
_EVERY_SECOND = np.maximum(1 - np.abs(LEVELS_DB[:, None] - LEVELS_DB[::2]) / 2, 0)
_SEEN_ODDS, _MISSED_ODDS = 5.0, 2.5
_ON_THE_SPOT = 0.75  # a share of an event, as of a dot within about 2° of the location
_GUESS = 0.02  # the chance that an unseen dot is answered
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class _Sites:
    """Where each event lies on the grid."""

    neighbours: np.ndarray  # (events, _NEIGHBOURS) locations
    shares: np.ndarray  # the chance that the event has each one's level; the rest is _FAR's
    needed_db: np.ndarray  # (events, 1), the level at which its dot is at threshold
    normal_db: np.ndarray  # (events, 1)


class Posterior:
    """What is known of one eye. Positions are mirrored as for a right eye; an unknown eye is taken as one."""

    fields: Fields
    _lost_share: float  # of the outer field
    _sites: _Sites
    _messages: np.ndarray  # (events, neighbours, levels)

    def __init__(
        self,
        eye: Eye | None,
        age: float | None,
        scale: Scale,
        viewing: Viewing = Viewing(),  # noqa: B008 (frozen)
        *,
        prior: Prior | None = None,
        responses: Responses | None = None,
    ) -> None:
        self.eye, self.age, self.scale, self.viewing = eye, age, scale, viewing
        self.prior, self.responses = prior or load_prior(), responses or load_responses()
        self.events, self.locus = Events.joined([]), 0j
        self.log_person = self.responses.log_prior()[0]
        # For each event, the chances that it fell in a lapse, and that its dot was visible.
        self.lapsed = self.visible = np.empty(0)
        self.score = 0.0  # the log of how well the person, and each event from the others, are predicted
        self._overlaps = Overlaps.of(self.events.retinal, self.events.wander_deg)
        self._lapsing = self._hidden = np.empty(0)  # chances for each event, judged by the others
        self._restart()
        self.anatomy = self._weigh_anatomy(np.empty(0), np.empty(0))

    @property
    def person(self) -> Person:
        return Person(*np.exp(self.log_person).astype(np.float32))

    def mirrored(self, positions: np.ndarray) -> np.ndarray:
        """Complex positions between what this eye sees and a right eye's orientation, either way."""
        return -np.conj(positions) if self.eye == "left" else positions

    def add(self, events: Events) -> None:
        """Take in later events. ``update`` then brings the posterior up to date."""
        self.events = Events.joined([self.events, events])
        self._overlaps = self._overlaps.then(Overlaps.of(self.mirrored(events.retinal), events.wander_deg))
        self._lapsing = np.r_[self._lapsing, np.full(len(events), self.lapse_rate)]
        self._hidden = np.r_[self._hidden, np.zeros(len(events))]
        later = self._place(events)
        self._sites = _Sites(
            *map(np.concatenate, zip(vars(self._sites).values(), vars(later).values(), strict=True))
        )
        self._messages = np.concatenate(
            [self._messages, np.ones((*later.shares.shape, len(LEVELS_DB)), np.float32)]
        )

    @property
    def lapse_rate(self) -> float:
        return float(self.person.lapse_odds / (1 + self.person.lapse_odds))

    @property
    def healthy_level(self) -> int:
        """The place in LEVELS_DB of a location with no loss."""
        return int(np.abs(LEVELS_DB - self.fields.error_db + 1).argmin())

    @property
    def tested(self) -> np.ndarray:
        """(52,) whether a location is settled, or a jump to it was answered, however late or roughly."""
        sites, answered = self._sites, self.events.answered & (self.events.kind == JUMP)
        on_the_spot = sites.neighbours[answered[:, None] & (sites.shares > _ON_THE_SPOT)]
        return self.settled() | np.isin(np.arange(len(_OUTER)), on_the_spot)

    def settled(self, margin: float = 1.0, level: int = 0) -> np.ndarray:
        """(52,) whether a location's own events show that it sees, or else bear out that it does not.

        That takes ``margin`` times the usual odds, and to see is to be above that place in LEVELS_DB.
        """
        blind = self.log_likelihood[:, 0]
        seen, missed = (
            self.log_likelihood.max(axis=1) - self.log_likelihood[:, level],
            blind - self.log_likelihood[:, self.healthy_level],
        )
        low = self.quantile_db(0.5) < LEVELS_DB[self.healthy_level] + LOST_DB / 2
        return (seen > np.log(margin * _SEEN_ODDS)) | ((missed > np.log(margin * _MISSED_ODDS)) & low)

    def quantile_db(self, share: float) -> np.ndarray:
        """Of each location's level."""
        return LEVELS_DB[(self.fields.marginals.cumsum(axis=1) < share).sum(axis=1)]

    def chance_of_answer(self, needed_db: np.ndarray, normal_db: np.ndarray) -> np.ndarray:
        """(..., levels), for (..., 1) dots: the level that each needs, and its place's normal value."""
        seen = chance_of_seeing(
            self.person, LEVELS_DB - needed_db, LEVELS_DB - self.fields.error_db + normal_db
        )
        return _GUESS + (1 - _GUESS) * (1 - self.lapse_rate) * seen

    def if_healthy(self) -> Fields:
        """The fields, had the same jumps been answered as often as a healthy eye answers them."""
        sites = self._sites
        answers = self.chance_of_answer(sites.needed_db, sites.normal_db)[:, None]
        usual = answers[..., [self.healthy_level]]
        shares = sites.shares * (self.events.kind == JUMP)[:, None]
        chance = usual + shares[..., None] * (answers - usual)
        logs = usual * np.log(chance) + (1 - usual) * np.log1p(-chance)
        return Fields.given(self._by_location(logs), self.prior, self.scale.sd_db)

    def draw(self, count: int, depth_sd: float = 0.0) -> Draws:
        """Fields, floored at a sensitivity of 0 dB. The same posterior always gives the same."""
        draws = self.fields.draw(np.random.default_rng(0), count, depth_sd)
        floor_db = -normal_db(grid.locations_deg(), self.age)
        return replace(draws, deviation_db=np.maximum(draws.deviation_db, floor_db))

    def update(self, *, fit_person: bool = True) -> None:
        """One round. Where and how the person looks is learnt only with ``fit_person``."""
        if not len(self.events):
            return
        if fit_person and abs(self.anatomy.locus - self.locus) > 1:
            self.locus = self.anatomy.locus
            self._restart()
        # A field that has not yet heard of its misses would leave them all to the blind spot.
        if not self.log_likelihood.any():
            if not self.locus:
                self._hidden = self._weigh_anatomy(*np.ones((2, len(self.events)))).hidden
            self._round(fit_person=False, fit_anatomy=False)
        self._round(fit_person=fit_person, fit_anatomy=True)

    def _round(self, *, fit_person: bool, fit_anatomy: bool) -> None:
        sites, likelihood = self._sites, Likelihood.of(self.events, self.responses)
        # What the other events say of each neighbour's level, and so of this event's.
        around = self.fields.marginals[sites.neighbours] / self._messages
        around *= (sites.shares / around.sum(axis=-1))[..., None]
        expected = around.sum(axis=1) + (1 - sites.shares.sum(axis=1, keepdims=True)) * _FAR
        margin_db, sensitivity_db = (
            LEVELS_DB - sites.needed_db,
            LEVELS_DB - self.fields.error_db + sites.normal_db,
        )
        if fit_person:
            levels = Levels(margin_db[:, ::2], sensitivity_db[:, ::2], expected @ _EVERY_SECOND)
            self.log_person, _ = step_person(likelihood, self.log_person, levels, self._lapsing, self._hidden)
        unseen, table = likelihood.unseen_and_seen(self.person, margin_db, sensitivity_db)
        table = np.maximum(table / np.maximum(unseen, _TINY), 1e-3)  # from here on, unseen is 1
        seen = np.vecdot(expected, table).astype(float)

        attentive = self._hidden + (1 - self._hidden) * seen
        self._lapsing = lapse_chances(self.events.start_s, attentive, self.lapse_rate, self.responses.lapse_s)
        if fit_anatomy:
            healthy = table[:, self.healthy_level]
            self.anatomy = self._weigh_anatomy(
                *(1 / (self._lapsing + (1 - self._lapsing) * each) for each in (seen, healthy))
            )
            self._hidden = self.anatomy.hidden

        looking = (1 - self._lapsing) * (1 - self._hidden)
        whole = 1 - looking + looking * seen
        seeing = chance_of_seeing(self.person, margin_db, sensitivity_db)
        self.visible = (1 - self._hidden) * np.vecdot(expected, seeing)
        self.lapsed = self._lapsing / whole
        mean, sd = self.responses.log_prior()
        self.score = float(
            np.log(whole * unseen[:, 0] + _TINY).sum() - (((self.log_person - mean) / sd) ** 2).sum() / 2
        )
        share = (looking / whole).astype(np.float32)[:, None]
        rest = np.maximum(1 - share * np.vecdot(around, table[:, None]), 1e-4)
        self._messages = rest[..., None] + (share * sites.shares)[..., None] * table[:, None]
        self.log_likelihood = self._by_location(np.log(self._messages))
        # One who looks past the dot does not see it with what lies between.
        self.log_likelihood[abs(self.locus) - _CLEARANCE_DEG > _RADII_DEG] += _PASSED_OVER
        self.fields = Fields.given(self.log_likelihood, self.prior, self.scale.sd_db)

    def _by_location(self, logs: np.ndarray) -> np.ndarray:
        """(52, levels) sums of (events, neighbours, levels)."""
        at = self._sites.neighbours.ravel() == np.arange(len(_OUTER))[:, None]
        return at.astype(np.float32) @ logs.reshape(-1, len(LEVELS_DB))

    def _restart(self) -> None:
        """Forget what the events have said of the field, as their places on it have changed."""
        self._sites = self._place(self.events)
        self._messages = np.ones((*self._sites.shares.shape, len(LEVELS_DB)), np.float32)
        self.log_likelihood = np.zeros((len(_OUTER), len(LEVELS_DB)), np.float32)
        self.fields = Fields.given(self.log_likelihood, self.prior, self.scale.sd_db)

    def _place(self, events: Events) -> _Sites:
        points = self.mirrored(events.retinal) + self.locus
        points_deg = np.column_stack([points.real, points.imag])
        weights = grid.interpolation_weights(points_deg, _SHARPNESS)
        neighbours = np.argsort(-weights, axis=1)[:, :_NEIGHBOURS]
        squared = grid.squared_distances(points_deg, grid.HUMPHREY_DEG).min(axis=1, keepdims=True)
        shares = np.take_along_axis(weights, neighbours, axis=1) * np.exp(
            -(np.minimum(squared / grid.SPACING_DEG**2, 4) ** 2)
        )
        contrast = np.nan_to_num(events.contrast, nan=UNKNOWN_CONTRAST)
        columns = self.scale.needed_db(contrast, points_deg, self.age), normal_db(points_deg, self.age)
        return _Sites(
            neighbours, shares.astype(np.float32), *(each.astype(np.float32)[:, None] for each in columns)
        )

    def _weigh_anatomy(self, over_field: np.ndarray, over_healthy: np.ndarray) -> Anatomy:
        if not self.locus:  # a map that was moved to fit a wide loss would hide how wide it is
            lost = self.fields.marginals[_OUTER][:, self.fields.shift_db + LOST_DB > LEVELS_DB].sum(axis=1)
            self._lost_share = float((lost > 0.5).mean())
        viewing = replace(self.viewing, offset=complex(self.mirrored(np.array(self.viewing.offset))))
        return weigh_anatomy(
            self._overlaps,
            over_field,
            over_healthy,
            self._lost_share,
            viewing,
            eye_known=bool(self.eye),
        )


def posterior_of(prepared: Prepared, eye: Eye | None, age: float | None, scale: Scale) -> Posterior:
    """The posterior after a prepared recording."""
    events = find_events(
        [replace(trial, gaze_deg=trial.gaze_deg + prepared.locus_deg) for trial in prepared.trials]
    )
    offset_deg = (
        prepared.calibration.offset_deg / prepared.calibration.gain if prepared.calibration else (0, 0)
    )
    return infer(
        events,
        eye,
        age,
        scale,
        Viewing(complex(*offset_deg), prepared.calibrated_on_task, bool(prepared.locus_deg.any())),
    )


def infer(events: Events, eye: Eye | None, age: float | None, scale: Scale, viewing: Viewing) -> Posterior:
    """The posterior after all of a recording's events; with none, the prior."""
    if np.isnan(events.contrast).any():
        scale = replace(scale, sd_db=float(np.hypot(scale.sd_db, UNKNOWN_SD_DB)))
    # Many misses mean a damaged field or a person who lapses, and the rounds stay with whichever they begin
    # with. So both are tried, and the one that better predicts each event from the others is kept.
    posteriors = []
    for lapse_odds in (
        (None, _MANY_LAPSES) if len(events) and events.answered.mean() < _FEW_MISSES else (None,)
    ):
        posteriors.append(Posterior(eye, age, scale, viewing))
        posteriors[-1].log_person = first_guess(events, posteriors[-1].responses, lapse_odds)
        posteriors[-1].add(events)
        _settle(posteriors[-1])
    return max(posteriors, key=lambda posterior: posterior.score)


def _settle(posterior: Posterior) -> None:
    # The field speaks first. Fitted to a field still thought healthy, a blind person would seem merely slow.
    posterior.update(fit_person=False)
    rounds = 0
    for _ in range(2 * ROUNDS):
        locus = posterior.locus
        posterior.update()
        rounds = rounds + 1 if posterior.locus == locus else 1
        if rounds >= ROUNDS:
            break
