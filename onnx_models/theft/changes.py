"""Find the days on which a meter's readings changed most."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.theft.stats import known, mean
from onnx_models.theft.traits import LEVELS, TRAITS
from wattlens.arrays import Floats, Ints

MIN_BEFORE = 14
MIN_AFTER = 5
SPAN = 28
"""Days compared on each side of a change. One that is older than this is a lasting one."""
FORTNIGHT = 14

_WATCHED = ("total", "base", "middle", "top", "night", "evening", "contrast", "rough", "zeros", "novelty")
_STRETCH = 42
_PEAK = 3  # days on each side; the flank of a change is not another change
_LASTING_CHANGES = 3
# Most honest meters have no change as strong as these, which spares them all but one comparison.
_CLEAR, _CLEAR_AND_OLD = 6, 10


class Changes:
    """How unlike the days before it are the days from each column on, as a mean of squared t statistics."""

    def __init__(self, traits: Floats, count: Ints) -> None:
        watched = _WATCHED[: traits.shape[1]]
        values = traits[:, [TRAITS.index(name) for name in watched]]
        self._rise_weight = np.array([[0.25 if name in LEVELS else 1] for name in watched], np.float32)
        noise = mean(np.abs(np.diff(values))) + 0.04
        self._sums = np.zeros((*values.shape[:2], values.shape[2] + 1), np.float32)
        np.cumsum(known((values - mean(values)[..., None]) / noise[..., None]), 2, out=self._sums[..., 1:])
        self._width = width = values.shape[2]
        column = np.arange(width)
        self._before = np.clip(column - (width - count)[:, None], 0, SPAN).astype(np.float32)
        self._baseline = self._sums[..., :-1] - self._sums[..., np.maximum(column - SPAN, 0)]
        self._baseline /= np.maximum(self._before, 1)[:, None]
        end = np.minimum(column + SPAN, width)
        self.strength = self._against(self._sums[..., end] - self._sums[..., :-1], end - column)
        self.strength[:, width - MIN_AFTER + 1 :] = -1

    def strongest(self) -> Ints:
        """The column of the greatest change in the whole history."""
        column: Ints = self.strength.argmax(1)
        return column

    def recent(self) -> tuple[Ints, Ints]:
        """Rows and columns of each meter's greatest change in the last four weeks, if it is a clear one."""
        strength = self.strength[:, -SPAN:]
        row = np.flatnonzero(strength.max(1) > _CLEAR)
        return row, self._width - SPAN + strength[row].argmax(1)

    def lasting(self) -> tuple[Ints, Ints]:
        """Rows and columns of each meter's few greatest older changes that the last fortnight still shows."""
        latest = self._sums[..., -1:] - self._sums[..., -1 - FORTNIGHT, None]
        still = self._against(latest, np.array(FORTNIGHT))[:, :-SPAN]
        nearby = sliding_window_view(np.pad(self.strength, ((0, 0), (_PEAK, _PEAK))), self._width, 1).max(1)
        peaks = np.where(self.strength >= nearby, self.strength, -1)[:, :-SPAN]
        older = np.pad(peaks, ((0, 0), (0, -peaks.shape[1] % _STRETCH)), constant_values=-1)
        if not older.size:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        column = older.reshape(len(older), -1, _STRETCH).argmax(2) + np.arange(0, older.shape[1], _STRETCH)
        merit = np.minimum(np.take_along_axis(older, column, 1), 2 * np.take_along_axis(still, column, 1))
        best = np.argsort(-merit, axis=1)[:, :_LASTING_CHANGES]
        row, rank = np.nonzero(np.take_along_axis(merit, best, 1) > _CLEAR_AND_OLD)
        return row, column[row, best[row, rank]]

    def _against(self, sums: Floats, days: Ints) -> Floats:
        after = days.astype(np.float32)
        shift = sums / after - self._baseline
        np.minimum(shift, shift * self._rise_weight, out=shift)
        weight = self._before * after / (self._before + after) / shift.shape[1]
        strength = np.einsum("mtd,mtd->md", shift, shift) * weight
        return np.where(self._before >= MIN_BEFORE, strength, np.float32(-1))
