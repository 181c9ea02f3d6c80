"""The simulated meters' side of MQTT: publish as fast as the agent takes the messages, and no faster."""

import time
from collections.abc import Sequence

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from wattlens.demo.broker import HOST
from wattlens.demo.child import Child
from wattlens.progress import progress
from wattlens.settings.agent import AgentSettings

_BATCH = 500
_PATIENCE_S = 180


def publish(messages: Sequence[tuple[str, bytes]], port: int, gateway: str, agent: Child) -> None:
    """Return once the agent has every message on disk. A ping follows each batch through its queue."""
    topic, heard = AgentSettings(gateway=gateway).topic, set[str]()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: heard.add(message.payload.decode())

    def wait_for(payload: str, what: str) -> None:
        deadline_s = time.monotonic() + _PATIENCE_S
        while payload not in heard:
            if client.loop(timeout=0.1) or not agent.is_running or time.monotonic() > deadline_s:
                raise agent.failure(f"did not {what}")

    client.connect(HOST, port, keepalive=0)
    try:
        client.subscribe([(topic("status"), 0), (topic("pong"), 0)])
        wait_for("online", "come online")
        starts = range(0, len(messages), _BATCH)
        with progress("Readings", len(starts)) as bar:
            for start in starts:
                for message in messages[start : start + _BATCH]:
                    client.publish(*message)
                client.publish(topic("ping"), str(start))
                # The broker carries one batch while the agent works on the one before.
                if start:
                    wait_for(str(start - _BATCH), "take the readings")
                bar.update()
        wait_for(str(starts[-1]), "take the last readings")
    finally:
        client.disconnect()
