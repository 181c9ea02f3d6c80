"""Publishes a recording without overrunning the broker's queue for the agent.

MQTT tells a publisher nothing of its subscribers, and a full queue drops messages silently. So a ping
follows each batch through the agent's queue, and the next batch but one waits for the agent's pong.
"""

import secrets
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta, timezone
from threading import Condition

import numpy as np
from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo

from edge_agent.broker import connect
from edge_agent.confirming import confirm, subscribe
from edge_agent.decoding import Reading, Router
from wattlens.arrays import Doubles, Ints
from wattlens.errors import WattlensError
from wattlens.progress import progress
from wattlens.results import EARLIEST_MS, MAX_AHEAD_MS
from wattlens.settings import Settings
from wattlens.settings.meters import METER, METER_ID_RULE, is_meter_id
from wattlens.settings.mqtt import MqttSettings
from wattlens.tables.options import TableOptions

_BATCH = 400  # two are under way at most, and stock Mosquitto queues 1000
_PATIENCE_S = 60
_PING_AGAIN_S = 2
_AGENT_TOPICS = ["wattlens/+/status", "wattlens/+/pong"]


def find_topic(settings: Settings, meter: str) -> str:
    """The topic on which the agent reads a `json` message as this meter's, unchanged."""
    if not is_meter_id(meter):
        raise WattlensError(f"--meter must be {METER_ID_RULE}")
    router = Router(settings.meters)
    for source in router.sources:
        if source.settings.id in (None, meter):
            topic = source.base.replace("+", "replay").replace(METER, meter)
            probe = b'{"timestamp": %d, "power_w": 1}' % EARLIEST_MS
            if router.decode(topic, probe, False, EARLIEST_MS) == Reading(meter, EARLIEST_MS, 1):
                return topic
    raise WattlensError(
        f"no [[meters]] table reads plain json from a meter called {meter}; "
        'add one with topic = "meters/{meter}/reading" and format = "json"'
    )


def in_meters_zone(table: TableOptions, settings: Settings, meter: str) -> TableOptions:
    """The options, with the zone that the settings state for the meter where they give none."""
    if table.timezone or table.times_in:
        return table
    if not (settings.meter(meter).timezone or "timezone" in settings.model_fields_set):
        return table
    if not isinstance(zone := settings.zone_of(meter), timezone):
        return replace(table, timezone=str(zone))
    hours, rest = divmod(zone.utcoffset(None), timedelta(hours=1))
    if rest:
        raise WattlensError(f"say which clock the recording keeps, such as --times-in {zone}")
    return replace(table, timezone=f"Etc/GMT{-hours:+}")  # these names have the opposite sign


def usable_times(times_ms: Ints, shift: bool, speed: float | None) -> Ints:
    """The times to publish, or an error if the agent would not take them."""
    if not len(times_ms):
        raise WattlensError("the recording has no readings")
    end_ms = time.time() * 1000 + ((times_ms[-1] - times_ms[0]) / speed if speed else 0)
    if shift:
        times_ms = times_ms + round((end_ms - times_ms[-1]) / 1000) * 1000
    if times_ms[0] < EARLIEST_MS or times_ms[-1] > end_ms + MAX_AHEAD_MS:
        first, last = np.datetime_as_string(times_ms[[0, -1]].astype("M8[ms]"), "m")
        raise WattlensError(
            f"the recording runs from {first} to {last}, but the agent takes only times from 2000 "
            "until now; --shift moves it"
        )
    return times_ms


def publish_recording(
    mqtt: MqttSettings, topic: str, times_ms: Ints, power_w: Doubles, speed: float | None
) -> bool:
    """Publish in order, at QoS 1. True if running agents confirmed every reading."""
    with connect(mqtt) as client, progress("Publishing", len(times_ms)) as bar:
        agents = _Agents(client)
        under_way = deque[tuple[int, MQTTMessageInfo]]()
        started_s = time.monotonic()
        for start in range(0, len(times_ms), _BATCH):
            batch = slice(start, start + _BATCH)
            for time_ms, payload in zip(
                times_ms[batch].tolist(), _payloads(times_ms[batch], power_w[batch]), strict=True
            ):
                if speed:
                    time.sleep(max(0, started_s + (time_ms - times_ms[0]) / 1000 / speed - time.monotonic()))
                sent = client.publish(topic, payload, qos=1)
                bar.update()
            under_way.append((agents.ping(), sent))
            while len(under_way) > (batch.stop < len(times_ms)):
                ping, sent = under_way.popleft()
                confirm(sent)
                agents.wait_for(ping)
        return agents.confirmed_all


def _payloads(times_ms: Ints, power_w: Doubles) -> Iterator[str]:
    times = np.datetime_as_string(times_ms.astype("M8[ms]"), "ms" if (times_ms % 1000).any() else "s")
    for text, watts in zip(times.tolist(), power_w.tolist(), strict=True):
        yield f'{{"timestamp":"{text}Z","power_w":{watts!r}}}'


class _Agents:
    """The agents on the broker, and how far each has read."""

    def __init__(self, client: Client) -> None:
        self.confirmed_all = True
        self._client, self._token, self._pings = client, secrets.token_hex(4), 0
        self._answered: dict[str, int] = {}  # the last ping, by gateway
        self._change = Condition()
        client.on_message = lambda _client, _data, message: self._hear(message)
        client.on_connect = self._subscribe_again
        for topic in _AGENT_TOPICS:  # one by one: the second answer comes after the retained statuses
            subscribe(client, [topic], qos=1)

    def ping(self) -> int:
        self._pings += 1
        self._send_ping()
        return self._pings

    def wait_for(self, ping: int) -> None:
        """Wait for every agent, even through its restart; one that stays silent is given up."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline_s:
            with self._change:
                if self._change.wait_for(
                    lambda: min(self._answered.values(), default=ping) >= ping, _PING_AGAIN_S
                ):
                    self.confirmed_all &= bool(self._answered)
                    return
            self._send_ping()
        with self._change:
            self._answered = {gateway: last for gateway, last in self._answered.items() if last >= ping}
        self.confirmed_all = False

    def _subscribe_again(self, *_: object) -> None:
        self._client.subscribe([(topic, 1) for topic in _AGENT_TOPICS])

    def _send_ping(self) -> None:
        for gateway in list(self._answered):
            self._client.publish(f"wattlens/{gateway}/ping", f"{self._token} {self._pings}", qos=1)

    def _hear(self, message: MQTTMessage) -> None:
        _, gateway, kind = message.topic.split("/")
        token, _, ping = message.payload.partition(b" ")
        with self._change:
            if kind == "status" and message.payload == b"online":
                self._answered.setdefault(gateway, 0)
            elif token == self._token.encode() and ping.isdigit():
                self._answered[gateway] = int(ping)
                self._change.notify()
