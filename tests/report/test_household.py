from datetime import UTC, datetime

import numpy as np
import pytest

from tests.report.filling import (
    DAY_MS,
    HOUR_SLOTS,
    PRICED,
    START_MS,
    cycle,
    energy,
    fill_town,
    hours,
    intervals,
    plain_home,
    refresh,
)
from tests.report.reading import Page, by_label
from wattlens.report import household_page
from wattlens.results import Point
from wattlens.settings import Settings


def read(store, settings=PRICED, meter="home", **options):
    return Page(household_page(store, settings, meter, **options))


def test_energy_and_money_add_up(store):
    store.add_intervals(plain_home(days=7))
    page = read(store)
    assert "Your home used 64.4 kWh, costing £16.10 Meter home, 5 January to 11 January 2026" in page.text
    assert "Fridge 16.8 kWh £4.20 Kettle 14.0 kWh £3.50 Everything else 33.6 kWh £8.40" in page.text
    assert page.figures.pop("A year at this rate") in ("£839", "£840")  # 365 days at £2.30 are £839.50
    assert page.figures == {"A day": "9.2 kWh", "Always on": "300 W", "Time measured": "100%"}
    assert by_label(page.charts["daily"][0]["parts"], "daily_kwh")["Kettle"] == pytest.approx([2] * 7)


def test_each_appliance_pays_the_price_of_its_own_hours_in_its_meters_zone(store):
    store.add_intervals(plain_home())  # the kettle runs from 08:00 in Zurich
    dear = {"start": "08:00", "end": "09:00", "price_per_kwh": 1}
    settings = Settings(
        meters=[{"id": "home", "timezone": "Europe/Zurich"}],
        tariff={"currency": "CHF", "price_per_kwh": 0.1, "periods": [dear]},
    )
    assert "Fridge 2.4 kWh 0.33 CHF Kettle 2.0 kWh 2.00 CHF" in read(store, settings).text


def test_without_a_tariff_there_are_shares_and_no_money(store):
    store.add_intervals(plain_home())
    store.write([cycle("home", "kettle", 7, 3600, 2)])
    text = read(store, Settings()).text
    assert "Fridge 2.4 kWh 26% Kettle 2.0 kWh 22% Everything else 4.8 kWh 52%" in text
    assert "nan" not in text
    assert "set price_per_kwh" in text


def test_what_ran_on_solar_costs_nothing_and_export_is_drawn_below_the_axis(store):
    mains_w = hours(*[400] * 10, *[-500] * 4, *[400] * 10)
    store.add_intervals(intervals("home", mains_w, {"dishwasher": hours(*[0] * 11, 1000, *[0] * 12)}))
    page = read(store)
    assert "Your home bought 8.0 kWh, costing £2.00" in page.text
    assert "Dishwasher 1.0 kWh £0.00 Everything else 8.0 kWh £2.00" in page.text
    assert "1.0 kWh ran on home generation" in page.text
    assert (page.figures["Exported"], page.figures["Earned by export"]) == ("2.0 kWh", "£0.20")
    assert page.figures["Always on"] == "400 W"
    exported = page.charts["day"][0][0]["parts"][0]
    assert (exported["label"], exported["sign"], max(exported["watts"])) == ("Exported", -1, 500)


def test_a_gap_is_marked_and_lowers_no_average(store):
    mains_w = hours(*[500] * 24, days=2)
    mains_w[6 * HOUR_SLOTS + 10 : 18 * HOUR_SLOTS + 10] = np.nan
    store.add_intervals(intervals("home", mains_w))
    page = read(store)
    assert page.figures == {"A day": "12.0 kWh", "Always on": "500 W", "Time measured": "75%"}
    assert page.charts["daily"][0]["partial"] == [True, False]
    assert [day["gaps"] for day in page.charts["day"][0]] == [[[3610, 10_810]], []]


def test_the_first_hours_are_not_stretched_to_a_day_or_a_year(store):
    store.add_intervals(intervals("home", hours(3000, 3000), start_ms=START_MS + DAY_MS // 2))
    assert read(store).figures == {"Time measured": "100%"}


@pytest.mark.parametrize("power_w", [0, np.nan, -300])
def test_a_meter_that_has_taken_nothing_still_gets_a_page(store, power_w):
    store.add_intervals(intervals("home", hours(*[power_w] * 24), {"kettle": hours(*[0] * 24)}))
    text = read(store).text
    assert " 0 kWh, costing £0.00" in text
    assert "nan" not in text


def test_a_counter_alone_gives_days_and_says_why_there_are_no_appliances(store):
    store.write(energy("home", [12, None, 24]))
    page = read(store)
    assert "No appliances are shown" in page.text
    assert page.charts["daily"][0]["parts"][0]["daily_kwh"] == [12, None, 24]
    assert [day["parts"][0]["watts"] for day in page.charts["day"][0]] == [[500] * 96, [1000] * 96]


def test_a_slow_meters_first_reading_does_not_make_it_a_fast_one(store):
    store.add_intervals(intervals("home", [200] * 30 + [np.nan] * 120, {"kettle": [0] * 150}))
    store.write(energy("home", [None, 12]))
    text = read(store).text
    assert "No appliances are shown" in text
    assert "Kettle" not in text


def test_energy_stands_in_where_power_has_expired(store):
    store.add_intervals(plain_home())
    store.connection.execute("DELETE FROM power WHERE start_s < ?", (START_MS // 1000 + 12 * 3600,))
    (day,) = read(store).charts["day"][0]
    watts = by_label(day["parts"], "watts")
    assert (day["gaps"], day["step_s"]) == ([], 6)
    assert watts["Kettle"] == hours(*[0] * 7, 2000, *[0] * 16).tolist()
    assert set(watts["Everything else"]) == {200}


@pytest.mark.parametrize(
    ("midnight", "length_h", "zone"), [("2025-03-30T00", 23, "GMT"), ("2025-10-25T23", 25, "BST")]
)
def test_the_day_that_the_clocks_change_is_whole_and_says_so(store, midnight, length_h, zone):
    start_ms = int(datetime.fromisoformat(midnight).replace(tzinfo=UTC).timestamp() * 1000)
    store.add_intervals(intervals("home", hours(*[1000] * length_h), start_ms=start_ms))
    page = read(store, Settings(timezone="Europe/London"))
    (day,) = page.charts["day"][0]
    assert page.charts["daily"][0]["parts"][0]["daily_kwh"] == [length_h]
    assert (len(day["parts"][0]["watts"]), day["gaps"]) == (length_h * HOUR_SLOTS, [])
    assert day["note"].endswith(f"{zone}.")


def test_days_picks_the_newest(store):
    store.write(energy("home", range(1, 31)))
    assert "used 462 kWh" in read(store).text
    assert "used 59.0 kWh, costing £14.75 Meter home, 2 February to 3 February" in read(store, days=2).text


def test_a_typical_run_and_when_each_began(store):
    store.add_intervals(plain_home())
    runs = [(7, 120, 0.1), (9, 180, 0.1), (20.5, 600, 0.4)]
    store.write([*(cycle("home", "kettle", *run) for run in runs), cycle("home", "fridge", 1, 4000, 0.1)])
    page = read(store)
    assert "Fridge 1 1 h 07 0.10 £0.03 Kettle 3 3 min 0.20 £0.05" in page.text
    (kettle,) = page.charts["runs"][0]
    assert [run["hour"] for run in kettle["recent"]] == [7, 9, 20.5]


def test_advice_comes_in_rank_order_from_the_last_finished_refresh(store):
    store.add_intervals(plain_home())
    assert "No recommendations yet" in read(store).text
    more = [
        Point(
            "recommendation",
            START_MS,
            {"meter": "home", "rank": rank},
            {"title": title, "reason": "."} | saving,
        )
        for rank, title, saving in [("10", "Tenth", {}), ("2", "Second", {"saving_kwh_per_year": 184})]
    ]
    store.write([*more, *refresh(["home"]), *refresh(["home"], START_MS + 1, "Unfinished")[:-1]])
    text = read(store).text
    assert "Read more £101 a year Second . 180 kWh a year Tenth" in text
    assert "Unfinished" not in text


def test_nothing_of_theft_or_other_homes_changes_a_byte_of_the_page(store):
    fill_town(store)
    among_others = household_page(store, PRICED, "home")
    for meter in ("home next door", "home feeder"):
        assert store.forget(meter)
    store.connection.execute("DELETE FROM points WHERE measurement IN ('theft', 'segment_profile', 'offer')")
    assert household_page(store, PRICED, "home") == among_others
    ours = among_others[: among_others.index("<script>")] + among_others[among_others.rindex("<script>") :]
    assert not [word for word in ("theft", "tamper", "flag", "score", "segment") if word in ours.lower()]
