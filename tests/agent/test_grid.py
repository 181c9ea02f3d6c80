import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.core import Fleet, Quiet
from tests.agent.offline import START_MS, samples
from wattlens.grid import INTERVAL_SLOTS, SLOT_MS, Trace, to_grid


def slots_of(seconds, power_w):
    """Known slots, by their number from the start."""
    stretches = to_grid(START_MS + np.array(seconds) * 1000, power_w)
    return {
        (time_ms - START_MS) // SLOT_MS: w
        for stretch in stretches
        for time_ms, w in zip(stretch.times_ms.tolist(), stretch.mains_w.tolist(), strict=True)
        if w == w
    }


def test_a_slot_takes_the_mean_of_its_readings_and_the_next_holds_the_last():
    assert slots_of([0, 2, 4, 6, 7, 18], [100, 200, 600, 10, 30, 5]) == {0: 300, 1: 20, 2: 30, 3: 5}


def test_a_fast_meters_reading_is_held_for_three_minutes():
    assert list(slots_of([0, 6, 12, 3600], [1, 1, 1, 2])) == [*range(32), 600]


def test_a_slow_meters_reading_is_held_for_two_and_a_half_periods():
    assert list(slots_of([0, 300, 600, 6000], [1, 1, 1, 2])) == [*range(225), *range(1000, 1050)]


@pytest.mark.parametrize("period_s", [1, 6, 30, 60, 300, 900])
def test_a_day_is_14400_slots(period_s):
    seconds = np.arange(0, 86_400, period_s)
    (stretch,) = to_grid(START_MS + seconds * 1000, np.ones(len(seconds)))
    assert stretch.mains_w.tolist() == [1] * 14_400
    assert set(stretch.gets_appliances) == {period_s <= 60}


def test_phases_that_come_one_by_one_do_not_hide_a_slow_period():
    times_ms = (START_MS + np.arange(20)[:, None] * 300_000 + [0, 5, 9]).ravel()
    (stretch,) = to_grid(times_ms, np.ones(60))
    assert not np.isnan(stretch.mains_w).any()
    assert set(stretch.period_s) == {300}


def test_missing_values_are_skipped_and_zero_is_kept():
    assert slots_of([0, 6, 12, 18, 24], [7, 7, np.nan, np.inf, 0]) == {0: 7, 1: 7, 2: 7, 3: 7, 4: 0}
    assert to_grid([START_MS], [np.nan]) == to_grid([], []) == []


def test_on_change_holds_until_a_missing_value():
    trace = Trace(np.array([0, 3600, 7200, 9000]) * 1000, np.float32([1, 2, np.nan, 3]), on_change=True)
    np.testing.assert_array_equal(trace.mains_w(0, 1501), np.repeat([1, 2, np.nan, 3], [600, 600, 300, 1]))


def test_a_gap_of_decades_takes_no_memory():
    tracemalloc.start()
    stretches = to_grid([946_684_800_000, 4_000_000_000_000], [1, 2])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [len(stretch.mains_w) for stretch in stretches] == [30, 600]
    assert peak_bytes < 100_000


@st.composite
def recordings(draw):
    """Stretches of different periods, with jitter, and gaps of every kind between them."""
    random, gaps_s = np.random.default_rng(draw(st.integers(0, 2**32))), []
    periods_s = st.sampled_from([1, 6, 8, 30, 60, 170, 290, 300, 900])
    pauses_s = st.sampled_from([1, 179, 181, 299, 301, 1000, 1900, 50_000, 3_000_000])
    for period_s, count, pause_s in draw(
        st.lists(st.tuples(periods_s, st.integers(1, 150), pauses_s), min_size=1, max_size=4)
    ):
        gaps_s += [pause_s, *period_s * random.uniform(0.9, 1.1, count)]
    times_ms = START_MS + (np.cumsum(gaps_s) * 1000).astype(np.int64)
    return times_ms, random.uniform(-500, 5000, len(times_ms)).astype(np.float32), random


@given(recordings())
def test_order_and_repeats_do_not_matter(recording):
    times_ms, power_w, random = recording
    mixed = random.permutation(np.r_[np.arange(len(times_ms)), random.integers(len(times_ms), size=20)])
    for clean, messy in zip(
        to_grid(times_ms, power_w), to_grid(times_ms[mixed], power_w[mixed]), strict=True
    ):
        assert clean.first_slot == messy.first_slot
        np.testing.assert_array_equal(clean.mains_w, messy.mains_w)


@settings(max_examples=150)
@given(recordings())
def test_the_agent_gives_the_batch_slots_though_readings_come_twice_and_out_of_order(recording):
    times_ms, power_w, random = recording
    rows = np.r_[np.arange(len(times_ms)), random.integers(len(times_ms), size=20)]
    rows = rows[np.argsort(times_ms[rows] + random.uniform(0, 300_000, len(rows)))]
    fleet = Fleet(past_slots=300, max_readings_per_s=10)
    fleet.apply([*samples(times_ms[rows], power_w[rows]), Quiet("home")], 0)

    live = {
        window.interval * INTERVAL_SLOTS + n: (w, window.period_s)
        for window in fleet.windows
        for n, w in enumerate(np.frombuffer(window.blocks[-2], np.float32).tolist())
        if w == w
    }
    batch = {
        stretch.first_slot + n: (w, period_s)
        for stretch in to_grid(times_ms, power_w)
        for n, (w, period_s) in enumerate(
            zip(stretch.mains_w.tolist(), stretch.period_s.tolist(), strict=True)
        )
        if w == w
    }
    if batch[max(batch)][1] > 1800:  # quiet leaves so slow a meter's last interval open
        batch = {slot: batch[slot] for slot in batch if slot < (max(batch) + 1) // 150 * 150}
    assert fleet.late == 0
    assert live == batch
