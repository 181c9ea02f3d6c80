"""Loads as rectangular pulses: rows of start (s), duration (s) and power (W), which add up."""

import numpy as np
from numpy.typing import ArrayLike

from wattlens.arrays import Doubles

MINUTE_S = 60


def pulses(start_s: ArrayLike, duration_s: ArrayLike, power_w: ArrayLike) -> Doubles:
    """Pulses from three arrays that broadcast together."""
    columns = np.broadcast_arrays(start_s, duration_s, power_w)
    return np.stack(columns, axis=-1, dtype=np.float64).reshape(-1, 3)


def join(*loads: Doubles) -> Doubles:
    """The sum of several loads."""
    return np.concatenate([np.empty((0, 3)), *loads])


def sample(load: Doubles, count: int, period_s: float, *, averaged: bool) -> Doubles:
    """Power at `count` times a period apart from 0 s, or if `averaged` its mean until the next."""
    start_s, duration_s, power_w = load.T
    edges = np.clip(np.concatenate([start_s, start_s + duration_s]) / period_s, 0, count)
    steps_w = np.concatenate([power_w, -power_w])
    first = np.ceil(edges).astype(np.int64)
    level_w: Doubles = np.bincount(first, steps_w, count + 1).cumsum(dtype=np.float64)[:count]
    if averaged:
        level_w += np.bincount(first, steps_w * (first - edges), count + 1)[1:]
    return level_w.round(3) + 0.0  # sums that should cancel leave dust, and perhaps a negative zero
