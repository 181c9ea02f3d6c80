"""The whole agent beside a bare paho subscriber: CPU on live traffic, memory a meter, and a backlog."""

import time

from benchmarks.agent_rig import Publisher, SimulatedFleet, cpu_s, rig
from benchmarks.harness import Figure


def run(quick: bool) -> list[Figure]:
    if quick:
        return [*_live(300, 6), _backlog(20, 360)]
    return [*_live(500, 18), *_live(5000, 60), _backlog(1, 14_400), _backlog(200, 900)]


def _live(meters, seconds):
    fleet = SimulatedFleet(meters, staggered=True)
    with rig() as servers, Publisher(servers.broker.port) as publisher:
        fleet.give_history(servers.folder / "state")
        with servers.agent() as agent, servers.bare_subscriber() as bare:
            sent = publisher.send_paced(fleet, 6)
            before_s = agent.cpu_s, cpu_s(bare)
            publisher.send_paced(fleet, seconds, sent)
            agent_s, bare_s = agent.cpu_s - before_s[0], cpu_s(bare) - before_s[1]
            memory_mb = agent.memory_mb
            agent.stop()
        served = servers.influx.query("wattlens", "SELECT count(mains_w) FROM power_live GROUP BY meter")
        finals = servers.count("energy", "fridge_kwh")
    times, allowed_mb = agent_s / max(bare_s, 0.01), 130 + meters * 0.025
    return [
        Figure(
            f"Agent CPU, {meters:,} simulated meters at 6 s for {seconds} s; "
            f"{len(served):,} got live values, {finals:,} intervals were final",
            f"{agent_s / seconds:.1%} of a core, {times:.1f} times the baseline",
            f"bare paho subscriber: {bare_s / seconds:.1%}",
            *(("at most 4 times", times <= 4 and len(served) == meters) if meters == 5000 else ()),
        ),
        Figure(
            f"Agent memory, {meters:,} meters with full windows",
            f"{memory_mb:.0f} MB",
            target=f"{allowed_mb:.0f} MB",
            met=memory_mb <= allowed_mb,
        ),
    ]


def _backlog(meters, slots):
    """Timed from the connection until the last interval that the backlog makes final is in InfluxDB."""
    fleet, messages = SimulatedFleet(meters, after_slots=slots - 1), meters * slots
    with rig() as servers, Publisher(servers.broker.port) as publisher:
        fleet.give_history(servers.folder / "state")
        with servers.agent() as agent, servers.bare_subscriber():
            agent.stop()
        publisher.send(fleet.messages(0, messages))
        with servers.bare_subscriber(messages) as bare:
            bare_per_s = messages / float(bare.stdout.readline())
        last_ms = fleet.reading(0, slots - 1)[0] - 1_200_000 - 6000
        with agent:
            started_s = time.perf_counter()
            agent.wait_until(
                lambda: servers.count("power", "mains_w", f"WHERE time = {last_ms}ms") == meters, 600
            )
            agent_per_s = messages / (time.perf_counter() - started_s)
    return Figure(
        f"Draining a backlog of {messages:,} readings from {meters:,} simulated meter(s) into InfluxDB",
        f"{agent_per_s:,.0f} a second, {agent_per_s / bare_per_s:.2f} of the baseline",
        f"bare paho subscriber: {bare_per_s:,.0f} a second",
        "at least a third",
        agent_per_s >= bare_per_s / 3,
    )
