"""The 6 s grid, aligned to the epoch: slot `n` starts at `n * SLOT_MS`. Live, batch and training all use it.

A slot with readings takes their mean. A slot without takes the last reading, which is held for 3 minutes or
2.5 periods, whichever is longer. Any other slot is unknown, and NaN.
"""

from dataclasses import dataclass

import numpy as np

from wattlens.arrays import Bools, Floats, Ints
from wattlens.local_time import DAY_MS, HOUR_MS

SLOT_MS = 6_000
INTERVAL_SLOTS = 150
INTERVAL_MS = INTERVAL_SLOTS * SLOT_MS
DAY_SLOTS = DAY_MS // SLOT_MS
APPLIANCE_PERIOD_S = 66  # 60 s, and a tenth more for jitter

_HOLD_MS = 180_000
_HOLD_PERIODS = 2.5
_HOLD_ON_CHANGE_MS = DAY_MS
_PERIOD_GAPS = 15
_LONGEST_PERIOD_MS = HOUR_MS
_LONGEST_FIRST_PERIOD_MS = 960_000
_SPLIT_SLOTS = 12 * 600  # longer than any model's window, so no window spans two stretches


class Trace:
    """One meter's readings, at least one and in any order, gathered by the slots that they fall in.

    Of readings with the same time, the last counts. A NaN ends the hold of the reading before it.
    """

    def __init__(self, times_ms: Ints, power_w: Floats, *, on_change: bool = False) -> None:
        if not (times_ms[1:] > times_ms[:-1]).all():
            order = np.argsort(times_ms, kind="stable")
            order = order[_last_of_each(times_ms[order])]
            times_ms, power_w = times_ms[order], power_w[order]
        self.times_ms, self.power_w = times_ms, power_w
        self._on_change = on_change
        # A meter that sends on change misses no step, however seldom it speaks.
        self._slowest_ms = 60_000 if on_change else _LONGEST_PERIOD_MS
        slots = times_ms // SLOT_MS
        last = _last_of_each(slots)
        self._slots, self._last_ms, self._last_w = slots[last], times_ms[last], power_w[last]
        self._mean_w = self._last_w if len(last) == len(slots) else _means(power_w, last)
        self._gaps_ms = self._last_ms[1:] - self._last_ms[:-1]

        hold_ms = np.full(len(last), _HOLD_ON_CHANGE_MS if on_change else _HOLD_MS)
        before_gap = np.append(self._gaps_ms > _HOLD_MS, True).nonzero()[0]
        periods_ms = self._period_ms(before_gap)
        self._newest_period_ms = int(periods_ms[-1])
        hold_ms[before_gap] = np.maximum(hold_ms[before_gap], _HOLD_PERIODS * periods_ms)
        self._held_to = -(-(self._last_ms + hold_ms) // SLOT_MS)

    def end_after_one_period(self) -> None:
        """Take the last reading for the end of a recording, which nothing says is held any further."""
        period_ms = SLOT_MS if self._on_change else self._newest_period_ms
        self._held_to[-1] = self._slots[-1] + max(1, round(period_ms / SLOT_MS))

    def mains_w(self, first_slot: int, end_slot: int) -> Floats:
        """The power in each slot from `first_slot` to just before `end_slot`."""
        slots = np.arange(first_slot, end_slot)
        source = self._slots.searchsorted(slots, "right") - 1
        mains_w = np.where(self._slots[source] == slots, self._mean_w[source], self._last_w[source])
        mains_w[(source < 0) | (slots >= self._held_to[source])] = np.nan
        return mains_w

    def period_s(self, intervals: Ints) -> Floats:
        """The usual time between readings, as of the end of each 15-minute interval."""
        source = self._slots.searchsorted((intervals + 1) * INTERVAL_SLOTS) - 1
        period_ms = np.clip(self._period_ms(np.maximum(source, 0)), SLOT_MS, self._slowest_ms)
        return (period_ms / 1000).astype(np.float32)

    @property
    def newest_period_s(self) -> float:
        """The usual time between readings, as of the last; 0 if that is the only one."""
        return min(self._newest_period_ms, self._slowest_ms) / 1000

    def stretches(self, split_slots: int) -> list[tuple[int, int]]:
        """The first and end slot of each run of known slots, with gaps of up to `split_slots` left inside."""
        known = ~np.isnan(self._mean_w)
        held_to = np.where(np.isnan(self._last_w), self._slots + 1, self._held_to)
        np.minimum(held_to[:-1], self._slots[1:], out=held_to[:-1])
        firsts, ends = self._slots[known], held_to[known]
        breaks = (firsts[1:] - ends[:-1] > split_slots).nonzero()[0]
        runs = zip([*firsts[:1], *firsts[breaks + 1]], [*ends[breaks], *ends[-1:]], strict=True)
        return [(int(first), int(end)) for first, end in runs]

    def needed_from(self, slot: int) -> tuple[Ints, Floats]:
        """The fewest readings that give the same grid from `slot` on, whatever readings join them there."""
        end = self._slots.searchsorted(slot)
        before = slice(max(0, end - _PERIOD_GAPS - 1), end)
        after = slice(self.times_ms.searchsorted(slot * SLOT_MS), None)
        return (
            np.concatenate([self._last_ms[before], self.times_ms[after]]),
            np.concatenate([self._last_w[before], self.power_w[after]]),
        )

    def _period_ms(self, rows: Ints) -> Ints:
        """The median of the gaps that came before each row. Looking only back makes live and batch agree."""
        gaps_ms = self._gaps_ms
        if not len(gaps_ms):
            return np.zeros(len(rows), np.int64)
        earlier = rows[:, None] - np.arange(1, _PERIOD_GAPS + 1)
        recent_ms = np.where(earlier >= 0, gaps_ms[np.maximum(earlier, 0)], np.iinfo(np.int64).max)
        recent_ms.sort()
        median_ms = recent_ms[np.arange(len(rows)), (np.minimum(rows, _PERIOD_GAPS) - 1) // 2]
        first_ms = gaps_ms[0] if gaps_ms[0] <= _LONGEST_FIRST_PERIOD_MS else 0
        return np.where(rows > 0, np.minimum(median_ms, _LONGEST_PERIOD_MS), first_ms)


@dataclass(frozen=True, slots=True)
class Stretch:
    """Slots in a row, from `first_slot`. The first and last are known; those between may be NaN."""

    first_slot: int
    mains_w: Floats
    period_s: Floats  # for each slot, the meter's usual time between readings

    @property
    def times_ms(self) -> Ints:
        """Each slot's start."""
        return (self.first_slot + np.arange(len(self.mains_w))) * SLOT_MS

    @property
    def gets_appliances(self) -> Bools:
        """The slots where the meter was fast enough for appliances to be reported."""
        return self.period_s <= APPLIANCE_PERIOD_S


def to_grid(times_ms: Ints, power_w: Floats) -> list[Stretch]:
    """Put a whole recording on the grid, exactly as the agent would. Gaps of over 12 hours split it.

    NaN and infinite values are missing.
    """
    times_ms, power_w = np.asarray(times_ms, np.int64), np.asarray(power_w, np.float32)
    usable = np.isfinite(power_w)
    if not usable.any():
        return []
    if not usable.all():
        times_ms, power_w = times_ms[usable], power_w[usable]
    trace = Trace(times_ms, power_w)
    trace.end_after_one_period()
    stretches = []
    for first, end in trace.stretches(_SPLIT_SLOTS):
        intervals = np.arange(first // INTERVAL_SLOTS, (end - 1) // INTERVAL_SLOTS + 1)
        period_s = trace.period_s(intervals).repeat(INTERVAL_SLOTS)[first % INTERVAL_SLOTS :]
        stretches.append(Stretch(first, trace.mains_w(first, end), period_s[: end - first]))
    return stretches


def _last_of_each(values: Ints) -> Ints:
    """Where each run of equal values ends."""
    differs = np.ones(len(values), np.bool_)
    differs[:-1] = values[1:] != values[:-1]
    return differs.nonzero()[0]


def _means(power_w: Floats, last: Ints) -> Floats:
    first = np.concatenate([[0], last[:-1] + 1])
    known = ~np.isnan(power_w)
    totals_w = np.add.reduceat(np.where(known, power_w, 0), first, dtype=np.float64)
    counts = np.add.reduceat(known, first, dtype=np.int64)
    means_w: Floats = np.divide(
        totals_w, counts, out=np.full(len(last), np.nan, np.float32), where=counts > 0
    )
    return means_w
