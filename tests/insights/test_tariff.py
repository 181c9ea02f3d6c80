from datetime import time
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pydantic import ValidationError

from wattlens.settings.tariff import TariffSettings

FRIDAY_S = 1_783_036_800  # 3 July 2026, 00:00 UTC


def tariff(*periods):
    return TariffSettings(price_per_kwh=0.3, periods=[{"price_per_kwh": 0.1, **period} for period in periods])


def cheap_hours(priced, zone="UTC"):
    return np.flatnonzero(priced.prices(FRIDAY_S + np.arange(72) * 3600, ZoneInfo(zone)) == 0.1).tolist()


def test_a_period_runs_past_midnight_from_the_day_that_it_starts():
    assert cheap_hours(tariff({"start": "23:00", "end": "02:00", "days": ["fri"]})) == [23, 24, 25]


def test_periods_follow_the_local_clock():
    assert cheap_hours(tariff({"start": "03:00", "end": "04:00"}), "Europe/London") == [2, 26, 50]


def test_a_whole_day_can_be_cheap():
    assert cheap_hours(tariff({"start": "00:00", "end": "24:00", "days": ["sun"]})) == list(range(48, 72))


@pytest.mark.parametrize("start", ["7:00", "07:00", "07:00:00", time(7)])
def test_a_clock_time_is_read_as_people_write_it(start):
    assert cheap_hours(tariff({"start": start, "end": "8:00", "days": ["fri"]})) == [7]


@pytest.mark.parametrize("start", [7, 7.3, "7", "25:00", "07:00Z", "7pm"])
def test_what_is_no_local_clock_time_is_refused(start):
    with pytest.raises(ValidationError, match="a local clock time"):
        tariff({"start": start, "end": "08:00"})


def test_no_price_is_unknown_and_not_free():
    assert np.isnan(TariffSettings().prices(np.array([FRIDAY_S]), ZoneInfo("UTC"))).all()


def test_unclear_tariffs_are_refused():
    with pytest.raises(ValidationError, match="overlap"):
        tariff({"start": "22:00", "end": "06:00"}, {"start": "05:30", "end": "07:00"})
    with pytest.raises(ValidationError, match="price_per_kwh is needed"):
        TariffSettings(periods=[{"start": "00:00", "end": "06:00", "price_per_kwh": 0.1}])


@pytest.mark.parametrize(("currency", "text"), [("£", "£1,200"), ("CHF", "1,200 CHF"), ("", "1,200")])
def test_money_is_written_as_people_do(currency, text):
    assert TariffSettings(currency=currency).format_money(1200.4) == text
