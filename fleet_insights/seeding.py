"""Starting centres for k-means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def random_centres(points: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    return points[rng.choice(len(points), count, replace=False)]


def spaced_centres(points: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """As in k-means++, which finds small groups but also outliers."""
    lengths = np.einsum("ij,ij->i", points, points)
    picks, nearest = [rng.choice(len(points))], np.full(len(points), np.inf)
    while len(picks) < count:
        squared = lengths - 2 * (points @ points[picks[-1]]) + lengths[picks[-1]]
        nearest = np.minimum(nearest, np.maximum(squared, 1e-12))
        picks.append(rng.choice(len(points), p=nearest / nearest.sum()))
    return points[picks]
