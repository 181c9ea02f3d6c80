import os
import re
import subprocess
import zipfile

import pytest

from tests.agent.running import METERS, publish
from tests.cli import WATTLENS, write_settings
from tests.package.installing import CHECKOUT, TRAINING_LIBRARIES, build_wheel, install
from tests.servers import wait_until
from wattlens.simulation import APPLIANCES, simulate
from wattlens.stores import LocalStore


def run_agent(command, folder, mosquitto):
    """See it turn an hour of readings into appliance energy, and give the packages that it imported."""
    config, log_file = write_settings(folder, METERS, mosquitto), folder / "agent.log"
    environment = os.environ | {"PYTHONPATH": "", "PYTHONPROFILEIMPORTTIME": "1"}
    with log_file.open("w") as log, LocalStore(folder / "state") as store:
        agent = subprocess.Popen(
            [command, "run", "--config", config], cwd=folder, stderr=log, env=environment
        )
        try:
            wait_until(lambda: "listening to" in log_file.read_text() or agent.poll() is not None, 120)
            publish(mosquitto.port, "home", simulate(days=1 / 24).payloads())
            wait_until(lambda: store.span("energy") or agent.poll() is not None, 120)
            agent.terminate()
            assert agent.wait(120) == 0, log_file.read_text()[-2000:]
        finally:
            agent.kill()
        assert {f"{name}_kwh" for name in APPLIANCES} <= store.read("energy").columns.keys()
    return set(re.findall(r"^import time:.*\| +(\w+)", log_file.read_text(), re.M))


def data_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if not name.endswith(".py")}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("dist"))


def test_the_base_install_runs_the_agent_and_says_what_else_to_install(wheel, tmp_path, mosquitto):
    command, dependencies = install(wheel, tmp_path / "venv")
    assert "onnxruntime" in dependencies
    assert not dependencies & TRAINING_LIBRARIES.keys()
    run_agent(command, tmp_path, mosquitto)

    def said(*arguments):
        done = subprocess.run([command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "Run the whole system" in said("--help")
    assert re.fullmatch(r"error: .*\[demo\].*\n", said("demo"))
    assert re.fullmatch(
        r"error: .*\[report\].*\n", said("report", "--config", "wattlens.toml", "--out", "r.html")
    )


def test_a_git_url_gives_the_same_models_and_pages(wheel, tmp_path, mosquitto):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs a git checkout")
    from_git = build_wheel(tmp_path / "dist", f"git+{CHECKOUT.as_uri()}")
    assert data_files(from_git) == data_files(wheel), "is a data file not committed?"
    run_agent(install(from_git, tmp_path / "venv")[0], tmp_path, mosquitto)


def test_the_agent_imports_no_training_library_even_where_all_are_installed(tmp_path, mosquitto):
    imported = run_agent(WATTLENS, tmp_path, mosquitto)
    assert "onnxruntime" in imported
    assert not imported & set(TRAINING_LIBRARIES.values())
