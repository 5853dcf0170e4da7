"""From a recording to a visual field, by any method."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from isopter import __version__, checks
from isopter.data.recording import Eye, Recording, which_eye
from isopter.data.result import Estimate, FieldResult, Location, Method, Quality, TrialQuality
from isopter.errors import InputError
from isopter.field import caveats, grid
from isopter.field.bayes import estimate as bayes
from isopter.field.bayes import verdict
from isopter.field.bayes.conduct import judge_reliability
from isopter.field.bayes.posterior import Posterior, posterior_of
from isopter.field.contrast import check_contrast, contrast_range, with_contrast
from isopter.field.norms import Norms, load_norms
from isopter.field.paper.retinal import field_map
from isopter.field.preparation import Prepared, prepare
from isopter.field.reliability import far_off
from isopter.field.sensitivity import Scale, check_age
from isopter.gaze.clean import Cleaning
from isopter.gaze.measures import tracking_measures
from isopter.gaze.quality import accuracy_deg, easiest
from isopter.gaze.sampling import length
from isopter.threads import one_blas_thread


@one_blas_thread()
def map_field(
    recording: Recording,
    method: Method = "bayes",
    *,
    eye: Eye | None = None,
    age: float | None = None,
    contrast: float | None = None,
    norms: str | Path | Norms | None = None,
    model: str | Path | None = None,
) -> FieldResult:
    """Clean a recording, correct its calibration, judge whether it can be trusted, and estimate the field.

    Parameters
    ----------
    recording : Recording
        From `read_recording`.
    method : {"bayes", "tfce", "rnn"}
        Only the first gives decibels. The others are the paper's.
    eye : {"left", "right"}, optional
        By default the recording's own.
    age : float, optional
        In years; by default the participant's.
    contrast : float, optional
        The dot's Weber contrast, for trials that state none. Without it those give no decibels, and no
        verdict of normal.
    norms : path or Norms, optional
        From ``isopter norms``.
    model : path, optional
        For method rnn, from ``isopter train field``.

    Returns
    -------
    FieldResult
        A recording that cannot be trusted is no error: its `verdict` is unreliable, with a `reason`.

    Examples
    --------
    >>> import isopter
    >>> stimulus = isopter.paper_stimulus(conditions=["saccadic"], rate_hz=60)
    >>> recording = isopter.SimulatedPerson(isopter.scotoma_field("hemifield")).record(stimulus)
    >>> result = isopter.map_field(recording, age=55)
    >>> result.verdict, result.pattern
    ('abnormal', 'hemifield')
    """
    checks.instance("recording", recording, Recording, "see read_recording")
    check_options(method, age=age, contrast=contrast, model=model)
    eye, age, limits = (
        which_eye(eye, recording),
        check_age(age) or recording.participant.age,
        load_norms(norms),
    )
    prepared = prepare(with_contrast(recording, contrast))
    # Every method's result says which eye was open and how well the person did, which the posterior knows.
    prepared, posterior = examine(prepared, eye, age, limits.scale)
    estimate = estimate_field(
        prepared, method, eye=eye, age=age, norms=limits, model=model, posterior=posterior
    )
    quality, contrasts = _quality(prepared.cleanings), contrast_range(prepared.trials)
    locus_deg = _locus_deg(prepared, posterior if method == "bayes" else None)
    if posterior:
        estimate = estimate.model_copy(update={"blind_spot": verdict.blind_spot(posterior)})
        if method != "bayes" and estimate.verdict == "normal" and verdict.clear_defect(posterior):
            estimate = caveats.overlooked(estimate)
    if not prepared.problem:
        estimate = caveats.with_flags(
            estimate,
            eye,
            age,
            limits,
            locus_deg,
            uses_posterior=method == "bayes",
            contrast_unknown=contrasts is None,
        )
    return FieldResult(
        **dict(estimate),
        method=method,
        eye=eye,
        age_years=age,
        participant=replace(recording.participant, age=age),
        setup=recording.setup,
        duration_s=round(sum(cleaning.duration_s for cleaning in prepared.cleanings), 2),
        protocol=_protocol(prepared, contrasts),
        contrast_range=contrasts,
        reliability=judge_reliability(prepared.problem, posterior, quality.data_loss),
        quality=quality,
        calibration=_calibration(prepared, locus_deg),
        tracking=tracking_measures(prepared.trials),
        provenance={
            "isopter": __version__,
            "numpy": np.__version__,
            **recording.provenance,
            "parameters": {"method": method, "eye": eye, "age_years": age} | estimate.parameters,
        },
    )


def examine(
    prepared: Prepared, eye: Eye | None, age: float | None, scale: Scale
) -> tuple[Prepared, Posterior | None]:
    """The posterior, unless the recording is faulty; and the recording, judged again by the blind spot.

    That may show the wrong eye to be open, or explain a large offset as eccentric viewing.
    """
    calibration = prepared.calibration
    if not calibration or prepared.problem != far_off(calibration, prepared.locus_deg):
        return prepared, None
    posterior = posterior_of(prepared, eye, age, scale)
    problem = prepared.problem and far_off(calibration, _locus_deg(prepared, posterior))
    return replace(prepared, problem=problem or verdict.wrong_eye(posterior)), None if problem else posterior


def check_options(
    method: Method,
    *,
    age: float | None = None,
    contrast: float | None = None,
    norms: str | Path | Norms | None = None,
    model: str | Path | None = None,
) -> None:
    """Raise if ``map_field`` would refuse these, whatever the recording."""
    checks.choice("method", method, get_args(Method))
    check_age(age)
    check_contrast(contrast)
    load_norms(norms)
    if model is not None:
        if method != "rnn":
            raise InputError(f"{model}: only method rnn takes a model, and the method is {method}")
        from isopter.field.paper.rnn import load_model

        load_model(checks.as_path("model", model))


def estimate_field(
    prepared: Prepared,
    method: Method,
    *,
    eye: Eye | None = None,
    age: float | None = None,
    norms: Norms | None = None,
    model: str | Path | None = None,
    posterior: Posterior | None = None,
) -> Estimate:
    """Run one method. The paper's are imported only here, since numba and onnxruntime are slow to load."""
    limits = norms or load_norms()
    if prepared.problem:
        return Estimate(
            norms=limits.name,
            verdict="unreliable",
            reason=prepared.problem,
            pattern="other",
            loss_index=None,
            locations=[Location(x_deg=x, y_deg=y) for x, y in grid.locations_deg(eye)],
            map=field_map(np.full(grid.mesh_deg().shape[:2], np.nan)),
        )
    if method == "tfce":
        from isopter.field.paper import tfce

        estimate = tfce.estimate(prepared, eye=eye, norms=limits, age=age)
    elif method == "rnn":
        from isopter.field.paper import rnn

        estimate = rnn.estimate(prepared.trials, eye=eye, norms=limits, model=rnn.load_model(model), age=age)
    else:
        estimate = bayes.estimate(posterior or posterior_of(prepared, eye, age, limits.scale), limits)
    return caveats.within_evidence(estimate, prepared.trials, age, limits.scale)


def _protocol(prepared: Prepared, contrasts: tuple[float, float] | None) -> str:
    conditions = [trial.condition for trial in prepared.trials]
    if not conditions:
        return "no usable trial"
    counts = " and ".join(f"{conditions.count(name)} {name}" for name in dict.fromkeys(conditions))
    trials = f"{counts} trial{'s' * (len(conditions) > 1)}"
    if contrasts is None:
        return f"{trials}, contrast not stated"
    return f"{trials}, contrast {' to '.join(dict.fromkeys(f'{each:.3g}' for each in contrasts))}"


def _quality(cleanings: Sequence[Cleaning]) -> Quality:
    """Of the recording as the tracker gave it. Data loss counts the rejected trials too."""
    trials = [cleaning.trial for cleaning in cleanings if cleaning.trial]
    precisions = [cleaning.precision_deg2 or 0.0 for cleaning in cleanings if cleaning.trial]
    duration_s = sum(cleaning.duration_s for cleaning in cleanings)
    lost_s = sum(cleaning.duration_s * cleaning.data_loss for cleaning in cleanings)
    return Quality(
        accuracy_deg=float(np.mean([accuracy_deg(trial) for trial in easiest(trials)])) if trials else None,
        precision_deg2=float(np.mean(precisions)) if trials else None,
        data_loss=lost_s / duration_s if duration_s else 1.0,
        trials_used=len(trials),
        trials_rejected=len(cleanings) - len(trials),
        trials=[TrialQuality.model_validate(cleaning, from_attributes=True) for cleaning in cleanings],
    )


def _locus_deg(prepared: Prepared, posterior: Posterior | None) -> np.ndarray:
    """Where on the retina the dot is held, as the map has it."""
    if posterior is None:
        return prepared.locus_deg
    return grid.mirror(np.array([posterior.locus.real, posterior.locus.imag]), posterior.eye)


def _calibration(prepared: Prepared, locus_deg: np.ndarray) -> dict[str, Any]:
    calibration = prepared.calibration
    if calibration is None:
        return {"applied": False}
    eccentric = locus_deg.any()
    return {
        "applied": True,
        "offset_deg": ((calibration.offset_deg + calibration.gain * locus_deg).round(2) + 0).tolist(),
        "gain": calibration.gain.round(3).tolist(),
        "slip_deg": round(float(length(calibration.slip_deg).max()), 2),
        "viewing_locus_deg": locus_deg.round(2).tolist() if eccentric else None,
        "note": "The person holds the dot away from the fovea, and that offset was left in."
        if eccentric
        else None,
    }
