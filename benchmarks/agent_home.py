"""The agent on a small gateway: its start, latency, CPU, memory over a month, and wear on the disk."""

import json
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from statistics import median

import numpy as np
import psutil

from benchmarks.agent_rig import SimulatedFleet, rig
from benchmarks.harness import Figure
from tests.agent.running import publish
from wattlens.grid import DAY_SLOTS

# The agent's commits follow the clock, so from SIGUSR1 on its clock runs as fast as the traffic.
_WITH_FAST_CLOCK = """
import signal, sys, time
speed, real, since = int(sys.argv.pop(1)), time.monotonic, []
time.monotonic = lambda: since[0] + (real() - since[0]) * speed if since else real()
signal.signal(signal.SIGUSR1, lambda *_: since.append(real()))
from wattlens.cli import main
main()
"""


def run(quick: bool) -> list[Figure]:
    row_mb = _row_a_reading_mb()
    if quick:
        return [*_home(10, 6), _month(3, 2), _disk(1, 0.25, 300, row_mb)]
    return [*_home(150, 18), _month(62, 30), _disk(1, 2, 600, row_mb), _disk(100, 1.02, 250, row_mb)]


def _home(readings, seconds):
    fleet = SimulatedFleet(1)
    fleet.start_ms = time.time_ns() // 1_000_000
    with rig(fleet) as bench:
        starts_s = []
        for _ in range(3):
            started_s = time.perf_counter()
            with bench.agent() as agent:
                starts_s.append(time.perf_counter() - started_s)
                agent.stop()
        with bench.agent() as agent:
            delays_s = [_delay_s(bench, agent) for _ in range(readings)]
            before_s = agent.cpu_s
            for _ in range(seconds // 6):
                _send_one(bench)
                time.sleep(6)
            share = (agent.cpu_s - before_s) / seconds
    ready_s, p99_s = median(starts_s), np.quantile(delays_s, 0.99)
    return [
        Figure("Agent, from start to subscribed", f"{ready_s:.2f} s", target="2 s", met=ready_s <= 2),
        Figure(
            f"One meter, from reading to live value in InfluxDB, {readings} times",
            f"median {median(delays_s) * 1000:.0f} ms, p99 {p99_s * 1000:.0f} ms",
            target="p99 under 1 s",
            met=bool(p99_s < 1),
        ),
        Figure("Agent CPU, one meter at 6 s", f"{share:.2%} of a core", target="under 1%", met=share < 0.01),
    ]


def _send_one(bench):
    now_ms = time.time_ns() // 1_000_000
    publish(bench.broker.port, "m0", [json.dumps({"timestamp": now_ms, "power_w": 734})])
    return now_ms


def _delay_s(bench, agent):
    time.sleep(0.11)  # within the limits on a meter's rate and on live values
    started_s = time.perf_counter()
    where = f"WHERE time = {_send_one(bench)}ms"
    agent.wait_until(lambda: bench.count("power_live", "fridge_w", where), every_s=0.002)
    return time.perf_counter() - started_s


def _month(days, month_days):
    """The month follows a lead-in, in which caches fill and theft scoring begins."""
    with rig(SimulatedFleet(1, after_slots=days * DAY_SLOTS)) as bench, bench.agent() as agent:
        daily_mb = []
        for _ in range(days):
            bench.send(DAY_SLOTS)
            bench.wait_until_read(agent)
            daily_mb.append(agent.memory_mb)
        agent.wait_until(lambda: bench.count("theft", "flagged") >= days - 1)
        peak_mb = agent.peak_memory_mb
    lead_in = days - month_days
    first_mb, last_mb = max(daily_mb[:lead_in]), max(daily_mb)
    return Figure(
        f"Agent memory, one meter over {days} simulated days at full speed",
        f"peak {peak_mb:.0f} MB; {daily_mb[0]:.1f} MB on day 1, {first_mb:.1f} MB by day {lead_in}, "
        f"{last_mb:.1f} MB by day {days}",
        target=f"130 MB, and flat over the last {month_days} days",
        met=peak_mb <= 130 and last_mb - first_mb < 1,
    )


def _disk(meters, hours, speed, row_mb):
    command = (sys.executable, "-c", _WITH_FAST_CLOCK, str(speed))
    # Live values go to InfluxDB without touching the disk, and at this speed would take the whole core.
    env = {"WATTLENS_MQTT__KEEPALIVE_S": "65535", "WATTLENS_AGENT__LIVE_PER_S": "0"}
    fleet = SimulatedFleet(meters, after_slots=1500)
    with rig(fleet) as bench, bench.agent(command=command, env=env) as agent:
        process = psutil.Process(agent.process.pid)
        process.send_signal(signal.SIGUSR1)
        before = process.io_counters().write_bytes
        bench.send_paced(hours * 3600 / speed, speed)
        bench.wait_until_read(agent)
        time.sleep(1)
        day_mb = (process.io_counters().write_bytes - before) / 1e6 * 24 / hours / meters
    return Figure(
        f"Written to disk for each meter and day, with {meters} at 6 s ({hours:.0f} h, on a fast clock)",
        f"{day_mb:.2f} MB",
        f"a SQLite commit for each reading: {row_mb:.0f} MB",
    )


def _row_a_reading_mb():
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        closing(sqlite3.connect(f"{folder}/rows.db", isolation_level=None)) as database,
    ):
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (a, b)")
        before = psutil.Process().io_counters().write_bytes
        for slot in range(200):
            database.execute("INSERT INTO t VALUES (?, 734)", (slot,))
        return (psutil.Process().io_counters().write_bytes - before) / 1e6 * DAY_SLOTS / 200
