"""Geography-regularised non-negative matrix factorisation (GMF), U ~ V S.

It minimises  1/2 |U - VS|^2 + alpha/2 |V|^2 + beta/2 |S|^2 + gamma/4 sum_ij e_ij |V_i - V_j|^2.
V is kept transposed, as `usage`, so that each factor is one contiguous row in both arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fleet_insights.segments.geography import Geography
from wattlens.arrays import Doubles, Floats

_TINY = np.float32(1e-12)  # keeps a factor alive, and a division finite
_SWEEPS = 3  # a sweep is cheap beside a product with the load


class Load(Protocol):
    """All that the solvers need of U [customers, intervals], wherever it is kept."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def squared_norm(self) -> float: ...

    def project(self, patterns: Floats) -> Floats:
        """S @ U.T"""

    def blend(self, usage: Floats) -> Floats:
        """V.T @ U"""


class LocalLoad:
    """A load in this process's memory."""

    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        self.shape = (rows.shape[0], rows.shape[1])
        self.squared_norm = float(_dots(rows, rows, np.float32).sum())

    def project(self, patterns: Floats) -> Floats:
        return np.ascontiguousarray((self._rows @ patterns.T).T)

    def blend(self, usage: Floats) -> Floats:
        return usage @ self._rows


@dataclass(frozen=True)
class Penalty:
    alpha: float = 0.0
    beta: float = 0.0
    gamma: float = 0.0
    geography: Geography | None = None

    def pull(self, usage: Floats) -> Floats | float:
        """gamma E V, transposed."""
        return self.gamma * self.geography.times(usage) if self.geography and self.gamma else 0.0

    @property
    def stiffness(self) -> Floats | float:
        """alpha + gamma sum_j e_ij, for each customer."""
        return self.alpha + (self.gamma * self.geography.degree if self.geography and self.gamma else 0.0)


@dataclass(frozen=True)
class Factors:
    usage: Floats  # V.T, [factors, customers]
    patterns: Floats  # S, [factors, intervals]
    objective: float = np.inf


def random_start(load: Load, factors: int, seed: int = 0) -> Factors:
    """Patterns that are the means of a few customers each, so that they start inside the data."""
    rng = np.random.default_rng(seed)
    customers = load.shape[0]
    picks = rng.random((factors, customers), np.float32) ** max(customers // 4, 1) + _TINY
    patterns = load.blend(picks / picks.sum(axis=1, keepdims=True))
    usage = rng.random((factors, customers), np.float32) / np.float32(factors)
    return Factors(usage, np.maximum(patterns, _TINY))


def multiplicative_steps(load: Load, start: Factors, penalty: Penalty) -> Iterator[Factors]:
    """The paper's updates (7) and (8), for all customers at once."""
    usage, patterns = start.usage, start.patterns
    while True:
        gain = load.project(patterns) + penalty.pull(usage)
        usage = usage * gain / (patterns @ patterns.T @ usage + penalty.stiffness * usage + _TINY)
        blend, gram = load.blend(usage), usage @ usage.T
        patterns = patterns * blend / (gram @ patterns + penalty.beta * patterns + _TINY)
        total = _misfit(load, usage, patterns, blend)
        total += _usage_cost(usage, penalty.pull(usage), penalty).sum()
        yield Factors(usage, patterns, (total + penalty.beta * _dots(patterns, patterns).sum()) / 2)


def accelerated_steps(load: Load, start: Factors, penalty: Penalty) -> Iterator[Factors]:
    """Exact updates of one factor at a time (HALS), with momentum. A step that would rise is not taken."""
    best, ahead, momentum = start, start.patterns, 0.5
    pull = penalty.pull(start.usage)
    while True:
        # E is positive semi-definite, so holding E V fixed bounds the pair term from above.
        usage = _descend(best.usage, ahead @ ahead.T, load.project(ahead) + pull, penalty.stiffness)
        blend = load.blend(usage)
        patterns = _descend(ahead, usage @ usage.T, blend, penalty.beta)
        new_pull = penalty.pull(usage)
        usage_cost = _usage_cost(usage, new_pull, penalty)
        pattern_cost = penalty.beta * _dots(patterns, patterns)
        # Scaling a factor's usage up and its pattern down leaves the fit alone, so take the cheapest scale.
        scale = (
            ((pattern_cost + _TINY) / (usage_cost + _TINY)) ** 0.25 if penalty.alpha and penalty.beta else 1
        )
        total = _misfit(load, usage, patterns, blend) + np.sum(
            usage_cost * scale**2 + pattern_cost / scale**2
        )
        if total / 2 <= best.objective:
            by = np.asarray(scale, np.float32).reshape(-1, 1)
            leap = patterns + momentum * (patterns - best.patterns)
            ahead = (np.maximum(leap, _TINY) / by).astype(np.float32, copy=False)
            best, pull = Factors(usage * by, patterns / by, total / 2), new_pull * by
            momentum = min(momentum * 1.05, 0.9)
        else:
            ahead, momentum = best.patterns, momentum / 1.5
        yield best


def factorise(
    load: Load, start: Factors, penalty: Penalty, tolerance: float = 2e-3, max_steps: int = 200
) -> Factors:
    """Step until three steps together gain less than `tolerance` of the objective."""
    objectives = [np.inf] * 3
    for _, found in zip(range(max_steps), accelerated_steps(load, start, penalty), strict=False):
        if objectives[-3] - found.objective <= tolerance * abs(found.objective):
            break
        objectives.append(found.objective)
    return found


def _descend(rows: Floats, gram: Floats, target: Floats, ridge: Floats | float) -> Floats:
    """Lower 1/2 tr(X.T gram X) - <target, X> + ridge/2 X^2 over X >= 0, one row at a time."""
    rows = rows.copy()
    own = np.diag(gram)
    others = gram - np.diag(own)
    inverse = 1 / (own[:, None] + ridge + _TINY)
    for factor in list(range(len(rows))) * _SWEEPS:
        np.maximum((target[factor] - others[factor] @ rows) * inverse[factor], _TINY, out=rows[factor])
    return rows


def _misfit(load: Load, usage: Floats, patterns: Floats, blend: Floats) -> float:
    """|U - VS|^2, from the products at hand."""
    explained = _dots(patterns, 2 * blend - usage @ usage.T @ patterns).sum()
    return load.squared_norm - float(explained)


def _usage_cost(usage: Floats, pull: Floats | float, penalty: Penalty) -> Doubles:
    """Twice each factor's share of the alpha and gamma terms."""
    return np.maximum(_dots(usage, penalty.stiffness * usage - pull), 0)


def _dots(left: Floats, right: Floats, dtype: type = np.float64) -> Doubles:
    return np.asarray(np.einsum("ij,ij->i", left, right, dtype=dtype), np.float64)
