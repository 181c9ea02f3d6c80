"""k-means by cosine similarity, over points of unit length."""

import numpy as np

from fleet_insights.loads import unit_rows
from fleet_insights.segments.quality import cluster_sums, spread
from wattlens.arrays import Floats, Ints

SAMPLE = 4000  # enough points to place a few centres; the rest only refine them
_STARTS = 10
_MAX_STEPS = 100
_SMALLEST = 3


def cosine_kmeans(points: Floats, clusters: int, seed: int = 0) -> Ints:
    """Labels from 0: the tightest of several runs, preferring those that spend no cluster on an outlier."""
    rng = np.random.default_rng(seed)
    sample = points[rng.permutation(len(points))[:SAMPLE]]
    runs = [settle(sample, _seeds(sample, clusters, rng, spaced=run % 2 == 0)) for run in range(_STARTS)]
    best = min(runs, key=lambda labels: (-(np.bincount(labels) >= _SMALLEST).sum(), spread(sample, labels)))
    return settle(points, cluster_sums(sample, best))


def settle(points: Floats, centres: Floats) -> Ints:
    """Alternate the paper's formulas (9) and (10) until next to no point moves."""
    labels = np.full(len(points), -1)
    for _ in range(_MAX_STEPS):
        similarity = points @ unit_rows(centres).T
        nearest = similarity.argmax(axis=1)
        if (nearest != labels).sum() <= len(points) // 2000:
            break
        labels = nearest
        sums = cluster_sums(points, labels, len(centres))
        empty = np.flatnonzero(~sums.any(axis=1))
        if len(empty):
            sums[empty] = points[np.argsort(similarity.max(axis=1))[: len(empty)]]
        centres = sums
    # Only identical points can leave a cluster empty.
    return np.unique(nearest, return_inverse=True)[1]


def _seeds(points: Floats, clusters: int, rng: np.random.Generator, spaced: bool) -> Floats:
    """Random points: evenly drawn, or as in k-means++, which finds small groups but also outliers."""
    picks = rng.choice(len(points), clusters, replace=False)
    distance = np.full(len(points), 2.0)
    for index in range(1, clusters if spaced else 0):
        distance = np.minimum(distance, np.maximum(1 - points @ points[picks[index - 1]], 1e-12))
        picks[index] = rng.choice(len(points), p=distance / distance.sum())
    return points[picks]
