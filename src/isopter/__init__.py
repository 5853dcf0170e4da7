"""Sub-pixel pupil contours from eye video, and visual fields from gaze on a moving dot."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name loads on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "Contours": "contour.fourier",
    "FieldResult": "field.result",
    "InputError": "errors",
    "PupilDetector": "pupil.detector",
    "Recording": "gaze.recording",
    "Screen": "gaze.screen",
    "expected_iou": "contour.statistics",
    "iou_sd": "contour.statistics",
    "map_field": "field.mapping",
    "plan_trial": "field.plan",
    "read_recording": "io.recordings",
    "tfce": "field.enhancement",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'isopter' has no attribute {name!r}")
    return getattr(import_module(f"isopter.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
