"""A meter's period, from its times in order."""

import numpy as np

from wattlens.arrays import Ints


def usual_gap_ms(times_ms: Ints) -> float:
    """The median gap between distinct times; 0 if there is none."""
    return gap_ms(times_ms, 0.5)


def least_gap_ms(times_ms: Ints) -> float:
    """A low one among the gaps, which is the period even where many readings are missing."""
    return gap_ms(times_ms, 0.25)


def gap_ms(times_ms: Ints, quantile: float) -> float:
    gaps_ms = np.diff(times_ms)
    gaps_ms = gaps_ms[gaps_ms > 0]
    if not len(gaps_ms):
        return 0.0
    gaps_ms.partition(rank := int((len(gaps_ms) - 1) * quantile))
    return float(gaps_ms[rank])
