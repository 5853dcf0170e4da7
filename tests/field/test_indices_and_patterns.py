import numpy as np
import polars as pl
import pytest

from isopter.field import grid, headline, indices
from isopter.field.patterns import PATTERNS, classify, commonest, pattern_of_loss

X, Y = grid.locations_deg().T
RADIUS = np.hypot(X, Y)
DEFECTS = [
    ("central", RADIUS < 6),
    ("peripheral", RADIUS > 11),
    ("peripheral", RADIUS > 6),
    ("hemifield", X < 0),
    ("hemifield", X > 0),
    ("quadrant", (X > 0) & (Y > 0)),
    ("quadrant", (X < 0) & (Y < 0)),
    ("altitudinal", Y > 0),
    ("arcuate", (Y < 0) & (RADIUS > 9) & (RADIUS < 22) & (X < 12)),
    ("arcuate", (np.abs(Y) == 9) & (X < 12) | (X < -12) & (np.abs(Y) < 12) | (np.abs(Y) == 15) & (X < 12)),
    ("nasal step", (X < -18) & (Y > 0)),
    ("paracentral", (X == -3) & (Y == 3)),
    ("paracentral", (X < 0) & (X > -12) & (Y == -3)),
    ("other", np.hypot(X - 15, Y) < 10),
]


def real(data, name):
    columns = [f"td{number + 1}" for number in np.flatnonzero(grid.OUTSIDE_BLIND_SPOT)]
    return pl.read_csv(data / "fields" / name).select(columns).to_numpy()


def test_the_centre_weighs_more_than_the_rim():
    central, rim = (indices.mean_deviation_db(-26.0 * ((X == 3) & (y == Y))) for y in (3, 21))
    assert central < -0.5 < rim < central / 6 < 0
    assert indices.mean_deviation_db(np.full((2, 3, 52), -4.0)) == pytest.approx(np.full((2, 3), -4))


def test_pattern_sd_of_healthy_noise_is_its_root_mean_square_at_any_height():
    fields = np.random.default_rng(0).normal(-5, indices.NORMAL_SD_DB, (4000, 52))
    assert np.mean(indices.pattern_sd_db(fields) ** 2) == pytest.approx(
        np.mean(indices.NORMAL_SD_DB**2), rel=0.02
    )


def test_untested_locations_count_for_nothing():
    tested = Y < 12
    field = np.where(tested, -2.0, np.nan)
    assert indices.mean_deviation_db(field, tested) == pytest.approx(-2)
    assert indices.pattern_sd_db(field, tested) == pytest.approx(0)
    assert indices.pattern_deviation_db(field, tested)[tested] == pytest.approx(0)
    assert indices.sector_differences_db(field, tested) == pytest.approx(
        [0, 0, 0, np.nan, np.nan], nan_ok=True
    )
    assert np.isnan(indices.mean_deviation_db(field, np.zeros(52, bool)))
    assert PATTERNS[classify(field, tested)] == "none"


def test_sectors_find_defects_that_cancel_between_the_halves_and_the_midline_finds_a_hemianopia():
    crossed = -12.0 * ((X < -12) & (Y > 0) | (np.abs(X) < 12) & (Y == -9))
    assert indices.sector_differences_db(crossed)[1:3] == pytest.approx([12, -12])
    assert indices.hemifield_outcome(crossed) == "outside normal limits"
    assert indices.midline_differences_db(-20.0 * (X > 0)) == pytest.approx([-20, -20])
    assert indices.midline_outcome(-20.0 * (X > 0)) == "outside normal limits"
    assert indices.hemifield_outcome(-20.0 * (X > 0)) == "within normal limits"
    assert indices.midline_outcome(-20.0 * (Y > 0)) == "within normal limits"


@pytest.mark.parametrize(("pattern", "inside"), DEFECTS)
@pytest.mark.parametrize(("depth_db", "general_db"), [(13, 0), (30, 0), (20, 5)])
def test_textbook_defects_are_named_through_noise_and_cataract(pattern, inside, depth_db, general_db):
    draws = np.random.default_rng(0).normal(-depth_db * inside - general_db, 1.2, (100, 52))
    assert np.mean(classify(draws) == PATTERNS.index(pattern)) > 0.9
    assert commonest(draws) == pattern == pattern_of_loss(1.0 * inside)


@pytest.mark.parametrize(("general_db", "pattern"), [(0, "none"), (-5, "diffuse"), (-18, "diffuse")])
def test_an_even_field_has_no_local_pattern(general_db, pattern):
    draws = np.random.default_rng(0).normal(general_db, 1.2, (100, 52))
    assert np.mean(classify(draws) == PATTERNS.index(pattern)) > 0.9


def test_loss_that_slopes_across_the_midline_is_no_hemianopia():
    assert PATTERNS[classify(np.clip(X - 12, -24, 0))] not in ("hemifield", "quadrant")


def test_real_healthy_fields_are_even_and_real_glaucoma_follows_the_nerve_fibres(data):
    healthy, glaucoma = real(data, "healthy.csv"), real(data, "glaucoma_retest.csv")
    sd_db = healthy.std(axis=0)
    assert np.corrcoef(sd_db + sd_db[grid.UPSIDE_DOWN], indices.NORMAL_SD_DB)[0, 1] > 0.85
    assert np.mean(classify(healthy) == PATTERNS.index("none")) > 0.9
    for outcome in (indices.hemifield_outcome, indices.midline_outcome):
        assert 0.95 < np.mean([outcome(field) == "within normal limits" for field in healthy]) < 0.99
    named = [PATTERNS[index] for index in classify(glaucoma) if PATTERNS[index] != "none"]
    assert np.isin(named, ["arcuate", "nasal step", "paracentral", "altitudinal"]).mean() > 0.65
    assert np.isin(named, ["hemifield", "quadrant"]).mean() < 0.05


def test_stages():
    rim = np.argsort(-RADIUS)
    fields = np.zeros((7, 52)) - np.array([0, 3, 0, 0, 0, 6.1, 12.1])[:, None]
    fields[2, rim[:3]], fields[3, rim[:1]], fields[4, rim[:3]] = -6, -11, [-6, -6, -11]
    stages = [indices.STAGES[index] for index in indices.stage_of(fields)]
    assert stages == ["normal", "suspect", "suspect", "suspect", "early", "moderate", "severe"]


def test_nasal_loss_on_both_sides_of_the_horizontal_is_no_step():
    assert "step in the upper" in headline.describe("nasal step", (X < -18) & (Y > 0), "right")
    assert "step" not in headline.describe("nasal step", (X < -18) + 0.1, "right")
