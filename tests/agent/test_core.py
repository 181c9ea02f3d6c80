"""Order, lateness, quiet, limits and memory."""

import msgspec
import numpy as np
import pytest

from edge_agent.core import Fleet, Quiet, Sample
from edge_agent.live import Live
from tests.agent.offline import (
    MINUTE_MS,
    START_MS,
    OfflineAgent,
    batch_results,
    samples,
    shipped_models,
    steady,
)
from wattlens.simulation import simulate


@pytest.fixture
def agent(tmp_path):
    return OfflineAgent(tmp_path)


def test_an_interval_is_final_20_minutes_after_its_end(agent):
    assert agent.feed(steady(0, 35)).minutes_known() == set()
    assert agent.feed(steady(35, 36)[:1]).minutes_known() == set(range(15))


@pytest.mark.parametrize("held_back_min", [1, 10, 25])
def test_readings_over_five_minutes_late_are_counted_and_change_nothing(tmp_path, held_back_min):
    before, late = steady(0, 30), steady(30, 30 + held_back_min, 5000)
    after = steady(30 + held_back_min, 120)
    without = OfflineAgent(tmp_path / "without").finish(before + after)
    agent = OfflineAgent(tmp_path / "with").finish(before + after[:-100] + late + after[-100:])
    assert agent.fleet.late == len(late)
    assert agent.read("power").records() == without.read("power").records()


def test_a_recording_sent_twice_is_stored_once(agent):
    readings = [*steady(0, 60), *steady(200, 260)]
    agent.finish(readings).finish(readings)
    assert agent.finals.written == 10


def test_only_the_slots_that_quiet_closed_can_differ_from_a_batch_run(agent):
    home = simulate(1, days=1)
    readings = samples(home.times_ms, home.mains_w)
    agent.finish(readings[:7270]).finish(readings[7270:])
    batch, power = batch_results(home.times_ms, home.mains_w), agent.read("power")
    assert agent.fleet.late == 7350 - 7270
    outside = (np.arange(14_400) < 7050) | (np.arange(14_400) >= 7350)
    for name in batch.keys() - {"time"}:
        assert (
            power.numbers(name)[np.isin(power.time_ms, home.times_ms[outside])].tolist()
            == batch[name][outside].tolist()
        )


def test_a_backlog_at_the_rate_limit_is_never_refused():
    fleet = Fleet(300, max_readings_per_s=10)
    readings = samples(range(START_MS, START_MS + 60 * MINUTE_MS, 100), 100)
    assert fleet.apply(readings, START_MS) == readings


@pytest.mark.parametrize("history_min", [0, 10])
def test_a_flood_is_thinned_and_its_neighbour_is_not(history_min):
    fleet = Fleet(300, max_readings_per_s=10)
    fleet.apply(steady(-history_min, 0, meter="noisy"), 0)
    flood = samples(range(START_MS, START_MS + MINUTE_MS), 100, "noisy")
    taken = fleet.apply([*flood, *steady(0, 1)], 0)
    assert taken[-10:] == steady(0, 1)
    assert fleet.over_limit == len(flood) + 10 - len(taken) > 56_000
    assert taken[-11].time_ms > flood[-1].time_ms - 200


def test_a_meters_state_does_not_grow():
    fleet, sizes = Fleet(shipped_models().nilm.past_slots, 10), []
    for day in range(30):
        readings = steady(day * 1440, day * 1440 + 700, period_s=60)
        fleet.apply(
            [*(Sample("home", each.time_ms, 1000, each.time_ms / 3.6e6) for each in readings), Quiet("home")],
            0,
        )
        sizes.append(len(msgspec.msgpack.encode(fleet.meters["home"])))
    assert sizes[-1] == sizes[20] < 15_000


class LiveBench:
    def __init__(self, per_s=10):
        self.fleet = Fleet(shipped_models().nilm.past_slots, 10)
        self.live = Live(self.fleet, per_s)

    def step(self, readings, now_s):
        now_ms = START_MS + round(now_s * 1000)
        self.fleet.apply(readings, now_ms)
        self.live.note(readings, now_s, now_ms)
        return self.live.estimate(shipped_models(), now_s, now_ms)


def test_the_first_reading_gets_a_live_value_at_once_with_its_own_time():
    (point,) = LiveBench().step([Sample("home", START_MS + 1234, 734.0)], 2)
    assert (point.time_ms, point.fields["mains_w"]) == (START_MS + 1234, 734)
    assert len(point.fields) == 7
    assert sum(point.fields.values()) == 2 * 734


def test_a_live_value_is_the_models_answer_for_the_history_so_far():
    home, bench, model = simulate(1, days=1), LiveBench(), shipped_models().nilm
    at = int(home.appliance_w["kettle"].argmax()) + 3
    (point,) = bench.step(samples(home.times_ms[: at + 1], home.mains_w[: at + 1]), at * 6)
    history_w = np.r_[np.full(model.past_slots + 150, np.nan), home.mains_w[: at + 1]][
        None, -model.past_slots - 150 :
    ]
    expected = model.live(
        history_w.astype(np.float32),
        home.times_ms[[at]] // 6000,
        [shipped_models().zone(bench.fleet.meters["home"].home)],
    )
    assert [point.fields[f"{name}_w"] for name in model.appliances] == expected.appliance_w.ravel().tolist()


def test_a_backlog_gets_one_live_value_when_it_ends():
    bench, old = LiveBench(), steady(-600, -100)
    points = [point for n in range(70) for point in bench.step(old[n * 100 : n * 100 + 100], n / 10)]
    assert [point.time_ms for point in points] == [old[-1].time_ms]


def test_live_values_go_on_after_the_clock_steps_back():
    bench = LiveBench()
    bench.fleet.apply(steady(-30, 60), 0)
    assert [point.fields["mains_w"] for point in bench.step([Sample("home", START_MS, 55.0)], 1)] == [55]


@pytest.mark.parametrize(("meters", "per_s", "expected"), [(30, 2, 2), (270, 1, 5)])
def test_live_values_keep_to_the_budget_or_else_the_floor_of_one_a_minute(meters, per_s, expected):
    bench, given = LiveBench(per_s), []
    for second in range(120):
        readings = [Sample(f"m{n}", START_MS + second * 1000, 100.0) for n in range(second % 6, meters, 6)]
        given += [(second, point.tags["meter"]) for point in bench.step(readings, second)]
    last_minute = [meter for second, meter in given if second >= 60]
    assert len(last_minute) == 60 * expected
    assert len(set(last_minute)) == meters
