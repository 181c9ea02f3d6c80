"""k-means by cosine similarity, over points of unit length."""

import numpy as np

from fleet_insights.loads import unit_rows
from fleet_insights.seeding import random_centres, spaced_centres
from fleet_insights.segments.quality import cluster_sums, spread
from wattlens.arrays import Floats, Ints

SAMPLE = 4000  # enough points to place a few centres; the rest only refine them
_STARTS = (spaced_centres, random_centres) * 5
_MAX_STEPS = 100
_SMALLEST = 3


def cosine_kmeans(points: Floats, clusters: int, seed: int = 0) -> Ints:
    """Labels from 0: the tightest of several runs, preferring those that spend no cluster on an outlier."""
    rng = np.random.default_rng(seed)
    sample = points[rng.permutation(len(points))[:SAMPLE]]
    runs = [settle(sample, start(sample, clusters, rng)) for start in _STARTS]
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
