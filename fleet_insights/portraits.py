"""A group of homes in a few figures, a daily curve and a name that a person can read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fleet_insights.habits import EXPORTER_KWH_PER_DAY, PARTS_OF_DAY, Habits, known_median
from fleet_insights.loads import known_mean
from fleet_insights.segments.geography import Address
from wattlens.arrays import Doubles, Ints

Key = TypeVar("Key")

_FLAT = 1.25  # the highest hour over the mean
_NOTABLE = np.log(1.2)  # a group's figure over the fleet's
_TRAITS = {
    "base_w": ("low base load", "high base load"),
    "daily_kwh": ("low use", "high use"),
    "weekend_ratio": ("quiet weekends", "busy weekends"),
    "trend": ("falling use", "rising use"),
    "variability": ("regular days", "irregular days"),
}


@dataclass(frozen=True)
class Portrait:
    name: str
    figures: Mapping[str, float]  # the median home's, but for the peak, which is the curve's
    curve_w: Doubles  # [24], the mean home's
    area: str = ""

    def fields(self) -> dict[str, float | str]:
        """The known values, under the names that the store and the tables use."""
        numbers = {**self.figures, **{f"h{hour:02}_w": watts for hour, watts in enumerate(self.curve_w)}}
        known = {name: round(float(value), 3) for name, value in numbers.items() if np.isfinite(value)}
        return {"name": self.name, **({"area": self.area} if self.area else {}), **known}


def draw_portraits(
    habits: Habits, groups: Mapping[Key, Ints], addresses: Sequence[Address] = ()
) -> dict[Key, Portrait]:
    """Portray each group of rows, with names that set the groups apart from each other."""
    columns = {
        **habits.figures,
        "export_kwh": habits.export_kwh,
        **{f"{appliance}_kwh": kwh for appliance, kwh in habits.appliance_kwh.items()},
    }
    everyone = np.concatenate(list(groups.values()))
    fleet = {name: float(known_median(columns[name][everyone])) for name in _TRAITS}
    portraits: dict[Key, Portrait] = {}
    for key, rows in groups.items():
        curve_w = known_mean(habits.curve_w[rows], axis=0)
        figures = {"meters": float(len(rows))}
        figures |= {name: float(known_median(values[rows])) for name, values in columns.items()}
        if np.isfinite(curve_w).any():
            figures |= {"peak_w": float(np.nanmax(curve_w)), "peak_hour": float(np.nanargmax(curve_w))}
        area, share = _commonest_area([addresses[row] for row in rows] if addresses else [])
        if area:
            figures["area_share"] = share
        taken = {portrait.name for portrait in portraits.values()}
        name = next(name for name in _names(figures, fleet, curve_w, area, len(taken)) if name not in taken)
        portraits[key] = Portrait(name, figures, curve_w, area)
    return portraits


def _names(
    figures: Mapping[str, float], fleet: Mapping[str, float], curve_w: Doubles, area: str, earlier: int
) -> list[str]:
    """Names for one group, from the shortest to one that is sure to be unique."""
    # The small constant keeps the ratio of two idle loads at 1.
    lean = {name: np.log((figures[name] + 0.01) / (fleet[name] + 0.01)) for name in _TRAITS}
    lean["variability"] /= 3  # it varies widely, and says the least
    notable = sorted((name for name in lean if abs(lean[name]) > _NOTABLE), key=lambda name: -abs(lean[name]))
    words = [_TRAITS[name][int(lean[name] > 0)] for name in notable]
    if figures["export_kwh"] > EXPORTER_KWH_PER_DAY:
        words.insert(0, "exports solar")
    if figures.get("area_share", 0) > 0.5:
        words.append(f"mostly in {area}")
    words = words or ["typical use"]
    if "peak_hour" in figures:
        hour = int(figures["peak_hour"])
        part = next((part for part, hours in PARTS_OF_DAY.items() if hour in hours), "night")
        words.insert(
            0, f"{part} peak" if figures["peak_w"] > _FLAT * np.nanmean(curve_w) else "steady all day"
        )
    words += [f"{figures['daily_kwh']:.0f} kWh a day", f"group {earlier + 1}"]
    return [", ".join(words[:count]) for count in range(2 if "peak_hour" in figures else 1, len(words) + 1)]


def _commonest_area(addresses: Sequence[Address]) -> tuple[str, float]:
    """The narrowest place that holds most of the homes, or else the commonest of the widest."""
    area, share = "", 0.0
    for depth in range(1, max(map(len, addresses), default=0) + 1):
        ((place, count),) = Counter(at[:depth] for at in addresses if len(at) >= depth).most_common(1)
        if depth == 1 or count > len(addresses) / 2:
            area, share = " / ".join(place), count / len(addresses)
    return area, share
