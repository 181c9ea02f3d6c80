"""Features that compare some days of a meter with its own baseline."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.theft.changes import SPAN
from onnx_models.theft.days import HOURS, History
from onnx_models.theft.repair import three_sigma
from onnx_models.theft.stats import correlation, count, first_of_each, mean, quantiles, share, spread
from onnx_models.theft.traits import BANDS, FLOOR_KW, SHAPES, TRAITS, log_kw
from wattlens.arrays import Floats, Ints

Features = dict[str, Floats]
BASELINE_DAYS = 42

_POOLED = (0.01, 0.05, 0.15, 0.3, 0.5, 0.75, 0.9, 0.97, 1.0)
_AGAINST_BASE = ("least", "middle", "most", "ripple", "swing", "jump", "active")
_BIN = 0.07
_BINS = 128
_SLIDES = np.arange(-34, 7)
_FROM_NOON = np.abs(np.arange(HOURS, dtype=np.float32) - 12)


@dataclass(frozen=True)
class Pairs:
    """N comparisons, each of the columns from `start` to `end` with the baseline that ends before `onset`."""

    row: Ints
    onset: Ints
    start: Ints
    end: Ints


class Panel:
    """All that is known of each day of a History, [meters, quantities, days], with NaN past both ends."""

    def __init__(self, history: History, traits: Floats) -> None:
        self._by_hour = history.hourly_kw is not None
        weekday = ((history.column + history.first_day) % 7).astype(np.float32)
        parts: list[Floats] = [history.mean_kw[:, None], weekday[:, None]]
        if history.hourly_kw is not None:
            parts += [traits, log_kw(history.hourly_kw).transpose(0, 2, 1)]
        shape = len(traits), sum(part.shape[1] for part in parts), BASELINE_DAYS + history.width + SPAN
        self._values = np.full(shape, np.nan, np.float32)
        np.concatenate(parts, 1, out=self._values[..., BASELINE_DAYS:-SPAN])

    def compare(self, pairs: Pairs) -> Features:
        """One value of each feature for each pair. Those of the day's shape are absent without hours."""
        length = pairs.end - pairs.start
        longest = int(length.max())
        before = sliding_window_view(self._values, BASELINE_DAYS, 2)[pairs.row, :, pairs.onset]
        after = sliding_window_view(self._values, longest, 2)[pairs.row, :, pairs.start + BASELINE_DAYS]
        if length.min() < longest:
            after += np.where(np.arange(longest) < length[:, None, None], 0, np.float32("nan"))
        features = _totals(before[:, 0], after[:, 0], before[:, 1], after[:, 1])
        if self._by_hour:
            features |= _traits(before[:, 2:-HOURS], after[:, 2:-HOURS])
            before, after = before[:, -HOURS:], after[:, -HOURS:]
            features |= _profiles(before, after)
            features |= _distributions(before.reshape(len(before), -1), after.reshape(len(after), -1))
        return features


def _totals(before: Floats, after: Floats, weekday_before: Floats, weekday_after: Floats) -> Features:
    """The paper's kinds of feature (extremes, means, change, outliers, weekly likeness), of mean kW."""
    floor, ceiling = three_sigma(before)
    outliers = {"outliers_low": share(after < floor, after), "outliers_high": share(after > ceiling, after)}
    before = before.clip(floor, ceiling)
    was, now = log_kw(before), log_kw(after)
    shares = (0, 0.15, 0.5, 0.85, 1)
    was_at, now_at = quantiles(was, *shares), quantiles(now, *shares)
    noise = spread(was) + 0.02
    change = log_kw(mean(after)) - log_kw(mean(before))
    weeks = _by_weekday(was, weekday_before), _by_weekday(now, weekday_after)
    return {
        **outliers,
        "days_after": count(after),
        "days_before": count(before),
        "daily_level": was_at[2],
        "daily_change": change,
        "daily_change_z": change / noise,
        **{f"daily_q{100 * at:.0f}": now_at[i] - was_at[i] for i, at in enumerate(shares)},
        "daily_above_least": now_at[2] - was_at[0],
        "daily_most_to_usual": now_at[4] - was_at[2],
        "daily_noise": noise,
        "daily_noise_change": np.log((spread(now) + 0.02) / noise),
        "daily_rough_change": np.log(
            (mean(np.abs(np.diff(now))) + 0.01) / (mean(np.abs(np.diff(was))) + 0.01)
        ),
        "daily_drift_before": mean(was[:, -7:]) - was_at[2],
        "daily_first_step": mean(now[:, :3]) - mean(was[:, -3:]),
        "daily_latest": _latest(now) - was_at[2],
        "daily_zeros": share(after < FLOOR_KW / 4, after),
        "daily_zeros_before": share(before < FLOOR_KW / 4, before),
        "week_correlation": correlation(*weeks),
        "week_range_change": spread(weeks[1]) - spread(weeks[0]),
    }


def _by_weekday(values: Floats, weekday: Floats) -> Floats:
    known = ~np.isnan(values)
    cell = (np.arange(len(values))[:, None] * 7 + weekday)[known].astype(np.int64)
    sums, days = (np.bincount(cell, weights, 7 * len(values)) for weights in (values[known], None))
    return (sums / np.where(days > 0, days, np.nan)).astype(np.float32).reshape(-1, 7)


def _latest(after: Floats) -> Floats:
    """The mean of the last three days: a holiday that is over is no lead."""
    days = count(first_of_each(after)).astype(np.int64)
    rows = np.arange(len(after))
    result: Floats = np.mean([after[rows, ..., days - back] for back in (1, 2, 3)], 0)
    return result


def _low_usual_high(values: Floats, tail: float) -> tuple[Floats, Floats, Floats]:
    """The usual value is a mean of three quantiles: nearly as robust as a median, and less noisy."""
    at = quantiles(values, tail, 0.3, 0.5, 0.7, 1 - tail)
    return at[0], at[1:4].mean(0), at[4]


def _traits(before: Floats, after: Floats) -> Features:
    was_low, was, was_high = _low_usual_high(before, 0.1)
    low, now, high = _low_usual_high(after, 0.15)
    shift, usual_range = now - was, was_high - was_low + 0.05
    latest = _latest(after) - was
    features = {}
    for i, name in enumerate(TRAITS):
        features[f"{name}_shift"] = shift[:, i]
        if name not in BANDS:
            features[f"{name}_z"] = shift[:, i] / usual_range[:, i]
            features[f"{name}_lowest"] = low[:, i] - was_low[:, i]
            features[f"{name}_highest"] = high[:, i] - was_high[:, i]
        if name in SHAPES:
            features[f"{name}_before"] = was[:, i]
        if name in ("base", "middle", "top", "contrast", "rough", "zeros"):
            features[f"{name}_range"] = usual_range[:, i]
            features[f"{name}_latest"] = latest[:, i]
        if name in ("total", "base", "low", "middle", "top", "swing"):
            features[f"{name}_overlap"] = high[:, i] - was_low[:, i]
    levels = shift[
        :, [TRAITS.index(name) for name in ("least", "base", "low", "middle", "high", "top", "swing")]
    ]
    base = TRAITS.index("base")
    return features | {
        **{f"{name}_to_base": features[f"{name}_shift"] - shift[:, base] for name in _AGAINST_BASE},
        **_as_one_factor(shift, usual_range),
        "least_fall": levels.max(1),
        "fall_range": levels.max(1) - levels.min(1),
        "base_before": was[:, base],
        "base_first_step": mean(after[:, base, :3]) - mean(before[:, base, -3:]),
        "base_drift_before": mean(before[:, base, -7:]) - was[:, base],
    }


def _as_one_factor(shift: Floats, usual_range: Floats) -> Features:
    """The one factor that best explains how the traits moved, and how much it leaves unexplained."""
    levels, shapes = slice(-len(SHAPES)), slice(-len(SHAPES), None)
    weight = usual_range[:, levels] ** -2
    factor = (weight * shift[:, levels]).sum(1) / weight.sum(1)
    misfit = np.sqrt(mean(weight * np.square(shift[:, levels] - factor[:, None])))
    strength = factor * np.sqrt(mean(weight))
    return {
        "factor": factor,
        "factor_strength": strength,
        "factor_misfit": misfit,
        "factor_to_misfit": strength / (misfit + 0.1),
        "shape_change": np.sqrt(mean(np.square(shift[:, shapes] / usual_range[:, shapes]))),
    }


def _profiles(before: Floats, after: Floats) -> Features:
    """Each hour of the day against the same hour of the baseline. Sides are [pairs, 24, days], in logs."""
    was_low, was, was_high = _low_usual_high(before, 0.1)
    low, now, high = _low_usual_high(after, 0.15)
    features: Features = {}
    for name, shift in (("usual", now - was), ("low", low - was_low), ("high", high - was_high)):
        ranked = np.sort(shift)
        features |= {f"hour_{name}_{rank}": ranked[:, rank] for rank in (1, 5, 12, 22)}
        features[f"hour_{name}_edge"] = np.abs(np.diff(shift)).max(1)
    shift = now - was
    by_use = np.take_along_axis(shift, was.argsort(1), 1)
    was_mean, now_mean = mean(before), mean(after)
    unit, now_unit = _unit(was_mean), _unit(now_mean)
    likeness = np.einsum("nrh,nh->nr", sliding_window_view(np.tile(now_unit, 2), HOURS, 1)[:, :HOURS], unit)
    was_like, now_like = (
        quantiles(np.einsum("nhd,nh->nd", side, unit), 0.2, 0.8) for side in (before, after)
    )
    habit = was_like.mean(0) + 0.2
    mirrored = np.einsum("nh,nh->n", unit, now_unit[:, ::-1])
    return features | {
        "hour_second_edge": np.sort(np.abs(np.diff(shift)))[:, -2],
        "hour_edge_to_depth": features["hour_usual_edge"] / (np.ptp(shift, axis=1) + 0.3),
        "noon_to_shoulders": shift[:, 11:14].mean(1) - shift[:, [8, 9, 15, 16]].mean(1),
        **_dips(after, was, was_low.min(1)),
        "quiet_hours_shift": by_use[:, :6].mean(1),
        "busy_hours_shift": by_use[:, -6:].mean(1),
        "hours_below_baseline": (high < was_low).mean(1, dtype=np.float32),
        "profile_likeness": likeness[:, 0],
        "profile_clock_change": likeness[:, [1, -1]].max(1) - likeness[:, 0],
        "profile_moved": likeness[:, 3:-2].max(1) - likeness[:, [-1, 0, 1]].max(1),
        "profile_reversed": mirrored - likeness[:, 0],
        "profile_reversed_misfit": np.log((1.02 - mirrored) / (1.02 - likeness[:, [-1, 0, 1]].max(1))),
        "profile_moved_misfit": np.log(1.02 - likeness.max(1)),
        "profile_range_change": np.log((now_mean.std(1) + 0.02) / (was_mean.std(1) + 0.02)),
        "habit_before": habit,
        "habit_least": (now_like[0] - was_like[0]) / np.maximum(habit, 0.2),
        "habit_most": (now_like[1] - was_like[1]) / np.maximum(habit, 0.2),
    }


def _unit(profile: Floats) -> Floats:
    """Centred and of length 1, so that a dot product of two is their correlation. A flat one stays near 0."""
    centred = profile - profile.mean(1, keepdims=True)
    unit: Floats = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-2)
    return unit


def _dips(after: Floats, usual: Floats, floor: Floats) -> Features:
    """Hours far below the home's floor. A power cut is one spell, and solar's are soft-edged and by day."""
    dip = (after < floor[:, None, None] - 0.6).astype(np.float32)
    by_hour, turns = np.einsum("nhd->nh", dip), np.diff(dip, axis=1)
    shortfall = np.fmax(usual[..., None] - after, -1)
    edges = np.einsum("nhd->n", np.abs(turns))
    beside = np.einsum("nhd,nhd->n", np.maximum(turns, 0), shortfall[:, :-1])
    beside -= np.einsum("nhd,nhd->n", np.minimum(turns, 0), shortfall[:, 1:])
    hours, days = by_hour.sum(1) + 1, count(after[:, 0])
    return {
        "dip_edges": np.log1p(edges),
        "dip_length": np.log(hours / (edges + 1)),
        "dip_softness": beside / (edges + 2),
        "dip_in_dark": (by_hour[:, :5].sum(1) + by_hour[:, 20:].sum(1)) / hours,
        "dip_off_noon": by_hour @ _FROM_NOON / hours,
        "dip_regularity": by_hour.max(1) / days,
        "dip_sharpness": np.einsum("nh,nh->n", by_hour, by_hour) / (hours * days),
        "dip_days": np.einsum("nd->n", np.minimum(np.einsum("nhd->nd", dip), 1)) / days,
    }


def _distributions(before: Floats, after: Floats) -> Features:
    """All hours together. A meter that reads low slides their histogram; a holiday changes its shape."""
    was_at, now_at = quantiles(before, *_POOLED), quantiles(after, *_POOLED)
    origin = was_at[4, :, None] - _BIN * _BINS * 0.55
    was, now = _histogram(before - origin), _histogram(after - origin)
    padded = np.pad(now, ((0, 0), (-_SLIDES[0], _SLIDES[-1])))
    overlap = np.einsum("nsb,nb->ns", sliding_window_view(padded, _BINS, 1), was)
    unmoved, best = overlap[:, -_SLIDES[0]], overlap.max(1)
    shift = now_at - was_at
    return {
        **{f"hours_q{100 * at:.0f}": shift[i] for i, at in enumerate(_POOLED)},
        "hours_least_fall": shift[:-1].max(0),
        "hours_fall_spread": shift[:-1].std(0),
        "hours_usual_to_floor": now_at[4] - was_at[2],
        "hours_high_to_usual": now_at[7] - was_at[4],
        "hours_below_floor": share(after < was_at[0, :, None] - 0.1, after),
        "hours_far_below_floor": share(after < was_at[0, :, None] - 0.7, after),
        "hours_at_ceiling": share(after > now_at[-1, :, None] - 0.03, after),
        "hours_at_ceiling_before": share(before > was_at[-1, :, None] - 0.03, before),
        "slide": (_SLIDES[overlap.argmax(1)] * _BIN).astype(np.float32),
        "slide_misfit": np.log(1.002 - best),
        "slide_gain": np.log((1.002 - unmoved) / (1.002 - best)),
        "crowding_change": np.log(now.max(1) / was.max(1)),
    }


def _histogram(levels: Floats) -> Floats:
    """Square roots of shares, so that a dot product of two is their Bhattacharyya coefficient."""
    bins = np.fmin((levels / _BIN).clip(0, _BINS - 1), _BINS).astype(np.int64)  # NaN goes one past the end
    bins += np.arange(len(levels))[:, None] * (_BINS + 1)
    counts = np.bincount(bins.ravel(), minlength=len(levels) * (_BINS + 1)).reshape(len(levels), -1)[:, :-1]
    roots: Floats = np.sqrt(counts / counts.sum(1, keepdims=True), dtype=np.float32)
    return roots
