"""A load kept in blocks of customers on Dask workers. Only the factors travel."""

from collections.abc import Iterator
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
        self._blocks = [
            client.scatter(block, workers=[workers[index % len(workers)]], hash=False)
            for index, block in enumerate(np.split(rows, self._cuts))
        ]
        self.shape = (rows.shape[0], rows.shape[1])
        self.squared_norm = LocalLoad(rows).squared_norm

    def project(self, patterns: Floats) -> Floats:
        parts = self._products(self._blocks, [patterns.T] * len(self._blocks))
        return np.ascontiguousarray(np.concatenate(parts).T)

    def blend(self, usage: Floats) -> Floats:
        total: Floats = np.sum(self._products(np.split(usage, self._cuts, axis=1), self._blocks), axis=0)
        return total

    def _products(self, lefts: object, rights: object) -> list[Floats]:
        """Dask runs each product where its block is. Workers need NumPy, and not wattlens."""
        return list(self._client.gather(self._client.map(np.matmul, lefts, rights, pure=False)))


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
