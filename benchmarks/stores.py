"""The stores, beside the plain ways of doing the same: a row per slot, and the client library's Point."""

import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from influxdb_client import Point, WritePrecision

from benchmarks.harness import Figure
from wattlens.results import INTERVAL_S, Intervals
from wattlens.simulation import simulate
from wattlens.stores import LocalStore
from wattlens.stores.lines import encode_blocks

_ROUNDS = 4
_METERS_A_COMMIT = 500


def run(quick: bool) -> list[Figure]:
    figures = []
    for meters in (200,) if quick else (2_000, 20_000):
        with tempfile.TemporaryDirectory() as folder, LocalStore(Path(folder)) as store:
            figures.append(_keeping(store, meters))
            if len(figures) == 1:
                figures.append(_encoding(store))
    return figures


def _batches(meters: int) -> Iterator[Intervals]:
    """An hour of a fleet, each interval drawn from a simulated home's two days."""
    home = simulate(1, days=2)
    mains_w = home.mains_w.reshape(-1, 150)
    appliance_w = np.stack([power_w.reshape(-1, 150) for power_w in home.appliance_w.values()], axis=1)
    random = np.random.default_rng(0)
    for number in range(_ROUNDS):
        for first in range(0, meters, _METERS_A_COMMIT):
            names = [f"meter{n}" for n in range(first, min(first + _METERS_A_COMMIT, meters))]
            drawn, ones = random.integers(len(mains_w), size=len(names)), np.ones(len(names))
            yield Intervals(
                meters=names,
                start_s=np.full(len(names), home.times_ms[0] // 1000 + number * INTERVAL_S),
                appliances=tuple(home.appliance_w),
                mains_w=mains_w[drawn],
                appliance_w=appliance_w[drawn],
                period_s=6 * ones,
                mains_kwh=mains_w[drawn].sum(axis=1) / 600_000,
                export_kwh=0 * ones,
                coverage=ones,
            )


def _keeping(store: LocalStore, meters: int) -> Figure:
    ours = _a_meter_day(store.connection, store.add_intervals, meters)
    with closing(sqlite3.connect(store.path.with_name("rows.db"))) as plain:
        plain.execute("PRAGMA journal_mode = WAL")
        plain.execute("CREATE TABLE power (meter, time_s, mains, a, b, c, d, e, PRIMARY KEY (meter, time_s))")
        theirs = _a_meter_day(plain, partial(_add_rows, plain), _METERS_A_COMMIT)
    work = f"Local store, per meter and day, {meters:,} simulated meters"
    return Figure(work, ours, f"{theirs} (SQLite, a row per slot, {_METERS_A_COMMIT} meters)")


def _add_rows(plain: sqlite3.Connection, batch: Intervals) -> None:
    slots_w = np.concatenate([batch.mains_w[:, None], batch.appliance_w], axis=1).transpose(0, 2, 1)
    rows = (
        (meter, start_s + 6 * slot, *power_w)
        for meter, start_s, slots in zip(batch.meters, batch.start_s.tolist(), slots_w.tolist(), strict=True)
        for slot, power_w in enumerate(slots)
    )
    with plain:
        plain.executemany("INSERT INTO power VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _a_meter_day(connection: sqlite3.Connection, add: Callable[[Intervals], None], meters: int) -> str:
    def totals() -> np.ndarray:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        written_bytes = psutil.Process().io_counters().write_chars
        return np.array([connection.execute(size).fetchall()[0][0], written_bytes, time.process_time()])

    used = np.zeros(3)
    for batch in _batches(meters):
        before = totals()
        add(batch)
        used += totals() - before
    before = totals()
    connection.execute("PRAGMA wal_checkpoint")
    kept_bytes, written_bytes, cpu_s = (used + totals() - before) / (meters * _ROUNDS * INTERVAL_S / 86_400)
    return (
        f"{kept_bytes / 1000:,.0f} kB kept, {written_bytes / 1000:,.0f} kB written, {cpu_s * 1000:.1f} ms CPU"
    )


def _encoding(store: LocalStore) -> Figure:
    started_s = time.process_time()
    lines = encode_blocks("power", store.blocks_after("power", 0, 100)[1])
    ours_s = (time.process_time() - started_s) / len(lines)

    records = store.read("power", meter="meter0").records() * 20
    started_s = time.process_time()
    for record in records:
        point = Point("power").tag("meter", record["meter"]).time(record["time_ms"], WritePrecision.MS)
        for name in record.keys() - {"meter", "time_ms"}:
            point.field(name, record[name])
        point.to_line_protocol()
    theirs_s = (time.process_time() - started_s) / len(records)
    return Figure(
        "A `power` line, from the local store to line protocol",
        f"{ours_s * 1e6:.2f} µs CPU",
        f"{theirs_s * 1e6:.2f} µs CPU (influxdb-client's Point)",
    )
