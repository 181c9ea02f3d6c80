"""Each family, selected by one line of settings."""

import pytest
from paho.mqtt.client import topic_matches_sub

from edge_agent.decoding import Availability, Ignored, Rejected
from tests.meters.messages import NOW_MS, Feed

# format, messages in order, what the last one gives
CASES = [
    ("json", [("meters/a/reading", {"power_w": 0, "energy_import_kwh": "7.5"})], ("a", 0, 7.5)),
    ("json", [("meters/a/reading", {"watts": 5})], Rejected),
    ("tasmota", [("tele/hall/SENSOR", {"ENERGY": {"Power": [100, -30], "Total": [1, 2]}})], ("hall", 70, 3)),
    ("tasmota", [("stat/hall/STATUS10", {"StatusSNS": {"ENERGY": {"Power": 5}}})], ("hall", 5, None)),
    ("tasmota", [("tele/hall/SENSOR", '{"ENERGY":{"Power":nan,"Total":2}}')], ("hall", None, 2)),
    ("tasmota", [("hall/tele/SENSOR", {"ENERGY": {"Power": 5}})], ("hall", 5, None)),
    ("tasmota", [("tele/sdm/SENSOR", {"ENERGY": {"Total": 9, "ImportActive": 7}})], ("sdm", None, 7)),
    ("tasmota", [("tele/hall/SENSOR", "42")], Rejected),
    ("tasmota", [("tele/shed/SENSOR", {"DS18B20": {"Temperature": 9}})], Ignored),
    ("tasmota_sml", [("tele/ir/SENSOR", {"MT681": {"Power_cur": -80, "Total_in": 9}})], ("ir", -80, 9)),
    ("tasmota_sml", [("tele/ir/SENSOR", {"SML": {"Power_curr": 0, "Total_in": 9}})], ("ir", 0, 9)),
    ("tasmota_sml", [("tele/ir/SENSOR", {"SML": {"Power_curr": 0, "Total_in": 0}})], Rejected),
    ("tasmota_sml", [("tele/ir/SENSOR", {"SM": {"16_7_0": 7e6, "E_in": 9}})], ("ir", None, 9)),
    ("tasmota_sml", [("tele/ir/SENSOR", {"AS1440": {"power_in": 0, "power_out": 40}})], ("ir", -40, None)),
    ("tasmota_sml", [("tele/ir/SENSOR", {"E320": {"Power_in": 1.27, "Total_in": 9}})], ("ir", None, 9)),
    ("shelly_gen1", [(f"shellies/flat/emeter/{n}/power", "5") for n in (0, 1, 0)], ("flat", 5, None)),
    ("shelly_gen1", [("shellies/flat/emeter/1/power", "5")], Ignored),
    ("shelly_gen1", [(f"shellies/barn/emeter/{n}/power", "5") for n in (0, 1, 2, 0)], ("barn", 15, None)),
    ("shelly_gen1", [("shellies/shellyem-1/emeter/0/power", "1_0")], Rejected),
    ("shelly_gen1", [("shellies/shellyem-1/emeter/0/total", "1500")], ("shellyem-1", None, 1.5)),
    ("shelly_gen1", [("shellies/shellyem-1/emeter/1/power", "9")], Ignored),
    (
        "shelly_gen1",
        [(f"shellies/shellyem3-1/emeter/{n}/power", w) for n, w in enumerate(["1.1", "2.2", "-0.3"])],
        ("shellyem3-1", 3, None),
    ),
    ("shelly_gen2", [("pro/status/em:0", {"total_act_power": 812.5})], ("pro", 812.5, None)),
    ("shelly_gen2", [("pro/events/rpc", {"params": {"em:0": {"a_voltage": 230}}})], Ignored),
    (
        "shelly_gen2",
        [("pro/events/rpc", {"params": {"em1:0": {"act_power": 4}, "em1data:0": {"total_act_energy": 20}}})],
        ("pro", 4, 0.02),
    ),
    ("shelly_gen2", [("pro/status/em:0", {f"{phase}_act_power": 2 for phase in "abc"})], ("pro", 6, None)),
    ("shelly_gen2", [("pro/events/rpc", {"params": {"em:0": {"a_act_power": 230}}})], Ignored),
    ("shelly_gen2", [("pro/status/wifi", "connected")], Ignored),
    ("zigbee2mqtt", [("zigbee2mqtt/Zähler 1", {"power": 3, "power_a": 1, "energy": 8})], ("Zähler 1", 3, 8)),
    ("zigbee2mqtt", [("zigbee2mqtt/m", {"power_a": 1, "power_b": 2, "power_c": 4})], ("m", 7, None)),
    (
        "zigbee2mqtt",
        [("zigbee2mqtt/m", {"power_a": 60, "power_b": 9, "energy_flow_a": "producing", "energy_a": 2})],
        ("m", -60, 2),
    ),
    ("zigbee2mqtt", [("zigbee2mqtt/m", {"power_a": 60, "energy_flow_a": None})], Rejected),
    ("zigbee2mqtt", [("zigbee2mqtt/m", {"power": 1, "power_phase_b": 2, "total_power": 3})], ("m", 3, None)),
    ("zigbee2mqtt", [("zigbee2mqtt/Bob's lamp", {"brightness": 3})], Ignored),
    ("zigbee2mqtt", [("zigbee2mqtt/Bob's meter", {"power": 3})], Rejected),
    ("esphome", [("ct/sensor/mains_power/state", "301")], ("ct-mains", 301, None)),
    ("esphome", [("ct/sensor/mains_total_energy/state", "12")], ("ct-mains", None, 12)),
    ("esphome", [("ct/sensor/mains_power_factor/state", "0.9")], Ignored),
    ("esphome", [("ct/sensor/uptime/state", "88")], Ignored),
    (
        "esphome",
        [("p1/sensor/power_delivered/state", "0"), ("p1/sensor/power_returned/state", "1.25")],
        ("p1", -1250, None),
    ),
    (
        "esphome",
        [(f"p1/sensor/energy_delivered_tariff{n}/state", kwh) for n, kwh in [(2, "5"), (1, "6")]],
        ("p1", None, 11),
    ),
    (
        "ha_statestream",
        [("ha/sensor/grid/unit_of_measurement", '"kW"'), ("ha/sensor/grid/state", "0.4")],
        ("grid", 400, None),
    ),
    (
        "ha_statestream",
        [("ha/sensor/grid_energy/unit_of_measurement", '"Wh"'), ("ha/sensor/grid_energy/state", "400")],
        ("grid", None, 0.4),
    ),
    (
        "ha_statestream",
        [("ha/sensor/hall/unit_of_measurement", '"°C"'), ("ha/sensor/hall/state", "19")],
        Ignored,
    ),
    (
        "ha_statestream",
        [("ha/sensor/power_use/unit_of_measurement", '"kWh"'), ("ha/sensor/power_use/state", "4")],
        ("use", None, 4),
    ),
    ("ha_statestream", [("ha/sensor/grid_import_power/state", w) for w in ("500", "0")], ("grid", 0, None)),
    (
        "ha_statestream",
        [("ha/sensor/p1_power_consumption/state", "0"), ("ha/sensor/p1_power_production/state", "70")],
        ("p1", -70, None),
    ),
    (
        "ha_statestream",
        [
            (f"ha/sensor/p1_energy_consumption_tarif_{n}/{topic}", payload)
            for n, topic, payload in [
                (2, "state", "4000"),
                (2, "unit_of_measurement", '"Wh"'),
                (1, "unit_of_measurement", '"Wh"'),
                (1, "state", "500"),
            ]
        ],
        ("p1", None, 4.5),
    ),
    ("ha_statestream", [("ha/sensor/wattlens_home_kettle_power/state", "2000")], Ignored),
    (
        "dsmr_reader",
        [("dsmr/json", {"electricity_currently_delivered": "0", "electricity_currently_returned": "0.2"})],
        ("dsmr", -200, None),
    ),
    ("dsmr_reader", [("dsmr/reading/electricity_currently_delivered", "0.3")], ("dsmr", 300, None)),
    ("dsmr_reader", [("dsmr/reading/electricity_currently_delivered", "0.0")], Ignored),
    ("dsmr_reader", [("dsmr/reading/electricity_delivered_1", "40")], Ignored),
    ("emonhub", [("emon/pi/power1", "77")], ("pi", 77, None)),
    ("emonhub", [("emon/tx", {"P1": 5, "P2": 6, "E1": 3000})], ("tx", 5, 3)),
    (
        "glow",
        [("glow/AB/SENSOR/electricitymeter", {"electricitymeter": {"power": {"value": 90, "units": "W"}}})],
        ("AB", 90, None),
    ),
    (
        "glow",
        [("glow/AB/SENSOR/electricitymeter", {"electricitymeter": {"power": {"value": -8388.608}}})],
        Rejected,
    ),
    (
        "amsleser",
        [("ams/h", {"data": {"P": 0, "PO": 900}}), ("ams/h", {"data": {"P": 0}})],
        ("h", -900, None),
    ),
    ("amsleser", [("ams/h", {"data": {"P": 0, "PO": 900}}), ("ams/h", {"data": {"P": 40}})], ("h", 40, None)),
    ("amsleser", [("ams/h", {"P": 0})], ("h", 0, None)),
    ("amsleser", [("ams/h/meter/import/active", "0"), ("ams/h/meter/export/active", "55")], ("h", -55, None)),
    ("amsleser", [("ams/h/power", {"P": 31}), ("ams/h/energy", {"tPI": 8})], ("h", None, 8)),
    ("victron", [("N/ab12/grid/40/Ac/Power", {"value": -7})], ("ab12", -7, None)),
    ("victron", [("N/ab12/grid/40/Ac/Power", {})], Rejected),
    ("victron", [("N/ab12/grid/40/Ac/Power", "")], Ignored),
]


@pytest.mark.parametrize(("name", "messages", "expected"), CASES)
def test_one_line_reads_a_family(name, messages, expected):
    feed = Feed(f'format = "{name}"')
    for topic, payload in messages:
        assert sum(topic_matches_sub(wanted, topic) for wanted in feed.router.subscriptions) == 1
        result = feed.values(topic, payload)
    assert result == expected


@pytest.mark.parametrize(
    ("name", "topic", "payload", "meter"),
    [
        ("tasmota", "tele/hall/LWT", "Offline", "hall"),
        ("tasmota", "hall/tele/LWT", "Offline", "hall"),
        ("shelly_gen1", "shellies/em/online", "false", "em"),
        ("shelly_gen2", "pro/online", "false", "pro"),
        ("zigbee2mqtt", "zigbee2mqtt/m/availability", {"state": "offline"}, "m"),
        ("amsleser", "ams/h/status", "offline", "h"),
        ("esphome", "p1/status", "offline", "p1"),
    ],
)
def test_a_last_will_takes_the_meter_offline(name, topic, payload, meter):
    assert Feed(f'format = "{name}"')(topic, payload) == Availability((meter,), False, NOW_MS)


def test_a_hub_going_offline_takes_its_sensors_with_it():
    feed = Feed('format = "ha_statestream"')
    feed("ha/sensor/grid_power/state", "5")
    feed("ha/sensor/shed_power/state", "5")
    assert feed.router.online == {"grid", "shed"}
    assert feed("homeassistant/status", "offline").meters == ("grid", "shed")
    assert not feed.router.online
    assert feed.router.settings_for("grid").send_on_change


def test_a_retained_online_counts_for_sensors_that_speak_later():
    feed = Feed('format = "esphome"')
    feed("ct/status", "online", retained=True)
    feed("ct/sensor/mains_power/state", "5")
    feed("other/sensor/mains_power/state", "5")
    assert {"ct-mains", "other-mains"} & feed.router.online == {"ct-mains"}


def test_the_phases_of_one_burst_share_a_time():
    feed = Feed('format = "shelly_gen1"')
    events = [
        feed(f"shellies/shellyem3-1/emeter/{n}/power", watts, NOW_MS + start_ms + 20 * n)
        for start_ms, watts in [(0, "1"), (30_000, "100")]
        for n in range(3)
    ]
    assert {event.time_ms - NOW_MS: event.power_w for event in events[2:]} == {40: 3, 30_000: 300}


def test_unavailable_ends_the_hold_but_junk_does_not():
    feed = Feed('format = "ha_statestream"')
    assert feed("ha/sensor/grid_power/state", "unavailable").gap
    assert not feed("ha/sensor/grid_power/state", "12 apples").gap
    assert not feed("ha/sensor/grid_energy/state", "unavailable").gap


def test_a_phase_that_stopped_is_not_summed_for_ever():
    feed = Feed('format = "shelly_gen1"; channels = [0, 1]')
    feed("shellies/em/emeter/1/power", "5")
    assert feed.values("shellies/em/emeter/0/power", "1", NOW_MS + 30_000) == ("em", 6, None)
    assert feed.values("shellies/em/emeter/0/power", "1", NOW_MS + 3_600_000) is Ignored


def test_a_retained_phase_is_not_summed():
    feed = Feed('format = "shelly_gen1"; channels = [0, 1]')
    feed("shellies/em/emeter/1/power", "5", retained=True)
    assert feed.values("shellies/em/emeter/0/power", "1") is Ignored


def test_after_a_restart_a_queued_value_waits_for_its_unit():
    feed = Feed('format = "ha_statestream"', recall=lambda meter: (NOW_MS - 5000, None))
    assert feed.values("ha/sensor/grid_power/state", "0.4") is Ignored
    feed("ha/sensor/grid_power/unit_of_measurement", '"kW"')
    assert feed.values("ha/sensor/grid_power/state", "0.5") == ("grid", 500, None)


def test_victron_gets_a_keepalive_once_its_portal_is_known_and_within_every_minute():
    feed = Feed('format = "victron"')
    assert feed.router.due_keepalives(0) == []
    feed("N/ab12/system/0/Serial", {"value": "ab12"}, retained=True)
    sent_s = [now_s for now_s in range(1, 100) if feed.router.due_keepalives(now_s) == ["R/ab12/keepalive"]]
    assert sent_s == [1, 26, 51, 76]
    assert Feed('format = "victron"; id = "cd34"').router.due_keepalives(0) == ["R/cd34/keepalive"]
