"""`wattlens check` against real Mosquitto and InfluxDB."""

import time

from edge_agent.checking import run_checks
from edge_agent.confirming import confirm
from tests.cli import wattlens, write_settings
from tests.meters.broker import client_of, listening, publishing
from tests.servers import free_port, wait_until

JSON = '[[meters]]\nformat = "json"'


def findings(config, seconds=1.5):
    return [" ".join(str(finding).split()) for finding in run_checks(config, seconds)]


def one(lines, start):
    [line] = [line for line in lines if line.startswith(start)]
    return line


def test_a_sound_set_up_passes_and_shows_each_meter(tmp_path, mosquitto, influxdb, database):
    config = write_settings(tmp_path, JSON, mosquitto, influxdb, database)
    with publishing(mosquitto, lambda n: {"meters/flat/reading": {"power_w": 734}}):
        output = wattlens("check", "--config", config, "--seconds", 1.5).stdout
    assert "flat: last 734 W; a reading every" in output
    assert "InfluxDB 1." in output
    assert {line.split()[0] for line in output.splitlines()} == {"ok"}
    assert not (tmp_path / "state").exists()


def test_each_meters_trouble_comes_with_its_remedy(tmp_path, mosquitto):
    def messages(n):
        return {
            "meters/kw/reading": {"power_w": 0.35},
            "meters/clock/reading": {"power_w": 350, "timestamp": time.time() + 600},
            "meters/slow/reading": {"power_w": 350, "timestamp": 1.7e9 + 300 * n},
            "meters/clamp/reading": {"power_w": -350},
            "meters/junk/reading": "{",
        }

    with publishing(mosquitto, messages, qos=0):
        lines = findings(write_settings(tmp_path, JSON, mosquitto))
    assert 'power_unit = "kW"' in one(lines, "FAIL meter kw")
    assert "10 minutes ahead" in one(lines, "FAIL meter clock")
    assert "every 300 s is too slow for appliances" in one(lines, "note meter slow")
    assert any("clamp" in line and "invert = true" in line for line in lines)
    assert "not valid JSON" in one(lines, "FAIL meter junk")
    assert "upgrade_outgoing_qos" in one(lines, "note broker")


def test_a_topic_that_matches_nothing_gets_the_topics_seen_and_settings_that_work(tmp_path, mosquitto):
    messages = {"tele/hall/SENSOR": {"ENERGY": {"Power": 300}}, "garden/soil": "12"}
    with publishing(mosquitto, lambda n: messages):
        *_, silence, topics = map(str, run_checks(write_settings(tmp_path, JSON, mosquitto), 1.5))
        assert silence.startswith("FAIL  topics    no reading on meters/+/reading")
        seen, _, suggestion = topics.partition("Each of these would read a meter:")
        assert "garden/soil, tele/hall/SENSOR" in seen
        lines = findings(write_settings(tmp_path, suggestion, mosquitto))
    assert "last 300 W" in one(lines, "ok meter hall")


def test_a_wrong_format_gets_the_message_and_the_format_that_reads_it(tmp_path, mosquitto):
    messages = {f"tele/plug{n}/SENSOR": {"ENERGY": {"Power": 9}} for n in range(9)} | {"zone/mains": "300"}
    with publishing(mosquitto, lambda n: messages):
        lines = findings(write_settings(tmp_path, '[[meters]]\ntopic = "zone/mains"', mosquitto))
    assert "zone/mains 300" in one(lines, "FAIL topics")
    assert 'a meter: [[meters]] format = "custom" topic = "zone/mains"' in one(lines, "note topics")


def test_ids_that_mix_devices_or_name_none_are_found(tmp_path, mosquitto):
    tables = '[[meters]]\nformat = "tasmota"\ntopic = "+/+"\nid = "home"\n[[meters]]\nid = "hoem"'
    topics = ["tele/hall/SENSOR", "stat/hall/STATUS8", "tele/plug/SENSOR"]
    with publishing(mosquitto, lambda n: {topic: {"ENERGY": {"Power": 300}} for topic in topics}):
        lines = findings(write_settings(tmp_path, tables, mosquitto))
    assert one(lines, "FAIL meter home: takes its power from several devices").count("/hall/") == 1
    assert "hoem" in one(lines, "note settings")


def test_a_slow_device_that_is_online_is_no_failure(tmp_path, mosquitto):
    with client_of(mosquitto) as client:
        confirm(client.publish("tele/hall/LWT", "Online", qos=1, retain=True))
    lines = findings(write_settings(tmp_path, '[[meters]]\nformat = "tasmota"', mosquitto))
    assert "TelePeriod 10" in one(lines, "note topics no reading")
    assert not [line for line in lines if line.startswith("FAIL")]


def test_victron_is_woken(tmp_path, mosquitto):
    with listening(mosquitto, "R/#") as heard:
        findings(write_settings(tmp_path, '[[meters]]\nformat = "victron"\nid = "ab12"', mosquitto), 0.2)
        assert wait_until(lambda: heard)[0].topic == "R/ab12/keepalive"


def test_the_agents_session_is_left_alone(tmp_path, mosquitto):
    config = write_settings(tmp_path, JSON, mosquitto)
    config.write_text(config.read_text() + 'client_id = "the-agent"\n')
    assert one(findings(config, 0), "ok broker")
    wait_until(lambda: "New client connected" in mosquitto.log_file.read_text())
    assert "the-agent" not in mosquitto.log_file.read_text()


def test_every_broken_part_is_named(tmp_path):
    (tmp_path / "state").touch()
    (tmp_path / "nilm.json").write_text("{")
    broken = f"""{JSON}
        [agent]
        model_dir = "."
        [mqtt]
        port = {free_port()}
        [influxdb]
        url = "http://127.0.0.1:{free_port()}"
    """
    done = wattlens("check", "--config", write_settings(tmp_path, broken), check=False)
    failed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert (done.returncode, failed) == (1, ["models", "state", "database", "broker"])


def test_bad_settings_are_named(tmp_path):
    [line] = findings(write_settings(tmp_path, f"{JSON}\npower_units = 1"))
    assert line.startswith("FAIL settings")
    assert "power_units" in line
