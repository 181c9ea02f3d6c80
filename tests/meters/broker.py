"""Clients for the tests' own broker."""

import json
import threading
from contextlib import contextmanager

from edge_agent.broker import connect
from edge_agent.confirming import subscribe
from wattlens.settings.mqtt import MqttSettings


def client_of(mosquitto):
    return connect(MqttSettings(port=mosquitto.port))


@contextmanager
def listening(mosquitto, topic):
    """A list that grows with each message on the topic."""
    messages = []
    with client_of(mosquitto) as client:
        client.on_message = lambda _client, _data, message: messages.append(message)
        subscribe(client, [topic], qos=1)
        yield messages


@contextmanager
def publishing(mosquitto, messages_of, qos=1):
    """Publishes `messages_of(n)`, a dict of payloads by topic, for n = 0, 1, ... ten times a second."""
    stop = threading.Event()

    def publish():
        for n in range(3000):
            for topic, payload in messages_of(n).items():
                client.publish(topic, payload if isinstance(payload, str) else json.dumps(payload), qos)
            if stop.wait(0.1):
                return

    with client_of(mosquitto) as client:
        thread = threading.Thread(target=publish)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
