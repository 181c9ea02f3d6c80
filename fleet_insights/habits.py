"""The figures that describe how each home uses electricity."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fleet_insights.loads import Loads, chunks, divide, known_mean
from wattlens.arrays import Bools, Doubles
from wattlens.local_time import DAY_S, weekday

MIN_DAYS = 3
EXPORTER_KWH_PER_DAY = 0.1
PARTS_OF_DAY = {
    "night": range(6),
    "morning": range(6, 10),
    "daytime": range(10, 16),
    "evening": range(16, 22),
}
FIGURES = (
    "daily_kwh",
    "base_w",
    "dark_w",
    *(f"{part}_share" for part in PARTS_OF_DAY),
    "weekend_ratio",
    "load_factor",
    "variability",
    "weather",
    "trend",
)
_DARK_HOURS = [22, 23, 0, 1, 2, 3, 4]


@dataclass(frozen=True)
class Habits:
    """One value a home in each array. NaN is unknown, as are all hours of a daily meter."""

    days: Doubles  # of known load
    curve_w: Doubles  # [homes, 24]
    export_kwh: Doubles  # a day
    figures: Mapping[str, Doubles]  # keyed by FIGURES
    appliance_kwh: Mapping[str, Doubles] = field(default_factory=dict)  # a day

    @property
    def has_enough_days(self) -> Bools:
        return self.days >= MIN_DAYS - 0.25  # a recording of three days may lack a few hours

    @property
    def comparable(self) -> Bools:
        """The homes with enough load to be grouped."""
        return self.has_enough_days & (self.figures["daily_kwh"] > 0)


def find_habits(loads: Loads) -> Habits:
    homes, days, per_day = loads.import_w.shape
    known_days, day_w, lowest_w, highest_w = np.empty(homes), *np.empty((3, homes, days))
    curve_w = np.empty((homes, per_day))
    for rows in chunks(homes, days * per_day):
        load = loads.import_w[rows]
        known_share = np.isfinite(load).mean(axis=2)
        known_days[rows] = known_share.sum(axis=1)
        curve_w[rows] = known_mean(load, axis=1)
        day_w[rows] = np.where(known_share >= 0.75, known_mean(load, axis=2), np.nan)
        highest_w[rows] = np.fmax.reduce(load, axis=2)
        # Solar hides the base load by day.
        exports = loads.export_kwh[rows] > EXPORTER_KWH_PER_DAY * known_days[rows]
        at_night = np.fmin.reduce(load[:, :, _DARK_HOURS if per_day > 1 else [0]], axis=2)
        lowest_w[rows] = np.where(exports[:, None], at_night, np.fmin.reduce(load, axis=2))
    mean_w = known_mean(curve_w, axis=1)
    if per_day == 1:
        curve_w = np.full((homes, 24), np.nan)
        lowest_w[:] = highest_w[:] = np.nan

    weekend = weekday((loads.first_day + np.arange(days)) * DAY_S) >= 5
    swing = divide(day_w, known_mean(day_w, axis=1)[:, None]) - 1
    shared_swing = known_mean(swing, axis=0)  # what moves the whole fleet is mostly the weather
    figures = {
        "daily_kwh": mean_w * 24 / 1000,
        "base_w": known_median(lowest_w, axis=1),
        "dark_w": known_mean(curve_w[:, _DARK_HOURS], axis=1),
        **{
            f"{part}_share": divide(curve_w[:, hours].sum(axis=1), mean_w * 24)
            for part, hours in PARTS_OF_DAY.items()
        },
        "weekend_ratio": divide(known_mean(day_w[:, weekend], 1), known_mean(day_w[:, ~weekend], 1)),
        "load_factor": divide(mean_w, known_mean(highest_w, axis=1)),
        "variability": np.sqrt(known_mean(swing**2, axis=1)),
        "weather": divide(known_mean(swing * shared_swing, axis=1), known_mean(shared_swing**2, axis=0)),
        "trend": divide(known_mean(day_w[:, days // 2 :], 1), known_mean(day_w[:, : days // 2], 1)),
    }
    return Habits(known_days, curve_w, divide(loads.export_kwh, known_days), figures)


def known_median(values: Doubles, axis: int = 0) -> Doubles:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all unknown gives NaN
        return np.asarray(np.nanmedian(values, axis))
