"""A load kept in blocks of customers on Dask workers. Only the factors travel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fleet_insights.segments.factorise import LocalLoad
from wattlens.arrays import Floats
from wattlens.errors import WattlensError

try:
    from distributed import Client, KilledWorker
    from distributed.client import FutureCancelledError
except ModuleNotFoundError:
    raise WattlensError(
        "a scheduler needs Dask. In the wattlens folder, run: pip install '.[dask]'"
    ) from None

_PATIENCE_S = 20
_BLOCK_BYTES = 128e6


class DaskLoad:
    def __init__(self, client: Client, rows: Floats) -> None:
        workers = list(client.nthreads())
        count = len(workers) * int(np.ceil(rows.nbytes / _BLOCK_BYTES / len(workers)))
        self._client = client
        self._cuts = np.linspace(0, len(rows), count + 1).astype(int)[1:-1]
        self._holders = [workers[index % len(workers)] for index in range(count)]
        self._blocks = [
            client.scatter(block, workers=[holder], hash=False)
            for holder, block in zip(self._holders, np.split(rows, self._cuts), strict=True)
        ]
        self.shape = (rows.shape[0], rows.shape[1])
        self.squared_norm = LocalLoad(rows).squared_norm

    def project(self, patterns: Floats) -> Floats:
        parts = self._products(self._blocks, [patterns.T] * len(self._blocks))
        return np.ascontiguousarray(np.concatenate(parts).T)

    def blend(self, usage: Floats) -> Floats:
        total: Floats = np.sum(self._products(np.split(usage, self._cuts, axis=1), self._blocks), axis=0)
        return total

    def _products(self, lefts: Sequence[object], rights: Sequence[object]) -> list[Floats]:
        """Each product runs where its block is, or an idle worker would fetch the block to take the task.

        Workers need NumPy, and not wattlens.
        """
        products = [
            self._client.submit(np.matmul, left, right, workers=[holder], pure=False)
            for left, right, holder in zip(lefts, rights, self._holders, strict=True)
        ]
        return list(self._client.gather(products))


@contextmanager
def load_on_workers(rows: Floats, scheduler: str) -> Iterator[DaskLoad]:
    try:
        client = Client(scheduler, timeout=_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WattlensError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_S)
            yield DaskLoad(client, rows)
        except (OSError, KilledWorker, FutureCancelledError) as error:
            raise WattlensError(f"the Dask cluster at {scheduler} lacks or lost a worker: {error}") from None
