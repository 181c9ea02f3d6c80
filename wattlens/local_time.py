"""Wall-clock time for arrays of instants."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

import numpy as np

from wattlens.arrays import Ints

HOUR_S, DAY_S = 3600, 86_400
HOUR_MS, DAY_MS = 1000 * HOUR_S, 1000 * DAY_S
_QUARTER_HOUR_S = 900  # clocks change only on a quarter hour


def to_local_s(times_s: Ints, zone: tzinfo) -> Ints:
    """Shift epoch seconds by the zone's offset, so that `// DAY_S` is the local day, `% DAY_S` the clock."""
    quarters, which = np.unique(times_s // _QUARTER_HOUR_S, return_inverse=True)
    offsets = (datetime.fromtimestamp(at * _QUARTER_HOUR_S, zone).utcoffset() for at in quarters.tolist())
    offsets_s = np.array([offset.total_seconds() if offset else 0 for offset in offsets], np.int64)
    return times_s + offsets_s[which]


def to_local_s_by_zone(times_s: Ints, zones: Sequence[tzinfo], rows: Ints | slice = slice(None)) -> Ints:
    """`to_local_s` where each row of `times_s` has a zone of its own: that of `zones[rows]`."""
    numbers: dict[tzinfo, int] = {}
    numbered = np.array([numbers.setdefault(zone, len(numbers)) for zone in zones], np.int64)[rows]
    local_s = np.empty_like(times_s)
    for zone, number in numbers.items():
        own = numbered == number
        local_s[own] = to_local_s(times_s[own], zone)
    return local_s


def weekday(local_s: Ints) -> Ints:
    """Monday is 0."""
    return (local_s // DAY_S + 3) % 7
