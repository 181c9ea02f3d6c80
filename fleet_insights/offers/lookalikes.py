"""Cluster a programme's adopters and the rest, and rank the rest's groups by likeness to an adopter group."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from fleet_insights.loads import divide, known_mean
from fleet_insights.offers.firefly import firefly_kmeans, weigh
from wattlens.arrays import Bools, Doubles, Ints

_ADOPTER_GROUPS, _ADOPTERS_A_GROUP = 3, 25
_PROSPECT_GROUPS, _PROSPECTS_A_GROUP = 8, 4
_LEANING_SHARE = 1 / 3  # of all the weight
_SHRINKAGE = 0.3


@dataclass(frozen=True)
class Prospects:
    rows: Ints
    distance: float
    nearest: int  # an index into the adopter groups


@dataclass(frozen=True)
class Lookalikes:
    adopters: list[Ints]  # rows, the largest group first
    prospects: list[Prospects]  # the best first


def standardise(features: Doubles) -> Doubles:
    """Each column to mean 0 and variance 1, after pulling in its tails. Unknown is 0."""
    # Logarithmic beyond a column's usual size, since loads are skewed; no unit then matters either.
    scores = np.arcsinh(divide(features, known_mean(np.abs(features), axis=0) / 2))
    scores -= known_mean(scores, axis=0)
    deviation = np.sqrt(known_mean(scores**2, axis=0))
    standard: Doubles = divide(scores, deviation * (deviation > 1e-6)).clip(-3, 3)
    return np.nan_to_num(standard)


def relevance(features: Doubles, adopted: Bools) -> Doubles:
    """Each feature's weight: the squared gap between adopters and the rest, less its noise."""
    gap = features[adopted].mean(axis=0) - features[~adopted].mean(axis=0)
    noise = 1 / adopted.sum() + 1 / (~adopted).sum()
    return np.asarray(np.maximum(gap**2 - noise, 0.05 * noise))


def guess_adopters(features: Doubles, signature: Doubles, seed: int = 0) -> Bools:
    """The paper's first layer: two clusters, of which one leans the way that adopters are said to."""
    halves = firefly_kmeans(weigh(features, np.abs(signature)), 2, seed)
    return np.asarray(halves.labels == (halves.centres @ np.sign(signature)).argmax())


def with_leaning(features: Doubles, adopted: Bools) -> Doubles:
    """Weighed points, with one more feature: each home's rank by Fisher's discriminant, adopters on top.

    Distance alone favours the commonest homes, since they lie near some group of anything.
    """
    gap = features[adopted].mean(axis=0) - features[~adopted].mean(axis=0)
    scatter = np.cov(features.T) + _SHRINKAGE * np.eye(len(gap))
    scores = features @ np.linalg.solve(scatter, gap)
    ranks = np.where(adopted, 1, np.searchsorted(np.sort(scores), scores) / len(scores))
    weights = relevance(features, adopted)
    return weigh(
        np.column_stack([features, ranks * np.sqrt(12)]),  # even ranks then have a variance of 1
        np.append(weights / weights.sum() * (1 - _LEANING_SHARE), _LEANING_SHARE),
    )


def find_lookalikes(points: Doubles, adopted: Bools, seed: int = 0) -> Lookalikes:
    """The paper's second layer and its ranking, over weighed points."""
    adopters = _groups(
        points, adopted, min(_ADOPTER_GROUPS, max(adopted.sum() // _ADOPTERS_A_GROUP, 1)), seed
    )
    others = _groups(
        points, ~adopted, min(_PROSPECT_GROUPS, max((~adopted).sum() // _PROSPECTS_A_GROUP, 2)), seed
    )
    distances = cdist(*([points[rows].mean(axis=0) for rows in side] for side in (others, adopters)))
    prospects = [
        Prospects(rows, float(away.min()), int(away.argmin()))
        for rows, away in zip(others, distances, strict=True)
    ]
    return Lookalikes(adopters, sorted(prospects, key=lambda group: group.distance))


def _groups(points: Doubles, side: Bools, count: int, seed: int) -> list[Ints]:
    rows = np.flatnonzero(side)
    labels = firefly_kmeans(points[rows], count, seed).labels
    return sorted((rows[labels == label] for label in np.unique(labels)), key=len, reverse=True)
