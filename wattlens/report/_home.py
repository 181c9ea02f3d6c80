"""One home in detail: its days of power, its appliances' runs and its advice."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from wattlens.report._day import read_day
from wattlens.report._parts import stacking, styled
from wattlens.report._period import Period
from wattlens.report._usage import Usage, read_usage
from wattlens.results import Rows
from wattlens.settings import Settings
from wattlens.stores import Results, last_refresh

_DETAIL_DAYS = 7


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


def read_home(results: Results, settings: Settings, meter: str, days: int | None) -> Home | None:
    """The meter's newest days, in its own time zone; None if it has no results."""
    usage = read_usage(results, settings, days, meter)
    if usage is None:
        return None
    detail = usage.period.newest(_DETAIL_DAYS)
    cycles = results.read("cycle", *usage.period.bounds_ms, meter=meter)
    advice = last_refresh(results, "recommendation", meter).records()
    return Home(
        meter=meter,
        usage=usage,
        days=[found for day in detail.days() if (found := read_day(results, meter, day))],
        runs=[
            _describe_runs(name, cycles.take(cycles.texts("appliance") == name), settings, detail)
            for name in sorted(set(cycles.texts("appliance")), key=stacking)
        ],
        recommendations=sorted(advice, key=lambda item: int(item["rank"])),
    )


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
