"""Build EFNet afresh, or fine-tune it on a laboratory's own images."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from isopter.checks import as_path, choice, whole_number
from isopter.contour.overlap import iou
from isopter.errors import InputError
from isopter.io.output import claim, whole_file, whole_files
from isopter.pupil.detector import PupilDetector
from isopter.pupil.model import (
    CONFIDENCE_FILE,
    FORMAT_VERSION,
    LOCATOR_SIDES_PX,
    NETWORKS,
    QUICK_NETWORKS,
    SHIPPED,
    confidence_path,
    network_path,
    open_model,
    quantised_path,
    stored_networks,
)
from isopter.simulate.eyes.edits import OUTLINE_POINTS
from isopter.training.pupil_confidence import write_confidence
from isopter.training.pupil_fit import Schedule, calibrate_confidence, fit
from isopter.training.pupil_networks import load_weights, new_networks, save_network
from isopter.training.pupil_quantise import write_quantised
from isopter.training.pupil_real import RealFrame, own_frames, public_frames

Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]

_AFRESH = Schedule(steps=23_567, examples=842_500, batch=384, rate=0.01, real_share=0.25, seed=0)
_QUICK = Schedule(steps=30_000, examples=115_000, batch=48, rate=0.01, real_share=0.25, seed=0)
_CALIBRATION = Schedule(steps=12, examples=2000, batch=384, rate=0, real_share=1, seed=0)
_FINE_TUNING = Schedule(steps=250, examples=2500, batch=16, rate=0.003, real_share=0.6, seed=0)
_QUANTISING_EXAMPLES, _JUDGED_EXAMPLES = 200, 8000
_HOLD_OUT_EVERY = 5
_SOUND_IOU = 0.6
_LOCATORS_SHARE = 0.3  # of the steps and examples of fine-tuning
_CHECKPOINT_STEPS = 2000


@dataclass(frozen=True)
class PupilTraining:
    """What `train_pupil` did. The IoUs are means over any held-out images, with a miss as 0."""

    model: Path
    trained_on: int
    held_out: int
    iou_before: float = np.nan
    iou_after: float = np.nan


class _Lesson(NamedTuple):
    names: Sequence[str]  # of the networks that learn
    schedule: Schedule
    frames: Sequence[RealFrame]


def _scores(model: Path, frames: Sequence[RealFrame]) -> tuple[np.ndarray, list[float]]:
    """The model's outlines, and their IoUs with the labels: NaN where there is rightly no pupil."""
    found = PupilDetector(model=model).detect([frame.image for frame in frames]).points(OUTLINE_POINTS)
    scores = [
        iou(frame.outline_px, each, shape=frame.image.shape)
        for frame, each in zip(frames, found, strict=True)
    ]
    return found, [float(score) for score in scores]


def _mean_iou(model: Path, frames: Sequence[RealFrame]) -> float:
    return float(np.mean(np.nan_to_num(_scores(model, frames)[1], nan=1.0)))


def _lessons(
    model: Path, frames: Sequence[RealFrame], names: Sequence[str], schedule: Schedule
) -> list[_Lesson]:
    """For fine-tuning, such that a laboratory's way of marking an edge is not learnt for every real camera.

    Where the model's outline is sound already, the locators keep to it, and the refiners are also shown the
    frame as of other cameras with that outline. The refiners need longer, to tell the cameras apart.
    """
    outlines, scores = _scores(model, frames)
    sound = {
        frame: replace(frame, outline_px=outline)
        for frame, outline, score in zip(frames, outlines, scores, strict=True)
        if score > _SOUND_IOU
    }
    reminders = [replace(frame, own=False, disguised=True) for frame in sound.values()]
    brief = replace(schedule, steps=math.ceil(schedule.steps * _LOCATORS_SHARE))
    brief = replace(brief, examples=max(math.ceil(schedule.examples * _LOCATORS_SHARE), schedule.batch))
    locators = [name for name in names if name in LOCATOR_SIDES_PX]
    lessons = [
        _Lesson(locators, brief, [sound.get(frame, frame) for frame in frames]),
        _Lesson([name for name in names if name not in locators], schedule, [*frames, *reminders]),
    ]
    return [lesson for lesson in lessons if lesson.names]


def _split(frames: list[RealFrame], seed: int) -> tuple[list[RealFrame], list[RealFrame]]:
    """Those to train on, and a fifth to hold out. The two eyes of one image stay together."""
    names = np.random.default_rng(seed).permutation(sorted({frame.name for frame in frames}))
    held = set(names[: round(len(names) / _HOLD_OUT_EVERY)])
    return [frame for frame in frames if frame.name not in held], [
        frame for frame in frames if frame.name in held
    ]


def _networks_from(start: Path | None, names: Sequence[str]) -> nn.ModuleDict:
    networks = new_networks(names)
    if start is not None:
        if open_model(start, threads=1).version != FORMAT_VERSION:
            raise InputError(
                f"{start}: a model of this earlier design still runs, but cannot be trained further; "
                "leave out `start`, and give the images that it was fine-tuned on"
            )
        for name, network in networks.items():
            load_weights(network, network_path(start, name))
    return networks


def _save(networks: nn.ModuleDict, names: Sequence[str], folder: Path) -> None:
    with whole_files():
        for name in names:
            save_network(networks[name], network_path(folder, name))


def train_pupil(
    out: str | Path,
    *,
    images: str | Path | None = None,
    labels: str | Path | None = None,
    real: str | Path | None = None,
    start: str | Path | None = None,
    steps: int | None = None,
    rendered: int | None = None,
    only: str | None = None,
    quick: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = lambda description, total: nullcontext(lambda steps: None),
) -> PupilTraining:
    """Fine-tune the pupil networks on your own images, or train them afresh. Needs the extra ``train``.

    Parameters
    ----------
    out : path
        The folder for the model.
    images : path, optional
        A folder of your own images. A fifth of them are held out, to score the model before and after.
    labels : path, optional
        A folder of masks or of LabelMe files, or a COCO file. By default, the JSON files among the images.
    real : path, optional
        The folder of the public frames that the model card lists, for training afresh.
    start : path, optional
        A model to continue from. With ``images`` the default is the shipped one.
    steps, rendered : int, optional
        How many steps to take, and how many examples to draw.
    only : {"locator", "refiner"}, optional
        Train only the networks that find the pupil, or only those that outline it.
    quick : bool
        Train afresh without the large networks, which takes an hour on one core and needs no GPU.
    seed : int
        Makes the run repeatable.
    overwrite : bool
        Replace a model that is not this command's own result for the same input.
    progress : callable
        Given a description and a total, a context that yields a function to advance by.

    Returns
    -------
    PupilTraining

    Examples
    --------
    >>> train_pupil("my-model", images="hard-frames").iou_after  # doctest: +SKIP
    0.94
    """
    out = as_path("out", out)
    given = {"images": images, "labels": labels, "real": real, "start": start}
    paths = {name: as_path(name, path) for name, path in given.items() if path is not None}
    if "labels" in paths and "images" not in paths:
        raise InputError("labels or masks need `images`")
    if "images" in paths and "real" in paths:
        raise InputError("give `images` to fine-tune, or `real` to train afresh, but not both")
    origin = paths.get("start", SHIPPED if "images" in paths else None)
    schedule = replace(
        _FINE_TUNING if origin else _QUICK if quick else _AFRESH, seed=whole_number("seed", seed, least=0)
    )
    if steps is not None:
        schedule = replace(schedule, steps=whole_number("steps", steps, least=1))
    if rendered is not None:
        schedule = replace(schedule, examples=whole_number("rendered", rendered, least=1))
    schedule = replace(schedule, batch=min(schedule.batch, schedule.examples))
    design = stored_networks(origin) if origin else QUICK_NETWORKS if quick else NETWORKS
    kind = choice("only", only, ("locator", "refiner", None))
    names = [name for name in design if name.startswith(kind or "")]
    written = design if origin else names

    sources = [path for name, path in paths.items() if name != "start"]
    read = [network_path(origin, name) for name in design] if origin else []
    calibrated = "real" in paths and tuple(written) == design
    files = [network_path(out, name) for name in written]
    locators = [name for name in written if name in LOCATOR_SIDES_PX]
    files += [quantised_path(out, name) for name in locators]
    files += [out / CONFIDENCE_FILE] if calibrated or origin else []
    with claim(files, "train pupil", [*sources, f"seed={seed}"], overwrite=overwrite, also_reads=read):
        torch.manual_seed(seed)
        networks = _networks_from(origin, design)
        if "images" in paths:
            frames, held_out = _split(own_frames(paths["images"], paths.get("labels")), seed)
        else:
            public = public_frames(paths["real"]) if "real" in paths else []
            frames, held_out = ([each for each in public if each.held_out == held] for held in (False, True))
        lessons = [_Lesson(names, schedule, frames)]
        if origin and "images" in paths:
            lessons = _lessons(origin, frames, names, schedule)
        with progress("Training", sum(lesson.schedule.steps for lesson in lessons)) as advance:
            for step in chain.from_iterable(fit(networks, *lesson) for lesson in lessons):
                advance(1)
                if step % _CHECKPOINT_STEPS == 0:
                    _save(networks, design, out / "checkpoint")
        if held_out and "real" in paths:
            calibrate_confidence(networks, held_out, replace(_CALIBRATION, seed=seed))
        _save(networks, written, out)
        for name in locators:
            write_quantised(out, name, min(schedule.examples, _QUANTISING_EXAMPLES))
        if calibrated:
            write_confidence(out, held_out, seed, min(schedule.examples, _JUDGED_EXAMPLES))
        elif origin is not None:
            with whole_file(out / CONFIDENCE_FILE) as scratch:
                scratch.write_bytes(confidence_path(origin).read_bytes())
    scores = [_mean_iou(model, held_out) for model in (origin, out)] if held_out and origin else []
    return PupilTraining(out, len(frames), len(held_out), *scores)
