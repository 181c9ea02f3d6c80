"""k-means seeded by a firefly search, in which each firefly is a whole set of centres."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fleet_insights.seeding import spaced_centres
from wattlens.arrays import Doubles, Ints

FIREFLIES = 12
_MAX_STEPS = 150
_WARM_UP_STEPS = 6
_THRESHOLD = 1e-5
_ATTRACTION = 1.0  # beta_0
_ABSORPTION = 1.0  # gamma
_STEP = 0.05  # alpha
_PATIENCE = 5  # steps without a gain; one alone proves nothing in a random search
_SAMPLE = 2000


@dataclass(frozen=True)
class Clusters:
    centres: Doubles
    labels: Ints
    objective: float  # the mean squared distance to the nearest centre
    steps: int


def weigh(features: Doubles, weights: Doubles) -> Doubles:
    """Points whose plain distances are the weighted distances between the rows of `features`."""
    return np.asarray(features * np.sqrt(weights / weights.sum()))


def firefly_kmeans(points: Doubles, count: int, seed: int = 0) -> Clusters:
    """Clusters of weighed points: `count` of them, or as many as there are distinct points."""
    rng = np.random.default_rng(seed)
    sample = points[rng.permutation(len(points))[:_SAMPLE]]
    count = min(count, len(np.unique(sample, axis=0)))
    # From bare random points, the swarm gathers round whichever firefly happens to start brightest.
    starts = [kmeans(sample, spaced_centres(sample, count, rng), _WARM_UP_STEPS) for _ in range(FIREFLIES)]
    search = firefly_search(sample, np.stack([start.centres for start in starts]), rng)
    found = kmeans(points, search.centres)
    return replace(found, steps=sum(run.steps for run in (*starts, search, found)))


def kmeans(points: Doubles, centres: Doubles, max_steps: int = _MAX_STEPS) -> Clusters:
    found = _assign(points, centres)
    for step in range(1, max_steps + 1):
        before, found = found, replace(_assign(points, _cluster_means(points, found)), steps=step)
        if before.objective <= found.objective * (1 + _THRESHOLD):
            break
    return found


def firefly_search(
    points: Doubles, swarm: Doubles, rng: np.random.Generator, improved: bool = True
) -> Clusters:
    """The brightest firefly seen, from a swarm of [fireflies, centres, features].

    Without `improved`, this is the plain search that the paper compares with.
    """
    history = [_assign(points, swarm[0])]
    for step in range(1, _MAX_STEPS + 1):
        # The squared distances less the points' own lengths, which are the same for every firefly.
        centres = swarm.reshape(-1, swarm.shape[2])
        squared = -2 * centres @ points.T + (centres**2).sum(axis=1, keepdims=True)
        swarm = swarm[squared.reshape(*swarm.shape[:2], -1).min(axis=1).sum(axis=1).argsort()]
        brightest = _assign(points, swarm[0])
        best = min(history[-1], brightest, key=lambda clusters: clusters.objective)
        history.append(best)
        if step > _PATIENCE and history[-1 - _PATIENCE].objective <= best.objective * (1 + _THRESHOLD):
            break
        swarm = _fly(swarm, _cluster_means(points, brightest), rng, improved)
    return Clusters(best.centres, best.labels, best.objective, step)


def _fly(swarm: Doubles, means: Doubles, rng: np.random.Generator, improved: bool) -> Doubles:
    """Move each firefly towards every brighter one; `swarm` is sorted, the brightest first."""
    # A set of centres has no order, so pair them off before taking differences.
    swarm = np.stack([centres[linear_sum_assignment(cdist(means, centres))[1]] for centres in swarm])
    for brighter in range(len(swarm) - 1):
        gap = swarm[brighter] - swarm[brighter + 1 :]
        squared = _ABSORPTION * (gap**2).sum(axis=(1, 2), keepdims=True)
        swarm[brighter + 1 :] += _ATTRACTION * gap * (1 / (1 + squared) if improved else np.exp(-squared))
    noise = rng.uniform(-1, 1, swarm.shape)
    swarm += _STEP * noise * ((swarm - means) ** 2 if improved else 0.5)
    if improved:
        swarm[-1] = means  # the paper's new centres; without them the search never settles
    return swarm


def _assign(points: Doubles, centres: Doubles) -> Clusters:
    squared = cdist(centres, points, "sqeuclidean")
    return Clusters(centres, squared.argmin(axis=0), float(squared.min(axis=0).mean()), 0)


def _cluster_means(points: Doubles, clusters: Clusters) -> Doubles:
    members = np.arange(len(clusters.centres))[:, None] == clusters.labels
    sizes = members.sum(axis=1, keepdims=True)
    return np.where(sizes > 0, members @ points / np.maximum(sizes, 1), clusters.centres)
