"""The installed commands, with real Mosquitto and InfluxDB."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.agent.running import METERS, RunningAgent
from tests.cli import wattlens, write_settings
from tests.servers import Mosquitto
from wattlens.grid import INTERVAL_MS
from wattlens.simulation import APPLIANCES, simulate

FIELDS = [f"{name}_w" for name in ("mains", *APPLIANCES, "other")]


@pytest.fixture(params=["simulated", "ukdale_2"])
def day(request):
    if request.param == "simulated":
        home = simulate(1, days=1)
        return pa.table({"timestamp": home.times_ms.astype("M8[ms]"), "mains": home.mains_w})
    table = pq.read_table(request.getfixturevalue("shared") / "data/nilm/test/ukdale_2_6s.parquet")
    times = table["timestamp"].to_numpy()
    return table.select(["timestamp", "mains"]).filter(times < times[0] + np.timedelta64(1, "D"))


def test_a_replayed_day_gives_every_final_slot_of_disaggregate(tmp_path, influxdb, database, day):
    recording, out = tmp_path / "day.parquet", tmp_path / "out.parquet"
    pq.write_table(day, recording)
    wattlens("disaggregate", recording, "--out", out, "--timezone", "Europe/London")
    batch = pq.read_table(out)
    times_ms = batch["timestamp"].to_numpy().astype("M8[ms]").astype(np.int64)
    final = times_ms < (times_ms[-1] - 1_200_000) // INTERVAL_MS * INTERVAL_MS

    def read(measurement):
        return influxdb.query(database, f"SELECT * FROM {measurement}")

    with Mosquitto(tmp_path, "max_queued_messages 1000") as stock:
        settings = f'timezone = "Europe/London"\n[agent]\nquiet_after_s = 3\n{METERS}'
        config = write_settings(tmp_path, settings, stock, influxdb, database)
        with RunningAgent(config, {"WATTLENS_AGENT__QUIET_AFTER_S": "3600"}) as agent:
            assert (
                "has them all" in wattlens("replay", recording, "--config", config, "--meter", "home").stdout
            )
            agent.wait_until(lambda: influxdb.query(database, count_of("power", final.sum())))
            agent.wait_until(lambda: times_ms[-1] in [row["time"] for row in read("power_live")])
            assert agent.memory_mb < 130
            agent.stop()
        assert [row["time"] for row in read("power")] == times_ms[final].tolist()

        with RunningAgent(config) as agent:  # the meter goes quiet, which closes the last half hour
            agent.wait_until(lambda: influxdb.query(database, count_of("power", len(times_ms))))

    power, energy = read("power"), read("energy")
    assert [row["time"] for row in power] == times_ms.tolist()
    for field in FIELDS:
        expected_w = batch[field].to_numpy()
        np.testing.assert_allclose([row[field] for row in power], expected_w, atol=0.11, err_msg=field)
        total_kwh = sum(row[field.removesuffix("_w") + "_kwh"] for row in energy)
        assert total_kwh == pytest.approx(expected_w.sum(dtype=float) / 600_000, abs=1e-4)
    assert batch["fridge_w"].to_numpy().any()
    assert read("cycle")


def count_of(measurement, at_least):
    """A query that has a row once there are that many points."""
    return f"SELECT n FROM (SELECT count(mains_w) AS n FROM {measurement}) WHERE n >= {at_least}"
