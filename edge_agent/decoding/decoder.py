"""The one decoder: a device's message and its layout give a reading."""

import reprlib
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Annotated, Self

import msgspec

from edge_agent.decoding.clock import Clock, epoch_ms
from edge_agent.decoding.counter import Counter
from edge_agent.decoding.events import UNDATED, Event, Ignored, Reading, Rejected
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.layout import MAX_ENERGY_KWH, MAX_POWER_W, Choice, Layout, customised
from edge_agent.decoding.message import Message, Parts
from edge_agent.decoding.payload import ABSENT, PayloadError, find, parse
from wattlens.results import EARLIEST_MS, MAX_AHEAD_MS
from wattlens.settings.meters import MeterSettings, parse_zone

_PLAIN_JSON = FAMILIES["json"].layout("", ())
BURST_MS = 500  # the phases of one reading, or its power and counter, come within this


@dataclass(frozen=True, slots=True)
class Profile:
    """How to read a device. Devices with the same settings share one."""

    layout: Layout
    zone: tzinfo | None
    factory_zone: tzinfo | None
    invert: bool
    _choices: dict[str, tuple[tuple[Choice, ...], ...]] = field(
        default_factory=dict, init=False, compare=False
    )

    def choices(self, topic: str) -> tuple[tuple[Choice, ...], ...]:
        """Where a message on `topic` may hold power, and where a counter."""
        if topic not in self._choices:
            layout = self.layout
            self._choices[topic] = layout.choices(layout.power, topic), layout.choices(layout.energy, topic)
        return self._choices[topic]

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

    __slots__ = ("burst_ms", "clock", "counter", "id", "known", "parts")

    def __init__(self, meter_id: str) -> None:
        self.id, self.clock = meter_id, Clock()
        self.counter: Counter | None = None
        self.known = False  # it sent readings before this process started
        self.parts: Parts = {}
        self.burst_ms = 0

    def start_of_burst(self, received_ms: int) -> int:
        """The parts of a sum come moments apart. With one time, the whole sum replaces the half-new ones."""
        if not 0 <= received_ms - self.burst_ms < BURST_MS:
            self.burst_ms = received_ms
        return self.burst_ms

    def reading(
        self,
        time_ms: int,
        power_w: float | None,
        energy_kwh: float | None,
        stamped: bool = True,
        clock_fault: bool = False,
    ) -> Reading | Ignored:
        """A reading of these values, less a counter that is in doubt."""
        reset = False
        if energy_kwh is not None:
            self.counter = self.counter or Counter()
            energy_kwh, reset = self.counter.screen(energy_kwh, time_ms, stamped)
            if energy_kwh is None and power_w is None:
                return Ignored(
                    "the counter fell, leapt or stays at 0, and is held back until it climbs", self.id
                )
        return Reading(self.id, time_ms, power_w, energy_kwh, stamped, reset, clock_fault)


class Device:
    """One device, or one sensor of it, and the meter that it feeds."""

    __slots__ = ("before_unit", "heard", "meter", "profile", "unit")

    def __init__(self, meter: Meter, profile: Profile) -> None:
        self.meter, self.profile = meter, profile
        self.unit: object = None  # as announced on the layout's unit topic
        self.before_unit = b""  # the last value that came without it
        self.heard = False

    def decode(self, payload: bytes, retained: bool, received_ms: int, topic: str = "") -> Event:
        """Read a message from `topic`, which is below the device's own and one of its layout's."""
        meter, profile, layout = self.meter, self.profile, self.profile.layout
        try:
            document = parse(payload)
        except PayloadError as error:
            return Rejected(str(error), meter.id)
        unit_may_follow = layout.unit_topic and meter.known and not self.heard
        self.heard = True
        if topic == layout.unit_topic:
            return self._learn_unit(document, received_ms)
        if layout.unit_topic and self.unit is None:
            self.before_unit = payload
        if document == "" and (topic or not layout.only_readings):  # it clears a retained message
            return Ignored("an empty message", meter.id)
        if layout.envelope and isinstance(document, dict):
            document = document.get(layout.envelope, document)

        message = Message(layout, meter.parts, self.unit, topic, document, retained, received_ms)
        powers, counters = profile.choices(topic)
        power_w = message.total("power", powers) if powers else None
        energy_kwh = message.total("energy", counters) if counters else None
        if power_w is None and energy_kwh is None:
            return message.why_no_values(meter.id)
        if unit_may_follow and message.guessed_unit:
            return Ignored("the first value since the start, whose unit has not come yet", meter.id)
        if layout.blank_is_zero and energy_kwh == 0 and not power_w:
            return Rejected("every field is zero, so the device has read nothing from the meter", meter.id)
        if power_w and profile.invert:
            power_w = -power_w

        bad_time = None
        for path in layout.times:
            if (time := find(document, path)) is not ABSENT and time is not None:
                if time_ms := meter.clock.read(time, profile.zone, profile.factory_zone, received_ms):
                    return meter.reading(time_ms, power_w, energy_kwh)
                bad_time = time
        if retained:
            return Ignored(UNDATED, meter.id)
        if received_ms < EARLIEST_MS:
            return Rejected("neither the reading nor the gateway has a usable time", meter.id)
        if bad_time is not None and meter.clock.may_be_behind(received_ms):
            return Rejected(f"the time {reprlib.repr(bad_time)} is unreadable or impossible", meter.id)
        time_ms = meter.start_of_burst(received_ms) if message.is_partial else received_ms
        return meter.reading(time_ms, power_w, energy_kwh, stamped=False, clock_fault=bad_time is not None)

    def _learn_unit(self, unit: object, received_ms: int) -> Ignored:
        """A value comes before its unit. As a part of a sum it may stand for hours, so it is read again."""
        self.unit, early, self.before_unit = unit, self.before_unit, b""
        if early:
            self.decode(early, True, received_ms, self.profile.layout.main[0])
        return Ignored("the unit of the sensor's values", self.meter.id)

    def decode_json(self, payload: bytes, retained: bool, received_ms: int) -> Event:
        """`decode`, with a short cut for the usual `json` message: small, flat, and with nothing wrong."""
        if len(payload) < 512 and payload.count(b"{") == 1 and b"[" not in payload:
            try:
                usual = _decode_usual(payload)
            except ValueError:
                return self.decode(payload, retained, received_ms)
            time, meter = usual.timestamp, self.meter
            if isinstance(time, float):
                time_ms = epoch_ms(time)
            elif time:
                time_ms = round(time.timestamp() * 1000) if time.tzinfo else 0
            elif retained or received_ms < EARLIEST_MS:
                time_ms = 0
            else:
                return meter.reading(received_ms, usual.power_w, usual.energy_import_kwh, stamped=False)
            clock = meter.clock
            if EARLIEST_MS <= time_ms <= received_ms + MAX_AHEAD_MS and received_ms >= clock.received_ms:
                clock.time_ms, clock.received_ms = time_ms, received_ms
                return meter.reading(time_ms, usual.power_w, usual.energy_import_kwh)
        return self.decode(payload, retained, received_ms)


class _Usual(msgspec.Struct, gc=False):
    power_w: Annotated[float, msgspec.Meta(ge=-MAX_POWER_W, le=MAX_POWER_W)]
    timestamp: datetime | Annotated[float, msgspec.Meta(ge=0)] | None = None
    energy_import_kwh: Annotated[float, msgspec.Meta(ge=0, le=MAX_ENERGY_KWH)] | None = None


_decode_usual = msgspec.json.Decoder(_Usual).decode
