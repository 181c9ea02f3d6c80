"""Firefly-seeded k-means beside its peers, and the ranking of prospects against real adopters held out."""

import time
from collections.abc import Iterator
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from sklearn.cluster import kmeans_plusplus
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.insight_data import GRID, print_table, sgsc_items, swiss
from fleet_insights.habits import FIGURES, find_habits
from fleet_insights.loads import Loads
from fleet_insights.offers.firefly import FIREFLIES, Clusters, firefly_kmeans, firefly_search, kmeans, weigh
from fleet_insights.offers.lookalikes import (
    find_lookalikes,
    guess_adopters,
    relevance,
    standardise,
    with_leaning,
)
from fleet_insights.seeding import random_centres
from wattlens.arrays import Bools, Doubles
from wattlens.tables.fleet import Fleet

_MONDAY_MS = 1_540_771_200_000  # week 44 of 2018; the table has no dates
_SURVEY = (
    *(
        "ASSRTD_CLIMATE_ZONE_CD",
        "ASSRTD_GAS_USAGE_GROUP_CD",
        "ASSRTD_ELECTRICITY_USE_GRP_CD",
        "DWELLING_TYPE_CD",
    ),
    *("DRYER_USAGE_CD", "REDUCING_CONSUMPTION_CD", "AIRCON_TYPE_CD", "NUM_REFRIGERATORS", "NUM_ROOMS_HEATED"),
    *("HAS_INTERNET_ACCESS", "HAS_GAS_HEATING", "HAS_GAS_HOT_WATER", "HAS_POOLPUMP", "CONTROLLED_LOAD_CNT"),
)
_PRODUCTS = {
    "NETPOR": "web portal",
    "NETDPRPPE": "peak rebate",
    "NETSIHD": "in-home display",
    "NETLSA": "audit",
    "solar": "solar",
}


def swiss_features() -> tuple[Doubles, pd.Series]:
    kwh, heating = swiss()
    times_ms = _MONDAY_MS + np.arange(kwh.shape[1]) * 900_000
    loads = Loads.from_table(Fleet(list(heating.index), times_ms, 900, kwh, ZoneInfo("UTC")))
    habits = find_habits(loads)
    usable = habits.comparable
    return np.column_stack([habits.figures[name][usable] for name in FIGURES]), heating[loads.meters][usable]


def seedings(points: Doubles, count: int, seeds: int = 50) -> Iterator[tuple[object, ...]]:
    def spaced(seed: int) -> Doubles:
        return kmeans_plusplus(points, count, random_state=seed)[0]

    def best_of_ten(seed: int) -> Clusters:
        runs = [kmeans(points, spaced(10 * seed + run)) for run in range(10)]
        return replace(min(runs, key=lambda run: run.objective), steps=sum(run.steps for run in runs))

    def search(seed: int, improved: bool = True) -> Clusters:
        rng = np.random.default_rng(seed)
        swarm = np.stack([random_centres(points, count, rng) for _ in range(FIREFLIES)])
        return firefly_search(points, swarm, rng, improved)

    def as_published(seed: int) -> Clusters:
        found = kmeans(points, (start := search(seed)).centres)
        return replace(found, steps=start.steps + found.steps)

    methods = {
        "k-means": lambda seed: kmeans(points, random_centres(points, count, np.random.default_rng(seed))),
        "k-means++": lambda seed: kmeans(points, spaced(seed)),
        "k-means++, best of 10": best_of_ten,
        "Plain firefly": lambda seed: search(seed, improved=False),
        "Improved firefly": search,
        "Improved firefly, then k-means (the paper)": as_published,
        "The same from warmed k-means++ starts (ours)": lambda seed: firefly_kmeans(points, count, seed),
    }
    for name, method in methods.items():
        started_s = time.process_time()
        runs = [method(seed) for seed in range(seeds)]
        cpu_ms = (time.process_time() - started_s) / seeds * 1000
        objectives = np.array([run.objective for run in runs])
        steps = np.mean([run.steps for run in runs])
        yield name, f"{objectives.mean():.4f} ± {objectives.std():.4f}", f"{steps:.0f}", f"{cpu_ms:.1f}"


def closeness(points: Doubles, known: Bools, seed: int) -> Doubles:
    """For each home that is not a known adopter, minus its group's distance."""
    distance = np.zeros(len(known))
    for group in find_lookalikes(points, known, seed).prospects:
        distance[group.rows] = group.distance
    return -distance[~known]


def held_out(features: Doubles, adopted: Bools, seeds: int = 20) -> Doubles:
    """Hide a third of the adopters among the rest. For each seed: our lift, our AUC, and two peers' AUC."""
    scores = []
    for seed in range(seeds):
        known = adopted & (np.random.default_rng(seed).random(len(adopted)) < 2 / 3)
        hidden, ours = adopted[~known], closeness(with_leaning(features, known), known, seed)
        plain = closeness(weigh(features, relevance(features, known)), known, seed)
        supervised = LogisticRegression().fit(features, known).decision_function(features[~known])
        lift = hidden[ours >= np.quantile(ours, 0.75)].mean() / hidden.mean()
        scores.append([lift, *(roc_auc_score(hidden, ranking) for ranking in (ours, plain, supervised))])
    return np.array(scores)


def _row(name: str, features: Doubles, adopted: Bools) -> tuple[str, ...]:
    scores = held_out(features, adopted)
    lift, auc, *peers = (f"{mean:.2f}" for mean in scores.mean(axis=0))
    return name, f"{adopted.sum()} of {len(adopted)}", f"{auc} ± {scores[:, 1].std():.2f}", lift, *peers


def main() -> None:
    figures, heating = swiss_features()
    features = standardise(figures)
    heat_pump, surveyed = heating.str.contains("heat pump", na=False).to_numpy(), heating.notna().to_numpy()
    print_table(
        "Swiss homes, heat-pump weights, 8 clusters, 50 seeds",
        ("Method", "Objective", "Iterations", "CPU ms"),
        seedings(weigh(features, relevance(features, heat_pump)), 8),
    )

    items = sgsc_items()
    homes = pd.read_parquet(GRID / "adoption/sgsc_customers.parquet").query("SURVEYED")
    answers = standardise(pd.get_dummies(homes[list(_SURVEY)]).to_numpy(float))
    ids = homes["CUSTOMER_KEY"].astype(str)
    cases = [
        ("Swiss heat pumps, all homes", features, heat_pump),
        ("Swiss heat pumps, homes of known heating", standardise(figures[surveyed]), heat_pump[surveyed]),
        *(
            (f"SGSC {title}", answers, ids.isin(items["meter"][items["item"] == item]).to_numpy())
            for item, title in _PRODUCTS.items()
        ),
    ]
    print_table(
        "A third of the adopters held out, 20 seeds. Chance is an AUC of 0.5 and a lift of 1",
        (
            "Programme",
            "Adopters",
            "AUC",
            "Lift, first quarter",
            "AUC without the leaning",
            "AUC of logistic regression",
        ),
        (_row(*case) for case in cases),
    )

    signature = {"daily_kwh": 1, "base_w": 0.5, "weather": 1, "load_factor": 0.5}  # what one might expect
    guessed = guess_adopters(features, np.array([signature.get(name, 0) for name in FIGURES]))
    print_table(
        "With no list of adopters: the share that the first layer takes for heat-pump homes",
        ("Heating", "Homes", "Share"),
        pd.Series(guessed).groupby(heating.fillna("unknown").to_numpy()).agg(["size", "mean"]).itertuples(),
    )


if __name__ == "__main__":
    main()
