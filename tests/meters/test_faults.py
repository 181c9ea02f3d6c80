"""Counters, clocks and values that go wrong in the field."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from edge_agent.decoding import Reading, Rejected
from tests.meters.messages import NOW_MS, Feed, ms

TOPIC = "meters/a/reading"
HOUR_MS = 3_600_000


def used_kwh(counters_kwh, step_ms=10_000, recall=None):
    """The energy that the agent takes from a run of counter values."""
    feed, start_ms = Feed('format = "json"', recall=recall), NOW_MS - step_ms * len(counters_kwh)
    events = [
        feed(TOPIC, {"energy_import_kwh": kwh, "timestamp": start_ms + n * step_ms})
        for n, kwh in enumerate(counters_kwh)
    ]
    readings = [event for event in events if type(event) is Reading]
    return sum(b.energy_kwh - a.energy_kwh for a, b in pairwise(readings) if not b.counter_reset)


@pytest.mark.parametrize(
    ("counters_kwh", "expected_kwh"),
    [
        ([5000, 0, 5000, 5001], 1),
        ([5000, 0, 0, 0, 0, 0, 5001], 1),
        ([5000, 0, 1, 2, 3], 1),
        ([5000, 99_999, 5001], 1),
        ([5000, 4999.5, 5001], 1),
        ([5000, 0, 7, 99_999, 5001], 1),
        ([0, 5000, 5001, 5002, 5003], 1),
        ([5000, 8000, 8001, 8002, 8003], 1),
        ([5000, 0, 1, 2, 5000, 5001, 5002, 5003], 1),
    ],
)
def test_a_counter_that_glitches_resets_or_is_swapped_makes_no_spike(counters_kwh, expected_kwh):
    assert used_kwh(counters_kwh) == expected_kwh


def test_a_counter_that_never_leaves_zero_cannot_bridge_a_gap():
    feed = Feed('format = "json"')
    message = {"power_w": 400, "energy_import_kwh": 0}
    assert [feed(TOPIC, message, NOW_MS + n * HOUR_MS).energy_kwh for n in range(3)] == [0, None, None]


def test_a_feeders_fast_counter_is_followed():
    assert used_kwh([500 * n + 1 for n in range(10)], step_ms=900_000) == 500 * 6


def test_a_glitch_straight_after_a_restart_is_still_held_back():
    feed = Feed('format = "json"', recall=lambda meter: (NOW_MS - 10_000, 5000.0))
    assert feed.values(TOPIC, {"power_w": 1, "energy_import_kwh": 0}) == ("a", 1, None)
    assert feed.values(TOPIC, {"power_w": 1, "energy_import_kwh": 5000.1}) == ("a", 1, 5000.1)


def test_messages_delivered_again_are_no_reset():
    feed = Feed('format = "json"', recall=lambda meter: (NOW_MS, 5000.0))
    for n in range(-5, 2):
        reading = feed(TOPIC, {"energy_import_kwh": 5000 + n, "timestamp": NOW_MS + n * 6000})
        assert (reading.energy_kwh, reading.counter_reset) == (5000 + n, False)


@pytest.mark.parametrize("value", ["NaN", "null", '"unavailable"', "1e999", "true", "{}", "[]", "1e30"])
def test_a_missing_value_is_never_zero_and_spoils_only_itself(value):
    feed = Feed('format = "json"')
    assert feed.values(TOPIC, f'{{"power_w": {value}}}') is Rejected
    assert feed.values(TOPIC, f'{{"power_w": {value}, "energy_import_kwh": 3}}') == ("a", None, 3)
    assert feed.values(TOPIC, '{"power_w": 0}') == ("a", 0, None)


@pytest.mark.parametrize(
    "time",
    [
        "2026-05-04T11:59:00Z",
        "2026-05-04T13:59:00+02:00",
        "2026-05-04 12:59:00",
        1777895940,
        1777895940000,
        "1777895940",
    ],
)
def test_every_way_to_write_a_time_gives_the_same(time):
    reading = Feed('format = "json"', zone="Europe/London")(TOPIC, {"power_w": 1, "timestamp": time})
    assert reading == Reading("a", ms("2026-05-04 11:59"), 1)


def wall_clock(time_ms, zone):
    return datetime.fromtimestamp(time_ms / 1000, ZoneInfo(zone)).replace(tzinfo=None).isoformat()


@pytest.mark.parametrize("lag_ms", [1000, HOUR_MS, 400 * 24 * HOUR_MS])
@pytest.mark.parametrize(("midnight", "hours"), [("2026-03-28 23:00", 23), ("2026-10-24 22:00", 25)])
def test_local_times_cross_both_clock_changes_live_or_late(midnight, hours, lag_ms):
    feed = Feed('format = "json"', zone="Europe/Berlin")
    times_ms = range(ms(midnight), ms(midnight) + hours * HOUR_MS, 300_000)
    sent = [{"power_w": 1, "timestamp": wall_clock(time_ms, "Europe/Berlin")} for time_ms in times_ms]
    assert len({message["timestamp"][:10] for message in sent}) == 1
    assert [feed(TOPIC, m, t + lag_ms).time_ms for m, t in zip(sent, times_ms, strict=True)] == list(times_ms)


def test_an_hourly_meter_gives_both_of_the_repeated_hours():
    feed = Feed('format = "json"', zone="Europe/Berlin")
    for time_ms in range(ms("2026-10-24 23:00"), ms("2026-10-25 03:00"), HOUR_MS):
        message = {"power_w": 1, "timestamp": wall_clock(time_ms, "Europe/Berlin")}
        assert feed(TOPIC, message, time_ms + 900).time_ms == time_ms


@pytest.mark.parametrize("device_zone", ["home", "Etc/GMT-1"])
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/London", "2026-01-10 12:00"),
        ("Europe/Berlin", "2026-07-10 12:00"),
        ("America/Denver", "2026-07-10 12:00"),
    ],
)
@pytest.mark.parametrize("away_minutes", [0, 10, 45, 150])
def test_tasmota_is_read_rightly_on_its_factory_zone_or_the_homes(zone, start, device_zone, away_minutes):
    """Live at first, then through the backlog that follows a restart, then live again."""

    def read(feed, time_ms, arrival_ms):
        wall = wall_clock(time_ms, zone if device_zone == "home" else device_zone)
        return feed("tele/a/SENSOR", {"Time": wall, "ENERGY": {"Power": 1}}, arrival_ms).time_ms

    first_ms = ms(start)
    assert read(Feed('format = "tasmota"', zone=zone), first_ms, first_ms + 500) == first_ms
    feed = Feed('format = "tasmota"', zone=zone, recall=lambda meter: (first_ms, None))
    back_ms = first_ms + away_minutes * 60_000
    times_ms = list(range(first_ms + 60_000, first_ms + 4 * HOUR_MS, 60_000))
    assert [read(feed, time_ms, max(time_ms, back_ms) + 500) for time_ms in times_ms] == times_ms


@pytest.mark.parametrize(
    "time", ["2099-01-01T00:00:00Z", "1970-01-01T00:03:00", 12, -5, "soon", "2026-05-04"]
)
def test_a_live_reading_with_an_impossible_time_takes_its_arrival(time):
    feed = Feed('format = "json"')
    assert feed(TOPIC, {"power_w": 1, "timestamp": time}) == Reading("a", NOW_MS, 1, None, False, False, True)
    assert feed(TOPIC, {"power_w": 1, "timestamp": NOW_MS + 6000}, NOW_MS + 6000).stamped


def test_in_a_backlog_an_impossible_time_does_not_jump_the_meter_to_now():
    feed = Feed('format = "json"')
    feed(TOPIC, {"power_w": 1, "timestamp": "2013-05-01T00:00:00Z"})
    assert feed.values(TOPIC, {"power_w": 1, "timestamp": "2099-01-01T00:00:00Z"}) is Rejected
    assert feed(TOPIC, {"power_w": 1, "timestamp": "2013-05-01T00:00:12Z"}).stamped


def test_a_new_meter_whose_clock_was_never_set_is_read_at_once():
    feed = Feed('format = "json"', recall=lambda meter: None)
    assert feed(TOPIC, {"power_w": 1, "timestamp": "1970-04-02T17:41:09"}).time_ms == NOW_MS


def test_after_an_outage_a_clock_that_stays_wrong_is_given_up_within_a_minute():
    feed = Feed('format = "json"', recall=lambda meter: (NOW_MS - HOUR_MS, None))
    kinds = [type(feed(TOPIC, {"power_w": 1, "timestamp": 0}, NOW_MS + s * 1000)) for s in (0, 30, 60)]
    assert kinds == [Rejected, Rejected, Reading]


def test_a_gateway_that_boots_in_1970_trusts_the_devices_clock():
    feed = Feed('format = "json"')
    assert feed(TOPIC, {"power_w": 1, "timestamp": NOW_MS}, at_ms=40_000).time_ms == NOW_MS
    assert feed.values(TOPIC, {"power_w": 1}, at_ms=41_000) is Rejected
    assert feed.values(TOPIC, {"power_w": 1, "timestamp": "2099-01-01T00:00:00Z"}, at_ms=42_000) is Rejected
    assert feed(TOPIC, {"power_w": 1}, NOW_MS + 6000).time_ms == NOW_MS + 6000


@pytest.mark.parametrize("step_ms", [HOUR_MS, -HOUR_MS, -3 * HOUR_MS])
def test_a_step_of_the_gateways_clock_leaves_the_devices_times_alone(step_ms):
    feed = Feed('format = "json"')
    for n in range(3000):
        time_ms = NOW_MS + n * 6000
        arrival_ms = time_ms - 2000 + (step_ms if n > 2 else 0)
        assert feed(TOPIC, {"power_w": 1, "timestamp": time_ms}, arrival_ms).time_ms == time_ms
