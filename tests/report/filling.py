"""Results written straight into a store, with known values in place of a model's estimates."""

import numpy as np

from wattlens.results import Intervals, Point
from wattlens.settings import Settings
from wattlens.simulation import START

DAY_MS, DAY_SLOTS, HOUR_SLOTS = 86_400_000, 14_400, 600
START_MS = int(START.timestamp() * 1000)  # Monday 5 January 2026
PRICED = Settings(tariff={"currency": "£", "price_per_kwh": 0.25, "export_price_per_kwh": 0.1})


def intervals(meter, mains_w, appliance_w=None, start_ms=START_MS):
    """From power in 6 s slots, with NaN where unknown."""
    appliance_w = appliance_w or {}
    mains_w = np.asarray(mains_w, np.float32).reshape(-1, 150)
    count = len(mains_w)
    stacked = np.array(list(appliance_w.values()), np.float32).reshape(len(appliance_w), count, 150)
    return Intervals(
        meters=[meter] * count,
        start_s=start_ms // 1000 + np.arange(count) * 900,
        appliances=tuple(appliance_w),
        mains_w=mains_w,
        appliance_w=np.where(np.isnan(mains_w), np.nan, stacked).transpose(1, 0, 2),
        period_s=np.full(count, 6, np.float32),
        mains_kwh=np.nansum(mains_w.clip(min=0), axis=1, dtype=float) / 600_000,
        export_kwh=np.nansum((-mains_w).clip(min=0), axis=1, dtype=float) / 600_000,
        coverage=np.isfinite(mains_w).mean(axis=1),
    )


def hours(*hourly_w, days=1):
    """Slots from a power for each hour, over and over."""
    return np.tile(np.repeat(np.array(hourly_w, float), HOUR_SLOTS), days)


def plain_home(meter="home", days=1, kettle="kettle"):
    """A day is 2.4 kWh of fridge, 2 kWh of kettle from 07:00 to 08:00, and 4.8 kWh of all else."""
    fridge_w, kettle_w = hours(*[100] * 24, days=days), hours(*[0] * 7, 2000, *[0] * 16, days=days)
    return intervals(meter, fridge_w + kettle_w + 200, {"fridge": fridge_w, kettle: kettle_w})


def energy(meter, daily_kwh, start_ms=START_MS):
    """Points of energy alone, as from a counter, level through each day. A day of None has none."""
    return [
        Point("energy", start_ms + day * DAY_MS + at * 900_000, {"meter": meter}, fields)
        for day, kwh in enumerate(daily_kwh)
        if kwh is not None and (fields := {"mains_kwh": kwh / 96, "coverage": 1})
        for at in range(96)
    ]


def cycle(meter, appliance, hour, duration_s, energy_kwh):
    fields = {"duration_s": duration_s, "energy_kwh": energy_kwh}
    return Point("cycle", START_MS + round(hour * 3.6e6), {"meter": meter, "appliance": appliance}, fields)


def verdict(meter, day, score, reason="nothing unusual", since="", **more):
    fields = {
        "score": score,
        "flagged": score > 0.5,
        "reason": reason,
        "since": since,
        "lost_kwh": 40 * score,
    }
    return Point("theft", START_MS + day * DAY_MS, {"meter": meter}, fields | more)


def feeder(meter, day, supplied_kwh, unexplained_kwh):
    fields = {"supplied_kwh": supplied_kwh, "unexplained_kwh": unexplained_kwh}
    fields["metered_kwh"] = supplied_kwh - unexplained_kwh
    return Point("feeder", START_MS + day * DAY_MS, {"meter": meter}, fields)


def refresh(meters, time_ms=START_MS, text="Swap the fridge", link="https://example.org/fridges", top=1):
    """A whole refresh, with `text` in every field that a user can fill."""
    portrait = {"name": text, "meters": len(meters), "daily_kwh": 9, "base_w": 80, "peak_hour": 18}
    portrait |= {f"h{hour:02}_w": 100 + 20 * hour for hour in range(24)}
    offer = portrait | {"title": text, "inferred": False}
    advice = {"item": "fridge", "title": text, "score": 0.9, "reason": text, "link": link}
    advice |= {"saving_kwh_per_year": 404, "saving_money_per_year": 101}
    ranks = [str(rank) for rank in range(1, top + 1)]
    points = [
        ("segment_profile", {"segment": "1"}, portrait | {"area": text, "area_share": 0.5}),
        ("offer", {"programme": "solar", "cohort": "adopters-1"}, offer | {"adopters": True}),
        ("offer", {"programme": "solar", "cohort": "prospects-1"}, offer | {"adopters": False, "rank": 1}),
        *(("recommendation", {"meter": meter, "rank": rank}, advice) for meter in meters for rank in ranks),
        ("refresh", {}, {"meters": len(meters), "notes": text}),
    ]
    return [Point(measurement, time_ms, tags, fields) for measurement, tags, fields in points]


def fill_town(store, name="home", text="Swap the fridge", kettle="kettle", **options):
    """Something for every section: a fast home, and a flagged neighbour on a feeder."""
    store.add_intervals(plain_home(name, days=2, kettle=kettle))
    suspect = f"{name} next door"
    store.write(
        [
            cycle(name, kettle, 7, 3600, 2),
            cycle(name, "dishwasher", 23.5, 5400, 1),
            *energy(suspect, [10, 10, 10, 4, 4], START_MS - 3 * DAY_MS),
            verdict(suspect, 1, 0.9, text, "2026-01-05"),
            verdict(name, 1, 0.1, text),
            feeder(f"{name} feeder", 1, 100, 12),
            *refresh([name, suspect], text=text, **options),
        ]
    )
