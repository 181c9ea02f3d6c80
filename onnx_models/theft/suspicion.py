"""Choose which days to compare, and join the comparisons into one figure for each meter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_models.theft.changes import FORTNIGHT, SPAN, Changes
from onnx_models.theft.comparison import Features, Pairs, compare
from onnx_models.theft.days import MIN_DAYS, History
from onnx_models.theft.library import whole_history
from onnx_models.theft.traits import describe
from wattlens.arrays import Floats, Ints

Judge = Callable[[Features], Floats]
"""A model: features in, log-odds of theft out."""

# An old change had many chances to happen by luck, so it must have been clearer than a recent one. Once it
# was, the last fortnight need only be somewhat like it, because the season has moved since the baseline.
LASTING_PENALTY = 1.5
LASTING_SLACK = 2.0
_SAME_CHANGE = 2.0


@dataclass(frozen=True)
class Suspicion:
    """For the rows of a History that have enough days."""

    row: Ints
    log_odds: Floats
    onset: Ints  # the column at which the change began


class Inquiry:
    """The comparisons that can be made in one History."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.row = np.flatnonzero(history.count >= MIN_DAYS)
        if len(self.row):
            self._traits = describe(history)
            self._changes = Changes(self._traits, history.count)

    def compare(self, pairs: Pairs) -> Features:
        return compare(self.history, self._traits, pairs)

    def recent_pairs(self) -> tuple[Pairs, Pairs]:
        """The days since the greatest recent change, and the last fortnight whatever happened in it."""
        fortnight = np.full(len(self.row), self.history.width - FORTNIGHT)
        return self._from(self.row, self._changes.recent()[self.row]), self._from(self.row, fortnight)

    def customer_features(self) -> tuple[Features, Ints]:
        """One row a customer, for labels that do not say when a theft began, and its greatest change."""
        onset = self._changes.strongest()[self.row]
        library = whole_history(self.history.calendar_kwh[self.row])
        return library | self.compare(self._from(self.row, onset)), onset

    def judge_customers(self, judge: Judge) -> Suspicion:
        features, onset = self.customer_features()
        return Suspicion(self.row, judge(features), onset)

    def judge_changes(self, judge: Judge) -> Suspicion:
        """Judge recent changes, and older ones that have lasted, so that theft never becomes the baseline."""
        searched, fortnight = self.recent_pairs()
        since_change, in_fortnight = judge(self.compare(searched)), judge(self.compare(fortnight))
        log_odds = np.maximum(since_change, in_fortnight)
        onset = np.where(since_change > in_fortnight - _SAME_CHANGE, searched.onset, fortnight.onset)
        row, column = self._changes.lasting()
        enough = self.history.count[row] >= MIN_DAYS
        row, column = row[enough], column[enough]
        if len(row):
            place = np.searchsorted(self.row, row)
            at_first = judge(self.compare(self._from(row, column))) - LASTING_PENALTY
            if len(open_ := np.flatnonzero(at_first > log_odds[place] - _SAME_CHANGE)):
                still = judge(self.compare(self.latest(row[open_], column[open_]))) + LASTING_SLACK
                lasting = np.minimum(at_first[open_], still)
                np.maximum.at(log_odds, place[open_], lasting)
                dated = open_[lasting > log_odds[place[open_]] - _SAME_CHANGE]
                np.minimum.at(onset, place[dated], column[dated])
        return Suspicion(self.row, log_odds, onset)

    def latest(self, row: Ints, onset: Ints) -> Pairs:
        """The last fortnight, or as much of it as follows `onset`, against the baseline before `onset`."""
        width = self.history.width
        return Pairs(row, onset, np.maximum(onset, width - FORTNIGHT), np.full(len(row), width))

    def _from(self, row: Ints, onset: Ints) -> Pairs:
        return Pairs(row, onset, onset, np.minimum(onset + SPAN, self.history.width))
