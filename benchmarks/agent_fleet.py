"""The whole agent beside a bare paho subscriber: CPU and memory on live traffic, and draining a backlog."""

import time

from benchmarks.agent_rig import SimulatedFleet, rig
from benchmarks.harness import Figure
from tests.agent.running import cpu_s


def run(quick: bool) -> list[Figure]:
    if quick:
        return [*_live(300, 6), _backlog(20, 360)]
    return [*_live(500, 9), *_live(5000, 57), _backlog(10, 1200), _backlog(100, 1200)]


def _live(meters, seconds):
    with rig(SimulatedFleet(meters, staggered=True)) as bench:
        with bench.agent() as agent, bench.bare_subscriber() as bare:
            bench.send_paced(3)
            before_s = agent.cpu_s, cpu_s(bare)
            bench.send_paced(seconds)
            agent_s, bare_s = agent.cpu_s - before_s[0], cpu_s(bare) - before_s[1]
            memory_mb = agent.peak_memory_mb
            agent.stop()
        served = len(bench.query("SELECT count(mains_w) FROM power_live GROUP BY meter"))
        finals = bench.count("energy", "fridge_kwh")
    assert finals
    times, allowed_mb = agent_s / max(bare_s, 0.01), 130 + meters * 0.025
    return [
        Figure(
            f"Agent CPU, {meters:,} simulated meters at 6 s for {seconds + 3} s; "
            f"{served:,} got live values, and {finals:,} intervals became final",
            f"{agent_s / seconds:.1%} of a core, {times:.1f} times the baseline",
            f"bare paho subscriber: {bare_s / seconds:.1%}",
            *(("at most 4 times", times <= 4 and served == meters) if meters == 5000 else ()),
        ),
        Figure(
            f"Agent peak memory, {meters:,} meters with full windows",
            f"{memory_mb:.0f} MB",
            target=f"{allowed_mb:.0f} MB",
            met=memory_mb <= allowed_mb,
        ),
    ]


def _backlog(meters, slots):
    """Timed from before the connection until the last slot that the backlog makes final is in InfluxDB."""
    messages = meters * slots
    with rig(SimulatedFleet(meters, after_slots=slots - 1)) as bench:
        with bench.agent() as agent, bench.bare_subscriber():
            agent.stop()
        bench.send(messages)
        with bench.bare_subscriber(messages) as bare:
            bare_per_s = messages / float(bare.stdout.readline())
        last = f"WHERE time = {bench.fleet.reading(0, slots - 2)[0] - 1_200_000}ms"
        with bench.agent(until="started") as agent:
            started_s = time.perf_counter()
            agent.wait_until(lambda: bench.count("power", "mains_w", last) == meters, 600, 0.05)
            agent_per_s, memory_mb = messages / (time.perf_counter() - started_s), agent.peak_memory_mb
    return Figure(
        f"Draining a backlog of {messages:,} readings from {meters} simulated meters into InfluxDB",
        f"{agent_per_s:,.0f} a second, {agent_per_s / bare_per_s:.2f} of the baseline; "
        f"peak {memory_mb:.0f} MB",
        f"bare paho subscriber: {bare_per_s:,.0f} a second",
        "at least a third",
        agent_per_s >= bare_per_s / 3,
    )
