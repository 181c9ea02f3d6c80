"""Say in plain words what changed at a meter."""

from datetime import date

import numpy as np

from onnx_models.theft.comparison import BASELINE_DAYS
from onnx_models.theft.days import HOURS, MIN_DAYS, History
from onnx_models.theft.traits import ZERO_KW
from wattlens.arrays import Floats

NOTHING_FOUND = "no sign of tampering"
_LATEST_DAYS = 28


def too_few_days(usable_days: int) -> str:
    return f"no score: {usable_days} of the {MIN_DAYS} usable days needed"


def smaller_steps(gain: float, since: date, today: date) -> str:
    return f"appliance steps are {1 - gain:.0%} smaller than before {_spell(since, today)}"


def changed_use(history: History, row: int, onset: int, since: date, today: date) -> tuple[str, float]:
    """The most telling differences from the baseline before column `onset`, and the kWh short of it."""
    baseline = slice(max(onset - BASELINE_DAYS, history.width - history.count[row]), onset)
    latest = slice(max(onset, history.width - _LATEST_DAYS), None)
    total_kwh = history.total_kwh[row]
    was_kwh, now_kwh = total_kwh[baseline].mean(), total_kwh[latest].mean()
    facts = []
    hourly_kw = None if history.hourly_kw is None else history.hourly_kw[row]
    if hourly_kw is not None and _night_export(hourly_kw[latest]) > _night_export(hourly_kw[baseline]) + 0.3:
        facts.append("the meter runs backwards at night")
    elif now_kwh < HOURS * ZERO_KW < was_kwh:
        facts.append("the meter records no use at all")
    else:
        if hourly_kw is not None:
            facts += _shape_facts(hourly_kw[baseline], hourly_kw[latest])[:2]
        if now_kwh < 0.9 * was_kwh:
            facts.append(f"daily use is {1 - now_kwh / was_kwh:.0%} lower")
    *first, last = facts or ["the pattern of use is unusual"]
    listed = f"{', '.join(first)} and {last}" if first else last
    short_kwh = max(float((was_kwh - total_kwh[onset:]).sum()), 0.0)
    return f"{listed}, compared with the weeks before {_spell(since, today)}", short_kwh


def _night_export(hourly_kw: Floats) -> float:
    return float((hourly_kw[:, :4] < 0).mean())


def _shape_facts(before_kw: Floats, after_kw: Floats) -> list[str]:
    """From two [days, 24]; the rarest in honest homes comes first."""
    was_kw, now_kw = np.maximum(before_kw, 0), np.maximum(after_kw, 0)
    was_base, was_peak = np.median(np.sort(was_kw)[:, [2, -1]], 0)
    now_base, now_peak = np.median(np.sort(now_kw)[:, [2, -1]], 0)
    more_zeros = HOURS * ((now_kw < ZERO_KW).mean() - (was_kw < ZERO_KW).mean())
    was_profile, now_profile = was_kw.mean(0), now_kw.mean(0)
    hours_lower = (np.median(now_kw, 0) < 0.6 * np.median(was_kw, 0)).sum()
    level_peak = now_peak / (was_peak + ZERO_KW)
    level_base = now_base / (was_base + ZERO_KW)
    if now_peak < 1.05 * now_base and was_peak > 1.3 * was_base:
        return ["the meter reads the same all day"]
    if np.median(np.abs(np.diff(now_kw, axis=0)).max(1)) < ZERO_KW < now_peak:
        return ["every day repeats the same readings"]
    facts = {
        f"the meter reads zero for {more_zeros:.0f} h more a day": more_zeros >= 0.75,
        "peaks are cut off at one level": (now_kw > 0.97 * now_kw.max()).mean() > 0.04,
        f"the base load is {1 - level_base:.0%} lower": level_base < 0.85 and was_base > 0.01,
        "use has moved to other hours of the day": _unlike(was_profile, now_profile),
        f"peaks are {1 - level_peak:.0%} lower": level_peak < 0.8,
        f"{hours_lower} hours of the day read far lower": 2 <= hours_lower <= 16,
    }
    return [fact for fact, holds in facts.items() if holds]


def _unlike(was: Floats, now: Floats) -> bool:
    was, now = was - was.mean(), now - now.mean()
    return bool(was @ now < 0.3 * np.linalg.norm(was) * np.linalg.norm(now))


def _spell(day: date, today: date) -> str:
    year = "" if day.year == today.year else f" {day.year}"
    return f"{day.day} {day:%B}{year}"
