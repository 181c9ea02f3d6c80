"""Count the steps in fast readings by size. Each appliance switches with steps of its own size."""

import numpy as np
from numpy.typing import NDArray

from wattlens.arrays import Floats, Ints
from wattlens.grid import APPLIANCE_PERIOD_S

StepCounts = NDArray[np.uint8]

BINS = 256
BIN_WIDTH = 0.022
"""Of the logarithm of a step's size, so the bins reach from 40 W to 11 kW."""
_SMALLEST_W = 40
SIZES_W = _SMALLEST_W * np.exp(BIN_WIDTH * np.arange(BINS, dtype=np.float32))


def find_steps(mains_w: Floats, period_s: Floats) -> tuple[Ints, Ints]:
    """The row and the size bin of each clean step in [intervals, 150 slots].

    Slots are sampled about once a reading, and at most every 18 s, which lets a motor's inrush pass. A clean
    step has steady power on both sides, and may spread over two samples, as it does in averaged readings.
    """
    strides = np.where(period_s <= APPLIANCE_PERIOD_S, np.maximum(np.rint(period_s / 6), 3), 0).astype(
        np.int64
    )
    rows, bins = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for stride in np.unique(strides[strides > 0]).tolist():
        which = np.flatnonzero(strides == stride)
        change_w = np.diff(mains_w[which, ::stride])
        size_w = np.abs(change_w)
        one, two = size_w[:, 1:-1], np.abs(change_w[:, 1:-2] + change_w[:, 2:-1])
        single = np.maximum(size_w[:, :-2], size_w[:, 2:]) < _steady_w(one)
        double = np.maximum(size_w[:, :-3], size_w[:, 3:]) < _steady_w(two)
        double &= (change_w[:, 1:-2] * change_w[:, 2:-1] > 0) & ~single[:, :-1] & ~single[:, 1:]
        for clean, step_w in ((single, one), (double, two)):
            row, at = np.nonzero(clean & (step_w >= _SMALLEST_W))
            size = (np.log(step_w[row, at] / _SMALLEST_W) / BIN_WIDTH).astype(np.int64)
            rows.append(which[row[size < BINS]])
            bins.append(size[size < BINS])
    return np.concatenate(rows), np.concatenate(bins)


def count_steps(day: Ints, bins: Ints, days: int) -> StepCounts:
    """[days, BINS], saturating at 255."""
    counts = np.bincount(day * BINS + bins, minlength=days * BINS)
    return counts.clip(max=255).astype(np.uint8).reshape(days, BINS)


def _steady_w(step_w: Floats) -> Floats:
    return 0.06 * step_w + 6
