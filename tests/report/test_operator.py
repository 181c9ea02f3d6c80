import math

import pytest

from tests.report.filling import DAY_MS, PRICED, START_MS, energy, feeder, fill_town, plain_home, verdict
from tests.report.reading import Page
from wattlens.report import _usage, operator_page
from wattlens.settings import Settings

ON_A_FEEDER = Settings(feeders=[{"meter": "lane", "supplies": ["a", "b"]}])


def read(store, settings=PRICED, **options):
    return Page(operator_page(store, settings, **options))


def test_an_empty_store_says_what_to_do(store):
    text = read(store).text
    assert "No results yet" in text
    assert "wattlens check" in text


def test_a_lone_meter_gets_its_home_in_full(store):
    store.add_intervals(plain_home())
    page = read(store)
    assert "1 meter took 9.2 kWh" in page.text
    assert page.figures["Always on"] == "300 W"
    assert set(page.charts) == {"daily", "day"}
    assert "No meter has a score yet" in page.text


def test_a_fleet_gets_every_section(store):
    fill_town(store)
    page = read(store)
    assert "2 meters took 56.4 kWh, costing £14.10" in page.text
    assert "By appliance, in 1 home with fast readings" in page.text
    assert "Another 38.0 kWh came from readings too far apart" in page.text
    assert "1 flagged of 2 meters scored" in page.text
    assert "Segment 1: 2 homes, 50% in Swap the fridge" in page.text
    assert page.charts["curve"] == [[100 + 20 * hour for hour in range(24)]]
    assert "2 adopters 1 Swap the fridge 2 homes" in page.text
    assert "Swap the fridge 2 808 £202" in page.text
    assert "One home: home The meter" in page.text


def test_a_feeders_own_meter_is_not_counted_with_its_homes(store):
    store.write([*energy("a", [10]), *energy("b", [20]), *energy("lane", [33])])
    page = read(store, ON_A_FEEDER)
    assert "2 meters took 30.0 kWh" in page.text
    assert "One home" not in page.text


def test_a_lead_shows_its_evidence_and_a_gap_is_none(store):
    store.write(energy("a", [12, 12, None, 12, 6, 6]))
    store.write(energy("a", [6], START_MS + 6 * DAY_MS)[:48])
    store.write([verdict("a", 5, 0.4), verdict("a", 6, 0.9, "steps are smaller", "2026-01-09", gain=0.5)])
    store.write([feeder("lane", day, 50, 6) for day in (5, 6)])
    page = read(store, ON_A_FEEDER)
    assert (
        "a Flagged steps are smaller Score 0.90 Likely start 9 Jan 2026 Estimated loss 36.0 kWh "
        "Appliance steps, of usual 50% Unexplained on lane 12%"
    ) in page.text
    assert "lane 100 88.0 12.0 (12%)" in page.text
    assert page.charts["scores"][0]["daily_kwh"] == [12, 12, None, 12, 6, 6, None]
    assert page.charts["scores"][0]["scores"] == [*[None] * 5, 0.4, 0.9]
    assert page.charts["shapes"] == [{"before_w": [500] * 24, "after_w": [250] * 24}]


def test_only_a_meters_newest_verdict_counts(store):
    store.write(
        [
            *(verdict(meter, 19, 0.9, "an old reason") for meter in ("recovered", "inspected")),
            verdict("recovered", 20, 0.2),
            verdict("inspected", 20, math.nan, "inspected, and found honest"),
            verdict("fell-silent", 2, 0.8, "it reads zero"),
        ]
    )
    page = read(store)
    assert "1 flagged of 2 meters scored, up to 25 January 2026. 1 meter had too few days" in page.text
    assert "fell-silent Flagged it reads zero" in page.text
    assert page.figures["No score since"] == "7 Jan 2026"
    assert "an old reason" not in page.text


def test_many_leads_are_ranked_and_those_left_out_are_counted(store):
    store.write([verdict(f"m{number}", 0, 0.6 + number / 10_000) for number in range(1010)])
    text = read(store).text
    assert "1,010 flagged of 1,010 meters" in text
    assert text.count("Flagged") == 6
    assert (
        text.index("m1009 ") < text.index("m1004 ") < text.index("1,004 further leads") < text.index("m1003 ")
    )
    assert "4 more leads not shown" in text


@pytest.mark.parametrize(("days", "said"), [(None, "took 6.0 kWh"), (5, "took 10.0 kWh")])
def test_a_large_fleet_gets_fewer_days_unless_they_are_asked_for(store, monkeypatch, days, said):
    monkeypatch.setattr(_usage, "ROW_BUDGET", 500)
    store.write([*energy("a", [1] * 5), *energy("b", [1] * 5)])
    text = read(store, days=days).text
    assert said in text
    assert ("The fleet is large" in text) == (days is None)
