"""The similarity of addresses, held as one grouping per level and never as a matrix of customers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError

Address = tuple[str, ...]


@dataclass(frozen=True)
class Geography:
    """E = members.T @ diag(weights) @ members: e_ij sums the weights of their shared prefixes."""

    members: sparse.csr_array  # [groups of every level, customers]
    weights: Floats  # [groups]

    @classmethod
    def weighted(cls, levels: Sequence[Ints], weights: Sequence[float]) -> "Geography":
        """The paper's similarity, formula (1), with `weights` as its lambdas."""
        blocks = [membership(groups) for groups in levels]
        shares = np.asarray(weights, np.float32) / np.float32(sum(weights))
        return cls(sparse.vstack(blocks, "csr"), np.repeat(shares, [block.shape[0] for block in blocks]))

    @classmethod
    def of(cls, addresses: Sequence[Address], importance: Sequence[float] = ()) -> "Geography | None":
        """Weigh each level by its importance over its group size; None if no level tells homes apart.

        A town has far more pairs than a street, and would otherwise drown it in a large fleet.
        """
        levels = group_by_prefix(addresses)
        if levels and importance and len(importance) != len(levels):
            raise WattlensError(f"{len(importance)} level weights are given for {len(levels)} address levels")
        located = np.array([bool(address) for address in addresses])
        useful = [
            (groups, weight / np.bincount(groups)[groups].mean())
            for groups, weight in zip(levels, importance or [1.0] * len(levels), strict=False)
            if 1 < len(np.unique(groups[located])) < located.sum()
        ]
        return cls.weighted(*zip(*useful, strict=True)) if useful else None

    @cached_property
    def degree(self) -> Floats:
        """The row sums of E."""
        return self.times(np.ones((1, self.members.shape[1]), np.float32))[0]  # type: ignore[no-any-return]

    def times(self, rows: Floats) -> Floats:
        """rows @ E, for rows of [any, customers]."""
        sums = self.weights[:, None] * (self.members @ rows.T)
        return np.ascontiguousarray((self.members.T @ sums).T)


def group_by_prefix(addresses: Sequence[Address]) -> list[Ints]:
    """For each level, a code that customers share if their addresses agree down to it."""
    levels = []
    for depth in range(1, max(map(len, addresses), default=0) + 1):
        codes: dict[Address | int, int] = {}
        # An address that stops short has no neighbours at the deeper levels.
        keys = (address[:depth] if len(address) >= depth else row for row, address in enumerate(addresses))
        levels.append(np.array([codes.setdefault(key, len(codes)) for key in keys], np.int64))
    return levels


def membership(groups: Ints, count: int = 0) -> sparse.csr_array:
    """The [groups, customers] indicator: multiplying by it sums each group."""
    size = len(groups)
    shape = (count or int(groups.max()) + 1, size)
    return sparse.csc_array((np.ones(size, np.float32), groups, np.arange(size + 1)), shape).tocsr()
