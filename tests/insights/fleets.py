"""Simulated fleets with known groups."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from fleet_insights.habits import find_habits
from fleet_insights.loads import Loads
from fleet_insights.segments.segmenter import segment_fleet
from wattlens.results import Point
from wattlens.settings.insights import InsightsSettings
from wattlens.tables.fleet import Fleet

START_S = 1_767_571_200  # Monday 5 January 2026
PEAKS = (19, 2, 12, 8)


def peaked_w(homes, kinds=3, days=7, seed=0, noise=0.3):
    """[homes, hours]; home i peaks at PEAKS[i % kinds]."""
    rng = np.random.default_rng(seed)
    hours = np.arange(days * 24) % 24
    shapes = np.array([200 + 1500 * np.exp(-((hours - peak) ** 2) / 4) for peak in PEAKS[:kinds]])
    wobble = rng.gamma(noise**-2, noise**2, (homes, len(hours)))
    return shapes[np.arange(homes) % kinds] * wobble * rng.uniform(0.7, 1.4, (homes, 1))


def names(homes):
    return [f"m{home:0{max(len(str(homes)), 3)}}" for home in range(homes)]


def as_loads(power_w, step_s=3600, zone="UTC", start_s=START_S, days=None):
    times_ms = (start_s + np.arange(power_w.shape[1]) * step_s) * 1000
    energy_kwh = (power_w * step_s / 3.6e6).astype(np.float32)
    return Loads.from_table(Fleet(names(len(power_w)), times_ms, step_s, energy_kwh, ZoneInfo(zone)), days)


def segments_of(power_w, addresses=None, previous=None, step_s=3600, **settings):
    loads = as_loads(power_w, step_s)
    addresses = addresses or [()] * len(power_w)
    return segment_fleet(loads, find_habits(loads), InsightsSettings(**settings), addresses, previous or {})


def write_long(path, power_w):
    times = pd.to_datetime(START_S + np.arange(power_w.shape[1]) * 3600, unit="s", utc=True)
    wide = pd.DataFrame(power_w.T / 1000, times.rename("timestamp"), names(len(power_w))).reset_index()
    wide.melt("timestamp", var_name="meter", value_name="energy_kwh").to_csv(path, index=False)
    return path


def energy_points(meter, hourly_w, start_s=START_S, **appliance_w):
    """Four points an hour, as the agent writes them. An appliance's power may differ by hour."""
    for hour, watts in enumerate(hourly_w):
        if not np.isnan(watts):
            fields = {"mains_kwh": max(watts, 0) / 4000, "export_kwh": max(-watts, 0) / 4000, "coverage": 1}
            for name, power_w in appliance_w.items():
                fields[f"{name}_kwh"] = np.broadcast_to(power_w, len(hourly_w))[hour] / 4000
            for quarter in range(4):
                yield Point(
                    "energy", (start_s + hour * 3600 + quarter * 900) * 1000, {"meter": meter}, fields
                )
