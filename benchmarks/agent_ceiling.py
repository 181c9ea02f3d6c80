"""How many meters one core holds: 20,000 for ten minutes, then as many as that suggests, then too many."""

import time
from collections import defaultdict
from itertools import pairwise
from statistics import median

from benchmarks.agent_rig import SimulatedFleet, rig
from benchmarks.harness import Figure
from edge_agent.core import Fleet, Home
from edge_agent.ledger import Ledger
from tests.agent.running import cpu_s
from wattlens.grid import INTERVAL_SLOTS, SLOT_MS
from wattlens.stores import LocalStore

_MOST_METERS = 80_000


def run(quick: bool) -> list[Figure]:
    meters, seconds = (1000, 18) if quick else (20_000, 600)
    figures, share = _hold(meters, seconds)
    nearly_full = min(int(0.95 * meters / share / 1000) * 1000, 2000 if quick else _MOST_METERS)
    return [*figures, *_strain(max(nearly_full, 1000), 12 if quick else 24)]


def _hold(meters, seconds):
    """Every meter closes an interval at the same moment, a fifth of the way in."""
    with rig(SimulatedFleet(meters, after_slots=seconds // 30)) as bench:
        started_s = time.perf_counter()
        with bench.agent() as agent, bench.on_one_core(agent):
            ready_s = time.perf_counter() - started_s
            processes = (agent.process, bench.broker, bench.influx)
            before_s = [cpu_s(process) for process in processes]
            bench.send_paced(seconds, ping_every_s=seconds / 120)
            bench.wait_until_read(agent)
            share, broker_share, influx_share = (
                (cpu_s(process) - earlier_s) / seconds
                for process, earlier_s in zip(processes, before_s, strict=True)
            )
            memory_mb = agent.peak_memory_mb
            agent.stop()
        live, slots = _live_slots(bench), bench.count("power", "fridge_w")
    waits_s = [6 * (after - before) for each in live.values() for before, after in pairwise(each)]
    first_s, last_s = max(bench.lags_s[:12]), max(bench.lags_s[-12:])
    allowed_mb = 130 + meters * 0.025
    usual_wait_s = median(waits_s or [seconds])
    held = (
        usual_wait_s <= 60
        and last_s < first_s + 1
        and slots == meters * INTERVAL_SLOTS
        and len(live) == meters
    )
    return [
        Figure(
            f"Agent on one core, {meters:,} simulated meters at 6 s for {seconds} s",
            f"{share:.0%} of the core; lag {first_s:.2f} s in the first tenth, {last_s:.2f} s in the last, "
            f"{max(bench.lags_s):.1f} s at worst; {slots:,} final slots in InfluxDB; live values "
            f"{usual_wait_s:.0f} s apart, {max(waits_s, default=seconds)} s at worst",
            f"Mosquitto used {broker_share:.0%} of a core, and InfluxDB {influx_share:.0%}",
            "20,000 with no growing lag, and a live value a minute",
            held,
        ),
        Figure(
            f"Agent peak memory and start, {meters:,} meters with full windows",
            f"{memory_mb:.0f} MB; ready in {ready_s:.1f} s",
            target=f"{allowed_mb:.0f} MB",
            met=memory_mb <= allowed_mb,
        ),
    ], share


def _strain(meters, seconds):
    """The meters read every 6 s, and then for a third as long every 2 s."""
    slots = seconds * 1000 // SLOT_MS
    with rig(SimulatedFleet(meters, staggered=True)) as bench:
        with bench.agent() as agent, bench.on_one_core(agent):
            bench.send_paced(6)
            before_s = agent.cpu_s
            bench.send_paced(seconds, ping_every_s=2)
            share, lag_s = (agent.cpu_s - before_s) / seconds, max(bench.lags_s)
            started_s = time.monotonic()
            bench.send_paced(seconds / 3, speed=3, ping_every_s=2)
            bench.wait_until_read(agent)
            overload_s = time.monotonic() - started_s
            agent.stop()
        live = [slot for each in _live_slots(bench).values() for slot in each]
        missing = _missing_readings(bench)
    # A live value is dated by its reading, which can be a slot old when it is made.
    usual_per_s = sum(1 <= slot < slots for slot in live) / (seconds - 6)
    thinned_per_s = sum(slot > slots for slot in live) / overload_s
    return [
        Figure(
            f"Agent on one core near its ceiling: {meters:,} simulated meters for {seconds} s",
            f"{share:.0%} of the core; lag {lag_s:.1f} s at worst; {usual_per_s:,.0f} live values a second",
            f"one a minute each is {meters / 60:,.0f} a second",
        ),
        Figure(
            f"Overload: the same meters at three times the rate for {seconds / 3:.0f} s",
            f"{missing} of {bench.sent:,} readings lost; {meters * slots / overload_s:,.0f} read a second; "
            f"{thinned_per_s:,.0f} live values a second",
            target="no reading lost",
            met=missing == 0,
        ),
    ]


def _live_slots(bench):
    found = defaultdict(list)
    for row in bench.query("SELECT mains_w FROM power_live GROUP BY meter"):
        found[row["meter"]].append(bench.fleet.slot_at(int(row["meter"][1:]), row["time"]))
    return found


def _missing_readings(bench):
    """Those that were sent, and are not in the state that the agent left on disk."""
    fleet = Fleet(0, 10)
    with LocalStore(bench.state_dir) as store:
        list(Ledger(store, fleet).recover())
    kept = 0
    for number in range(bench.fleet.meters):
        times_ms = fleet.meters[f"m{number}"].series.trace(Home()).times_ms
        kept += int((times_ms >= bench.fleet.reading(number, 0)[0]).sum())
    return bench.sent - kept
