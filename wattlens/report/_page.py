"""Gathers what each page shows, and renders it."""

from datetime import date
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from wattlens.errors import WattlensError
from wattlens.report._home import read_home
from wattlens.report._insights import read_insights
from wattlens.report._period import date_of
from wattlens.report._theft import FEEDER_DAYS, read_feeders, read_theft
from wattlens.report._usage import read_usage
from wattlens.settings import Settings
from wattlens.stores import Results


def household_page(
    results: Results, settings: Settings, meter: str, days: int | None = None, title: str = ""
) -> str:
    """One home's newest days. It reads nothing about theft, or about any other home."""
    home = read_home(results, settings, meter, days)
    if home is None:
        raise WattlensError(
            f"there are no results for meter {meter!r}. `wattlens check` lists the meters that publish, "
            "and a meter's first results come about 35 minutes after its first reading"
        )
    return _render("household.html", settings, title=title, home=home)


def operator_page(results: Results, settings: Settings, days: int | None = None, title: str = "") -> str:
    """The fleet's newest days, its theft leads and segments, and its best-measured home in detail."""
    fleet, home = read_usage(results, settings, days, meter=None), None
    if fleet and (fleet.split_intervals or len(fleet.meters) == 1):
        meter = max(sorted(fleet.meters), key=fleet.split_intervals.__getitem__)
        home = read_home(results, settings, meter, days)
    return _render(
        "operator.html",
        settings,
        title=title,
        fleet=fleet,
        home=home,
        theft=read_theft(results, settings, days),
        feeders=read_feeders(results, settings),
        insights=read_insights(results),
    )


def _render(template: str, settings: Settings, **content: Any) -> str:
    tariff = settings.tariff
    pages = Environment(
        loader=PackageLoader("wattlens.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    pages.globals |= {
        "priced": tariff.price_per_kwh is not None,
        "tariff": tariff,
        "feeder_days": FEEDER_DAYS,
    }
    pages.filters |= {
        "number": _number,
        "whole": "{:,.0f}".format,
        "roughly": lambda value: f"{float(f'{value:.2g}'):,.0f}",
        "count_of": lambda count, noun: f"{count:,.0f} {noun}{'s' * (count != 1)}",
        "percent": "{:z.0%}".format,
        "money": lambda amount: tariff.format_money(amount, 2 if abs(amount) < 100 else 0),
        "whole_money": tariff.format_money,
        "duration": _duration,
        "day": _day,
        "date": lambda time_ms: date_of(time_ms, settings.timezone),
    }
    return pages.get_template(template).render(
        **content, plotly=Markup(get_plotlyjs()), version=version("wattlens")
    )


def _number(value: float) -> str:
    """Two or three digits of a small number, and all the whole ones of a large one."""
    return f"{value:z,.{0 if abs(value) >= 100 or not value else 1 if abs(value) >= 1 else 2}f}"


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02}" if hours else f"{minutes} min" if seconds >= 100 else f"{seconds:.0f} s"


def _day(day: date, pattern: str = "%B %Y") -> str:
    return f"{day.day} {day:{pattern}}"
