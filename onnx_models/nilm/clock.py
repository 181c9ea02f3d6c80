"""The time embedding's input."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import lru_cache

import numpy as np

from wattlens.arrays import Floats, Ints
from wattlens.grid import INTERVAL_MS, INTERVAL_SLOTS

CLOCK_FEATURES = 4


def clock_features(slots: Ints, zones: Sequence[tzinfo | None]) -> Floats:
    """Local hour, weekday and month, each in [-0.5, 0.5], then 1 for "known". Without a zone, all are 0."""
    # Every zone's offset is a whole number of quarter hours, so a quarter has one answer.
    quarters = (slots // INTERVAL_SLOTS).tolist()
    rows = [_of_quarter(quarter, zone) for quarter, zone in zip(quarters, zones, strict=True)]
    return np.array(rows, np.float32).reshape(-1, CLOCK_FEATURES)


@lru_cache(maxsize=256)
def _of_quarter(quarter: int, zone: tzinfo | None) -> tuple[float, float, float, float]:
    if zone is None:
        return 0, 0, 0, 0
    local = datetime.fromtimestamp(quarter * INTERVAL_MS / 1000, zone)
    return local.hour / 23 - 0.5, local.weekday() / 6 - 0.5, (local.month - 1) / 11 - 0.5, 1
