"""Steps of training for the networks together, on a GPU where there is one."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from isopter.pupil.model import LOCATOR_SIDES_PX
from isopter.training.muon import Optimiser
from isopter.training.pupil_examples import Examples, draw_examples, draw_in_worker, start_worker
from isopter.training.pupil_locator import locator_loss
from isopter.training.pupil_networks import Refiner
from isopter.training.pupil_real import RealFrame
from isopter.training.pupil_refiner import Pass, calibrate, first_guesses, second_pass
from isopter.training.pupil_views import Batch, choose, uniform

_REFINERS = ("refiner", "refiner-large")
_SHARD = 250  # examples with one seed
_POOL = 400_000  # the latest examples, from which batches are drawn: 10 GB
_FEW = 5000  # examples, which are drawn at once in this process
_WARM_STEPS = 3


@dataclass(frozen=True)
class Schedule:
    steps: int
    examples: int
    batch: int
    rate: float
    real_share: float
    seed: int


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _shards(schedule: Schedule, real: Sequence[RealFrame]) -> Iterator[Examples]:
    """The same examples in the same order, however many processes draw them."""
    starts = range(0, schedule.examples, _SHARD)
    jobs = [((schedule.seed, start), min(_SHARD, schedule.examples - start)) for start in starts]
    if schedule.examples <= _FEW:
        yield from (draw_examples(*job, real, schedule.real_share) for job in jobs)
        return
    workers, waiting = os.cpu_count() or 1, deque[Future[Examples]]()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, start_worker, (real, schedule.real_share)) as pool:
        for job in jobs:
            waiting.append(pool.submit(draw_in_worker, *job))
            if len(waiting) > 8 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


class _Pool:
    """The latest examples, on the device. New ones arrive evenly over the steps."""

    def __init__(self, schedule: Schedule, real: Sequence[RealFrame], device: torch.device) -> None:
        self._schedule, self._shards, self._device = schedule, _shards(schedule, real), device
        self._size, self._drawn = min(schedule.examples, _POOL), 0
        self._rng = np.random.default_rng(schedule.seed)
        self._columns: dict[str, Tensor] = {}
        self._rows = torch.zeros(schedule.batch, dtype=torch.long, device=device)

    def advance(self, step: int) -> None:
        """Take in the examples that are due, and choose the next batch."""
        total = self._schedule.examples
        while self._drawn < min(_FEW + total * step / self._schedule.steps, total):
            start = self._drawn % self._size
            for name, column in next(self._shards).items():
                if name not in self._columns:
                    kind = torch.from_numpy(column).dtype
                    self._columns[name] = torch.empty(
                        (self._size, *column.shape[1:]), dtype=kind, device=self._device
                    )
                self._columns[name][start : start + len(column)] = torch.from_numpy(column)
            self._drawn += len(column)
        rows = self._rng.integers(min(self._drawn, self._size), size=len(self._rows))
        self._rows.copy_(torch.from_numpy(rows), non_blocking=True)

    def batch(self) -> Batch:
        return Batch.of({name: column.index_select(0, self._rows) for name, column in self._columns.items()})


def _losses(
    networks: nn.ModuleDict, batch: Batch, trained: Collection[str] = ()
) -> Iterator[tuple[str, Tensor, tuple[Tensor, ...]]]:
    """Each network's name and loss, and a refiner's confidences and overlaps where it has settled."""
    proposals = []
    for name in filter(networks.__contains__, LOCATOR_SIDES_PX):
        with torch.set_grad_enabled(name in trained):
            loss, *guesses = locator_loss(networks[name], batch, LOCATOR_SIDES_PX[name])
        proposals.append(guesses)
        yield name, loss, ()
    either = uniform(batch.levels) < 0.5
    guesses = [choose(either, *pair) for pair in zip(proposals[0], proposals[-1], strict=True)]
    first = Pass.of(batch, first_guesses(batch, *guesses))
    for name in filter(networks.__contains__, _REFINERS):
        network = cast(Refiner, networks[name])
        loss, series, *_ = first.run(network)
        again, _, *settled = second_pass(batch, first, series).run(network)
        yield name, (2 * loss + again) / 3, tuple(settled)


def _replayed(step: Callable[[], None]) -> Callable[[], None]:
    """``step`` as a CUDA graph: its thousands of small kernels then need no word from Python."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(_WARM_STEPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def fit(
    networks: nn.ModuleDict,
    names: Collection[str],
    schedule: Schedule,
    real: Sequence[RealFrame],
) -> Iterator[int]:
    """Train the named networks in place. Yields the number of each step that is done."""
    device = best_device()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    networks.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pool, rate = _Pool(schedule, real, device), torch.zeros((), device=device)
    optimisers = {name: Optimiser(networks[name], rate) for name in names}

    def step() -> None:
        for name, loss, _ in _losses(networks, pool.batch(), names):
            if name in optimisers:
                optimisers[name].step(loss)

    pool.advance(0)
    run = _replayed(step) if device.type == "cuda" else step
    for done in range(schedule.steps):
        pool.advance(done)
        warming, cooling = (done + 1) / min(200, schedule.steps / 10), (1 - done / schedule.steps) / 0.75
        rate.fill_(schedule.rate * min(warming, cooling, 1))
        run()
        yield done + 1
    torch.set_flush_denormal(False)


@torch.no_grad()
def calibrate_confidence(
    networks: nn.ModuleDict, real: Sequence[RealFrame], schedule: Schedule
) -> dict[str, tuple[float, float]]:
    """Fit the refiners' confidence to views of real frames that they were not trained on."""
    pool = _Pool(schedule, real, best_device())
    settled: dict[str, list[tuple[Tensor, ...]]] = {name: [] for name in _REFINERS if name in networks}
    for _ in range(schedule.steps):
        pool.advance(schedule.steps)
        for name, _, pair in _losses(networks, pool.batch()):
            settled.get(name, []).append(pair)
    return {
        name: calibrate(cast(Refiner, networks[name]), *map(torch.cat, zip(*pairs, strict=True)))
        for name, pairs in settled.items()
    }
