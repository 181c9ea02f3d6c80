"""Fit the paper's two layers: LightGBM, and a small network over the trees' output and the features."""

import warnings
from dataclasses import dataclass

import lightgbm
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from onnx_models.theft.stats import known, quantiles, spread
from wattlens.arrays import Floats, Ints
from wattlens.progress import progress

FOLDS = 3
TREES_SCALE = 0.25
_HIDDEN = 64
_TREES = {
    "objective": "binary",
    "data_sample_strategy": "goss",
    "top_rate": 0.25,
    "other_rate": 0.1,
    "num_leaves": 24,
    "max_depth": 8,
    "max_bin": 63,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 5,
    "force_col_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Member:
    """Both layers, fitted without one fold of the homes. The exported model is the mean of the members."""

    trees: lightgbm.Booster
    network: MLPClassifier


@dataclass(frozen=True)
class Ensemble:
    members: list[Member]
    centre: Floats
    scale: Floats
    network_weight: float
    """The second layer's share of the log-odds: the one that does best on homes left out."""

    def log_odds(self, matrix: Floats, member: int | None = None) -> Floats:
        """By the native libraries: one member's, or the mean of all."""
        if member is None:
            mean: Floats = np.mean([self.log_odds(matrix, i) for i in range(len(self.members))], 0)
            return mean
        trees = _trees_log_odds(self.members[member].trees, matrix)
        network = _network_log_odds(
            self.members[member].network, _inputs(matrix, self.centre, self.scale, trees)
        )
        return trees + self.network_weight * (network - trees)


def fit(matrix: Floats, is_theft: Floats, fold: Ints, rounds: int, seed: int) -> tuple[Ensemble, Floats]:
    """The ensemble, and each row's log-odds from the member that did not see its fold."""
    settings = _TREES | {"seed": seed, "learning_rate": min(35 / rounds, 0.15)}
    data = lightgbm.Dataset(matrix, is_theft, params=settings | {"bin_construct_sample_cnt": 20_000})
    boosters, trees = [], np.empty(len(matrix), np.float32)
    members, network = [], np.empty_like(trees)
    centre, scale = standardisation(matrix)
    with progress("Fitting", 2 * FOLDS) as bar:
        for left_out in range(FOLDS):
            boosters.append(
                lightgbm.train(settings, data.subset(np.flatnonzero(fold != left_out).tolist()), rounds)
            )
            trees[fold == left_out] = _trees_log_odds(boosters[-1], matrix[fold == left_out])
            bar.update()
        # Log-odds of homes that the trees had seen would teach the network to trust them too much.
        inputs = _inputs(matrix, centre, scale, trees)
        for left_out, booster in enumerate(boosters):
            seen = fold != left_out
            members.append(
                Member(booster, _fit_network(inputs[seen], is_theft[seen], rounds, seed + left_out))
            )
            network[~seen] = _network_log_odds(members[-1].network, inputs[~seen])
            bar.update()

    weights = np.linspace(0, 1, 5, dtype=np.float32)
    blends = trees + weights[:, None] * (network - trees)
    best = np.logaddexp(0, np.where(is_theft, -blends, blends)).mean(1).argmin()
    return Ensemble(members, centre, scale, float(weights[best])), blends[best]


def standardisation(matrix: Floats) -> tuple[Floats, Floats]:
    """The median of each column, and the inverse of its spread about it."""
    sample = np.ascontiguousarray(matrix[:: len(matrix) // 5000 + 1].T)
    low, centre, high = known(quantiles(sample, 0.25, 0.5, 0.75))
    return centre, 1 / (high - low + 0.1 * spread(sample) + 1e-3)


def standardise(matrix: Floats, centre: Floats, scale: Floats) -> Floats:
    """An absent feature is taken to be usual. Long tails are drawn in, so that small changes show."""
    return np.arcsinh(known((matrix - centre) * scale))


def _inputs(matrix: Floats, centre: Floats, scale: Floats, trees: Floats) -> Floats:
    return np.column_stack([standardise(matrix, centre, scale), trees * TREES_SCALE])


def _fit_network(inputs: Floats, is_theft: Floats, rounds: int, seed: int) -> MLPClassifier:
    """Two fits: the second takes smaller steps, so that the last batches do not jolt the result."""
    batch = min(512, len(inputs))
    epochs = int(np.clip(rounds * 4 * batch / len(inputs), 3, 30) * max(rounds / 150, 1))
    network = MLPClassifier((_HIDDEN,), alpha=0.1, batch_size=batch, random_state=seed, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # few epochs are meant
        for rate, passes in ((0.003, epochs), (0.0004, max(epochs // 3, 1))):
            network.set_params(learning_rate_init=rate, max_iter=passes).fit(inputs, is_theft)
    return network


def _trees_log_odds(trees: lightgbm.Booster, matrix: Floats) -> Floats:
    return np.asarray(trees.predict(matrix, raw_score=True), np.float32)


def _network_log_odds(network: MLPClassifier, inputs: Floats) -> Floats:
    hidden = np.maximum(inputs @ network.coefs_[0] + network.intercepts_[0], 0)
    log_odds: Floats = (hidden @ network.coefs_[1] + network.intercepts_[1])[:, 0]
    return log_odds
