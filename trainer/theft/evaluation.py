"""The paper's comparison: train on a share of the customers, and score the others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from onnx_models.theft import TheftModel
from onnx_models.theft.model import DEFAULT_FALSE_ALARM_RATE
from trainer.theft.attacks import ATTACKS
from trainer.theft.baselines import BASELINES
from trainer.theft.customers import Customers, Source
from trainer.theft.findings import Findings, Scores, measure
from trainer.theft.fitting import standardisation, standardise
from trainer.theft.rows import Table, customer_rows
from trainer.theft.training import Recipe, train_model
from trainer.theft.trials import draw_cases, need_homes
from wattlens.arrays import Floats

_SHARES = (50, 60, 70)
_PLOTTED_SHARE = 60
_THEFT_SHARE = 0.0789  # as in the paper's data
_BASELINE_ROWS = 4000


def compare_methods(customers: Customers, recipe: Recipe) -> Findings:
    """Without labels, the customers that are scored give simulated cases, with the paper's share of theft."""
    rng = np.random.default_rng(recipe.seed)
    if customers.labelled:
        customers = customers.select(~np.isnan(customers.labels))
    place = _places(np.nan_to_num(customers.labels), rng)
    findings = Findings()
    for share in _SHARES:
        seen, unseen = customers.select(place < share / 100), customers.select(place >= share / 100)
        trained = train_model(seen, recipe)
        if not customers.labelled:
            seen, unseen = (_simulated(part, recipe.cases // 5, rng) for part in (seen, unseen))
        fleets = [source.days for source in unseen.sources]
        methods = {
            "both layers": Scores.of(TheftModel(trained.manifest, trained.graph), *fleets),
            "trees alone": Scores.of(TheftModel(trained.manifest, trained.graph, "trees"), *fleets),
            **dict(_baselines(seen, unseen, rng)),
        }
        is_theft = unseen.labels == 1
        for method, scores in methods.items():
            findings.add(
                "methods", {"trained on": f"{share}%", "method": method, **measure(is_theft, scores)}
            )
            if share == _PLOTTED_SHARE:
                findings.curves[method] = is_theft, scores.score
    return findings


def _places(labels: Floats, rng: Generator) -> Floats:
    """Each customer's place, from 0 to 1, in a shuffle of its class."""
    place = np.empty(len(labels), np.float32)
    for label in (0, 1):
        members = rng.permutation(np.flatnonzero(labels == label))
        place[members] = (np.arange(len(members)) + 0.5) / max(len(members), 1)
    return place


def _simulated(customers: Customers, cases: int, rng: Generator) -> Customers:
    homes = need_homes(customers)
    each = max(round(cases * _THEFT_SHARE / len(ATTACKS)), 1)
    sources = []
    for attack, size in [
        (None, cases - each * len(ATTACKS)),
        *((attack, each) for attack in ATTACKS.values()),
    ]:
        labels = np.full(size, attack is not None, np.float32)
        sources.append(Source("", [""] * size, draw_cases(homes, rng, size, attack), labels))
    return Customers(sources, labelled=True)


def _baselines(seen: Customers, unseen: Customers, rng: Generator) -> Iterator[tuple[str, Scores]]:
    """On the features that the trees get from labelled customers. Labels only set the threshold."""
    few = seen.select(rng.permutation(len(seen.labels)) < 2 * _BASELINE_ROWS)
    table = Table.of(customer_rows(replace(few, sources=[*few.sources, *unseen.sources])))
    # A meter's last row is its most detailed one.
    home, back = np.unique(table.home[::-1], return_index=True)
    matrix = table.matrix[::-1][back]
    is_seen = home < len(few.labels)
    matrix = standardise(matrix, *standardisation(matrix[is_seen]))
    fitted = is_seen & (rng.random(len(home)) < 0.5)
    for name, fit in BASELINES.items():
        detector = fit(matrix[fitted], rng)
        honest = is_seen & ~fitted & (table.is_theft[::-1][back] == 0)
        threshold = np.quantile(detector(matrix[honest]), 1 - DEFAULT_FALSE_ALARM_RATE, method="weibull")
        score = np.full(len(unseen.labels), -1.0)
        score[home[~is_seen] - len(few.labels)] = detector(matrix[~is_seen])
        yield name, Scores(score, score > threshold)
