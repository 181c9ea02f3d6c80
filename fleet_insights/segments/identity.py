"""Segment ids that last from one refresh to the next."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from wattlens.arrays import Ints


def keep_ids(labels: Ints, previous: Ints, newest_id: int) -> Ints:
    """Give each cluster the earlier id (0 is none) that keeps the most homes where they were.

    A cluster with no forerunner gets an id above `newest_id`, the largest cluster first.
    """
    _, first_homes, sizes = np.unique(labels, return_index=True, return_counts=True)
    known = previous > 0
    earlier_ids, earlier = np.unique(previous[known], return_inverse=True)
    overlap = np.zeros((len(sizes), len(earlier_ids)))
    np.add.at(overlap, (labels[known], earlier), 1)
    ids = np.zeros(len(sizes), np.int64)
    for cluster, match in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        if overlap[cluster, match]:
            ids[cluster] = earlier_ids[match]
    fresh = [cluster for cluster in np.lexsort((first_homes, -sizes)) if not ids[cluster]]
    ids[fresh] = newest_id + 1 + np.arange(len(fresh))
    return ids[labels]
