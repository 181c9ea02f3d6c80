"""Results written straight into a store, with the simulation's truth in place of a model's estimates."""

import numpy as np

from wattlens.results import Intervals, Point
from wattlens.simulation import APPLIANCES, START

DAY_MS = 86_400_000
START_MS = int(START.timestamp() * 1000)


def intervals(meter, mains_w, appliance_w=None, start_ms=START_MS):
    """From power in 6 s slots."""
    appliance_w = appliance_w or {}
    mains_w = np.asarray(mains_w, np.float32).reshape(-1, 150)
    count = len(mains_w)
    stacked = np.array(list(appliance_w.values()), np.float32).reshape(len(appliance_w), count, 150)
    return Intervals(
        meters=[meter] * count,
        start_s=start_ms // 1000 + np.arange(count) * 900,
        appliances=tuple(appliance_w),
        mains_w=mains_w,
        appliance_w=stacked.transpose(1, 0, 2),
        period_s=np.full(count, 6, np.float32),
        mains_kwh=mains_w.clip(min=0).mean(axis=1, dtype=float) / 4000,
        export_kwh=(-mains_w).clip(min=0).mean(axis=1, dtype=float) / 4000,
        coverage=np.ones(count),
    )


def fleet_interval(meters, start_ms, mains_kwh):
    """One interval of many meters, with energy alone."""
    count = len(meters)
    return Intervals(
        meters=meters,
        start_s=np.full(count, start_ms // 1000),
        appliances=APPLIANCES,
        mains_w=np.full((count, 150), np.nan, np.float32),
        appliance_w=np.full((count, len(APPLIANCES), 150), np.nan, np.float32),
        period_s=np.full(count, 900, np.float32),
        mains_kwh=np.full(count, mains_kwh, float),
        export_kwh=np.zeros(count),
        coverage=np.ones(count),
    )


def verdict(meter, time_ms, score, reason="nothing unusual", since=""):
    fields = {"score": score, "flagged": score > 0.5, "reason": reason, "since": since, "lost_kwh": 40 * score}
    return Point("theft", time_ms, {"meter": meter}, fields)


def refresh(meters, time_ms=START_MS, text="Swap the fridge", link="https://example.org/fridges"):
    """A whole refresh, with `text` in every field that a user can fill."""
    portrait = {"name": text, "meters": len(meters), "daily_kwh": 9, "base_w": 80, "peak_hour": 18}
    portrait |= {f"h{hour:02}_w": 100 + 20 * hour for hour in range(24)}
    offer = portrait | {"title": text, "inferred": False}
    advice = {"item": "fridge", "title": text, "score": 0.9, "reason": text, "link": link}
    advice |= {"saving_kwh_per_year": 400, "saving_money_per_year": 100}
    points = [
        ("segment_profile", {"segment": "1"}, portrait | {"area": text, "area_share": 0.5}),
        ("offer", {"programme": "solar", "cohort": "adopters-1"}, offer | {"adopters": True}),
        ("offer", {"programme": "solar", "cohort": "prospects-1"}, offer | {"adopters": False, "rank": 1}),
        *(("recommendation", {"meter": meter, "rank": "1"}, advice) for meter in meters),
        ("refresh", {}, {"meters": len(meters), "notes": text}),
    ]
    return [Point(measurement, time_ms, tags, fields) for measurement, tags, fields in points]
