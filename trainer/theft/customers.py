"""The meters that a training or an evaluation is given."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from onnx_models.theft.days import Days
from onnx_models.theft.fleet import to_days
from wattlens.arrays import Bools, Floats
from wattlens.tables.fleet import Fleet, read_fleet
from wattlens.tables.options import TableOptions


@dataclass(frozen=True)
class Source:
    """The meters of one table."""

    name: str
    meters: list[str]
    days: Days
    labels: Floats  # 1 theft, 0 honest, NaN not known
    fast: Fleet | None = None  # the whole table, if any of its meters is fast

    def select(self, keep: Bools) -> "Source":
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        meters = [self.meters[row] for row in rows]
        return replace(self, meters=meters, days=self.days.select(rows), labels=self.labels[rows])


@dataclass(frozen=True)
class Customers:
    sources: Sequence[Source]
    labelled: bool
    """Whether to learn from the labels. If not, every meter here is taken to be honest."""

    @property
    def labels(self) -> Floats:
        return np.concatenate([source.labels for source in self.sources])

    def select(self, keep: Bools) -> "Customers":
        parts = np.split(keep, np.cumsum([len(source.meters) for source in self.sources])[:-1])
        return replace(self, sources=[s.select(part) for s, part in zip(self.sources, parts, strict=True)])

    def split(self, percent: int) -> tuple["Customers", "Customers"]:
        """About `percent` of the meters, and the rest. A meter's side depends on its id alone."""
        held = np.array(
            [zlib.crc32(m.encode()) % 100 < percent for s in self.sources for m in s.meters], bool
        )
        return self.select(held), self.select(~held)


def read_customers(
    paths: Sequence[Path], options: TableOptions, *, simulate: bool, keep_fast: bool = False
) -> Customers:
    """With `simulate`, or if no meter is labelled as theft, the meters that are not so labelled."""
    sources = []
    for path in paths:
        fleet = read_fleet(path, options, keep_fast=keep_fast, labelled=True)
        labels = np.full(len(fleet.meters), np.nan, np.float32) if fleet.labels is None else fleet.labels
        sources.append(Source(path.stem, fleet.meters, to_days(fleet), labels, fleet if fleet.fast else None))
    customers = Customers(sources, labelled=True)
    if simulate or not (customers.labels == 1).any():
        return replace(customers.select(customers.labels != 1), labelled=False)
    return customers
