"""Read `energy` and `feedback` from the store, a day at a time, into what the analyses need."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fleet_insights.advice.ratings import Events
from fleet_insights.advice.savings import YEAR_DAYS, Use
from fleet_insights.habits import PARTS_OF_DAY
from fleet_insights.loads import Loads, divide
from wattlens.arrays import Doubles, Ints
from wattlens.feedback import ACTIONS
from wattlens.grid import INTERVAL_MS
from wattlens.local_time import DAY_MS, DAY_S, to_local_s, to_local_s_by_zone
from wattlens.progress import progress
from wattlens.results import END_MS, INTERVAL_S, NOT_APPLIANCES, Rows
from wattlens.settings import Settings
from wattlens.stores import Results, span_so_far

_HOUR_INTERVALS = 3600 // INTERVAL_S
_EMPTY_DAYS = 14  # in a row, after which it is quicker to ask where the next event is


@dataclass(frozen=True)
class History:
    loads: Loads
    uses: dict[str, Use]  # mains, export, each part of the day and each appliance
    appliances: list[str]
    end_s: int

    @property
    def days(self) -> float:
        """Of readings, for the meter that has most."""
        return float(self.uses["mains"].days.max(initial=0)) if self.uses else 0.0


def read_history(results: Results, settings: Settings, also: list[str]) -> History:
    """The last `insights.days` days up to the newest reading. The meters in `also` get a row regardless."""
    span_ms = span_so_far(results, "energy")
    first_ms, last_ms = span_ms or (0, 0)
    end_ms = last_ms + INTERVAL_MS
    start_ms = max(first_ms, end_ms - settings.insights.days * DAY_MS)
    first_day, last_day = to_local_s(np.array([start_ms, last_ms]) // 1000, settings.timezone) // DAY_S
    totals = _Totals(settings, int(first_day), int(last_day - first_day + 1))
    for rows in _energy_by_day(results, start_ms, end_ms if span_ms else 0):
        totals.add(rows)
    totals.rows_for(also)
    return totals.finish(end_ms // 1000 if span_ms else 0)


def read_feedback(results: Results) -> Events:
    """Every event ever: what a home adopted years ago, it still has."""
    rows = Rows.merge(_feedback_by_day(results))
    stars = rows.numbers("rating")
    usable = (
        np.isin(rows.texts("action"), ACTIONS) & (rows.texts("meter") != "") & ~((stars < 1) | (stars > 5))
    )
    meters, items, actions = (rows.texts(name)[usable].tolist() for name in ("meter", "item", "action"))
    return Events(meters, items, actions, stars[usable].tolist())


def _feedback_by_day(results: Results) -> Iterator[Rows]:
    """Newest day first. Empty stretches are leapt over: one event dated 2000 must not cost 10,000 reads."""
    end_ms = END_MS
    while span_ms := results.span("feedback", end_ms=end_ms):
        end_ms, empty_days = span_ms[1] + 1, 0
        while end_ms > span_ms[0] and empty_days < _EMPTY_DAYS:
            yield (rows := results.read("feedback", end_ms - DAY_MS, end_ms))
            end_ms, empty_days = end_ms - DAY_MS, 0 if rows else empty_days + 1


def _energy_by_day(results: Results, start_ms: int, end_ms: int) -> Iterator[Rows]:
    starts_ms = range(start_ms, end_ms, DAY_MS)
    with progress("Reading energy", len(starts_ms)) as bar:
        for at_ms in starts_ms:
            if rows := results.read("energy", at_ms, min(at_ms + DAY_MS, end_ms)):
                yield rows
            bar.update(1)


class _Totals:
    """Running sums with a row for each meter, so that only one day's points are in memory at a time."""

    def __init__(self, settings: Settings, first_day: int, days: int) -> None:
        self._tariff, self._zone_of, self._first_day = settings.tariff, settings.zone_of, first_day
        self._feeders = {feeder.meter for feeder in settings.feeders}  # they measure no home
        self._rows: dict[str, int] = {}
        self._hourly = np.zeros((2, 0, days * 24), np.float32)  # kWh, and intervals covered
        self._uses: dict[str, Doubles] = {}  # [3, meters]: kWh, cost, and days covered
        self._appliances: set[str] = set()

    def rows_for(self, meters: list[str]) -> Ints:
        rows = np.array([self._rows.setdefault(meter, len(self._rows)) for meter in meters], np.int64)
        if new := len(self._rows) - self._hourly.shape[1]:
            self._hourly = np.pad(self._hourly, ((0, 0), (0, new), (0, 0)))
            self._uses = {name: np.pad(sums, ((0, 0), (0, new))) for name, sums in self._uses.items()}
        return rows

    def add(self, points: Rows) -> None:
        meters, codes = points.codes("meter")
        rows = self.rows_for(meters)[codes]
        local_s = to_local_s_by_zone(points.time_ms // 1000, list(map(self._zone_of, meters)), codes)
        covered = np.nan_to_num(points.numbers("coverage"), nan=1.0)
        mains_kwh = np.where(covered > 0, np.maximum(points.numbers("mains_kwh"), 0), np.nan)

        hours, width = local_s // 3600 - self._first_day * 24, self._hourly.shape[2]
        inside = ~np.isnan(mains_kwh) & (hours >= 0) & (hours < width)
        for sums, values in zip(self._hourly, (mains_kwh, covered), strict=True):
            np.add.at(sums.reshape(-1), (rows * width + hours)[inside], values[inside].astype(np.float32))

        prices = self._tariff.prices_by_clock(local_s)

        def count(name: str, kwh: Doubles, hours_a_day: int = 24) -> None:
            known = np.flatnonzero(~np.isnan(kwh))
            days = covered[known] / (hours_a_day * _HOUR_INTERVALS)
            sums = self._uses.setdefault(name, np.zeros((3, len(self._rows))))
            for total, values in zip(sums, (kwh[known], kwh[known] * prices[known], days), strict=True):
                total += np.bincount(rows[known], values, len(total))

        count("mains", mains_kwh)
        count("export", np.nan_to_num(points.numbers("export_kwh")) + 0 * mains_kwh)
        hour_of_day = hours % 24
        for part, span in PARTS_OF_DAY.items():
            in_part = (hour_of_day >= span.start) & (hour_of_day < span.stop)
            count(part, np.where(in_part, mains_kwh, np.nan), len(span))
        for column in points.columns:
            if column.endswith("_kwh") and (name := column.removesuffix("_kwh")) not in NOT_APPLIANCES:
                self._appliances.add(name)
                count(name, points.numbers(column))

    def finish(self, end_s: int) -> History:
        """Homes come out sorted, so that results do not depend on who reported first."""
        meters = sorted(self._rows.keys() - self._feeders)
        order = self.rows_for(meters)
        import_w, covered = self._hourly
        covered[covered < 1] = np.nan  # less than a quarter of an hour says little of the hour
        import_w *= 1000 * _HOUR_INTERVALS
        import_w /= covered
        sums = {name: values[:, order] for name, values in self._uses.items()}
        export_kwh = np.zeros(len(meters))
        if sums:
            # Export with no import at all is a reversed clamp or a generator's meter, not a home with solar.
            sums["export"][0, sums["mains"][0] == 0] = 0
            export_kwh = sums["export"][0]
        uses = {
            name: Use(divide(kwh, days) * YEAR_DAYS, divide(cost, kwh), days)
            for name, (kwh, cost, days) in sums.items()
        }
        by_day = import_w[order].reshape(len(meters), import_w.shape[1] // 24, 24)
        return History(
            Loads(meters, self._first_day, by_day, export_kwh), uses, sorted(self._appliances), end_s
        )
