import os
import tempfile
from pathlib import Path

import pytest

from edge_agent.forgetting import forget_everywhere
from tests.cli import wattlens, write_settings
from tests.stores.intervals import intervals
from tests.stores.stub import stub_server
from wattlens.errors import WattlensError
from wattlens.results import METER_MEASUREMENTS, Point
from wattlens.settings import Settings, load_settings
from wattlens.stores import LocalStore, open_results


def fill(results):
    results.add_intervals(intervals(["flat 1", "flat 10"]))
    for name in set(METER_MEASUREMENTS) - {"energy", "power"}:
        results.write(Point(name, 1000, {"meter": meter}, {"x": 1}) for meter in ("flat 1", "flat 10"))


def meters_in(results):
    return {tuple(results.read(name).codes("meter")[0]) for name in METER_MEASUREMENTS}


def test_one_home_goes_from_the_gateway_and_both_databases(tmp_path, influxdb, database):
    config = write_settings(tmp_path, influxdb=influxdb, database=database)
    config.write_text(config.read_text() + f'detail_database = "{database}_detail"\n')
    with LocalStore(tmp_path / "state") as local, open_results(load_settings(config)) as remote:
        fill(local)
        fill(remote)
        said = wattlens("forget", "flat 1", "--config", config).stdout
        assert "Gateway: erased flat 1\nInfluxDB: erased cycle, energy, " in said
        assert meters_in(local) == meters_in(remote) == {("flat 10",)}
    for name in (database, f"{database}_detail"):
        assert {row["value"] for row in influxdb.query(name, "SHOW TAG VALUES WITH KEY = meter")} == {
            "flat 10"
        }
    said = []
    forget_everywhere(load_settings(config), "flat 1", said.append)
    assert said[:2] == ["Gateway: the store had no rows of flat 1", "InfluxDB: it had no points of flat 1"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_files_stay_the_agents():
    with tempfile.TemporaryDirectory() as name:
        with LocalStore(folder := Path(name)) as local:
            fill(local)
        for path in (folder, *folder.iterdir()):
            os.chown(path, 12345, 12345)
        forget_everywhere(Settings(state_dir=folder), "flat 1", print)
        assert {path.name: path.stat().st_uid for path in folder.iterdir()} == {
            "wattlens.db": 12345,
            "agent.lock": 12345,
        }
    assert os.geteuid() == 0


def test_it_says_what_the_server_would_not_erase(tmp_path):
    def answer(request):
        if request.query["q"].startswith("DELETE"):
            return 200, {"results": [{"error": "This feature is not implemented: DELETE"}]}
        series = [{"columns": ["time", "x"], "values": [[1, 1]]}] if '"energy"' in request.query["q"] else []
        return 200, {"results": [{"series": series}]}

    with stub_server() as server, LocalStore(tmp_path / "state") as local:
        server.answer = answer
        fill(local)
        done = wattlens(
            "forget", "flat 1", "--config", write_settings(tmp_path, influxdb=server), check=False
        )
        assert meters_in(local) == {("flat 10",)}
    assert done.returncode == 1
    assert "InfluxDB: energy would not go (This feature is not implemented: DELETE)" in done.stderr


def test_an_empty_id_erases_nothing(tmp_path):
    with pytest.raises(WattlensError, match="a meter id is"):
        forget_everywhere(Settings(state_dir=tmp_path), "", print)
