"""One meter's power readings, from a table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wattlens.arrays import Doubles, Floats, Ints
from wattlens.grid import Stretch, to_grid
from wattlens.tables.counters import looks_like_counter
from wattlens.tables.gaps import usual_gap_ms
from wattlens.tables.history import hourly_means, is_history, with_repeats
from wattlens.tables.names import WATTS, Unit, unit_of
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.readings import (
    KNOWN,
    KWH_PER_WATT_MS,
    LEAST_PEAK,
    find_readings,
    refuse_kilowatts,
    stated_unit,
    typical,
)
from wattlens.tables.rows import Rows, read_rows
from wattlens.tables.table import TableFile, listing


@dataclass(frozen=True)
class PowerSeries:
    """Known readings, in order of time."""

    times_ms: Ints  # UTC; if not `timed`, from 0 at the table's first row
    power_w: Doubles
    timed: bool = True
    notes: tuple[str, ...] = ()  # how the table was understood, for its user to check

    @property
    def period_s(self) -> float:
        """The usual time between readings."""
        return usual_gap_ms(self.times_ms) / 1000

    def on_grid(self) -> list[Stretch]:
        return to_grid(self.times_ms, self.power_w.astype(np.float32))


def read_power(path: Path, options: TableOptions = NO_OPTIONS, step_s: float | None = None) -> PowerSeries:
    """Read a time column and mains power. With `step_s`, the rows are taken to be that far apart instead."""
    file = TableFile(path, options, known=KNOWN)
    name = find_mains(file)
    if step_s is None and not file.time_columns:
        raise file.error(
            f"there is no column of times among {listing(file.names)}. "
            "If the rows are evenly spaced, pass the seconds between them as --step"
        )
    rows = read_rows(file, {name: stated_unit(file, name)}, step_s, np.float64)
    unit, times_ms, values = mains_unit(file, name, rows), rows.times_ms, rows.columns[0]
    notes = [f"Read {np.count_nonzero(~np.isnan(values)):,} readings in {unit.symbol} from column {name!r}."]
    if rows.assumed_utc:
        notes.append("The times state no zone, and were taken as UTC. If they are local, pass --timezone.")
    if step_s is not None and file.time_columns:
        notes.append(f"With --step, the times in {listing(file.time_columns)} were not used.")
    del rows
    values *= watts_per(unit, times_ms)
    if step_s is None and is_history(file):
        if 0 < (means := hourly_means(times_ms)) < len(times_ms):
            notes.append(f"The first {means:,} are hourly means, and were left out.")
            times_ms, values = times_ms[means:], values[means:]
        times_ms, values = with_repeats(times_ms, values)
    if not (known := ~np.isnan(values)).all():
        times_ms, values = times_ms[known], values[known]
    if not len(values):
        raise file.error("there are no readings but hourly means")
    return PowerSeries(times_ms, values, step_s is None, tuple(notes))


def find_mains(file: TableFile) -> str:
    return find_readings(file, ("mains", "energy"), "'mains' or 'power_w'")


def watts_per(unit: Unit, times_ms: Ints) -> float:
    """What turns a reading into watts. Energy is spread over the usual time between readings."""
    if not unit.is_energy:
        return unit.scale
    return unit.scale / (max(usual_gap_ms(times_ms), 1) * KWH_PER_WATT_MS)


def refuse_counter(file: TableFile, name: str, times_ms: Ints, values: Doubles | Floats) -> None:
    if len(times_ms) and looks_like_counter(values, times_ms[-1] - times_ms[0]):
        raise file.error(
            f"column {name!r} only rises, like an energy counter, and power is needed. "
            "Choose other readings with --column or --sensor"
        )


def mains_unit(file: TableFile, name: str, rows: Rows) -> Unit:
    """The unit of the mains, which are the first column of `rows`, unless their values belie it."""
    times_ms, values = rows.times_ms, rows.columns[0]
    if not len(known := values[~np.isnan(values)]):
        raise file.error(f"there are no readings in column {name!r}")
    unit = stated_unit(file, name)
    if unit is None or unit.is_energy:
        refuse_counter(file, name, times_ms, known)
    if unit is None and is_history(file):
        unit = unit_of(rows.meter)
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
