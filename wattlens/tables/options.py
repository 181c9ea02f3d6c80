"""The options that settle what a table leaves open. Light enough for a command's module to import."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from wattlens.errors import WattlensError

_CHOICES = {"date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ","), "unit": ("W", "kW", "Wh", "kWh")}


def offset_ms(zone: str) -> int | None:
    """How far a zone written like `UTC`, `GMT-5` or `UTC+05:30` is ahead of UTC."""
    found = re.fullmatch(r"(?:utc|gmt)(?: ?([+-])([01]?\d)(?::?([0-5]\d))?)?", zone, re.IGNORECASE)
    if not found:
        return None
    sign, hours, minutes = found.groups("0")
    return (-1 if sign == "-" else 1) * (int(hours) * 60 + int(minutes)) * 60_000


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


@dataclass(frozen=True)
class TableOptions:
    """What the user says about a table. None leaves it to the file."""

    timezone: Annotated[
        str | None, _option("ZONE", "The meters' time zone, such as Europe/London. Default: UTC.")
    ] = None
    times_in: Annotated[
        str | None,
        _option("ZONE", "The file's clock, if not --timezone: a zone, UTC, or an offset like UTC+1."),
    ] = None
    column: Annotated[str | None, _option("NAME", "The column that holds the readings.")] = None
    unit: Annotated[str | None, _option("W|kW|Wh|kWh", "The readings' unit, whatever the header says.")] = (
        None
    )
    sensor: Annotated[str | None, _option("ID", "Read only this meter or Home Assistant entity.")] = None
    counter: Annotated[
        bool | None, typer.Option(help="Whether energy readings are running totals.", show_default=False)
    ] = None
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "How to read a date like 01/02/2026.")] = None
    decimal: Annotated[str | None, _option(".|,", "The decimal mark, for numbers like 1,234.")] = None
    encoding: Annotated[str | None, _option("NAME", "A CSV's encoding, if not UTF-8: cp1252, utf-16.")] = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                listed = " or ".join(map(repr, choices))
                raise WattlensError(f"--{name.replace('_', '-')} must be {listed}, not {value!r}")
        for zone in (self.timezone, self.times_in if offset_ms(self.times_in or "") is None else None):
            if zone and not is_zone(zone):
                raise WattlensError(f"{zone!r} is not a time zone; use a name like Europe/London")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")


NO_OPTIONS = TableOptions()

_Command = Callable[..., None]


def _adding(*names: str) -> Callable[[_Command], _Command]:
    """Make a decorator that shows a command's `table: TableOptions` parameter as the named options."""
    added = [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=field.type)
        for field in fields(TableOptions)
        if field.name in names
    ]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(*args: Any, **given: Any) -> None:
            table = TableOptions(**{name: given.pop(name, None) for name in names})
            command(*args, **given, table=table)

        own = inspect.signature(command, eval_str=True).parameters
        parameters = [parameter for name, parameter in own.items() if name != "table"] + added
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


_TEXT = ("decimal", "encoding")
_READINGS = ("times_in", "column", "unit", "sensor", "date_order", *_TEXT)

with_text_options = _adding(*_TEXT)  # for a table without times or readings
with_dataset_options = _adding(*_READINGS)  # for a command with its own --timezone, home by home
with_power_options = _adding("timezone", *_READINGS)
with_table_options = _adding("timezone", *_READINGS, "counter")
