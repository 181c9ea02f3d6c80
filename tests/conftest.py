import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import InfluxDB, Mosquitto

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# A developer's own overrides must not point the tests at their servers.
for name in [name for name in os.environ if name.upper().startswith("WATTLENS_")]:
    del os.environ[name]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # also for a test that imports onnxruntime by itself


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and schemas, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return folder


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture(scope="session")
def influxdb(tmp_path_factory):
    """One server for all of a worker's tests: use `database` with it, and start your own to stop one."""
    with InfluxDB(tmp_path_factory.mktemp("influxdb")) as server:
        yield server


@pytest.fixture
def database():
    """The name of a database that does not exist yet."""
    return f"test_{uuid.uuid4().hex}"
