"""One meter's readings, at any rate, as the energy between given edges."""

from typing import Literal

import numpy as np

from wattlens.arrays import Bools, Floats, Ints
from wattlens.local_time import HOUR_MS
from wattlens.tables.counters import rises_kwh
from wattlens.tables.gaps import least_gap_ms
from wattlens.tables.readings import KWH_PER_WATT_MS

Kind = Literal["power", "energy", "counter"]  # W, kWh until the next reading, or a running total in kWh

_BRIDGED_MS: dict[Kind, int] = {"power": 180_000, "energy": 0, "counter": HOUR_MS}
_LEAST_COVERAGE = 0.8
_STEADY_GAPS = 8


def spread_kwh(times_ms: Ints, values: Floats, edges_ms: Ints, kind: Kind) -> Floats:
    """The kWh between edges; NaN where readings cover too little of an interval."""
    period_ms = round(least_gap_ms(times_ms))
    gaps_ms = np.diff(times_ms, append=times_ms[-1] + period_ms)
    lasts_ms = np.where(
        _lasting(gaps_ms, period_ms, values, edges_ms[1] - edges_ms[0], kind), gaps_ms, period_ms
    )
    if kind == "counter":
        kwh = rises_kwh(values)
        lasts_ms[(lasts_ms < gaps_ms) | np.isnan(kwh)] = 0
        kwh[lasts_ms == 0] = 0
    else:
        kwh = values.astype(np.float64) if kind == "energy" else values * lasts_ms * KWH_PER_WATT_MS
    rows = (times_ms.searchsorted(edges_ms, "right") - 1).clip(min=0)
    to_come = 1 - ((edges_ms - times_ms[rows]) / lasts_ms[rows].clip(min=1)).clip(0, 1)
    used_kwh, covered_ms = (np.diff(each.cumsum()[rows] - to_come * each[rows]) for each in (kwh, lasts_ms))
    coverage = covered_ms / np.diff(edges_ms)
    filled = np.full(len(coverage), np.nan, np.float32)
    np.divide(used_kwh, coverage, out=filled, where=coverage >= _LEAST_COVERAGE)
    return filled


def steady(gaps: Ints) -> Bools:
    """The gaps in long runs of about one length. Those are a meter's period, not readings lost by chance."""
    run = (np.abs(np.diff(gaps, prepend=0)) > 0.15 * gaps).cumsum()
    in_long_run: Bools = np.bincount(run)[run] >= _STEADY_GAPS
    return in_long_run


def _lasting(gaps_ms: Ints, period_ms: int, values: Floats, step_ms: int, kind: Kind) -> Bools:
    """The readings that last until the next: those on time, and those of a spell at a slower rate.

    A mistake here would look like theft. So a spell must be too fast to flatten the day's shape, and its
    energies must be larger than the meter's others, or else the readings between them were lost.
    """
    on_time: Bools = gaps_ms <= max(1.5 * period_ms, _BRIDGED_MS[kind])
    slower = ~on_time & steady(gaps_ms) & (gaps_ms <= 1.15 * max(step_ms, HOUR_MS))
    if kind == "energy" and slower.any():
        halfway = np.sqrt(gaps_ms[slower].mean() / period_ms) * np.abs(values[on_time]).mean()
        slower &= np.abs(values[slower]).mean() >= halfway
    return on_time | slower
