import numpy as np

from tests.report.filling import HOUR_SLOTS, PRICED, fill_town, hours, intervals
from tests.report.reading import Page
from wattlens.report import household_page, operator_page
from wattlens.settings import Settings

DAY = '[data-chart="day"]'
CHARTS_FIT = """() => [...document.querySelectorAll("[data-chart]")].every(
    chart => Math.abs(chart.querySelector("svg").width.baseVal.value - chart.clientWidth) <= 1)"""
MARKUP = """</script><img src=x onerror=alert(1)>'"<b>&amp;{{7*7}}%{y}<!--"""


def view(page):
    """The day chart's first and last time, without the year."""
    return [edge[5:16].replace("T", " ") for edge in page.locator(DAY).evaluate("c => c.layout.xaxis.range")]


def point_at(page, share):
    page.locator(DAY).scroll_into_view_if_needed()
    box = page.locator(f"{DAY} .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=3)


def tooltip(page, share, showing):
    """Plotly follows the pointer with a delay, so wait for some text that only its last place has."""
    point_at(page, share)
    return page.locator(f"{DAY} .hoverlayer", has_text=showing).text_content()


# Loading Plotly takes seconds, so each test asks a good deal of one page.
def test_every_chart_is_drawn_offline_and_fits_a_desktop_and_a_phone(store, visit):
    fill_town(store, name="a-meter-with-a-long-name-" + "0" * 39)
    page = visit(operator_page(store, PRICED))
    charts = page.locator("[data-chart]").evaluate_all(
        "all => all.map(chart => [chart.dataset.chart, chart.querySelector('.trace path[d]') !== null])"
    )
    assert charts == [[kind, True] for kind in ("daily", "scores", "shapes", "curve", "day", "runs")]
    assert page.locator("nav a").evaluate_all("all => all.every(link => document.querySelector(link.hash))")
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function(CHARTS_FIT)
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_day_is_zoomed_by_button_drag_or_run_on_the_homes_own_clock(store, visit):
    fill_town(store)
    page = visit(household_page(store, Settings(), "home"))
    assert view(page) == ["01-06 00:00", "01-07 00:00"]
    assert "Tue 6 Jan, 07:" in tooltip(page, 7.5 / 24, "Kettle : 2,000 W")

    page.get_by_role("button", name="Morning").click()
    page.get_by_role("button", name="Mon 5").click()
    assert view(page) == ["01-05 06:00", "01-05 12:00"]

    point_at(page, 0.1)
    page.mouse.down()
    point_at(page, 0.4)
    page.mouse.up()
    page.wait_for_selector('[data-hours="6 12"][aria-pressed="false"]')
    assert [edge[:10] for edge in view(page)] == ["01-05 06:3", "01-05 08:2"]
    times = page.locator(DAY).evaluate("chart => chart.data[0].x")
    assert np.diff(np.array(times, "datetime64[s]")).max().astype(int) == 6  # every slot, once there is room

    page.get_by_role("button", name="All day").click()
    assert view(page) == ["01-05 00:00", "01-06 00:00"]

    page.get_by_role("button", name="Tue 6").click()
    dishwasher, kettle = page.locator('[data-chart="runs"] .trace').all()
    assert dishwasher.locator(".point").count() == 2  # one run, on both sides of midnight
    kettle.locator(".point path").hover(force=True)
    page.wait_for_selector('[data-chart="runs"] .hoverlayer:has-text("07:00, 2.00 kWh")')
    kettle.locator(".point path").click(force=True)
    page.wait_for_selector('[data-day="2026-01-05"][aria-pressed="true"]')
    assert view(page) == ["01-05 06:45", "01-05 08:15"]


def test_a_gap_is_shaded_and_never_reads_as_zero(store, visit):
    mains_w = hours(*[500] * 24)
    mains_w[6 * HOUR_SLOTS + 1 : 18 * HOUR_SLOTS] = np.nan
    store.add_intervals(intervals("home", mains_w))
    page = visit(household_page(store, Settings(), "home"))
    assert " W" not in tooltip(page, 0.5, "no data")
    assert page.locator(f"{DAY} .shapelayer path").count() == 1
    assert set(page.locator(DAY).evaluate("chart => chart.data[0].y")) == {0, 500}


def test_a_meter_that_has_taken_nothing_is_drawn_without_fault(store, visit):
    store.add_intervals(intervals("home", hours(0), {"kettle": hours(0)}))
    assert view(visit(operator_page(store, PRICED))) == ["01-05 00:00", "01-06 00:00"]


def test_users_text_stays_text(store, visit):
    appliance = "<i>oven</i>&lt;"
    fill_town(store, name=MARKUP, text=MARKUP, kettle=appliance, link="javascript:alert(2)")
    settings = Settings(
        tariff={"currency": "<s>", "price_per_kwh": 1},
        feeders=[{"meter": f"{MARKUP} feeder", "supplies": [f"{MARKUP} next door"]}],
    )
    page = visit(operator_page(store, settings, title=MARKUP))
    assert page.locator("main").locator("img, s, script, a, i:not(.dot, .bar)").count() == 0
    assert page.evaluate("document.scripts.length") == 2
    assert sum(text.count(MARKUP) for text in page.locator("header, main").all_text_contents()) >= 16
    assert "<i>oven</i>&lt; : 2,000 W" in tooltip(page, 7.5 / 24, ": 2,000 W")

    household = household_page(store, settings, MARKUP, title=MARKUP)
    assert "<img src=x" not in household
    assert Page(household).text.count(MARKUP) == 4
