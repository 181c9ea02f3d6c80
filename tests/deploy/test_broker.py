"""Real Mosquitto, with the shipped settings and access list."""

import pytest

from edge_agent.broker import BrokerError, connect
from tests.agent.running import METERS, RunningAgent
from tests.cli import write_settings
from tests.deploy.shipped import DEPLOY, broker_with, run
from tests.servers import wait_until
from wattlens.settings.mqtt import MqttSettings
from wattlens.simulation import simulate
from wattlens.stores import LocalStore

ADD_USER = DEPLOY / "mosquitto/add-user.sh"


@pytest.fixture
def broker(tmp_path):
    users = tmp_path / "wattlens.passwd"
    (tmp_path / "secret").write_text("the agent's own")
    run(ADD_USER, users, "wattlens", tmp_path / "secret")
    passwords = {name: run(ADD_USER, users, name).stdout.split()[-1] for name in ("flat1", "homeassistant")}
    passwords["wattlens"] = "the agent's own"
    text = (DEPLOY / "mosquitto/mosquitto.conf").read_text()
    text = text.replace("/mosquitto/config", str(DEPLOY / "mosquitto")).replace(
        "/mosquitto/data", str(tmp_path)
    )
    with broker_with(text, tmp_path) as server:
        server.login = lambda name: connect(
            MqttSettings(port=server.port, username=name, password=passwords[name])
        )
        yield server


def listen(client):
    """The topics that the client gets from now on, of all that there are."""
    topics, subscribed = [], []
    client.on_message = lambda _client, _data, message: topics.append(message.topic)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.subscribe("#", 1)
    wait_until(lambda: subscribed)
    return topics


def send(client, *topics):
    for topic in topics:
        client.publish(topic, "1", 1).wait_for_publish(60)


@pytest.mark.parametrize("keys", [{}, {"username": "flat1", "password": "a guess"}])
def test_nobody_gets_in_without_a_password(broker, keys):
    with pytest.raises(BrokerError, match="password"), connect(MqttSettings(port=broker.port, **keys)):
        pass


def test_a_meter_publishes_only_as_itself_and_hears_nobody_else(broker):
    own = ["meters/flat1/reading", "wattlens/feedback/flat1", "tele/flat1/SENSOR"]
    others = [topic.replace("flat1", "flat2") for topic in own]
    agents = ["meters/flat2/reading", "wattlens/gateway/status", "homeassistant/sensor/x/config"]
    with (
        broker.login("wattlens") as agent,
        broker.login("flat1") as meter,
        broker.login("homeassistant") as hub,
    ):
        heard_by_agent, heard_by_meter, heard_by_hub = listen(agent), listen(meter), listen(hub)
        send(meter, *others, *agents, *own)
        send(agent, *agents, "R/flat1/keepalive")
        wait_until(
            lambda: "R/flat1/keepalive" in heard_by_agent and heard_by_meter and agents[2] in heard_by_hub
        )
    assert heard_by_agent == [*own, *agents, "R/flat1/keepalive"]
    assert heard_by_meter == ["R/flat1/keepalive"]
    assert heard_by_hub == agents[1:]


@pytest.mark.parametrize("name", ["wattlens", "a/b", "+", "a:b", "-c"])
def test_a_name_that_would_widen_or_break_the_list_is_refused(tmp_path, name):
    assert "error: " in run(ADD_USER, tmp_path / "users", name, check=False).stderr
    assert not (tmp_path / "users").exists()


def test_qos_0_readings_outlast_the_agents_absence_and_a_restart_of_the_broker(broker, tmp_path):
    config = write_settings(tmp_path, "[agent]\nquiet_after_s = 2\n" + METERS, broker)
    config.write_text(config.read_text() + 'username = "wattlens"\npassword_file = "secret"\n')
    with RunningAgent(config) as agent:
        agent.stop()
        with broker.login("flat1") as meter:
            for payload in simulate(days=1 / 8).payloads():
                meter.publish("meters/flat1/reading", payload, 0)
            send(meter, "meters/flat1/done")
        broker.restart()
        agent.start()
        with LocalStore(tmp_path / "state") as store:
            agent.wait_until(lambda: len(store.read("power")) >= 1800)
            assert store.read("energy").numbers("coverage")[:12].tolist() == [1] * 12
