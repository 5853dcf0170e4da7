"""The closed-loop test."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from isopter import checks
from isopter.calibrate.targets import with_stimulus
from isopter.data.recording import Eye, Recording, Trial, which_eye
from isopter.data.result import FieldResult
from isopter.data.screen import Screen
from isopter.errors import InputError
from isopter.field import grid
from isopter.field.bayes import verdict
from isopter.field.bayes.aim import DIMMEST_CONTRAST, Aim
from isopter.field.bayes.conductor import LENGTHS, Conductor
from isopter.field.bayes.plan import unused_label
from isopter.field.bayes.posterior import posterior_of
from isopter.field.methods import map_field
from isopter.field.norms import Norms, load_norms
from isopter.field.preparation import prepare
from isopter.field.sensitivity import check_age
from isopter.gaze.clean import LOWEST_RATE_HZ
from isopter.stimulus import paths
from isopter.threads import one_blas_thread
from isopter.view import View

Protocol = Literal["standard", "thorough"]

_OVERRUN_S = 2.0  # the last jump may take this long


class AdaptiveTest(View):
    """A field test that aims each jump from where the eye is, and from what has been answered so far.

    Show the frames that `next_frames` gives, hand the gaze to `add_gaze`, and go on until `finished`.

    Parameters
    ----------
    eye : {"left", "right"}
        The eye that is open.
    age : float, optional
        In years.
    screen : Screen
    rate_hz : float
        The display's refresh rate. The tracker's may differ.
    max_contrast : float
        The Weber contrast of the screen's white on the background. 25 is a dark background, and 1 mid-grey.
    seed : int
        The same seed and the same gaze give the same frames.
    protocol : {"standard", "thorough"}
        About 85 s, or about 180 s for follow-up. Either goes on for longer while something is in doubt.
    norms : path or Norms, optional
        From ``isopter norms``.
    earlier : Recording, optional
        This test's trials before a pause. Their evidence and their time count.
    calibrated_on_task : bool
        Whether the tracker was calibrated on the dot, so that it cannot show eccentric viewing.

    Examples
    --------
    >>> import isopter
    >>> person = isopter.SimulatedPerson(isopter.scotoma_field("hemifield"), seed=0)
    >>> test = isopter.AdaptiveTest(eye="right", age=55, rate_hz=60)
    >>> while not test.finished:
    ...     frames = test.next_frames()
    ...     test.add_gaze(frames["time_s"], person.watch(frames))
    >>> test.result().pattern
    'hemifield'
    """

    @one_blas_thread()
    def __init__(
        self,
        eye: Eye,
        *,
        age: float | None = None,
        screen: Screen = paths.DEFAULT_SCREEN,
        rate_hz: float = 120.0,
        max_contrast: float = 25.0,
        seed: int = 0,
        protocol: Protocol = "standard",
        norms: str | Path | Norms | None = None,
        earlier: Recording | None = None,
        calibrated_on_task: bool = False,
    ) -> None:
        eyes: tuple[Eye, ...] = get_args(Eye)
        self.eye, self.age = checks.choice("eye", eye, eyes), check_age(age)
        self.screen = checks.instance("screen", screen, Screen)
        self.rate_hz = checks.number("rate_hz", rate_hz, least=LOWEST_RATE_HZ, most=paths.RATE_RANGE_HZ[1])
        self.max_contrast = checks.number("max_contrast", max_contrast, least=5 * DIMMEST_CONTRAST, most=1000)
        self.protocol = checks.choice("protocol", protocol, get_args(Protocol))
        self._norms = load_norms(norms)
        earlier = Recording(()) if earlier is None else checks.instance("earlier", earlier, Recording)
        self._earlier = replace(
            earlier,
            eye=which_eye(eye, earlier),
            calibrated_on_task=bool(calibrated_on_task) or earlier.calibrated_on_task,
        )
        self.age = self.age or earlier.participant.age
        self._label = unused_label("adaptive", [trial.label for trial in earlier.trials])
        earlier_s = float(sum(np.ptp(trial.time_s) for trial in earlier.trials if len(trial.time_s)))
        rng = np.random.default_rng([checks.whole_number("seed", seed, least=0), len(earlier.trials)])
        posterior = posterior_of(prepare(self._earlier), eye, self.age, self._norms.scale)
        aim = Aim(posterior, paths.reach_deg(screen), self.max_contrast, rng)
        self._run = Conductor(posterior, aim, LENGTHS[self.protocol], self.rate_hz, earlier_s, rng)

    @property
    def finished(self) -> bool:
        """Whether the last frames have been given out."""
        return self._run.finished

    @property
    def remaining_s(self) -> float:
        """About how long is left. Once the test goes on to settle a doubt, the most that it may take."""
        (usual_s, most_s), elapsed_s = self._run.lengths, self._run.elapsed_s
        if self._run.finished:
            return 0.0
        return max(usual_s - elapsed_s, 1.0) if elapsed_s < usual_s + _OVERRUN_S else most_s - elapsed_s

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        (usual_s, most_s), elapsed_s = self._run.lengths, self._run.elapsed_s
        return 1.0 if self._run.finished else float(np.interp(elapsed_s, [0, usual_s, most_s], [0, 0.95, 1]))

    @property
    def locations_deg(self) -> np.ndarray:
        """(52, 2), as the person sees them."""
        return grid.locations_deg(self.eye)

    @property
    def deviation_db(self) -> np.ndarray:
        """(52,) a quick estimate of total deviation so far; NaN where untested."""
        posterior = self._run.posterior
        return np.where(posterior.tested, posterior.quantile_db(0.5) - posterior.fields.error_db, np.nan)

    @property
    def doubt(self) -> str | None:
        """A sentence, once the blind spot says that the wrong eye or both are open."""
        return None if self._run.aim.seeks_blind_spot() else verdict.wrong_eye(self._run.posterior)

    def _facts(self) -> dict[str, object]:
        return {
            "eye": self.eye,
            "protocol": self.protocol,
            "elapsed_s": self._run.elapsed_s,
            "finished": self.finished,
        }

    @one_blas_thread()
    def next_frames(self) -> pl.DataFrame:
        """The frames to show next: at most 2 s of them, and mostly far fewer.

        Returns
        -------
        polars.DataFrame
            A stimulus table, whose ``time_s`` runs on through the test.
        """
        if self._run.finished:
            raise InputError("the test has finished, and has no more frames: ask for its result()")
        rows = self._run.advance()
        x_deg, y_deg, contrast = self._run.frames[rows].T.copy()
        count = len(contrast)
        return pl.DataFrame(
            [
                pl.Series("trial", [self._label] * count, pl.String),
                pl.Series("condition", ["saccadic"] * count, pl.String),
                pl.Series("contrast", contrast),
                pl.Series("time_s", np.arange(rows.start, rows.stop) / self.rate_hz),
                pl.Series("target_x_deg", x_deg),
                pl.Series("target_y_deg", y_deg),
            ]
        )

    def add_gaze(self, time_s: ArrayLike, gaze_deg: ArrayLike) -> None:
        """Take the samples that have come since the last call. They may lag the frames a little.

        Parameters
        ----------
        time_s : (n,) array
            On the frames' clock.
        gaze_deg : (n, 2) array
            From the screen's centre, x right and y up; NaN where lost. It may be a few degrees off.
        """
        time_s = checks.array("time_s", time_s, "n")
        if not len(time_s) and not np.size(gaze_deg):
            return
        gaze_deg = checks.array("gaze_deg", gaze_deg, len(time_s), 2)
        if time_s[-1] > self._run.now_s + 5:
            raise InputError(
                f"`time_s` must be in seconds on the frames' clock, which is at {self._run.now_s:.2f}, "
                f"not {time_s[-1]:g}"
            )
        self._run.gaze.add(time_s, gaze_deg)

    def recording(self) -> Recording:
        """The frames so far, joined with the gaze, after any earlier trials.

        Returns
        -------
        Recording
        """
        time_s, gaze_deg = self._run.gaze.as_given()
        shown, joined = self._run.frames, None
        if len(shown):
            frames_s, unknown = np.arange(len(shown)) / self.rate_hz, np.full_like(shown[:, :2], np.nan)
            frames = Trial(self._label, frames_s, shown[:, :2], unknown, shown[:, 2], "saccadic")
            joined = with_stimulus(Trial(self._label, time_s, gaze_deg * np.nan, gaze_deg), frames, 0.0)
        earlier = self._earlier
        participant = replace(earlier.participant, age=self.age)
        setup = replace(earlier.setup, screen=self.screen, protocol=self.protocol)
        trials = (*earlier.trials, joined) if joined else earlier.trials
        return replace(earlier, trials=trials, participant=participant, setup=setup)

    def result(self) -> FieldResult:
        """The field: `map_field` of `recording`. Asked too early, it is unreliable.

        Returns
        -------
        FieldResult
        """
        return map_field(self.recording(), norms=self._norms)
