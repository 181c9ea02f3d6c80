"""Where the energy and the money went, for one meter or for all."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from wattlens.grid import INTERVAL_MS
from wattlens.local_time import DAY_MS, DAY_S, HOUR_MS
from wattlens.progress import progress
from wattlens.report._parts import EXPORT, OTHER, UNSPLIT, split, stacking, styled
from wattlens.report._period import USUAL_DAYS, Period
from wattlens.results import INTERVAL_S, Rows
from wattlens.settings import Settings
from wattlens.settings.tariff import TariffSettings
from wattlens.stores import Results, span_so_far

ROW_BUDGET = 1_000_000
_LEAST_DAYS = 2  # the newest is seldom whole
_WHOLE_DAY = 0.9
_NOTABLE_SHARE = 0.01
_DARK_HOURS = 4
_LONE_READING_COVERAGE = 0.21  # a slow meter's first reading passes for a fast one, for its 3 minutes
_FLEET_PIECE_MS = 3 * HOUR_MS  # read at once; a whole day of 20,000 meters would take most of a gigabyte


@dataclass
class Usage:
    """Totals over a period. Costs are NaN without a tariff."""

    period: Period
    span_ms: tuple[int, int]  # the starts of the first and the last interval in the store
    shortened: bool = False
    import_kwh: float = 0
    meters: set[str] = field(default_factory=set)
    measured: dict[date, float] = field(
        default_factory=lambda: defaultdict(float)
    )  # days, summed over meters
    split_intervals: Counter[str] = field(default_factory=Counter)  # by meter
    daily_kwh: dict[str, dict[date, float]] = field(default_factory=lambda: defaultdict(dict))  # by part
    costs: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by part
    lowest_hours_w: list[float] = field(default_factory=list)  # of each whole day, for one meter

    @property
    def cost(self) -> float:
        return sum(self.costs.values())

    @property
    def export_kwh(self) -> float:
        return self._kwh(EXPORT)

    @property
    def measured_days(self) -> float:
        return sum(self.measured.values())

    @property
    def coverage(self) -> float:
        """The share measured of the period, or of its part that results have reached."""
        start_ms, end_ms = self.period.bounds_ms
        length_ms = min(end_ms, self.span_ms[1] + INTERVAL_MS) - max(start_ms, self.span_ms[0])
        return min(self.measured_days * DAY_MS / len(self.meters) / length_ms, 1)

    @property
    def always_on_w(self) -> float | None:
        return float(np.median(self.lowest_hours_w)) if self.lowest_hours_w else None

    @property
    def unsplit_kwh(self) -> float:
        """0 if too little to mention."""
        return self._if_notable(self._kwh(UNSPLIT))

    @property
    def own_generation_kwh(self) -> float:
        """What appliances drew beyond the import; 0 if too little to mention."""
        used_kwh = sum(self._kwh(name) for name in self.daily_kwh if name != EXPORT)
        return self._if_notable(used_kwh - self.import_kwh)

    @property
    def breakdown(self) -> list[dict[str, Any]]:
        """The appliances, largest first, then the rest."""
        if not self.split_intervals:
            return []
        totals = {name: self._kwh(name) for name in self.daily_kwh if name not in (UNSPLIT, EXPORT)}
        whole_kwh = sum(totals.values()) or 1
        return [
            styled(name) | {"kwh": totals[name], "share": totals[name] / whole_kwh, "cost": self.costs[name]}
            for name in sorted(totals, key=lambda name: (name == OTHER, -totals[name], name))
        ]

    @property
    def chart(self) -> dict[str, Any]:
        dates, whole = self.period.dates, _WHOLE_DAY * len(self.meters)
        parts = [
            styled(name) | {"daily_kwh": [self.daily_kwh[name].get(day) for day in dates]}
            for name in sorted(self.daily_kwh, key=stacking)
            if self._kwh(name)
        ]
        partial = [0 < self.measured.get(day, 0) < whole for day in dates]
        return {"dates": list(map(str, dates)), "partial": partial, "parts": parts}

    def add(self, day: Period, rows: Rows, tariff: TariffSettings) -> None:
        """Take some of a day's rows."""
        import_kwh = np.nan_to_num(rows.numbers("mains_kwh"))
        self.import_kwh += float(import_kwh.sum())
        self.measured[day.first] += float(np.nansum(rows.numbers("coverage"))) * INTERVAL_S / DAY_S
        meters, parts = rows.texts("meter"), split(rows, "_kwh")
        self.meters.update(meters)
        if OTHER in parts:
            is_split = ~np.isnan(parts[OTHER]) & (rows.numbers("coverage") > _LONE_READING_COVERAGE)
            self.split_intervals.update(meters[is_split])
        for name, kwh in parts.items():
            self.daily_kwh[name][day.first] = self.daily_kwh[name].get(day.first, 0) + float(np.nansum(kwh))

        # The parts share each interval's bill, so what ran on the home's own generation costs nothing.
        parts.pop(EXPORT, None)
        used_kwh = np.nansum(list(parts.values()), axis=0)
        prices = tariff.prices(rows.time_ms // 1000, day.zone) * import_kwh / np.maximum(used_kwh, 1e-9)
        for name, kwh in parts.items():
            self.costs[name] += float(np.nan_to_num(kwh) @ prices)

    def note_lowest_hour(self, day: Period, rows: Rows) -> None:
        """Take one meter's day. Solar hides the base load, so a day with export counts only until 04:00."""
        hours = (rows.time_ms - day.bounds_ms[0]) // HOUR_MS
        whole = np.bincount(hours, rows.numbers("coverage")) > 0.98 * 3600 / INTERVAL_S
        hourly_w = np.bincount(hours, rows.numbers("mains_kwh"))[whole] * 1000
        if len(hourly_w) >= _WHOLE_DAY * 24:
            exported = np.nansum(rows.numbers("export_kwh"))
            self.lowest_hours_w.append(hourly_w[: _DARK_HOURS if exported else None].min())

    def _kwh(self, part: str) -> float:
        return sum(self.daily_kwh.get(part, {}).values())

    def _if_notable(self, kwh: float) -> float:
        return kwh if kwh > _NOTABLE_SHARE * self.import_kwh else 0


def read_usage(results: Results, settings: Settings, days: int | None, meter: str | None) -> Usage | None:
    """Add up the newest days of `energy`, if there is any. Without `days`, a large fleet gets fewer."""
    span_ms = span_so_far(results, "energy", meter)
    if span_ms is None:
        return None
    zone = settings.timezone if meter is None else settings.zone_of(meter)
    period = Period.covering(span_ms, zone).newest(days or USUAL_DAYS)
    usage, rows_read = Usage(period, span_ms), 0
    feeders = {feeder.meter for feeder in settings.feeders} - {meter}  # they would count their homes twice
    with progress("Reading energy", len(period.dates)) as bar:
        for count, day in enumerate(reversed(period.days())):
            if days is None and rows_read >= ROW_BUDGET and count >= _LEAST_DAYS:
                usage.period, usage.shortened = period.newest(count), True
                break
            for rows in _pieces(results, day, meter, feeders):
                rows_read += len(rows)
                usage.add(day, rows, settings.tariff)
                if meter is not None:
                    usage.note_lowest_hour(day, rows)
            bar.update()
    return usage if usage.meters else None


def _pieces(results: Results, day: Period, meter: str | None, left_out: set[str]) -> Iterator[Rows]:
    """A day's `energy`: one meter's whole, or the fleet's a few hours at a time."""
    start_ms, end_ms = day.bounds_ms
    piece_ms = _FLEET_PIECE_MS if meter is None else end_ms - start_ms
    for at_ms in range(start_ms, end_ms, piece_ms):
        rows = results.read("energy", at_ms, min(at_ms + piece_ms, end_ms), meter=meter)
        if left_out:
            rows = rows.take(np.array([name not in left_out for name in rows.texts("meter")], bool))
        if len(rows):
            yield rows
