"""Theft leads with their evidence, and feeders' unexplained losses. For the operator's page only."""

from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from typing import Any

import numpy as np

from wattlens.local_time import DAY_S, to_local_s
from wattlens.report._period import Period, date_of, zone_of
from wattlens.results import Rows
from wattlens.settings import Settings
from wattlens.stores import Results

RECENT_DAYS = 7
MOST_CHARTED = 6
_EVIDENCE_DAYS = 56


@dataclass(frozen=True)
class Theft:
    """Each meter's newest verdict within `RECENT_DAYS` of the newest of all, highest score first."""

    period: Period
    leads: list[dict[str, Any]]  # the first `MOST_CHARTED` have a `chart`
    cleared: list[dict[str, Any]]
    unscored: int


def read_theft(results: Results, settings: Settings) -> Theft | None:
    span_ms = results.span("theft")
    if span_ms is None:
        return None
    period = Period.covering(span_ms, settings.timezone).newest(RECENT_DAYS)
    newest: dict[str, dict[str, Any]] = {}
    for day in period.days():
        newest |= {point["meter"]: point for point in results.read("theft", *day.bounds_ms).records()}
    ranked = sorted(newest.values(), key=lambda point: (-point.get("score", 0), point["meter"]))
    leads = [point for point in ranked if point.get("flagged")]
    for lead in leads:
        lead["since"] = date.fromisoformat(lead["since"]) if lead.get("since") else None
    for lead in leads[:MOST_CHARTED]:
        lead["chart"] = _evidence(results, lead, zone_of(lead["meter"], settings))
    cleared = [point for point in ranked if "score" in point and not point.get("flagged")]
    return Theft(period, leads, cleared, unscored=len(ranked) - len(leads) - len(cleared))


def _evidence(results: Results, lead: dict[str, Any], zone: tzinfo) -> dict[str, Any]:
    """Daily energy and scores, from some weeks before the change. A day with gaps has no bar."""
    last = date_of(lead["time_ms"], zone)
    first = min(
        last - timedelta(_EVIDENCE_DAYS - 1), (lead["since"] or last) - timedelta(_EVIDENCE_DAYS // 2)
    )
    period = Period(first, last, zone).newest(400)
    energy = results.read("energy", *period.bounds_ms, meter=lead["meter"], fields=["mains_kwh", "coverage"])
    scores = results.read("theft", *period.bounds_ms, meter=lead["meter"], fields=["score"])
    score_on = {date_of(point["time_ms"], zone): point["score"] for point in scores.records()}
    days = to_local_s(energy.time_ms // 1000, zone) // DAY_S - (period.first - date(1970, 1, 1)).days
    daily_kwh, intervals = (
        np.bincount(days, np.nan_to_num(energy.numbers(name)), len(period.dates)).tolist()
        for name in ("mains_kwh", "coverage")
    )
    return {
        "dates": list(map(str, period.dates)),
        "daily_kwh": [kwh if count >= 90 else None for kwh, count in zip(daily_kwh, intervals, strict=True)],
        "scores": list(map(score_on.get, period.dates)),
        "since": lead["since"] and str(lead["since"]),
    }


def read_feeders(results: Results, settings: Settings) -> list[dict[str, Any]]:
    """Each feeder's totals over its last `RECENT_DAYS`, largest loss first."""
    span_ms = results.span("feeder")
    period = span_ms and Period.covering(span_ms, settings.timezone).newest(RECENT_DAYS)
    rows = results.read("feeder", *period.bounds_ms) if period else Rows()
    meters, codes = rows.codes("meter")
    feeders: list[dict[str, Any]] = [{"meter": meter} for meter in meters]
    for name in ("supplied_kwh", "metered_kwh", "unexplained_kwh"):
        for feeder, total in zip(feeders, np.bincount(codes, np.nan_to_num(rows.numbers(name))), strict=True):
            feeder[name] = total
    return sorted(
        (feeder for feeder in feeders if feeder["supplied_kwh"]), key=lambda f: -f["unexplained_kwh"]
    )
