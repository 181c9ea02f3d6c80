"""Train a theft model on labelled customers, or on attacks simulated on honest ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from onnx_models.manifest import digest
from onnx_models.theft.comparison import Features
from onnx_models.theft.days import MIN_DAYS, Days, histories
from onnx_models.theft.model import Calibration, Detail, TheftManifest, feature_matrix
from onnx_models.theft.suspicion import Inquiry
from trainer.theft.attacks import ATTACKS, Change
from trainer.theft.cases import Homes, Rows, as_days, simulate_rows
from trainer.theft.export import export
from trainer.theft.fitting import FOLDS, Ensemble, fit
from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError

MIN_CUSTOMERS = 12
_HONEST_SHARES = (0.99, 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)
_CALIBRATION_DAYS = (28, 35, 42, 56, 56, 56, 56, 84, 112, 168)


@dataclass(frozen=True)
class Trained:
    manifest: TheftManifest
    graph: bytes
    customers: int
    rows: int
    network_weight: float


@dataclass(frozen=True)
class Table:
    """All training rows."""

    names: tuple[str, ...]
    matrix: Floats
    is_theft: Floats
    home: Ints

    @classmethod
    def of(cls, parts: Iterable[Rows]) -> "Table":
        rows = list(parts)
        names = tuple(max((part.features for part in rows), key=len, default={}))
        return cls(
            names,
            np.concatenate(
                [feature_matrix(part.features, names) for part in rows] or [np.empty((0, 0), np.float32)]
            ),
            np.concatenate([part.is_theft for part in rows] or [[]]).astype(np.float32),
            np.concatenate([part.home for part in rows] or [[]]).astype(np.int64),
        )

    @property
    def by_hour(self) -> Floats:
        return np.isfinite(self.matrix[:, -1]) & ("slide" in self.names)


def train_on_labels(days: Days, labels: Floats, *, rounds: int, seed: int) -> Trained:
    """`labels` is 1 for a customer who stole at some time in `days`, 0 for an honest one, NaN if not known."""
    rng = np.random.default_rng(seed)
    table = Table.of(customer_rows(days, labels, rng))
    home, first = np.unique(table.home, return_index=True)
    thieves = int(table.is_theft[first].sum())
    if min(thieves, len(home) - thieves) < MIN_CUSTOMERS:
        raise WattlensError(
            f"training on labels needs {MIN_CUSTOMERS} customers of each class with {MIN_DAYS} usable days, "
            f"and there are {thieves} with theft and {len(home) - thieves} without; "
            "--simulate trains on the honest ones alone"
        )
    fold = np.empty(len(days), np.int64)
    fold[home[np.lexsort((rng.random(len(home)), labels[home]))]] = np.arange(len(home)) % FOLDS
    ensemble, left_out = fit(table.matrix, table.is_theft, fold[table.home], rounds, seed)
    honest = table.is_theft == 0
    calibration: dict[Detail, Calibration] = {"daily": _calibrate(left_out[honest & ~table.by_hour])}
    if (honest & table.by_hour).sum() >= MIN_CUSTOMERS:
        calibration["hourly"] = _calibrate(left_out[honest & table.by_hour])
    return _finish(ensemble, table, "real", calibration)


def customer_rows(days: Days, labels: Floats, rng: Generator | None = None) -> Iterator[Rows]:
    """A row for each labelled customer's daily totals, and one for its hours.

    With `rng`, each customer also loses the days that one of the other class lacks. Both classes then have
    the same gaps, so a model cannot learn from them.
    """
    classes = [np.flatnonzero(labels == label) for label in (0, 1)]
    absent = np.isnan(days.total_kwh)
    if days.hourly_kw is not None:
        absent &= np.isnan(days.hourly_kw).all(2)
    for rows, chunk in days.chunks():
        if rng and all(map(len, classes)):
            honest, thief = (rng.choice(members, len(rows)) for members in classes)
            blank = np.where(
                absent[np.where(labels[rows] == 1, honest, thief)], np.float32("nan"), np.float32(0)
            )
            hourly_kw = None if chunk.hourly_kw is None else chunk.hourly_kw + blank[..., None]
            chunk = replace(chunk, total_kwh=chunk.total_kwh + blank, hourly_kw=hourly_kw)
        for history in (
            *histories(chunk, by_hour=False),
            *(h for h in histories(chunk) if h.hourly_kw is not None),
        ):
            inquiry = Inquiry(history)
            home = rows[history.rows[inquiry.row]]
            if (labelled := ~np.isnan(labels[home])).any():
                features = {name: values[labelled] for name, values in inquiry.customer_features()[0].items()}
                yield Rows(features, labels[home[labelled]], home[labelled])


def train_on_simulation(
    homes: Homes, *, cases: int, rounds: int, seed: int, attacks: Mapping[str, Change] = ATTACKS
) -> Trained:
    """`homes` are taken to be honest."""
    if len(homes) < MIN_CUSTOMERS:
        raise WattlensError(
            f"training needs {MIN_CUSTOMERS} honest meters with {MIN_DAYS} usable days, and there are {len(homes)}"
        )
    rng = np.random.default_rng(seed)
    table = Table.of(simulate_rows(homes, cases, rng, attacks))
    fold = np.empty(homes.number.max() + 1, np.int64)
    fold[homes.number[np.lexsort((rng.random(len(homes)), homes.count))]] = np.arange(len(homes)) % FOLDS
    ensemble, _ = fit(table.matrix, table.is_theft, fold[table.home], rounds, seed)
    calibration = {}
    for by_hour in {False, homes.has_hours}:
        found: list[Floats] = []
        for member in range(FOLDS):
            unseen = homes.select(np.flatnonzero(fold[homes.number] == member))
            judge = partial(_judge, ensemble, table.names, member)
            for length in _CALIBRATION_DAYS:
                kw = unseen.stretch(rng, unseen.pick(rng, cases // 200 + 30), length)
                for _, chunk in as_days(kw, by_hour=by_hour).chunks():
                    found += [Inquiry(history).judge_changes(judge).log_odds for history in histories(chunk)]
        calibration["hourly" if by_hour else "daily"] = _calibrate(np.concatenate(found))
    return _finish(ensemble, table, "simulated", calibration)


def _judge(ensemble: Ensemble, names: Sequence[str], member: int, features: Features) -> Floats:
    return ensemble.log_odds(feature_matrix(features, names), member)


def _calibrate(honest_log_odds: Floats) -> Calibration:
    """Quantiles as far out as the sample reaches."""
    shares = np.array([share for share in _HONEST_SHARES if share * (len(honest_log_odds) + 1) >= 1])
    log_odds = np.quantile(honest_log_odds, 1 - shares, method="weibull") + 1e-3 * np.arange(len(shares))
    return Calibration(log_odds=tuple(log_odds.round(4)), honest_share=tuple(shares))


def _finish(ensemble: Ensemble, table: Table, labels: str, calibration: dict[Detail, Calibration]) -> Trained:
    graph = export(ensemble, table.matrix[:: len(table.matrix) // 1000 + 1])
    manifest = TheftManifest(
        sha256=digest(graph), labels=labels, features=table.names, calibration=calibration
    )
    return Trained(manifest, graph, len(np.unique(table.home)), len(table.matrix), ensemble.network_weight)
