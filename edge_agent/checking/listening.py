"""Listens to the broker for a while, in sessions of its own, so that a running agent loses nothing."""

import re
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from queue import Empty, Full, Queue
from typing import Self

from paho.mqtt.client import MQTTMessage

from edge_agent.broker import BrokerError, connect
from edge_agent.confirming import subscribe
from edge_agent.decoding import Availability, Ignored, Reading, Router
from edge_agent.decoding.events import UNDATED
from edge_agent.decoding.payload import MAX_PAYLOAD_BYTES
from edge_agent.decoding.sources import Source
from edge_agent.diagnosis import Sample
from wattlens.settings import Settings

_SHORTEST_S, _LONGEST_S = 5, 20
_ENOUGH_GAPS = 2
_MAX_TOPICS = 1000
_MAX_WAITING = 10_000
_QUOTED_BYTES = 300
_NO_METER = re.compile(r"^wattlens/|/(config|keepalive)$")


@dataclass
class Heard:
    seconds: float = 0
    samples: defaultdict[str, Sample] = field(default_factory=lambda: defaultdict(Sample))
    rejects: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    advice: dict[str, str] = field(default_factory=dict)  # by meter
    online: dict[str, bool] = field(default_factory=dict)
    reading: set[Source] = field(default_factory=set)  # those that gave a reading
    unread: dict[Source, str] = field(default_factory=dict)  # a message, and why it gave none
    devices: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By meter: each device that gave it power, with a topic of that device."""
    counters: dict[str, str] = field(default_factory=dict)  # by meter: a message with no power in it
    retained: set[Source] = field(default_factory=set)  # those with a value from before the check
    at_qos_0: set[str] = field(default_factory=set)
    payloads: dict[str, bytes] = field(default_factory=dict)  # of any topic on the broker


class Listener:
    """One connection subscribes as the agent would. Another takes everything, to see what is missed."""

    def __init__(self, settings: Settings, router: Router | None) -> None:
        self._settings, self._router = settings, router
        self._inbox: Queue[tuple[MQTTMessage, int]] = Queue(_MAX_WAITING)
        self._heard = Heard()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._client = stack.enter_context(connect(self._settings.mqtt))
            self._client.on_message = lambda _client, _data, message: self._queue(message)
            if self._router and (refused := subscribe(self._client, self._router.subscriptions, qos=1)):
                raise BrokerError(
                    f"the broker does not let this user read {', '.join(refused[:5])}; see its ACL"
                )
            everything = stack.enter_context(connect(self._settings.mqtt))
            everything.on_message = lambda _client, _data, message: self._note_topic(message)
            subscribe(everything, ["#"], qos=0)
            self._connections = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    def listen(self, seconds: float | None) -> Heard:
        heard, started_s = self._heard, time.monotonic()
        review_s = _SHORTEST_S
        while heard.seconds < (_LONGEST_S if seconds is None else seconds):
            with suppress(Empty):
                self._take(*self._inbox.get(timeout=0.1))
            heard.seconds = time.monotonic() - started_s
            for topic in self._router.due_keepalives(heard.seconds) if self._router else ():
                self._client.publish(topic)
            if seconds is None and heard.seconds > review_s:
                review_s += 1
                if self._has_enough():
                    break
        return heard

    def _has_enough(self) -> bool:
        heard = self._heard
        every_source = self._router is not None and len(heard.reading) == len(self._router.sources)
        return every_source and all(len(sample.gaps_s) >= _ENOUGH_GAPS for sample in heard.samples.values())

    def _queue(self, message: MQTTMessage) -> None:
        with suppress(Full):
            self._inbox.put_nowait((message, time.time_ns() // 1_000_000))

    def _note_topic(self, message: MQTTMessage) -> None:
        if len(self._heard.payloads) < _MAX_TOPICS and not _NO_METER.search(message.topic):
            self._heard.payloads[message.topic] = bytes(message.payload[:MAX_PAYLOAD_BYTES])

    def _take(self, message: MQTTMessage, received_ms: int) -> None:
        if not self._router:
            return
        heard, topic = self._heard, message.topic
        event = self._router.decode(topic, bytes(message.payload), message.retain, received_ms)
        if isinstance(event, Availability):
            heard.online.update(dict.fromkeys(event.meters, event.online))
            return
        if not (source := self._router.source_of(topic)):
            return
        if isinstance(event, Reading):
            if message.retain:
                heard.retained.add(source)
                return
            heard.reading.add(source)
            heard.samples[event.meter].add(event, received_ms)
            if event.power_w is None:
                heard.counters[event.meter] = _quoted(message)
            else:
                heard.devices[event.meter][source.device_of(topic)] = topic
            if message.qos == 0:
                heard.at_qos_0.add(event.meter)
            return
        heard.unread[source] = f"{event.reason}:\n{_quoted(message)}"
        if not isinstance(event, Ignored):
            reasons = heard.rejects[event.meter or topic]
            reasons[event.reason if len(reasons) < 3 else next(iter(reasons))] += 1
        elif event.reason == UNDATED:
            heard.retained.add(source)
        elif event.advice and event.meter:
            heard.advice[event.meter] = event.advice


def _quoted(message: MQTTMessage) -> str:
    text = " ".join(message.payload[:_QUOTED_BYTES].decode(errors="replace").split())
    return f"  {message.topic} {text}{'...' * (len(message.payload) > _QUOTED_BYTES)}"
