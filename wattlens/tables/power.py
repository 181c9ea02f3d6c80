"""One meter's power readings, from a table."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wattlens.arrays import Doubles, Ints
from wattlens.errors import WattlensError
from wattlens.grid import Stretch, to_grid
from wattlens.tables.clock import show
from wattlens.tables.names import WATTS, stem, unit_of
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.readings import (
    KNOWN,
    KWH_PER_WATT_MS,
    blocks_of_sensor,
    find_readings,
    looks_like_counter,
    stated_unit,
)
from wattlens.tables.table import TableFile, listing

_HOUR_MS = 3_600_000
# Every home passes this many watts now and then, and none passes this many kilowatts.
_LEAST_PEAK_W = 30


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


def usual_gap_ms(times_ms: Ints) -> float:
    """The median gap between distinct times that are in order; 0 if there is none."""
    gaps_ms = np.diff(times_ms)
    gaps_ms = gaps_ms[gaps_ms > 0]
    return float(np.median(gaps_ms, overwrite_input=True)) if len(gaps_ms) else 0.0


def step_times_ms(rows: int, step_s: float) -> Ints:
    """The times of rows that are `step_s` apart, from 0."""
    if not 0.001 <= step_s <= 86_400:
        raise WattlensError(f"--step is the seconds between rows, from 0.001 to 86400, not {step_s:g}")
    return np.round(np.arange(rows) * (step_s * 1000)).astype(np.int64)


def read_power(path: Path, options: TableOptions = NO_OPTIONS, step_s: float | None = None) -> PowerSeries:
    """Read a time column and mains power. With `step_s`, the rows are taken to be that far apart instead."""
    file = TableFile(path, options, known=KNOWN)
    name = find_readings(file, ("mains", "energy"), "'mains' or 'power_w'")
    times = file.time_columns()
    if step_s is None and not times:
        raise file.error(
            f"there is no column of times among {listing(file.names)}. "
            "If the rows are evenly spaced, pass the seconds between them as --step"
        )
    times_ms, values, sensor = _read_rows(file, name, times, step_s)
    if not (known := ~np.isnan(values)).any():
        raise file.error(f"there are no readings in column {name!r}")
    offline_ms = None
    if step_s is None and stem(times[0]) in ("lastchanged", "lastupdated"):
        # Home Assistant records changes alone, and exports what it has since purged as hourly means.
        hourly = (times_ms % _HOUR_MS == 0) & (np.diff(times_ms, append=0) >= _HOUR_MS)
        if np.count_nonzero(known & ~hourly) > 1:
            known &= ~hourly
            offline_ms = times_ms[~known]
    if not known.all():
        times_ms, values = times_ms[known], values[known]
    power_w = _to_watts(file, name, sensor, times_ms, values)
    return PowerSeries(times_ms, power_w, step_s is None, offline_ms)


def _read_rows(
    file: TableFile, name: str, times: list[str], step_s: float | None
) -> tuple[Ints, Doubles, str]:
    """Times and values in order of time, and the id of their one meter."""
    meter = file.find("meter")
    meters = [meter] if meter and stem(meter) != "id" else []  # a bare `id` numbers the rows
    # Without times, a blank reading keeps its place. Only another column can tell it from a blank row.
    placing = times or [found for found in [file.find("step")] if found]
    ids, all_times, all_values = set[str](), [np.empty(0, np.int64)], [np.empty(0)]
    with file.clock(times) as clock:
        for block in blocks_of_sensor(file, [name, *placing, *meters], keep_blank=not placing):
            for meter in meters:
                distinct, codes = block.coded(meter)
                ids.update(filter(None, distinct.take(np.unique(codes)).to_pylist()))
            if len(ids) > 1:
                raise file.error(f"there are readings of {listing(sorted(ids))}: choose one with --sensor")
            all_values.append(block.numbers(name))
            if step_s is None:
                all_times.append(block.times_by(clock, times))
    values, sensor = np.concatenate(all_values), min(ids, default="")
    if step_s is not None:
        return step_times_ms(len(values), step_s), values[:: -1 if _newest_first(file, times) else 1], sensor
    times_ms = np.concatenate(all_times)
    del all_times, all_values
    order = time_order(file, times_ms, values, assumed_utc=clock.assumed_utc)
    return times_ms[order], values[order], sensor


def _newest_first(file: TableFile, times: list[str]) -> bool:
    """Whether times that are not to be used, and may not be readable, at least show the rows to run backwards."""
    with suppress(WattlensError, StopIteration):
        if times:
            return bool(
                np.sign(np.diff(next(file.blocks(times)).times_by(file.clock(times), times))).sum() < 0
            )
    return False


def time_order(file: TableFile, times_ms: Ints, values: Doubles, *, assumed_utc: bool) -> Ints | slice:
    """What puts one meter's rows in order of time. It refuses times that cannot be what they seem."""
    steps_ms = np.diff(times_ms)
    if (steps_ms > 0).all():
        return slice(None)
    direction = -1 if np.count_nonzero(steps_ms < 0) > np.count_nonzero(steps_ms > 0) else 1
    back = np.flatnonzero(steps_ms * direction < 0)
    if assumed_utc and len(back) < 100:
        for row in back:
            # Clocks go back by an hour, at night.
            if (
                3_000_000 <= abs(steps_ms[row]) <= _HOUR_MS
                and times_ms[row : row + 2].min() // _HOUR_MS % 24 < 4
            ):
                raise file.error(
                    f"the times step back an hour at {show(times_ms[row])}, as local clocks do in autumn: "
                    "pass the file's --timezone"
                )
    order = np.arange(len(times_ms))[::direction]
    order = order[np.argsort(times_ms[order], kind="stable")]
    clash = (np.diff(times_ms[order]) == 0) & (np.abs(np.diff(values[order])) > 0)
    if np.count_nonzero(clash) > len(order) / 20 and usual_gap_ms(times_ms[order]) > 6000:
        raise file.error(
            f"many different readings share a time, such as {show(times_ms[order[clash.argmax()]])}. If a "
            "spreadsheet dropped the seconds, export it again or pass --step; if it mixes meters, add a 'meter' column"
        )
    return order


def _to_watts(file: TableFile, name: str, sensor: str, times_ms: Ints, values: Doubles) -> Doubles:
    unit = stated_unit(file, name) or unit_of(sensor)
    if (unit is None or unit.is_energy) and looks_like_counter(values):
        raise file.error(
            f"column {name!r} only rises, like an energy counter, and power is needed. "
            "Choose other readings with --column or --sensor"
        )
    if unit is None and name == file.find("energy"):
        raise file.error(f"column {name!r} does not state its unit: pass --unit W, kW, Wh or kWh")
    unit = unit or WATTS
    scale = unit.scale
    if unit.is_energy:
        if not (period_ms := usual_gap_ms(times_ms)):
            raise file.error("one reading of energy gives no power, as the length of its interval is unknown")
        scale /= period_ms * KWH_PER_WATT_MS
    power_w = values if scale == 1 else values * scale
    if not file.options.unit:
        usual_w, peak_w = np.quantile(np.abs(power_w[:: len(power_w) // 100_000 + 1]), [0.5, 0.999])
        if unit == WATTS and 0 < peak_w < _LEAST_PEAK_W:
            raise file.error(
                f"column {name!r} peaks at about {peak_w:.3g}, which looks like kW rather than W: "
                "pass --unit kW, or --unit W if they are watts"
            )
        if unit != WATTS and usual_w > _LEAST_PEAK_W * 1000:
            raise file.error(
                f"by its header, column {name!r} is usually {usual_w / 1000:,.0f} kW, too much for a home: "
                "pass the true --unit"
            )
    return power_w
