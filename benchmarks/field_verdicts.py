"""The closed-loop test on simulated people and real fields that no parameter was fitted to.

Each case is run with the dot as easy to see as assumed, 4 dB easier and 4 dB harder.
Usage: python benchmarks/field_verdicts.py [--eyes N] [--seed N] [--jobs N] [--out eyes.csv]
"""

import argparse
import os
import time
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from fourth_observer import FourthObserver
from third_observer import ThirdObserver

import isopter
from isopter.batch.executors import open_executor
from isopter.field import grid, indices
from isopter.io.tables.fields import read_fields
from isopter.simulate.cohort import is_held_out
from isopter.simulate.fields import humphrey_field
from isopter.simulate.person import SimulatedPerson

DATA = Path(os.environ.get("ISOPTER_DATA", "../shared/data"))
OFFSETS_DB = (0, 4, -4)
OBSERVERS = {"third": ThirdObserver, "fourth": FourthObserver}
X, Y = grid.locations_deg().T
CENTRAL_16 = np.flatnonzero((np.abs(X) < 12) & (np.abs(Y) < 12))
# Each case with its share of --eyes.
CASES = {
    "healthy": 0.5,
    "normal": 0.5,
    "early": 1,
    "moderate": 0.5,
    "severe": 0.5,
    "blind point": 0.5,
    "upper -15": 0.125,
    "upper -30": 0.125,
    "other": 0.25,
    "both": 0.25,
}


@cache
def real_fields(case):
    """Total deviations and ages: of healthy volunteers, or of a clinic's eyes at one stage."""
    fields = read_fields(DATA / "fields" / ("healthy.csv" if case == "healthy" else "uwhvf.csv.gz"))
    chosen = is_held_out(fields.person)
    if case != "healthy":
        chosen &= indices.stage_of(fields.deviation_db) == indices.STAGES.index(case)
    return fields.deviation_db[chosen], fields.age_years[chosen].clip(18, 95)


def true_field(case, index, seed, rng):
    age, deviation_db = rng.uniform(45, 80), np.zeros(52)
    if case == "blind point":
        deviation_db[CENTRAL_16[index % 16]] = -30
    elif case.startswith("upper"):
        deviation_db[Y > 0] = float(case.split()[1])
    else:
        fields_db, ages = real_fields({"other": "early", "both": "early"}.get(case, case))
        row = np.random.default_rng(seed).permutation(len(ages))[index % len(ages)]
        age, deviation_db = ages[row], fields_db[row]
    return humphrey_field(
        deviation_db, eye=str(rng.choice(["left", "right"])), age_years=age, sharp=rng.random() < 0.3
    )


def run(task, seed, family, protocol):
    case, index, offset_db = task
    rng = np.random.default_rng([seed, list(CASES).index(case), index, OFFSETS_DB.index(offset_db)])
    field = true_field(case, index, seed, rng)
    open_eye = case if case in ("other", "both") else "tested"
    observer = OBSERVERS.get(family, partial(SimulatedPerson, family=family))
    person = observer(field, rng, dot_offset_db=offset_db, open_eye=open_eye)
    test = isopter.AdaptiveTest(eye=field.eye, age=field.age_years, seed=index, protocol=protocol)
    slowest_s = 0.0
    while not test.finished:
        began = time.process_time()
        frames = test.next_frames()
        planning_s = time.process_time() - began
        gaze_deg = person.watch(frames)
        began = time.process_time()
        test.add_gaze(frames["time_s"].to_numpy(), gaze_deg)
        slowest_s = max(slowest_s, planning_s + time.process_time() - began)
    result = test.result()
    low, high = result.mean_deviation_interval_db or (np.nan, np.nan)
    least, most = result.pattern_sd_interval_db or (np.nan, np.nan)
    spans = np.array(
        [
            at.deviation_interval_db if at.tested and at.deviation_interval_db else [np.nan] * 2
            for at in result.locations
        ]
    )
    truth_db = field.deviation_db.round(2)
    covered = ((spans[:, 0] <= truth_db) & (truth_db <= spans[:, 1]))[np.isfinite(spans[:, 0])]
    return {
        "case": case,
        "index": index,
        "offset_db": offset_db,
        "age": round(field.age_years),
        "verdict": result.verdict,
        "pattern": result.pattern,
        "chance_abnormal": result.parameters.get("chance_abnormal"),
        "true_db": field.mean_deviation_db,
        "mean_deviation_db": result.mean_deviation_db,
        "covered": None if np.isnan(low) else low <= field.mean_deviation_db <= high,
        "pattern_covered": None
        if np.isnan(low)
        else least <= indices.pattern_sd_db(field.deviation_db) <= most,
        "locations_covered": covered.mean() if len(covered) else None,
        "tested": sum(at.tested for at in result.locations),
        "eye_doubted": bool(result.blind_spot) and result.blind_spot.outcome in ("other side", "absent"),
        "seconds": result.duration_s,
        "slowest_ms": 1000 * slowest_s,
        "reason": result.reason,
    }


def measures():
    """Each row's name, cases, target, and what is shown of its eyes."""
    clinic = ["healthy", "normal", "early", "moderate", "severe"]
    right_eye = [case for case in CASES if case not in ("other", "both")]
    verdict, error = pl.col("verdict"), pl.col("mean_deviation_db") - pl.col("true_db")

    def share(which):
        return lambda eyes: "{:.0%} ({}/{})".format(
            *eyes.select(a=which.mean(), b=which.sum(), c=which.count()).fill_null(0).row(0)
        )

    def figure(form, *parts):
        return lambda eyes: form.format(*(eyes.select(part).fill_null(np.nan).item() for part in parts))

    noticed = pl.col("eye_doubted") & (verdict == "unreliable")
    upper = figure("{:.1f} (true {:.1f})", pl.col("mean_deviation_db").mean(), pl.col("true_db").mean())
    return [
        ("Early loss: abnormal", ["early"], "90%", share(verdict == "abnormal")),
        ("Early loss: normal", ["early"], "", share(verdict == "normal")),
        ("Moderate and severe: abnormal", clinic[3:], "98%", share(verdict == "abnormal")),
        ("Normal eyes: abnormal", clinic[:2], "At most 5%", share(verdict == "abnormal")),
        ("The same, of a clinic's alone", ["normal"], "", share(verdict == "abnormal")),
        ("Normal eyes: normal", clinic[:2], "At least 85%", share(verdict == "normal")),
        (
            "One blind central location: normal",
            ["blind point"],
            "At most 1 in 16",
            share(verdict == "normal"),
        ),
        ("Mean deviation's interval covers", clinic, "85 to 95%", share(pl.col("covered"))),
        ("The same, in severe loss", ["severe"], "", share(pl.col("covered"))),
        ("Pattern SD's interval covers", clinic, "", share(pl.col("pattern_covered"))),
        (
            "Mean deviation's error, dB: mean, SD",
            clinic,
            "",
            figure("{:+.1f}, {:.1f}", error.mean(), error.std()),
        ),
        ("Locations' intervals cover", clinic, "", figure("{:.0%}", pl.col("locations_covered").mean())),
        ("Upper half at −15 dB: mean deviation", ["upper -15"], "Within 2 dB", upper),
        ("Upper half at −30 dB: mean deviation", ["upper -30"], "Within 2 dB; 4 dB lower", upper),
        ("Wrong eye noticed", ["other"], "90%", share(noticed)),
        ("Both eyes noticed", ["both"], "90%", share(noticed)),
        ("The right eye doubted", right_eye, "At most 5%", share(pl.col("eye_doubted"))),
        ("Median time an eye, s", clinic, "At most 85", figure("{:.0f}", pl.col("seconds").median())),
        ("Tests of over 85 s", clinic, "", share(pl.col("seconds") > 85)),
        ("All 52 locations tested", clinic, "", share(pl.col("tested") == 52)),
        (
            "An eye's slowest step, median ms of CPU",
            clinic,
            "Under 20",
            figure("{:.0f}", pl.col("slowest_ms").median()),
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--eyes", type=int, default=4, help="with early loss, at each offset; the other cases follow"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--family", choices=[*OBSERVERS, "held_out", "fitting"], default="third")
    parser.add_argument("--protocol", choices=["standard", "thorough"], default="standard")
    parser.add_argument("--out", type=Path, help="a table of every eye")
    asked = parser.parse_args()
    tasks = [
        (case, index, offset_db)
        for case, share in CASES.items()
        for index, offset_db in product(range(int(np.ceil(share * asked.eyes))), OFFSETS_DB)
    ]
    with open_executor(asked.jobs, None) as executor:
        rows = executor.map(
            partial(run, seed=asked.seed, family=asked.family, protocol=asked.protocol), tasks
        )
        eyes = pl.DataFrame(list(rows), infer_schema_length=None)
    if asked.out:
        eyes.write_csv(asked.out)
    print("| Measure | As assumed | 4 dB easier | 4 dB harder | All | Target |\n|---|---|---|---|---|---|")
    for name, cases, target, show in measures():
        own = eyes.filter(pl.col("case").is_in(cases))
        cells = [show(part) for part in (*(own.filter(offset_db=db) for db in OFFSETS_DB), own)]
        print("| " + " | ".join([name, *cells, target]) + " |")


if __name__ == "__main__":
    main()
