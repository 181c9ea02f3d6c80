import numpy as np
import pytest

from tests.report.filling import HOUR_SLOTS, PRICED, fill_town, hours, intervals
from wattlens.report import household_page, operator_page
from wattlens.settings import Settings

DAY = '[data-chart="day"]'
MARKUP = """</script><img src=x onerror=alert(1)>'"<b>&amp;{{7*7}}%{y}<!--"""


def view(page):
    """The day chart's first and last time, without the year."""
    return [edge[5:16].replace("T", " ") for edge in page.locator(DAY).evaluate("c => c.layout.xaxis.range")]


def point_at(page, share):
    page.locator(DAY).scroll_into_view_if_needed()
    box = page.locator(f"{DAY} .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=3)


def tooltip(page, share, showing):
    point_at(page, share)
    return page.locator(f"{DAY} .hoverlayer", has_text=showing).text_content()


@pytest.mark.parametrize("width", [1200, 360])
def test_every_chart_is_drawn_offline_and_the_page_fits(store, visit, width):
    fill_town(store, name="a-meter-with-a-long-name-" + "0" * 39)
    page = visit(operator_page(store, PRICED), width)
    charts = page.locator("[data-chart]").all()
    kinds = [chart.get_attribute("data-chart") for chart in charts]
    assert kinds == ["daily", "scores", "shapes", "curve", "day", "runs"]
    for chart in charts:
        assert chart.locator(".trace path[d]").count()
        assert chart.locator(".main-svg").first.bounding_box()["width"] == pytest.approx(
            chart.bounding_box()["width"], abs=1
        )
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


def test_a_day_is_picked_and_zoomed_on_the_homes_own_clock(store, visit):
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


def test_a_run_leads_to_its_hours_and_may_pass_midnight(store, visit):
    fill_town(store)
    page = visit(household_page(store, Settings(), "home"))
    dishwasher, kettle = page.locator('[data-chart="runs"] .trace').all()
    assert dishwasher.locator(".point").count() == 2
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


def test_users_text_stays_text(store, visit):
    appliance = "<i>oven</i>&lt;"
    fill_town(store, name=MARKUP, text=MARKUP, kettle=appliance, link="javascript:alert(2)")
    settings = Settings(
        tariff={"currency": "<s>", "price_per_kwh": 1},
        feeders=[{"meter": f"{MARKUP} feeder", "supplies": [f"{MARKUP} next door"]}],
    )
    operator = visit(operator_page(store, settings, title=MARKUP))
    household = visit(household_page(store, settings, MARKUP, title=MARKUP))
    assert household.title() == f"Electricity at {MARKUP} · wattlens"
    for page, least in ((operator, 16), (household, 4)):
        assert page.locator("main").locator("img, s, script, a, i:not(.dot, .bar)").count() == 0
        assert page.evaluate("document.scripts.length") == 2
        assert (
            page.evaluate(
                "[...document.querySelectorAll('header, main')].map(e => e.textContent).join()"
            ).count(MARKUP)
            >= least
        )
    assert "<i>oven</i>&lt; : 2,000 W" in tooltip(household, 7.5 / 24, "oven")
