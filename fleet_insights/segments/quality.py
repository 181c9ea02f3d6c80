"""Measures of a clustering of unit-length points. Each needs only the clusters' sums, never all pairs."""

import numpy as np

from wattlens.arrays import Bools, Floats, Ints


def cluster_sums(points: Floats, labels: Ints, clusters: int = 0) -> Floats:
    members: Bools = np.arange(clusters or labels.max() + 1)[:, None] == labels
    return members.astype(np.float32) @ points


def spread(points: Floats, labels: Ints) -> float:
    """The mean squared distance from a point to its cluster's mean: k-means' own objective."""
    squares = (cluster_sums(points, labels).astype(np.float64) ** 2).sum(axis=1)
    return max(float(1 - (squares / np.maximum(np.bincount(labels), 1)).sum() / len(points)), 0.0)


def h_index(points: Floats, labels: Ints) -> float:
    """The paper's formula (11): similarity within clusters over that between them. Higher is better.

    Pairs within a cluster count once. The formula halves its denominator, so no structure at all gives 2.
    """
    sums, sizes = cluster_sums(points, labels).astype(np.float64), np.bincount(labels)
    own = (sums**2).sum(axis=1)
    within = np.where(sizes > 1, (own - sizes) / np.maximum(sizes * (sizes - 1), 1), 1)
    between = (sums @ sums.sum(axis=0) - own) / np.maximum(2 * sizes * (len(points) - sizes), 1)
    return float(within.sum() / between.sum()) if between.sum() > 0 else np.nan
