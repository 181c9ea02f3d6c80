"""Meters' readings by local day, and the usable days among them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np

from onnx_models.theft.repair import interpolate
from onnx_models.theft.stats import ratio
from onnx_models.theft.steps import StepCounts
from wattlens.arrays import Floats, Ints

HOURS = 24
MIN_DAYS = 28
"""Usable days that a score needs."""
MIN_HOURS = 16
"""Known hours that make a day usable."""
SLOWEST_HOURLY_S = 4500
"""Readings further apart than this give daily totals alone."""
_EPOCH = date(1970, 1, 1)


def to_date(day: int) -> date:
    return _EPOCH + timedelta(int(day))


def to_day(when: date) -> int:
    return (when - _EPOCH).days


def hour_mean_kw(energy_kwh: Floats, known_h: Floats) -> Floats:
    """From an hour's energy and the time that it accounts for. Under half an hour leaves it unknown."""
    return ratio(energy_kwh, np.where(known_h >= 0.5, known_h, np.float32("nan")))


def day_total_kwh(energy_kwh: Floats, known_h: Floats) -> Floats:
    """The same for a day, from which the clocks may have taken an hour."""
    return ratio(energy_kwh * HOURS, np.where(known_h >= HOURS - 1.5, known_h, np.float32("nan")))


@dataclass(frozen=True)
class Days:
    """M meters over D consecutive local days. Import is positive, export negative, and NaN unknown."""

    first_day: int  # days since 1970
    total_kwh: Floats  # [M, D], for days whose hours are not known
    hourly_kw: Floats | None = None  # [M, D, 24], by the wall clock
    steps: Mapping[int, StepCounts] = field(default_factory=dict)  # [D, bins], for fast meters by row

    @classmethod
    def of_hours(cls, first_day: int, hourly_kw: Floats) -> Self:
        return cls(first_day, np.full(hourly_kw.shape[:2], np.nan, np.float32), hourly_kw)

    def __len__(self) -> int:
        return len(self.total_kwh)

    def select(self, rows: Ints) -> "Days":
        steps = {new: self.steps[old] for new, old in enumerate(rows.tolist()) if old in self.steps}
        hourly_kw = None if self.hourly_kw is None else self.hourly_kw[rows]
        return Days(self.first_day, self.total_kwh[rows], hourly_kw, steps)

    def groups(self) -> list[Ints]:
        """Runs of rows that are small enough to be worked on in the processor's cache."""
        values = self.total_kwh.shape[1] * (1 if self.hourly_kw is None else HOURS)
        size = max(400_000 // max(values, 256), 1)
        return [np.arange(first, min(first + size, len(self))) for first in range(0, len(self), size)]

    def chunks(self) -> Iterator[tuple[Ints, "Days"]]:
        return ((rows, self.select(rows)) for rows in self.groups())


@dataclass(frozen=True)
class History:
    """The usable days of some meters, closed up so that each one's newest is in the last column."""

    rows: Ints  # [M], each meter's row in the Days that it came from
    calendar_kwh: Floats  # [M, D], imported, not closed up
    first_day: int
    column: Ints  # [M, D], where each day lies in `calendar_kwh`; the unusable ones come first
    hourly_kw: Floats | None  # [M, D, 24], with no gaps in a usable day

    @cached_property
    def total_kwh(self) -> Floats:
        return np.take_along_axis(self.calendar_kwh, self.column, 1)

    @cached_property
    def mean_kw(self) -> Floats:
        return self.total_kwh / np.float32(HOURS)

    @cached_property
    def count(self) -> Ints:
        return _count(self.calendar_kwh)

    @property
    def width(self) -> int:
        return int(self.column.shape[1])


def histories(days: Days, *, by_hour: bool = True) -> Iterator[History]:
    """The meters with enough days: those that can be judged by the hour, then those with totals alone."""
    hourly_kw, shaped_kwh, total_kwh = _usable(days)
    left = _count(total_kwh) >= MIN_DAYS
    if by_hour and hourly_kw is not None:
        newest_kwh = np.take_along_axis(shaped_kwh, _close_up(total_kwh)[:, -MIN_DAYS:], 1)
        hourly = (_count(shaped_kwh) >= MIN_DAYS) & (_count(newest_kwh) > MIN_DAYS // 2)
        left &= ~hourly
        if len(rows := np.flatnonzero(hourly)):
            column = _close_up(shaped_kwh[rows])
            yield History(rows, shaped_kwh[rows], days.first_day, column, hourly_kw[rows[:, None], column])
    if len(rows := np.flatnonzero(left)):
        yield History(rows, total_kwh[rows], days.first_day, _close_up(total_kwh[rows]), None)


def usable_days(days: Days) -> Ints:
    """How many each meter has."""
    return _count(_usable(days)[2])


def _usable(days: Days) -> tuple[Floats | None, Floats, Floats]:
    """Hours without gaps, the kWh imported on the days that have them, and the kWh of every usable day."""
    total_kwh = np.maximum(days.total_kwh, 0)
    if days.hourly_kw is None:
        return None, total_kwh, total_kwh
    hourly_kw = _fill_hours(days.hourly_kw)
    shaped_kwh = np.einsum("mdh->md", np.maximum(hourly_kw, 0))
    return hourly_kw, shaped_kwh, np.where(np.isnan(shaped_kwh), total_kwh, shaped_kwh)


def _count(total_kwh: Floats) -> Ints:
    counts: Ints = (~np.isnan(total_kwh)).sum(1)
    return counts


def _close_up(total_kwh: Floats) -> Ints:
    return np.argsort(~np.isnan(total_kwh), axis=1, kind="stable")


def _fill_hours(hourly_kw: Floats) -> Floats:
    """Complete the usable days and blank the rest.

    A gap too long to interpolate takes the same hours of an earlier day, so that it looks like the home's
    past and not like a change.
    """
    missing = np.einsum("mdh->md", np.isnan(hourly_kw).view(np.uint8))
    usable = missing <= HOURS - MIN_HOURS
    filled = hourly_kw.copy()
    if len(rows := np.flatnonzero(((missing > 0) & usable).any(1))):
        part = interpolate(hourly_kw[rows].reshape(len(rows), -1)).reshape(len(rows), -1, HOURS)
        for days in (range(part.shape[1]), reversed(range(part.shape[1]))):
            carried = np.full_like(part[:, 0], np.nan)
            for day in days:
                np.copyto(part[:, day], carried, where=np.isnan(part[:, day]))
                carried = part[:, day]
        filled[rows] = part
        usable[rows] &= ~np.isnan(part[:, 0]).any(1, keepdims=True)  # an hour that was never seen
    filled[~usable] = np.nan
    return filled
