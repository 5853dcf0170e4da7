"""Blinks, from what the lids do: a frame in which the pupil was only missed is no blink."""

from isopter.contour.fourier import Contours
from isopter.pupil.findings import Findings

_CLOSING = 0.5  # of the eye's usual opening
_LOWERED = 0.85  # of it, in the rest of a blink
_SHUT = 0.25  # of it, where the usual opening is only assumed
_LEAST_VISIBLE = 0.7  # next to a blink; behind more of a moving lid than this, the outline is a guess
_REACH = 24  # frames on either side of closing lids, in which a lost pupil belongs to the same blink


def still_contours(findings: Findings, usual_opening: float, min_confidence: float) -> Contours:
    """Of unrelated images."""
    found = findings.confidence >= min_confidence
    return findings.contours(found, ~found & (findings.opening < _SHUT * usual_opening))


def video_contours(findings: Findings, usual_opening: float, min_confidence: float) -> Contours:
    """Of consecutive frames. A blink runs from where the lids begin to hide the pupil to where they end."""
    found = findings.confidence >= min_confidence
    blink = ~found & (findings.opening < _CLOSING * usual_opening)
    if blink.any():
        lowered = ~(findings.opening > _LOWERED * usual_opening)  # or no eye is seen, as in burnt-out skin
        hidden = lowered & (~found | (findings.visible < _LEAST_VISIBLE))
        for _ in range(_REACH):
            blink[1:] |= blink[:-1] & hidden[1:]
            blink[:-1] |= blink[1:] & hidden[:-1]
        findings.confidence[blink & found] = 0
    return findings.contours(found & ~blink, blink)
