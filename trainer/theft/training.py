"""Train a theft model on labelled customers, or on attacks simulated on honest ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator
from sklearn.metrics import roc_auc_score

from onnx_models.manifest import digest
from onnx_models.theft.comparison import Features
from onnx_models.theft.days import MIN_DAYS
from onnx_models.theft.model import Calibration, Detail, TheftManifest, feature_matrix
from onnx_models.theft.suspicion import Evidence
from trainer.theft.cases import KINDS, Homes, as_days, evidence_of, simulate_rows
from trainer.theft.customers import Customers
from trainer.theft.export import export
from trainer.theft.fitting import FOLDS, Ensemble, fit
from trainer.theft.rows import Table, customer_rows
from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError
from wattlens.progress import progress

MIN_CUSTOMERS = 12
_HONEST_SHARES = (0.99, 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)
_CALIBRATION_DAYS = (28, 35, 42, 56, 56, 56, 56, 56, 84, 168, 336)


@dataclass(frozen=True)
class Recipe:
    cases: int
    rounds: int
    seed: int


@dataclass(frozen=True)
class Trained:
    manifest: TheftManifest
    graph: bytes
    recipe: Recipe
    customers: int
    network_weight: float
    left_out_auc: float
    """Of the training rows, each judged by the member that had not seen its meter."""


def train_model(customers: Customers, recipe: Recipe) -> Trained:
    return (
        _train_on_labels(customers, recipe) if customers.labelled else Simulation(customers, recipe).train()
    )


def _train_on_labels(customers: Customers, recipe: Recipe) -> Trained:
    rng = np.random.default_rng(recipe.seed)
    labels = customers.labels
    table = Table.of(customer_rows(customers, rng))
    home = np.unique(table.home)
    thieves = int(labels[home].sum())
    if min(thieves, len(home) - thieves) < MIN_CUSTOMERS:
        raise WattlensError(
            f"training on labels needs {MIN_CUSTOMERS} meters of each class with {MIN_DAYS} usable days, "
            f"and there are {thieves} with theft and {len(home) - thieves} without; "
            "--simulate trains on the honest ones alone"
        )
    fold = _deal(home, labels[home], rng)
    ensemble, left_out = fit(table.matrix, table.is_theft, fold[table.home], recipe.rounds, recipe.seed)
    honest = table.is_theft == 0
    calibration: dict[Detail, Calibration] = {"daily": _calibrate(left_out[honest & ~table.by_hour])}
    if (honest & table.by_hour).sum() >= MIN_CUSTOMERS:
        calibration["hourly"] = _calibrate(left_out[honest & table.by_hour])
    return _finish(ensemble, left_out, table, recipe, "real", calibration)


class Simulation:
    """Simulated cases to fit, and real stretches to calibrate on. Several models can be trained from one."""

    def __init__(self, customers: Customers, recipe: Recipe) -> None:
        homes = Homes.of([source.days for source in customers.sources])
        if len(homes) < MIN_CUSTOMERS:
            raise WattlensError(
                f"training needs {MIN_CUSTOMERS} honest meters with {MIN_DAYS} usable days, "
                f"and there are {len(homes)}"
            )
        self._recipe, rng = recipe, np.random.default_rng(recipe.seed)
        self._table = Table.of(simulate_rows(homes, recipe.cases, rng))
        self._fold = _deal(homes.number, homes.count, rng)
        details: list[Detail] = ["daily", "hourly"] if homes.has_hours else ["daily"]
        self._honest = {detail: list(self._stretches(homes, detail, rng)) for detail in details}

    def train(self, *, without: str | None = None) -> Trained:
        """`without` names an attack whose cases are left out."""
        table, recipe = self._table, self._recipe
        if without:
            table = table.select(table.kind != list(KINDS).index(without))
        ensemble, left_out = fit(
            table.matrix, table.is_theft, self._fold[table.home], recipe.rounds, recipe.seed
        )

        def judge(member: int, features: Features) -> Floats:
            return ensemble.log_odds(feature_matrix(features, table.names), member)

        calibration = {
            detail: _calibrate(
                np.hstack([found.weigh(partial(judge, fold)).log_odds for fold, found in honest])
            )
            for detail, honest in self._honest.items()
        }
        return _finish(ensemble, left_out, table, recipe, "simulated", calibration)

    def _stretches(self, homes: Homes, detail: Detail, rng: Generator) -> Iterator[tuple[int, Evidence]]:
        """Each fold's real histories, short and long. Half run backwards, which makes autumn a spring."""
        size = min(self._recipe.cases // 200, 1000) + 30
        with progress("Sampling honest days", FOLDS * len(_CALIBRATION_DAYS)) as bar:
            for fold in range(FOLDS):
                unseen = homes.select(np.flatnonzero(self._fold[homes.number] == fold))
                for days in _CALIBRATION_DAYS:
                    kw = unseen.stretch(rng, unseen.pick(rng, size), min(days, unseen.count.max()))
                    kw[::2] = kw[::2, ::-1].copy()
                    yield from (
                        (fold, found) for found in evidence_of(as_days(kw, by_hour=detail == "hourly"))
                    )
                    bar.update()


def _deal(home: Ints, kind: Floats | Ints, rng: Generator) -> Ints:
    """A fold for each home's number, with every kind of home spread evenly over the folds."""
    fold = np.zeros(home.max() + 1, np.int64)
    fold[home[np.lexsort((rng.random(len(home)), kind))]] = np.arange(len(home)) % FOLDS
    return fold


def _calibrate(honest_log_odds: Floats) -> Calibration:
    """Quantiles as far out as the sample reaches. Each is a little higher, so that ties are not flagged."""
    shares = np.array([share for share in _HONEST_SHARES if share * (len(honest_log_odds) + 1) >= 1])
    log_odds = np.quantile(honest_log_odds, 1 - shares, method="weibull") + 1e-3 * np.arange(len(shares))
    return Calibration(log_odds=tuple(log_odds.round(4).tolist()), honest_share=tuple(shares.tolist()))


def _finish(
    ensemble: Ensemble,
    left_out: Floats,
    table: Table,
    recipe: Recipe,
    labels: Literal["real", "simulated"],
    calibration: dict[Detail, Calibration],
) -> Trained:
    graph = export(ensemble, table.matrix[:: len(table.matrix) // 1000 + 1])
    manifest = TheftManifest(
        sha256=digest(graph), labels=labels, features=table.names, calibration=calibration
    )
    auc = float(roc_auc_score(table.is_theft, left_out))
    return Trained(manifest, graph, recipe, len(np.unique(table.home)), ensemble.network_weight, auc)
