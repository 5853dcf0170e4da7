"""Fit the prior of the Bayesian method to real 24-2 fields."""

from pathlib import Path

import numpy as np

from isopter.field import grid
from isopter.field.bayes.prior import (
    DEPTHS_DB,
    EVEN,
    FORMAT_VERSION,
    HEALTHY,
    HEIGHTS_DB,
    LOCAL,
    P_LEVELS,
    bell,
)
from isopter.field.indices import NORMAL_SD_DB, STAGES, general_height_db, pattern_deviation_db, stage_of
from isopter.field.sensitivity import PIVOT_DEG, normal_db
from isopter.io.output import claim, whole_file
from isopter.io.tables.fields import read_fields
from isopter.simulate.cohort import is_held_out

# The assumed shares of a clinic's eyes at each stage, of its normal ones under a veil, as from a cataract,
# and of healthy volunteers.
_SHARES = {
    "normal": 0.18,
    "suspect": 0.07,
    "early": 0.21,
    "moderate": 0.21,
    "severe": 0.23,
    "veiled": 0.02,
    "volunteer": 0.08,
}
# The groups that are fitted apart, with the kind and the number of their templates.
_GROUPS = {
    "volunteer": (HEALTHY, 12),
    "normal": (HEALTHY, 12),
    "even": (EVEN, 16),
    "veiled": (EVEN, 4),
    "early": (LOCAL, 120),
    "worse": (LOCAL, 300),
}
_EVEN_DB = -9.0  # a field with no lower pattern deviation has no local defect
_VEIL_DB = (-20.0, -5.0)
_FLIPPED_WEIGHT = 0.5  # a field upside down is nearly as likely as the field itself
_TILT_DB_PER_DEG = 0.06  # the SD of how the dot's hill of vision differs from a Humphrey's; assumed
_ROUNDS, _FOLDS = 12, 4
_STEPS_DB = np.r_[-33:-8:3, -7:4].astype(float)  # a template's values
_HEIGHT_RANGE_DB, _HEIGHT_BLUR_DB = (-14.0, 8.0), 1.1  # a field keeps the rest of its height in its template
_ODD_HEIGHT_SHARE, _ODD_HEIGHT_SD_DB = 0.08, 5.0
_BLIND_POINT_SHARE = 0.002  # of locations; assumed, since a regression over visits smooths such points away
_ALIKE = np.exp(-0.5 * (np.log(NORMAL_SD_DB[:, None] / NORMAL_SD_DB) / 0.15) ** 2)  # locations


def train_prior(
    clinic: Path, healthy: Path, out: Path, seed: int = 0, *, overwrite: bool = False
) -> dict[str, int]:
    """Write a prior from patients' fields, less the held-out patients, and healthy tests."""
    with claim([out], "train prior", [clinic, healthy, f"seed={seed}"], overwrite=overwrite):
        patients, controls = read_fields(clinic), read_fields(healthy)
        kept, rng = ~is_held_out(patients.person), np.random.default_rng(seed)
        fields_db, person = patients.deviation_db[kept], patients.person[kept]
        stage = np.take(STAGES, stage_of(fields_db))
        normal, well = stage == "normal", ~is_held_out(controls.person) & _is_even(controls.deviation_db)
        veiled_db = fields_db[normal] + rng.uniform(*_VEIL_DB, (normal.sum(), 1))
        arrays = fit_prior(
            np.vstack([fields_db, veiled_db, controls.deviation_db[well]]),
            np.r_[stage, np.repeat(["veiled", "volunteer"], [normal.sum(), well.sum()])],
            np.r_[person, person[normal], controls.person[well]],
            rng,
        )
        arrays["total_limits_db"] = _limits_db(controls.deviation_db)
        arrays["pattern_limits_db"] = _limits_db(pattern_deviation_db(controls.deviation_db))
        with whole_file(out) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
    return {
        "clinic eyes": int(kept.sum()),
        "held-out eyes": int((~kept).sum()),
        "healthy people": len(np.unique(controls.person)),
    }


def _is_even(fields_db: np.ndarray) -> np.ndarray:
    return pattern_deviation_db(fields_db).min(axis=1) > _EVEN_DB


def fit_prior(
    fields_db: np.ndarray, stage: np.ndarray, person: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Templates for each of the groups. ``stage`` holds keys of the shares."""
    names, which, counts = np.unique(stage, return_inverse=True, return_counts=True)
    weight = (np.array([_SHARES[name] for name in names]) / counts)[which]
    group = np.select(
        [
            np.isin(stage, ["volunteer", "normal", "veiled"]),
            _is_even(fields_db),
            np.isin(stage, ["suspect", "early"]),
        ],
        [stage, "even", "early"],
        "worse",
    )
    parts: list[dict[str, np.ndarray]] = []
    for name, (kind, count) in _GROUPS.items():
        if (own := group == name).any():
            parts.append(_fit_group(fields_db[own], weight[own], person[own], kind, count, rng))
            parts[-1]["templates"] += sum(len(earlier["departures"]) for earlier in parts[:-1])
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return arrays | {"weights": arrays["weights"] / arrays["weights"].sum()}


def _fit_group(
    fields_db: np.ndarray,
    weight: np.ndarray,
    person: np.ndarray,
    kind: int,
    count: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Templates by k-means, and the departures from them of people who were left out of the k-means."""
    locations_deg = grid.locations_deg()
    fields_db = np.maximum(fields_db, -normal_db(locations_deg))  # a regression may end below 0 dB
    height_db = _general_heights_db(fields_db)
    depth_db = fields_db - height_db[:, None]
    depth_db = np.concatenate([depth_db, depth_db[:, grid.UPSIDE_DOWN]])
    depth_db += rng.normal(0, _TILT_DB_PER_DEG, (len(depth_db), 1)) * (np.hypot(*locations_deg.T) - PIVOT_DEG)
    depth_db, height_db = depth_db.clip(DEPTHS_DB[0], DEPTHS_DB[-1]), np.tile(height_db, 2)
    weight = np.r_[weight, _FLIPPED_WEIGHT * weight]
    names, who = np.unique(person, return_inverse=True)
    fold = np.tile(rng.permutation(len(names))[who] % _FOLDS, 2)

    counts = np.zeros((len(_STEPS_DB), len(locations_deg), len(DEPTHS_DB)))
    for left_out in (fold == each for each in np.unique(fold) if (fold != each).any()):
        _, centres_db = _cluster(depth_db[~left_out], weight[~left_out], count, rng)
        rows = _rows(centres_db)[_nearest(depth_db[left_out], centres_db)]
        columns = np.rint(depth_db[left_out] - DEPTHS_DB[0]).astype(int)
        np.add.at(counts, (rows, np.arange(rows.shape[1]), columns), weight[left_out, None] / weight.mean())
    weights, centres_db = _cluster(depth_db, weight, count, rng)
    used, templates = np.unique(_rows(centres_db), return_inverse=True)
    chances = _smooth(counts)[used]
    stray = _BLIND_POINT_SHARE * (kind != HEALTHY)
    return {
        "weights": weights,
        "kinds": np.full(len(weights), kind, np.uint8),
        "templates": templates.reshape(centres_db.shape).astype(np.uint8),
        "departures": ((1 - stray) * chances + stray / len(DEPTHS_DB)).astype(np.float32),
        "heights": _height_chances(centres_db, depth_db, height_db, weight).astype(np.float32),
    }


def _general_heights_db(fields_db: np.ndarray) -> np.ndarray:
    """The mean of each field's better half, or near its best where most of it is lost."""
    better_db = np.sort(fields_db)[:, fields_db.shape[1] // 2 :].mean(axis=1)
    return np.maximum(better_db, general_height_db(fields_db) - 2).clip(*_HEIGHT_RANGE_DB)


def _height_chances(
    centres_db: np.ndarray, depth_db: np.ndarray, height_db: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """For each template, the heights of the fields with about as much local loss."""
    own, others = (np.log1p(np.maximum(-each.mean(axis=1), 0)) for each in (centres_db, depth_db))
    alike = weight * bell(others, own[:, None], 0.2)
    alike /= alike.sum(axis=1, keepdims=True)
    usual = alike @ bell(HEIGHTS_DB, height_db[:, None], _HEIGHT_BLUR_DB)
    odd = bell(HEIGHTS_DB, (alike @ height_db)[:, None], _ODD_HEIGHT_SD_DB)
    return (1 - _ODD_HEIGHT_SHARE) * usual + _ODD_HEIGHT_SHARE * odd


def _nearest(depth_db: np.ndarray, centres_db: np.ndarray) -> np.ndarray:
    return ((centres_db**2).sum(axis=1) - 2 * depth_db @ centres_db.T).argmin(axis=1)


def _cluster(
    depth_db: np.ndarray, weight: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and centres. Fields with more local loss start more centres, since they differ more."""
    start = weight * (depth_db.std(axis=1) + 0.1) ** 1.5
    count = min(count, -(-len(depth_db) // 4))
    centres_db = depth_db[rng.choice(len(depth_db), count, replace=False, p=start / start.sum())]
    for _ in range(_ROUNDS):
        share = (_nearest(depth_db, centres_db) == np.arange(len(centres_db))[:, None]) * weight
        share = share[share.any(axis=1)]
        centres_db = share @ depth_db / share.sum(axis=1, keepdims=True)
    return share.sum(axis=1), centres_db


def _rows(centres_db: np.ndarray) -> np.ndarray:
    return np.abs(centres_db[..., None] - _STEPS_DB).argmin(axis=-1)


def _smooth(counts: np.ndarray) -> np.ndarray:
    """Chances, pooled over locations that vary alike in health.

    Deep values are few, so are blurred more; an empty row stays near its step.
    """
    steps_db = _STEPS_DB[:, None, None]
    blur = bell(DEPTHS_DB, DEPTHS_DB[:, None], 0.4 + 0.07 * np.abs(DEPTHS_DB[:, None]))
    chances = (_ALIKE + 0.02) @ counts @ blur + 10 * bell(DEPTHS_DB, steps_db, 1.5 + 0.15 * np.abs(steps_db))
    return chances / chances.sum(axis=-1, keepdims=True)


def _limits_db(tests_db: np.ndarray) -> np.ndarray:
    """Lower limits of healthy tests. The tail's shape is pooled over locations, as each has few tests."""
    mean, sd = tests_db.mean(axis=0), tests_db.std(axis=0) + 1e-6
    return mean + sd * np.quantile((tests_db - mean) / sd, P_LEVELS)[:, None]
