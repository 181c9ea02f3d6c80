"""What a column's name says: its role, whatever its case and punctuation, and its unit."""

import re
from dataclasses import dataclass

# The names that stand for each role, most trusted first.
ALIASES = {
    role: (role, *others.split())
    for role, others in {
        "meter": "meter_id meter_number meter_no entity_id cons_no lclid mpan nmi customer_id customer "
        "household_id household id",
        "timestamp": "unix epoch datetime date_time last_changed last_updated tstp ts interval_start start "
        "start_time time date",
        "mains": "aggregate power active_power mains_power total_power",
        "energy": "consumption usage",
        "label": "flag is_theft theft",
        "value": "state reading kwh wh kw w watts",
    }.items()
}


@dataclass(frozen=True)
class Unit:
    """`scale` turns a value into watts, or into kWh."""

    is_energy: bool
    scale: float


UNITS = {
    "w": Unit(False, 1.0),
    "watt": Unit(False, 1.0),
    "watts": Unit(False, 1.0),
    "kw": Unit(False, 1e3),
    "kilowatt": Unit(False, 1e3),
    "kilowatts": Unit(False, 1e3),
    "wh": Unit(True, 1e-3),
    "kwh": Unit(True, 1.0),
    "mwh": Unit(True, 1e3),
}
WATTS, KWH = UNITS["w"], UNITS["kwh"]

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


def unit_of(name: str) -> Unit | None:
    """The unit that a name states."""
    stated = [*words(name), squash(name).removeprefix(stem(name))]
    return next((UNITS[word] for word in reversed(stated) if word in UNITS), None)
