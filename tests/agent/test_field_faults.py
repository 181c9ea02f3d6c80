"""Faults that users of similar products report, from the core's side. The decoder's is in tests/meters."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edge_agent.core import Offline, Quiet, Sample
from edge_agent.core.cycles import Cycles
from onnx_models.nilm import Appliance
from tests.agent.offline import (
    HOUR_MS,
    MINUTE_MS,
    START_MS,
    OfflineAgent,
    batch_results,
    samples,
    shipped_models,
    steady,
)
from wattlens.simulation import simulate

APPLIANCES = shipped_models().nilm.appliances


@pytest.fixture(scope="module")
def day():
    return simulate(1, days=1)


@pytest.fixture
def agent(tmp_path):
    return OfflineAgent(tmp_path)


def counter(minutes, values_kwh, resets=()):
    return [
        Sample("home", START_MS + minute * MINUTE_MS, None, kwh, minute in resets)
        for minute, kwh in zip(minutes, values_kwh, strict=True)
    ]


@pytest.mark.parametrize("history_min", [2, 17, 40, 400])
@pytest.mark.parametrize("clean", [False, True])
def test_jitter_and_a_restart_need_no_new_warm_up(tmp_path, day, history_min, clean):
    times_ms = day.times_ms[:6000] + np.random.default_rng(0).integers(-2500, 2500, 6000)
    readings = samples(times_ms, day.mains_w[:6000])
    first = OfflineAgent(tmp_path).feed(readings[: history_min * 10])
    if clean:
        first.ledger.checkpoint_all()
    second = OfflineAgent(tmp_path).finish(readings[history_min * 10 :])
    second.assert_power_is(batch_results(times_ms, day.mains_w[:6000]))


def test_solar_export_is_counted_apart_and_no_appliance_is_negative(agent):
    home = simulate(2, days=1, solar_peak_w=6000, start=datetime(2026, 6, 1, tzinfo=ZoneInfo("UTC")))
    assert home.mains_w.min() < -2000
    power = agent.finish(samples(home.times_ms, home.mains_w)).read("power")
    assert min(power.numbers(f"{name}_w").min() for name in APPLIANCES) == 0
    assert (power.numbers("other_w")[home.mains_w >= 0] >= 0).all()
    assert agent.total("mains_kwh") == pytest.approx(home.mains_w.clip(min=0).sum() / 600_000, rel=1e-5)
    assert agent.total("export_kwh") == pytest.approx(-home.mains_w.clip(max=0).sum() / 600_000, rel=1e-5)


def test_a_kill_at_midday_with_messages_delivered_again_changes_nothing(tmp_path, day):
    readings = samples(day.times_ms, day.mains_w)
    unbroken = OfflineAgent(tmp_path / "unbroken").finish(readings)
    first = OfflineAgent(tmp_path / "broken").feed(readings[:3000])
    first.ledger.checkpoint_all()
    first.feed(readings[3000:7200])
    second = OfflineAgent(tmp_path / "broken").finish(readings[6000:])
    assert len(unbroken.read("cycle")) > 5
    for measurement in ("power", "energy", "cycle"):
        assert second.read(measurement).records() == unbroken.read(measurement).records()
    assert sum(len(each.meters) for each in first.intervals + second.intervals) == 96


@pytest.mark.parametrize("flagged", [(), (60,)])
def test_a_counter_that_resets_gives_no_spike(agent, flagged):
    agent.finish(counter([0, 15, 30, 45, 60, 75], [5000, 5001, 5002, 5003, 0.5, 1.5], flagged))
    assert agent.read("energy").numbers("mains_kwh").tolist() == [1, 1, 1, 1]


def test_a_swapped_meters_higher_counter_gives_no_spike(agent):
    assert agent.finish(counter([0, 15, 30, 45], [10, 11, 9000, 9001], resets=[30])).total("mains_kwh") == 2


@pytest.mark.parametrize("period_min", [1, 5, 60, 1440])
def test_a_counter_alone_gives_energy(agent, period_min):
    minutes = range(0, 2881, period_min)
    energy = agent.finish(counter(minutes, [100 + minute / 60 for minute in minutes])).read("energy")
    assert energy.numbers("mains_kwh") == pytest.approx([0.25] * 192)
    assert set(energy.numbers("coverage")) == {1}
    assert "fridge_kwh" not in energy.columns
    assert len(agent.read("power")) == 0


def test_an_hourly_counter_loses_nothing_by_going_quiet_between_readings(agent):
    for reading in counter(range(7, 600, 60), range(10)):
        agent.finish([reading])
    assert agent.total("mains_kwh") == pytest.approx(9 - 7 / 60)


def test_a_counter_bridges_a_gap_in_power(agent):
    readings = [*steady(0, 70), *steady(200, 300)]
    used_kwh = [
        (each.time_ms - START_MS) / HOUR_MS + (each.time_ms > START_MS + 2 * HOUR_MS) * 5 for each in readings
    ]
    agent.finish(
        [Sample("home", each.time_ms, 1000, kwh) for each, kwh in zip(readings, used_kwh, strict=True)]
    )
    assert agent.total("mains_kwh") == pytest.approx(5 + 5, abs=1e-3)
    assert set(agent.read("energy").numbers("coverage")) == {1}
    assert agent.minutes_known() == {*range(73), *range(200, 300)}


def test_thirty_silent_days_are_a_gap_even_with_a_counter(agent):
    readings = [*steady(0, 60), *steady(30 * 1440, 30 * 1440 + 60)]
    agent.finish([Sample("home", each.time_ms, 1000, each.time_ms / HOUR_MS) for each in readings])
    assert agent.finals.written == 9
    assert agent.total("mains_kwh") == pytest.approx(2.05, abs=0.01)


def test_appliances_and_other_sum_to_the_mains(agent, day):
    power = agent.finish(samples(day.times_ms, day.mains_w * 0.8)).read("power")
    parts_w = np.array([power.numbers(f"{name}_w") for name in (*APPLIANCES, "other")])
    assert parts_w.min() >= 0
    assert parts_w[:-1].max() > 500
    np.testing.assert_allclose(parts_w.sum(axis=0), power.numbers("mains_w"), atol=0.01)


def test_the_same_value_for_hours_is_a_steady_load(agent):
    assert agent.finish(steady(0, 180)).total("mains_kwh") == pytest.approx(3)


def test_send_on_change_is_held_while_online_and_no_longer(tmp_path):
    agent = OfflineAgent(tmp_path, on_change=True)
    agent.feed(steady(0, 1), START_MS + MINUTE_MS)
    for hour in (1, 2, 3):
        agent.feed([Quiet("home", online=True)], START_MS + hour * HOUR_MS)
    assert agent.minutes_known() == set(range(150))
    agent.feed([Offline("home", START_MS + 200 * MINUTE_MS)])
    agent.finish(steady(400, 420))
    assert agent.minutes_known() == {*range(200), *range(400, 420)}
    assert not np.isnan(agent.read("power").numbers("fridge_w")).any()


def test_send_on_change_is_held_for_a_day_at_most(tmp_path):
    agent = OfflineAgent(tmp_path, on_change=True).feed(steady(0, 1), START_MS)
    for hour in range(1, 25):
        assert not agent.fleet.meters["home"].quiet
        agent.feed([Quiet("home", online=True)], START_MS + hour * HOUR_MS)
    assert agent.fleet.meters["home"].quiet
    assert agent.total("mains_kwh") == pytest.approx(24, abs=0.02)


def test_send_on_change_with_no_word_of_being_online_is_held_until_quiet(tmp_path):
    agent = OfflineAgent(tmp_path, on_change=True).feed(steady(0, 1), START_MS + MINUTE_MS)
    agent.feed([Quiet("home")], START_MS + HOUR_MS).finish(steady(400, 420))
    assert agent.minutes_known() == {*range(60), *range(400, 420)}


def test_a_300_s_meter_gets_energy_but_no_appliances(agent):
    energy = agent.finish(steady(0, 1440, period_s=300)).read("energy")
    assert energy.numbers("mains_kwh") == pytest.approx([0.25] * 96)
    assert "fridge_kwh" not in energy.columns
    assert "fridge_w" not in agent.read("power").columns


def test_only_the_appliances_that_a_home_has_are_reported(tmp_path, day):
    agent = OfflineAgent(tmp_path, appliances=("fridge",)).finish(samples(day.times_ms, day.mains_w))
    assert set(agent.read("power").columns) == {"meter", "mains_w", "fridge_w", "other_w"}
    assert set(agent.read("cycle").texts("appliance")) == {"fridge"}


def test_a_meters_own_zone_reaches_the_model(tmp_path, day):
    agent = OfflineAgent(tmp_path, timezone="Asia/Tokyo").finish(samples(day.times_ms, day.mains_w))
    agent.assert_power_is(batch_results(day.times_ms, day.mains_w, ZoneInfo("Asia/Tokyo")))


def wash_cycles(*phases):
    """Feed phases of (minutes, watts) to the tracker, with None for a gap."""
    power_w = np.concatenate(
        [np.full(minutes * 10, np.nan if w is None else w, np.float32) for minutes, w in phases]
    )
    washer, cycles = {"washer": Appliance(on_w=20, pause_s=600, shortest_s=900)}, Cycles()
    return [
        (
            point.time_ms // MINUTE_MS - 15,
            point.fields["duration_s"] / 60,
            round(point.fields["energy_kwh"], 3),
        )
        for n, block_w in enumerate(power_w.reshape(-1, 1, 150), 1)
        if not np.isnan(block_w).all()
        for point in cycles.add("home", n * 150, washer, block_w > 20, block_w)
    ]


def test_a_wash_with_a_long_pause_is_one_cycle():
    assert wash_cycles((20, 0), (20, 1500), (10, 0), (30, 200), (40, 0)) == [(20, 60, 0.6)]
    assert wash_cycles((20, 0), (20, 1500), (11, 0), (30, 200), (39, 0)) == [(20, 20, 0.5), (51, 30, 0.1)]


def test_a_short_run_is_no_cycle():
    assert wash_cycles((20, 0), (14, 1500), (26, 0)) == []


@pytest.mark.parametrize("gap_min", [12, 42])
def test_a_gap_in_the_middle_of_a_cycle_does_not_finish_it(gap_min):
    assert wash_cycles((20, 0), (20, 1500), (gap_min, None), (20, 200), (33, 0)) == []


@pytest.mark.parametrize(("month", "date", "hours"), [(3, 29, 23), (10, 25, 25)])
def test_days_with_a_clock_change_add_up(tmp_path, month, date, hours):
    first_ms, end_ms = (
        int(datetime(2026, month, date + n, tzinfo=ZoneInfo("Europe/London")).timestamp() * 1000)
        for n in (0, 1)
    )
    agent = OfflineAgent(tmp_path, timezone="Europe/London").finish(
        samples(range(first_ms, end_ms, 30_000), 1000)
    )
    assert agent.total("mains_kwh") == pytest.approx(hours)


@pytest.mark.parametrize("at", [0, 1, 700])
@pytest.mark.parametrize("ahead_min", [200, 6_000_000])
@pytest.mark.parametrize("count", [1, 20])
def test_future_dated_readings_do_not_block_the_good_ones(agent, at, ahead_min, count):
    good = steady(0, 120)
    agent.finish([*good[:at], *steady(ahead_min, ahead_min + 2, 9999)[:count], *good[at:]])
    assert agent.minutes_known() == set(range(120))
    assert agent.total("mains_kwh") == pytest.approx(2)


def test_a_clock_that_steps_an_hour_on_leaves_a_gap(agent):
    assert agent.finish([*steady(0, 60), *steady(120, 180)]).minutes_known() == {*range(63), *range(120, 180)}


def test_a_clock_that_steps_an_hour_back_overwrites_nothing_and_then_carries_on(agent):
    power = agent.finish([*steady(0, 120, 500), *steady(60, 240, 900)]).read("power")
    assert (
        power.numbers("mains_w").tolist()
        == [500] * 1145 + power.numbers("mains_w")[1145:1200].tolist() + [900] * 1200
    )


def test_a_clock_that_was_a_year_ahead_for_an_hour_is_followed_back(agent):
    year_min = 365 * 1440
    agent.finish([*steady(0, 57), *steady(year_min, year_min + 60), *steady(120, 240)])
    assert agent.minutes_known() == {*range(60), *range(120, 240), *range(year_min, year_min + 60)}
