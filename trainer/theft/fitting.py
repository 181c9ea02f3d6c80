"""Fit the paper's two layers: LightGBM, and a small network over the trees' output and the features."""

import warnings
from dataclasses import dataclass

import lightgbm
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from tqdm import trange

from wattlens.arrays import Floats, Ints

FOLDS = 3
CLIP = 4.0
"""Standard deviations at which the network's inputs are cut."""
TREES_SCALE = 0.25
_HIDDEN = 48
_TREES = {
    "objective": "binary",
    "data_sample_strategy": "goss",
    "top_rate": 0.15,
    "other_rate": 0.15,
    "num_leaves": 31,
    "max_depth": 8,
    "max_bin": 63,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 20,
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
    settings = _TREES | {"seed": seed, "learning_rate": min(25 / rounds, 0.15)}
    data = lightgbm.Dataset(matrix, is_theft, params=settings | {"bin_construct_sample_cnt": 20_000})
    boosters, trees = [], np.empty(len(matrix), np.float32)
    for left_out in trange(FOLDS, desc="boosting", delay=2, disable=None, leave=False):
        boosters.append(lightgbm.train(settings, data.subset(np.flatnonzero(fold != left_out)), rounds))
        trees[fold == left_out] = _trees_log_odds(boosters[-1], matrix[fold == left_out])

    centre, scale = standardisation(matrix)
    # The network learns from log-odds of homes that the trees had not seen, or it would trust them too much.
    inputs = _inputs(matrix, centre, scale, trees)
    members, network = [], np.empty_like(trees)
    for left_out, booster in enumerate(boosters):
        fitted = _fit_network(inputs[fold != left_out], is_theft[fold != left_out], rounds, seed + left_out)
        network[fold == left_out] = _network_log_odds(fitted, inputs[fold == left_out])
        members.append(Member(booster, fitted))

    weights = np.linspace(0, 1, 5, dtype=np.float32)
    blends = trees + weights[:, None] * (network - trees)
    best = np.logaddexp(0, np.where(is_theft, -blends, blends)).mean(1).argmin()
    return Ensemble(members, centre, scale, float(weights[best])), blends[best]


def standardisation(matrix: Floats) -> tuple[Floats, Floats]:
    """The centre and the scale of each column."""
    known = np.ma.masked_invalid(matrix[:: len(matrix) // 10_000 + 1])
    return known.mean(0).filled(0).astype(np.float32), 1 / (known.std(0).filled(0).astype(np.float32) + 1e-3)


def standardise(matrix: Floats, centre: Floats, scale: Floats) -> Floats:
    """An absent feature is taken to be average."""
    return np.nan_to_num((matrix - centre) * scale, copy=False).clip(-CLIP, CLIP)


def _inputs(matrix: Floats, centre: Floats, scale: Floats, trees: Floats) -> Floats:
    return np.column_stack([standardise(matrix, centre, scale), trees * TREES_SCALE])


def _fit_network(inputs: Floats, is_theft: Floats, rounds: int, seed: int) -> MLPClassifier:
    batch = min(256, len(inputs))
    epochs = int(np.clip(rounds * 12 * batch / len(inputs), 4, 40))
    network = MLPClassifier(
        (_HIDDEN,), alpha=0.03, batch_size=batch, learning_rate_init=0.002, max_iter=epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # few epochs are meant
        return network.fit(inputs, is_theft)


def _trees_log_odds(trees: lightgbm.Booster, matrix: Floats) -> Floats:
    return np.asarray(trees.predict(matrix, raw_score=True), np.float32)


def _network_log_odds(network: MLPClassifier, inputs: Floats) -> Floats:
    hidden = np.maximum(inputs @ network.coefs_[0] + network.intercepts_[0], 0)
    log_odds: Floats = (hidden @ network.coefs_[1] + network.intercepts_[1])[:, 0]
    return log_odds
