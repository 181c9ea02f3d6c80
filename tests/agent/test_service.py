"""The real agent as a service: bad input, limits, signals, the disk, and what it says of itself."""

import json
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from onnx_models.manifest import SHIPPED
from tests.agent.chaos import JUNK
from tests.agent.offline import START_MS, samples, steady
from tests.agent.running import METERS, RunningAgent, as_json, publish, send, stored
from tests.cli import wattlens, write_settings
from tests.servers import Mosquitto


@pytest.fixture
def config(tmp_path, mosquitto):
    return write_settings(tmp_path, METERS, mosquitto)


@pytest.fixture
def model_dir(tmp_path):
    return Path(shutil.copytree(SHIPPED, tmp_path / "models"))


@pytest.fixture(scope="module")
def rough_day(tmp_path_factory):
    """A stopped agent that has had junk, a flood, a meter in kW and too many meters, and then `home`."""
    folder = tmp_path_factory.mktemp("rough")
    with Mosquitto(folder) as broker:
        config = write_settings(folder, f"[agent]\nmax_meters = 3\n{METERS}", broker)
        with RunningAgent(config) as agent:
            publish(broker.port, "home", [*as_json(steady(0, 1)), *JUNK[1:7] * 100, *JUNK[8:]])
            publish(broker.port, "=cmd()", as_json(steady(0, 1))[:1])
            publish(broker.port, "kilo", as_json(steady(0, 5, 0.35, period_s=15)))
            publish(broker.port, "noisy", as_json(samples(range(START_MS, START_MS + 5000), 100)))
            publish(broker.port, "fourth", as_json(steady(0, 1)))
            send(broker.port, [("wattlens/feedback/home", '{"item": "heat_pump", "action": "saved"}')])
            publish(broker.port, "home", as_json([*steady(1, 81), *steady(0, 2)]))
            send(broker.port, [("meters/home/reading", as_json(steady(81, 82))[0])])
            agent.wait_until(lambda: START_MS + 81 * 60_000 in stored(config, "power_live").time_ms)
            agent.libraries = Path(f"/proc/{agent.process.pid}/maps").read_text()
            agent.second = wattlens("run", "--config", config, check=False)
            agent.modes = {
                path.name: path.stat().st_mode for path in [folder / "state", *folder.glob("state/**/*")]
            }
            agent.stop()
    return agent


def test_bad_input_costs_a_good_meter_nothing(rough_day):
    assert stored(rough_day.config, "energy", "home").numbers("mains_kwh").tolist() == [0.25] * 4


def test_all_that_was_refused_is_counted(rough_day):
    health = stored(rough_day.config, "agent")
    assert health.numbers("rejected").sum() == 600 + 2 + 1  # the broker keeps back the largest
    assert health.numbers("late").sum() == 20
    assert 1900 < health.numbers("over_limit").sum() - 10 < 2000
    assert health.numbers("meters").max() == 3
    assert 50 < health.numbers("memory_mb").max() < 130


def test_the_log_is_short_and_names_each_trouble(rough_day):
    assert len(rough_day.log.splitlines()) < 15
    for words in ("rejected a message", 'power_unit = "kW"', "agent.max_meters is 3", "over a limit"):
        assert words in rough_day.log


def test_feedback_is_stored(rough_day):
    assert stored(rough_day.config, "feedback").texts("action").tolist() == ["saved"]


def test_state_files_are_private(rough_day):
    assert {"state", "journal", "wattlens.db"} < rough_day.modes.keys()
    assert not any(mode & 0o077 for mode in rough_day.modes.values())


def test_a_second_agent_cannot_use_the_same_state_folder(rough_day):
    assert rough_day.second.returncode == 1
    assert "in use by another wattlens process" in rough_day.second.stderr


def test_no_heavy_library_is_loaded(rough_day):
    assert "/onnxruntime/" in rough_day.libraries
    for name in ("torch", "pandas", "sklearn", "lightgbm", "scipy", "pyarrow"):
        assert f"/{name}/" not in rough_day.libraries


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "name no meter"),
        (f'{METERS}[mqtt]\nca_file = "none.pem"', "mqtt.ca_file"),
        (f'{METERS}[agent]\nmodel_dir = "models"', "nilm.onnx is damaged"),
    ],
)
def test_a_bad_start_gets_one_line_that_names_the_cause(tmp_path, mosquitto, model_dir, settings, cause):
    (model_dir / "nilm.onnx").write_bytes(b"cut short")
    own_broker = {"WATTLENS_MQTT__PORT": str(mosquitto.port)}
    done = wattlens("run", "--config", write_settings(tmp_path, settings), check=False, env=own_broker)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_sighup_takes_a_good_model_and_not_a_bad_one_and_loses_no_reading(config, mosquitto, model_dir):
    manifest = json.loads((model_dir / "nilm.json").read_text())
    renamed = {name.replace("kettle", "urn"): each for name, each in manifest["appliances"].items()}
    with RunningAgent(config, {"WATTLENS_AGENT__MODEL_DIR": str(model_dir)}) as agent:
        for hours, changes, answer in [
            (1, {"sha256": "0" * 64}, "keeping the old models"),
            (2, {"appliances": renamed}, "loaded the models again"),
        ]:
            publish(mosquitto.port, "home", as_json(steady(hours * 60 - 60, hours * 60)))
            agent.wait_until(lambda hours=hours: len(stored(config, "energy")) == 4 * hours - 2)
            (model_dir / "nilm.json").write_text(json.dumps(manifest | changes))
            agent.process.send_signal(signal.SIGHUP)
            publish(mosquitto.port, "home", as_json(steady(hours * 60, hours * 60 + 4)))
            agent.wait_for(answer)
        publish(mosquitto.port, "home", as_json(steady(124, 180)))
        agent.wait_until(lambda: len(stored(config, "energy")) == 10)
    energy = stored(config, "energy").records()
    assert [row["mains_kwh"] for row in energy] == [0.25] * 10
    assert ["urn_kwh" in row for row in energy] == [False] * 6 + [True] * 4


def test_a_full_disk_starves_the_watchdog_and_loses_nothing(tmp_path, config, mosquitto):
    """A limit on the size of files makes each write fail, part-way through where it can."""

    def notices():
        found = []
        with suppress(BlockingIOError):
            while True:
                found.append(systemd.recv(100))
        return found

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0wattlens-test-{mosquitto.port}")
        systemd.setblocking(False)
        with RunningAgent(config, {"NOTIFY_SOCKET": f"@wattlens-test-{mosquitto.port}"}) as agent:
            assert systemd.recv(100) == b"READY=1"
            process = psutil.Process(agent.process.pid)
            usual = process.rlimit(psutil.RLIMIT_FSIZE)
            process.rlimit(psutil.RLIMIT_FSIZE, (3000, usual[1]))
            publish(mosquitto.port, "home", as_json(steady(0, 741)))
            agent.wait_for("Readings wait at the broker")
            notices()
            time.sleep(1.5)
            assert notices() == []

            process.rlimit(psutil.RLIMIT_FSIZE, usual)
            agent.wait_until(lambda: b"WATCHDOG=1" in notices())
            agent.wait_until(lambda: len(stored(config, "energy")) == 48)
            agent.stop()
    assert stored(config, "energy").numbers("mains_kwh").tolist() == [0.25] * 48


def test_forget_reaches_a_running_agents_memory_and_journal(tmp_path, config, mosquitto):
    with RunningAgent(config) as agent:
        for meter in ("leaver", "stayer"):
            publish(mosquitto.port, meter, as_json(steady(0, 60)))
        agent.wait_until(lambda: len(stored(config, "energy")) == 4)
        wattlens("forget", "leaver", "--config", config)
        agent.kill()
    with RunningAgent(config, {"WATTLENS_AGENT__QUIET_AFTER_S": "0.1"}) as agent:
        assert "with 1 known meters" in agent.log
        agent.wait_until(lambda: len(stored(config, "energy")) == 4)
        agent.stop()
    assert set(stored(config, "energy").texts("meter")) == {"stayer"}
    assert not any(b"leaver" in path.read_bytes() for path in tmp_path.glob("state/**/*.*"))
