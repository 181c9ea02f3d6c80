"""Energy by interval from an import counter, whose glitches the decoder has already held back."""

from itertools import pairwise

from msgspec import Struct

from wattlens.grid import INTERVAL_MS
from wattlens.local_time import HOUR_MS

LONGEST_BRIDGE_MS = 26 * HOUR_MS  # a daily reading, on the day that the clocks go back
_STEP_MS = 60_000


class Knot(Struct, frozen=True, array_like=True, gc=False):
    time_ms: int
    kwh: float
    follows: bool  # the difference from the knot before is energy that was used


class Counted(Struct, gc=False):
    """What a counter says of one interval."""

    kwh: float = 0.0
    coverage: float = 0.0
    longest_step_ms: int = 0


def add_knot(knots: list[Knot], time_ms: int, kwh: float, reset: bool) -> None:
    """Extend the counter's curve. One knot a minute is enough, and a late value adds nothing to a total."""
    if not knots:
        knots.append(Knot(time_ms, kwh, False))
    elif time_ms > (last := knots[-1]).time_ms:
        follows = not reset and kwh >= last.kwh and time_ms - last.time_ms <= LONGEST_BRIDGE_MS
        if follows and last.follows and len(knots) > 1 and _is_one_step(knots[-2].time_ms, time_ms):
            knots.pop()
        knots.append(Knot(time_ms, kwh, follows))


def _is_one_step(first_ms: int, last_ms: int) -> bool:
    return last_ms - first_ms <= _STEP_MS and first_ms // INTERVAL_MS == (last_ms - 1) // INTERVAL_MS


def take_intervals(knots: list[Knot], first: int, end: int) -> dict[int, Counted]:
    """Spread each step evenly over the intervals from `first` to before `end`, and drop the knots used up."""
    counted: dict[int, Counted] = {}
    for before, after in pairwise(knots):
        if not after.follows:
            continue
        step_ms = after.time_ms - before.time_ms
        reached = range(max(first, before.time_ms // INTERVAL_MS), min(end, -(-after.time_ms // INTERVAL_MS)))
        for interval in reached:
            start_ms = interval * INTERVAL_MS
            inside_ms = min(after.time_ms, start_ms + INTERVAL_MS) - max(before.time_ms, start_ms)
            total = counted.setdefault(interval, Counted())
            total.kwh += (after.kwh - before.kwh) * inside_ms / step_ms
            total.coverage = round(total.coverage + inside_ms / INTERVAL_MS, 12)
            total.longest_step_ms = max(total.longest_step_ms, step_ms)
    del knots[: max(0, sum(knot.time_ms <= end * INTERVAL_MS for knot in knots) - 1)]
    return counted
