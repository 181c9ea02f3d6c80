"""Topics, ids, a meter's own settings, and devices described in settings."""

import pytest
from pydantic import ValidationError

from edge_agent.decoding import Availability, Ignored, Rejected, router
from tests.meters.messages import NOW_MS, Feed, ms
from wattlens.errors import WattlensError


@pytest.mark.parametrize(
    "topic", ["tele/#", "tele/hall", "tele/hall/#", "tele/hall/SENSOR", "tele/{meter}/SENSOR"]
)
def test_a_topic_may_be_the_devices_own_or_any_below_it(topic):
    feed = Feed(f'format = "tasmota"; topic = "{topic}"')
    assert feed.values("tele/hall/SENSOR", {"ENERGY": {"Power": 5}}) == ("hall", 5, None)
    assert feed("tele/hall/LWT", "Offline").meters == ("hall",)


@pytest.mark.parametrize(
    ("table", "topic", "payload", "expected"),
    [
        ('topic = "home/mains"', "home/mains", {"power_w": 1}, ("home-mains", 1, None)),
        ('topic = "home/+"; id = "flat"', "home/x", {"power_w": 1}, ("flat", 1, None)),
        ('format = "json"; id = "flat"', "meters/flat/reading", {"power_w": 1}, ("flat", 1, None)),
        ('format = "json"; id = "flat"', "meters/other/reading", {"power_w": 1}, Ignored),
        (
            'format = "json"; power_unit = "kW"; invert = true',
            "meters/a/reading",
            {"power_w": 2},
            ("a", -2000, None),
        ),
        ('format = "shelly_gen1"; topic = "shellies/em/emeter/1/power"', None, "4", ("em", 4, None)),
        ('format = "emonhub"; topic = "emon/pi/power2"; id = "pi"', None, "4", ("pi", 4, None)),
        (
            'format = "emonhub"; topic = "emonhub/rx/5/values"; id = "pi"; channels = [1, 2]',
            None,
            "4,5,9",
            ("pi", 9, None),
        ),
        (
            'format = "emonhub"; topic = "emon/pi/use"; id = "pi"; quantity = "power"',
            None,
            "4",
            ("pi", 4, None),
        ),
        ('format = "esphome"; topic = "ct/sensor/clamp/state"; id = "a"', None, "4", ("a", 4, None)),
        (
            'format = "esphome"; topic = "{meter}/sensor/house_power/state"',
            "ct/sensor/house_power/state",
            "4",
            ("ct", 4, None),
        ),
        (
            'format = "ha_statestream"; topic = "ha/sensor/{meter}/state"',
            "ha/sensor/a_power/state",
            "4",
            ("a_power", 4, None),
        ),
        (
            'format = "tasmota"; channels = [1]',
            "tele/a/SENSOR",
            {"ENERGY": {"Power": [1, 2]}},
            ("a", 2, None),
        ),
        (
            'format = "tasmota"; total_is_import = false',
            "tele/a/SENSOR",
            {"ENERGY": {"Power": 1, "Total": 2}},
            ("a", 1, None),
        ),
        ('format = "shelly_gen1"; topic = "shellies/#"', "shellies/em/emeter/0/power", "4", ("em", 4, None)),
        ('format = "zigbee2mqtt"; topic = "z2m/#"', "z2m/m", {"power": 4}, ("m", 4, None)),
        ('format = "esphome"; topic = "ct/#"', "ct/sensor/power/state", "4", ("ct", 4, None)),
        ('format = "esphome"; topic = "house/watts"; id = "a"', None, "4", ("a", 4, None)),
        ('format = "tasmota"; topic = "x/{meter}/up"', "x/a/up", {"ENERGY": {"Power": 4}}, ("a", 4, None)),
        ('format = "custom"; topic = "x/{meter}"', "x/a", " 4.5\n", ("a", 4.5, None)),
        ('format = "custom"; topic = "x/{meter}"', "x/a", "4,5", Rejected),
        ('format = "custom"; topic = "x/{meter}"; power_path = 1', "x/a", "4,5", ("a", 5, None)),
        (
            'format = "custom"; topic = "x/{meter}"; power_path = ["1.7.0"]',
            "x/a",
            {"1.7.0": 3},
            ("a", 3, None),
        ),
    ],
)
def test_settings_say_where_the_values_are_and_whose(table, topic, payload, expected):
    topic = topic or table.split('topic = "')[1].split('"')[0]
    assert Feed(table).values(topic, payload) == expected


def test_behind_a_reversed_clamp_the_counter_is_not_taken_for_import():
    feed = Feed('format = "tasmota"; invert = true')
    assert feed.values("tele/a/SENSOR", {"ENERGY": {"Power": -5, "Total": 2}}) == ("a", 5, None)


def test_a_custom_device_has_phases_export_tariffs_units_and_a_time():
    feed = Feed(
        """format = "custom"; topic = "x/{meter}"; phases = ["in.0", "in.1"]; export_path = "out"
        power_unit = "kW"; tariffs = ["t.day", "t.night"]; energy_unit = "Wh"; time_path = "at"
        timezone = "Asia/Kolkata"; availability_topic = "up/{meter}" """
    )
    message = {"in": [0.1, 0.2], "out": 1, "t": {"day": 500, "night": 250}, "at": "2026-05-04 17:29:00"}
    assert feed.values("x/a", message) == ("a", -700, 0.75)
    assert feed("x/a", message).time_ms == ms("2026-05-04 11:59")
    assert feed.values("x/a", message | {"in": [0.1, None]}) == ("a", None, 0.75)
    assert feed("up/a", "0") == Availability(("a",), False, NOW_MS)


def test_a_custom_device_may_give_each_value_a_topic():
    feed = Feed(
        """format = "custom"; topic = "x/{meter}"; phases = [{topic = "l1"}, {topic = "l2", path = "w"}]
        energy_import_path = {topic = "kwh"}"""
    )
    assert feed.values("x/a/l1", "1") is Ignored
    assert feed.values("x/a/l2", {"w": 2}) == ("a", 3, None)
    assert feed.values("x/a/kwh", "9") == ("a", None, 9)


def test_one_meter_under_a_pattern_has_its_own_settings():
    feed = Feed(
        'format = "json"; timezone = "Europe/Paris"', 'id = "b"; power_unit = "kW"; appliances = ["kettle"]'
    )
    assert feed.router.settings_for("b").appliances == ("kettle",)
    assert [feed(f"meters/{meter}/reading", {"power_w": 2}).power_w for meter in "ab"] == [2, 2000]
    assert feed.router.settings_for("b").timezone == "Europe/Paris"
    assert feed.router.settings_for("a").appliances is None


def test_the_more_exact_topic_wins_and_is_subscribed_once():
    feed = Feed('format = "json"', 'topic = "meters/b/reading"; id = "barn"')
    assert feed.router.subscriptions == ["meters/+/reading"]
    assert feed("meters/b/reading", {"power_w": 2}).meter == "barn"


def test_two_entries_with_one_id_make_one_meter():
    feed = Feed(
        'format = "custom"; topic = "p"; id = "a"; timezone = "+01:00"',
        'format = "custom"; topic = "e"; id = "a"; quantity = "energy_import"',
    )
    assert [feed.values("e", "3"), feed.values("p", "2")] == [("a", None, 3), ("a", 2, None)]
    assert feed.router.settings_for("a").timezone == "+01:00"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("invert = true", "give a format or a topic"),
        ('format = "tasmoto"', "tasmota"),
        ('topic = "a/m{meter}"', "whole topic level"),
        ('topic = "#"', "whole topic level"),
        ('topic = "{meter}/{meter}"', "only once"),
        ('topic = "$share/g/a"', "divide meters by topic"),
        ('id = "a,b"', "a meter id is"),
        ('id = "a"; timezone = "Mars/Base"', "not a time zone"),
        ('format = "json"; location = ["north"]', "give its id"),
        ('format = "shelly_gen1"; channels = ["#"]', "a number or a letter"),
        ('format = "shelly_gen1"; channels = [0, "0"]', "twice"),
        ('format = "glow"; channels = [1]', "no channels"),
        ('format = "emonhub"; channels = [0, 1]', "start at 1"),
        ('format = "custom"', "needs a topic"),
        ('format = "json"; power_path = "a"; phases = ["b"]', "not both"),
    ],
)
def test_bad_settings_name_the_cause(table, cause):
    with pytest.raises(ValidationError, match=cause):
        Feed(table)


def test_entries_that_cannot_work_together_are_refused():
    with pytest.raises(WattlensError, match="name no meter"):
        Feed('id = "a"')
    with pytest.raises(WattlensError, match="a topic of its own"):
        Feed('format = "tasmota"', 'format = "tasmota_sml"')
    with pytest.raises(WattlensError, match="neither power nor a counter"):
        Feed('format = "custom"; topic = "a"; energy_import_path = "kwh"; total_is_import = false')


@pytest.mark.parametrize("meter", ["", "=1+1", "a,b", "a\\", 'a"', "a ", "a\n", "-a", "m" * 65, "m" * 300])
def test_an_unsafe_id_is_rejected(meter):
    assert Feed('format = "json"').values(f"meters/{meter}/reading", {"power_w": 1}) is Rejected


def test_memory_is_bounded_however_many_topics_come(monkeypatch):
    monkeypatch.setattr(router, "MAX_TOPICS", 10)
    asked = []
    feed = Feed('format = "json"', recall=asked.append)
    for meter in [*range(11), 0, 0]:
        assert feed(f"meters/{meter}/reading", {"power_w": 1}).meter == str(meter)
    assert asked.count("0") == 2


def test_a_forgotten_meter_starts_afresh():
    feed = Feed('format = "json"')
    feed("meters/a/reading", {"energy_import_kwh": 50})
    feed.router.forget("a")
    assert feed("meters/a/reading", {"energy_import_kwh": 1}).energy_kwh == 1
