"""What the agent's benchmarks share: servers, simulated fleets, a cheap publisher, and the bare subscriber."""

import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import msgspec
import psutil

from edge_agent.core import Fleet, Meter, Sample
from edge_agent.ledger import Ledger
from onnx_models.nilm import NilmModel
from tests.agent.running import METERS, RunningAgent
from tests.cli import write_settings
from tests.servers import InfluxDB, Mosquitto, wait_until
from wattlens.grid import INTERVAL_MS, INTERVAL_SLOTS, SLOT_MS
from wattlens.simulation import simulate
from wattlens.stores import LocalStore

FLEET_BROKER = "max_inflight_messages 10000\nset_tcp_nodelay true"
_HOMES = 50
_HISTORY_SLOTS = 2400

# MQTT 3.1.1, which is paho's default and its faster protocol. It prints each time it has counted enough.
_BARE = """
import sys, time
from paho.mqtt.client import CallbackAPIVersion, Client
port, wanted, count = int(sys.argv[1]), int(sys.argv[2]), 0
def on_message(*_):
    global count, first_s
    count += 1
    if count == 1:
        first_s = time.perf_counter()
    if count == wanted:
        print(time.perf_counter() - first_s, flush=True)
client = Client(CallbackAPIVersion.VERSION2, "bare", clean_session=False)
client.on_message, client.on_subscribe = on_message, lambda *_: wanted or print("ready", flush=True)
client.connect("127.0.0.1", port)
client.subscribe("meters/+/reading", 1)
client.loop_forever()
"""


class Rig:
    """Real Mosquitto and InfluxDB, and the settings of an agent between them."""

    def __init__(self, folder, broker, influx, extra):
        self.folder, self.broker, self.influx = folder, broker, influx
        self.config = write_settings(folder, METERS + extra, broker, influx)

    def agent(self, **env):
        return RunningAgent(self.config, {f"WATTLENS_{key}": str(value) for key, value in env.items()})

    def count(self, measurement, field, where=""):
        rows = self.influx.query("wattlens", f"SELECT count({field}) FROM {measurement} {where}")
        return rows[0]["count"] if rows else 0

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
def rig(extra="", broker=FLEET_BROKER):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))  # /tmp may be memory
        yield Rig(
            folder,
            stack.enter_context(Mosquitto(folder, broker)),
            stack.enter_context(InfluxDB(folder)),
            extra,
        )


def cpu_s(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def give_one_core(agent, *others):
    """Keep all of the agent's threads on one core, and the other processes off it where there is another."""
    *rest, last = sorted(os.sched_getaffinity(0))
    for pid, cores in [(agent.process.pid, [last]), *((other, rest or [last]) for other in others)]:
        for thread in psutil.Process(pid).threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)


@cache
def _home_w(home):
    return simulate(home, days=1).mains_w.tolist()


class SimulatedFleet:
    """Meters that each read every 6 s. In `after_slots`, the first meter closes an interval.

    With `staggered`, the meters' clocks differ so that they close intervals evenly, and a short run carries the
    average load. Without, they all close together, as real meters do.
    """

    def __init__(self, meters, staggered=False, after_slots=0, days_ago=0):
        self.meters, self._staggered = meters, staggered
        now_ms = time.time_ns() // 1_000_000 - days_ago * 86_400_000
        self.start_ms = (now_ms // INTERVAL_MS - 1) * INTERVAL_MS + 300_000 - after_slots * SLOT_MS

    def reading(self, meter, slot):
        slot -= meter % INTERVAL_SLOTS if self._staggered else 0
        return self.start_ms + slot * SLOT_MS, _home_w(meter % _HOMES)[(slot + 10_800) % 14_400]

    def messages(self, first, end):
        """The fleet's messages by their number: every meter's for slot 0, then for slot 1, and so on."""
        for number in range(first, end):
            slot, meter = divmod(number, self.meters)
            yield (
                b"meters/m%d/reading" % meter,
                b'{"timestamp": %d, "power_w": %d}' % self.reading(meter, slot),
            )

    def give_history(self, state_dir):
        """Leave a state folder as if the agent had run for hours, so that every window is full."""
        fleet = Fleet(NilmModel.load().past_slots, 10)
        kinds = min(self.meters, INTERVAL_SLOTS)
        for kind in range(kinds):
            fleet.apply(
                [Sample(f"m{kind}", *self.reading(kind, slot)) for slot in range(-_HISTORY_SLOTS, 0)], 0
            )
        states = [msgspec.msgpack.encode(fleet.meters[f"m{kind}"]) for kind in range(kinds)]
        with LocalStore(state_dir) as store:
            ledger = Ledger(store, fleet)
            for number in range(self.meters):
                meter = fleet.meters[f"m{number}"] = msgspec.msgpack.decode(
                    states[number % kinds], type=Meter
                )
                meter.name = f"m{number}"
                ledger.record([Sample(meter.name, *self.reading(number, -1))], 0)
            ledger.checkpoint_all()


class Publisher:
    """QoS 1 over a bare socket. paho would need as much CPU to publish as the agent does to subscribe."""

    def __init__(self, port):
        self._link = socket.create_connection(("127.0.0.1", port))
        self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link.sendall(b"\x10\x10\x00\x04MQTT\x04\x02\x00\x00\x00\x04load")
        self._owed_bytes = 4

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._link.close()

    def send(self, messages):
        """Return once the broker has acknowledged them all."""
        packets = []
        for number, (topic, payload) in enumerate(messages):
            body = struct.pack("!H", len(topic)) + topic + struct.pack("!H", number % 1000 + 1) + payload
            packets.append(bytes([0x32, len(body)]) + body)  # one byte of length is enough below 128
            if len(packets) == 1000:
                self._flush(packets)
        self._flush(packets)

    def send_paced(self, fleet, seconds, first=0, speed=1, each_second=lambda: None):
        """Spread the fleet's messages evenly over real time, and return the next one's number."""
        per_s, started_s, sent, told = speed * fleet.meters * 1000 / SLOT_MS, time.monotonic(), 0, 0
        while sent < (total := round(seconds * per_s)):
            elapsed_s = time.monotonic() - started_s
            due = min(total, int(elapsed_s * per_s) + 1)
            self.send(fleet.messages(first + sent, first + due))
            sent = due
            if int(elapsed_s) > told:
                told = int(elapsed_s)
                each_second()
            time.sleep(max(0.002, sent / per_s - (time.monotonic() - started_s)))
        return first + sent

    def _flush(self, packets):
        self._link.sendall(b"".join(packets))
        self._owed_bytes += 4 * len(packets)
        packets.clear()
        while self._owed_bytes:
            if not (answer := self._link.recv(self._owed_bytes)):
                raise ConnectionError("the broker closed the connection")
            self._owed_bytes -= len(answer)


def wait_until_idle(agent, timeout_s=600):
    """Until the agent has used next to no CPU for a second."""

    def is_idle():
        before_s = agent.cpu_s
        time.sleep(1)
        return agent.cpu_s - before_s < 0.03

    wait_until(is_idle, timeout_s, 0)
