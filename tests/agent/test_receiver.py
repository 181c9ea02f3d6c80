"""The short cut past paho's message objects gives what they would."""

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_agent.broker import connect, exchange, make_client, open_connection
from edge_agent.confirming import confirm
from edge_agent.receiver import Receiver
from tests.servers import wait_until
from wattlens.settings.mqtt import MqttSettings


@pytest.mark.parametrize("version_5", [False, True])
def test_every_kind_of_message_arrives_as_it_was_sent(mosquitto, version_5):
    settings, labelled = MqttSettings(port=mosquitto.port, protocol="5"), Properties(PacketTypes.PUBLISH)
    labelled.ContentType = "application/json"
    sent = [
        (topic, payload, qos, False, properties)
        for topic in ("t/a", "t/Küche", "t/" + "x" * 254)
        for payload in (b"", b"\0\xff", b"1" * 16_384)
        for qos in (0, 1)
        for properties in (None, labelled)
    ]
    receiver = make_client(Receiver, settings, "receiver", version_5=version_5)
    with connect(settings) as sender:
        confirm(sender.publish("t/kept", b"retained", qos=1, retain=True))
        open_connection(receiver, settings)
        receiver.subscribe("t/#", 1)
        for count, message in enumerate([*sent, ("t/long", b"1" * 50_000)], 1):
            wait_until(lambda n=count: not exchange(receiver, 0) and len(receiver.inbox) == n, every_s=0.001)
            sender.publish(*message)
        wait_until(lambda: not exchange(receiver, 0) and len(receiver.inbox) == len(sent) + 2)
    receiver.disconnect()

    kept, *usual, long = receiver.inbox
    assert (kept.payload, kept.retain) == (b"retained", True)
    assert [(each.topic, each.payload, int(each.id > 0), each.retain) for each in usual] == [
        message[:4] for message in sent
    ]
    assert len({each.id for each in usual}) == len(sent) // 2 + 1
    assert len(long.payload) == 16_385
