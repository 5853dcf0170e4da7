"""Second opinions on a contour of which the refiner alone is not sure, and how far to trust the outcome.

Nothing here depends on how the contour was found, or on its size: every view is set by the contour itself.
"""

from collections.abc import Sequence

import numpy as np

from isopter.pupil import rays
from isopter.pupil.findings import Findings, blend, departure
from isopter.pupil.locate import Sightings, look_near
from isopter.pupil.model import Locator, Model
from isopter.pupil.refine import Wanted, refine

_CLOSE_RADII, _WIDE_RADII = 9, 18  # across the locators' views
_RESTARTS = (
    (0.87, 0.8),
    (1, 1.25),
    (1.15, 2),
)  # from each view's ellipse: the scale, and the turn in radians
_NEAR = 0.8  # a proposal that departs further than this is of something else
_AGREES = 0.5  # the departure at which the locator's belief counts half
_SETTLED = 0.02  # restarts that end nearer than this are as good as one
_CERTAIN = 0.997
_BURNT_OUT = 250


def log_odds(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance, 1 - _CERTAIN, _CERTAIN)
    return np.log(chance / (1 - chance))


def chance(odds: np.ndarray) -> np.ndarray:
    """From log odds."""
    return 1 / (1 + np.exp(-odds))


def _departures(seen: Sightings, ellipses: np.ndarray) -> np.ndarray:
    return np.column_stack([departure(each, ellipses) for each in seen.ellipses.swapaxes(0, 1)])


def _support(seen: Sightings, ellipses: np.ndarray) -> np.ndarray:
    """The locator's belief in these very ellipses."""
    return (seen.belief / (1 + (_departures(seen, ellipses) / _AGREES) ** 6)).max(axis=1)


def glares(images: Sequence[np.ndarray], findings: Findings) -> np.ndarray:
    """Whether each contour is around something burnt out, as a glint is."""
    glare = np.zeros(len(images), bool)
    for row in np.flatnonzero(findings.contrast < 0).tolist():
        samples = rays.sample_rays([images[row]], findings.take([row]).fitted_ellipses())[0]
        glare[row] = np.mean(samples[rays.RADII < 0.7] >= _BURNT_OUT) > 0.7
    return glare


def _look_around(
    locator: Locator,
    images: Sequence[np.ndarray],
    ellipses: np.ndarray,
    radii: float,
    *,
    mirror: bool = False,
) -> Sightings:
    return look_near(locator, images, ellipses[:, :, 2], radii * rays.radius_px(ellipses), 2, mirror=mirror)


def glance(model: Model, images: Sequence[np.ndarray], ellipses: np.ndarray) -> np.ndarray:
    """The quick locator's belief in these very ellipses, from close by."""
    return _support(_look_around(model.locator, images, ellipses, _CLOSE_RADII), ellipses)


def _proposals(seen: Sightings, own: Findings) -> Findings:
    """The locator's nearest ellipses. They count for as much as the refiner doubts its own contour."""
    ellipses, rows = own.fitted_ellipses(), np.arange(len(own))
    belief = seen.belief / (1 + _departures(seen, ellipses) ** 4)
    nearest = seen.ellipses[rows, belief.argmax(axis=1)]
    near = departure(nearest, ellipses) < _NEAR
    proposals = own.take(rows)
    proposals.ellipses[:] = np.where(near[:, None, None], nearest, ellipses)
    proposals.series[:] = np.eye(rays.BASIS.shape[1])[0]
    proposals.confidence[:] = near * belief.max(axis=1) * (1 - own.confidence)
    return proposals


def _turned(ellipses: np.ndarray, scale: float, turn: float) -> np.ndarray:
    cos, sin = scale * np.cos(turn), scale * np.sin(turn)
    return ellipses @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]


def second_opinions(
    model: Model, images: Sequence[np.ndarray], findings: Findings
) -> tuple[Findings, np.ndarray]:
    """The contours that several opinions agree on, and the (n, 3) evidence for them.

    That is the refiners' log odds, the logarithm of how far they differ, and the large locator's log odds.
    """
    ellipses, anything = findings.fitted_ellipses(), Wanted()
    views = [
        _look_around(model.large_locator, images, ellipses, _CLOSE_RADII),
        _look_around(model.large_locator, images, ellipses, _WIDE_RADII, mirror=True),
        _look_around(model.locator, images, ellipses, _CLOSE_RADII),
    ]
    proposals = [_proposals(seen, findings) for seen in views]
    answers = [findings, refine(model.refiner, images, _turned(ellipses, 1, 0.5), anything)]
    for proposal, restart in zip(proposals, _RESTARTS, strict=True):
        answers.append(refine(model.large_refiner, images, _turned(proposal.ellipses, *restart), anything))
    agreed = blend([*answers, *proposals])
    ellipses = agreed.fitted_ellipses()
    spread = np.mean([departure(each.fitted_ellipses(), ellipses) for each in answers], axis=0)
    return agreed, np.column_stack(
        [
            log_odds(np.mean([each.confidence for each in answers], axis=0)),
            np.log(spread + _SETTLED),
            np.mean([log_odds(_support(seen, ellipses)) for seen in views[:2]], axis=0),
        ]
    )


def judge(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The confidence: the overlap to expect if this is a pupil, times the chance that it is one."""
    refiners, spread, locator = (evidence * weights[:3]).T
    return chance(refiners + spread + weights[3]) * chance(locator + weights[4])


def shows(glare: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that reflections leave enough of a pupil to outline it, which is 1 where there are none."""
    return chance(weights[-2] * glare + weights[-1]) / chance(weights[-1])


def discount_glare(model: Model, findings: Findings) -> None:
    """For finished contours. A pupil under a reflection is still the place to follow, so no search asks."""
    findings.confidence[:] *= shows(findings.glare, model.confidence_weights)
