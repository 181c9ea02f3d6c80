"""A group of homes in a few figures, a daily curve and a name that a person can read."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fleet_insights.habits import EXPORTER_KWH_PER_DAY, PARTS_OF_DAY, Habits, known_median
from fleet_insights.loads import known_mean
from fleet_insights.segments.geography import Address
from wattlens.arrays import Doubles, Ints

Key = TypeVar("Key")

_FLAT = 1.25  # the highest hour over the mean
_NOTABLE = np.log(1.2)  # a group's figure over the fleet's
_OUTSIZE = 10  # times the median use: such a meter, or its bad reading, would be all of the mean curve
_TRAITS = {
    "base_w": ("low base load", "high base load"),
    "daily_kwh": ("low use", "high use"),
    "weekend_ratio": ("quiet weekends", "busy weekends"),
    "trend": ("falling use", "rising use"),
    "variability": ("regular days", "irregular days"),
    "night_share": ("quiet nights", "busy nights"),
    "morning_share": ("quiet mornings", "busy mornings"),
    "daytime_share": ("quiet by day", "busy by day"),
    "evening_share": ("quiet evenings", "busy evenings"),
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
        figures = {"meters": float(len(rows))}
        figures |= {name: float(known_median(values[rows])) for name, values in columns.items()}
        usual = rows[columns["daily_kwh"][rows] <= _OUTSIZE * figures["daily_kwh"]]
        curve_w = known_mean(habits.curve_w[usual], axis=0)
        if np.isfinite(curve_w).any():
            figures |= {"peak_w": float(np.nanmax(curve_w)), "peak_hour": float(np.nanargmax(curve_w))}
        area, share = _commonest_area([addresses[row] for row in rows] if addresses else [])
        if area:
            figures["area_share"] = share
        portraits[key] = Portrait("", figures, curve_w, area)
    names = _set_apart([_phrases(portrait, fleet) for portrait in portraits.values()])
    return {key: replace(portraits[key], name=name) for key, name in zip(portraits, names, strict=True)}


def _phrases(portrait: Portrait, fleet: Mapping[str, float]) -> tuple[str, list[str]]:
    """A group's short name, and what else can be said of it, the most telling first."""
    figures, peak, details = portrait.figures, [], []
    # The small constant keeps the ratio of two idle loads at 1.
    lean = {name: np.log((figures[name] + 0.01) / (fleet[name] + 0.01)) for name in _TRAITS}
    lean["variability"] /= 3  # it varies widely, and says the least
    if "peak_hour" in figures:
        hour = int(figures["peak_hour"])
        part = next((part for part, hours in PARTS_OF_DAY.items() if hour in hours), "night")
        if figures["peak_w"] > _FLAT * np.nanmean(portrait.curve_w):
            peak, details = [f"{part} peak"], [f"highest at {hour:02}:00"]
            del lean[f"{part}_share"]
        else:
            peak = ["steady all day"]
    notable = [name for name in lean if abs(lean[name]) > _NOTABLE]
    # The peak already tells of the day's shape, so the shares come last.
    notable.sort(key=lambda name: (name.endswith("_share"), -abs(lean[name])))
    traits = [_TRAITS[name][int(lean[name] > 0)] for name in notable]
    if figures["export_kwh"] > EXPORTER_KWH_PER_DAY:
        traits.insert(0, "exports solar")
    if figures.get("area_share", 0) > 0.5:
        traits.append(f"mostly in {portrait.area}")
    first, *others = traits or ["typical use"]
    return ", ".join([*peak, first]), [*others, *details, f"{figures['daily_kwh']:.0f} kWh a day"]


def _set_apart(phrases: Sequence[tuple[str, list[str]]]) -> list[str]:
    """Lengthen the names that groups share, each by a phrase that does not hold for all of them."""
    names = [name for name, _ in phrases]
    spare = [[*others, f"group {at}"] for at, (_, others) in enumerate(phrases, 1)]
    while len(set(names)) < len(names):
        twins = defaultdict(list)
        for at, name in enumerate(names):
            twins[name].append(at)
        for alike in (group for group in twins.values() if len(group) > 1):
            shared = set.intersection(*(set(spare[at]) for at in alike))
            for at in alike:
                telling, *spare[at] = (phrase for phrase in spare[at] if phrase not in shared)
                names[at] += f", {telling}"
    return names


def _commonest_area(addresses: Sequence[Address]) -> tuple[str, float]:
    """The narrowest place that holds most of the homes, or else the commonest of the widest."""
    area, share = "", 0.0
    for depth in range(1, max(map(len, addresses), default=0) + 1):
        ((place, count),) = Counter(at[:depth] for at in addresses if len(at) >= depth).most_common(1)
        if depth == 1 or count > len(addresses) / 2:
            area, share = " / ".join(place), count / len(addresses)
    return area, share
