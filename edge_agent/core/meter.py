"""One meter's progress through time: which readings are in order, which are late, and when its clock moved.

A reading within 5 minutes of the newest is taken at once. Any other is set aside, and the readings after it
decide whether it was a stray or the meter's time really moved. So no single date can block a meter.
"""

import math
from bisect import insort
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec import Struct
from msgspec import field as struct_field

from edge_agent.core.events import Home, Sample
from edge_agent.core.series import UNKNOWN_BLOCK, Recent, Series, Window
from edge_agent.core.spans import Spans, covers, with_span
from wattlens.grid import INTERVAL_MS
from wattlens.local_time import DAY_MS

LATE_MS = 300_000

_REWIND_MS = 1_200_000
_REWIND_READINGS = 10
_WIDE_GAP_MS = 1_800_000  # only a gap wider than this can be returned to
_SLOW_PERIOD_S = 1800


@dataclass(slots=True)
class Context:
    """What meters share: the rules that they go by, and where their windows and counts go."""

    past_intervals: int
    reading_ms: float  # the share of a meter's time that each reading uses up, under the rate limit
    windows: list[Window] = field(default_factory=list)
    late: int = 0
    over_limit: int = 0


class Meter(Struct, array_like=True):
    name: str
    home: Home
    series: Series = struct_field(default_factory=Series)
    since_ms: int = 0  # readings run from here to `newest_ms` with no wide gap
    newest_ms: int = 0
    earlier: Spans = []
    ahead: list[Sample] = []  # readings in doubt, in time order
    behind: list[Sample] = []
    used_ms: float = 0.0  # how far the rate limit's allowance is used up
    arrived_ms: int = 0  # by the gateway's clock
    held_ms: int = 0  # of a send-on-change meter: how long before that it last really sent
    quiet: bool = False
    flushed_ms: int = 0  # results up to here were given out when the meter went quiet

    @property
    def last_ms(self) -> int:
        """The latest time of any reading, one in doubt included."""
        return self.ahead[-1].time_ms if self.ahead else self.newest_ms

    def add(self, sample: Sample, now_ms: int, context: Context) -> bool:
        """Take a reading. False means that it was refused, and changed nothing."""
        time_ms, newest_ms = sample.time_ms, self.newest_ms
        if -LATE_MS <= time_ms - newest_ms <= LATE_MS:
            front_ms = time_ms if time_ms > newest_ms else newest_ms
            used_ms = max(self.used_ms, front_ms - LATE_MS) + context.reading_ms
            if used_ms > front_ms:
                context.over_limit += 1
                return False
            self.used_ms, self.newest_ms = used_ms, front_ms
            self.series.add(sample)
            if newest_ms < time_ms < self.flushed_ms:
                context.late += 1  # too late for its own interval, but later windows still see it
            if (self.ahead or self.behind) and time_ms > newest_ms:
                self._doubt_strays(context)
        elif not self._set_aside(sample, context):
            return False
        self.arrived_ms, self.held_ms, self.quiet = now_ms, 0, False
        if (end := (self.newest_ms - LATE_MS) // INTERVAL_MS) > self.series.closed:
            context.windows += self.series.close(end, self.name, self.home, context.past_intervals)
        return True

    def go_offline(self, at_ms: int) -> None:
        """End the hold of the last value."""
        if held := self._held_until(at_ms):
            self.series.add(Sample(self.name, held.time_ms, math.nan))

    def go_quiet(self, online: bool, now_ms: int, context: Context) -> None:
        """Give out results for the open slots. They stay open, in case the meter carries on from them."""
        # A sensor that was renamed or removed just stops, while its device or hub stays online.
        held_ms = self.held_ms + now_ms - self.arrived_ms
        if online and held_ms < DAY_MS and (held := self._held_until(now_ms)):
            self.add(held, now_ms, context)
            while self.ahead:
                self._jump(context)
            self.add(held, now_ms, context)
            self.held_ms = held_ms
        else:
            self.go_offline(now_ms)
            self._flush(context)
            self.quiet = True

    def recent(self, latest: Sample, slots: int) -> Recent | None:
        """The slots for a live estimate, now that `latest` has arrived."""
        if latest.time_ms < self.newest_ms - LATE_MS:  # the clock has stepped back
            return Series().with_samples(self.behind or [latest]).recent(self.home, slots)
        return (self.series.with_samples(self.ahead) if self.ahead else self.series).recent(self.home, slots)

    def _set_aside(self, sample: Sample, context: Context) -> bool:
        time_ms = sample.time_ms
        if self.since_ms <= time_ms <= self.newest_ms or covers(self.earlier, time_ms):
            context.late += 1
            return False
        strays = self.ahead if time_ms > self.newest_ms else self.behind
        if strays and len(strays) * context.reading_ms > LATE_MS + abs(time_ms - strays[0].time_ms):
            context.over_limit += 1
            return False
        if strays and time_ms < strays[-1].time_ms - LATE_MS:
            strays.pop()  # this reading and that one cannot both be right
            context.late += 1
        insort(strays, sample, key=attrgetter("time_ms"))

        lasted_ms = time_ms - strays[0].time_ms
        if strays is self.ahead:
            context.late += len(self.behind)
            self.behind = []
            if lasted_ms >= LATE_MS:
                self._jump(context)
        elif lasted_ms >= _REWIND_MS and len(strays) >= _REWIND_READINGS:
            self._rewind(context)
        return True

    def _doubt_strays(self, context: Context) -> None:
        """Time has gone on as before, which speaks against all that are behind and one that is ahead."""
        ahead, reach_ms = self.ahead, self.newest_ms + LATE_MS
        beyond = [sample for sample in ahead if sample.time_ms > reach_ms]
        context.late += len(self.behind) + len(beyond[:1])
        self.ahead, self.behind = beyond[1:], []
        for sample in ahead:
            if sample.time_ms <= reach_ms:
                self.series.add(sample)
                self.newest_ms = max(self.newest_ms, sample.time_ms)

    def _jump(self, context: Context) -> None:
        """Move on to the readings ahead. One that is far beyond the others stays in doubt."""
        samples = self.ahead
        if samples[0].time_ms - self.newest_ms > _WIDE_GAP_MS:
            self._end_span()
            self.since_ms = samples[0].time_ms
        self.ahead, self.newest_ms = [], samples[0].time_ms
        for sample in samples:
            if sample.time_ms - self.newest_ms > LATE_MS:
                self.ahead.append(sample)
            else:
                self.series.add(sample)
                self.newest_ms = sample.time_ms
        if self.ahead and self.ahead[-1].time_ms - self.ahead[0].time_ms >= LATE_MS:
            self._jump(context)

    def _rewind(self, context: Context) -> None:
        """The meter has gone back to times that it has no results for: finish here, and start again there."""
        self._flush(context)
        self._end_span()
        self.series, self.ahead, self.behind = Series(), self.behind, []
        self.newest_ms = self.flushed_ms = 0
        self.used_ms = 0.0
        self._jump(context)

    def _end_span(self) -> None:
        if self.newest_ms:
            self.earlier = with_span(self.earlier, self.since_ms, self.newest_ms)

    def _flush(self, context: Context) -> None:
        end = (self.last_ms + 2 * DAY_MS) // INTERVAL_MS
        series = self.series.with_samples(self.ahead)
        windows = series.close(end, self.name, self.home, context.past_intervals, ended=True)
        # Silence is usual for a meter this slow, and its next reading will complete the last interval.
        if windows and windows[-1].period_s > _SLOW_PERIOD_S and not _is_complete(windows[-1]):
            windows.pop()
        if windows:
            self.flushed_ms = (
                min(windows[-1].interval, self.newest_ms // INTERVAL_MS) * INTERVAL_MS + INTERVAL_MS
            )
        context.windows += windows

    def _held_until(self, at_ms: int) -> Sample | None:
        """A send-on-change meter's last value, dated as if it had been sent again at `at_ms`."""
        trace = self.series.with_samples(self.ahead).trace(self.home) if self.home.on_change else None
        if trace is None or math.isnan(power_w := float(trace.power_w[-1])):
            return None
        return Sample(self.name, self.last_ms + min(max(at_ms - self.arrived_ms, 1), DAY_MS), power_w)


def _is_complete(window: Window) -> bool:
    if window.has_power:
        return window.blocks[-2][-4:] != UNKNOWN_BLOCK[-4:]
    return window.counted is not None and window.counted.coverage > 0.999
