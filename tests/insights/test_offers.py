import numpy as np
import pytest

from benchmarks.offer_study import held_out, swiss_features
from fleet_insights.advice.catalogue import Catalogue, Item, load_catalogue
from fleet_insights.advice.ratings import Events, rate
from fleet_insights.habits import find_habits
from fleet_insights.offers.firefly import firefly_kmeans, firefly_search, weigh
from fleet_insights.offers.lookalikes import find_lookalikes, standardise, with_leaning
from fleet_insights.offers.programmes import find_offers
from fleet_insights.seeding import random_centres
from tests.insights.fleets import as_loads, names, peaked_w

pytestmark = pytest.mark.filterwarnings("error")

CORNERS = np.array([[0, 0], [0, 3], [3, 0], [3, 3]])
BLOBS = np.repeat(CORNERS, 30, axis=0) + np.random.default_rng(0).normal(0, 0.2, (120, 2))


@pytest.mark.parametrize("seed", range(5))
def test_firefly_kmeans_finds_the_planted_centres(seed):
    found = firefly_kmeans(BLOBS, 4, seed)
    assert sorted(found.centres.round().tolist()) == CORNERS.tolist()
    assert found.objective == pytest.approx(((BLOBS - found.centres[found.labels]) ** 2).sum(axis=1).mean())


def test_the_search_alone_improves_on_its_starting_points():
    points = np.random.default_rng(1).normal(size=(200, 6)) / np.sqrt(6)
    rng = np.random.default_rng(0)
    starts = np.stack([random_centres(points, 4, rng) for _ in range(12)])
    found = firefly_search(points, starts, rng)
    best_start = min(((points[:, None] - start) ** 2).sum(axis=2).min(axis=1).mean() for start in starts)
    assert found.objective < 0.9 * best_start


def test_weights_decide_which_feature_splits():
    for weights, column in (([1, 0.001], 0), ([0.001, 1], 1)):
        labels = firefly_kmeans(weigh(BLOBS, np.array(weights)), 2).labels
        assert abs(np.corrcoef(labels, BLOBS[:, column])[0, 1]) > 0.95


def test_standardising_ignores_scale_outliers_and_gaps():
    loads = np.r_[np.random.default_rng(0).gamma(2, 1, 98), 1e4, np.nan]
    scores = standardise(np.column_stack([loads, loads * 1000, np.full(100, 0.3), np.full(100, np.nan)]))
    assert scores[:, 0] == pytest.approx(scores[:, 1])
    assert scores[-2:, 0].tolist() == [3, 0]
    assert not scores[:, 2:].any()


def test_hidden_adopters_are_the_first_prospects():
    features, adopted = standardise(BLOBS), np.arange(120) < 15
    found = find_lookalikes(with_leaning(features, adopted), adopted)
    in_order = np.concatenate([group.rows for group in found.prospects])
    assert sorted(in_order) == list(range(15, 120))
    assert sorted(in_order[:15]) == list(range(15, 30))


def test_the_homes_that_lean_furthest_the_adopters_way_come_first():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(900, 4))
    adopted = rng.random(900) < 0.5 / (1 + np.exp(-features[:, 0]))
    best, *_, worst = find_lookalikes(with_leaning(features, adopted), adopted).prospects
    assert features[best.rows, 0].mean() > 0.7
    assert features[worst.rows, 0].mean() < -0.7


def test_real_heat_pumps_held_out_are_reached_sooner_than_by_chance(shared):
    figures, heating = swiss_features()
    adopted = heating.str.contains("heat pump", na=False).to_numpy()
    assert held_out(standardise(figures), adopted, seeds=4)[:, 1].mean() > 0.62


def offers_for(events, catalogue, power_w=None):
    ratings = rate(events, names(60), catalogue)
    habits = find_habits(as_loads(peaked_w(60) if power_w is None else power_w))
    offers, notes = find_offers(habits, catalogue, ratings.adopted, ratings.refused, 0)
    return {offer.programme: offer for offer in offers}, notes


def test_an_offer_goes_to_homes_like_its_adopters_but_not_to_one_that_refused():
    night_homes = names(60)[1::3]
    events = Events.adoptions((meter, "heat_pump") for meter in night_homes[:8])
    offers, _ = offers_for(
        events + Events([night_homes[-1]], ["heat_pump"], ["dismissed"], [np.nan]), load_catalogue()
    )
    adopters, best, *rest = offers["heat_pump"].cohorts
    assert not offers["heat_pump"].inferred
    assert (best.label, best.rank, best.nearest) == ("prospects-1", 1, adopters.label)
    assert set(best.rows % 3) == {1}
    assert best.portrait.name.startswith("night peak")
    assert [cohort.distance for cohort in rest] == sorted(cohort.distance for cohort in rest)
    assert not any(58 in cohort.rows for cohort in offers["heat_pump"].cohorts)


def test_solar_is_not_offered_for_the_midday_hole_that_panels_make():
    hours, power_w = np.arange(168) % 24, peaked_w(60, kinds=1)
    power_w[:35] += 400  # large homes, of which the first 15 have panels
    power_w[np.ix_(np.r_[:15, 35:60], (hours >= 9) & (hours < 17))] *= 0.5
    power_w[:15, (hours >= 9) & (hours < 17)] *= 0.5
    offers, _ = offers_for(
        Events.adoptions((meter, "solar") for meter in names(15)), load_catalogue(), power_w
    )
    in_order = np.concatenate([cohort.rows for cohort in offers["solar"].cohorts if cohort.nearest])
    assert sorted(in_order[:20]) == list(range(15, 35))


def test_without_a_list_a_signature_finds_the_adopters_or_the_offer_is_skipped():
    storage = Item(title="Storage", kind="programme", signature={"night_share": 1})
    offers, (note,) = offers_for(Events(), Catalogue(items={"storage": storage, **load_catalogue().items}))
    assert offers["storage"].inferred
    adopters = np.concatenate([cohort.rows for cohort in offers["storage"].cohorts if not cohort.nearest])
    assert sorted(adopters) == list(range(1, 60, 3))
    assert "none for heat_pump (0 of 60 have it), solar" in note
