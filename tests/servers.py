"""Real Mosquitto and InfluxDB on free loopback ports, for tests and benchmarks."""

import getpass
import json
import os
import random
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

import urllib3

_random = random.SystemRandom()  # tests seed the global generator, and workers would pick the same ports


def free_port():
    """A port below the range that outgoing connections use, so that it stays free across a restart."""
    while True:
        port = _random.randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def wait_until(condition, timeout_s=60, every_s=0.05):
    """Poll until the condition gives something true, and return that."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"still false after {timeout_s} s: {condition}")
        time.sleep(every_s)
    return result


class _Server:
    """A process that keeps its port and its files across restarts."""

    def __init__(self, folder, program, *options):
        found = shutil.which(program, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
        if found is None:
            raise FileNotFoundError(f"{program} is not installed; `make test` installs it")
        self.folder = Path(folder) / program
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config_file = self.folder / "server.conf"
        self.log_file = self.folder / "server.log"
        self.port = free_port()
        self._command = [found, *options, self.config_file]
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
        try:
            wait_until(self._is_up)
        except BaseException:
            self.kill()
            raise

    def stop(self):
        self._process.terminate()
        self._process.wait(60)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def _is_up(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"{self._command[0]} stopped:\n{self.log_file.read_text()[-2000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Mosquitto(_Server):
    """A persistent broker with room for a backlog. Lines in `config` follow the listener's."""

    def __init__(self, folder, config="", anonymous=True):
        super().__init__(folder, "mosquitto", "-c")
        self.config_file.write_text(
            f"user {getpass.getuser()}\n"
            f"persistence true\npersistence_location {self.folder}/\n"
            + ("" if "max_queued_messages" in config else "max_queued_messages 10000000\n")
            + f"listener {self.port} 127.0.0.1\nallow_anonymous {str(anonymous).lower()}\n{config}\n"
        )


class InfluxDB(_Server):
    """InfluxDB 1.x. With `auth`, ADMIN is its one user; `tls` comes from `make_certificates`."""

    ADMIN = ("admin", "an admin's password")

    def __init__(self, folder, auth=False, tls=None):
        super().__init__(folder, "influxd", "run", "-config")
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._needs_admin = auth
        self._http = urllib3.PoolManager(
            headers=urllib3.make_headers(basic_auth=":".join(self.ADMIN)), ca_certs=tls and str(tls.ca)
        )
        https = tls and (
            f'https-enabled = true\nhttps-certificate = "{tls.server_cert}"\n'
            f'https-private-key = "{tls.server_key}"\n'
        )
        self.config_file.write_text(
            f'reporting-enabled = false\nbind-address = "127.0.0.1:{free_port()}"\n'
            f'[meta]\ndir = "{self.folder}/meta"\n'
            f'[data]\ndir = "{self.folder}/data"\nwal-dir = "{self.folder}/wal"\nquery-log-enabled = false\n'
            "[monitor]\nstore-enabled = false\n"
            f'[http]\nbind-address = "127.0.0.1:{self.port}"\nlog-enabled = false\n'
            f"auth-enabled = {str(auth).lower()}\n{https or ''}"
        )

    def start(self):
        super().start()
        if self._needs_admin:
            name, password = self.ADMIN[0], self.ADMIN[1].replace("'", "\\'")
            self.query("", f"CREATE USER {name} WITH PASSWORD '{password}' WITH ALL PRIVILEGES")
            self._needs_admin = False

    def query(self, database, influxql):
        """The rows, tags included and times in ms; none while the database does not exist."""
        address = f"{self.url}/query?" + urlencode({"db": database, "q": influxql, "epoch": "ms"})
        answer = json.loads(self._http.request("POST", address, timeout=120).data)
        rows = []
        for result in answer.get("results", [answer]):
            if "error" in result and "database not found" not in result["error"]:
                raise RuntimeError(f"{result['error']}: {influxql}")
            for series in result.get("series", []):
                tags, columns = series.get("tags", {}), series["columns"]
                rows += [tags | dict(zip(columns, row, strict=True)) for row in series.get("values", [])]
        return rows
