import socket
from itertools import islice, pairwise

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.decomposition import NMF

from fleet_insights.segments import dask_load
from fleet_insights.segments.factorise import (
    LocalLoad,
    Penalty,
    accelerated_steps,
    factorise,
    multiplicative_steps,
    random_start,
)
from fleet_insights.segments.geography import Geography, group_by_prefix
from fleet_insights.segments.quality import h_index, spread
from tests.insights.fleets import peaked_w, segments_of
from wattlens.errors import WattlensError

RNG = np.random.default_rng(0)
LOAD = RNG.gamma(2, 1, (40, 24)).astype(np.float32)
# The same street names occur in both towns, and only a whole prefix may count.
ADDRESSES = [(f"town{RNG.integers(2)}", f"street{RNG.integers(3)}", f"block{RNG.integers(2)}") for _ in LOAD]
LAMBDAS = (1.0, 2.0, 4.0)
GEOGRAPHY = Geography.weighted(group_by_prefix(ADDRESSES), LAMBDAS)
DENSE_E = np.array(
    [
        [sum(weight * (a[: k + 1] == b[: k + 1]) for k, weight in enumerate(LAMBDAS)) / 7 for b in ADDRESSES]
        for a in ADDRESSES
    ]
)


def dense_objective(factors, penalty):
    v, s = factors.usage.T.astype(float), factors.patterns.astype(float)
    pairs = (DENSE_E * ((v[:, None] - v[None]) ** 2).sum(axis=2)).sum()
    squares = ((LOAD - v @ s) ** 2).sum() + penalty.alpha * (v**2).sum() + penalty.beta * (s**2).sum()
    return squares / 2 + penalty.gamma / 4 * pairs


def test_group_sums_equal_the_dense_similarity():
    rows = RNG.random((5, 40), np.float32)
    np.testing.assert_allclose(GEOGRAPHY.times(rows), rows @ DENSE_E, rtol=1e-5)
    np.testing.assert_allclose(GEOGRAPHY.degree, DENSE_E.sum(axis=1), rtol=1e-5)


def test_the_fast_updates_equal_the_papers_dense_ones():
    load, penalty = LocalLoad(LOAD), Penalty(0.1, 0.2, 0.7, GEOGRAPHY)
    start = random_start(load, 4)
    v, s = start.usage.T.astype(float), start.patterns.astype(float)
    for found in islice(multiplicative_steps(load, start, penalty), 10):
        v = v * (LOAD @ s.T + 0.7 * DENSE_E @ v) / (v @ s @ s.T + 0.1 * v + 0.7 * DENSE_E.sum(1)[:, None] * v)
        s = s * (v.T @ LOAD) / (v.T @ v @ s + 0.2 * s)
        np.testing.assert_allclose(found.usage.T, v, rtol=1e-4)
        np.testing.assert_allclose(found.patterns, s, rtol=1e-4)


@pytest.mark.parametrize("solver", [multiplicative_steps, accelerated_steps])
@pytest.mark.parametrize("weights", [(0, 0, 0), (0.1, 0.2, 0), (0.1, 0.2, 0.7), (0.01, 1, 50)])
def test_the_dense_objective_is_the_one_reported_and_never_rises(solver, weights):
    load, penalty = LocalLoad(LOAD), Penalty(*weights, GEOGRAPHY)
    start = random_start(load, 4)
    steps = list(islice(solver(load, start, penalty), 60))
    dense = [dense_objective(found, penalty) for found in [start, *steps]]
    np.testing.assert_allclose([found.objective for found in steps], dense[1:], rtol=1e-4)
    assert all(after <= before * (1 + 1e-5) for before, after in pairwise(dense))
    assert dense[-1] < dense[1]
    assert min(steps[-1].usage.min(), steps[-1].patterns.min()) >= 0


def test_the_faster_solver_gets_lower_in_a_tenth_of_the_steps():
    load, penalty = LocalLoad(LOAD), Penalty(0.1, 0.2, 0.7, GEOGRAPHY)
    start = random_start(load, 4)
    *_, fast = islice(accelerated_steps(load, start, penalty), 30)
    *_, slow = islice(multiplicative_steps(load, start, penalty), 300)
    assert fast.objective < slow.objective


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_without_geography_the_error_is_within_one_percent_of_scikit_learns():
    rows = peaked_w(200, kinds=4).astype(np.float32)
    found = factorise(LocalLoad(rows), random_start(LocalLoad(rows), 10), Penalty())
    peer = NMF(10, init="random", random_state=0).fit(rows)
    assert np.linalg.norm(rows - found.usage.T @ found.patterns) < 1.01 * peer.reconstruction_err_


def test_h_index_and_spread_equal_their_sums_over_pairs():
    points, labels = LOAD / np.linalg.norm(LOAD, axis=1, keepdims=True), np.arange(40) % 7 % 3
    similarity, within, between, squares = points @ points.T, 0, 0, 0
    for inside in (labels == label for label in range(3)):
        size = inside.sum()
        within += 2 * np.triu(similarity[inside][:, inside], 1).sum() / (size * (size - 1))
        between += similarity[inside][:, ~inside].sum() / (2 * size * (40 - size))
        squares += ((points[inside] - points[inside].mean(axis=0)) ** 2).sum()
    assert h_index(points, labels) == pytest.approx(within / between, rel=1e-5)
    assert spread(points, labels) == pytest.approx(squares / 40, rel=1e-4)


def test_levels_that_tell_no_homes_apart_are_dropped():
    assert Geography.of([("town", f"house{home}") for home in range(6)]) is None
    assert Geography.of([()] * 6) is None
    streets = Geography.of([("town", "a"), ("town", "a"), ("town", "b"), ("town",), (), ()])
    assert streets.degree.tolist() == [2, 2, 1, 1, 1, 1]
    with pytest.raises(WattlensError, match="1 level weights are given for 3 address levels"):
        Geography.of(ADDRESSES, [1.0])


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0"
    ) as started:
        yield started


def test_two_dask_workers_hold_the_load_and_give_the_one_process_result(cluster):
    penalty = Penalty(0.1, 0.2, 0.7, GEOGRAPHY)
    here = factorise(LocalLoad(LOAD), random_start(LocalLoad(LOAD), 4), penalty, max_steps=8)
    with Client(cluster) as watcher, dask_load.load_on_workers(LOAD, cluster.scheduler_address) as load:
        there = factorise(load, random_start(load, 4), penalty, max_steps=8)
        held = [[key for key in keys if "ndarray" in key] for keys in watcher.has_what().values()]
    assert [len(blocks) for blocks in held] == [1, 1]
    np.testing.assert_allclose(there.usage.T @ there.patterns, here.usage.T @ here.patterns, rtol=1e-3)

    power_w = peaked_w(30)
    remote = segments_of(power_w, factors=3, scheduler=cluster.scheduler_address)
    assert remote.ids.tolist() == segments_of(power_w, factors=3).ids.tolist()


def test_a_scheduler_that_has_gone_is_named(monkeypatch):
    monkeypatch.setattr(dask_load, "_PATIENCE_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # held, so that nothing else can answer on it
        with pytest.raises(WattlensError, match="cannot reach the Dask scheduler"):
            segments_of(peaked_w(12), scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
