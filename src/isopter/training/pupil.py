"""Train EFNet on rendered eyes, or fine-tune it on a laboratory's own images."""

import io
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn

from isopter.errors import InputError
from isopter.io.output import refuse_overwrite, whole_file
from isopter.pupil import overview, rays
from isopter.pupil.model import FORMAT_VERSION, SHIPPED, VERSION_KEY, network_path, open_network
from isopter.training.muon import Optimiser
from isopter.training.pupil_examples import Examples, labelled_examples, rendered_examples
from isopter.training.pupil_locator import locator_loss
from isopter.training.pupil_networks import Locator, Refiner
from isopter.training.pupil_refiner import RefinerLoss

_RENDERED = 80_000
_STEPS = {"locator": 20_000, "refiner": 28_000}
_FINE_TUNING_RENDERED = 2000
_FINE_TUNING_STEPS = 400
_RATE = 0.012
_FINE_TUNING_RATE = 0.002
_CHECKPOINT_STEPS = 500
_BATCH = {"locator": 48, "refiner": 96}


def _save(network: nn.Module, path: Path) -> None:
    shape: tuple[int, ...]
    if isinstance(network, Locator):
        shape, axes = (1, 2, overview.SIDE_PX, overview.SIDE_PX), {0: "n", 2: "height", 3: "width"}
    else:
        shape, axes = (2 * len(rays.RADII), rays.RAYS, 2), {2: "n"}
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter announces its successor
        torch.onnx.export(
            network,
            (torch.zeros(shape),),
            exported,  # type: ignore[arg-type]
            input_names=["features"],
            dynamic_axes={"features": axes},
            do_constant_folding=False,  # keeps the weights' names, for fine-tuning
            dynamo=False,
        )
    model = onnx.load_from_string(exported.getvalue())
    onnx.helper.set_model_props(model, {VERSION_KEY: FORMAT_VERSION})
    with whole_file(path) as scratch:
        onnx.save(model, scratch)


def _load(network: nn.Module, model: Path, name: str) -> None:
    """Take the stored weights, and with them the stored model's widths."""
    for weight in onnx.load(network_path(model, name), load_external_data=False).graph.initializer:
        network.get_parameter(weight.name).data = torch.tensor(onnx.numpy_helper.to_array(weight))


def train_network(
    name: str,
    out: Path,
    rendered: Examples,
    *,
    steps: int,
    seed: int,
    own: Examples | None = None,
    start: Path | None = None,
    advance: Callable[[float], None] = lambda steps: None,
) -> list[float]:
    """Fit the ``locator`` or the ``refiner``, saving it in ``out`` as it goes. Returns each step's loss.

    Half of each batch is from ``own``; the rendered half keeps the network from forgetting shut eyes.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the networks are too small to gain from more, and one thread is repeatable
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(seed)
    batch = _BATCH[name]
    network = Refiner() if name == "refiner" else Locator()
    loss_of: Callable[..., Tensor] = RefinerLoss() if name == "refiner" else locator_loss
    if start is not None:
        _load(network, start, name)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    examples = rendered if own is None else Examples.concatenate([rendered, own])
    optimiser = Optimiser(network)
    losses = []
    for step in range(1, steps + 1):
        rows = rng.integers(len(rendered), size=batch)
        if own is not None:
            rows[::2] = len(rendered) + rng.integers(len(own), size=batch // 2)
        loss = loss_of(network, examples, rows, rng)
        schedule = min(step / min(50, steps / 10), 1, (1 - (step - 1) / steps) / 0.75)
        optimiser.step(loss, schedule * (_RATE if start is None else _FINE_TUNING_RATE))
        losses.append(loss.item())
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            _save(network, network_path(out, name))
        advance(1)
    torch.set_flush_denormal(False)
    return losses


def train_pupil(
    out: Path,
    *,
    images: Path | None,
    masks: Path | None,
    start: Path | None,
    steps: int | None,
    rendered: int | None,
    only: str | None,
    seed: int,
    progress: Callable[[str, float], AbstractContextManager[Callable[[float], None]]],
) -> None:
    """Write a model in ``out``. What is None takes the value that suits training afresh or fine-tuning."""
    if (images is None) != (masks is None):
        raise InputError("--images and --masks go together")
    own = labelled_examples(images, masks) if images and masks else None
    start = start or (SHIPPED if own else None)
    names = [only] if only else list(_STEPS)
    if start:
        for name in names:
            open_network(start, name, threads=1)  # refuses anything that is not a pupil model
            refuse_overwrite(network_path(out, name), [network_path(start, name)])
    rendered = rendered or (_FINE_TUNING_RENDERED if start else _RENDERED)
    with progress("Rendering eyes", rendered) as advance:
        examples = rendered_examples(rendered, seed, out / "rendered", advance)
    for name in names:
        count = steps or (_FINE_TUNING_STEPS if start else _STEPS[name])
        with progress(f"Training the {name}", count) as advance:
            train_network(name, out, examples, steps=count, seed=seed, own=own, start=start, advance=advance)
