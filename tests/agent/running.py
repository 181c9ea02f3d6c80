"""A real `wattlens run`, and the traffic for it, for tests and benchmarks."""

import os
import signal
import subprocess
from pathlib import Path

import psutil

from edge_agent.broker import connect
from tests.cli import WATTLENS
from tests.servers import wait_until
from wattlens.settings.mqtt import MqttSettings

METERS = '[[meters]]\ntopic = "meters/{meter}/reading"\nformat = "json"\n'


class RunningAgent:
    """Keeps its settings and its log across restarts."""

    def __init__(self, config, env=None):
        self.config, self._env = Path(config), os.environ | (env or {})
        self._log_file = self.config.with_suffix(".log")
        self._log_from = 0
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        """What it has said since it last started."""
        return self._log_file.read_bytes()[self._log_from :].decode()

    @property
    def cpu_s(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    @property
    def memory_mb(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def start(self, until="listening"):
        with self._log_file.open("ab") as log:
            self._log_from = log.tell()
            self.process = subprocess.Popen(
                [WATTLENS, "run", "--config", self.config], stderr=log, env=self._env
            )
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
        self.process.kill()
        self.process.wait()


def publish(port, meter, payloads, qos=1, topic="meters/{}/reading"):
    """At full speed, and return once the broker has them all."""
    with connect(MqttSettings(port=port)) as client:
        sent = [client.publish(topic.format(meter), payload, qos) for payload in payloads]
        for each in sent:
            each.wait_for_publish(120)
            assert each.is_published()
