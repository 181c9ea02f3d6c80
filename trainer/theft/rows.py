"""The rows of features that a model is fitted to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from onnx_models.theft.comparison import Features
from onnx_models.theft.days import MIN_DAYS, Days, histories
from onnx_models.theft.model import feature_matrix
from onnx_models.theft.suspicion import Inquiry
from trainer.theft.customers import Customers
from wattlens.arrays import Bools, Floats, Ints
from wattlens.errors import WattlensError
from wattlens.progress import progress


@dataclass(frozen=True)
class Rows:
    """Rows that have the same features."""

    features: Features
    is_theft: Floats
    home: Ints
    by_hour: bool
    kind: Ints  # of a simulated case

    def select(self, keep: Bools) -> "Rows":
        features = {name: values[keep] for name, values in self.features.items()}
        return Rows(features, self.is_theft[keep], self.home[keep], self.by_hour, self.kind[keep])


@dataclass(frozen=True)
class Table:
    """All the rows, with NaN for the features that a row of daily totals lacks."""

    names: tuple[str, ...]
    matrix: Floats
    is_theft: Floats
    home: Ints
    by_hour: Bools
    kind: Ints

    @classmethod
    def of(cls, parts: Iterable[Rows]) -> "Table":
        if not (rows := list(parts)):
            raise WattlensError(f"no meter has the {MIN_DAYS} usable days that training needs")
        names = max((tuple(part.features) for part in rows), key=len)
        return cls(
            names,
            np.concatenate([feature_matrix(part.features, names) for part in rows]),
            np.concatenate([part.is_theft for part in rows], dtype=np.float32),
            np.concatenate([part.home for part in rows]),
            np.concatenate([np.full(len(part.home), part.by_hour) for part in rows]),
            np.concatenate([part.kind for part in rows]),
        )

    def select(self, keep: Bools) -> "Table":
        return Table(
            self.names,
            self.matrix[keep],
            self.is_theft[keep],
            self.home[keep],
            self.by_hour[keep],
            self.kind[keep],
        )


def customer_rows(customers: Customers, rng: Generator | None = None) -> Iterator[Rows]:
    """A row for each labelled meter's daily totals, and one for its hours if it has them.

    With `rng`, each meter also loses the days that one of the other class lacks. Both classes then have the
    same gaps, so a model cannot learn from them.
    """
    first = 0
    with progress("Features", len(customers.labels)) as bar:
        for source in customers.sources:
            classes = [np.flatnonzero(source.labels == label) for label in (0, 1)]
            for rows, chunk in source.days.chunks():
                labels = source.labels[rows]
                if rng and all(map(len, classes)):
                    honest, thief = (rng.choice(members, len(rows)) for members in classes)
                    chunk = _with_gaps_of(source.days.select(np.where(labels == 1, honest, thief)), chunk)
                yield from _chunk_rows(chunk, labels, first + rows)
                bar.update(len(rows))
            first += len(source.meters)


def _with_gaps_of(others: Days, days: Days) -> Days:
    hourly_kw = (
        None if days.hourly_kw is None or others.hourly_kw is None else days.hourly_kw + 0 * others.hourly_kw
    )
    return replace(days, total_kwh=days.total_kwh + 0 * others.total_kwh, hourly_kw=hourly_kw)


def _chunk_rows(days: Days, labels: Floats, home: Ints) -> Iterator[Rows]:
    views = list(histories(days, by_hour=False))
    if days.hourly_kw is not None:
        views += [history for history in histories(days) if history.hourly_kw is not None]
    for history in views:
        row, by_hour = history.rows, history.hourly_kw is not None
        rows = Rows(Inquiry(history).of_customers().features, labels[row], home[row], by_hour, 0 * row)
        yield rows.select(~np.isnan(labels[row]))
