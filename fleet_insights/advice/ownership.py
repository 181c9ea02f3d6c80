"""What each home has."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from fleet_insights.advice.catalogue import Catalogue
from fleet_insights.advice.savings import Use


def with_evidence(
    adopted: sparse.csr_array, catalogue: Catalogue, uses: Mapping[str, Use]
) -> sparse.csr_array:
    """[homes, items]: what homes said that they have, and what their readings show."""
    shown = [np.empty((2, 0), np.int64)]
    for column, item in enumerate(catalogue.items.values()):
        if item.shown_by and item.shown_by.use in uses:
            homes = np.flatnonzero(uses[item.shown_by.use].kwh_per_year > item.shown_by.above_kwh)
            shown.append(np.stack([homes, np.full_like(homes, column)]))
    where = np.concatenate(shown, axis=1)
    return (adopted + sparse.csr_array((np.ones(where.shape[1], np.float32), where), adopted.shape)).sign()
