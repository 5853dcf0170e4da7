"""Find the pupil anywhere in an image: the locator proposes, the refiner outlines, and both must agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isopter.pupil.confidence import chance, glance, glares, judge, log_odds, second_opinions
from isopter.pupil.findings import Findings, blend, departure
from isopter.pupil.frames import negative
from isopter.pupil.locate import Sightings, look
from isopter.pupil.model import Model
from isopter.pupil.refine import Wanted, refine

PLAIN = 0.92  # a confidence from a refiner that needs no more evidence than the locator's first belief
_EASY = 0.975  # one from the quick refiner that needs no word from the large one
SURE = 0.85  # a confidence that ends the search
PLACES = 2
_SIDES_PX = (64, 96, 160, 256, 384)  # of ever closer looks at a whole frame
_CLEAR_BELIEF = 0.7
_FIRM_BELIEF = 0.9  # at a second glance
_LEAST_BELIEF = 0.08  # for a place to be worth refining
_CLOSE = 0.42  # the departure of a proposal from the contour that it led to
_SAME = 0.05  # that of two answers which are one
PROMISING = 0.35  # a confidence that is worth more evidence
_GLINT_ODDS = 2.0
_SMALLEST_RADIUS_PX = 3  # a smaller spot that is not plainly a pupil may as well be a whole iris
_CLEAR_RADIUS_PX = 1.5  # of a pupil in the locator's view; a larger one needs no closer look


def pick(images: Sequence[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    return [images[row] for row in rows.tolist()]


def nearest(known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of ``rows``, the place in the sorted ``known`` rows of the nearest one."""
    return np.searchsorted((known[1:] + known[:-1]) / 2, rows)


def outline(model: Model, images: Sequence[np.ndarray], proposals: np.ndarray, wanted: Wanted) -> Findings:
    """By the quick refiner, and by both where that is not easy."""
    answers = refine(model.refiner, images, proposals, wanted)
    if model.large_refiner is not model.refiner and len(again := np.flatnonzero(answers.confidence < _EASY)):
        large = refine(model.large_refiner, pick(images, again), proposals[again], wanted)
        answers.put(again, blend([large, answers.take(again)]))
    return answers


def outline_place(
    model: Model,
    images: Sequence[np.ndarray],
    seen: Sightings,
    place: int,
    wanted: Wanted,
    known: Findings,
    *,
    only_plain: bool = False,
) -> None:
    """Improve ``known`` by the contour at one place of each image that has no sure one yet."""
    rows = np.flatnonzero((seen.belief[:, place] > _LEAST_BELIEF) & (known.confidence < SURE))
    if not len(rows):
        return
    proposals = seen.ellipses[rows, place]
    answers = outline(model, pick(images, rows), proposals, wanted)
    ellipses = answers.fitted_ellipses()
    believed = (seen.belief[rows, place] > _CLEAR_BELIEF) & (departure(ellipses, proposals) < _CLOSE)
    if len(easy := np.flatnonzero(~believed & (answers.confidence >= _EASY))):
        believed[easy] = glance(model, pick(images, rows[easy]), ellipses[easy]) > _FIRM_BELIEF
    if not (plain := believed & (answers.confidence >= PLAIN)).all():
        new = departure(ellipses, known.take(rows).fitted_ellipses()) > _SAME
        doubted = np.flatnonzero(~plain & new & (answers.confidence > PROMISING))
        confidence = answers.confidence * plain
        if len(doubted) and not only_plain:
            agreed, evidence = second_opinions(model, pick(images, rows[doubted]), answers.take(doubted))
            answers.put(doubted, agreed)
            allowed = wanted.allows(agreed) & (agreed.radius_px() >= _SMALLEST_RADIUS_PX)
            confidence[doubted] = judge(evidence, model.confidence_weights) * allowed
        answers.confidence[:] = confidence
    known.improve(rows, answers)


def sides_px(shape: tuple[int, ...], wanted: Wanted) -> list[int]:
    """Ever closer looks at a frame, for as long as the smallest pupil could have been overlooked."""
    share = max(wanted.diameter_px[0] / 2, _SMALLEST_RADIUS_PX) / (shape[0] * shape[1]) ** 0.5
    wider = (0, 0, *_SIDES_PX[1:-1])
    return [side for side, last in zip(_SIDES_PX, wider, strict=True) if share * last < _CLEAR_RADIUS_PX]


def look_at(model: Model, images: Sequence[np.ndarray], side_px: int, places: int) -> Sightings:
    """The large locator looks at its own scale, and the quick one at the others."""
    large = side_px == model.large_locator.side_px
    return look(model.large_locator if large else model.locator, images, side_px, places)


def _search_at(
    model: Model, images: Sequence[np.ndarray], side_px: int, wanted: Wanted, known: Findings
) -> np.ndarray:
    """Improve ``known`` by one look. Returns what it shows of the lids."""
    seen = look_at(model, images, side_px, PLACES)
    for place in range(PLACES):
        outline_place(model, images, seen, place, wanted, known)
    return seen.opening


def negatives(images: Sequence[np.ndarray], wanted: Wanted) -> tuple[list[np.ndarray], Wanted]:
    """In which a bright pupil is of the commoner, dark kind."""
    return [negative(image) for image in images], replace(wanted, polarity="dark")


def from_negatives(images: Sequence[np.ndarray], findings: Findings) -> None:
    """Make findings true of the images themselves. A glint is dark in a negative too, so it is doubted."""
    findings.contrast[:] *= -1
    if len(rows := np.flatnonzero(findings.confidence)):
        rows = rows[glares(pick(images, rows), findings.take(rows))]
        findings.confidence[rows] = chance(log_odds(findings.confidence[rows]) - _GLINT_ODDS)


def search(model: Model, images: Sequence[np.ndarray], wanted: Wanted, enough: float = SURE) -> Findings:
    """Search each image on its own, ever more closely until a pupil's confidence is ``enough``."""
    findings = Findings.empty(len(images))
    opening = _search_at(model, images, _SIDES_PX[0], wanted, findings)
    rows = np.flatnonzero((findings.confidence < enough) | (findings.contrast < 0))
    if len(rows) and wanted.polarity != "dark":
        (views, dark), bright = negatives(pick(images, rows), wanted), Findings.empty(len(rows))
        _search_at(model, views, _SIDES_PX[0], dark, bright)
        from_negatives(pick(images, rows), bright)
        # Of two sure answers to one bright pupil the negative's is kept, so that inverting changes nothing.
        same = departure(bright.fitted_ellipses(), findings.take(rows).fitted_ellipses()) < _CLOSE
        findings.confidence[rows[same & (bright.confidence >= SURE) & (findings.contrast[rows] < 0)]] = 0
        findings.improve(rows, bright)
    for side_px in _SIDES_PX[1:]:
        unsure = np.flatnonzero(findings.confidence < enough).tolist()
        rows = np.array([row for row in unsure if side_px in sides_px(images[row].shape, wanted)], int)
        if not len(rows):
            break
        closer = findings.take(rows)
        _search_at(model, pick(images, rows), side_px, wanted, closer)
        findings.put(rows, closer)
    missed = findings.confidence < wanted.min_confidence
    findings.opening[missed] = opening[missed]
    return findings
