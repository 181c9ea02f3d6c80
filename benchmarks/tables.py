"""The fleet reader beside plain pandas, each from a CSV to a matrix of meters by intervals."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Figure, cost_of
from wattlens.tables.writer import table_writer, write_table

_OURS = "import sys, pathlib, wattlens.tables.fleet as f; f.read_fleet(pathlib.Path(sys.argv[1]))"
_PANDAS_LONG = """
import sys, pandas as pd
frame = pd.read_csv(sys.argv[1], dtype={"meter": str}, parse_dates=["timestamp"])
frame.pivot(index="meter", columns="timestamp", values="energy_kwh").to_numpy("float32")
"""
_PANDAS_WIDE = """
import sys, pandas as pd
frame = pd.read_csv(sys.argv[1], dtype={"CONS_NO": str}, index_col=["CONS_NO", "FLAG"])
frame.set_axis(pd.to_datetime(frame.columns), axis=1).sort_index(axis=1).to_numpy("float32")
"""


def write_long(path: Path, meters: int) -> None:
    """28 days of hourly readings, a thousand meters at a time."""
    random, times = np.random.default_rng(0), np.arange("2026-01-05", "2026-02-02", 3600, "datetime64[s]")
    with table_writer(path) as write:
        for first in range(0, meters, 1000):
            ids = np.array([f"{meter:08}" for meter in range(first, min(first + 1000, meters))], object)
            kwh = random.gamma(2, 0.2, len(ids) * len(times)).round(3)
            write({"meter": ids.repeat(len(times)), "timestamp": np.tile(times, len(ids)), "energy_kwh": kwh})


def write_wide(path: Path, meters: int) -> None:
    """630 days in SGCC's layout, a fifth of them blank."""
    random, days = np.random.default_rng(0), np.datetime64("2014-01-01") + np.arange(630)
    kwh = np.where(random.random((630, meters)) < 0.2, np.nan, random.gamma(2, 4, (630, meters)).round(2))
    ids = {"CONS_NO": [f"{meter:032X}" for meter in range(meters)], "FLAG": random.integers(2, size=meters)}
    write_table(path, ids | dict(zip(map(str, random.permutation(days)), kwh, strict=True)))


def run(quick: bool) -> list[Figure]:
    figures = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "fleet.csv")
        for shape, write, pandas, sizes in (
            ("28 days hourly, long", write_long, _PANDAS_LONG, (1000, 10_000)),
            ("630 days, wide", write_wide, _PANDAS_WIDE, (3083, 30_832)),
        ):
            for meters in [size // 100 for size in sizes] if quick else sizes:
                write(path, meters)
                ours, theirs = (cost_of(sys.executable, "-c", code, path) for code in (_OURS, pandas))
                figures.append(
                    Figure(f"Reading a CSV of {meters:,} meters, {shape}", str(ours), f"pandas: {theirs}")
                )
    return figures
