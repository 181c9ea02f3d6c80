"""The feature library of Liang, Liang and Huang, over a customer's whole history of daily totals."""

import numpy as np

from onnx_models.theft.comparison import Features
from onnx_models.theft.days import HOURS
from onnx_models.theft.repair import interpolate, three_sigma
from onnx_models.theft.stats import correlation, count, mean, quantiles, share, spread
from onnx_models.theft.traits import log_kw
from wattlens.arrays import Floats

_MONTH_WEEKS = 4
_YEAR_MONTHS = 13


def whole_history(calendar_kwh: Floats) -> Features:
    """Extremes, means, outliers, change by month and by year, and weekly likeness, for [meters, days]."""
    raw_kw = interpolate(calendar_kwh) / np.float32(HOURS)
    floor, ceiling = three_sigma(raw_kw)
    power_kw = raw_kw.clip(floor, ceiling)
    usual_kw = mean(power_kw)
    shares = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
    level_at = log_kw(quantiles(raw_kw, *shares))
    padding = ((0, 0), (-power_kw.shape[1] % (7 * _MONTH_WEEKS), 0))
    weeks = np.pad(power_kw, padding, constant_values=np.nan).reshape(len(power_kw), -1, 7)
    months = weeks.reshape(len(weeks), -1, 7 * _MONTH_WEEKS)
    month_level = np.where(count(months) >= 7, log_kw(mean(months)), np.nan)
    whole = count(weeks) == 7
    likeness = np.where(whole[:, 1:] & whole[:, :-1], correlation(weeks[:, 1:], weeks[:, :-1]), np.nan)
    change_kw = np.abs(np.diff(power_kw))
    return {
        "mean": log_kw(usual_kw),
        "variation": spread(power_kw) / (usual_kw + 1e-3),
        **{f"q{100 * at:.0f}": level_at[i] for i, at in enumerate(shares)},
        "peak_to_mean": level_at[-1] - log_kw(usual_kw),
        "range": level_at[-2] - level_at[1],
        "outliers_above": share(raw_kw > ceiling, raw_kw),
        "outliers_below": share(raw_kw < floor, raw_kw),
        "zero_days": share(raw_kw == 0, raw_kw),
        "repeated_days": share(change_kw == 0, change_kw),
        "day_to_day": mean(change_kw) / (usual_kw + 1e-3),
        "week_likeness": mean(likeness),
        "unlike_weeks": share(likeness < 0, likeness),
        **_summary("month", month_level - log_kw(usual_kw)[:, None]),
        **_summary("month_on_month", np.diff(month_level)),
        **_summary("year_on_year", month_level[:, _YEAR_MONTHS:] - month_level[:, :-_YEAR_MONTHS]),
    }


def _summary(name: str, values: Floats) -> Features:
    return {
        f"{name}_least": np.fmin.reduce(values, 1, initial=0),
        f"{name}_most": np.fmax.reduce(values, 1, initial=0),
        f"{name}_mean": mean(values),
        f"{name}_spread": spread(values),
        f"{name}_latest": mean(values[:, -3:]),
    }
