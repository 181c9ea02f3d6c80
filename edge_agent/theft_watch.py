"""Gather the agent's intervals into days, and score each meter and feeder as its day ends."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time, tzinfo

import numpy as np

from edge_agent.theft_history import Inspection, OpenDay, TheftHistory
from onnx_models.theft import TheftModel, Verdict
from onnx_models.theft.days import HOURS, SLOWEST_HOURLY_S, to_date, to_day
from onnx_models.theft.feeders import STAND_IN_DAYS, feeder_losses
from onnx_models.theft.steps import find_steps
from wattlens.arrays import Ints
from wattlens.grid import APPLIANCE_PERIOD_S
from wattlens.local_time import DAY_S, to_local_s_by_zone
from wattlens.results import INTERVAL_S, Intervals, Point
from wattlens.settings import Settings
from wattlens.settings.theft import FeederSettings
from wattlens.stores import LocalStore

_METERS_AT_ONCE = 64
_PRUNE_EVERY_DAYS = 8
_REACH_DAYS = 1500  # no baseline is older, however long a theft or a silence has lasted
_FOUND = {
    "theft": "inspected, and theft was found,",
    "honest": "inspected, and found honest,",
    "swap": "swapped",
    "new-tenant": "taken over by a new tenant",
}


class TheftWatch:
    """All state is in the store, so that it commits and rolls back with the agent's transaction."""

    def __init__(
        self, store: LocalStore, settings: Settings, model: TheftModel, zone_of: Callable[[str], tzinfo]
    ) -> None:
        self.model = model
        self._history = TheftHistory(store)
        self._settings = settings.theft
        self._zone_of = zone_of
        self._feeders = {feeder.meter: feeder for feeder in settings.feeders}
        self._feeders_of: dict[str, list[FeederSettings]] = defaultdict(list)
        for feeder in settings.feeders:
            for meter in (feeder.meter, *feeder.supplies):
                self._feeders_of[meter].append(feeder)

    def add(self, intervals: Intervals) -> list[Point]:
        """The `theft` and `feeder` points of the days that end here. An interval seen before is skipped."""
        if not self._settings.enabled or not len(intervals.meters):
            return []
        points: list[Point] = []
        for day, finished in sorted(self._gather(intervals).items()):
            self._history.close(finished)
            meters = list(finished)
            for first in range(0, len(meters), _METERS_AT_ONCE):
                points += self._score(meters[first : first + _METERS_AT_ONCE], day)
            points += self._balance_feeders(finished, day)
        return points

    def _gather(self, intervals: Intervals) -> dict[int, dict[str, OpenDay]]:
        """Add the intervals to their meters' open days, and return the days that are over."""
        open_days = self._history.open_days(intervals.meters)
        finished: dict[int, dict[str, OpenDay]] = defaultdict(dict)

        def turn(meter: str, day: int, next_s: int) -> OpenDay:
            if (old := open_days.get(meter)) and old.known_s[HOURS]:
                finished[old.day][meter] = old
            open_days[meter] = OpenDay(day, next_s)
            return open_days[meter]

        rows = zip(intervals.meters, _step_bins(intervals), self._columns(intervals).tolist(), strict=True)
        for meter, step_bins, (start_s, day, next_day, hour, energy_mwh, known_s, measured) in rows:
            state = open_days.get(meter)
            if state and day < state.day - 2:
                # A clock that was far ahead has been put right.
                state = open_days[meter] = OpenDay(day, start_s)
            if state and start_s < state.next_s:
                continue
            if not state or day > state.day:
                state = turn(meter, day, start_s)
            state.next_s = start_s + INTERVAL_S
            state.step_bins += step_bins
            for place in (hour, HOURS) if measured else (HOURS,):
                state.energy_mwh[place] += energy_mwh
                state.known_s[place] += known_s
            if next_day > state.day:
                turn(meter, next_day, state.next_s)
        self._history.keep_open(open_days)
        return finished

    def _columns(self, intervals: Intervals) -> Ints:
        edges_s = np.column_stack([intervals.start_s, intervals.start_s + INTERVAL_S])
        local_s = to_local_s_by_zone(edges_s, list(map(self._zone_of, intervals.meters)))
        net_kwh = intervals.mains_kwh - np.nan_to_num(intervals.export_kwh)
        known = np.isfinite(net_kwh) & (intervals.coverage > 0)
        # A counter spreads an outage's energy evenly, and level hours would look like tampering.
        slow = (intervals.period_s > APPLIANCE_PERIOD_S) & (intervals.period_s <= SLOWEST_HOURLY_S)
        return np.column_stack(
            [
                intervals.start_s,
                local_s // DAY_S,
                local_s[:, 0] % DAY_S // 3600,
                np.rint(np.where(known, net_kwh, 0).clip(-1e9, 1e9) * 1e6).astype(np.int64),
                np.rint(np.where(known, intervals.coverage, 0) * INTERVAL_S).astype(np.int64),
                slow | ~np.isnan(intervals.mains_w).all(1),
            ]
        )

    def _score(self, meters: list[str], day: int) -> Iterator[Point]:
        inspected = self._history.last_inspections(meters, day)
        after = {meter: inspected[meter].day if meter in inspected else 0 for meter in meters}
        homes = [meter for meter in meters if meter not in self._feeders]
        days = self._history.load(homes, [max(after[meter], day - _REACH_DAYS) for meter in homes], day)
        for meter, verdict in zip(
            homes, self.model.score(days, self._settings.false_alarm_rate), strict=True
        ):
            if verdict.since:
                self._history.note_flag(meter, day, to_day(verdict.since))
            if meter in inspected and math.isnan(verdict.score):
                verdict = after_inspection(inspected[meter], verdict.reason)
            yield theft_point(meter, day, self._zone_of(meter), verdict)
        if day % _PRUNE_EVERY_DAYS == 0:
            self._history.prune(meters, list(after.values()), day, self._settings.history_days)

    def _balance_feeders(self, finished: Mapping[str, OpenDay], day: int) -> Iterator[Point]:
        """A feeder's day is due once all its meters have ended it, or its own has ended the next."""
        touched = {feeder.meter: feeder for meter in finished for feeder in self._feeders_of.get(meter, ())}
        for feeder in touched.values():
            meters = (feeder.meter, *feeder.supplies)
            due = [day] if self._history.all_have(meters, day) else []
            overdue = feeder.meter in finished and self._history.all_have([feeder.meter], day - 1)
            if overdue and not self._history.all_have(meters, day - 1):
                due.insert(0, day - 1)
            for last in due:
                days = self._history.load(meters, [last - STAND_IN_DAYS - 1] * len(meters), last)
                fields = feeder_losses(days, feeder.technical_loss_share)[-1]
                yield Point(
                    "feeder", _start_ms(last, self._zone_of(feeder.meter)), {"meter": feeder.meter}, fields
                )


def after_inspection(inspection: Inspection, progress: str) -> Verdict:
    """What a meter shows until its new baseline is long enough."""
    return Verdict(math.nan, False, f"{_FOUND[inspection.result]} on {to_date(inspection.day)}; {progress}")


def theft_point(meter: str, day: int, zone: tzinfo, verdict: Verdict) -> Point:
    fields: dict[str, float | bool | str] = {
        "score": verdict.score,
        "flagged": verdict.flagged,
        "reason": verdict.reason,
        "since": verdict.since.isoformat() if verdict.since else "",
        "lost_kwh": verdict.lost_kwh,
        "gain": verdict.gain,
    }
    return Point("theft", _start_ms(day, zone), {"meter": meter}, fields)


def _start_ms(day: int, zone: tzinfo) -> int:
    return int(datetime.combine(to_date(day), time(), zone).timestamp()) * 1000


def _step_bins(intervals: Intervals) -> list[bytes]:
    row, bins = find_steps(intervals.mains_w, intervals.period_s)
    packed = bins[np.argsort(row, kind="stable")].astype(np.uint8).tobytes()
    ends = np.bincount(row, minlength=len(intervals.meters)).cumsum().tolist()
    return [packed[start:end] for start, end in zip([0, *ends], ends, strict=False)]
