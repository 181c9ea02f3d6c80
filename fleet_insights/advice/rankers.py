"""Collaborative rankers. Each is a matrix of weights from the items that a home liked to the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from fleet_insights.advice.ratings import interest, liked
from wattlens.arrays import Doubles, Floats
from wattlens.errors import WattlensError

NEIGHBOURS = 20
LOGIT_MAX_ITEMS = 300
_MIN_SUPPORT = 0.001  # of the homes, and never fewer than two
_LOGIT_CELLS = 1_000_000  # choices times items in one fit
_LOGIT_RIDGE = 0.5


@dataclass(frozen=True)
class Model:
    weights: Floats  # [liked, item]
    bias: Floats  # [item]
    in_logs: bool = False

    def scores(self, stars: sparse.csr_array) -> Doubles:
        """[homes, items], not negative."""
        raw = (interest(stars) @ self.weights).astype(np.float64) + self.bias
        return np.asarray(
            softmax(raw, axis=1) if self.in_logs else raw - raw.min(axis=1, keepdims=True, initial=0)
        )


def popularity(stars: sparse.csr_array) -> Model:
    return _linear(np.zeros((stars.shape[1],) * 2, np.float32), stars)


def item_cf(stars: sparse.csr_array, neighbours: int = NEIGHBOURS) -> Model:
    return _linear(_nearest(_cosine(stars), neighbours), stars)


def ar_item_cf(stars: sparse.csr_array, neighbours: int = NEIGHBOURS) -> Model:
    """Cosine similarity plus the confidence of Apriori's rules between two items."""
    together = pair_counts(stars)
    frequent = together >= max(_MIN_SUPPORT * stars.shape[0], 2)
    confidence = frequent * together / np.maximum(np.diag(together), 1)[:, None]
    return _linear(_nearest(_cosine(stars) + confidence.astype(np.float32), neighbours), stars)


def ease(stars: sparse.csr_array) -> Model:
    """Ridge regression of each item on all the others, in closed form (EASE)."""
    gram = (interest(stars).T @ interest(stars)).toarray()
    inverse = np.linalg.inv(gram + (1 + len(gram) / 4) * np.eye(len(gram), dtype=np.float32))
    return _linear(np.eye(len(gram), dtype=np.float32) - inverse / np.diag(inverse), stars)


def logit(stars: sparse.csr_array) -> Model:
    """Multinomial regression: given a home's other items, which one more did it choose?"""
    items = stars.shape[1]
    if items > LOGIT_MAX_ITEMS:
        raise WattlensError(f"logit takes at most {LOGIT_MAX_ITEMS} items, not {items}; use ease")
    chosen = liked(stars)
    homes, targets = chosen.nonzero()
    kept = np.random.default_rng(0).permutation(len(homes))[: _LOGIT_CELLS // items]
    homes, targets, cases = homes[kept], targets[kept], np.arange(len(kept))
    others, taken = interest(stars)[homes].toarray(), chosen[homes].toarray()
    others[cases, targets] = taken[cases, targets] = 0
    # Cases run along the rows, since NumPy is slow to reduce many short rows.
    inputs = np.vstack([others.T, np.ones(len(cases), np.float32)])
    available = np.ascontiguousarray(1 - taken.T)
    weight = 1 / (taken.sum(axis=1) + 1)  # each home counts once
    free = 1 - np.eye(items + 1, items)

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        weights = flat.reshape(items + 1, items)
        odds = weights.T.astype(np.float32) @ inputs
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds *= available
        odds *= weight / (odds.sum(axis=0) + 1e-30)
        misfit = -np.log(odds[targets, cases] / weight + 1e-30, dtype=np.float64) @ weight
        odds[targets, cases] -= weight
        slope = free * (inputs @ odds.T + _LOGIT_RIDGE * weights)
        return misfit + _LOGIT_RIDGE / 2 * flat @ flat, slope.ravel()

    fitted = minimize(loss, np.zeros(free.size), jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
    weights = fitted.reshape(items + 1, items).astype(np.float32)
    return Model(weights[:-1], weights[-1], in_logs=True)


Rankers = Mapping[str, Callable[[sparse.csr_array], Model]]
RANKERS: Rankers = {
    "logit": logit,
    "ease": ease,
    "ar-item-cf": ar_item_cf,
    "item-cf": item_cf,
    "popularity": popularity,
}


def pair_counts(stars: sparse.csr_array) -> Floats:
    """[item, item]: the homes that chose both. The diagonal counts each item alone."""
    chosen = liked(stars)
    return np.asarray((chosen.T @ chosen).toarray())


def _cosine(stars: sparse.csr_array) -> Floats:
    gram = (stars.T @ stars).toarray()
    lengths = np.sqrt(np.maximum(np.diag(gram), 1))
    return np.asarray(gram / lengths / lengths[:, None])


def _nearest(weights: Floats, neighbours: int) -> Floats:
    """Keep each item's strongest neighbours."""
    np.fill_diagonal(weights, 0)
    if neighbours < len(weights):
        np.put_along_axis(weights, np.argpartition(weights, -neighbours, axis=0)[:-neighbours], 0, axis=0)
    return weights


def _linear(weights: Floats, stars: sparse.csr_array) -> Model:
    """A trace of popularity breaks ties, and ranks for a home that has liked nothing."""
    return Model(weights, 1e-4 * liked(stars).sum(axis=0) / max(stars.shape[0], 1))
