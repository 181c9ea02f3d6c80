"""The two unsupervised detectors that the paper compares with. Each scores how unusual a row is."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor

from wattlens.arrays import Doubles, Floats

Detector = Callable[[Floats], Doubles]


def fuzzy_c_means(rows: Floats, rng: Generator, clusters: int = 8, fuzziness: float = 1.2) -> Detector:
    """A row's share of the objective. The usual fuzziness of 2 merges all centres in this many dimensions."""

    def memberships(distances: Doubles) -> Doubles:
        weights = (distances / distances.min(1, keepdims=True)) ** (-1 / (fuzziness - 1))
        shares: Doubles = weights / weights.sum(1, keepdims=True)
        return shares

    centres = rows[rng.choice(len(rows), min(clusters, len(rows)), replace=False)]
    for _ in range(40):
        weights = memberships(cdist(rows, centres, "sqeuclidean") + 1e-9) ** fuzziness
        centres = weights.T @ rows / weights.sum(0)[:, None]

    def score(others: Floats) -> Doubles:
        distances = cdist(others, centres, "sqeuclidean") + 1e-9
        scores: Doubles = (memberships(distances) ** fuzziness * distances).sum(1)
        return scores

    return score


def local_outlier_factor(rows: Floats, _: Generator) -> Detector:
    fitted = LocalOutlierFactor(min(20, len(rows) - 1), novelty=True).fit(rows)
    return lambda others: -fitted.score_samples(others).astype(np.float64)


BASELINES: dict[str, Callable[[Floats, Generator], Detector]] = {
    "fuzzy c-means": fuzzy_c_means,
    "LOF": local_outlier_factor,
}
