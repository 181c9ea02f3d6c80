"""The shipped model on simulated homes, which are of another make than any that it was trained on."""

import math
import re
from datetime import date

import numpy as np
import pytest

from onnx_models.theft import Days
from tests.theft.homes import FIRST_DAY, flagged_share, hourly_kw, score, shipped

HOUR = np.arange(24)
ATTACKS = {
    "half": (lambda kw: kw / 2, r"the base load is \d\d% lower.* daily use is \d\d% lower"),
    "off at night": (lambda kw: kw * (HOUR >= 7), "reads zero for 7 h more a day"),
    "off in the evening": (lambda kw: kw * (HOUR < 17), "reads zero for 7 h more a day"),
    "level": (lambda kw: kw.mean(2, keepdims=True), "reads the same all day"),
    "stopped": (lambda kw: 0, "records no use at all"),
    "backwards": (lambda kw: -kw, "runs backwards"),
    "capped": (lambda kw: np.minimum(kw, np.quantile(kw, 0.6, (1, 2), keepdims=True)), "peaks are cut off"),
}


@pytest.mark.parametrize("name", ATTACKS)
def test_tampering_is_flagged_dated_and_explained(name):
    attack, reason = ATTACKS[name]
    kw = hourly_kw()
    kw[:, 42:] = attack(kw[:, 42:])
    flagged = [verdict for verdict in score(kw) if verdict.flagged]
    assert len(flagged) >= 10
    for verdict in flagged:
        assert re.search(reason, verdict.reason)
        assert abs((verdict.since - date(2026, 2, 16)).days) <= 1
        assert verdict.reason.endswith(f"before {verdict.since.day} February")


def test_the_lost_energy_is_estimated():
    kw = hourly_kw()
    kw[:, 42:] *= 0.4
    found_kwh = [verdict.lost_kwh for verdict in score(kw)]
    np.testing.assert_allclose(found_kwh, 1.5 * kw[:, 42:].sum((1, 2)), rtol=0.2)


def _set(where, value):
    kw = hourly_kw()
    kw[where] = value
    return kw


def _then(later):
    return np.concatenate([hourly_kw()[:, :42], later[:, 42:]], 1)


HONEST = {
    "unchanged": hourly_kw,
    "holiday": lambda: hourly_kw(away_days=range(42, 56)),
    "back from holiday": lambda: hourly_kw(away_days=range(30, 46)),
    "new solar": lambda: _then(hourly_kw(solar_peak_w=6000)),
    "new solar, export not metered": lambda: _then(hourly_kw(solar_peak_w=6000).clip(0)),
    "solar all along": lambda: hourly_kw(solar_peak_w=6000),
    "heating switched off": lambda: np.hstack([hourly_kw(heat_pump_w=1400)[:, :42], hourly_kw()[:, 42:]]),
    "voltage 4% lower": lambda: _then(hourly_kw() * 0.92),
    "clocks changed": lambda: _then(np.roll(hourly_kw(), 1, 2)),
    "power cut": lambda: _set(np.s_[:, 50:52], 0),
    "silent for days": lambda: _set(np.s_[:, 42:53], np.nan),
    "silent every evening": lambda: _set(np.s_[:, 42:, 16:23], np.nan),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_changes_are_not_flagged(name):
    assert flagged_share(HONEST[name]()) == 0


def test_theft_that_goes_on_stays_flagged_until_it_stops():
    kw = hourly_kw(6, 240)
    kw[:, 40:200] *= 0.4
    assert all(abs((verdict.since - date(2026, 2, 14)).days) <= 1 for verdict in score(kw[:, :200]))
    assert flagged_share(kw) == 0


def test_missing_days_change_no_score():
    kw = hourly_kw()
    kw[:6, 42:] /= 2
    week = np.full((12, 7, 24), np.nan)
    gappy = np.hstack([week, kw[:, :20], week, kw[:, 20:50], week, week, kw[:, 50:], week])
    assert [verdict.score for verdict in score(gappy)] == pytest.approx([v.score for v in score(kw)])


def test_twenty_eight_usable_days_are_enough_and_fewer_say_why():
    kw = hourly_kw(3)
    kw[:2, ::2] = kw[1, 1] = kw[2] = np.nan
    enough, short, empty = score(kw)
    assert 0 <= enough.score < 0.5
    assert (short.flagged, short.reason) == (False, "no score: 27 of the 28 usable days needed")
    assert math.isnan(short.score)
    assert "0 of the 28" in empty.reason


def test_a_meter_s_verdict_does_not_depend_on_the_others():
    kw = hourly_kw()
    kw[::2, 35:] *= 0.7
    alone = [score(home[None])[0].score for home in kw]
    assert alone == pytest.approx([verdict.score for verdict in score(kw)], rel=1e-3)


def test_the_false_alarm_rate_moves_the_threshold_and_not_the_score():
    kw = hourly_kw(1).repeat(30, 0)
    kw[:, 42:] *= np.linspace(0.5, 1, 30)[:, None, None]
    strict, usual, loose = (score(kw, false_alarm_rate=rate) for rate in (0.001, 0.01, 0.2))
    assert sum(v.flagged for v in strict) < sum(v.flagged for v in usual) < sum(v.flagged for v in loose)
    assert [v.score for v in strict] == [v.score for v in loose]
    assert all(verdict.flagged == (verdict.score >= 0.5) for verdict in usual)


def test_daily_totals_alone_rank_a_deep_fall_first():
    kwh = hourly_kw().sum(2)
    kwh[:6, 42:] *= 0.1
    scores = [verdict.score for verdict in shipped().score(Days(FIRST_DAY, kwh))]
    assert min(scores[:6]) > max(scores[6:])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level_kw", [0, 0.3, -2, 1e6])
def test_a_meter_that_never_changes_is_scored_and_not_flagged(level_kw):
    (verdict,) = score(np.full((1, 60, 24), level_kw))
    assert 0 <= verdict.score < 0.5
