"""Running totals of energy."""

import numpy as np

from wattlens.arrays import Doubles, Floats
from wattlens.local_time import DAY_MS


def looks_like_counter(values: Doubles | Floats, span_ms: int) -> bool:
    """Whether readings, in order of time, keep rising as a running total does. It may be reset each day."""
    steps = np.diff(values[~np.isnan(values)])
    rises = int(np.count_nonzero(steps > 0))
    resets = max(rises // 100, min(rises // 10, round(span_ms / DAY_MS)))
    return bool(rises >= 20 and np.count_nonzero(steps < 0) <= resets)


def rises_kwh(totals_kwh: Floats) -> Floats:
    """The energy from each total to the next. It is unknown across a reset, and beside a glitch."""
    rises = np.diff(_without_glitches(totals_kwh), append=np.float32("nan"))
    rises[rises < 0] = np.nan
    return rises


def _without_glitches(totals: Floats) -> Floats:
    """Blank the zeros and the lone strays after which the count goes on from where it was."""
    totals = totals.copy()
    counted, zeros = np.flatnonzero(totals > 0), np.flatnonzero(totals == 0)
    levels = np.r_[0, totals[counted], -1]
    after = counted.searchsorted(zeros) + 1
    totals[zeros[levels[after] >= levels[after - 1]]] = np.nan
    before, level, following = levels[1:-3], levels[2:-2], levels[3:-1]
    totals[counted[1:-1][(before <= following) & ((level < before) | (level > following))]] = np.nan
    return totals
