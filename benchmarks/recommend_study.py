"""The rankers on Smart Grid Smart City's items, and AR-Item CF beside Item CF across neighbourhood sizes."""

from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.insight_data import print_table, sgsc_items
from fleet_insights.advice.evaluation import hidden_ranks, rating_errors, split_ratings
from fleet_insights.advice.rankers import RANKERS, Model, ar_item_cf, item_cf
from fleet_insights.commands.recommend import recommend

SEEDS = range(10)


def hit_rates(ranker: str, seed: int) -> tuple[float, float]:
    """Top 1 and top 3 of `wattlens recommend`, with one item hidden of each home that has two or more."""
    items = sgsc_items()
    hidden = items[items.duplicated("meter", keep=False)].groupby("meter").sample(1, random_state=seed)
    with TemporaryDirectory() as name, redirect_stdout(None):
        source, out = Path(name, "in.csv"), Path(name, "out.csv")
        items.drop(hidden.index).to_csv(source, index=False)
        recommend(source, out, top=3, ranker=ranker, plots=False)
        ranks = hidden.merge(pd.read_csv(out, dtype={"meter": str}), how="left")["rank"]
    return (ranks <= 1).mean(), (ranks <= 3).mean()


def simulated_ratings(seed: int) -> sparse.csr_array:
    """300 homes rate a fifth of 60 items, from three hidden tastes and noise."""
    rng = np.random.default_rng(seed)
    taste = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 60)) / np.sqrt(3)
    stars = np.clip(np.round(3 + 1.2 * taste + rng.normal(0, 0.5, taste.shape)), 1, 5)
    seen = rng.random(taste.shape) < 0.4 / (1 + np.exp(-taste))  # people rate what they like more often
    return sparse.csr_array((stars * seen).astype(np.float32))


def has_or_not_error(model: Model, train: sparse.csr_array, test: sparse.csr_array) -> float:
    """The MAE in telling held-out adoptions (1) from what homes lack (0), each kind counting half."""
    guess = train.sign() @ model.weights / np.maximum(model.weights.sum(axis=0), 1e-9)
    return float((1 - guess[test.toarray() > 0]).mean() + guess[(train + test).toarray() == 0].mean()) / 2


def main() -> None:
    rates = {name: np.array([hit_rates(name, seed) for seed in SEEDS]) for name in ("auto", *RANKERS)}
    print_table(
        f"Hit rate, {len(SEEDS)} seeds",
        ("Ranker", "Top 1", "Top 3", "Top 3, worst seed"),
        ((name, *found.mean(axis=0), found[:, 1].min()) for name, found in rates.items()),
    )

    items = sgsc_items()
    adoptions = sparse.csr_array(5 * pd.crosstab(items["meter"], items["item"]).to_numpy(np.float32))

    def errors(neighbours: int, seed: int) -> list[list[float]]:
        real, simulated = split_ratings(adoptions, seed), split_ratings(simulated_ratings(seed), seed)
        models = [(fit(real[0], neighbours), fit(simulated[0], neighbours)) for fit in (item_cf, ar_item_cf)]
        rankers = {fit.__name__: partial(fit, neighbours=neighbours) for fit in (item_cf, ar_item_cf)}
        ranks = hidden_ranks(adoptions, seed, rankers).values()
        return [
            [
                (places <= 3).mean(),
                has_or_not_error(first, *real),
                rating_errors(first, *real)[1],
                *rating_errors(second, *simulated),
            ]
            for places, (first, second) in zip(ranks, models, strict=True)
        ]

    means = {size: np.mean([errors(size, seed) for seed in SEEDS], axis=0) for size in (1, 2, 5, 10, 20)}
    print_table(
        "A quarter of the ratings held out; each cell is Item CF / AR-Item CF",
        ("K", "SGSC top 3", "SGSC MAE", "SGSC IRR", "Simulated MAE", "Simulated IRR"),
        ((size, *(f"{plain:.3f} / {ar:.3f}" for plain, ar in found.T)) for size, found in means.items()),
    )


if __name__ == "__main__":
    main()
