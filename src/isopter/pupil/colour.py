"""What the colours around a contour say: how to read this iris, and whether it is a reflection."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isopter.data.frame import has_colour
from isopter.pupil import rays
from isopter.pupil.confidence import discount_glare
from isopter.pupil.findings import Findings
from isopter.pupil.frames import as_cool, colours
from isopter.pupil.model import Model
from isopter.pupil.refine import Wanted
from isopter.pupil.search import SURE, pick, search

_PUPIL, _IRIS, _EYE = (0.3, 0.6), (1.25, 1.5), (1.5, 2, 3, 4, 5.5)  # in radii
_SAMPLE_PX = 48
_RED_EYE = 1.5  # red over green, in a pupil lit by a flash


def _colours_at(image: np.ndarray, ellipse: np.ndarray, radii: Sequence[float]) -> np.ndarray:
    """(points, 3), on rings around the ellipse."""
    points = ellipse[:, :2] @ np.hstack([radius * rays.DIRECTIONS.T for radius in radii]) + ellipse[:, 2:]
    x, y = points.round().astype(int)
    return image[y.clip(0, image.shape[0] - 1), x.clip(0, image.shape[1] - 1), :3].astype(int)


def has_cool_iris(frame: np.ndarray, ellipse: np.ndarray) -> bool:
    """Whether the iris around this pupil is blue, grey or green rather than brown."""
    if (image := colours(frame)) is None:
        return False
    red, green, _ = _colours_at(image, ellipse, _IRIS).T
    return bool(np.median(green - red) > 0)


def _has_green(image: np.ndarray | None) -> bool:
    if image is None:
        return False
    step = max(min(image.shape[:2]) // _SAMPLE_PX, 1)
    return bool((image[::step, ::step, 1] > image[::step, ::step, 0]).any())


def cool_irises(
    model: Model, frames: Sequence[np.ndarray], wanted: Wanted, enough: float = SURE
) -> tuple[np.ndarray, Findings]:
    """The rows whose pupil lies in a cool iris, and those pupils. Red may not tell them from it."""
    rows = np.flatnonzero([_has_green(colours(frame)) for frame in frames])
    if not len(rows) or wanted.polarity == "bright":
        return rows[:0], Findings.empty(0)
    views = [as_cool(frame) for frame in pick(frames, rows)]
    findings = search(model, views, replace(wanted, polarity="dark"), enough)
    cool = findings.confidence >= wanted.min_confidence
    cool &= list(map(has_cool_iris, pick(frames, rows), findings.fitted_ellipses()))
    return rows[cool], findings.take(np.flatnonzero(cool))


def rule_out_reflections(frames: Sequence[np.ndarray], findings: Findings, wanted: Wanted) -> None:
    """In visible light a pupil is dark, or red from a flash. Anything else that is bright is mirrored."""
    if wanted.polarity == "bright":
        return
    for row in np.flatnonzero(findings.contrast < 0).tolist():
        if (image := colours(frames[row])) is not None:
            ellipse = findings.take([row]).fitted_ellipses()[0]
            red, green, _ = np.median(_colours_at(image, ellipse, _PUPIL), axis=0)
            if red < _RED_EYE * green and has_colour(_colours_at(image, ellipse, _EYE)[None]):
                findings.confidence[row] = 0


def search_stills(model: Model, frames: Sequence[np.ndarray], wanted: Wanted) -> Findings:
    """Each image on its own, read as suits its iris."""
    findings = Findings.empty(len(frames))
    rows, cool = cool_irises(model, frames, wanted)
    findings.put(rows, cool)
    if len(rows := np.setdiff1d(np.arange(len(frames)), rows, assume_unique=True)):
        findings.put(rows, search(model, pick(frames, rows), wanted))
    rule_out_reflections(frames, findings, wanted)
    discount_glare(model, findings)
    return findings
