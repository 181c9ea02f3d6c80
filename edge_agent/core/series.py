"""One meter's readings, on their way through the grid to whole windows."""

import math
import struct
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from edge_agent.core.counter import Counted, Knot, add_knot, take_intervals
from edge_agent.core.events import Home, Sample
from wattlens.arrays import Floats
from wattlens.grid import APPLIANCE_PERIOD_S, INTERVAL_MS, INTERVAL_SLOTS, SLOT_MS, Trace

UNKNOWN_BLOCK = np.full(INTERVAL_SLOTS, np.nan, np.float32).tobytes()

_ROW = np.dtype([("time_ms", "<i8"), ("power_w", "<f4")])
_pack_row = struct.Struct("<qf").pack


class Window(Struct, frozen=True, gc=False):
    """One interval of one meter, with all that its final results depend on."""

    meter: str
    home: Home
    interval: int  # counted from the epoch
    blocks: tuple[bytes, ...]  # float32 watts, an interval each: the past, this interval, and the next
    period_s: float
    counted: Counted | None

    @property
    def has_power(self) -> bool:
        return self.blocks[-2] != UNKNOWN_BLOCK


class Recent(Struct, frozen=True, gc=False):
    """A meter's newest slots, for a live estimate."""

    time_ms: int
    mains_w: Floats  # ends with the newest reading
    period_s: float


class Series(Struct, array_like=True):
    """Readings wait in `rows` until their interval closes, and are then a block while windows need it."""

    closed: int = 0  # the first interval that is still open
    rows: bytearray = field(default_factory=bytearray)
    blocks: dict[int, bytes] = {}
    last_period_s: float = 0.0  # of the last block
    knots: list[Knot] = []

    def add(self, sample: Sample) -> None:
        if sample.power_w is not None:
            self.rows += _pack_row(sample.time_ms, sample.power_w)
        if sample.energy_kwh is not None:
            add_knot(self.knots, sample.time_ms, sample.energy_kwh, sample.counter_reset)

    def with_samples(self, samples: Sequence[Sample]) -> "Series":
        """A copy that also has these readings."""
        copy = Series(
            self.closed, self.rows.copy(), self.blocks.copy(), self.last_period_s, self.knots.copy()
        )
        for sample in samples:
            copy.add(sample)
        return copy

    def close(self, end: int, meter: str, home: Home, past: int, *, ended: bool = False) -> list[Window]:
        """Close the intervals before `end`, and return a window for each that now has its look-ahead."""
        first = self.closed - 1
        periods_s = {first: self.last_period_s}
        if trace := self.trace(home):
            if ended:
                trace.end_after_one_period()
            periods_s |= self._add_blocks(trace, end)
            self.last_period_s = periods_s[max(periods_s)]
            times_ms, power_w = trace.needed_from(end * INTERVAL_SLOTS)
            rows = np.empty(len(times_ms), _ROW)
            rows["time_ms"], rows["power_w"] = times_ms, power_w
            self.rows = bytearray(rows)
        counted = take_intervals(self.knots, first, end - 1) if self.knots else {}

        windows = []
        for interval in sorted({*counted, *(n for n in self.blocks if first <= n < end - 1)}):
            blocks = tuple(self.blocks.get(n, UNKNOWN_BLOCK) for n in range(interval - past, interval + 2))
            if self.last_period_s:
                period_s = periods_s.get(interval, self.last_period_s)
            else:
                period_s = max(APPLIANCE_PERIOD_S + 1, counted[interval].longest_step_ms / 1000)
            windows.append(Window(meter, home, interval, blocks, period_s, counted.get(interval)))
        self.closed = end
        self.blocks = {n: block for n, block in self.blocks.items() if n >= end - 1 - past}
        return windows

    def recent(self, home: Home, slots: int) -> Recent | None:
        """The `slots` that end with the newest reading, open ones included."""
        trace = self.trace(home)
        if trace is None or math.isnan(trace.power_w[-1]):
            return None
        time_ms = int(trace.times_ms[-1])
        end_slot = time_ms // SLOT_MS + 1
        open_slot = min(max(self.closed * INTERVAL_SLOTS, end_slot - slots), end_slot - 1)
        first = (end_slot - slots) // INTERVAL_SLOTS
        closed = b"".join(
            [self.blocks.get(n, UNKNOWN_BLOCK) for n in range(first, time_ms // INTERVAL_MS + 1)]
        )
        mains_w = np.frombuffer(closed, np.float32)[: end_slot - first * INTERVAL_SLOTS][-slots:].copy()
        mains_w[open_slot - end_slot :] = trace.mains_w(open_slot, end_slot)
        mains_w[-1] = trace.power_w[-1]
        return Recent(time_ms, mains_w, trace.newest_period_s)

    def trace(self, home: Home) -> Trace | None:
        if not self.rows:
            return None
        rows = np.frombuffer(bytes(self.rows), _ROW)
        return Trace(rows["time_ms"].copy(), rows["power_w"].copy(), on_change=home.on_change)

    def _add_blocks(self, trace: Trace, end: int) -> dict[int, float]:
        """Grid the open intervals before `end`, skipping gaps, and return the period in each."""
        intervals = {self.closed}
        if end > self.closed + 1:
            for first_slot, end_slot in trace.stretches(INTERVAL_SLOTS):
                first, last = first_slot // INTERVAL_SLOTS, (end_slot - 1) // INTERVAL_SLOTS
                intervals.update(range(max(self.closed, first), min(end, last + 1)))
        added = []
        for interval in sorted(intervals):
            mains_w = trace.mains_w(interval * INTERVAL_SLOTS, (interval + 1) * INTERVAL_SLOTS)
            if not np.isnan(mains_w).all():
                self.blocks[interval] = mains_w.tobytes()
                added.append(interval)
        return dict(zip(added, trace.period_s(np.array(added, np.int64)).tolist(), strict=True))
