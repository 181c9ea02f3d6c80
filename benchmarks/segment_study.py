"""Segments on the Iowa loads: the defaults all year round, and GMF beside its baselines."""

from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.insight_data import GRID, iowa, print_table
from fleet_insights.commands.segment import segment
from fleet_insights.loads import unit_rows
from fleet_insights.segments.comparison import compare
from fleet_insights.segments.cosine_kmeans import cosine_kmeans
from fleet_insights.segments.factorise import LocalLoad
from fleet_insights.segments.geography import Geography
from fleet_insights.segments.quality import h_index, spread
from fleet_insights.segments.segmenter import fit_factors, refit_with_geography, usage_coordinates


class Scores(NamedTuple):
    agreement: float  # adjusted mutual information with the section
    kmeans_agreement: float
    spread_ratio: float


def iowa_scores(first_day: int, seed: int, shuffled: bool = False) -> Scores:
    """Six segments from `wattlens segment` with default settings, beside k-means on unit curves."""
    load, places = iowa(first_day)
    if shuffled:
        places = places.sample(frac=1, random_state=seed).set_axis(places.index)
    with TemporaryDirectory() as name, redirect_stdout(None):
        folder = Path(name)
        load.reset_index().melt("timestamp", var_name="meter", value_name="energy_kwh").to_parquet(
            folder / "load.parquet"
        )
        places.to_csv(folder / "places.csv")
        segment(folder / "load.parquet", folder, folder / "places.csv", segments=6, seed=seed, plots=False)
        labels = pd.read_csv(folder / "segments.csv", index_col="meter")["segment"][places.index].to_numpy()
    curves = unit_rows(load.to_numpy().T)
    peer = KMeans(6, n_init=10, random_state=seed).fit_predict(curves)
    agreements = (adjusted_mutual_info_score(places["section"], found) for found in (labels, peer))
    return Scores(*agreements, spread(curves, labels) / spread(curves, peer))


def kept_shares(load: pd.DataFrame, rows_a_day: int, refreshes: int = 30) -> list[float]:
    """Segment 28 days, a day later each time, into one folder: the shares of meters that keep their id."""
    runs = []
    with TemporaryDirectory() as name, redirect_stdout(None):
        source = Path(name, "load.parquet")
        for day in range(refreshes + 1):
            load[day * rows_a_day : (day + 28) * rows_a_day].to_parquet(source, index=False)
            segment(source, Path(name), plots=False)
            runs.append(pd.read_csv(Path(name, "segments.csv"))["segment"])
    return [(before == after).mean() for before, after in pairwise(runs)]


def main() -> None:
    names = ("AMI with the section", "k-means' AMI", "Spread over k-means'")
    for title, seeds, shuffled in (("Default settings", 5, False), ("Addresses dealt at random", 1, True)):
        scores = np.array(
            [iowa_scores(day, seed, shuffled) for day in range(0, 337, 28) for seed in range(seeds)]
        )
        print_table(
            f"{title}: 13 periods of 28 days, {len(scores)} runs",
            ("", "Lowest", "Mean", "Highest"),
            zip(names, scores.min(axis=0), scores.mean(axis=0), scores.max(axis=0), strict=True),
        )

    load, places = iowa(0)
    curves, geography = unit_rows(load.to_numpy().T), Geography.of(list(places.itertuples(index=False)))
    trials = pd.DataFrame(
        {**trial._asdict(), "ami": adjusted_mutual_info_score(places["section"], labels)}
        for seed in range(5)
        for trial, labels in compare(curves, geography, 1.0, seed)
    )
    means = trials.groupby(["method", "factors", "clusters"], dropna=False, sort=False).mean()
    print_table(
        "The first 28 days, pull 1, mean of 5 seeds; each cell is for 5 / 6 / 7 / 8 clusters",
        ("Method", "Factors", "H, own space", "H, load space", "Spread x 100", "AMI"),
        (
            (
                method,
                f"{factors:.0f}".replace("nan", "-"),
                *(" / ".join(map("{:.2f}".format, rows[name])) for name in rows),
            )
            for (method, factors), rows in means.eval("spread = 100 * spread").groupby(
                level=[0, 1], dropna=False, sort=False
            )
        ),
    )

    def at_pull(pull: float, seed: int) -> tuple[float, ...]:
        points = usage_coordinates(refit_with_geography(local, fit_factors(local, 30, seed), geography, pull))
        labels = cosine_kmeans(points, 6, seed)
        agreement = adjusted_mutual_info_score(places["section"], labels)
        return h_index(points, labels), h_index(curves, labels), 100 * spread(curves, labels), agreement

    local = LocalLoad(curves)
    print_table(
        "The same days by pull: 30 factors, 6 clusters, mean of 5 seeds",
        ("Pull", "H, own space", "H, load space", "Spread x 100", "AMI"),
        (
            (f"{pull:g}", *np.mean([at_pull(pull, seed) for seed in range(5)], axis=0))
            for pull in (0, 0.3, 1, 3, 10, 100)
        ),
    )

    shares = kept_shares(pd.read_parquet(GRID / "load/london_30min_kwh_2013.parquet"), 48)
    print(f"\nLondon homes that keep their id each day: {np.mean(shares):.1%}, at worst {min(shares):.1%}")


if __name__ == "__main__":
    main()
