"""Theft leads with their evidence, and feeders' unexplained losses. For the operator's page only."""

from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from typing import Any

import numpy as np

from wattlens.arrays import Doubles, Ints
from wattlens.local_time import DAY_S, to_local_s
from wattlens.report._period import USUAL_DAYS, Period, date_of
from wattlens.results import INTERVAL_S, Rows
from wattlens.settings import Settings
from wattlens.stores import Results, span_so_far

FEEDER_DAYS = 7
_MOST_CHARTED = 6
_ROW_BUDGET = 100_000
_LEAST_DAYS = 7
_BASELINE_DAYS = 28
_EVIDENCE_DAYS = range(56, 401)
_WHOLE_DAY_HOURS = 22


@dataclass(frozen=True)
class Theft:
    """Each meter's newest verdict, highest score first. One that has since gone silent keeps its last."""

    last: date
    leads: list[dict[str, Any]]  # the first few have `evidence`
    cleared: list[dict[str, Any]]
    unscored: int


def read_theft(results: Results, settings: Settings, days: int | None) -> Theft | None:
    span_ms = span_so_far(results, "theft")
    if span_ms is None:
        return None
    period = Period.covering(span_ms, settings.timezone).newest(max(days or USUAL_DAYS, _LEAST_DAYS))
    newest: dict[str, dict[str, Any]] = {}
    rows_read = 0
    for count, day in enumerate(reversed(period.days())):
        if days is None and rows_read >= _ROW_BUDGET and count >= _LEAST_DAYS:
            break
        rows = results.read("theft", *day.bounds_ms)
        rows_read += len(rows)
        unseen = rows.take(np.array([meter not in newest for meter in rows.texts("meter")], bool))
        newest |= {point["meter"]: point for point in unseen.records()}

    ranked = sorted(newest.values(), key=lambda point: (-point.get("score", 0), point["meter"]))
    leads = [point for point in ranked if point.get("flagged")]
    feeder_of = {meter: feeder.meter for feeder in settings.feeders for meter in feeder.supplies}
    for place, lead in enumerate(leads):
        zone = settings.zone_of(lead["meter"])
        lead["date"] = date_of(lead["time_ms"], zone)
        lead["since"] = date.fromisoformat(lead["since"]) if lead.get("since") else None
        lead["feeder"] = feeder_of.get(lead["meter"])
        if place < _MOST_CHARTED:
            lead["evidence"] = _evidence(results, lead, zone)
    cleared = [point for point in ranked if "score" in point and not point.get("flagged")]
    return Theft(period.last, leads, cleared, unscored=len(ranked) - len(leads) - len(cleared))


def _evidence(results: Results, lead: dict[str, Any], zone: tzinfo) -> dict[str, Any] | None:
    """Daily energy and scores from some weeks before the change, and the mean day on each side of it."""
    since = lead["since"] or lead["date"]
    days = min(max((lead["date"] - since).days + _BASELINE_DAYS + 1, _EVIDENCE_DAYS[0]), _EVIDENCE_DAYS[-1])
    period = Period(lead["date"] - timedelta(days - 1), lead["date"], zone)
    energy = results.read("energy", *period.bounds_ms, meter=lead["meter"], fields=["mains_kwh", "coverage"])
    if not len(energy):
        return None
    period = Period(date_of(energy.time_ms[0], zone), period.last, zone)
    scores = results.read("theft", *period.bounds_ms, meter=lead["meter"], fields=["score"])
    score_on = {date_of(point["time_ms"], zone): point["score"] for point in scores.records()}

    local_s = to_local_s(energy.time_ms // 1000, zone) - (period.first - date(1970, 1, 1)).days * DAY_S
    day_kwh, day_hours = _sums(energy, local_s // DAY_S, len(period.dates))
    is_after = local_s // DAY_S >= (since - period.first).days
    hour_kwh, hour_hours = _sums(energy, local_s % DAY_S // 3600 + 24 * is_after, 48)
    # A gap must not look like low use: its day gets no bar.
    daily_kwh = np.where(day_hours >= _WHOLE_DAY_HOURS, day_kwh.round(2), np.nan)
    mean_w = (1000 * hour_kwh / np.where(hour_hours > 0, hour_hours, np.nan)).round()
    return {
        "days": {
            "dates": list(map(str, period.dates)),
            "daily_kwh": _with_nulls(daily_kwh),
            "scores": list(map(score_on.get, period.dates)),
            "since": lead["since"] and str(since),
        },
        "hours": lead["since"]
        and {"before_w": _with_nulls(mean_w[:24]), "after_w": _with_nulls(mean_w[24:])},
    }


def _sums(energy: Rows, bins: Ints, count: int) -> tuple[Doubles, Doubles]:
    """Each bin's kWh, and the hours measured in it."""
    kwh, intervals = (
        np.bincount(bins, np.nan_to_num(energy.numbers(name)), count).astype(np.float64)
        for name in ("mains_kwh", "coverage")
    )
    return kwh, intervals * INTERVAL_S / 3600


def _with_nulls(values: Doubles) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def read_feeders(results: Results, settings: Settings) -> dict[str, dict[str, float]]:
    """Each feeder's totals over the last `FEEDER_DAYS`, largest loss first."""
    span_ms = span_so_far(results, "feeder")
    if span_ms is None:
        return {}
    rows = results.read("feeder", *Period.covering(span_ms, settings.timezone).newest(FEEDER_DAYS).bounds_ms)
    meters, codes = rows.codes("meter")
    names = ("supplied_kwh", "metered_kwh", "unexplained_kwh")
    totals = np.transpose([np.bincount(codes, np.nan_to_num(rows.numbers(name))) for name in names]).tolist()
    return {
        meter: dict(zip(names, kwh, strict=True)) | {"share": kwh[2] / abs(kwh[0])}
        for meter, kwh in sorted(zip(meters, totals, strict=True), key=lambda feeder: -feeder[1][2])
        if kwh[0]
    }
