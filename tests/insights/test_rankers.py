import numpy as np
import pytest
from scipy import sparse

from fleet_insights.advice.catalogue import Catalogue
from fleet_insights.advice.evaluation import choose_ranker, hidden_ranks, rating_errors, split_ratings
from fleet_insights.advice.rankers import RANKERS, ar_item_cf, item_cf
from fleet_insights.advice.ratings import Events, rate


def stars(rows):
    return sparse.csr_array(np.array(rows, np.float32))


def tastes(homes=300, items=12):
    """Each home has most items of one of three tastes, and few of the others."""
    rng = np.random.default_rng(0)
    likely = np.arange(homes)[:, None] % 3 == np.arange(items) % 3
    return stars(5 * (rng.random((homes, items)) < np.where(likely, 0.7, 0.03)))


SMALL = stars([[5, 5, 0], [5, 5, 0], [5, 0, 5], [5, 0, 0]])


def test_ar_item_cf_adds_the_confidence_of_frequent_pairs_to_the_cosine():
    cosine = np.array([[0, 0.5**0.5, 0.5], [0.5**0.5, 0, 0], [0.5, 0, 0]])
    confidence = np.array([[0, 0.5, 0], [1, 0, 0], [0, 0, 0]])  # items 0 and 2 meet once: below the support
    np.testing.assert_allclose(item_cf(SMALL).weights, cosine, atol=1e-6)
    np.testing.assert_allclose(ar_item_cf(SMALL).weights, cosine + confidence, atol=1e-6)


def test_only_the_nearest_items_count():
    assert (item_cf(SMALL, neighbours=1).weights > 0).tolist() == [[0, 1, 1], [1, 0, 0], [0, 0, 0]]


def test_mae_and_recommendation_rate_by_hand():
    train, test = stars([[4, 0, 0], [0, 2, 0]]), stars([[0, 5, 1], [0, 0, 3]])
    assert rating_errors(item_cf(SMALL), train, test) == pytest.approx(((1 + 3) / 2, 2 / 3))


def test_a_quarter_of_the_ratings_is_held_out():
    train, test = split_ratings(tastes(), 0)
    assert (train + test != tastes()).nnz == (train * test).nnz == 0
    assert test.nnz / tastes().nnz == pytest.approx(0.25, abs=0.05)


def test_every_ranker_but_popularity_learns_the_tastes():
    hits = {name: (places <= 3).mean() for name, places in hidden_ranks(tastes(), 0).items()}
    assert hits.pop("popularity") < 0.45
    assert hits.keys() == RANKERS.keys() - {"popularity"}
    assert min(hits.values()) > 0.8


def test_the_ranker_is_chosen_by_measurement(monkeypatch):
    assert choose_ranker(tastes(), 0) == "logit"
    assert choose_ranker(tastes(items=301), 0) != "logit"
    monkeypatch.setitem(RANKERS, "logit", RANKERS["popularity"])
    assert choose_ranker(tastes(), 0) in ("ease", "item-cf", "ar-item-cf")


@pytest.mark.parametrize(
    ("history", "rating", "adopted", "refused"),
    [
        ([("viewed", None)], 2.5, 0, 0),
        ([("followed", None), ("saved", None), ("viewed", None)], 4, 0, 0),
        ([("adopted", None)], 5, 1, 0),
        ([("rated", 5), ("adopted", None), ("rated", 3), ("viewed", None)], 3, 1, 0),
        ([("rated", 2)], 2, 0, 1),
        ([("dismissed", None), ("rated", 5)], 1, 0, 1),
        ([("adopted", None), ("dismissed", None)], 5, 1, 0),
    ],
)
def test_actions_become_one_rating(history, rating, adopted, refused):
    actions, given = [action for action, _ in history], [value or np.nan for _, value in history]
    events = Events(["home"] * len(history), ["Heat pump"] * len(history), actions, given)
    found = rate(events, ["home"], Catalogue.bare(["heat_pump"]))
    assert (found.stars[0, 0], found.adopted[0, 0], found.refused[0, 0]) == (rating, adopted, refused)
