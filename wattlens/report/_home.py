"""One home in detail: its days of power, its appliances' runs and its advice."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from wattlens.report._parts import split, stacking, styled
from wattlens.report._period import Period, zone_of
from wattlens.report._usage import Usage, read_usage
from wattlens.results import INTERVAL_S, Rows
from wattlens.settings import Settings
from wattlens.stores import Results, last_refresh

DETAIL_DAYS = 7


@dataclass(frozen=True)
class Home:
    meter: str
    usage: Usage
    days: list[dict[str, Any]]
    runs: list[dict[str, Any]]
    recommendations: list[dict[str, Any]]

    @property
    def first_shown(self) -> int:
        """The index of the newest day that is not much shorter than the rest."""
        least_s = 0.9 * max(day["known_s"] for day in self.days)
        return max(index for index, day in enumerate(self.days) if day["known_s"] >= least_s)


def read_home(results: Results, settings: Settings, meter: str, days: int) -> Home | None:
    """The meter's newest days, in its own time zone; None if it has no results."""
    span_ms = results.span("energy", meter)
    if span_ms is None:
        return None
    period = Period.covering(span_ms, zone_of(meter, settings)).newest(days)
    detail = period.newest(DETAIL_DAYS)
    cycles = results.read("cycle", *period.bounds_ms, meter=meter)
    advice = last_refresh(results, "recommendation", meter).records()
    return Home(
        meter=meter,
        usage=read_usage(results, settings, period, meter),
        days=[found for day in detail.days() if (found := _read_day(results, meter, day))],
        runs=[
            _describe_runs(name, cycles.take(cycles.texts("appliance") == name), settings, detail)
            for name in sorted(set(cycles.texts("appliance")), key=stacking)
        ],
        recommendations=sorted(advice, key=lambda item: int(item["rank"])),
    )


def _read_day(results: Results, meter: str, day: Period) -> dict[str, Any] | None:
    """A day's parts in whole watts, from `power`, or where that has expired or is off, from `energy`."""
    start_ms, end_ms = day.bounds_ms
    rows = results.read("power", start_ms, end_ms, meter=meter)
    parts_w = split(rows, "_w")
    if "other" not in parts_w:
        rows = results.read("energy", start_ms, end_ms, meter=meter)
        parts_w = {name: kwh * 3.6e6 / INTERVAL_S for name, kwh in split(rows, "_kwh").items()}
    if not parts_w:
        return None
    step_ms = int(np.gcd.reduce(rows.time_ms - start_ms, initial=INTERVAL_S * 1000))
    grid_w = np.zeros((len(parts_w), (end_ms - start_ms) // step_ms), np.int64)
    grid_w[:, (rows.time_ms - start_ms) // step_ms] = np.nan_to_num(list(parts_w.values())).round()
    midnight = datetime.fromtimestamp(start_ms / 1000, day.zone)
    return {
        "date": day.first,
        "known_s": len(rows) * step_ms // 1000,
        "chart": {
            "midnight": midnight.strftime("%Y-%m-%dT%H:%MZ"),
            "zone": midnight.tzname(),
            "step_s": step_ms // 1000,
            "parts": [
                styled(name) | {"watts": row} for name, row in zip(parts_w, grid_w.tolist(), strict=True)
            ],
        },
    }


def _describe_runs(appliance: str, cycles: Rows, settings: Settings, detail: Period) -> dict[str, Any]:
    energy_kwh = cycles.numbers("energy_kwh")
    # A fridge's runs would fill the chart, and nobody chooses when they happen.
    recent = cycles.take((cycles.time_ms >= detail.bounds_ms[0]) & (appliance != "fridge")).records()
    return styled(appliance) | {
        "count": len(cycles),
        "duration_s": np.median(cycles.numbers("duration_s")),
        "kwh": energy_kwh.mean(),
        "cost": np.mean(energy_kwh * settings.tariff.prices(cycles.time_ms // 1000, detail.zone)),
        "chart": styled(appliance) | {"recent": [_place_run(run, detail.zone) for run in recent]},
    }


def _place_run(run: dict[str, Any], zone: tzinfo) -> dict[str, Any]:
    start = datetime.fromtimestamp(run["time_ms"] / 1000, zone)
    return {
        "date": str(start.date()),
        "hour": round(start.hour + start.minute / 60, 2),
        "length_h": round(run["duration_s"] / 3600, 3),
        "note": f"{start:%H:%M}, {run['energy_kwh']:.2f} kWh",
    }
