"""The cleaning steps of Liang, Liang and Huang: Newton interpolation and 3-sigma repair."""

import numpy as np

from onnx_models.theft.stats import mean, spread
from wattlens.arrays import Floats

_LONGEST_GAP = 2


def interpolate(series: Floats) -> Floats:
    """Fill gaps of one or two values in each row, by Newton's cubic through two neighbours on each side.

    The result stays between the two nearest neighbours, because a cubic can swing past them. Longer gaps,
    and those without four neighbours, stay NaN.
    """
    filled = series.copy()
    known = ~np.isnan(series)
    for gap in range(1, _LONGEST_GAP + 1):
        nodes = (0, 1, gap + 2, gap + 3)
        places = max(series.shape[1] - nodes[-1], 0)
        found = np.ones((len(series), places), bool)
        for offset in range(gap + 4):
            found &= known[:, offset : offset + places] == (offset in nodes)
        row, first = np.nonzero(found)
        values = [series[row, first + node] for node in nodes]
        low, high = np.minimum(values[1], values[2]), np.maximum(values[1], values[2])
        for order in range(1, 4):  # divided differences, in place
            for i in range(3, order - 1, -1):
                values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order])
        for at in range(2, gap + 2):
            estimate = values[3]
            for i in (2, 1, 0):
                estimate = values[i] + (at - nodes[i]) * estimate
            filled[row, first + at] = estimate.clip(low, high)
    return filled


def three_sigma(series: Floats) -> tuple[Floats, Floats]:
    """The bounds, for each row, beyond which a value is an outlier. Repair is clipping to them."""
    centre, reach = mean(series)[:, None], 3 * spread(series)[:, None]
    return centre - reach, centre + reach
