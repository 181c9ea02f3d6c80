"""ESPHome and Home Assistant give each value a topic of its own, and only its name says what it is."""

import re
from dataclasses import replace

from edge_agent.decoding.layout import ELSEWHERE, Layout, Quantity, Sum, Term

_POWER = {"power", "watts", "w", "kw"}
_ENERGY = {"energy", "kwh", "wh"}
_IMPORT = {"import", "imported", "delivered", "consumed", "consumption"}
_EXPORT = {"export", "exported", "returned", "produced", "production"}
# `wattlens` keeps this product's own Home Assistant sensors from coming back as meters.
_NEITHER = {
    *("apparent", "reactive", "factor", "failure", "failures", "cost", "price", "limit", "gas", "water"),
    *("daily", "today", "yesterday", "weekly", "monthly", "yearly", "peak", "max", "min", "average"),
    *("voltage", "frequency", "wifi", "tx", "wattlens"),
}
_TARIFF = re.compile(r"[_-](?:tariff?|t)[_-]?([12])$")
_DSMR_POWER = re.compile(r"power_(delivered|returned|consumed|produced)(_l\d|_phase_\d)?")


def sensor_layout(name: str, dsmr: bool = False) -> Layout:
    """The layout of the sensor called `name`. ESPHome's DSMR component gives its powers in kW."""
    words = set(_words(name))
    layout = Layout(main=("state",), keeps_parts=True)
    if words & _NEITHER:
        return layout

    watts = Term(unit="kW" if "kw" in words or (dsmr and _DSMR_POWER.fullmatch(name)) else None)
    counter = Term(unit="Wh" if "wh" in words else None)
    power: Sum = (watts,)
    energy: tuple[Sum, ...] = ((counter,),)
    if words & _EXPORT:
        power, energy = (Term(topic=ELSEWHERE), replace(watts, export=True)), ()
    elif words & _IMPORT:
        power = (watts, Term(topic=ELSEWHERE, export=True))
    if energy and (tariff := _TARIFF.search(name)):
        pair = (counter, Term(topic=ELSEWHERE))
        energy = (pair if tariff[1] == "1" else pair[::-1],)

    if words & _ENERGY and (not words & _POWER or words & {"kwh", "wh"}):
        return replace(layout, energy=energy)
    needs_unit: tuple[Quantity, ...] = ("energy",) if words & _POWER else ("power", "energy")
    return replace(layout, power=(power,), energy=energy, needs_unit=needs_unit)


def sensor_stem(name: str) -> str:
    """What is left of a name without its quantity: `grid` for `grid_power` and for `grid_energy_total`."""
    words = _words(_TARIFF.sub("", name))
    quantity = _POWER | _ENERGY | _IMPORT | _EXPORT | {"total" if _ENERGY.intersection(words) else "active"}
    return "_".join(word for word in words if word not in quantity)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())
