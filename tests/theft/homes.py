"""Simulated homes in the shapes that theft scoring takes."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from onnx_models.theft import Days, TheftModel
from onnx_models.theft.days import to_day
from wattlens.simulation import START, simulate

FIRST_DAY = to_day(START.date())  # 5 January 2026


@cache
def shipped():
    return TheftModel.load()


@cache
def _hourly_kw(seed, days, **options):
    return simulate(seed, days=days, period_s=3600, **options).mains_w.reshape(days, 24) / 1000


def hourly_kw(homes=12, days=56, **options):
    """[homes, days, 24], free to be changed."""
    return np.stack([_hourly_kw(seed, days, **options) for seed in range(homes)])


def score(kw, **options):
    """The shipped model's verdicts on [homes, days, 24]."""
    return shipped().score(Days.of_hours(FIRST_DAY, kw.astype(np.float32).round(3)), **options)


def flagged_share(kw):
    return np.mean([verdict.flagged for verdict in score(kw)])


def write_long(path, kw, meters=None, **per_meter):
    """A Parquet table of `meter`, `timestamp` and `energy_kwh`, without the rows that are NaN."""
    hours = kw[0].size
    columns = {
        "meter": np.repeat(meters or [f"m{i}" for i in range(len(kw))], hours),
        "timestamp": np.tile(FIRST_DAY * 24 + np.arange(hours), len(kw)).astype("M8[h]").astype("M8[s]"),
        "energy_kwh": kw.ravel(),
        **{name: np.repeat(values, hours) for name, values in per_meter.items()},
    }
    pyarrow.parquet.write_table(pa.table(columns).filter(~np.isnan(kw.ravel())), path)
    return path


def write_wide(path, kwh, labels):
    """SGCC's layout: a row for each customer, dates in the order of their text, and blanks."""
    dates = (FIRST_DAY + np.arange(kwh.shape[1])).astype("M8[D]").tolist()
    names = [f"{day.year}/{day.month}/{day.day}" for day in dates]
    order = np.argsort(names)
    lines = [",".join(["CONS_NO", "FLAG", *sorted(names)])]
    for i, (row, label) in enumerate(zip(kwh[:, order], labels, strict=True)):
        lines.append(",".join([f"C{i}", str(int(label)), *("" if np.isnan(x) else f"{x:.2f}" for x in row)]))
    path.write_text("\n".join(lines) + "\n")
    return path
