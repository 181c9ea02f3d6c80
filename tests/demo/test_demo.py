import os
import re
import signal
import subprocess

import psutil
import pytest

from tests.cli import WATTLENS, wattlens
from tests.package.installing import build_wheel, install
from tests.report.reading import Page
from tests.servers import wait_until
from wattlens.simulation import APPLIANCES


def test_the_demo_extra_shows_the_whole_system(tmp_path):
    """One test, as the demo is too long to run twice."""
    command, dependencies = install(build_wheel(tmp_path / "dist"), tmp_path / "venv", "demo")
    assert not dependencies & {"torch", "lightgbm"}
    out, own_state = tmp_path / "a user's folder", tmp_path / "own-state"
    (out / "demo-town" / "state").mkdir(parents=True)
    (out / "demo-town" / "state" / "wattlens.db").write_text("left by an earlier run")
    environment = os.environ | {"PYTHONPATH": "", "WATTLENS_STATE_DIR": str(own_state)}
    done = subprocess.run(
        [command, "demo", "--out", out.name], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert not own_state.exists()

    rows = re.findall(r"(\w+) +([\d.]+) kWh +([\d.]+) kWh", done.stdout)
    estimated, true = ({row[0]: float(row[column]) for row in rows} for column in (1, 2))
    assert list(estimated) == [*APPLIANCES, "other", "mains"]
    mains_kwh = estimated.pop("mains")
    assert mains_kwh == pytest.approx(true["mains"], rel=0.01)
    assert sum(estimated.values()) == pytest.approx(mains_kwh, abs=0.05)
    assert estimated["fridge"] == pytest.approx(true["fridge"], rel=0.5)
    assert re.search(r"tampered-home \(.*\): flagged", done.stdout)
    assert re.search(r"holiday-home \(.*\): not flagged", done.stdout)

    operator, household = (
        Page((out / name).read_text(encoding="utf-8")) for name in ("report.html", "report-household.html")
    )
    assert "1 flagged of 32 meters scored" in operator.text
    assert "tampered-home Flagged" in operator.text
    assert "Unexplained on mill-lane-feeder" in operator.figures
    assert len(operator.charts["curve"]) >= 3
    assert operator.text.count(" adopters ") >= 3
    for page in (operator, household):
        assert "simulated" in page.text
        assert len(page.charts["day"][0]) == 7
        assert page.charts["runs"]
        assert "No recommendations" not in page.text
    assert "tampered" not in household.body


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_demo_leaves_no_agent_behind(tmp_path, stop):
    log = tmp_path / "demo-town" / "run.log"
    with subprocess.Popen([WATTLENS, "demo", "--out", tmp_path], stderr=subprocess.PIPE, text=True) as demo:
        try:
            wait_until(lambda: log.exists() and "listening to" in log.read_text(), 120)
            (agent,) = psutil.Process(demo.pid).children()
            if stop == signal.SIGTERM:
                assert "in use" in wattlens("demo", "--out", tmp_path, check=False).stderr
        finally:
            demo.send_signal(stop)
        assert "Traceback" not in demo.communicate(timeout=120)[1]
    assert demo.returncode != 0
    wait_until(lambda: has_ended(agent), 120)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
