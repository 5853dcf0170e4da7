"""``isopter norms``: a laboratory's own scale and limits of normal."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isopter import checks
from isopter.batch.names import distinct
from isopter.batch.run import Outcome, Task, run_batch
from isopter.data.participant import Participant
from isopter.data.recording import Eye, Recording
from isopter.data.visit import Visit
from isopter.errors import InputError
from isopter.field import controls
from isopter.field.anchor import KnownEye
from isopter.field.bayes import verdict
from isopter.field.bayes.estimate import DRAWS
from isopter.field.contrast import check_contrast, contrast_range, with_contrast
from isopter.field.methods import examine
from isopter.field.norms import Norms, load_norms
from isopter.field.paper import rnn
from isopter.field.preparation import prepare
from isopter.field.sensitivity import DEFAULT_AGE_YEARS, Scale, check_age
from isopter.io.output import claim, whole_file
from isopter.io.tables.files import TableLike, table_stem
from isopter.io.tables.humphrey import read_humphrey
from isopter.io.tables.participants import read_participants
from isopter.io.tables.people import Listing
from isopter.io.trackers.recordings import read_recordings
from isopter.threads import one_blas_thread

DEFAULT_NAME = "the laboratory's own controls"
_SUSPECT_SHARE = 0.9  # of a control's posterior, that has a local defect


def write_norms(norms: Norms, path: Path) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(norms.model_dump_json(indent=2) + "\n", encoding="utf-8")


class _Cohort:
    """Gathers what the norms need of each eye, and keeps no recording."""

    def __init__(
        self,
        humphrey: "TableLike | None",
        contrast: float | None,
        model: Path | None,
        warn: Callable[[str], None],
    ) -> None:
        self._visits = None if humphrey is None else read_humphrey(humphrey)
        self._contrast, self._network, self._warn = check_contrast(contrast), rnn.load_model(model), warn
        self._controls: list[controls.Control] = []
        self._known: list[KnownEye] = []

    def add(self, recording: Recording, person: Participant, source: str) -> None:
        prepared, eye = prepare(with_contrast(recording, self._contrast)), recording.eye
        visit = self._humphrey(person, eye)
        age = person.age or (visit.participant.age if visit else None)
        prepared, posterior = examine(prepared, eye, age, Scale())
        if prepared.problem or not posterior:
            return self._warn(f"{source}: left out as unreliable. {prepared.problem}")
        if visit is None or verdict.is_healthy(visit.deviation_db):
            self._controls.append(controls.measure_control(prepared, eye, self._network, age))
            if verdict.local_loss(posterior, posterior.draw(DRAWS).deviation_db).mean() > _SUSPECT_SHARE:
                self._warn(f"{source}: kept as a control, but it shows a local loss. Is this eye healthy?")
        if contrast_range(prepared.trials) is None:
            return self._warn(f"{source}: states no contrast, so it cannot anchor the scale; give `contrast`")
        self._known.append(
            KnownEye(posterior.events, posterior.viewing, eye, age, visit.deviation_db if visit else None)
        )

    def _humphrey(self, person: Participant, eye: Eye | None) -> Visit | None:
        """This eye's Humphrey field: the nearest in time, or without a date the table's last."""
        name = (person.id or "").casefold()
        own = [v for v in self._visits or () if (v.eye, (v.participant.id or "").casefold()) == (eye, name)]
        days = [abs(visit.day - person.date.toordinal()) if person.date else np.nan for visit in own]
        return own[::-1][np.nan_to_num(days[::-1], nan=np.inf).argmin()] if own else None

    def norms(self, name: str) -> Norms:
        known, patients = self._known, sum(eye.deviation_db is not None for eye in self._known)
        if self._visits is not None and not patients:
            raise InputError(
                "no row of `humphrey` has the id and the eye of a reliable recording; "
                "`participants` can give those"
            )
        if ageless := sum(eye.age is None for eye in known):
            self._warn(
                f"{ageless} of {len(known)} eyes have no age, and were taken as {DEFAULT_AGE_YEARS:g}. "
                "Each ten years of error move the scale by 0.6 dB: give `age` or `participants`"
            )
        if len(self._controls) < controls.FEWEST_CONTROLS <= len(known):
            self._warn("there are too few controls for limits of normal, so the shipped ones are kept")
            shipped = load_norms()
            norms = shipped.model_copy(update={"name": f"{name} ({len(known)} eyes), and {shipped.name}"})
        else:
            norms = controls.build_norms(self._controls, name, self._network)
        return controls.anchored(norms, known) if len(known) >= controls.FEWEST_CONTROLS else norms


@one_blas_thread()
def fit_norms(
    recordings: Iterable[Recording],
    *,
    name: str = DEFAULT_NAME,
    age: float | None = None,
    contrast: float | None = None,
    humphrey: "TableLike | None" = None,
    model: str | os.PathLike[str] | None = None,
) -> Norms:
    """Anchor the dB scale, and set each method's limit of normal, from your own eyes.

    An unreliable recording is left out, with a warning.

    Parameters
    ----------
    recordings : iterable of Recording
        Healthy eyes, and any patients' eyes that are in `humphrey`. Three are the least, and 20 are enough.
    name : str
        Stands in every result.
    age : float, optional
        For the recordings whose participant has none.
    contrast : float, optional
        For the trials that state none.
    humphrey : path or table, optional
        Humphrey 24-2 fields in visualFields' layout, matched by the participant's id and the eye.
    model : path, optional
        Your own network, if method rnn will use one.

    Returns
    -------
    Norms
        For ``norms=``. ``model_dump_json()`` gives the text of the file that ``isopter norms`` writes.

    Examples
    --------
    >>> import isopter
    >>> stimulus = isopter.paper_stimulus(conditions=["saccadic"], trials=2, rate_hz=60)
    >>> eyes = [isopter.SimulatedPerson(isopter.scotoma_field(), seed).record(stimulus) for seed in range(3)]
    >>> isopter.fit_norms(eyes, name="our clinic", age=55).name
    'our clinic (3 eyes)'
    """
    age, network = check_age(age), None if model is None else checks.as_path("model", model)
    if not isinstance(recordings, Iterable) or isinstance(recordings, str):
        raise InputError("`recordings` must be a list of recordings; see read_recording")
    cohort = _Cohort(humphrey, contrast, network, partial(warnings.warn, stacklevel=3))
    for index, each in enumerate(recordings):
        recording = checks.instance(f"recordings[{index}]", each, Recording, "see read_recording")
        person = replace(recording.participant, age=recording.participant.age or age)
        cohort.add(recording, person, f"recordings[{index}]")
    return cohort.norms(checks.instance("name", name, str))


@one_blas_thread()
def norms_from_files(
    paths: Sequence[Path],
    out: Path,
    *,
    name: str,
    age: float | None,
    contrast: float | None,
    participants: Path | None,
    humphrey: Path | None,
    model: Path | None,
    overwrite: bool,
    reading: Mapping[str, Any],
    on_done: Callable[[Outcome], None],
    warn: Callable[[str], None],
) -> tuple[Norms, list[Outcome]]:
    """Write norms from the files that can be read and are reliable."""
    age, paths = check_age(age), distinct(paths)
    tables = [each for each in (participants, humphrey, model) if each]
    with claim([out], "norms", paths, overwrite=overwrite, also_reads=tables):
        listings = read_participants(participants, paths) if participants else [Listing()] * len(paths)
        cohort = _Cohort(humphrey, contrast, model, warn)

        def add(path: Path, listing: Listing) -> None:
            for recording in read_recordings(
                path, **{**reading, **({"eye": listing.eye} if listing.eye else {})}
            ):
                person = listing.over(recording.participant)
                person = replace(person, id=person.id or table_stem(path), age=person.age or age)
                cohort.add(recording, person, str(path))

        tasks = [Task(path, partial(add, path, each)) for path, each in zip(paths, listings, strict=True)]
        outcomes = run_batch(tasks, on_done=on_done)
        norms = cohort.norms(name)
        if out.exists() and not overwrite and any(outcome.error for outcome in outcomes):
            raise InputError(f"{out}: left as it was, since an input could not be read")
        write_norms(norms, out)
    return norms, outcomes
