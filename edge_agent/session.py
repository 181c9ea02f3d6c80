"""The agent's lasting MQTT session, driven from the agent's own thread."""

import json
import logging
import secrets
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_agent.broker import (
    BrokerError,
    ProtocolRefusedError,
    exchange,
    make_client,
    open_connection,
)
from edge_agent.in_flight import InFlight
from edge_agent.receiver import Message, Receiver
from edge_agent.throttle import Throttle
from wattlens.settings import Settings
from wattlens.stores import LocalStore, StoreError

_log = logging.getLogger(__name__)

_SESSION_EXPIRY_S = 90 * 86_400
_MAX_PACKET_BYTES = 1 << 20
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10.0
_LONGEST_RESUMING_S = 600  # or an agent that never catches up would never take an undated reading
_MAX_PING_BYTES = 64
_V3_ACK_S = 3.0  # before MQTT 5, a broker may tire of waiting and send a message again


class Session:
    """Messages stay unacknowledged, and so with the broker, until `acknowledge`."""

    def __init__(self, settings: Settings, store: LocalStore, subscriptions: Sequence[str]) -> None:
        self._mqtt, self._agent = settings.mqtt, settings.agent
        self._ping_topic = self._agent.topic("ping")
        self._store, self._subscriptions = store, [*subscriptions, self._ping_topic]
        own_id, self._subscribed = _recall(store)
        self._client_id = self._mqtt.client_id or own_id
        # So that a bad certificate file is an error at once.
        make_client(Receiver, self._mqtt, self._client_id, version_5=False)
        self._client: Receiver | None = None
        self._pings: list[bytes] = []
        self._retry_s, self._pause_s, self._opened_s = 0.0, _FIRST_PAUSE_S, 0.0
        self._listening_since_s = 0.0
        self._throttle = Throttle()
        self.in_flight = self._nothing_in_flight()
        self.is_listening = False
        self.is_resuming = False  # the last messages may have waited at the broker while the agent was away
        self.connections = 0

    def receive(self, most: int, wait_s: float) -> list[Message]:
        """The messages that have come, waiting up to `wait_s` for the first. It connects as needed."""
        client = self._client or self._connect(wait_s)
        if client is None:
            return []
        now_s = time.monotonic()
        if self.is_listening and self.in_flight.caught_up_s > self._listening_since_s:
            self.is_resuming = False
        self.is_resuming &= now_s < self._opened_s + _LONGEST_RESUMING_S
        wait_s = min(wait_s, self.in_flight.wait_s(now_s))
        inbox, is_dry = client.inbox, False
        try:
            _set_option(client, "TCP_QUICKACK", 1)  # or the broker's Nagle algorithm waits 40 ms for us
            for _ in range(most):
                if len(inbox) >= most or (is_dry := not exchange(client, 0 if inbox else wait_s)):
                    break
                count, wait_s = 0, 0
                while count < (count := len(inbox)) < most:
                    client.loop_read()
            client.loop_misc()
        except Exception as error:  # paho can raise anything at a packet that it cannot parse
            self._throttle.warn("packet", "cannot read a packet from the MQTT broker: %r", error)
            client.disconnect()
        messages = inbox.copy()
        inbox.clear()
        self.in_flight.add(messages, is_dry, time.monotonic())
        if not client.socket():
            self._lose()
        if pings := [message for message in messages if message.topic == self._ping_topic]:
            self._pings += [ping.payload for ping in pings if len(ping.payload) <= _MAX_PING_BYTES]
            return [message for message in messages if message.topic != self._ping_topic]
        return messages

    def must_acknowledge(self, enough: int, now_s: float) -> bool:
        return bool(self._pings) or self.in_flight.is_due(enough, now_s)

    def acknowledge(self) -> None:
        if (ids := self.in_flight.take(time.monotonic())) and (client := self._client):
            _set_option(client, "TCP_CORK", 1)  # one TCP segment, not one for each
            for message_id in ids:
                client.ack(message_id, 1)
            _set_option(client, "TCP_CORK", 0)
        # A pong tells `wattlens replay` that all it sent before the ping is on disk.
        self.publish([(self._agent.topic("pong"), ping, 0, False) for ping in self._pings])
        self._pings = []

    def publish(self, messages: Iterable[tuple[str, str | bytes, int, bool]]) -> None:
        """Topic, payload, QoS and retain. What must arrive is to be sent again when `connections` rises."""
        if self._client:
            for message in messages:
                self._client.publish(*message)

    def close(self) -> None:
        """Leave the session with the broker, which keeps what arrives until the next start."""
        if client := self._client:
            sent = client.publish(self._agent.status_topic, "offline", qos=1, retain=True)
            deadline_s = time.monotonic() + 2
            while client.socket() and not sent.is_published() and time.monotonic() < deadline_s:
                exchange(client, 0.1)
                client.inbox.clear()
            client.disconnect()

    def _connect(self, wait_s: float) -> Receiver | None:
        if (left_s := self._retry_s - time.monotonic()) > 0:
            time.sleep(min(left_s, wait_s))
            return None
        try:
            try:
                client = self._open(version_5=self._mqtt.protocol != "3.1.1")
            except ProtocolRefusedError:
                if self._mqtt.protocol != "auto":
                    raise
                client = self._open(version_5=False)
        except BrokerError as error:
            self._throttle.warn("connect", "%s. Trying again.", error)
            self._back_off()
            return None
        self._client, self._opened_s, self.is_resuming = client, time.monotonic(), True
        self.in_flight = self._nothing_in_flight()
        # The broker remembers subscriptions that the settings no longer have, and may have lost the rest.
        if dropped := sorted(set(self._subscribed) - set(self._subscriptions)):
            client.unsubscribe(dropped)
        client.on_subscribe = lambda client, _data, _id, answers, _properties: self._listen(client, answers)
        client.subscribe([(topic, 1) for topic in self._subscriptions])
        return client

    def _open(self, version_5: bool) -> Receiver:
        lasting = {} if version_5 else {"clean_session": False}
        client = make_client(Receiver, self._mqtt, self._client_id, version_5=version_5, **lasting)
        client.will_set(self._agent.status_topic, "offline", qos=1, retain=True)
        if version_5:
            asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            asked.SessionExpiryInterval = _SESSION_EXPIRY_S
            asked.ReceiveMaximum = self._mqtt.max_in_flight
            asked.MaximumPacketSize = _MAX_PACKET_BYTES
            open_connection(client, self._mqtt, clean_start=False, properties=asked)
        else:
            open_connection(client, self._mqtt)
        return client

    def _listen(self, client: Client, answers: list[ReasonCode]) -> None:
        for topic, answer in zip(self._subscriptions, answers, strict=False):
            if answer.is_failure:
                _log.error("the MQTT broker refuses the subscription to %s: %s; check its ACL", topic, answer)
        if self._subscribed != self._subscriptions:
            with suppress(StoreError), self._store.transaction() as connection:
                connection.execute("UPDATE session SET subscriptions = ?", (json.dumps(self._subscriptions),))
                self._subscribed = self._subscriptions
        client.publish(self._agent.status_topic, "online", qos=1, retain=True)
        self.is_listening, self._listening_since_s = True, time.monotonic()
        self.connections += 1
        _log.info("listening to %s at %s:%d", _some(self._subscriptions[:-1]), *self._mqtt.address)

    def _lose(self) -> None:
        if time.monotonic() - self._opened_s > 3 * _LONGEST_PAUSE_S:
            self._pause_s = _FIRST_PAUSE_S
        hint = "; if this goes on, another client may be using mqtt.client_id" if self._mqtt.client_id else ""
        self._throttle.warn("lost", "lost the connection to the MQTT broker%s", hint)
        self._client, self.is_listening = None, False
        self.in_flight = self._nothing_in_flight()  # ids mean nothing on another connection
        self._back_off()

    def _back_off(self) -> None:
        self._retry_s = time.monotonic() + self._pause_s
        self._pause_s = min(1.5 * self._pause_s, _LONGEST_PAUSE_S)

    def _nothing_in_flight(self) -> InFlight:
        longest_s = self._agent.sync_every_s
        if self._client and self._client.protocol < 5:
            longest_s = min(longest_s, _V3_ACK_S)
        return InFlight(self._mqtt.max_in_flight, longest_s, time.monotonic())


def _recall(store: LocalStore) -> tuple[str, list[str]]:
    """The state folder's own client id, and what it last subscribed to."""
    with store.transaction() as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS session (client_id TEXT, subscriptions TEXT)")
        if not (rows := connection.execute("SELECT * FROM session").fetchall()):
            rows = [(f"wattlens-{secrets.token_hex(6)}", "[]")]
            connection.executemany("INSERT INTO session VALUES (?, ?)", rows)
    return rows[0][0], json.loads(rows[0][1])


def _set_option(client: Client, name: str, value: int) -> None:
    """Set a TCP option that only Linux has."""
    if hasattr(socket, name) and isinstance(link := client.socket(), socket.socket):
        link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _some(topics: Sequence[str]) -> str:
    return ", ".join(topics[:4]) + (f" and {len(topics) - 4} more" if len(topics) > 4 else "")
