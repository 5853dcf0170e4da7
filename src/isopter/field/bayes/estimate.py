"""Method ``bayes``: total deviation in dB with intervals, read off the posterior over whole fields."""

from functools import cache
from typing import Any

import numpy as np

from isopter.data.result import Estimate, Flag, Hemifields, Interval, Location
from isopter.field import grid, indices
from isopter.field.bayes import verdict as judged
from isopter.field.bayes.finding import finding
from isopter.field.bayes.posterior import LOST_DB, Posterior
from isopter.field.bayes.prior import P_LEVELS
from isopter.field.norms import Norms
from isopter.field.paper.retinal import field_map
from isopter.field.sensitivity import DEFAULT_AGE_YEARS, DEPTH_LOG_SD, normal_db

NORMS = "SUNY-IU age model, with a prior fitted to real fields"

DRAWS = 600
_BEYOND_RANGE_DB = 8.0
_MAPPED_WITHIN_DEG = 4.5  # of a tested location: the corners of its square
_X_DEG, _Y_DEG = grid.locations_deg().T


def estimate(posterior: Posterior, norms: Norms) -> Estimate:
    """The field that a posterior implies. The same events always give the same numbers."""
    draws, tested, scale = posterior.draw(DRAWS, DEPTH_LOG_SD), posterior.tested, posterior.scale
    deviation_db, in_db = draws.deviation_db, not np.isnan(posterior.events.contrast).any()
    loss = (deviation_db < LOST_DB).mean(axis=0)
    locations = _locations(posterior, deviation_db, loss) if in_db else _chances_only(posterior, loss)
    figures = _figures(posterior, deviation_db) if in_db and tested.any() else {}
    signs = judged.Signs.of(posterior, draws, norms.bayes_chance_limit)
    # Whatever the map shows as lost, the verdict does not pass.
    shown = any(map(_shows_loss, locations)) or any(
        half and half.outcome == "outside normal limits"
        for half in map(figures.get, ("hemifields", "midline"))
    )
    verdict = signs.verdict(shown=shown or bool(posterior.locus))
    pattern, reason = finding(posterior, draws, verdict, signs.excess_db)
    fine_loss = _fine_loss(loss, tested)
    source = f"anchored to {norms.name}" if norms.anchor else "assumed"
    own_limit = (
        f"; limit of normal from {norms.name}" if norms.bayes_chance_limit and not norms.anchor else ""
    )
    return Estimate(
        norms=f"{NORMS}; the dot's place on the dB scale is {source}{own_limit}",
        verdict=verdict,
        reason=reason,
        pattern=pattern,
        loss_index=round(np.nanmean(fine_loss), 4) if tested.any() else None,
        **figures,
        detectable_loss_db=judged.detectable_loss_db(posterior)
        if figures and verdict != "abnormal"
        else None,
        flags=_flags(signs, locations) if figures else [],
        locations=locations,
        map=field_map(fine_loss[:, ::-1] if posterior.eye == "left" else fine_loss),
        parameters={
            "dot_advantage_db": scale.advantage_db,
            "dot_advantage_sd_db": round(scale.sd_db, 2),
            "dot_advantage_db_per_deg": scale.db_per_deg,
            "age_years": posterior.age or DEFAULT_AGE_YEARS,
            "lost_below_db": LOST_DB,
            "chance_abnormal": round(judged.chance_abnormal(posterior), 3),
            "abnormal_above_chance": round(signs.limit_chance, 3),
            "latency_s": round(float(posterior.person.latency_s), 3),
            "looks": len(posterior.events),
            "person": {name: round(float(value), 3) for name, value in posterior.person._asdict().items()},
        },
    )


def _shows_loss(location: Location) -> bool:
    lowest_db = min(location.deviation_db or 0, location.pattern_deviation_db or 0)
    return location.tested and (round(lowest_db) <= LOST_DB or (location.loss or 0) > 0.5)


def _quantiles(draws: np.ndarray) -> np.ndarray:
    """The 5th, 50th and 95th percentiles along the first axis."""
    return np.sort(draws.T).T[[len(draws) // 20, len(draws) // 2, -1 - len(draws) // 20]]


def _interval(draws: np.ndarray) -> Interval:
    low, _, high = _quantiles(draws)
    return round(low, 2), round(high, 2)


def _range_db(posterior: Posterior) -> np.ndarray:
    """The total deviation at which each location sees the brightest dot half of the time."""
    brightest = np.abs(posterior.events.contrast).max(initial=0)
    return (
        posterior.scale.needed_db(brightest, grid.locations_deg(), posterior.age) - posterior.fields.error_db
    )


def _figures(posterior: Posterior, deviation_db: np.ndarray) -> dict[str, Any]:
    tested, range_db = posterior.tested, _range_db(posterior)
    # How far a loss goes beyond the dot's range was not measured, so the figures count it for a little way
    # only, and their intervals leave room for it to end there, or to go on to blindness.
    least_db, counted_db = (
        np.maximum(deviation_db, range_db - beyond_db) for beyond_db in (0, _BEYOND_RANGE_DB)
    )
    below = np.median(deviation_db, axis=0) < range_db
    most_db = np.where(
        below & (deviation_db < range_db), -normal_db(grid.locations_deg(), posterior.age), deviation_db
    )
    figures: dict[str, Any] = {}
    for name, index in {
        "mean_deviation": indices.mean_deviation_db,
        "pattern_sd": indices.pattern_sd_db,
    }.items():
        value_db = round(index(counted_db).mean(), 2)
        ends_db = [*_interval(index(deviation_db)), value_db]
        ends_db += [round(np.median(index(extreme_db)), 2) for extreme_db in (least_db, most_db)]
        figures |= {f"{name}_db": value_db, f"{name}_interval_db": (min(ends_db), max(ends_db))}
    upper, temporal = (
        (_Y_DEG > 0) & tested & tested[grid.UPSIDE_DOWN],
        (_X_DEG > 0) & tested & tested[indices.SIDEWAYS],
    )
    return figures | {
        "hemifields": _halves(
            (deviation_db - deviation_db[:, grid.UPSIDE_DOWN])[:, upper],
            indices.sector_differences_db(deviation_db, tested),
            indices.hemifield_outcome(deviation_db, tested),
        ),
        "midline": _halves(
            (deviation_db - deviation_db[:, indices.SIDEWAYS])[:, temporal],
            indices.midline_differences_db(deviation_db, tested),
            indices.midline_outcome(deviation_db, tested),
        ),
    }


def _halves(pairs_db: np.ndarray, sectors_db: np.ndarray, outcome: indices.Outcome) -> Hemifields | None:
    """None where no location was tested together with its mirror image."""
    if not pairs_db.size:
        return None
    return Hemifields(
        difference_db=round(pairs_db.mean(), 2),
        difference_interval_db=_interval(pairs_db.mean(axis=1)),
        outcome=outcome,
        sectors_db=[round(each, 2) if np.isfinite(each) else None for each in np.median(sectors_db, axis=0)],
    )


def _chances_only(posterior: Posterior, loss: np.ndarray) -> list[Location]:
    return [
        Location(x_deg=x, y_deg=y, tested=bool(tested), loss=round(chance, 3))
        for (x, y), tested, chance in zip(
            grid.locations_deg(posterior.eye), posterior.tested, loss, strict=True
        )
    ]


def _probability_levels(draws_db: np.ndarray, limits_db: np.ndarray) -> np.ndarray:
    """For each location, a bound on the chance that a healthy eye is as low, with this eye's uncertainty."""
    spacing_db = (limits_db[0] - limits_db[-1]) / 2  # about one SD of healthy eyes
    knots_db = np.vstack([limits_db[-1] - 3 * spacing_db, limits_db[::-1], limits_db[0] + 3 * spacing_db])
    logs = np.log([1e-4, *P_LEVELS[::-1], 1])
    chance = [
        np.exp(np.interp(own, knots, logs)).mean() for own, knots in zip(draws_db.T, knots_db.T, strict=True)
    ]
    return np.array([1, *P_LEVELS])[np.less.outer(chance, P_LEVELS).sum(axis=1)]


def _locations(posterior: Posterior, deviation_db: np.ndarray, loss: np.ndarray) -> list[Location]:
    prior, tested, points_deg = posterior.prior, posterior.tested, grid.locations_deg()
    floor_db = -normal_db(points_deg, posterior.age)
    low_db, total_db, high_db = _quantiles(deviation_db)
    height_db = indices.general_height_db(total_db, tested if tested.any() else None)
    range_db = _range_db(posterior)
    beyond = tested & (total_db < range_db)
    high_db = np.where(beyond, np.maximum(high_db, range_db), high_db)
    # The bound is the top of the interval. Where that leaves room for health there is none to give.
    below = beyond & (high_db <= np.maximum(range_db, prior.total_limits_db[0]))
    total_db = np.select([below, beyond], [high_db, range_db], total_db)
    # Neighbours never clear a place, and the prior never says how far below the dot's range one lies.
    low_db = np.where(posterior.settled() & ~beyond, low_db, floor_db)
    total_p = _probability_levels(deviation_db, prior.total_limits_db)
    pattern_p = _probability_levels(indices.pattern_deviation_db(deviation_db), prior.pattern_limits_db)
    return [
        Location(
            x_deg=x,
            y_deg=y,
            tested=bool(tested[i]),
            below_range=bool(below[i]),
            loss=round(loss[i], 3),
            deviation_db=round(total_db[i], 2),
            deviation_interval_db=(round(low_db[i], 2), round(high_db[i], 2)),
            sensitivity_db=round(total_db[i] - floor_db[i], 2),
            pattern_deviation_db=round(total_db[i] - height_db, 2),
            deviation_p=total_p[i] if tested[i] else None,
            pattern_deviation_p=pattern_p[i] if tested[i] else None,
        )
        for i, (x, y) in enumerate(grid.locations_deg(posterior.eye))
    ]


def _flags(signs: judged.Signs, locations: list[Location]) -> list[Flag]:
    flags = []
    if below := sum(location.below_range for location in locations):
        text = (
            f"At {below} location{'s' * (below > 1)} the loss is beyond the brightest dot, so only an "
            f"upper bound is given. Mean deviation counts at most {_BEYOND_RANGE_DB:g} dB beyond that "
            "dot, and may be as low as its interval allows."
        )
        flags.append(Flag(code="below_range", text=text))
    if signs.excess_db > judged.GENERAL_LOSS_DB[0]:
        text = (
            f"Even at its best places this eye needed a dot {signs.general_loss_db:.0f} dB "
            "brighter than expected: a general loss, as from a cataract, or else a dot that is harder to see "
            "on this bench than the scale says."
        )
        flags.append(Flag(code="general_loss", text=text))
    return flags


@cache
def _fine_basis() -> tuple[np.ndarray, np.ndarray]:
    """Each location's weight at each point of the fine grid, and whether it is near."""
    points_deg = grid.mesh_deg().reshape(-1, 2)
    near = grid.squared_distances(points_deg, grid.locations_deg()) < _MAPPED_WITHIN_DEG**2
    return grid.interpolation_weights(points_deg, 2.0), near


def _fine_loss(loss: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The chance of loss on a right eye's fine grid; NaN where untested."""
    weights, near = _fine_basis()
    return np.where(near[:, tested].any(axis=1), weights @ loss, np.nan).reshape(len(grid.FINE_Y_DEG), -1)
