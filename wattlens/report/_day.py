"""One day of a home's power, for the chart that zooms."""

from datetime import datetime
from typing import Any

import numpy as np

from wattlens.grid import INTERVAL_MS
from wattlens.report._parts import split, stacking, styled
from wattlens.report._period import Period
from wattlens.results import INTERVAL_S, Rows
from wattlens.stores import Results


def read_day(results: Results, meter: str, day: Period) -> dict[str, Any] | None:
    """The parts in whole watts: from `power`, and from `energy` where that has expired or was never kept."""
    start_ms, end_ms = day.bounds_ms
    power, energy = (results.read(name, start_ms, end_ms, meter=meter) for name in ("power", "energy"))
    has_power = np.isin(energy.time_ms // INTERVAL_MS, power.time_ms // INTERVAL_MS)
    energy = energy.take(~has_power & (energy.numbers("coverage") > 0))
    step_ms = int(np.gcd.reduce(power.time_ms - start_ms, initial=INTERVAL_MS))

    rows = Rows.merge([power, _spread(energy, step_ms)])
    parts_w = split(rows, "_w")
    if not parts_w:
        return None
    names = sorted(parts_w, key=stacking)
    names = [name for name in names if np.nansum(parts_w[name])] or names[:1]
    steps = (rows.time_ms - start_ms) // step_ms
    grid_w = np.zeros((len(names), (end_ms - start_ms) // step_ms), np.int64)
    grid_w[:, steps] = np.nan_to_num([parts_w[name] for name in names]).round()
    unknown = np.ones(grid_w.shape[1], np.int8)
    unknown[steps] = 0
    midnight, next_midnight = (datetime.fromtimestamp(ms / 1000, day.zone) for ms in (start_ms, end_ms))
    changed = midnight.utcoffset() != next_midnight.utcoffset()
    return {
        "date": day.first,
        "known_s": len(rows) * step_ms // 1000,
        "chart": {
            "midnight": midnight.strftime("%Y-%m-%dT%H:%MZ"),
            "note": f"The clocks changed. All times here are {midnight.tzname()}." if changed else "",
            "step_s": step_ms // 1000,
            "gaps": np.flatnonzero(np.diff(unknown, prepend=0, append=0)).reshape(-1, 2).tolist(),
            "parts": [
                styled(name) | {"watts": row} for name, row in zip(names, grid_w.tolist(), strict=True)
            ],
        },
    }


def _spread(energy: Rows, step_ms: int) -> Rows:
    """`energy` as the `power` rows of its intervals, each at its interval's mean."""
    hours = energy.numbers("coverage") * INTERVAL_S / 3600
    watts = {
        name.removesuffix("_kwh") + "_w": energy.numbers(name) * 1000 / hours
        for name in energy.columns
        if name.endswith("_kwh")
    }
    if "mains_w" in watts:
        watts["mains_w"] -= np.nan_to_num(watts.pop("export_w", 0))
    offsets_ms = np.arange(0, INTERVAL_MS, step_ms)
    times_ms = (energy.time_ms[:, None] + offsets_ms).ravel()
    return Rows(times_ms, {name: column.repeat(len(offsets_ms)) for name, column in watts.items()})
