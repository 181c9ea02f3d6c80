"""Fast meters: 35 honest days, then 5 changed ones."""

from datetime import date
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from onnx_models.theft.fleet import to_days
from onnx_models.theft.steps import SIZES_W, find_steps
from tests.theft.homes import shipped
from wattlens.simulation import simulate
from wattlens.tables.fleet import Fleet
from wattlens.tables.power import PowerSeries

A_DAY = 2880


@cache
def home(seed=1, days=40, **options):
    return simulate(seed, days=days, period_s=30, **options)


def verdict_with(later_w, days=40):
    before = home(days=days)
    power_w = np.rint(np.r_[before.mains_w[: 35 * A_DAY], later_w[35 * A_DAY :]]).astype(np.float32)
    energy_kwh = power_w.reshape(1, -1, 30).mean(2) / 4000
    fast = {"home": PowerSeries(before.times_ms, power_w)}
    fleet = Fleet(["home"], before.times_ms[::30], 900, energy_kwh, ZoneInfo("UTC"), fast=fast)
    return shipped().score(to_days(fleet))[0]


def test_a_step_is_counted_once_even_when_it_spans_two_readings():
    readings_w = np.repeat([100, 2100, 1100, 100, 110], [8, 8, 1, 6, 7]).astype(np.float32)
    _, bins = find_steps(readings_w.repeat(5)[None], np.float32([30]))
    np.testing.assert_allclose(SIZES_W[bins], [2000, 2000], rtol=0.025)


def test_a_slow_meter_has_no_steps():
    assert not len(find_steps(np.float32([[100, 2100]]).repeat(75, 1), np.float32([300]))[0])


@pytest.mark.parametrize("gain", [0.8, 0.5])
def test_under_reading_is_measured(gain):
    verdict = verdict_with(home().mains_w * gain)
    assert verdict.flagged
    assert verdict.gain == pytest.approx(gain, abs=0.02)
    assert verdict.since == date(2026, 2, 9)
    assert verdict.reason == f"appliance steps are {1 - verdict.gain:.0%} smaller than before 9 February"
    assert verdict.lost_kwh == pytest.approx(home().energy_kwh[35 * A_DAY :].sum() * (1 - gain), rel=0.12)


def test_months_of_under_reading_do_not_become_normal():
    verdict = verdict_with(home(days=120).mains_w * 0.8, days=120)
    assert (verdict.flagged, verdict.since) == (True, date(2026, 2, 9))


def test_under_reading_that_creeps_in_is_caught():
    gain = np.interp(np.arange(120 * A_DAY), [35 * A_DAY, 120 * A_DAY], [1, 0.75])
    assert verdict_with(home(days=120).mains_w * gain, days=120).flagged


HONEST = {
    "unchanged": lambda: home().mains_w,
    "voltage 5% lower": lambda: home().mains_w * 0.95**2,
    "voltage 5% higher": lambda: home().mains_w * 1.05**2,
    "new kettle": lambda: home().mains_w - 0.25 * home().appliance_w["kettle"],
    "new kettle and lower voltage": lambda: 0.94 * (home().mains_w - 0.2 * home().appliance_w["kettle"]),
    "new fridge": lambda: home().mains_w - 0.3 * home().appliance_w["fridge"],
    "holiday": lambda: home(away_days=range(35, 40)).mains_w,
    "new solar": lambda: home(solar_peak_w=5000).mains_w,
    "new tenant": lambda: home(seed=5).mains_w,
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_changes_are_not_flagged(name):
    verdict = verdict_with(HONEST[name]())
    assert verdict.score < 0.5
    assert not verdict.flagged
