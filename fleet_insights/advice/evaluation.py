"""How well each ranker does on held-out choices, and so which one to use."""

import numpy as np
from scipy import sparse

from fleet_insights.advice.rankers import LOGIT_MAX_ITEMS, RANKERS, Model, Rankers
from fleet_insights.advice.ratings import liked
from fleet_insights.loads import chunks
from wattlens.arrays import Ints

_MOST_HOMES = 10_000
_LEAST_HOMES = 30
_TOP = 3


def hidden_ranks(stars: sparse.csr_array, seed: int, rankers: Rankers | None = None) -> dict[str, Ints]:
    """Hide one liked item of each home that has two, and find the place from 1 that each ranker gives it."""
    rng = np.random.default_rng(seed)
    chosen = liked(stars)
    counts = np.diff(chosen.indptr)
    homes = rng.permutation(np.flatnonzero(counts >= 2))[:_MOST_HOMES]
    hidden = chosen.indices[chosen.indptr[homes] + rng.integers(counts[homes])]
    rest = stars - stars * sparse.csr_array((np.ones(len(homes), np.float32), (homes, hidden)), stars.shape)
    rankers = rankers or _rankers_for(stars)
    return {name: _places(fit(rest), rest[homes], hidden) for name, fit in rankers.items()}


def choose_ranker(stars: sparse.csr_array, seed: int) -> str:
    """The ranker with the most hits in the top 3. The usual one gives way only to a clear lead."""
    usual = next(iter(_rankers_for(stars)))
    if (liked(stars).sum(axis=1) >= 2).sum() < _LEAST_HOMES:
        return usual
    hits = {name: places <= _TOP for name, places in hidden_ranks(stars, seed).items()}
    best = max(hits, key=lambda name: hits[name].sum())
    lead, disputed = hits[best].sum() - hits[usual].sum(), (hits[best] != hits[usual]).sum()
    return best if lead > 2 * np.sqrt(disputed) else usual  # a sign test


def split_ratings(stars: sparse.csr_array, seed: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Three quarters of the ratings to learn from, and a quarter to test on."""
    test = stars.copy()
    test.data *= np.random.default_rng(seed).random(stars.nnz) < 0.25
    test.eliminate_zeros()
    return stars - test, test


def rating_errors(model: Model, train: sparse.csr_array, test: sparse.csr_array) -> tuple[float, float]:
    """The MAE of the neighbours' weighted mean rating, and the share of test ratings that have a neighbour.

    The second is the item recommendation rate (IRR). The first is over those ratings alone.
    """
    errors = [np.empty(0)]
    for rows in chunks(*train.shape):
        wanted = test[rows].tocoo()
        weight = (train[rows].sign() @ model.weights)[wanted.coords]
        total = (train[rows] @ model.weights)[wanted.coords]
        errors.append(np.abs(total[weight > 0] / weight[weight > 0] - wanted.data[weight > 0]))
    error = np.concatenate(errors)
    return float(error.mean()) if len(error) else np.nan, len(error) / max(test.nnz, 1)


def _rankers_for(stars: sparse.csr_array) -> Rankers:
    return {
        name: fit for name, fit in RANKERS.items() if name != "logit" or stars.shape[1] <= LOGIT_MAX_ITEMS
    }


def _places(model: Model, stars: sparse.csr_array, hidden: Ints) -> Ints:
    places = np.empty(len(hidden), np.int64)
    for rows in chunks(*stars.shape):
        scores = np.where(stars[rows].toarray() > 0, -1, model.scores(stars[rows]))
        # A tie counts against the hidden item.
        places[rows] = (scores >= np.take_along_axis(scores, hidden[rows, None], axis=1)).sum(axis=1)
    return places
