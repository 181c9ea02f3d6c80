"""The one decoder: a device's message and its layout give a reading."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Annotated, Self

import msgspec

from edge_agent.decoding.clock import EARLIEST_MS, FIRST_EPOCH_MS, MAX_AHEAD_MS, Clock
from edge_agent.decoding.counter import Counter
from edge_agent.decoding.events import Event, Ignored, Reading, Rejected
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.layout import ENERGY_UNITS, POWER_UNITS, Layout, Sum, Term, customised, unit_scale
from edge_agent.decoding.payload import ABSENT, PayloadError, find, parse, to_number
from wattlens.settings.meters import MeterSettings, parse_zone

MAX_POWER_W = 20e6
MAX_ENERGY_KWH = 1e12
_PLAIN_JSON = FAMILIES["json"].layout("", ())
UNDATED = "retained without a time, so its age is unknown"
_DECIMALS = 9  # enough to keep every digit that a meter sends, and to drop those that arithmetic adds
_PART_LIFE_MS = 600_000
_UNAVAILABLE = {"unavailable", "unknown", "nan", "none", "null"}


@dataclass(frozen=True, slots=True)
class Profile:
    """How to read a device. Devices with the same settings share one."""

    layout: Layout
    zone: tzinfo | None
    factory_zone: tzinfo | None
    invert: bool

    @property
    def is_plain_json(self) -> bool:
        return not self.invert and self.layout == _PLAIN_JSON

    @classmethod
    def of(cls, settings: MeterSettings, name: str, zone: tzinfo | None) -> Self:
        """For the device whose own topic ends in `name`; `zone` is for a meter that sets none."""
        family = FAMILIES[settings.format]
        layout = customised(family.layout(name, settings.channels or ()), settings)
        factory_zone = (
            parse_zone(family.factory_zone) if family.factory_zone and not settings.timezone else None
        )
        return cls(layout, settings.zone or zone, factory_zone, settings.invert)


class Meter:
    """What must be remembered between one meter's messages."""

    __slots__ = ("clock", "counter", "id", "known", "parts")

    def __init__(self, meter_id: str) -> None:
        self.id, self.clock = meter_id, Clock()
        self.counter: Counter | None = None
        self.known = False  # it sent readings before this process started
        self.parts: dict[tuple[str, int], tuple[float, int]] | None = None  # value and arrival, by term


class Device:
    """One device, or one sensor of it, and the meter that it feeds."""

    __slots__ = ("heard", "meter", "profile", "unit")

    def __init__(self, meter: Meter, profile: Profile) -> None:
        self.meter, self.profile = meter, profile
        self.unit: object = None  # as announced on the layout's unit topic
        self.heard = False

    def decode(self, payload: bytes, retained: bool, received_ms: int, topic: str = "") -> Event:
        """Read a message from `topic`, which is below the device's own and one of its layout's."""
        meter, layout = self.meter, self.profile.layout
        try:
            document = parse(payload)
        except PayloadError as error:
            return Rejected(str(error), meter.id)
        unit_may_follow = layout.unit_topic and meter.known and not self.heard
        self.heard = True
        if topic == layout.unit_topic:
            self.unit = document
            return Ignored("the unit of the sensor's values", meter.id)
        if document == "" and not layout.only_readings:
            return Ignored("an empty message", meter.id)
        if layout.envelope and isinstance(document, dict):
            document = document.get(layout.envelope, document)

        message = _Message(self, topic, document, retained, received_ms)
        power_w = message.total("power", layout.power, POWER_UNITS)
        energy_kwh = message.total("energy", layout.energy, ENERGY_UNITS)
        if power_w is not None and abs(power_w) > MAX_POWER_W:
            power_w = message.fail(f"a power of {power_w:.3g} W is over the limit of {MAX_POWER_W:.0e} W")
        if energy_kwh is not None and not 0 <= energy_kwh <= MAX_ENERGY_KWH:
            energy_kwh = message.fail(f"a counter of {energy_kwh:.3g} kWh is impossible")
        if power_w is None and energy_kwh is None:
            return message.without_values()
        if unit_may_follow and message.guessed_unit:
            return Ignored("the first value since the start, whose unit has not come yet", meter.id)
        if layout.blank_is_zero and energy_kwh == 0 and not power_w:
            return Rejected("every field is zero, so the device has read nothing from the meter", meter.id)
        if power_w and self.profile.invert:
            power_w = -power_w
        return self._dated(document, power_w, energy_kwh, retained, received_ms)

    def _dated(
        self,
        document: object,
        power_w: float | None,
        energy_kwh: float | None,
        retained: bool,
        received_ms: int,
    ) -> Event:
        meter, profile = self.meter, self.profile
        found = (find(document, path) for path in profile.layout.times)
        given = [value for value in found if value is not ABSENT and value is not None]
        times = (meter.clock.read(value, profile.zone, profile.factory_zone, received_ms) for value in given)
        time_ms = next(filter(None, times), None)
        stamped = time_ms is not None
        if time_ms is None:
            if retained:
                return Ignored(UNDATED, meter.id)
            if received_ms < EARLIEST_MS:
                return Rejected("neither the reading nor the gateway has a usable time", meter.id)
            if given and meter.clock.may_be_behind(received_ms):
                return Rejected(f"the time {reprlib.repr(given[0])} is unreadable or impossible", meter.id)
            time_ms = received_ms

        reset = False
        if energy_kwh is not None:
            meter.counter = meter.counter or Counter()
            energy_kwh, reset = meter.counter.screen(energy_kwh, time_ms)
            if energy_kwh is None and power_w is None:
                return Ignored("the counter fell or leapt, and is held back until it climbs on", meter.id)
        return Reading(meter.id, time_ms, power_w, energy_kwh, stamped, reset, bool(given) and not stamped)

    def decode_json(self, payload: bytes, retained: bool, received_ms: int) -> Event:
        """`decode`, with a short cut for the usual `json` message: a good time and power, and no more."""
        if len(payload) < 512 and payload.count(b"{") == 1 and b"[" not in payload:
            try:
                usual = _decode_usual(payload)
            except ValueError:
                return self.decode(payload, retained, received_ms)
            time, meter = usual.timestamp, self.meter
            if isinstance(time, float):
                time_ms = round(time * 1000 if time < FIRST_EPOCH_MS else time)
            elif time is None:
                if not retained and received_ms >= EARLIEST_MS:
                    return Reading(meter.id, received_ms, usual.power_w, None, False)
                time_ms = 0
            else:
                time_ms = round(time.timestamp() * 1000) if time.tzinfo else 0
            clock = meter.clock
            if EARLIEST_MS <= time_ms <= received_ms + MAX_AHEAD_MS and received_ms >= clock.received_ms:
                clock.time_ms, clock.received_ms = time_ms, received_ms
                return Reading(meter.id, time_ms, usual.power_w)
        return self.decode(payload, retained, received_ms)


class _Usual(msgspec.Struct, gc=False):
    power_w: Annotated[float, msgspec.Meta(ge=-MAX_POWER_W, le=MAX_POWER_W)]
    timestamp: datetime | Annotated[float, msgspec.Meta(ge=0)] | None = None
    energy_import_kwh: None = None


_decode_usual = msgspec.json.Decoder(_Usual).decode


@dataclass(slots=True)
class _Message:
    """Adds up the terms in one message, and keeps the reason if that comes to nothing."""

    device: Device
    topic: str
    document: object
    retained: bool
    received_ms: int
    fault: str = ""
    unavailable: bool = False
    waiting: bool = False
    guessed_unit: bool = False

    def total(self, quantity: str, sums: tuple[Sum, ...], units: Mapping[str, float]) -> float | None:
        unit = self.device.unit
        if (unit or self.device.profile.layout.needs_unit) and unit_scale(unit, units) is None:
            return None
        for terms in sums:
            values = {
                n: self._value(term, raw, units)
                for n, term in enumerate(terms)
                if (raw := self._raw(term)) is not ABSENT
            }
            if values:
                return values[0] if len(terms) == 1 else self._with_other_parts(quantity, terms, values)
        return None

    def fail(self, fault: str) -> float | None:
        self.fault = self.fault or fault
        return None

    def without_values(self) -> Event:
        meter, layout = self.device.meter.id, self.device.profile.layout
        if self.waiting and not self.fault:
            return Ignored("one part of a sum, kept until the others are known", meter)
        if self.fault and self.retained and isinstance(self.document, str):
            return Ignored(UNDATED, meter)
        if self.fault:
            return Rejected(self.fault, meter, gap=self.unavailable)
        if layout.only_readings:
            return Rejected("the message has neither power nor a counter in it", meter)
        if isinstance(self.document, str) and to_number(self.document) is None and not layout.needs_unit:
            return Rejected(f"{reprlib.repr(self.document)} is not what this device publishes", meter)
        return Ignored("no power or counter in this message", meter)

    def _raw(self, term: Term) -> object:
        main = self.device.profile.layout.main
        if not (self.topic in main if term.topic is None else self.topic == term.topic):
            return ABSENT
        if term.flow_path and find(self.document, term.flow_path) is ABSENT:
            return ABSENT
        return find(self.document, term.path)

    def _value(self, term: Term, raw: object, units: Mapping[str, float]) -> float | None:
        number = to_number(raw)
        name = ".".join(map(str, term.path)) or "the value"
        if number is None or number == self.device.profile.layout.error_code:
            self.unavailable |= str(raw).lower() in _UNAVAILABLE
            return self.fail(f"{name} is {reprlib.repr(raw)}, which is no usable number")
        unit = find(self.document, term.unit_path) if term.unit_path else ABSENT
        if unit is ABSENT:
            unit = term.unit or self.device.unit
        self.guessed_unit |= not unit
        scale = unit_scale(unit, units) if unit else 1.0
        if scale is None:
            return self.fail(f"{name} is in the unknown unit {reprlib.repr(unit)}")
        if term.flow_path and units is POWER_UNITS:
            flow = find(self.document, term.flow_path)
            if flow not in ("consuming", "producing", "sign"):
                return self.fail(f"{name} has no known direction")
            number = -abs(number) if flow == "producing" else number
        number = number if scale == 1 else round(number * scale, _DECIMALS)
        return 0.0 - abs(number) if term.export else number + 0.0  # never -0.0

    def _with_other_parts(self, quantity: str, terms: Sum, values: dict[int, float | None]) -> float | None:
        meter, keeps_parts = self.device.meter, self.device.profile.layout.keeps_parts
        if meter.parts is None:
            meter.parts = {}
        parts = meter.parts
        for n, value in values.items():
            if value is None:
                parts.pop((quantity, n), None)
            elif keeps_parts or not self.retained:
                parts[quantity, n] = (value, self.received_ms)
        given = [value for value in values.values() if value is not None]
        if len(given) < len(values):
            return None

        total = sum(given)
        flowing = total != 0 and any(term.export for term in terms)
        for n, term in enumerate(terms):
            if n in values:
                continue
            part = parts.get((quantity, n))
            if part and not keeps_parts and self.received_ms - part[1] > _PART_LIFE_MS:
                part = None
            same_topic = term.topic is None and terms[next(iter(values))].topic is None
            if flowing and len(terms) == 2 and (part is None or same_topic):
                continue  # power that flows one way does not flow the other
            if part:
                total += part[0]
            elif not (term.export and (same_topic or flowing)):
                self.waiting = True
                return None
        return round(total, _DECIMALS)
