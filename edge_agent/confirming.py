"""Waiting for the broker's answer, for the commands that use a connection briefly."""

from collections.abc import Sequence
from queue import Empty, SimpleQueue

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge_agent.broker import BrokerError

_PATIENCE_S = 60


def confirm(sent: MQTTMessageInfo) -> None:
    """Wait until the broker has a QoS 1 message. paho sends it again by itself after a reconnection."""
    sent.rc = MQTTErrorCode.MQTT_ERR_SUCCESS  # "not connected" at the time of publishing is not a failure
    sent.wait_for_publish(_PATIENCE_S)
    if not sent.is_published():
        raise BrokerError(f"the MQTT broker has not confirmed a message for {_PATIENCE_S} s")


def subscribe(client: Client, filters: Sequence[str], qos: int) -> list[str]:
    """Subscribe, and give the filters that the broker refused."""
    answers: SimpleQueue[list[ReasonCode]] = SimpleQueue()
    client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: answers.put(reasons)
    client.subscribe([(topic, qos) for topic in filters])
    try:
        reasons = answers.get(timeout=_PATIENCE_S)
    except Empty:
        raise BrokerError(f"the MQTT broker has not confirmed a subscription for {_PATIENCE_S} s") from None
    return [topic for topic, reason in zip(filters, reasons, strict=True) if reason.is_failure]
