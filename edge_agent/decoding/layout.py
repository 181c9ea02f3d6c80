"""The vocabulary in which a device is described: where its numbers are, and how they add up."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from edge_agent.decoding.payload import Path
from wattlens.settings.meters import MeterSettings, Source

Quantity = Literal["power", "energy"]
UNITS: dict[Quantity, dict[str, float]] = {
    "power": {"mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6},
    "energy": {"Wh": 1e-3, "kWh": 1.0, "MWh": 1e3},
}
MAX_POWER_W = 20e6
MAX_ENERGY_KWH = 1e12
ELSEWHERE = "#"  # the topic of a term that another sensor of the same meter supplies


@dataclass(frozen=True, slots=True)
class Term:
    """One number in a device's messages."""

    path: Path = ()  # empty for a bare number
    topic: str | None = None  # below the device's own; None is any of the layout's main topics
    unit: str | None = None  # None is W or kWh, unless the device says otherwise
    export: bool = False  # subtracted, and a device without export may leave it out
    unit_path: Path = ()
    flow_path: Path = ()  # the number is unsigned, and the word here says whether it is "producing"


Sum = tuple[Term, ...]
Choice = tuple[Sum, tuple[tuple[int, Term], ...]]
"""A sum, and those of its terms that one topic may carry, each with its place."""


@dataclass(frozen=True, slots=True)
class Layout:
    """What one device publishes. Of the sums for a quantity, the first that a message touches is used."""

    power: tuple[Sum, ...] = ()
    energy: tuple[Sum, ...] = ()
    times: tuple[Path, ...] = ()
    main: tuple[str, ...] = ("",)
    envelope: str | None = None  # a key under which some messages wrap the same content
    unit_topic: str | None = None
    needs_unit: tuple[Quantity, ...] = ()  # read only if the announced unit is one of theirs
    keeps_parts: bool = False  # the parts of a sum are sent on change, so old and retained ones hold
    last_means_phases: bool = False  # until a sum's last part is heard, its first stands alone
    only_readings: bool = False  # a message with no value in it is a fault, not other business
    blank_is_zero: bool = False  # zero power with a zero counter means that nothing was read
    max_power_w: float = MAX_POWER_W  # beyond it, either way, is an error code or a garbled telegram
    advice: Mapping[str, str] = field(default_factory=dict, hash=False)  # what a topic's presence suggests

    @property
    def topics(self) -> set[str]:
        """The topics, below the device's own, that carry its values."""
        terms = [term for total in self.power + self.energy for term in total]
        found = {topic for term in terms for topic in (self.main if term.topic is None else [term.topic])}
        return found - {ELSEWHERE} | ({self.unit_topic} if self.unit_topic and found else set())

    def choices(self, sums: tuple[Sum, ...], topic: str) -> tuple[Choice, ...]:
        """The sums that a message on `topic` may touch."""
        topics = (topic, None) if topic in self.main else (topic,)
        carried = (tuple((n, term) for n, term in enumerate(terms) if term.topic in topics) for terms in sums)
        return tuple(choice for choice in zip(sums, carried, strict=True) if choice[1])


def unit_scale(unit: object, quantity: Quantity) -> float | None:
    """The factor from `unit` to W or kWh; None if it is no unit of this quantity."""
    return UNITS[quantity].get(unit) if isinstance(unit, str) else None


def customised(layout: Layout, entry: MeterSettings) -> Layout:
    """The family's layout, with the paths and units that the user's settings give."""
    # Behind a reversed clamp, the device's import counter counts export.
    power, energy = layout.power, () if entry.invert else layout.energy
    if entry.quantity:
        bare: tuple[Sum, ...] = ((Term(),),)
        power, energy = (power or bare, ()) if entry.quantity == "power" else ((), energy or bare)
        if layout.main == ("",):  # the user's topic is the value's own
            power, energy = power and bare, energy and bare
    if sources := [entry.power_path] if entry.power_path else entry.phases:
        export = [_term(entry.export_path, export=True)] if entry.export_path else []
        power = ((*map(_term, sources), *export),)
    if sources := [entry.energy_import_path] if entry.energy_import_path else entry.tariffs:
        energy = (tuple(map(_term, sources)),)
    if entry.format == "custom" and not power and not energy:
        power = ((Term(),),)
    return replace(
        layout,
        power=_in_unit(power, entry.power_unit),
        energy=_in_unit(energy, entry.energy_unit) if entry.total_is_import else (),
        times=layout.times if entry.time_path is None else (entry.time_path,),
        needs_unit=() if entry.quantity else layout.needs_unit,
        keeps_parts=layout.keeps_parts or bool(entry.send_on_change),
    )


def _term(source: Source, export: bool = False) -> Term:
    return Term(source.path, source.topic, export=export)


def _in_unit(sums: tuple[Sum, ...], unit: str | None) -> tuple[Sum, ...]:
    if not unit:
        return sums
    return tuple(tuple(replace(term, unit=unit, unit_path=()) for term in total) for total in sums)
