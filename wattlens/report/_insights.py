"""The fleet's segments, offers and commonest advice, from the last complete refresh."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from wattlens.stores import Results, last_refresh


@dataclass(frozen=True)
class Insights:
    refresh: dict[str, Any]
    segments: list[dict[str, Any]]  # largest first
    offers: list[dict[str, Any]]  # each programme's title, adopter groups and ranked prospect groups
    advice: list[dict[str, Any]]  # commonest first


def read_insights(results: Results) -> Insights | None:
    refreshes = last_refresh(results, "refresh").records()
    if not refreshes:
        return None
    segments = _portraits(results, "segment_profile")
    programmes = defaultdict(list)
    for group in _portraits(results, "offer"):
        programmes[group["title"]].append(group)
    offers = [
        {
            "title": title,
            "adopters": [group for group in groups if group["adopters"]],
            "prospects": sorted(
                (group for group in groups if not group["adopters"]), key=lambda g: g["rank"]
            ),
        }
        for title, groups in sorted(programmes.items())
    ]
    return Insights(refreshes[0], segments, offers, _count_advice(results))


def _portraits(results: Results, measurement: str) -> list[dict[str, Any]]:
    groups = sorted(last_refresh(results, measurement).records(), key=lambda group: -group["meters"])
    return [group | {"curve_w": [group.get(f"h{hour:02}_w") for hour in range(24)]} for group in groups]


def _count_advice(results: Results) -> list[dict[str, Any]]:
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for item in last_refresh(results, "recommendation").records():
        total = totals[item["title"]]
        total["homes"] += 1
        total["kwh"] += item.get("saving_kwh_per_year", 0)
        total["money"] += item.get("saving_money_per_year", 0)
    ranked = sorted(totals, key=lambda title: (-totals[title]["homes"], title))
    return [{"title": title, **totals[title]} for title in ranked]
