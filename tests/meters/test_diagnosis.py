"""What the agent's log says about a meter."""

import pytest

from edge_agent.diagnosis import Diagnosis
from tests.meters.messages import NOW_MS, Feed

HOUR_MS = 3_600_000


def told(powers_w, period_s=15, lead_ms=0, start_ms=NOW_MS, backlog=False, meters=1, table='format = "json"'):
    feed = Feed(table)
    diagnosis, troubles = Diagnosis(feed.router), []
    for n, power_w in enumerate(powers_w):
        time_ms = start_ms + n * period_s * 1000
        arrival_ms = start_ms + 5 * HOUR_MS if backlog else time_ms
        for meter in range(meters):
            message = {"power_w": power_w, "timestamp": time_ms + lead_ms}
            troubles += diagnosis.observe(feed(f"meters/{meter}/reading", message, arrival_ms), arrival_ms)
    return list(map(str, troubles))


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        ({"powers_w": [0.35] * 1000}, 'look like kW; set power_unit = "kW"'),
        ({"powers_w": [350] * 9, "period_s": 300}, "every 300 s is too slow for appliances"),
        ({"powers_w": [-350] * 4, "start_ms": NOW_MS - 10 * HOUR_MS}, "invert = true"),
        ({"powers_w": [350] * 4, "lead_ms": 600_000}, "10 minutes ahead"),
        (
            {"powers_w": [350] * 4, "lead_ms": -2 * HOUR_MS},
            "120 minutes behind the gateway's; that looks like a time zone",
        ),
        ({"powers_w": [350] * 4, "lead_ms": -NOW_MS}, "arrival times are used"),
        ({"powers_w": [350] * 4, "table": 'format = "json"; power_unit = "kW"'}, 'set power_unit = "W"'),
    ],
)
def test_a_trouble_is_told_once_with_its_remedy(stream, words):
    [message] = told(**stream)
    assert words in message


@pytest.mark.parametrize(
    "stream",
    [
        {"powers_w": [350, 2400, 12, 300] * 9},
        {"powers_w": [-2000] * 9},
        {"powers_w": [8, 11] * 9},
        {"powers_w": [350] * 9, "backlog": True},
        {"powers_w": [350] * 9, "period_s": 60},
        {"powers_w": [350] * 9, "period_s": 600, "table": 'format = "json"; send_on_change = true'},
    ],
    ids=["ordinary", "solar at noon", "empty house", "backlog", "once a minute", "on change"],
)
def test_a_sound_meter_is_left_alone(stream):
    assert told(**stream) == []


def test_a_fleet_with_one_trouble_does_not_flood_the_log():
    messages = told([0.35] * 4, meters=100)
    assert len(messages) == 20
    assert "wattlens check" in messages[-1]


def test_a_shelly_with_three_separate_clamps_is_noticed():
    feed = Feed('format = "shelly_gen2"')
    [trouble] = Diagnosis(feed.router).observe(feed("pro/status/em1:2", {"act_power": 5}), NOW_MS)
    assert "set channels" in str(trouble)


def test_a_battery_that_holds_the_grid_near_zero_is_not_taken_for_kw():
    feed = Feed('format = "victron"')
    diagnosis = Diagnosis(feed.router)
    for at_ms in range(NOW_MS, NOW_MS + 20_000, 2000):
        assert diagnosis.observe(feed("N/ab/grid/30/Ac/Power", {"value": 3.4}, at_ms), at_ms) == ()
