"""A real `wattlens run`, and the traffic for it, for tests and benchmarks."""

import json
import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

import psutil

from tests.cli import WATTLENS
from tests.servers import wait_until
from wattlens.stores import LocalStore

METERS = '[[meters]]\ntopic = "meters/{meter}/reading"\nformat = "json"\n'


def cpu_s(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


class RunningAgent:
    """Keeps its settings and its log across restarts."""

    def __init__(self, config, env=None, command=(WATTLENS,), until="listening"):
        self._until = until
        self.config, self._env = Path(config), os.environ | (env or {})
        self._command = [*command, "run", "--config", self.config]
        self._log_file = self.config.with_suffix(".log")
        self._log_from = 0
        self.process = None

    def __enter__(self):
        self.start(self._until)
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        """What it has said since it last started."""
        return self._log_file.read_bytes()[self._log_from :].decode()

    @property
    def cpu_s(self):
        return cpu_s(self.process)

    @property
    def memory_mb(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    @property
    def peak_memory_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def start(self, until="listening"):
        with self._log_file.open("ab") as log:
            self._log_from = log.tell()
            self.process = subprocess.Popen(self._command, stderr=log, env=self._env)
        try:
            self.wait_for(until)
        except BaseException:
            self.kill()
            raise

    def wait_for(self, text):
        self.wait_until(lambda: text in self.log, every_s=0.01)

    def wait_until(self, condition, timeout_s=120, every_s=0.1):
        """Fail at once, with the log, if the agent ends first."""

        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(checked, timeout_s, every_s)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) == 0, self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Publisher:
    """QoS 1 over a bare socket. paho would need as much CPU to publish as the agent does to subscribe."""

    def __init__(self, port):
        self._link = socket.create_connection(("127.0.0.1", port), 120)
        self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._flush([b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"])  # CONNECT, with no client id

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._link.close()

    def send(self, messages):
        """Publish pairs of topic and payload, and return once the broker has acknowledged them all."""
        packets = []
        for topic, payload in messages:
            body = struct.pack("!H", len(topic)) + topic.encode() + struct.pack("!H", len(packets) + 1)
            body += payload if isinstance(payload, bytes) else payload.encode()
            length, header = len(body), [0x32]
            while length > 127:
                length, low = divmod(length, 128)
                header.append(low + 128)
            packets.append(bytes([*header, length]) + body)
            if len(packets) == 1000:
                self._flush(packets)
        self._flush(packets)

    def _flush(self, packets):
        self._link.sendall(b"".join(packets))
        owed_bytes = 4 * len(packets)
        packets.clear()
        while owed_bytes:
            self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (answer := self._link.recv(owed_bytes)):
                raise ConnectionError("the broker closed the connection")
            owed_bytes -= len(answer)


def send(port, messages):
    with Publisher(port) as publisher:
        publisher.send(messages)


def publish(port, meter, payloads, topic="meters/{}/reading"):
    send(port, ((topic.format(meter), payload) for payload in payloads))


def as_json(samples):
    return [json.dumps({"timestamp": each.time_ms, "power_w": each.power_w}) for each in samples]


def stored(config, measurement, meter=None):
    """Rows from the embedded store of the agent with these settings."""
    with LocalStore(Path(config).with_name("state")) as store:
        return store.read(measurement, meter=meter)
