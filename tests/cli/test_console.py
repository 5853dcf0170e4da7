import os
import subprocess
import sys

import polars as pl


def test_a_name_that_the_console_cannot_show_is_escaped(cli, tmp_path):
    path = tmp_path / "eye.csv"
    assert cli("simulate", "observer", "--trials", 1, "--rate-hz", 60, "--out", path).status == 0
    pl.read_csv(path).with_columns(trial="試" + pl.col("trial")).write_csv(path)
    command = [sys.executable, "-m", "isopter", "quality", path]
    run = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert run.returncode == 0
    assert rb"\u8a66smooth" in run.stdout
