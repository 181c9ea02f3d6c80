"""Where the energy and the money went, for one meter or for all."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from wattlens.local_time import DAY_S
from wattlens.report._parts import UNSPLIT, split, stacking, styled
from wattlens.report._period import Period
from wattlens.results import INTERVAL_S, Rows
from wattlens.settings import Settings
from wattlens.settings.tariff import TariffSettings
from wattlens.stores import Results

ROW_BUDGET = 1_000_000
_LEAST_DAYS = 2  # the newest is seldom whole


@dataclass
class Usage:
    """Totals over a period. Costs are NaN without a tariff."""

    period: Period
    shortened: bool = False
    import_kwh: float = 0
    export_kwh: float = 0
    measured_days: float = 0  # summed over meters
    meters: set[str] = field(default_factory=set)
    split_intervals: Counter[str] = field(default_factory=Counter)  # by meter
    daily_kwh: dict[str, dict[date, float]] = field(default_factory=lambda: defaultdict(dict))  # by part
    costs: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by part
    lowest_hours_w: list[float] = field(default_factory=list)  # of each whole day, for one meter

    @property
    def cost(self) -> float:
        return sum(self.costs.values())

    @property
    def coverage(self) -> float:
        return self.measured_days / len(self.meters) / len(self.period.dates)

    @property
    def always_on_w(self) -> float | None:
        return float(np.median(self.lowest_hours_w)) if self.lowest_hours_w else None

    @property
    def unsplit_kwh(self) -> float:
        return sum(self.daily_kwh.get(UNSPLIT, {}).values())

    @property
    def breakdown(self) -> list[dict[str, Any]]:
        """The appliances, largest first, then the rest."""
        totals = {name: sum(days.values()) for name, days in self.daily_kwh.items() if name != UNSPLIT}
        whole_kwh = sum(totals.values()) or 1
        return [
            styled(name) | {"kwh": totals[name], "share": totals[name] / whole_kwh, "cost": self.costs[name]}
            for name in sorted(totals, key=lambda name: (name == "other", -totals[name]))
        ]

    @property
    def chart(self) -> dict[str, Any]:
        dates = self.period.dates
        parts = [
            styled(name) | {"daily_kwh": [self.daily_kwh[name].get(day) for day in dates]}
            for name in sorted(self.daily_kwh, key=stacking)
        ]
        return {"dates": list(map(str, dates)), "parts": parts}

    def add_day(self, day: Period, rows: Rows, tariff: TariffSettings) -> None:
        import_kwh = np.nan_to_num(rows.numbers("mains_kwh"))
        self.import_kwh += import_kwh.sum()
        self.export_kwh += np.nansum(rows.numbers("export_kwh"))
        self.measured_days += np.nansum(rows.numbers("coverage")) * INTERVAL_S / DAY_S
        meters, parts = rows.texts("meter"), split(rows, "_kwh")
        self.meters.update(meters)
        if "other" in parts:
            self.split_intervals.update(meters[~np.isnan(parts["other"])])

        # The parts share each interval's bill, so what ran on the home's own generation costs nothing.
        used_kwh = np.nansum(list(parts.values()), axis=0)
        prices = tariff.prices(rows.time_ms // 1000, day.zone) * import_kwh / np.maximum(used_kwh, 1e-9)
        for name, kwh in parts.items():
            self.daily_kwh[name][day.first] = float(np.nansum(kwh))
            self.costs[name] += float(np.nan_to_num(kwh) @ prices)

    def note_lowest_hour(self, rows: Rows) -> None:
        """Take one meter's day. Solar hides the base load, so a day with export counts only until 04:00."""
        hours = (rows.time_ms - rows.time_ms[0]) // 3_600_000
        whole = np.bincount(hours, rows.numbers("coverage")) > 3.9
        hourly_w = np.bincount(hours, rows.numbers("mains_kwh"))[whole] * 1000
        if len(hourly_w) >= 22:
            self.lowest_hours_w.append(hourly_w[: 4 if np.nansum(rows.numbers("export_kwh")) else None].min())


def read_usage(results: Results, settings: Settings, period: Period, meter: str | None = None) -> Usage:
    """Add up `energy`, newest day first. A large fleet gets fewer days, which bounds the time taken."""
    usage, rows_read = Usage(period), 0
    feeders = {feeder.meter for feeder in settings.feeders} - {meter}  # they would count their homes twice
    for count, day in enumerate(reversed(period.days())):
        if rows_read >= ROW_BUDGET and count >= _LEAST_DAYS:
            return replace(usage, period=period.newest(count), shortened=True)
        rows = results.read("energy", *day.bounds_ms, meter=meter)
        rows_read += len(rows)
        if feeders:
            rows = rows.take(np.array([name not in feeders for name in rows.texts("meter")], bool))
        if len(rows):
            usage.add_day(day, rows, settings.tariff)
            if meter:
                usage.note_lowest_hour(rows)
    return usage
