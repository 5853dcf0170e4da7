"""Fit the weights by which a contour is judged, to rendered eyes and real frames that were held out."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from isopter.contour.overlap import iou
from isopter.io.output import whole_file
from isopter.pupil.confidence import judge, second_opinions, shows
from isopter.pupil.findings import Findings
from isopter.pupil.locate import look
from isopter.pupil.model import CONFIDENCE_FILE, WEIGHTS, Locator, Model, open_model
from isopter.pupil.refine import Wanted
from isopter.pupil.search import PLACES, PLAIN, PROMISING, outline, pick, search
from isopter.simulate.eyes.edits import Picture, add_window
from isopter.training.pupil_examples import Examples, draw_examples
from isopter.training.pupil_real import RealFrame

_REAL_SHARE = 0.6
_LEAST_BELIEF = 0.05
_PLAINLY_VISIBLE = 0.9
_LEAST_UNCOVERED = 0.5  # by a reflection, whose own edge is easily taken for the rest of the pupil's
_GLARE_WEIGHTS = 2  # the last of the weights
_FORGIVEN_PX = 0.4  # of the edge's error, as in training


def _overlap(found: Findings, outlines: np.ndarray) -> np.ndarray:
    everywhere = np.ones(len(found), bool)
    overlap = np.nan_to_num(iou(outlines.astype(float), found.contours(everywhere, ~everywhere).points()))
    return np.minimum(overlap * (1 + np.minimum(2 * _FORGIVEN_PX / found.radius_px(), 0.24)), 1)


def _doubtful(model: Model, locator: Locator, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The evidence on each doubtful contour that the locator leads to, and its overlap with the truth.

    Of the rendered pictures only the contours that miss altogether are kept, for what is no pupil.
    """
    images = list(examples["pixels"])
    seen = look(locator, images, places=PLACES)
    rows, places = np.nonzero(seen.belief > _LEAST_BELIEF)
    found = outline(model, pick(images, rows), seen.ellipses[rows, places], Wanted())
    doubted = (found.confidence > PROMISING) & (found.confidence < PLAIN)
    if not len(rows := rows[doubted]):
        return np.empty((0, 3)), np.empty(0)
    found, evidence = second_opinions(model, pick(images, rows), found.take(doubted))
    overlap = _overlap(found, examples["outline_px"][rows])
    kept = (examples["model_labelled"][rows] > 0) | (overlap == 0)
    return evidence[kept], (overlap * examples["shown"][rows])[kept]


def _under_windows(model: Model, examples: Examples, rng: Generator) -> tuple[Findings, np.ndarray]:
    """The contours found once windows are mirrored over plain pupils, and their overlaps with the truth.

    As behind a lid, that is 0 where too little of the pupil shows.
    """
    rows = np.flatnonzero((examples["shown"] > 0) & (examples["visible"] > _PLAINLY_VISIBLE))
    outlines, pictures = examples["outline_px"][rows].astype(float), []
    for levels, outline_px in zip(examples["pixels"][rows].astype(np.float32), outlines, strict=True):
        pictures.append(picture := Picture(levels, outline_px, 1.0, (0.0, 2.0)))
        add_window(picture, rng)
    found = search(model, [picture.levels.clip(0, 255).astype(np.uint8) for picture in pictures], Wanted())
    overlap = _overlap(found, outlines) * [picture.visible > _LEAST_UNCOVERED for picture in pictures]
    kept = np.flatnonzero(found.confidence >= Wanted().min_confidence)
    return found.take(kept), overlap[kept]


def fit_weights(
    confidence: Callable[[np.ndarray], np.ndarray], count: int, overlap: np.ndarray
) -> list[float]:
    """By the least cross-entropy. A slight pull towards zero keeps them finite on a handful of contours."""

    def loss(weights: np.ndarray) -> float:
        sure = confidence(weights).clip(1e-9, 1 - 1e-9)
        return float(weights @ weights / 10 - overlap @ np.log(sure) - (1 - overlap) @ np.log1p(-sure))

    return minimize(loss, np.zeros(count)).x.round(2).tolist()


def write_confidence(folder: Path, held_out: Sequence[RealFrame], seed: int, count: int) -> None:
    """For the networks in ``folder``."""
    model, examples = open_model(folder, 1), draw_examples([seed, 0, 1], count, held_out, _REAL_SHARE)
    parts = [_doubtful(model, locator, examples) for locator in (model.locator, model.large_locator)]
    evidence, overlap = map(np.concatenate, zip(*parts, strict=True))
    weights = fit_weights(partial(judge, evidence), len(WEIGHTS) - _GLARE_WEIGHTS, overlap)
    model = replace(model, confidence_weights=np.array(weights))
    found, overlap = _under_windows(model, examples, np.random.default_rng([seed, 0, 3]))
    weights += fit_weights(lambda last: found.confidence * shows(found.glare, last), _GLARE_WEIGHTS, overlap)
    with whole_file(folder / CONFIDENCE_FILE) as scratch:
        scratch.write_text(json.dumps(dict(zip(WEIGHTS, weights, strict=True))) + "\n", "utf-8")
