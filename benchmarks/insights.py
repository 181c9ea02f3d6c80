"""The factorisation beside scikit-learn's, and `segment`, `recommend` and `refresh` at two sizes."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from sklearn.decomposition import NMF
from threadpoolctl import threadpool_limits

from benchmarks.harness import WATTLENS, Cost, Figure, cost_of
from benchmarks.insight_data import GRID, swiss
from fleet_insights.segments.factorise import LocalLoad, Penalty, accelerated_steps, factorise, random_start
from fleet_insights.segments.geography import Geography
from tests.cli import write_settings
from tests.servers import InfluxDB
from wattlens.arrays import Floats
from wattlens.results import INTERVAL_S, Intervals
from wattlens.settings import load_settings
from wattlens.simulation import APPLIANCES, START, simulate
from wattlens.stores import Results, open_results

_DAYS = 28
_SCRIPTS = {
    "segment": """
import sys, pandas, sklearn.cluster, sklearn.decomposition, sklearn.preprocessing
load = pandas.read_parquet(sys.argv[1]).pivot(index="meter", columns="timestamp", values="energy_kwh")
usage = sklearn.decomposition.NMF(30).fit_transform(sklearn.preprocessing.normalize(load))
sklearn.cluster.KMeans(6, n_init=10).fit_predict(sklearn.preprocessing.normalize(usage))
""",
    "recommend": """
import sys, pandas, sklearn.metrics.pairwise
rows = pandas.read_csv(sys.argv[1])
has = pandas.crosstab(rows.meter, rows["item"])
scores = (has @ sklearn.metrics.pairwise.cosine_similarity(has.T)).mask(has.to_numpy() > 0).stack()
scores.sort_values(ascending=False).groupby(level=0).head(5).to_csv(sys.argv[1] + ".out")
""",
}


def run(quick: bool) -> list[Figure]:
    shrink = 20 if quick else 1
    with TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *_factorisation(4826 // shrink),
            *_segment(folder, 10_000 // shrink),
            *_recommend(folder, 10_000 // shrink),
            *_refresh(folder, 10 if quick else 50),
        ]


def _fleet_kwh(sources: Floats, meters: int, width: int, day: int, seed: int = 0) -> Floats:
    """Many meters from a few: each is one of them, shifted by whole days, rescaled and made noisy."""
    rng = np.random.default_rng(seed)
    starts = rng.integers((sources.shape[1] - width) // day + 1, size=meters) * day
    windows = np.lib.stride_tricks.sliding_window_view(sources, width, axis=1)
    kwh = windows[np.arange(meters) % len(sources), starts]
    return (
        kwh
        * (0.8 + 0.4 * rng.random(kwh.shape, np.float32))
        * (0.7 + 0.6 * rng.random((meters, 1), np.float32))
    )


def _simulated_kwh(step_s: int) -> Floats:
    return np.array([simulate(seed, days=56, period_s=step_s).energy_kwh for seed in range(200)], np.float32)


def _addresses(meters: int) -> list[tuple[str, ...]]:
    """Eight districts, each with mostly one kind of simulated home, in streets of about fifty."""
    rng = np.random.default_rng(0)
    districts = np.where(rng.random(meters) < 0.7, np.arange(meters) % 8, rng.integers(8, size=meters))
    return [(f"district{at}", f"street{row // 400}") for row, at in enumerate(districts)]


def _timed(work: Callable[[], object]) -> tuple[float, object]:
    started_s = time.perf_counter()
    result = work()
    return time.perf_counter() - started_s, result


@threadpool_limits.wrap(limits=1)
def _factorisation(meters: int) -> list[Figure]:
    origin, sources = ("Swiss", swiss()[0].clip(0)) if GRID.is_dir() else ("simulated", _simulated_kwh(900))
    rows = _fleet_kwh(sources, meters, 3456, 96)
    with warnings.catch_warnings(action="ignore"):  # it stops at its default of 200 iterations
        peer_s, peer = _timed(lambda: NMF(30, init="random", random_state=0).fit(rows))
    own_s, found = _timed(lambda: factorise(load := LocalLoad(rows), random_start(load, 30), Penalty()))
    ratio = np.linalg.norm((rows - found.usage.T @ found.patterns).astype(float)) / peer.reconstruction_err_

    load, geography = LocalLoad(rows), Geography.of(_addresses(meters))
    penalties = (Penalty(), Penalty(1e-3, 1e-3 * meters, 1 / geography.degree.mean(), geography))
    solvers = [accelerated_steps(load, random_start(load, 30), penalty) for penalty in penalties]
    plain_s, pulled_s = np.median(
        [[_timed(steps.__next__)[0] for steps in solvers] for _ in range(20)], axis=0
    )
    return [
        Figure(
            f"NMF of {meters:,} x 3,456 (varied copies of {origin} homes), 30 factors, one thread",
            f"{own_s:.2f} s, error {ratio:.4f} of the baseline's",
            f"scikit-learn: {peer_s:.2f} s",
            "a fifth of the time, error within 1%",
            bool(own_s <= peer_s / 5 and ratio <= 1.01),
        ),
        Figure(
            "One iteration of it with two levels of geography",
            f"{pulled_s * 1000:.1f} ms ({pulled_s / plain_s - 1:+.0%})",
            f"without: {plain_s * 1000:.1f} ms",
            "at most +30%",
            bool(pulled_s <= 1.3 * plain_s),
        ),
    ]


def _pair(work: str, size: int, costs: list[Cost], baseline: str) -> Iterator[Figure]:
    usual, large = costs
    yield Figure(work.format(size), str(usual), baseline)
    growth = large.wall_s / usual.wall_s
    linear = growth <= 11 and large.peak_mb <= 11 * usual.peak_mb
    yield Figure(work.format(10 * size), str(large), f"{growth:.1f} times a tenth's time", "linear", linear)


def _segment(folder: Path, usual: int) -> Iterator[Figure]:
    sources, costs = _simulated_kwh(3600), []
    times = pd.date_range(START, periods=_DAYS * 24, freq="h")
    for meters in (usual, 10 * usual):
        source, places = folder / f"load{meters}.parquet", folder / "places.csv"
        ids = [f"m{row}" for row in range(meters)]
        kwh = _fleet_kwh(sources, meters, len(times), 7 * 24).round(3)
        columns = {
            "meter": pa.DictionaryArray.from_arrays(
                np.arange(meters, dtype=np.int32).repeat(len(times)), ids
            ),
            "timestamp": pa.chunked_array([pa.array(times)] * meters),
            "energy_kwh": kwh.ravel(),
        }
        pyarrow.parquet.write_table(pa.table(columns), source)
        pd.DataFrame(_addresses(meters), pd.Index(ids, name="meter"), ["district", "street"]).to_csv(places)
        costs.append(
            cost_of(WATTLENS, "segment", source, "--locations", places, "--out", folder / str(meters))
        )
    peer = cost_of(sys.executable, "-c", _SCRIPTS["segment"], folder / f"load{usual}.parquet")
    work = "`segment`, {:,} simulated meters x 28 days, hourly, long Parquet, with addresses"
    yield from _pair(
        work, usual, costs, f"pandas, scikit-learn NMF and k-means, no addresses or plots: {peer}"
    )
    within = costs[1].wall_s < 300 and costs[1].peak_mb < 4000
    yield Figure("The same run against its limits", str(costs[1]), target="5 min, 4 GB", met=within)


def _recommend(folder: Path, usual: int) -> Iterator[Figure]:
    rng, costs = np.random.default_rng(0), []
    for homes in (usual, 10 * usual):
        meters, items = np.nonzero(rng.random((homes, 40)) < rng.beta(0.5, 4, (8, 40))[np.arange(homes) % 8])
        pd.DataFrame({"meter": meters, "item": items}).to_csv(
            source := folder / f"items{homes}.csv", index=False
        )
        costs.append(cost_of(WATTLENS, "recommend", source, "--out", folder / "advice.csv"))
    peer = cost_of(sys.executable, "-c", _SCRIPTS["recommend"], folder / f"items{usual}.csv")
    work = "`recommend`, {:,} simulated homes, 40 items"
    yield from _pair(work, usual, costs, f"Item CF in pandas, no model choice, reasons or plot: {peer}")


def _refresh(folder: Path, usual: int) -> Iterator[Figure]:
    sources = _simulated_kwh(INTERVAL_S)
    with InfluxDB(folder) as server:
        for kind, influxdb in (("embedded store", None), ("InfluxDB", server)):
            costs = []
            for meters in (usual, 10 * usual):
                (place := folder / f"{kind} {meters}").mkdir()
                path = write_settings(place, "[tariff]\nprice_per_kwh = 0.27", None, influxdb, f"of{meters}")
                with open_results(load_settings(path), create=True) as results:
                    _fill(results, _fleet_kwh(sources, meters, _DAYS * 96, 7 * 96))
                    costs.append(cost_of(WATTLENS, "refresh", "--config", path))
                    if meters == usual:
                        read_s, _ = _timed(partial(results.read, "energy"))
            work = f"`refresh`, {{:,}} simulated meters x 28 days, five appliances, {kind}"
            yield from _pair(work, usual, costs, f"reading its `energy` alone, once started: {read_s:.2f} s")


def _fill(results: Results, kwh: Floats) -> None:
    """Energy alone: 28 days of 6 s power would take far longer to store than to refresh."""
    meters = [f"m{row}" for row in range(len(kwh))] * 96
    ones = np.ones(len(meters))
    for day in range(_DAYS):
        start_s = int(START.timestamp()) + np.arange(day * 96, day * 96 + 96).repeat(len(kwh)) * INTERVAL_S
        mains_kwh = kwh[:, day * 96 : day * 96 + 96].T.ravel().astype(float)
        # One slot holds all of an appliance's energy, a tenth of the mains'; without mains_w it is not kept.
        appliance_w = np.tile(mains_kwh[:, None, None] * 60_000, (1, len(APPLIANCES), 1))
        mains_w = np.full((len(meters), 1), np.nan)
        results.add_intervals(
            Intervals(meters, start_s, APPLIANCES, mains_w, appliance_w, ones * 6, mains_kwh, ones * 0, ones)
        )
