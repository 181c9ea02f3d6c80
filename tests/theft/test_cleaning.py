import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from onnx_models.theft import Days
from onnx_models.theft.days import histories, usable_days
from onnx_models.theft.feeders import feeder_losses
from onnx_models.theft.library import whole_history
from onnx_models.theft.repair import interpolate, three_sigma
from onnx_models.theft.stats import correlation, mean, quantiles, spread

NAN = np.nan


def row(*values):
    return np.array([values], np.float32)


def test_newton_interpolation_recovers_a_cubic_across_short_gaps():
    cubic = row(*np.arange(12) ** 3)
    gappy = cubic.copy()
    gappy[0, [2, 7, 8]] = NAN
    np.testing.assert_allclose(interpolate(gappy), cubic, rtol=1e-5)


def test_interpolation_leaves_long_gaps_and_ends_and_never_overshoots():
    long_gap = row(NAN, 1, 2, NAN, NAN, NAN, 6, 7, NAN)
    np.testing.assert_array_equal(interpolate(long_gap), long_gap)
    assert interpolate(row(90, 1, NAN, 1, 90))[0, 2] == 1


def test_three_sigma_bounds():
    low, high = three_sigma(row(2, 4, 4, 4, NAN, 5, 5, 7, 9))  # mean 5, deviation 2
    assert (low.item(), high.item()) == (-1, 11)


@given(arrays(np.float32, (2, 9), elements=st.sampled_from([NAN, -3.0, 0.0, 0.5, 7.0, 40.0])))
def test_statistics_agree_with_numpy(values):
    values[:, 0] = 1
    np.testing.assert_allclose(mean(values), np.nanmean(values, 1), atol=1e-4)
    np.testing.assert_allclose(spread(values), np.nanstd(values, 1), atol=1e-4)
    expected = np.nanquantile(values, [0, 0.3, 1], 1, method="nearest")
    np.testing.assert_array_equal(quantiles(values, 0, 0.3, 1), expected)
    assert (np.abs(correlation(values, values[::-1])) <= 1.0001).all()


def test_the_library_counts_an_outlier_before_it_repairs_it():
    kwh = np.full((1, 100), 24, np.float32)
    kwh[0, 50] = 2424
    features = whole_history(kwh)
    assert features["outliers_above"] == pytest.approx(0.01)
    assert np.exp(features["mean"]) == pytest.approx(1.31, abs=0.01)  # 2 kW without the repair


def test_the_library_sees_a_halving_by_month_and_by_year():
    week = np.float32([20, 22, 30, 22, 20, 40, 44])
    features = whole_history(np.hstack([np.tile(week, 52), np.tile(week / 2, 52)])[None])
    assert features["month_on_month_least"] == pytest.approx(np.log(0.5), abs=0.01)
    assert features["year_on_year_mean"] == pytest.approx(np.log(0.5), abs=0.01)
    assert features["week_likeness"] == pytest.approx(1, abs=0.01)


def test_a_day_needs_sixteen_hours_and_its_gap_takes_the_home_s_past():
    kw = np.tile(np.arange(24, dtype=np.float32), (1, 30, 1))
    kw[0, 10, 4:12] = kw[0, 20, 4:13] = NAN
    days = Days.of_hours(0, kw)
    assert usable_days(days) == [29]
    np.testing.assert_array_equal(next(histories(days)).hourly_kw[0, 1:], np.tile(np.arange(24), (29, 1)))


def feeder(meters, days=9):
    """Each meter draws 1 kW, and the feeder carries that, 5% of losses and 2 kW that nobody meters."""
    kw = np.ones((1 + meters, days, 24), np.float32)
    kw[0] = (meters + 2) / 0.95
    return kw


def test_a_feeder_s_loss_is_what_meters_and_cables_do_not_explain():
    day = feeder_losses(Days.of_hours(0, feeder(3)), 0.05)[-1]
    assert (day["coverage"], day["metered_kwh"]) == (1, 72)
    assert day["unexplained_kwh"] == pytest.approx(48)


def test_a_silent_meter_is_never_a_loss():
    small, large = feeder(3), feeder(40)
    small[1, -1, :12] = small[1, -2] = large[1, -1] = NAN
    *_, silent, half = feeder_losses(Days.of_hours(0, small), 0.05)
    assert silent["coverage"] == 0
    assert np.isnan(silent["unexplained_kwh"])
    assert (half["coverage"], half["unexplained_kwh"]) == (0.5, pytest.approx(24))
    day = feeder_losses(Days.of_hours(0, large), 0.05)[-1]
    assert (day["silent_meters"], day["unexplained_kwh"]) == (1, pytest.approx(48, abs=0.01))
