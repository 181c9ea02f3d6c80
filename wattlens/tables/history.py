"""Home Assistant's history export: a row for each change of state, after hourly means of purged days."""

import numpy as np

from wattlens.arrays import Doubles, Ints
from wattlens.grid import APPLIANCE_PERIOD_S, SLOT_MS
from wattlens.local_time import DAY_MS, HOUR_MS
from wattlens.tables.gaps import gap_ms
from wattlens.tables.names import KWH, UNITS, WATTS, Unit, stem, words
from wattlens.tables.table import TableFile

_UNITS = UNITS | {"power": WATTS, "energy": KWH}
_MOST_REPEATS = 20  # for each row, on average; beyond it, a short gap is a burst and no period


def is_history(file: TableFile) -> bool:
    return any(stem(name) in ("lastchanged", "lastupdated") for name in file.time_columns)


def entity_unit(entity: str) -> Unit | None:
    """The export has no units, but an id like `sensor.grid_power` suggests one."""
    return next((_UNITS[word] for word in reversed(words(entity)) if word in _UNITS), None)


def hourly_means(times_ms: Ints) -> int:
    """How many of one entity's first rows are hourly means."""
    hourly = (times_ms % HOUR_MS == 0) & (np.diff(times_ms, append=times_ms[-1:] + HOUR_MS) >= HOUR_MS)
    count = int(np.append(hourly, False).argmin())
    return count if count > 1 else 0


def with_repeats(
    times_ms: Ints, power_w: Doubles, *, end_ms: int | None = None, period_ms: int = SLOT_MS
) -> tuple[Ints, Doubles]:
    """Put back the readings that one entity's history leaves out because they were no change.

    A state lasts until the next row, which is NaN if the sensor went away. A home's power never stays the
    same for long, so a long silence is an outage. A plug's does: `end_ms` says until when it was watched.
    `period_ms` serves where the changes do not show the sensor's own.
    """
    means = hourly_means(times_ms)
    if not len(times_ms) or np.count_nonzero(np.diff(power_w[means:]) == 0) > len(power_w) / 20:
        return times_ms, power_w  # this record keeps its repeats
    gaps_ms = np.diff(times_ms, append=max(end_ms or 0, times_ms[-1]))
    held = ~np.isnan(power_w)
    held[:means] = False
    if end_ms is None:
        # When Home Assistant itself was off, it writes `unavailable` only as it starts again.
        held &= gaps_ms <= np.where(np.isnan(np.roll(power_w, -1)), 2 * HOUR_MS, DAY_MS)
    period_ms = _own_period_ms(times_ms[held], gaps_ms[held]) or period_ms
    counts = np.where(held, np.maximum(np.rint(gaps_ms / period_ms), 1), 1).astype(np.int64)
    since = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return times_ms.repeat(counts) + since * period_ms, power_w.repeat(counts)


def _own_period_ms(times_ms: Ints, gaps_ms: Ints) -> int | None:
    period_ms = round(gap_ms(times_ms, 0.05))
    if period_ms > APPLIANCE_PERIOD_S * 1000:
        shown = np.count_nonzero(np.abs(gaps_ms - period_ms) < period_ms / 10) > max(len(gaps_ms) / 2, 8)
    else:
        shown = 0 < gaps_ms.sum() <= _MOST_REPEATS * period_ms * len(gaps_ms)
    return period_ms if shown else None
