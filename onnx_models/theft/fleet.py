"""Turn a fleet's table into days, as the agent does with its intervals."""

import numpy as np

from onnx_models.theft.days import HOURS, Days, day_total_kwh, hour_mean_kw
from onnx_models.theft.steps import StepCounts, count_steps, find_steps
from wattlens.arrays import Floats, Ints
from wattlens.grid import INTERVAL_SLOTS, to_grid
from wattlens.local_time import DAY_S, HOUR_S, to_local_s
from wattlens.results import INTERVAL_S
from wattlens.tables.fleet import Fleet
from wattlens.tables.power import PowerSeries

_CELLS_AT_ONCE = 400_000


def to_days(fleet: Fleet) -> Days:
    """By the fleet's own zone. An interval counts for the hour, or the day, that holds its middle."""
    by_hour = fleet.step_s <= HOUR_S
    middle_s = np.maximum.accumulate(to_local_s(fleet.times_ms // 1000 + fleet.step_s // 2, fleet.zone))
    first_day = int(middle_s[0] // DAY_S)
    width = int(middle_s[-1] // DAY_S) - first_day + 1
    cell = (middle_s - first_day * DAY_S) // (HOUR_S if by_hour else DAY_S)
    total_kwh = np.empty((len(fleet.meters), width), np.float32)
    hourly_kw = np.empty((*total_kwh.shape, HOURS), np.float32) if by_hour else None
    size = _CELLS_AT_ONCE // len(cell) + 1
    for first in range(0, len(total_kwh), size):
        rows = slice(first, first + size)
        energy_kwh, known = _sum_by_cell(fleet.energy_kwh[rows], cell, width * (HOURS if by_hour else 1))
        energy_kwh = energy_kwh.reshape(len(known), width, -1)
        known_h = known.reshape(energy_kwh.shape) * (fleet.step_s / HOUR_S)
        total_kwh[rows] = day_total_kwh(np.einsum("mdh->md", energy_kwh), np.einsum("mdh->md", known_h))
        if hourly_kw is not None:
            hourly_kw[rows] = _without_level_start(hour_mean_kw(energy_kwh, known_h))
    fast = [(row, fleet.fast[meter]) for row, meter in enumerate(fleet.meters) if meter in fleet.fast]
    steps = {row: _step_counts(series, fleet, first_day, width) for row, series in fast}
    return Days(first_day, total_kwh, hourly_kw, steps)


def _sum_by_cell(energy_kwh: Floats, cell: Ints, cells: int) -> tuple[Floats, Floats]:
    """The sum and the number of the known values in each cell. `cell` never falls."""
    sums, counts = np.zeros((2, cells, len(energy_kwh)), np.float32)
    by_column = np.ascontiguousarray(energy_kwh.T)
    known = ~np.isnan(by_column)
    by_column = np.where(known, by_column, np.float32(0))
    rank = np.arange(len(cell)) - cell.searchsorted(cell)
    for nth in range(rank.max() + 1):
        column = np.flatnonzero(rank == nth)
        sums[cell[column]] += by_column[column]
        counts[cell[column]] += known[column]
    return np.ascontiguousarray(sums.T), np.ascontiguousarray(counts.T)


def _without_level_start(hourly_kw: Floats) -> Floats:
    """A daily meter in a table of hourly ones has its days spread evenly, which is no knowledge of hours."""
    varied = np.abs(np.diff(hourly_kw)) > 1e-4 * np.abs(hourly_kw[..., 1:])
    hourly_kw[~np.logical_or.accumulate(np.einsum("mdh->md", varied.view(np.uint8)) > 1, 1)] = np.nan
    return hourly_kw


def _step_counts(series: PowerSeries, fleet: Fleet, first_day: int, width: int) -> StepCounts:
    days, bins = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for stretch in to_grid(series.times_ms, series.power_w.astype(np.float32)):
        first, lead = divmod(stretch.first_slot, INTERVAL_SLOTS)
        padding = lead, -(lead + len(stretch.mains_w)) % INTERVAL_SLOTS
        mains_w = np.pad(stretch.mains_w, padding, constant_values=np.nan).reshape(-1, INTERVAL_SLOTS)
        row, size = find_steps(mains_w, np.pad(stretch.period_s, padding, "edge")[::INTERVAL_SLOTS])
        days.append(to_local_s((first + row) * INTERVAL_S, fleet.zone) // DAY_S - first_day)
        bins.append(size)
    return count_steps(np.concatenate(days).clip(0, width - 1), np.concatenate(bins), width)
