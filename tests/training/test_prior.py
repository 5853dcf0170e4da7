import numpy as np
import polars as pl
import pytest

from isopter.field.bayes.prior import load_prior
from isopter.io.tables.fields import DEVIATION_COLUMNS
from isopter.simulate.cohort import is_held_out


def test_held_out_patients_never_reach_the_prior(cli, tmp_path):
    rng = np.random.default_rng(0)
    people = np.arange(200).astype(str)
    clinic = rng.normal(np.where(is_held_out(people), -25, -4)[:, None], 1.5, (200, 52))
    for name, fields in {"clinic.csv": clinic, "healthy.csv": rng.normal(0, 1.5, (200, 52))}.items():
        pl.DataFrame(fields, schema=DEVIATION_COLUMNS).with_columns(id=people).write_csv(tmp_path / name)
    outcome = cli(
        "train", "prior", tmp_path / "clinic.csv", tmp_path / "healthy.csv", "--out", tmp_path / "p.npz"
    )
    assert outcome.status == 0
    prior = load_prior(tmp_path / "p.npz")
    mean_db = prior.sample(rng, 500).mean(axis=1)
    assert np.mean(mean_db < -20) < 0.02  # the held-out quarter are all lower, and few classic defects are
    assert 0.3 < np.mean(abs(mean_db + 4) < 2) < 0.6  # the other patients, beside healthy people and shapes
    assert prior.total_limits_db[0].mean() == pytest.approx(-1.645 * 1.5, abs=0.2)


def test_the_command_rebuilds_the_shipped_prior(cli, data, tmp_path):
    fields = data / "fields"
    cli("train", "prior", fields / "uwhvf.csv.gz", fields / "healthy.csv", "--out", tmp_path / "p.npz")
    built, shipped = load_prior(tmp_path / "p.npz"), load_prior()
    assert built.heights == pytest.approx(shipped.heights, abs=1e-3)
    # A last digit can move a field to another template, so the two are compared by what they draw.
    built_db, shipped_db = (each.sample(np.random.default_rng(0), 4000) for each in (built, shipped))
    assert built_db.mean(axis=0) == pytest.approx(shipped_db.mean(axis=0), abs=0.6)
    assert built_db.std() == pytest.approx(shipped_db.std(), abs=0.3)
