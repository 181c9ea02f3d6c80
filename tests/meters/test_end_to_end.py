"""Devices, `replay` and Home Assistant, through the real agent and real Mosquitto."""

import json
import random

import pytest

from tests.agent.running import RunningAgent, publish, send
from tests.cli import wattlens, write_settings
from tests.meters.broker import client_of, listening
from tests.servers import Mosquitto
from wattlens.stores import LocalStore

JSON = '[[meters]]\nformat = "json"\n'
START_S = 1_767_571_200  # a midnight, UTC


def stored(folder, measurement, meter, field):
    with LocalStore(folder / "state") as store:
        return list(store.read(measurement, meter=meter).columns.get(field, []))


def test_a_counter_alone_gives_energy_and_a_theft_score(tmp_path, mosquitto):
    kwh, messages, dice = 5000.0, [], random.Random(1)
    for hour in range(50 * 24):
        counter = {"Total_in": 0 if hour == 30 else kwh}
        messages.append(("tele/ir/SENSOR", json.dumps({"Time": START_S + 3600 * hour, "SML": counter})))
        kwh += dice.uniform(0.2, 0.6)
    with RunningAgent(write_settings(tmp_path, '[[meters]]\nformat = "tasmota_sml"', mosquitto)) as agent:
        send(mosquitto.port, messages)
        agent.wait_until(lambda: len(stored(tmp_path, "theft", "ir", "reason")) >= 48)
        assert "only an energy counter" in agent.log
    energy_kwh = stored(tmp_path, "energy", "ir", "mains_kwh")
    assert 0.05 <= min(energy_kwh) <= max(energy_kwh) <= 0.15
    assert 0 <= stored(tmp_path, "theft", "ir", "score")[-1] <= 1


def test_a_home_assistant_sensor_is_held_while_its_hub_is_online(tmp_path, mosquitto):
    text = '[agent]\nquiet_after_s = 1\n[[meters]]\nformat = "ha_statestream"'
    with client_of(mosquitto) as hub, RunningAgent(write_settings(tmp_path, text, mosquitto)) as agent:
        hub.publish("ha/sensor/grid_power/unit_of_measurement", '"kW"', qos=1, retain=True)
        hub.publish("ha/sensor/grid_power/state", "0.4", qos=1, retain=True)
        with pytest.raises(TimeoutError):  # a meter that went quiet would have its results by now
            agent.wait_until(lambda: stored(tmp_path, "power", "grid", "mains_w"), timeout_s=3)
        hub.publish("homeassistant/status", "offline", qos=1)
        assert set(agent.wait_until(lambda: stored(tmp_path, "power", "grid", "mains_w"))) == {400}


def test_a_victron_is_found_woken_and_read(tmp_path, mosquitto):
    text = '[agent]\nquiet_after_s = 0.5\n[[meters]]\nformat = "victron"'
    with client_of(mosquitto) as victron, listening(mosquitto, "R/ab12/keepalive") as keepalives:
        victron.publish("N/ab12/system/0/Serial", '{"value": "ab12"}', retain=True)
        with RunningAgent(write_settings(tmp_path, text, mosquitto)) as agent:
            agent.wait_until(lambda: keepalives)
            victron.publish("N/ab12/grid/30/Ac/Power", '{"value": 1043.5}')
            assert agent.wait_until(lambda: stored(tmp_path, "power", "ab12", "mains_w")) == [1043.5]


def test_home_assistants_totals_never_fall_across_a_kill_and_end_as_the_stores(tmp_path, mosquitto):
    def hours(first, end):
        times_s = range(START_S + 3600 * first, START_S + 3600 * end, 30)
        return [json.dumps({"timestamp": at_s, "power_w": 1000}) for at_s in times_s]

    config = write_settings(tmp_path, JSON + "[home_assistant]\nenabled = true", mosquitto)
    with listening(mosquitto, "wattlens/homes/flat/mains_kwh") as heard, RunningAgent(config) as agent:
        publish(mosquitto.port, "flat", hours(0, 2))
        agent.wait_until(lambda: heard)
        publish(mosquitto.port, "flat", hours(2, 4))
        agent.kill()
        agent.start()
        publish(mosquitto.port, "flat", hours(0, 6))
        agent.wait_until(lambda: float(heard[-1].payload) >= 5.5)
    totals_kwh = [float(message.payload) for message in heard]
    assert totals_kwh == sorted(totals_kwh)
    assert totals_kwh[0] > 0
    assert totals_kwh[-1] == pytest.approx(sum(stored(tmp_path, "energy", "flat", "mains_kwh")))


def test_replay_loses_nothing_on_a_stock_broker(tmp_path):
    recording = tmp_path / "home.csv"
    recording.write_text("time,power_w\n" + "".join(f"{START_S + 6 * n},{100 + n}\n" for n in range(3000)))
    with Mosquitto(tmp_path, "max_queued_messages 1000") as broker:
        config = write_settings(tmp_path, JSON, broker)
        with RunningAgent(config) as agent:
            done = wattlens("replay", recording, "--config", config, "--meter", "flat")
            assert "the agent has them all" in done.stdout
            agent.wait_until(lambda: len(stored(tmp_path, "power", "flat", "mains_w")) >= 2700)
    assert stored(tmp_path, "power", "flat", "mains_w")[:2700] == list(range(100, 2800))
