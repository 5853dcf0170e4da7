"""Find the pupil anywhere in an image: the locator proposes, and the refiner decides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnxruntime import InferenceSession

from isopter.pupil import overview
from isopter.pupil.refine import FOUND, Findings, refine

SURE = 0.8  # a confidence that ends the search
_CANDIDATES = 3
_LEAST_SHARE = 0.08  # of the locator's belief, for a place to be worth refining
_NEARLY = 0.5  # a confidence that earns looks at other scales, which start the refiner differently
_OTHER_SIDES_PX = (48, 128)
_BATCH_PX = 8 * overview.SIDE_PX**2
_LARGEST_SIDE_PX = 512
_CLEAR_RADIUS_PX = 2.5  # of a pupil in the locator's view; a larger one needs no closer look


@dataclass(frozen=True)
class Networks:
    locator: InferenceSession
    refiner: InferenceSession


def search(networks: Networks, images: Sequence[np.ndarray], least_radius_px: float = 3.0) -> Findings:
    """Search each image on its own, and more closely while a small pupil could have been overlooked."""
    findings = Findings.empty(len(images))
    by_shape = defaultdict(list)
    for row, image in enumerate(images):
        by_shape[image.shape].append(row)
    for (height, width), members in by_shape.items():
        rows, side = np.array(members), overview.SIDE_PX
        tried = set()
        while len(rows):
            tried.add(side)
            findings.improve(rows, _search_at(networks, [images[row] for row in rows], side))
            scale = side / (height * width) ** 0.5
            if least_radius_px * scale > _CLEAR_RADIUS_PX / 2 or side >= _LARGEST_SIDE_PX:
                break
            rows, side = rows[findings.confidence[rows] < SURE], 2 * side
        for side in _OTHER_SIDES_PX:
            nearly = [row for row in members if _NEARLY <= findings.confidence[row] < FOUND]
            if nearly and side not in tried:
                again = _search_at(networks, [images[row] for row in nearly], side)
                findings.improve(np.array(nearly), again)
    return findings


def _locate(network: InferenceSession, images: Sequence[np.ndarray], side: int) -> np.ndarray:
    batch = max(_BATCH_PX // side**2, 1)
    answers = []
    for start in range(0, len(images), batch):
        small = np.array([overview.shrink(image, side) for image in images[start : start + batch]])
        answers.append(network.run(None, {"features": overview.overview_features(small)})[0])
    return np.concatenate(answers)


def _search_at(networks: Networks, images: Sequence[np.ndarray], side: int) -> Findings:
    """Refine the likeliest places in turn, in images of one shape."""
    answers = _locate(networks.locator, images, side)
    count, _, height, width = answers.shape
    answers = answers.reshape(count, 6, -1)
    odds = np.exp(np.minimum(answers[:, 0], 50))
    # A closer look has more places in which to be fooled, so "no pupil" starts with more weight.
    belief = odds / (odds.sum(axis=1, keepdims=True) + (side / overview.SIDE_PX) ** 2)
    cells = np.column_stack(np.divmod(np.arange(height * width), width)[::-1])
    zoom = np.array(images[0].shape[::-1]) / [width, height] / overview.CELL_PX
    findings, rows = Findings.empty(count), np.arange(count)
    for _ in range(_CANDIDATES):
        best = belief[rows].argmax(axis=1)
        ellipses = overview.decode_ellipses(cells[best], answers[rows, 1:, best])
        reach = np.maximum(0.6 * np.exp(np.minimum(answers[rows, 3, best], 3)), 1.5)
        near = np.square(cells - cells[best, None]).sum(axis=2) <= reach[:, None] ** 2
        likely = (belief[rows] * near).sum(axis=1) > _LEAST_SHARE
        belief[rows] *= ~near
        ellipses *= zoom[:, None]
        ellipses[:, :, 2] += (zoom - 1) / 2
        rows = rows[likely]
        findings.improve(rows, refine(networks.refiner, [images[row] for row in rows], ellipses[likely]))
        rows = rows[findings.confidence[rows] < SURE]
        if not len(rows):
            break
    return findings
