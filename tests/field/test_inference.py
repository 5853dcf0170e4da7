"""The inference of method bayes: against exact sampling, and for the coverage of its intervals."""

from dataclasses import replace

import numpy as np
import pytest

from isopter import SimulatedPerson, humphrey_field, map_field
from isopter.field import grid
from isopter.field.bayes.blind_spot import Viewing
from isopter.field.bayes.events import JUMP, Events
from isopter.field.bayes.fields import LEVELS_DB, Fields
from isopter.field.bayes.likelihood import Likelihood, median_latency_s
from isopter.field.bayes.person import lapse_chances
from isopter.field.bayes.posterior import Posterior, infer
from isopter.field.bayes.prior import EVEN, HEALTHY, LOCAL, load_prior
from isopter.field.bayes.responses import Person, load_responses
from isopter.field.sensitivity import Scale, normal_db
from isopter.stimulus.paths import trial_table


def jumps(retinal, contrast, latency_s, saccade=None):
    """Events far apart in time, from the screen's centre. A NaN latency is a wait of 0.9 s in vain."""
    retinal, latency_s = np.asarray(retinal, complex), np.asarray(latency_s, float)
    none, waited_s = np.zeros(len(retinal)), np.nan_to_num(latency_s, nan=0.9)
    saccade = 0.92 * retinal * np.isfinite(latency_s) if saccade is None else saccade
    return Events(
        start_s=100.0 * np.arange(len(retinal)),
        kind=np.full(len(retinal), JUMP),
        retinal=retinal,
        wander_deg=none,
        stray_deg=none,
        contrast=none + contrast,
        waited_s=waited_s,
        moved_s=waited_s + 0.02,
        saccade=saccade,
        needed=retinal,
        gaze=none + 0j,
        lost_s=none,
    )


def test_the_posterior_matches_exact_sampling_on_a_small_case():
    """Dots on and between locations, weighed by importance sampling from the prior, with the person known."""
    events = jumps(
        [-9 + 9j, -6 + 9j, -8 + 12j, -3 + 15j, -15 + 3j, 3 - 9j, 6 - 6j, -9 - 9j, 3 + 3j, -7 + 7j],
        [0.15, 0.2, 1.0, 0.15, 0.3, 0.2, 0.3, 0.2, 0.06, 1.0],
        [np.nan, np.nan, 0.33, np.nan, 0.35, 0.35, 0.33, 0.35, np.nan, 0.28],
    )
    posterior = Posterior("right", 60, Scale())
    from_prior = [posterior.fields.draw(np.random.default_rng(seed), 4000) for seed in range(12)]
    deviation_db = np.concatenate([each.deviation_db for each in from_prior])
    level_db = deviation_db + np.concatenate([each.error_db for each in from_prior])[:, None]
    posterior.add(events)
    for _ in range(8):
        posterior.update(fit_person=False)

    sites, lapse = posterior._sites, posterior.lapse_rate
    unseen, table = Likelihood.of(events, posterior.responses).unseen_and_seen(
        posterior.person, LEVELS_DB - sites.needed_db, LEVELS_DB - posterior.fields.error_db + sites.normal_db
    )
    weights = np.ones(len(level_db))
    for i, (neighbours, shares) in enumerate(zip(sites.neighbours, sites.shares, strict=True)):
        seen = np.interp(level_db[:, neighbours], LEVELS_DB, table[i]) @ shares
        seen += (1 - shares.sum()) * table[i, (LEVELS_DB > -30) & (LEVELS_DB < 4)].mean()
        weights *= lapse * unseen[i] + (1 - lapse) * seen
    weights /= weights.sum()
    assert 1 / (weights**2).sum() > 500

    marginals, clipped_db = posterior.fields.marginals, np.maximum(level_db, LEVELS_DB[0])
    assert np.abs(weights @ clipped_db - clipped_db.mean(axis=0)).max() > 2  # the events matter
    assert marginals @ LEVELS_DB == pytest.approx(weights @ clipped_db, abs=0.6)
    assert marginals[:, LEVELS_DB < -10.5].sum(axis=1) == pytest.approx(
        weights @ (level_db < -10.5), abs=0.04
    )
    drawn_db = posterior.fields.draw(np.random.default_rng(0), 4000).deviation_db.mean(axis=1)
    for low_db in (-8, -5, -2):
        exact = weights @ (deviation_db.mean(axis=1) < low_db)
        assert np.mean(drawn_db < low_db) == pytest.approx(exact, abs=0.04)


def measured(level_db, rng):
    """The fields, given each location's level with a normal error of 4 dB."""
    scores = (LEVELS_DB - rng.normal(level_db, 4)[:, None]) / 4
    return Fields.given(-0.5 * scores**2, load_prior(), Scale().sd_db)


def test_the_kinds_of_field_add_up_to_the_whole_posterior():
    fields = measured(np.where(np.arange(52) < 2, -9.0, -2.0), np.random.default_rng(0))
    shares = np.bincount(load_prior().kinds, fields.weights.sum(axis=1))
    assert shares.min() > 0.01
    mixed = sum(shares[kind] * fields.marginals_if(kind) for kind in (HEALTHY, EVEN, LOCAL))
    assert mixed == pytest.approx(fields.marginals, abs=1e-4)


def test_the_prior_does_not_make_severe_fields_shallower_on_average():
    """Sensitivity ends at 0 dB. A prior that puts blind places below that lifts the rest to fit them."""
    rng, floor_db = np.random.default_rng(0), -normal_db(grid.locations_deg())
    errors_db = []
    for deviation_db in load_prior().sample(rng, 300):
        draws_db = measured(deviation_db + rng.normal(0, Scale().sd_db), rng).draw(rng, 20).deviation_db
        errors_db.append(np.maximum(draws_db, floor_db).mean() - deviation_db.mean())
    assert abs(np.mean(errors_db)) < 0.3


def test_the_chain_of_lapses_matches_a_sum_over_every_history():
    start_s, attentive, rate = np.array([0, 0.4, 0.9, 3.0]), np.array([0.02, 0.1, 30, 1]), 0.05
    lapsed = (np.arange(16)[:, None] >> np.arange(4)) & 1
    chance = np.column_stack(
        [np.full(16, rate), rate + np.exp(-np.diff(start_s) / 0.8) * (lapsed[:, :-1] - rate)]
    )
    prior, likelihood = np.where(lapsed, chance, 1 - chance).prod(axis=1), np.where(lapsed, 1, attentive)
    others = prior[:, None] * likelihood.prod(axis=1, keepdims=True) / likelihood
    assert lapse_chances(start_s, attentive, rate, 0.8) == pytest.approx(
        (others * lapsed).sum(0) / others.sum(0)
    )


@pytest.mark.parametrize("margin_db", [-20, 0, 12])
def test_the_likelihood_is_a_probability_over_all_outcomes(margin_db):
    """No saccade for 0.6 s, or one at any time before that and to any place on a large screen."""
    times_s, landings = (
        np.arange(0.01, 0.6, 0.02),
        (grid.mesh_deg(*[np.arange(-29.5, 30)] * 2) @ [1, 1j]).ravel(),
    )
    latency_s, saccade = (each.ravel() for each in np.meshgrid(times_s, landings))
    events = jumps(np.full(len(saccade) + 1, 10j), 1, np.r_[latency_s, 0.61], np.r_[saccade, 0])
    responses = load_responses()
    likelihood = Likelihood.of(events, responses)
    likelihood = replace(likelihood, roamed=np.full_like(likelihood.roamed, 1 / len(landings)))
    person = Person(*np.exp(responses.log_prior()[0]))
    _, table = likelihood.unseen_and_seen(person, np.array([margin_db]), np.array([30.0]))
    assert 0.02 * table[:-1].sum() + table[-1, 0] == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("latency_s", [0.17, 0.45])
def test_slowness_goes_to_the_person_and_not_to_the_field(latency_s):
    rng = np.random.default_rng(0)
    points = np.tile(grid.PLACES, 2)
    contrast = np.repeat([0.3, 2.0], 52)
    posterior = infer(
        jumps(points, contrast, latency_s * rng.lognormal(0, 0.15, 104)), "right", 55, Scale(), Viewing()
    )
    assert median_latency_s(posterior.person, np.array(15 + 0j), np.array(12)) == pytest.approx(
        latency_s, rel=0.15
    )
    assert posterior.draw(200).deviation_db.mean() > -1.5


def test_a_quick_answer_in_a_lucky_moment_does_not_clear_a_deep_loss():
    """In damage a dot at threshold is often seen well, and then answered nearly as soon as a plain one."""
    responses = load_responses()
    person, likelihood = (
        Person(*np.exp(responses.log_prior()[0])),
        Likelihood.of(jumps([10j], 1, [0.23]), responses),
    )
    _, table = likelihood.unseen_and_seen(person, np.array([0.0, 25.0]), np.array([5.0, 30.0]))
    assert table[0, 0] > 0.1 * table[0, 1]


def test_a_location_is_tested_by_a_late_answer_but_not_by_an_answer_beside_it():
    points = [-9 + 9j, 12 - 12j, *grid.PLACES[:6]]
    events = jumps(points, 3.0, [1.25, 0.3, *[0.25] * 6])
    posterior = infer(
        replace(events, saccade=events.saccade * np.r_[0.4, [1] * 7]), "right", 55, Scale(), Viewing()
    )
    late, beside = np.abs(grid.PLACES - points[0]) < 1, np.abs(grid.PLACES - points[1]) < 5
    assert posterior.tested[late].all()
    assert not posterior.settled()[late].any()
    assert not posterior.tested[beside].any()


def test_intervals_cover_nine_truths_in_ten():
    """Fields from the prior, on benches as uncertain as is assumed, for people that nothing was fitted to."""
    rng = np.random.default_rng(0)
    locations, means, bounds = [], [], []
    for deviation_db in load_prior().sample(rng, 60):
        field = humphrey_field(deviation_db)
        person = SimulatedPerson(
            field, rng, family="held_out", dot_offset_db=rng.normal(0, 3), eccentric=False
        )
        path_deg = rng.uniform([-14, -11], [14, 11], (80, 2)).repeat(54, axis=0)
        contrast = np.exp(rng.uniform(np.log(0.05), np.log(25), 80)).repeat(54)
        result = map_field(person.record(trial_table("jumps", "saccadic", contrast, path_deg, 60)), age=55)
        if result.mean_deviation_db is not None:
            table = result.to_table().with_columns(truth=field.deviation_db).filter("tested")
            locations += list(
                table["truth"].is_between(table["deviation_low_db"] - 0.01, table["deviation_high_db"])
            )
            low_db, high_db = result.mean_deviation_interval_db
            means.append(low_db <= field.mean_deviation_db <= high_db)
            bounds += table.filter("below_range").select("deviation_db", "deviation_high_db", "truth").rows()
    assert len(means) > 55
    assert 0.85 < np.mean(locations) < 0.96
    assert 0.8 < np.mean(means) < 0.99  # 90%, give or take 2.5 standard errors
    bound_db, high_db, truth_db = np.transpose(bounds)
    assert (bound_db == high_db).all()
    assert np.mean(truth_db <= bound_db) > 0.9
