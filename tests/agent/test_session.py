"""The real agent and its broker: security, absences, and other agents."""

import json
import subprocess
import time

import pytest

from tests.agent.offline import steady
from tests.agent.running import METERS, RunningAgent, as_json, publish, send, stored
from tests.certificates import make_certificates
from tests.cli import write_settings
from tests.meters.broker import listening
from tests.servers import Mosquitto, free_port, wait_until
from wattlens.settings.mqtt import MqttSettings

PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker with a plain listener for the test, and one that wants TLS, a certificate and a password."""
    folder = tmp_path_factory.mktemp("guarded")
    tls, passwords = make_certificates(folder), folder / "passwords"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "agent", PASSWORD], check=True)
    broker = Mosquitto(folder)
    broker.tls, broker.tls_port = tls, free_port()
    broker.config_file.write_text(
        f"per_listener_settings true\n{broker.config_file.read_text()}"
        f"listener {broker.tls_port} 127.0.0.1\npassword_file {passwords}\nrequire_certificate true\n"
        f"cafile {tls.ca}\ncertfile {tls.server_cert}\nkeyfile {tls.server_key}\n"
    )
    with broker:
        yield broker


def tls_settings(folder, broker, **changes):
    files = {"ca_file": broker.tls.ca, "cert_file": broker.tls.client_cert, "key_file": broker.tls.client_key}
    keys = "".join(f'{key} = "{value}"\n' for key, value in (files | changes).items() if value)
    return write_settings(folder, f'{METERS}[mqtt]\nport = {broker.tls_port}\nusername = "agent"\n{keys}')


def test_readings_flow_over_tls_with_a_client_certificate_and_a_password_from_a_file(tmp_path, guarded):
    (tmp_path / "secret").write_text(PASSWORD + "\n")
    config = tls_settings(tmp_path, guarded, password_file="secret")
    with RunningAgent(config) as agent:
        publish(guarded.port, "home", as_json(steady(0, 381)))
        agent.wait_until(lambda: len(stored(config, "power")) == 3600)


@pytest.mark.parametrize(
    ("changes", "password", "advice"),
    [
        ({"ca_file": None}, PASSWORD, "is not trusted"),
        ({"cert_file": None, "key_file": None}, PASSWORD, "mqtt.cert_file"),
        ({}, "wrong horse", "mqtt.password"),
    ],
)
def test_a_refused_connection_names_what_to_mend_and_no_secret(tmp_path, guarded, changes, password, advice):
    config = tls_settings(tmp_path, guarded, **changes)
    with RunningAgent(config, {"WATTLENS_MQTT__PASSWORD": password}, until=advice) as agent:
        agent.stop()
    assert "listening" not in agent.log
    assert "horse" not in agent.log


@pytest.mark.parametrize("host", ["mqtt://broker", "broker:1883", "me@broker", ""])
def test_a_host_with_more_than_a_name_is_refused(host):
    with pytest.raises(ValueError, match="the name or address alone"):
        MqttSettings(host=host)


def test_the_status_is_retained_and_says_offline_after_a_kill_or_a_stop(tmp_path, mosquitto):
    def status():
        with listening(mosquitto, "wattlens/pi/status") as heard:
            time.sleep(0.05)
        return heard[0].payload if heard and heard[0].retain else None

    with RunningAgent(write_settings(tmp_path, f'[agent]\ngateway = "pi"\n{METERS}', mosquitto)) as agent:
        agent.wait_until(lambda: status() == b"online")
        agent.kill()
        wait_until(lambda: status() == b"offline")
        agent.start()
        agent.wait_until(lambda: status() == b"online")
        agent.stop()
        wait_until(lambda: status() == b"offline")


def test_mqtt_3_is_not_held_up_by_a_stock_brokers_20_messages_in_flight(tmp_path, mosquitto):
    config = write_settings(tmp_path, METERS, mosquitto)
    with RunningAgent(config, {"WATTLENS_MQTT__PROTOCOL": "3.1.1"}) as agent:
        publish(mosquitto.port, "home", as_json(steady(0, 381)))
        agent.wait_until(lambda: len(stored(config, "power")) == 3600)


def test_a_meter_does_not_go_quiet_while_the_broker_is_away(tmp_path, mosquitto):
    config = write_settings(tmp_path, METERS, mosquitto)
    with RunningAgent(config) as agent:
        publish(mosquitto.port, "home", as_json(steady(0, 40)))
        agent.wait_until(lambda: len(stored(config, "power")) == 150)
        agent.stop()
    mosquitto.stop()
    with RunningAgent(
        config, {"WATTLENS_AGENT__QUIET_AFTER_S": "0.1"}, until="cannot reach the MQTT"
    ) as agent:
        time.sleep(1.5)
        assert len(stored(config, "power")) == 150
        mosquitto.start()
        agent.wait_until(lambda: len(stored(config, "power")) == 400)


def test_a_topic_taken_out_of_the_settings_is_unsubscribed(tmp_path, mosquitto):
    with RunningAgent(write_settings(tmp_path, METERS, mosquitto)) as agent:
        agent.stop()
    config = write_settings(tmp_path, METERS.replace("meters/", "new/"), mosquitto)
    with RunningAgent(config) as agent:
        send(mosquitto.port, [(f"{root}/home/reading", '{"power_w": 5}') for root in ("meters", "new")])
        agent.wait_until(lambda: len(stored(config, "power_live")))
        agent.stop()
    health = stored(config, "agent")
    assert health.numbers("messages_per_s").sum() == health.numbers("readings_per_s").sum() > 0


def test_of_undated_readings_that_waited_at_the_broker_only_the_newest_is_taken(tmp_path, mosquitto):
    config = write_settings(tmp_path, METERS, mosquitto)
    with RunningAgent(config) as agent:
        agent.stop()
        publish(mosquitto.port, "home", [json.dumps({"power_w": power_w}) for power_w in [3000] * 499 + [70]])
    with RunningAgent(config, {"WATTLENS_AGENT__QUIET_AFTER_S": "0.1"}) as agent:
        agent.wait_until(lambda: len(stored(config, "power")))
        agent.stop()
    assert stored(config, "power").numbers("mains_w").tolist() == [70]
    assert stored(config, "agent").numbers("late").sum() == 499


def test_two_agents_share_a_broker_and_a_database_by_topic(tmp_path, mosquitto, influxdb, database):
    def agent_of(region):
        (tmp_path / region).mkdir()
        settings = f'[agent]\ngateway = "{region}"\n{METERS.replace("meters/", f"{region}/")}'
        return RunningAgent(write_settings(tmp_path / region, settings, mosquitto, influxdb, database))

    def totals_kwh():
        rows = influxdb.query(database, "SELECT sum(mains_kwh) FROM energy GROUP BY meter")
        return {row["meter"]: row["sum"] for row in rows}

    with agent_of("north") as north, agent_of("south") as south:
        publish(mosquitto.port, "n1", as_json(steady(0, 81, 1000)), topic="north/{}/reading")
        publish(mosquitto.port, "s1", as_json(steady(0, 81, 2000)), topic="south/{}/reading")
        north.wait_until(lambda: totals_kwh() == {"n1": 1, "s1": 2})
        north.stop()
        south.stop()
    rows = influxdb.query(database, "SELECT max(meters) FROM agent GROUP BY gateway")
    assert {row["gateway"]: row["max"] for row in rows} == {"north": 1, "south": 1}
