"""`train theft` at the paper's size and `theft` on a fleet, then at ten times that, on simulated homes."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.harness import WATTLENS, Cost, Figure, cost_of
from wattlens.arrays import Floats
from wattlens.simulation import simulate

_CUSTOMERS, _CUSTOMER_DAYS, _THEFT_SHARE = 30_832, 630, 0.0789  # as in the paper
_METERS, _METER_DAYS = 10_000, 56
_HOMES, _BLOCK = 40, 2000
_FIRST_DAY = np.datetime64("2025-01-06")

_PLAIN_TRAINING = """
import sys, lightgbm, pandas
table = pandas.read_parquet(sys.argv[1]).set_index("CONS_NO")
labels = table.pop("FLAG")
lightgbm.LGBMClassifier(verbosity=-1).fit(table.to_numpy(), labels)
"""
_PLAIN_SCORING = """
import sys, pandas
table = pandas.read_parquet(sys.argv[1])
latest = table.timestamp > table.timestamp.max() - pandas.Timedelta(days=14)
means = table.groupby(["meter", latest], observed=True).energy_kwh.mean().unstack()
(means[True] / means[False]).to_csv(sys.argv[1] + ".out")
"""


def run(quick: bool) -> list[Figure]:
    shrink = 20 if quick else 1
    with TemporaryDirectory() as name:
        return [*_training(Path(name), _CUSTOMERS // shrink), *_scoring(Path(name), _METERS // shrink)]


def _fleet_kwh(meters: int, days: int, a_day: int) -> Iterator[tuple[int, Floats, Floats]]:
    """Rescaled, noisy homes in blocks: the first meter's number, labels, and [meters, intervals]."""
    rng = np.random.default_rng(0)
    homes = np.stack([simulate(seed, days=days, period_s=3600).energy_kwh for seed in range(_HOMES)])
    homes = homes.reshape(_HOMES, days * a_day, -1).sum(2, dtype=np.float32)
    for first in range(0, meters, _BLOCK):
        size = min(_BLOCK, meters - first)
        kwh = homes[rng.integers(_HOMES, size=size)] * rng.uniform(0.5, 2, (size, 1)).astype(np.float32)
        kwh *= 0.8 + 0.4 * rng.random(kwh.shape, np.float32)
        is_theft = rng.random(size) < _THEFT_SHARE
        stolen = np.arange(days * a_day) > rng.uniform(0.4, 0.9, (size, 1)) * days * a_day
        kwh *= np.where(stolen & is_theft[:, None], rng.uniform(0.2, 0.95, (size, 1)).astype(np.float32), 1)
        yield first, is_theft.astype(np.float32), kwh.round(3)


def _write(path: Path, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _ids(first: int, size: int) -> pa.Array:
    return pa.array([f"m{number}" for number in range(first, first + size)])


def _training(folder: Path, customers: int) -> list[Figure]:
    def measure(size: int) -> Cost:
        rng, dates = np.random.default_rng(1), (_FIRST_DAY + np.arange(_CUSTOMER_DAYS)).astype(str).tolist()
        _, labels, kwh = zip(*_fleet_kwh(size, _CUSTOMER_DAYS, 1), strict=True)
        columns = {"CONS_NO": _ids(0, size), "FLAG": np.concatenate(labels).astype(np.int8)}
        for day, date in enumerate(dates):
            known = np.concatenate([block[:, day] for block in kwh])
            columns[date] = pa.array(known, mask=rng.random(size) < 0.02)
        pyarrow.parquet.write_table(pa.table(columns), source)
        return cost_of(WATTLENS, "train", "theft", source, "--out", folder / "model")

    source = folder / "customers.parquet"
    usual, plain, tenfold = _costs(measure, customers, _PLAIN_TRAINING, source)
    work = f"`train theft`, {customers:,} labelled customers by {_CUSTOMER_DAYS} days"
    return [
        _timed(work, usual, f"{plain} for one default LightGBM on the raw days", target_s=10),
        _tenfold(f"`train theft`, {10 * customers:,} customers", tenfold, usual),
    ]


def _scoring(folder: Path, meters: int) -> list[Figure]:
    def blocks(size: int) -> Iterator[pa.Table]:
        hours = (_FIRST_DAY + np.arange(_METER_DAYS * 24).astype("m8[h]")).astype("M8[ms]")
        for first, _, kwh in _fleet_kwh(size, _METER_DAYS, 24):
            meter = _ids(first, len(kwh)).take(np.arange(len(kwh)).repeat(len(hours)))
            yield pa.table({"meter": meter, "timestamp": np.tile(hours, len(kwh)), "energy_kwh": kwh.ravel()})

    def measure(size: int) -> Cost:
        _write(source, blocks(size))
        return cost_of(WATTLENS, "theft", source, "--out", folder / "scores.csv")

    source = folder / "readings.parquet"
    usual, plain, tenfold = _costs(measure, meters, _PLAIN_SCORING, source)
    work = f"`theft`, {meters:,} meters by {_METER_DAYS} days, a row an hour"
    return [
        _timed(work, usual, f"{plain} for pandas to compare each meter's mean with its past", target_s=5),
        _tenfold(f"`theft`, {10 * meters:,} meters", tenfold, usual),
    ]


def _costs(measure: Callable[[int], Cost], size: int, script: str, source: Path) -> tuple[Cost, Cost, Cost]:
    """Ours, the baseline's and ours at ten times the size, in that order: `measure` writes `source`."""
    return measure(size), cost_of(sys.executable, "-c", script, source), measure(10 * size)


def _timed(work: str, cost: Cost, baseline: str, target_s: int) -> Figure:
    return Figure(work, str(cost), baseline, f"under {target_s} s", cost.wall_s < target_s)


def _tenfold(work: str, large: Cost, usual: Cost) -> Figure:
    growth = large.wall_s / usual.wall_s
    return Figure(work, str(large), f"{growth:.1f} times a tenth of it", "at most 10 times", growth <= 10)
