"""The same simulated day through a calm agent and a mistreated one, for a test and a benchmark."""

import json
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np

from tests.agent.running import METERS, RunningAgent, send
from tests.cli import write_settings
from tests.servers import InfluxDB, Mosquitto
from wattlens.grid import INTERVAL_MS
from wattlens.simulation import simulate

MEASUREMENTS = ("power", "energy", "cycle", "theft")
JUNK = [
    b"",
    b"\xff\xfe\x00junk",
    b'{"timestamp": "2026-01-05T00:00:00Z", "power_w": ',
    b'{"power_w": NaN}',
    b'{"power_w": null}',
    b'{"power_w": "unavailable"}',
    b'{"power_w": 1e999}',
    b'{"timestamp": "2099-01-01T00:00:00Z", "power_w": 5}',
    b"[" * 10_000,
    b" " * 100_000,
    b"x" * 1_500_000,
]
_DAYS = 1.05  # past midnight, so that the day is scored for theft


@dataclass
class Outcome:
    readings: int
    mishaps: Counter
    calm: dict  # rows by measurement
    troubled: dict

    def differences(self):
        """How many rows of each measurement one run has and the other lacks, or has with other values."""
        return {
            name: len({*map(_frozen, self.calm[name])} ^ {*map(_frozen, self.troubled[name])})
            for name in MEASUREMENTS
        }


def trial(folder, kills, meters, seed=0):
    messages, last_final_ms = _day(meters, np.random.default_rng(seed))
    with Mosquitto(folder) as broker, InfluxDB(folder) as influx:

        def agent_for(database):
            (folder / database).mkdir()
            return RunningAgent(write_settings(folder / database, METERS, broker, influx, database))

        def results(agent, database):
            last = f"SELECT * FROM power WHERE time = {last_final_ms}ms"
            agent.wait_until(lambda: len(influx.query(database, last)) == meters, 600)
            agent.stop()
            return {name: influx.query(database, f"SELECT * FROM {name} GROUP BY *") for name in MEASUREMENTS}

        with agent_for("calm") as agent:
            send(broker.port, messages)
            calm = results(agent, "calm")
        with agent_for("troubled") as agent:
            mishaps = _mistreat(agent, broker, influx, messages, kills, np.random.default_rng(seed))
            return Outcome(len(messages), mishaps, calm, results(agent, "troubled"))


def _day(meters, random):
    """Every other meter reads each 30 s, has a counter and a gap, and comes out of order."""
    dated = []
    for number in range(meters):
        is_rough = number % 2
        home = simulate(number, days=_DAYS, period_s=30 if is_rough else 6)
        counters_kwh = (1000 + home.energy_kwh.cumsum()).round(3).tolist()
        delays_ms = random.integers(240_000, size=len(counters_kwh)) * is_rough
        for row, (time_ms, power_w) in enumerate(
            zip(home.times_ms.tolist(), home.mains_w.tolist(), strict=True)
        ):
            reading = {"timestamp": time_ms, "power_w": power_w}
            if is_rough:
                reading["energy_import_kwh"] = counters_kwh[row]
            if not (is_rough and 1000 <= row < 1100):
                dated.append(
                    (time_ms + delays_ms[row], f"meters/m{number}/reading", json.dumps(reading).encode())
                )
    last_final_ms = (int(home.times_ms[-1]) - 1_200_000) // INTERVAL_MS * INTERVAL_MS - 6000
    return [message[1:] for message in sorted(dated)], last_final_ms


def _mistreat(agent, broker, influx, messages, kills, random):
    """Each share of the day ends with a SIGKILL: while the agent starts, catches up, or has work arriving."""
    mishaps, influx_is_up = Counter(), True
    started_s = time.monotonic()
    agent.kill()
    agent.start()
    start_s = time.monotonic() - started_s  # the waits follow the machine's speed
    for turn in range(kills):
        share = messages[len(messages) * turn // kills : len(messages) * (turn + 1) // kills]
        for pick in random.permutation(len(JUNK))[:6]:
            share.insert(random.integers(len(share)), ("meters/m0/reading", JUNK[pick]))
            mishaps["junk messages"] += 1
        waiting = random.integers(len(share)) if turn else 0
        send(broker.port, share[:waiting])
        if turn:
            agent.start(until="" if turn % 5 == 4 else "started")
        if turn % 6 == 2:
            broker.restart()
            mishaps["broker restarts"] += 1
        send(broker.port, share[waiting:])
        if turn % 10 == 1 or not influx_is_up:
            if influx_is_up:
                (influx.kill if turn % 20 == 1 else influx.stop)()
                mishaps["InfluxDB outages"] += 1
            elif turn % 10 >= 3:
                influx.start()
            influx_is_up = turn % 10 >= 3
        time.sleep(start_s * random.random() ** (1 if turn % 5 == 4 else 2))
        assert agent.process.poll() is None, agent.log
        agent.kill()
        mishaps["kills"] += 1
    if not influx_is_up:
        influx.start()
    agent.start()
    return mishaps


def _frozen(row):
    return tuple(sorted(row.items()))
