"""The Humphrey dB scale: what a healthy eye sees, and where the dot lies on it."""

from dataclasses import dataclass

import numpy as np

from isopter.checks import number

DEFAULT_AGE_YEARS = 55.0
GOLDMANN_DB = 25.0  # a size III spot of Weber contrast 1 on a Humphrey's background
DOT_ADVANTAGE_DB = 6.0  # how much easier the larger, moving dot is: assumed, until a clinic measures it
DEPTH_LOG_SD = 0.2  # of a local loss's depth to that spot, over its depth to the dot; assumed
NORMS_AGES_YEARS = (40.0, 85.0)  # of the healthy people behind the hill of vision and the limits
PIVOT_DEG = 15.0  # the eccentricity at which the dot's advantage is stated

# The hill of vision over 1, x, y, x² and y², at age 0 and per year: the SUNY-IU model of Marín-Franch
# and Swanson, as PyVisualFields (BSD-3) tabulates it.
_HILL_DB = np.array([35.585, 0.147, -0.744, -0.389, -0.827])
_HILL_DB_PER_YEAR = np.array([-0.04814, -0.0012, 0.0016, -0.00521, -0.00346])
_HILL_EDGE_DEG = 30.0


@dataclass(frozen=True)
class Scale:
    """How much easier the dot is than a Humphrey's spot, and how well that is known for one person."""

    advantage_db: float = DOT_ADVANTAGE_DB
    sd_db: float = 3.5  # a little over 3 dB between benches, and 1.2 dB between people
    db_per_deg: float = 0.0

    def needed_db(self, contrast: np.ndarray, points_deg: np.ndarray, age_years: float | None) -> np.ndarray:
        """The total deviation at which a dot at (..., 2) points of a right eye is seen half of the time."""
        further_deg = np.minimum(np.linalg.norm(points_deg, axis=-1), _HILL_EDGE_DEG) - PIVOT_DEG
        return (
            dot_db(contrast, self.advantage_db)
            - self.db_per_deg * further_deg
            - normal_db(points_deg, age_years)
        )


def check_age(age_years: float | None) -> float | None:
    """Refuse an age that no person has."""
    return None if age_years is None else number("age", age_years, above=0, most=120)


def dot_db(contrast: np.ndarray, advantage_db: float = DOT_ADVANTAGE_DB) -> np.ndarray:
    """The sensitivity at which a dot of this Weber contrast is seen half of the time."""
    return GOLDMANN_DB - advantage_db - 10 * np.log10(np.maximum(np.abs(contrast), 1e-6))


def _hill_terms(points_deg: np.ndarray) -> np.ndarray:
    """(..., 5) quadratic terms in tens of degrees. Past 30°, where there are no norms, the hill is level."""
    radius_deg = np.linalg.norm(points_deg, axis=-1, keepdims=True)
    x, y = np.moveaxis(points_deg * _HILL_EDGE_DEG / np.maximum(radius_deg, _HILL_EDGE_DEG), -1, 0) / 10
    return np.stack([np.ones_like(x), x, y, x * x, y * y], axis=-1)


def normal_db(points_deg: np.ndarray, age_years: float | None = None) -> np.ndarray:
    """Mean healthy sensitivity at (..., 2) points of a right eye."""
    age = DEFAULT_AGE_YEARS if age_years is None else age_years
    return _hill_terms(points_deg) @ (_HILL_DB + age * _HILL_DB_PER_YEAR)
