import json

import pytest

from edge_agent.message_log import decode_lines, parse_option
from tests.cli import wattlens

ARRIVAL = "2026-05-04T12:00:02Z"


def line(topic, payload, **more):
    return json.dumps({"topic": topic, "payload": payload, "retained": False, "received_at": ARRIVAL} | more)


def decoded(lines, **settings):
    return list(map(json.loads, decode_lines((text.encode() for text in lines), settings)))


def test_each_line_gets_one_answer_and_a_bad_line_stops_nothing():
    sensor = '{"Time":"2026-05-04T13:00:00","ENERGY":{"Power":0.5}}'
    lines = [line("tele/a/SENSOR", sensor), "{oops", line("tele/a/LWT", "Online"), line("tele/a/SENSOR", "{")]
    options = "--format", "tasmota", "--timezone", "+01:00", "--set", "power_unit=kW"
    output = wattlens("decode", *options, input="\ufeff" + "\r\n".join(lines) + "\r\n\r\n").stdout
    first, *rest = map(json.loads, output.splitlines())
    assert first == {"power_w": 500, "timestamp": "2026-05-04T12:00:00Z", "energy_import_kwh": None}
    assert [list(answer) for answer in rest] == [["rejected"], ["ignored"], ["rejected"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--format", "tasmoto"], "use one of json"),
        (["--format", "json", "--timezone", "CEST"], "not a time zone"),
    ],
)
def test_a_bad_option_names_the_cause(options, cause):
    done = wattlens("decode", *options, input="", check=False)
    assert (done.returncode, done.stderr[:6]) == (1, "error:")
    assert cause in done.stderr


def test_without_a_zone_the_arrival_shows_the_offset():
    [answer] = decoded(
        [line("a/SENSOR", {"Time": "2026-05-04T17:45:00", "ENERGY": {"Power": 1}})], format="tasmota"
    )
    assert answer["timestamp"] == "2026-05-04T12:00:00Z"


def test_settings_on_a_line_keep_what_earlier_lines_taught():
    lines = [
        line("a/SENSOR", {"X": {"Total_in": 9}}),
        line("a/SENSOR", {"X": {"Total_in": 0, "kw": 2}}, settings={"power_path": "X.kw", "unit": "kW"}),
    ]
    assert decoded(lines, format="tasmota_sml")[1] == {
        "power_w": 2000,
        "timestamp": None,
        "energy_import_kwh": None,
    }


@pytest.mark.parametrize(
    ("name", "topic", "payload"),
    [
        ("zigbee2mqtt", "zigbee2mqtt/m/set", '{"power": 1}'),
        ("zigbee2mqtt", "zigbee2mqtt/bridge/devices", "[" * 20_000),
        ("amsleser", "ams/h/meter/type", "X100"),
        ("tasmota", "stat/a/POWER", "ON"),
        ("emonhub", "emon/tx/Vrms", "240"),
        ("glow", "glow/A/SENSOR/gasmeter", '{"gasmeter": {}}'),
        ("shelly_gen2", "pro/status/sys", "{}"),
        ("victron", "N/ab12/pvinverter/20/Ac/Power", '{"value": 900}'),
        ("esphome", "plug/switch/power/state", "ON"),
    ],
    ids=lambda text: text[:20],
)
def test_a_devices_other_topics_are_ignored(name, topic, payload):
    assert list(decoded([line(topic, payload)], format=name)[0]) == ["ignored"]


def test_an_option_is_toml_or_a_bare_word():
    assert dict(
        map(parse_option, ["channels=[0, 1]", "power_path=a.b", "invert=true", "time_path=2026-01-01"])
    ) == {
        "channels": [0, 1],
        "power_path": "a.b",
        "invert": True,
        "time_path": "2026-01-01",
    }
