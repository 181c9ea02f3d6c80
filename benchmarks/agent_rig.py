"""What the agent's benchmarks share: servers, simulated fleets, and the bare subscriber."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import msgspec
import psutil

from edge_agent.confirming import subscribe
from edge_agent.core import Fleet, Meter, Sample
from edge_agent.ledger import Ledger
from onnx_models.nilm import NilmModel
from tests.agent.running import METERS, Publisher, RunningAgent
from tests.cli import write_settings
from tests.meters.broker import client_of
from tests.servers import InfluxDB, Mosquitto
from wattlens.grid import DAY_SLOTS, INTERVAL_MS, INTERVAL_SLOTS, SLOT_MS
from wattlens.simulation import simulate
from wattlens.stores import LocalStore

_BROKER = "max_inflight_messages 65535\nset_tcp_nodelay true"  # as in deploy/mosquitto
_HOMES = 50

# MQTT 3.1.1, which is paho's default and its faster protocol. It prints once it has counted enough.
_BARE = """
import sys, time
from paho.mqtt.client import CallbackAPIVersion, Client
port, wanted, count = int(sys.argv[1]), int(sys.argv[2]), 0
def on_message(*_):
    global count
    count += 1
    if count == wanted:
        print(time.perf_counter() - started_s, flush=True)
client = Client(CallbackAPIVersion.VERSION2, "bare", clean_session=False)
client.on_message, client.on_subscribe = on_message, lambda *_: wanted or print("ready", flush=True)
started_s = time.perf_counter()
client.connect("127.0.0.1", port)
client.subscribe("meters/+/reading", 1)
client.loop_forever()
"""


class SimulatedFleet:
    """Meters that each read every 6 s. In `after_slots`, the first meter closes an interval.

    With `staggered`, the meters' clocks differ so that they close intervals evenly, and a short run carries
    the average load. Without, they all close together, as real meters do.
    """

    def __init__(self, meters, staggered=False, after_slots=0):
        self.meters, self._staggered = meters, staggered
        closing_ms = (time.time_ns() // 1_000_000 // INTERVAL_MS - 1) * INTERVAL_MS + 300_000
        self.start_ms = closing_ms - after_slots * SLOT_MS

    def reading(self, meter, slot):
        slot -= meter % INTERVAL_SLOTS if self._staggered else 0
        return self.start_ms + slot * SLOT_MS, _home_w(meter % _HOMES)[(slot + 10_800) % DAY_SLOTS]

    def slot_at(self, meter, time_ms):
        return (time_ms - self.reading(meter, 0)[0]) // SLOT_MS

    def messages(self, first, end):
        """The fleet's messages by their number: every meter's for slot 0, then for slot 1, and so on."""
        for number in range(first, end):
            slot, meter = divmod(number, self.meters)
            yield f"meters/m{meter}/reading", b'{"timestamp": %d, "power_w": %d}' % self.reading(meter, slot)

    def give_history(self, state_dir):
        """Leave a state folder as if the agent had run for hours, so that every window is full."""
        past_slots = NilmModel.load().past_slots
        fleet, kinds = Fleet(past_slots, 10), min(self.meters, INTERVAL_SLOTS)
        for kind in range(kinds):
            slots = range(-past_slots - 4 * INTERVAL_SLOTS, -1)
            fleet.apply([Sample(f"m{kind}", *self.reading(kind, slot)) for slot in slots], 0)
        states = [msgspec.msgpack.encode(fleet.meters[f"m{kind}"]) for kind in range(kinds)]
        with LocalStore(state_dir) as store:
            ledger = Ledger(store, fleet)
            for number in range(self.meters):
                name = f"m{number}"
                fleet.meters[name] = msgspec.msgpack.decode(states[number % kinds], type=Meter)
                fleet.meters[name].name = name
            ledger.record([Sample(f"m{n}", *self.reading(n, -1)) for n in range(self.meters)], 0)
            ledger.checkpoint_all()


class Rig:
    """Real Mosquitto and InfluxDB, the settings of an agent between them, and a fleet's traffic."""

    def __init__(self, stack, fleet):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))  # /tmp may be memory
        self.fleet, self.state_dir, self.sent = fleet, folder / "state", 0
        fleet.give_history(self.state_dir)
        self.broker = stack.enter_context(Mosquitto(folder, _BROKER))
        self.influx = stack.enter_context(InfluxDB(folder))
        self.publisher = stack.enter_context(Publisher(self.broker.port))
        settings = f'{METERS}[agent]\ngateway = "rig"\nmax_meters = {fleet.meters}\n'
        self.config = write_settings(folder, settings, self.broker, self.influx)
        self.lags_s, self._pings = [], 0
        self._pinger = stack.enter_context(client_of(self.broker))
        self._pinger.on_message = lambda _client, _data, pong: self.lags_s.append(
            time.monotonic() - float(pong.payload)
        )
        subscribe(self._pinger, ["wattlens/rig/pong"], qos=0)

    def agent(self, **options):
        return RunningAgent(self.config, **options)

    def query(self, influxql):
        return self.influx.query("wattlens", influxql)

    def count(self, measurement, field, where=""):
        rows = self.query(f"SELECT count({field}) FROM {measurement} {where}")
        return rows[0]["count"] if rows else 0

    def send(self, count):
        self.publisher.send(self.fleet.messages(self.sent, self.sent + count))
        self.sent += count

    def send_paced(self, seconds, speed=1, ping_every_s=None):
        """Spread the fleet's messages evenly over real time."""
        per_s, first = speed * self.fleet.meters * 1000 / SLOT_MS, self.sent
        started_s = pinged_s = time.monotonic()
        while self.sent - first < (total := round(seconds * per_s)):
            self.send(first + min(total, int((time.monotonic() - started_s) * per_s) + 1) - self.sent)
            if ping_every_s and time.monotonic() > pinged_s + ping_every_s:
                pinged_s += ping_every_s
                self.ping()
            time.sleep(max(0.001, started_s + (self.sent - first) / per_s - time.monotonic()))

    def ping(self):
        """Add to `lags_s`, in time, how long a message sent now took to be read and on disk."""
        self._pinger.publish("wattlens/rig/ping", repr(time.monotonic()), qos=1)
        self._pings += 1

    def wait_until_read(self, agent):
        self.ping()
        agent.wait_until(lambda: len(self.lags_s) >= self._pings, 900, 0.01)

    @contextmanager
    def bare_subscriber(self, wanted=0):
        command = [sys.executable, "-c", _BARE, str(self.broker.port), str(wanted)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                if not wanted:
                    process.stdout.readline()
                yield process
            finally:
                process.kill()

    @contextmanager
    def on_one_core(self, agent):
        """Keep all the agent's threads on one core, and all else off it where there is another."""
        *rest, last = usual = sorted(os.sched_getaffinity(0))
        _pin(agent.process.pid, [last])
        for pid in (self.broker.pid, self.influx.pid, os.getpid()):
            _pin(pid, rest or [last])
        try:
            yield
        finally:
            _pin(os.getpid(), usual)


@contextmanager
def rig(fleet):
    with ExitStack() as stack:
        yield Rig(stack, fleet)


def _pin(pid, cores):
    for thread in psutil.Process(pid).threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


@cache
def _home_w(home):
    return simulate(home, days=1).mains_w.tolist()
