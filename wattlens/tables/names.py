"""What a column's name says: its role, whatever its case and punctuation, and its unit."""

import re
from dataclasses import dataclass

# The names that stand for each role, most trusted first.
ALIASES = {
    role: (role, *others.split())
    for role, others in {
        "meter": "meter_id meter_number meter_no meter_serial meter_name entity_id cons_no lclid mpan nmi "
        "customer_id customer_key customer household_id household home_id house_id site_id device_id "
        "account_id account_number account serial_number serial id",
        "timestamp": "unix epoch datetime last_changed last_updated tstp ts time interval_start start "
        "start_time date",
        "mains": "aggregate power active_power mains_power total_power grid_power",
        "energy": "consumption usage",
        "label": "flag is_theft theft",
        "value": "state reading kwh wh kw w watts",
    }.items()
}


@dataclass(frozen=True)
class Unit:
    """`scale` turns a value into watts, or into kWh."""

    symbol: str
    is_energy: bool
    scale: float


WATTS, KWH = Unit("W", False, 1.0), Unit("kWh", True, 1.0)
UNITS = {
    **dict.fromkeys(("w", "watt", "watts", "va"), WATTS),
    **dict.fromkeys(("kw", "kilowatt", "kilowatts", "kva"), Unit("kW", False, 1e3)),
    "wh": Unit("Wh", True, 1e-3),
    "kwh": KWH,
    "mwh": Unit("MWh", True, 1e3),
}

_NOTES = {*UNITS, "utc", "gmt", "local", "s", "ms", "in", "hh"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def squash(name: str) -> str:
    """A name without case or punctuation: `Washing machine` and `washing_machine` are one."""
    return "".join(words(name))


def stem(name: str) -> str:
    """A squashed name without its unit or zone: `Power (kW)` and `power_w` are both `power`."""
    first, *rest = words(name) or [""]
    while rest and rest[-1] in _NOTES:
        rest.pop()
    return re.sub(r"(?<=power)k?w$|(?<=energy)k?wh$", "", first + "".join(rest))


def stems(role: str) -> list[str]:
    """The stems of the names that stand for a role."""
    return [stem(name) for name in ALIASES.get(role, (role,))]


def leading(name: str) -> str:
    """A name's first word, less a plural's s: `Ratings (1-5)` leads with `rating`."""
    return next(iter(words(name)), "").removesuffix("s")


def unit_of(name: str) -> Unit | None:
    """The unit that a name states."""
    stated = [*words(name), squash(name).removeprefix(stem(name))]
    return next((UNITS[word] for word in reversed(stated) if word in UNITS), None)
