"""Planning a whole trial ahead: aim each jump where the posterior would learn most.

A trial is planned whole, before it is shown, so the planner cannot know which dots will be seen. It plays
the trial to many fields drawn from the posterior, and keeps track of where each of them is looking.
Positions are complex numbers, x + iy, in degrees, for a right eye.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from isopter import checks
from isopter.data.recording import Eye, Recording, which_eye
from isopter.data.screen import Screen
from isopter.field import grid
from isopter.field.bayes.likelihood import chance_of_seeing, median_latency_s
from isopter.field.bayes.posterior import Posterior, posterior_of
from isopter.field.norms import Norms, load_norms
from isopter.field.preparation import prepare
from isopter.field.sensitivity import check_age, normal_db
from isopter.stimulus import paths
from isopter.threads import one_blas_thread

PLANNED_CONTRASTS = np.array([1.0, 0.45, 0.2, 0.1])  # brightest first; mid-grey leaves room for no more
MAX_TRIAL_S = 600.0

_DRAWS, _VIEWERS = 600, 48
_CANDIDATES = 96
_LEAST_JUMP_DEG = 4.0
_EDGE_DEG = 1.0
_SPEED = 0.5  # of the paper's walk, so that the dot is still near where it was aimed when it is seen
_OPENING_S = 0.9
_DWELL_LATENCIES, _DWELL_S, _DWELL_JITTER_S = 1.5, 0.15, 0.2
_LAPSE = 0.05  # of a person still unknown
_SEARCHES = 0.25  # the chance that someone who misses a dot looks elsewhere before the next
_RESCUE = 1.0  # the value of bringing the dot back to someone who lost it, in typical looks
_JITTER = 0.1  # random spread of the scores, which keeps the path unpredictable
_CELLS_DEG = np.arange(-40.0, 41)


@one_blas_thread()
def plan_trial(
    recording: Recording | None = None,
    seconds: float = paths.TRIAL_S,
    seed: int = 0,
    *,
    screen: Screen = paths.DEFAULT_SCREEN,
    rate_hz: float = paths.PAPER_RATE_HZ,
    eye: Eye | None = None,
    age: float | None = None,
    norms: str | Path | Norms | None = None,
) -> pl.DataFrame:
    """The next trial as a stimulus table, planned from what `recording` shows, or from the prior.

    Use it where gaze is not at hand while the dot is shown. Otherwise `AdaptiveTest` learns much more.

    Parameters
    ----------
    recording : Recording, optional
        The trials so far.
    seconds : float
    seed : int
        The path also depends on the number of trials so far, so one seed serves a whole exam.
    screen : Screen
    rate_hz : float
    eye : {"left", "right"}, optional
        By default the recording's own.
    age : float, optional
        In years; by default the participant's.
    norms : path or Norms, optional
        From ``isopter norms``.

    Returns
    -------
    polars.DataFrame
        For a mid-grey background: its contrasts are 1 or less.

    Examples
    --------
    >>> import isopter
    >>> isopter.plan_trial(seconds=5, rate_hz=60).shape
    (300, 6)
    """
    seconds, rate_hz = checks.number("seconds", seconds), checks.number("rate_hz", rate_hz)
    samples = paths.sample_count(seconds, rate_hz, longest_s=MAX_TRIAL_S)
    reach = paths.reach_deg(checks.instance("screen", screen, Screen))
    recording = Recording(()) if recording is None else checks.instance("recording", recording, Recording)
    age = check_age(age) or recording.participant.age
    eye, done = which_eye(eye, recording), recording.trials
    rng = np.random.default_rng([checks.whole_number("seed", seed, least=0), len(done)])
    posterior = posterior_of(prepare(recording), eye, age, load_norms(norms).scale)
    path, contrast = _plan_path(posterior, rng, samples, rate_hz, reach)
    label = unused_label("planned", [trial.label for trial in done])
    return paths.trial_table(label, "saccadic", contrast, grid.mirror(path, eye), rate_hz)


def unused_label(stem: str, labels: Collection[str]) -> str:
    """For the trial after those with these labels."""
    return next(label for n in count(len(labels) + 1) if (label := f"{stem}-{n}") not in labels)


@dataclass(eq=False)
class _Questions:
    """What showing each contrast at each location would teach, given the questions already planned.

    Answers and deviations are treated as jointly Gaussian, so that the value of a question does not
    depend on the answers to earlier ones.
    """

    seen: np.ndarray  # (draws, 52, contrasts), the chance of an answer
    with_field: np.ndarray  # covariance of the 52 deviations with the answers
    with_answers: np.ndarray
    noise: np.ndarray

    @classmethod
    def about(cls, posterior: Posterior) -> "_Questions":
        locations, draws = grid.locations_deg()[:, None], posterior.draw(_DRAWS)
        deviation_db = draws.deviation_db
        level_db = (deviation_db + draws.error_db[:, None])[..., None]
        margin_db = level_db - posterior.scale.needed_db(PLANNED_CONTRASTS, locations, posterior.age)
        sensitivity_db = deviation_db[..., None] + normal_db(locations, posterior.age)
        seen = (1 - _LAPSE) * chance_of_seeing(posterior.person, margin_db, sensitivity_db).astype(np.float32)
        answers = seen.reshape(len(seen), -1)
        noise = (answers * (1 - answers)).mean(axis=0) + _LAPSE
        answers = (answers - answers.mean(axis=0)) / len(seen) ** 0.5
        # Dividing by the root of the SD turns a fall in variance into a fall in absolute error.
        field = (deviation_db - deviation_db.mean(axis=0)) / (
            len(seen) * (deviation_db.std(axis=0) + 1)
        ) ** 0.5
        return cls(seen, field.T.astype(np.float32) @ answers, answers.T @ answers, noise)

    def value(self) -> np.ndarray:
        """(52, contrasts)"""
        explained = (self.with_field**2).sum(axis=0) / (self.with_answers.diagonal() + self.noise)
        return explained.reshape(self.seen.shape[1:])

    def ask(self, location: int, level: int, chance: float) -> None:
        """Count a question as asked, with the ``chance`` that the eye is where the plan needs it."""
        question = location * len(PLANNED_CONTRASTS) + level
        row = self.with_answers[question].copy()
        gain = chance * row / (row[question] + self.noise[question])
        self.with_field -= np.outer(self.with_field[:, question], gain)
        self.with_answers -= np.outer(row, gain)


@cache
def _cells(eye_known: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each 1° cell of the retina: its location, how well it tests that, and if it sees at all."""
    points = grid.mesh_deg(_CELLS_DEG, _CELLS_DEG).reshape(-1, 2)
    squared = grid.squared_distances(points, grid.locations_deg())
    sighted = grid.blind_spot_distance(points, "right" if eye_known else None) > 1.3
    fit = np.exp(-squared.min(axis=1) / (2 * 3.5**2)) * (np.hypot(*points.T) > _LEAST_JUMP_DEG - 0.5)
    return squared.argmin(axis=1), fit * sighted, sighted


def _cell(retinal: np.ndarray) -> np.ndarray:
    column, row = (
        np.clip(part - _CELLS_DEG[0] + 0.5, 0, len(_CELLS_DEG) - 1) for part in (retinal.real, retinal.imag)
    )
    return row.astype(int) * len(_CELLS_DEG) + column.astype(int)


def _weigh(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum over viewers of (places, viewers, contrasts) values, with (places, viewers) weights."""
    return (weights[:, None].astype(values.dtype) @ values)[:, 0]


def _plan_path(
    posterior: Posterior, rng: np.random.Generator, samples: int, rate_hz: float, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(samples, 2) positions and (samples,) contrasts."""
    questions = _Questions.about(posterior)
    nearest, fit, sighted = _cells(posterior.eye is not None)
    seen = questions.seen[np.linspace(0, len(questions.seen) - 1, _VIEWERS).astype(int)]
    seen, own_rows = seen.reshape(-1, len(PLANNED_CONTRASTS)), len(grid.PLACES) * np.arange(_VIEWERS)
    inner = reach - _EDGE_DEG
    walk = _SPEED * np.column_stack([paths.wander(rng, samples, rate_hz, axis) for axis in range(2)])
    path, contrast = np.empty((samples, 2)), np.empty(samples)

    def anywhere(places: int) -> np.ndarray:
        return (rng.uniform(-1, 1, (places, 2)) * inner) @ [1, 1j]

    def show(start: int, place: complex, level: int, seconds: float) -> int:
        stop = min(start + round(seconds * rate_hz), samples)
        path[start:stop] = paths.reflect(walk[start:stop] - walk[start] + [place.real, place.imag], reach)
        contrast[start:stop] = PLANNED_CONTRASTS[level]
        return stop

    now = show(0, 0j, 0, _OPENING_S)
    gaze, lost = np.full(_VIEWERS, complex(*path[now - 1])), np.zeros(_VIEWERS, dtype=bool)
    while now < samples:
        dot = complex(*path[now - 1])
        # Aim at the locations from the dot, near those who lost it, and anywhere.
        aimed = dot + grid.PLACES + rng.normal(0, 0.7, (len(grid.PLACES), 2)) @ [1, 1j]
        rescues = rng.permutation(gaze[lost])[:12]
        places = np.concatenate([aimed, rescues + rng.normal(0, 3, (len(rescues), 2)) @ [1, 1j]])
        places = np.concatenate([places, anywhere(_CANDIDATES - len(places))])
        places = np.clip(places.real, -inner[0], inner[0]) + 1j * np.clip(places.imag, -inner[1], inner[1])

        cell = _cell(places[:, None] - gaze)  # (places, viewers)
        learnt = questions.value()
        tested, sees = nearest.take(cell), sighted.take(cell)
        answers = seen.take(own_rows + tested, axis=0)  # (places, viewers, contrasts), unless in a blind spot
        value = _weigh(fit.take(cell), learnt.take(tested, axis=0)) / learnt.max(axis=1).mean()
        value += _RESCUE * _weigh(sees & lost, answers)
        # A dot that may be near threshold needs longer for its answer.
        margin_db = 12 * (_weigh(sees, answers) / _VIEWERS - 0.3)
        latency_s = median_latency_s(posterior.person, (places - dot)[:, None], margin_db)
        dwell_s = _DWELL_LATENCIES * latency_s + _DWELL_S
        score = value / dwell_s * rng.lognormal(0, _JITTER, value.shape)
        score[np.abs(places - dot) < _LEAST_JUMP_DEG] = -1
        best, level = map(int, np.unravel_index(score.argmax(), score.shape))

        asked = np.bincount(tested[best], fit[cell[best]]) / _VIEWERS
        for location in np.flatnonzero(asked > 0.1):
            questions.ask(int(location), level, float(asked[location]))
        now = show(now, places[best], level, dwell_s[best, level] + rng.uniform(0, _DWELL_JITTER_S))
        lost = rng.random(_VIEWERS) > answers[best, :, level] * sees[best]
        gaze = np.where(rng.random(_VIEWERS) < _SEARCHES, anywhere(_VIEWERS) / 2, gaze)
        gaze = np.where(lost, gaze, complex(*path[now - 1]))
    return path, contrast
