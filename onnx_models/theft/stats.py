"""Statistics along the last axis that skip NaN. NumPy's are slow on short rows, and warn of empty ones."""

import numpy as np

from wattlens.arrays import Bools, Floats

_TINY = np.float32(1e-12)


def count(values: Floats) -> Floats:
    """How many values are known."""
    return _sum((values == values).astype(np.float32))


def mean(values: Floats) -> Floats:
    """0 where no value is known."""
    return ratio(_sum(known(values)), np.maximum(count(values), 1))


def share(where: Bools, values: Floats) -> Floats:
    """The share of the known values at which `where` holds."""
    return ratio(_sum(where.astype(np.float32)), np.maximum(count(values), 1))


def spread(values: Floats) -> Floats:
    """The standard deviation."""
    return np.sqrt(mean(np.square(values - mean(values)[..., None])))


def correlation(first: Floats, second: Floats) -> Floats:
    """Pearson's r, with an unknown value taken as its row's mean; 0 where either row is constant."""
    a, b = known(first - mean(first)[..., None]), known(second - mean(second)[..., None])
    return ratio(_sum(a * b), np.sqrt(_sum(a * a) * _sum(b * b) + _TINY))


def quantiles(values: Floats, *shares: float) -> Floats:
    """Nearest-rank quantiles, [shares, rows, ...]. A row's arrays must be known in the same places."""
    ordered = np.sort(values)
    last = np.maximum(count(first_of_each(ordered)) - 1, 0)
    rows = np.arange(len(values))
    return np.stack([ordered[rows, ..., np.rint(last * at).astype(np.intp)] for at in shares])


def first_of_each(values: Floats) -> Floats:
    """[rows, last axis] of [rows, ..., last axis]."""
    while values.ndim > 2:
        values = values[:, 0]
    return values


def ratio(above: Floats, below: Floats) -> Floats:
    """NumPy's type hints take a quotient of float32 for float64."""
    return (above / below).astype(np.float32, copy=False)


def known(values: Floats) -> Floats:
    """With 0 for NaN."""
    return np.where(values == values, values, np.float32(0))


def _sum(values: Floats) -> Floats:
    total: Floats = np.einsum("...i->...", values)
    return total
