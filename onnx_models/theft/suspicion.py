"""Choose which days to compare, and join the comparisons into one figure for each meter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_models.theft.changes import FORTNIGHT, SPAN, Changes
from onnx_models.theft.comparison import Features, Pairs, Panel
from onnx_models.theft.days import MIN_DAYS, History
from onnx_models.theft.library import whole_history
from onnx_models.theft.traits import describe
from wattlens.arrays import Floats, Ints

Judge = Callable[[Features], Floats]
"""A model: features in, log-odds of theft out."""

# A change that was searched for had many chances to happen by luck, and more in a longer history.
_SEARCH_PENALTY, _PENALTY_PER_E_FOLD = 0.4, 0.3
# The last fortnight need only be somewhat like an old change, because the season has moved since.
_SLACK = 3.0
_SAME_CHANGE = 2.0


@dataclass(frozen=True)
class Suspicion:
    """For each meter of a History."""

    log_odds: Floats
    onset: Ints  # the column at which the change began


@dataclass(frozen=True)
class Evidence:
    """The comparisons of a History's meters, in four groups.

    They are each meter's last fortnight; the same against the baseline of each old change; the first weeks of
    each old change; and the days since each recent change.
    """

    features: Features
    row: Ints
    onset: Ints
    sharpness: Floats
    meters: int
    penalty: Floats  # for each old change

    @property
    def by_hour(self) -> bool:
        return "base_shift" in self.features

    def weigh(self, judge: Judge) -> Suspicion:
        """A meter is as suspect as its worst comparison. Old ones count, so theft never becomes normal."""
        ends = self.meters + len(self.penalty) * np.arange(3)
        fortnight, still, at_first, recent = np.split(judge(self.features), ends)
        changes = np.concatenate([np.minimum(at_first - self.penalty, still + _SLACK), recent])
        changes -= _SEARCH_PENALTY
        row, column = self.row[ends[1] :], self.onset[ends[1] :]
        log_odds, onset = fortnight.copy(), self.onset[: self.meters].copy()
        np.maximum.at(log_odds, row, changes)
        # The date is that of the sharpest among the changes that are about as suspect.
        dated = np.flatnonzero(changes > log_odds[row] - _SAME_CHANGE)
        dated = dated[np.argsort(-self.sharpness[ends[1] :][dated])]
        changed, first = np.unique(row[dated], return_index=True)
        onset[changed] = column[dated[first]]
        return Suspicion(log_odds, onset)


class Inquiry:
    """The comparisons that can be made in a History whose meters all have enough days."""

    def __init__(self, history: History) -> None:
        assert history.count.min() >= MIN_DAYS
        self._history = history
        traits = describe(history)
        self._changes = Changes(traits, history.count)
        self._panel = Panel(history, traits)
        self._rows = np.arange(len(traits))

    def of_changes(self, *, lasting: bool = True) -> Evidence:
        """For a model that was trained on simulated changes."""
        width = self._history.width
        old = self._changes.lasting() if lasting else (self._rows[:0], self._rows[:0])
        row, onset = np.hstack([(self._rows, np.full_like(self._rows, width - FORTNIGHT)), old])
        latest = Pairs(row, onset, np.full_like(row, width - FORTNIGHT), np.full_like(row, width))
        first = self._from(*np.hstack([old, self._changes.recent()]))
        parts = [self._panel.compare(pairs) for pairs in (latest, first) if len(pairs.row)]
        features = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        rows, onsets = np.hstack([(row, onset), (first.row, first.onset)])
        penalty = (_PENALTY_PER_E_FOLD * np.log(self._history.count[old[0]] / MIN_DAYS)).astype(np.float32)
        return self._evidence(features, rows, onsets, penalty)

    def of_customers(self) -> Evidence:
        """For labels that do not say when a theft began: each whole history, and its greatest change."""
        onset = self._changes.strongest()
        features = whole_history(self._history.calendar_kwh) | self._panel.compare(
            self._from(self._rows, onset)
        )
        return self._evidence(features, self._rows, onset, np.empty(0, np.float32))

    def _evidence(self, features: Features, row: Ints, onset: Ints, penalty: Floats) -> Evidence:
        return Evidence(features, row, onset, self._changes.strength[row, onset], len(self._rows), penalty)

    def _from(self, row: Ints, onset: Ints) -> Pairs:
        return Pairs(row, onset, onset, np.minimum(onset + SPAN, self._history.width))
