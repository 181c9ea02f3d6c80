"""Wall-clock time for arrays of instants."""

from datetime import datetime, tzinfo

import numpy as np

from wattlens.arrays import Ints

DAY_S = 86_400
_QUARTER_HOUR_S = 900  # clocks change only on a quarter hour


def to_local_s(times_s: Ints, zone: tzinfo) -> Ints:
    """Shift epoch seconds by the zone's offset, so that `// DAY_S` is the local day, `% DAY_S` the clock."""
    quarters, which = np.unique(times_s // _QUARTER_HOUR_S, return_inverse=True)
    offsets = (datetime.fromtimestamp(at * _QUARTER_HOUR_S, zone).utcoffset() for at in quarters.tolist())
    offsets_s = np.array([offset.total_seconds() if offset else 0 for offset in offsets], np.int64)
    return times_s + offsets_s[which]


def weekday(local_s: Ints) -> Ints:
    """Monday is 0."""
    return (local_s // DAY_S + 3) % 7
