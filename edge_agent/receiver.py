"""The paho client of the agent's session, which gathers messages in a list."""

import time
from typing import Any

from msgspec import Struct
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion

from edge_agent.decoding.payload import MAX_PAYLOAD_BYTES
from edge_agent.decoding.router import MAX_TOPIC_LENGTH

_USUAL_HEADERS = (0x30, 0x32)  # PUBLISH at QoS 0 and 1, neither retained nor repeated


class Message(Struct, gc=False):
    """What the agent keeps of a message. paho's own takes 7 kB under MQTT 5."""

    topic: str
    payload: bytes
    retain: bool
    dup: bool
    id: int  # 0 if it needs no acknowledgement
    arrived_s: float


class Receiver(Client):
    """A topic or payload that is too long is cut to just over its limit, and so is still refused."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.manual_ack_set(True)
        self.inbox: list[Message] = []
        self.on_message = lambda _client, _data, message: self._keep(message)
        self._no_properties = b"\0" if self.protocol == MQTTProtocolVersion.MQTTv5 else b""

    def _keep(self, message: MQTTMessage) -> None:
        try:
            topic = message.topic[: MAX_TOPIC_LENGTH + 1]
        except UnicodeDecodeError:
            topic = ""
        payload = bytes(message.payload[: MAX_PAYLOAD_BYTES + 1])
        self.inbox.append(
            Message(topic, payload, message.retain, message.dup, message.mid, message.timestamp)
        )

    def _handle_publish(self) -> MQTTErrorCode:
        """A short cut for a small, plain message. paho's objects are half the cost of a backlog."""
        header, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        topic_end = 2 + int.from_bytes(packet[:2])
        id_end = topic_end + (header & 2)
        if (
            header not in _USUAL_HEADERS
            or len(packet) > MAX_PAYLOAD_BYTES
            or not packet.startswith(self._no_properties, id_end)
        ):
            return super()._handle_publish()
        topic, payload = (
            packet[2:topic_end].decode(errors="replace"),
            packet[id_end + len(self._no_properties) :],
        )
        message_id = int.from_bytes(packet[topic_end:id_end])
        self.inbox.append(Message(topic, payload, False, False, message_id, time.monotonic()))
        return MQTTErrorCode.MQTT_ERR_SUCCESS
