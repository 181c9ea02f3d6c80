"""From a topic to the meter that it belongs to, and the way to read it."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import partial

from edge_agent.decoding.clock import Clock
from edge_agent.decoding.counter import Counter
from edge_agent.decoding.decoder import Device, Meter, Profile
from edge_agent.decoding.events import Availability, Event, Ignored, Reading, Rejected
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.payload import PayloadError, find, parse
from edge_agent.decoding.sources import Source
from edge_agent.decoding.topics import Patterns, as_filter, without_overlaps
from wattlens.errors import WattlensError
from wattlens.settings.meters import METER_ID_RULE, MeterBook, MeterSettings, is_meter_id

MAX_TOPICS = 250_000
MAX_TOPIC_LENGTH = 256
UNMATCHED = Ignored("no meter's topic matches")
_KEEPALIVE_S = 25
_MAX_PORTALS = 10_000
_ONLINE = {"online": True, "true": True, "1": True, "offline": False, "false": False, "0": False}

Recall = Callable[[str], tuple[int, float | None] | None]
_Handler = Callable[[bytes, bool, int], Event]


@dataclass(slots=True)
class _Known:
    meter: Meter
    settings: MeterSettings
    devices: tuple[tuple[str, Device], ...] = ()  # each with its own topic
    topics: tuple[str, ...] = ()


class Router:
    """Decodes every message for the meters in the settings.

    `zone` is for times without one. `recall` gives a meter's newest time and counter from before this
    process started, or None; with it, a restart does not blind the checks on clocks and counters.
    """

    def __init__(
        self, meters: Sequence[MeterSettings], zone: tzinfo = UTC, recall: Recall | None = None
    ) -> None:
        self.sources = [Source(entry, zone) for entry in meters if entry.subscribes]
        if not self.sources:
            raise WattlensError(
                'the settings name no meter; add a [[meters]] table with, say, format = "tasmota"'
            )
        self.zone, self._recall = zone, recall
        self._book = MeterBook(meters)
        self._values, self._statuses, self._serials = (
            Patterns[Source](),
            Patterns[Source](),
            Patterns[Source](),
        )
        self._handlers: dict[str, _Handler] = {}
        self._known: dict[str, _Known] = {}
        self._sharing: dict[str, set[str]] = {}  # meters by a status topic that does not name them
        self._online_topics: set[str] = set()  # of those, the ones that last said online
        self.online: set[str] = set()  # meters whose devices are known to be there
        self._profiles: dict[Profile, Profile] = {}  # one of each, for a fleet's memory
        self._keepalive_due_s: dict[str, float] = {}

        patterns: list[str] = []
        for source in self.sources:
            for topic in source.value_topics:
                if self._values.add(topic, source) > 1:
                    raise WattlensError(
                        f"two [[meters]] tables read {as_filter(topic)}; give each a topic of its own"
                    )
                patterns.append(topic)
            for table, extra in ((self._statuses, source.status_topic), (self._serials, source.serial_topic)):
                if extra:
                    table.add(extra, source)
                    patterns.append(extra)
            if source.serial_topic and "+" not in as_filter(source.serial_topic):
                self._keep_alive(source.serial_topic)
        self.subscriptions = without_overlaps(map(as_filter, patterns))

    def decode(self, topic: str, payload: bytes, retained: bool, received_ms: int) -> Event:
        """What one message means. It never raises."""
        handler = self._handlers.get(topic) or self._route(topic, received_ms)
        return handler(payload, retained, received_ms)

    def settings_for(self, meter: str) -> MeterSettings:
        """A meter's settings. Before its first message, one with no `id` gets the first pattern's."""
        settings = known.settings if (known := self._known.get(meter)) else self._book(meter)
        if settings.send_on_change is None and FAMILIES[settings.format].send_on_change:
            return settings.model_copy(update={"send_on_change": True})
        return settings

    def source_of(self, topic: str) -> Source | None:
        """The entry that reads values from this topic."""
        return next(iter(self._values.match(topic)), None)

    def forget(self, meter: str) -> None:
        """Drop what is remembered of a meter."""
        self.online.discard(meter)
        if known := self._known.pop(meter, None):
            for topic in known.topics:
                del self._handlers[topic]

    def due_keepalives(self, now_s: float) -> list[str]:
        """The topics that need an empty message now, or their devices will fall silent."""
        due = [topic for topic, due_s in self._keepalive_due_s.items() if due_s <= now_s]
        self._keepalive_due_s.update(dict.fromkeys(due, now_s + _KEEPALIVE_S))
        return due

    def _route(self, topic: str, received_ms: int) -> _Handler:
        if len(topic) > MAX_TOPIC_LENGTH:
            return _always(Rejected(f"the topic is over {MAX_TOPIC_LENGTH} characters"))
        values, statuses = self._values.match(topic), self._statuses.match(topic)
        if statuses and not (values and values[0].one_device):
            return partial(self._availability, topic, statuses)
        if values:
            return self._open(topic, values[0], received_ms)
        if self._serials.match(topic):
            self._keep_alive(topic)
            return _always(Ignored("a device that needs keepalives"))
        return _always(UNMATCHED)

    def _open(self, topic: str, source: Source, received_ms: int) -> _Handler:
        levels = topic.split("/")
        own, ending = levels[: len(source.levels)], "/".join(levels[len(source.levels) :])
        name = source.name(own)
        if not is_meter_id(name):
            return partial(_refuse_name, Device(Meter(name), self._profile(source, name, own[-1])), ending)
        if source.serial_topic:
            self._keep_alive(topic)
        self._bound_memory()

        known = self._known.get(name) or self._meet(name, source, received_ms)
        base = "/".join(own) if ending else topic
        device = dict(known.devices).get(base)
        if not device:
            device = Device(known.meter, self._profile(source, name, own[-1]))
            known.devices += ((base, device),)
            if status := source.shared_status(own):
                self._sharing.setdefault(status, set()).add(name)
                # A hub says that it is online only as it starts, which may have been months ago.
                if status in self._online_topics or status == source.family.hub_status:
                    self.online.add(name)

        layout = device.profile.layout
        handler: _Handler
        if ending not in layout.topics:
            handler = _always(
                Ignored("not a topic with power or a counter", name, layout.advice.get(ending, ""))
            )
        elif device.profile.is_plain_json:
            handler = device.decode_json
        else:
            handler = partial(device.decode, topic=ending)
        self._handlers[topic] = handler
        known.topics += (topic,)
        return handler

    def _meet(self, name: str, source: Source, received_ms: int) -> _Known:
        meter = Meter(name)
        if self._recall:
            past = self._recall(name)
            time_ms, kwh = past or (0, None)
            meter.known, meter.clock = past is not None, Clock(time_ms, received_ms)
            meter.counter = None if kwh is None else Counter(kwh, time_ms)
        self._known[name] = known = _Known(meter, self._book(name, source.settings))
        return known

    def _profile(self, source: Source, meter: str, device_name: str) -> Profile:
        if not source.family.by_name and meter not in self._book.named:
            return source.profile
        own = source.profile_of(self._book(meter, source.settings), device_name)
        return self._profiles.setdefault(own, own)

    def _bound_memory(self) -> None:
        if max(len(self._handlers), len(self._online_topics), len(self.online)) >= MAX_TOPICS:
            for table in (self._handlers, self._known, self._sharing, self._online_topics, self.online):
                table.clear()

    def _availability(
        self, topic: str, sources: list[Source], payload: bytes, _retained: bool, received_ms: int
    ) -> Event:
        try:
            document = parse(payload)
        except PayloadError:
            document = None
        online = _ONLINE.get(
            str(find(document, ("state",)) if isinstance(document, dict) else document).lower()
        )
        if online is None:
            return Ignored("neither online nor offline")
        self._bound_memory()
        named = self._sharing.get(topic, set()) | {source.named_by_status(topic) for source in sources}
        meters = tuple(sorted(filter(is_meter_id, named)))
        if online:
            self.online.update(meters)
            if any(source.is_status_shared for source in sources):
                self._online_topics.add(topic)
        else:
            self.online.difference_update(meters)
            self._online_topics.discard(topic)
        return Availability(meters, online, received_ms)

    def _keep_alive(self, topic: str) -> None:
        """A Victron device publishes under N/<portal> while it hears R/<portal>/keepalive."""
        levels = topic.split("/")
        if "N" in levels[:-1] and len(self._keepalive_due_s) < _MAX_PORTALS:
            at = levels.index("N")
            self._keepalive_due_s.setdefault(
                "/".join([*levels[:at], "R", levels[at + 1], "keepalive"]), -1e18
            )


def _always(event: Event) -> _Handler:
    return lambda _payload, _retained, _received_ms: event


def _refuse_name(device: Device, ending: str, payload: bytes, retained: bool, received_ms: int) -> Event:
    """Only a device that sends readings is at fault for its name."""
    if type(device.decode(payload, retained, received_ms, ending)) is not Reading:
        return Ignored("not a meter")
    name = reprlib.repr(device.meter.id)
    return Rejected(f"{name} cannot be a meter's id, which is {METER_ID_RULE}; give its topic with an id")
