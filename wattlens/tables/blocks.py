"""A fleet's readings as they come from its table, in little memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wattlens.arrays import Floats, Ints


class Coded(NamedTuple):
    """The array `distinct[codes]`. Without codes, it is `distinct` itself."""

    distinct: Ints
    codes: NDArray[Any] | slice = slice(None)

    def whole(self) -> Ints:
        return self.distinct[self.codes]


def coded(numbers: Ints) -> Coded:
    """Meters and times recur, so a byte or two a row will usually hold them."""
    found = pa.array(numbers).dictionary_encode()
    if len(distinct := found.dictionary.to_numpy()) > len(numbers) / 2:
        return Coded(numbers)
    return Coded(distinct.copy(), pooled(found.indices.to_numpy().astype(np.min_scalar_type(len(distinct)))))


def pooled(array: NDArray[Any]) -> NDArray[Any]:
    """A copy in Arrow's memory pool, which unlike the C heap can be given back to the system afterwards."""
    copy: NDArray[Any] = pa.concat_arrays([pa.array(array)]).to_numpy()
    return copy


class Block(NamedTuple):
    """Readings, as three arrays that broadcast together."""

    meters: Coded
    times_ms: Coded
    values: Floats


def by_meter(blocks: list[Block], *, keep_blank: bool = False) -> Iterator[tuple[int, Ints, Floats]]:
    """Each meter's readings in order of time. It empties the list, to spare memory."""
    parts = []
    while blocks:
        block = blocks.pop()
        kept = ~np.isnan(block.values) | keep_blank
        arrays = np.broadcast_arrays(
            block.meters.whole().astype(np.int32), block.times_ms.whole(), block.values
        )
        parts.append([array[kept] for array in arrays])
    meters, times_ms, values = map(np.concatenate, zip(*reversed(parts), strict=True))
    del parts
    ends = np.bincount(meters).cumsum()
    for meter, rows in enumerate(np.split(np.argsort(meters, kind="stable"), ends[:-1])):
        if len(rows):
            rows = rows[np.argsort(times_ms[rows], kind="stable")]
            yield meter, times_ms[rows], values[rows]
