"""Fit the weights by which a doubtful contour is judged, to views of real frames that were held out."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from isopter.contour.overlap import iou
from isopter.io.output import whole_file
from isopter.pupil.confidence import judge, second_opinions
from isopter.pupil.locate import look
from isopter.pupil.model import CONFIDENCE_FILE, WEIGHTS, Locator, Model, open_model
from isopter.pupil.refine import Wanted
from isopter.pupil.search import PLACES, PLAIN, PROMISING, outline, pick
from isopter.training.pupil_examples import Examples, draw_examples
from isopter.training.pupil_real import RealFrame

_REAL_SHARE = 0.6
_LEAST_BELIEF = 0.05
_FORGIVEN_PX = 0.4  # of the edge's error, as in training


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
    everywhere = np.ones(len(rows), bool)
    outlines = found.contours(everywhere, ~everywhere).points()
    overlap = np.nan_to_num(iou(examples["outline_px"][rows].astype(float), outlines))
    kept = (examples["model_labelled"][rows] > 0) | (overlap == 0)
    overlap = np.minimum(overlap * (1 + np.minimum(2 * _FORGIVEN_PX / found.radius_px(), 0.24)), 1)
    return evidence[kept], (overlap * examples["shown"][rows])[kept]


def fit_weights(evidence: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """By the least cross-entropy. A slight pull towards zero keeps them finite on a handful of contours."""

    def loss(weights: np.ndarray) -> float:
        sure = judge(evidence, weights).clip(1e-9, 1 - 1e-9)
        return float(weights @ weights / 10 - overlap @ np.log(sure) - (1 - overlap) @ np.log1p(-sure))

    return minimize(loss, np.zeros(len(WEIGHTS))).x


def write_confidence(folder: Path, held_out: Sequence[RealFrame], seed: int, count: int) -> None:
    """For the networks in ``folder``."""
    model, examples = open_model(folder, 1), draw_examples([seed, 0, 1], count, held_out, _REAL_SHARE)
    parts = [_doubtful(model, locator, examples) for locator in (model.locator, model.large_locator)]
    weights = fit_weights(*map(np.concatenate, zip(*parts, strict=True))).round(2).tolist()
    with whole_file(folder / CONFIDENCE_FILE) as scratch:
        scratch.write_text(json.dumps(dict(zip(WEIGHTS, weights, strict=True))) + "\n", "utf-8")
