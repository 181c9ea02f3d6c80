"""`wattlens replay` against real Mosquitto."""

import json
import threading
import time

import numpy as np
import pytest

from edge_agent import replaying
from edge_agent.confirming import confirm, subscribe
from edge_agent.replaying import find_topic, in_meters_zone, publish_recording, usable_times
from tests.cli import wattlens, write_settings
from tests.meters.broker import client_of, listening
from tests.servers import Mosquitto, wait_until
from wattlens.errors import WattlensError
from wattlens.settings import Settings
from wattlens.settings.mqtt import MqttSettings
from wattlens.tables.options import NO_OPTIONS
from wattlens.tables.power import read_power

TIMES_MS = 1_400_000_000_000 + 6000 * np.arange(3000)


def test_a_table_is_published_in_time_order(tmp_path, mosquitto):
    recording = tmp_path / "home.csv"
    recording.write_text("Time;Power (kW)\n2026-05-04 13:00:06;0,5\n2026-05-04 13:00:00;1,25\n")
    config = write_settings(tmp_path, '[[meters]]\nformat = "json"\ntimezone = "Europe/London"', mosquitto)
    with listening(mosquitto, "meters/flat/reading") as heard:
        done = wattlens("replay", recording, "--config", config, "--meter", "flat")
        wait_until(lambda: len(heard) == 2)
    assert [json.loads(message.payload) for message in heard] == [
        {"timestamp": "2026-05-04T12:00:00Z", "power_w": 1250},
        {"timestamp": "2026-05-04T12:00:06Z", "power_w": 500},
    ]
    assert "no running agent confirmed" in done.stderr


def test_local_times_are_in_the_zone_that_the_settings_state(tmp_path):
    def first_time(header="time", **keys):
        (path := tmp_path / "home.csv").write_text(f"{header},power_w\n2026-05-04 13:00,500\n")
        options = in_meters_zone(NO_OPTIONS, Settings.model_validate(keys), "flat")
        return str(read_power(path, options).times_ms.astype("M8[ms]")[0])[11:16]

    assert first_time() == "13:00"
    assert first_time(timezone="Europe/Berlin") == "11:00"
    fixed = {"timezone": "Europe/Berlin", "meters": [{"id": "flat", "timezone": "+01:00"}]}
    assert (first_time(**fixed), first_time("time (UTC)", **fixed)) == ("12:00", "13:00")
    with pytest.raises(WattlensError, match=r"--times-in UTC\+05:30"):
        first_time(meters=[{"id": "flat", "timezone": "+05:30"}])
    with pytest.raises(WattlensError, match="holds local times"):
        first_time("time (local)")


def test_an_agent_that_stalls_loses_nothing_to_a_stock_queue(tmp_path):
    """The stand-in stalls until the replay has had to ask again, which it does only when held up."""
    powers_w, pings, held_up = [], [], threading.Event()

    def read(client, _data, message):
        held_up.wait(60)
        if message.topic.endswith("ping"):
            client.publish("wattlens/pi/pong", message.payload)
        else:
            powers_w.append(json.loads(message.payload)["power_w"])

    def watch(_client, _data, message):
        if message.payload in pings:
            held_up.set()
        pings.append(message.payload)

    stock = Mosquitto(tmp_path, "max_queued_messages 1000")
    with stock, client_of(stock) as agent, client_of(stock) as watcher:
        agent.on_message, watcher.on_message = read, watch
        subscribe(agent, ["m", "wattlens/pi/ping"], qos=1)
        subscribe(watcher, ["wattlens/pi/ping"], qos=1)
        confirm(agent.publish("wattlens/pi/status", "online", qos=1, retain=True))
        assert publish_recording(MqttSettings(port=stock.port), "m", TIMES_MS, np.arange(3000.0), None)
    assert powers_w == list(range(3000))


def test_an_agent_that_never_answers_is_given_up(mosquitto, monkeypatch):
    monkeypatch.setattr(replaying, "_PATIENCE_S", 0.2)
    monkeypatch.setattr(replaying, "_PING_AGAIN_S", 0.1)
    with client_of(mosquitto) as client:
        confirm(client.publish("wattlens/pi/status", "online", qos=1, retain=True))
    assert not publish_recording(MqttSettings(port=mosquitto.port), "m", TIMES_MS[:5], np.ones(5), None)


def test_the_topic_is_one_that_the_agent_reads_as_that_meter():
    meters = [
        {"format": "tasmota"},
        {"topic": "kw/{meter}", "power_unit": "kW"},
        {"topic": "barn/mains", "id": "barn"},
        {"topic": "+/{meter}/w"},
    ]
    settings = Settings.model_validate({"meters": meters})
    assert [find_topic(settings, meter) for meter in ("barn", "flat")] == ["barn/mains", "replay/flat/w"]
    with pytest.raises(WattlensError, match="add one with"):
        find_topic(Settings.model_validate({"meters": meters[:3]}), "flat")
    with pytest.raises(WattlensError, match="--meter must be"):
        find_topic(settings, "a/#")


def test_times_that_the_agent_would_refuse_are_an_error_unless_shifted():
    times_ms = TIMES_MS - TIMES_MS[0]
    with pytest.raises(WattlensError, match="--shift"):
        usable_times(times_ms, shift=False, speed=None)
    assert usable_times(times_ms, shift=True, speed=None)[-1] / 1000 == pytest.approx(time.time(), abs=60)
    assert usable_times(times_ms, shift=True, speed=1)[0] / 1000 == pytest.approx(time.time(), abs=60)
