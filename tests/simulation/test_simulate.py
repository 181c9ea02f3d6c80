import json
from datetime import UTC, datetime

import numpy as np
import pytest

from wattlens.simulation import APPLIANCES, START, simulate
from wattlens.simulation._pulses import pulses, sample


def test_a_pulse_is_sampled_at_instants_or_averaged():
    load = pulses([15, -5], [10, 7], [100, 40])
    assert sample(load, 4, 10, averaged=False).tolist() == [40, 0, 100, 0]
    assert sample(load, 4, 10, averaged=True).tolist() == [8, 50, 50, 0]


def test_a_seed_fixes_the_home():
    assert np.array_equal(simulate(3).mains_w, simulate(3).mains_w)
    assert not np.array_equal(simulate(3).mains_w, simulate(7).mains_w)


def test_every_appliance_runs_and_is_part_of_mains():
    home = simulate(1, days=7)
    assert tuple(home.appliance_kwh) == APPLIANCES
    assert min(home.appliance_kwh.values()) > 0.3
    assert min(power_w.min() for power_w in home.appliance_w.values()) == 0
    assert (home.mains_w - sum(home.appliance_w.values())).min() > 0


@pytest.mark.parametrize("period_s", [2, 8, 900, 3600])
def test_the_reading_period_does_not_change_the_home(period_s):
    usual, other = simulate(2, days=3), simulate(2, days=3, period_s=period_s)
    assert other.energy_kwh.sum() == pytest.approx(usual.energy_kwh.sum(), rel=0.01)
    assert set(np.diff(other.times_ms)) == {period_s * 1000}


def test_households_peak_at_their_own_hours():
    def peak_hour(household):
        return simulate(days=56, period_s=3600, household=household).mains_w.reshape(-1, 24).mean(0).argmax()

    assert peak_hour("night_storage") < 4
    assert 9 <= peak_hour("at_home") <= 15
    assert peak_hour("commuters") >= 18


def test_on_holiday_only_the_fridge_runs():
    home = simulate(1, days=4, away_days=[1, 2])
    ran = {name for name, power_w in home.appliance_w.items() if power_w.reshape(4, -1)[2].any()}
    assert ran == {"fridge"}


def test_under_reading_scales_mains_from_its_day():
    honest, tampered = simulate(days=2), simulate(days=2, under_reading=0.2, under_reading_from_day=1)
    ratio = tampered.energy_kwh.reshape(2, -1).sum(1) / honest.energy_kwh.reshape(2, -1).sum(1)
    assert ratio == pytest.approx([1, 0.8], abs=0.002)


def test_solar_exports_by_day_only():
    home = simulate(days=3, period_s=3600, solar_peak_w=4000, start=datetime(2025, 6, 1, tzinfo=UTC))
    hours = set(np.flatnonzero(home.mains_w < 0) % 24)
    assert 12 in hours
    assert hours <= set(range(4, 21))


def test_payloads_are_the_json_format():
    home = simulate(days=0.01)
    first = json.loads(next(home.payloads()))
    assert first == {"timestamp": START.timestamp() * 1000, "power_w": home.mains_w[0]}


def test_a_recording_is_cut_before_a_time():
    home = simulate(days=0.01)
    start = home.before(home.times_ms[10])
    assert {len(start.times_ms), len(start.mains_w), len(start.appliance_w["fridge"])} == {10}


def test_a_heat_pump_adds_to_mains_and_to_no_appliance():
    plain, heated = simulate(days=6), simulate(days=6, heat_pump_w=1000)
    assert heated.appliance_kwh == plain.appliance_kwh
    assert (heated.mains_w - plain.mains_w).mean() == pytest.approx(450, rel=0.1)
