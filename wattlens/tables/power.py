"""One meter's power readings, from a table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wattlens.arrays import Doubles, Floats, Ints
from wattlens.grid import Stretch, to_grid
from wattlens.tables.names import WATTS, Unit, stem, unit_of
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.readings import (
    KNOWN,
    KWH_PER_WATT_MS,
    LEAST_PEAK,
    find_readings,
    looks_like_counter,
    refuse_kilowatts,
    stated_unit,
    typical,
)
from wattlens.tables.rows import read_rows, usual_gap_ms
from wattlens.tables.table import TableFile, listing
from wattlens.tables.times import HOUR_MS


@dataclass(frozen=True)
class PowerSeries:
    """Known readings, in order of time."""

    times_ms: Ints  # UTC; if not `timed`, from 0 at the table's first row
    power_w: Doubles
    timed: bool = True
    offline_ms: Ints | None = None  # for a record of changes alone: when its sensor stopped being known

    @property
    def period_s(self) -> float:
        """The usual time between readings."""
        return usual_gap_ms(self.times_ms) / 1000

    def on_grid(self) -> list[Stretch]:
        if self.offline_ms is None:
            return to_grid(self.times_ms, self.power_w.astype(np.float32))
        power_w = np.r_[self.power_w, np.full(len(self.offline_ms), np.nan)].astype(np.float32)
        return to_grid(np.r_[self.times_ms, self.offline_ms], power_w, on_change=True)


def read_power(path: Path, options: TableOptions = NO_OPTIONS, step_s: float | None = None) -> PowerSeries:
    """Read a time column and mains power. With `step_s`, the rows are taken to be that far apart instead."""
    file = TableFile(path, options, known=KNOWN)
    name, times = find_mains(file), file.time_columns()
    if step_s is None and not times:
        raise file.error(
            f"there is no column of times among {listing(file.names)}. "
            "If the rows are evenly spaced, pass the seconds between them as --step"
        )
    times_ms, (values,), sensor = read_rows(file, [name], step_s, np.float64)
    unit = mains_unit(file, name, times_ms, values, sensor)
    known, offline_ms = ~np.isnan(values), None
    if step_s is None and stem(times[0]) in ("lastchanged", "lastupdated"):
        # Home Assistant records changes alone, and exports what it has since purged as hourly means.
        hourly = (times_ms % HOUR_MS == 0) & (np.diff(times_ms, append=0) >= HOUR_MS)
        if np.count_nonzero(known & ~hourly) > 1:
            known &= ~hourly
            offline_ms = times_ms[~known]
    values *= watts_per(unit, times_ms)
    if not known.all():
        times_ms, values = times_ms[known], values[known]
    return PowerSeries(times_ms, values, step_s is None, offline_ms)


def find_mains(file: TableFile) -> str:
    return find_readings(file, ("mains", "energy"), "'mains' or 'power_w'")


def watts_per(unit: Unit, times_ms: Ints) -> float:
    """What turns a reading into watts. Energy is spread over the usual time between readings."""
    if not unit.is_energy:
        return unit.scale
    return unit.scale / (max(usual_gap_ms(times_ms), 1) * KWH_PER_WATT_MS)


def mains_unit(
    file: TableFile, name: str, times_ms: Ints, values: Doubles | Floats, sensor: str = ""
) -> Unit:
    """The unit of a column of mains readings, unless the values belie it."""
    if not len(known := values[~np.isnan(values)]):
        raise file.error(f"there are no readings in column {name!r}")
    unit = stated_unit(file, name) or unit_of(sensor)
    if (unit is None or unit.is_energy) and looks_like_counter(known):
        raise file.error(
            f"column {name!r} only rises, like an energy counter, and power is needed. "
            "Choose other readings with --column or --sensor"
        )
    if unit is None and name == file.find("energy"):
        raise file.error(f"column {name!r} does not state its unit: pass --unit W, kW, Wh or kWh")
    unit = unit or WATTS
    if unit.is_energy and not usual_gap_ms(times_ms):
        raise file.error("one reading of energy gives no power, as the length of its interval is unknown")
    refuse_kilowatts(file, name, unit, known)
    usual_kw = typical(known)[0] * watts_per(unit, times_ms) / 1000
    if unit != WATTS and not file.options.unit and usual_kw > LEAST_PEAK:
        raise file.error(
            f"by its header, column {name!r} is usually {usual_kw:,.0f} kW, too much for a home: "
            "pass the true --unit"
        )
    return unit
