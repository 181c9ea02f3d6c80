from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet_insights.advice.advisor import Advisor, Homes
from fleet_insights.advice.catalogue import load_catalogue
from fleet_insights.advice.ownership import with_evidence
from fleet_insights.advice.ratings import Events, rate
from fleet_insights.advice.savings import Use
from wattlens.errors import WattlensError
from wattlens.settings.insights import InsightsSettings
from wattlens.settings.tariff import TariffSettings

pytestmark = pytest.mark.filterwarnings("error")

CATALOGUE = load_catalogue()
FLAT = TariffSettings(currency="£", price_per_kwh=0.3, export_price_per_kwh=0.1)
CHEAP_NIGHTS = TariffSettings(
    currency="£", price_per_kwh=0.3, periods=[{"start": "00:00", "end": "06:00", "price_per_kwh": 0.1}]
)


def advise(history=(), tariff=FLAT, days=28, ranker="ease", **kwh_per_year):
    """Home 0's list by item. `history` holds (home, item, action)."""
    events = Events(*([event[at] for event in history] for at in range(3)), [np.nan] * len(history))
    meters = sorted({0, *events.meters})
    ratings = rate(events, meters, CATALOGUE)
    uses = {
        name: Use(
            *(np.full(len(meters), float(value)) for value in (kwh, tariff.price_per_kwh or np.nan, days))
        )
        for name, kwh in kwh_per_year.items()
    }
    homes = Homes(with_evidence(ratings.adopted, CATALOGUE, uses), uses)
    advisor = Advisor(CATALOGUE, ratings, homes, InsightsSettings(top=100, ranker=ranker), tariff)
    return {advice.item: advice for advice in advisor.advise() if advice.home == 0}


def test_a_hungry_fridge_comes_first_with_its_saving_in_kwh_and_money():
    first = advise(fridge=610, kettle=150, always_on=700, daytime=700)["fridge_replace"]
    assert (first.rank, first.saving_kwh_per_year, first.saving_money_per_year) == (1, 400, 120)
    assert first.reason.startswith(
        "Your fridge uses 610 kWh a year; a current model would save about 400 kWh. "
        "That is worth about £120 a year."
    )


def test_without_a_tariff_there_is_no_money():
    advice = advise(tariff=TariffSettings(), fridge=610, export=2000)
    assert advice["fridge_replace"].saving_kwh_per_year == 400
    assert advice["home_battery"].saving_kwh_per_year == 1000
    assert all(np.isnan(row.saving_money_per_year) and "worth" not in row.reason for row in advice.values())


def test_what_is_measured_to_gain_little_is_not_advised():
    assert not {"fridge_replace", "fridge_care", "standby_hunt"} & advise(fridge=190, always_on=300).keys()


def test_no_year_is_estimated_from_one_days_washing():
    assert np.isnan(advise(days=1, washing_machine=700)["wash_cool"].saving_kwh_per_year)


def test_export_shows_solar_and_opens_what_depends_on_it():
    assert "home_battery" not in advise(export=0, daytime=2000)
    advice = advise(export=2000, daytime=2000)
    assert "solar" not in advice
    assert advice["home_battery"].saving_money_per_year == pytest.approx(1000 * (0.3 - 0.1))


def test_moving_a_use_saves_money_and_no_energy():
    assert "dishwasher_off_peak" not in advise(dishwasher=300)
    moved = advise([(0, "time_of_use", "adopted")], CHEAP_NIGHTS, dishwasher=300)["dishwasher_off_peak"]
    assert moved.saving_money_per_year == pytest.approx(0.8 * 300 * (0.3 - 0.1))
    assert np.isnan(moved.saving_kwh_per_year)


def test_the_tree_leads_from_what_a_home_has_to_its_relatives():
    before, after = advise(), advise([(0, "draught_proofing", "adopted")])
    assert after["loft_insulation"].rank < before["loft_insulation"].rank
    assert 'goes with "Stop the draughts"' in after["loft_insulation"].reason


def test_a_soft_dependence_only_lowers_the_score():
    assert (
        0
        < advise()["wall_insulation"].score
        < advise([(0, "loft_insulation", "adopted")])["wall_insulation"].score
    )


def test_other_homes_choices_lift_an_item_and_are_quoted():
    others = [(home, item, "adopted") for home in range(1, 40) for item in ("pan_lids", "light_sensors")]
    others += [(home, "computer_sleep", "adopted") for home in range(40, 90)]
    first = advise([(0, "pan_lids", "adopted"), *others], ranker="auto")["light_sensors"]
    assert first.rank == 1
    assert first.reason.startswith('98% of the homes that chose "Cook with lids on", as you did, also')


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from(list(CATALOGUE.items)),
            st.sampled_from(["viewed", "saved", "followed", "adopted", "dismissed"]),
        ),
        max_size=60,
    )
)
def test_nothing_owned_dismissed_or_lacking_a_prerequisite_is_ever_advised(history):
    has = {item for home, item, action in history if home == 0 and action == "adopted"}
    dismissed = {item for home, item, action in history if home == 0 and action == "dismissed"}
    allowed = {
        name
        for name, item in CATALOGUE.items.items()
        if item.kind in ("measure", "programme")
        and name not in has | dismissed
        and {needed for needed, degree in item.depends_on.items() if degree == 1} <= has
        and not has & set(item.not_with)
    }
    advice = advise(history)
    assert advice.keys() == allowed
    assert [row.rank for row in advice.values()] == list(range(1, len(advice) + 1))
    scores = [row.score for row in advice.values()]
    assert scores == sorted(scores, reverse=True)
    assert all(0 < row.score <= 1 and row.reason for row in advice.values())


def test_the_shipped_catalogue_is_complete():
    kinds = Counter(item.kind for item in CATALOGUE.items.values())
    assert kinds["measure"] + kinds["programme"] >= 40
    for item in CATALOGUE.items.values():
        if item.kind in ("measure", "programme"):
            assert all((item.advice, item.keywords, item.links, item.part_of)), item.title


def catalogue_of(tmp_path, text):
    (tmp_path / "own.toml").write_text(text, encoding="utf-8-sig")
    return load_catalogue(tmp_path / "own.toml")


def test_importance_rises_with_successors(tmp_path):
    text = (
        "[items]\na = {title='A'}\nb = {title='B', depends_on={a=1}}\nc = {title='C', part_of={a=0.5, b=0.4}}"
    )
    catalogue = catalogue_of(tmp_path, text)
    assert catalogue.importance() == pytest.approx([3 / 5, 2 / 4, 1 / 3])
    assert catalogue.share_of_tree() == pytest.approx([1, 1, 0.5])


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("a = {title='A', related={b=0.5}}", "a refers to b, which is not an item"),
        ("a = {title='A', depends_on={a=1}}", "depends_on goes round in a circle: a, a"),
        ("a = {title='A', colour='red'}", r"items\.a\.colour"),
        ("a = {title='A', links=['javascript:alert(1)']}", r"items\.a\.links"),
        ("a = {title='A', signature={height=1}}", "any of daily_kwh"),
        ("a = {title='A', compare_by=['height']}", "any of daily_kwh"),
        ("a = {title='A', saving={use='mains', reason='$5', assumptions=''}}", "for a dollar sign"),
        ("'a b' = {title='A'}", "the id 'a b'"),
        ("a = ", "is not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_catalogue_names_its_fault(tmp_path, items, message):
    with pytest.raises(WattlensError, match=message):
        catalogue_of(tmp_path, f"[items]\n{items}")
