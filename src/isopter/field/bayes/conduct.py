"""How well the person did the task, by measures that a defect does not move."""

from typing import Literal

import numpy as np

from isopter.data.result import Reliability
from isopter.field.bayes.events import JUMP
from isopter.field.bayes.posterior import Posterior

# For each measure, the most that is good, and the most that is fair.
_LIMITS = {"lost": (0.12, 0.2), "lapses": (0.08, 0.2), "guesses": (0.2, 0.35)}
_GRADES: tuple[Literal["good", "fair", "poor"], ...] = ("good", "fair", "poor")
_FEWEST_JUMPS = 8  # that a rate needs
_SHRINKAGE = 4  # unseen dots that drew no guess are added, as a few searches hit by chance
_UNSEEN = 0.15  # the chance of seeing, by the other events, below which an answer counts as a guess
_GRID_DEG = 25.0  # further out, little is known of what can be seen


def judge_reliability(problem: str | None, posterior: Posterior | None, data_loss: float) -> Reliability:
    """Lapses count only where the field says that the dot could be seen, and guesses where it could not."""
    if problem or posterior is None:
        return Reliability(judgement="poor", reason="The recording cannot be trusted, and gives no field.")
    jump = posterior.events.kind == JUMP
    shares: dict[str, float | None] = {"lost": data_loss, "lapses": None, "guesses": None}
    if (visible := posterior.visible[jump]).sum() >= _FEWEST_JUMPS:
        shares["lapses"] = round(float(posterior.lapsed[jump] @ visible / visible.sum()), 3)
    if (
        unseen := (visible < _UNSEEN) & (np.abs(posterior.events.retinal[jump]) < _GRID_DEG)
    ).sum() >= _FEWEST_JUMPS:
        shares["guesses"] = round(
            max(float((posterior.events.answered[jump] - visible)[unseen].sum()), 0)
            / (unseen.sum() + _SHRINKAGE),
            3,
        )
    wording = {
        "lost": "the tracker lost the eye for {:.0%} of the time",
        "lapses": "{:.0%} of the dots that this eye could see were missed",
        "guesses": "{:.0%} of the unseen dots drew a guess in their direction",
    }
    grades = {
        name: int(np.searchsorted(_LIMITS[name], share))
        for name, share in shares.items()
        if share is not None
    }
    worst = max(grades.values())
    facts = [wording[name].format(shares[name]) for name in sorted(grades, key=lambda name: -grades[name])]
    opening = (
        "The person followed the dot well",
        "Usable, with some care",
        "Test again before relying on this",
    )[worst]
    return Reliability(
        judgement=_GRADES[worst],
        reason=f"{opening}: {'; '.join(facts)}.",
        lapse_rate=shares["lapses"],
        guess_rate=shares["guesses"],
        latency_s=round(float(posterior.person.latency_s), 3),
    )
