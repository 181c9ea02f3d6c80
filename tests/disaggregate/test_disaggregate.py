import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from onnx_models.commands.disaggregate import disaggregate
from onnx_models.nilm import NilmModel
from onnx_models.nilm import disaggregate as disaggregate_series
from wattlens.errors import WattlensError
from wattlens.simulation import simulate
from wattlens.tables.writer import write_table

APPLIANCES = ["kettle", "fridge", "washing_machine", "microwave", "dishwasher"]


@pytest.fixture(scope="module")
def day():
    return simulate(1, days=1)


@pytest.fixture
def run(tmp_path):
    def run(times_ms, mains_w, **options):
        times = {} if times_ms is None else {"timestamp": times_ms.astype("datetime64[ms]")}
        write_table(tmp_path / "in.parquet", times | {"mains": mains_w})
        disaggregate(tmp_path / "in.parquet", tmp_path / "out.parquet", **options)
        return pd.read_parquet(tmp_path / "out.parquet")

    return run


def test_the_command_writes_a_row_per_slot_that_adds_up(day, tmp_path):
    write_table(tmp_path / "in.csv", {"timestamp": day.times_ms, "power_w": day.mains_w})
    command = [Path(sys.executable).with_name("wattlens"), "disaggregate", "in.csv", "--out", "out.csv"]
    done = subprocess.run(
        [*command, "--timezone", "Asia/Tokyo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "14,400 slots" in done.stdout, done.stderr
    out = pd.read_csv(tmp_path / "out.csv", parse_dates=["timestamp"])
    powers = [f"{name}_w" for name in APPLIANCES]
    assert list(out) == ["timestamp", "mains_w", *powers, *(f"{name}_on" for name in APPLIANCES), "other_w"]
    assert list(out.timestamp) == list(pd.to_datetime(day.times_ms, unit="ms", utc=True))
    assert list(out.mains_w) == list(day.mains_w) == list(out[[*powers, "other_w"]].sum(axis=1))
    assert out[[*powers, "other_w"]].min().min() >= 0
    assert out.fridge_on.any()


def test_chunks_give_the_answers_of_the_whole_series(day, run, monkeypatch):
    monkeypatch.setattr("onnx_models.nilm.batch._CHUNK_SLOTS", 1500)
    out = run(day.times_ms[77:], day.mains_w[77:], timezone="UTC")
    model = NilmModel.load()
    whole = disaggregate_series(
        model, day.times_ms[77] // 6000, day.mains_w[77:], pd.Timestamp(0, tz="UTC").tz
    )
    np.testing.assert_equal(out[[f"{name}_w" for name in model.appliances]].to_numpy().T, whole.appliance_w)


def test_without_times_rows_count_slots_and_an_outage_keeps_its_length(run):
    out = run(None, np.r_[np.full(20, 100.0), np.full(200, np.nan), np.full(20, 300.0)], step=3)
    assert list(out.step) == [*range(40), *range(110, 120)]  # the last reading is held for 3 minutes
    assert "timestamp" not in out


def test_slower_readings_are_held(day, run):
    assert list(run(day.times_ms[:1000:10], day.mains_w[:1000:10]).mains_w) == list(
        day.mains_w[:1000:10].repeat(10)
    )


def test_readings_over_a_minute_apart_are_refused_and_leave_no_file(day, run, tmp_path):
    with pytest.raises(WattlensError, match="300 s apart"):
        run(day.times_ms[::50], day.mains_w[::50])
    assert not (tmp_path / "out.parquet").exists()


def test_a_slow_spell_has_mains_and_no_appliances(day, run, capsys):
    rows = np.r_[0:3000, 3000:9000:50]
    out = run(day.times_ms[rows], day.mains_w[rows])
    assert out.fridge_w[:3000].notna().all()
    assert out.fridge_w[-3000:].isna().all()
    assert list(out.other_w[-3000:]) == list(out.mains_w[-3000:])
    assert "over 60 s apart" in capsys.readouterr().out


def test_only_the_appliances_that_a_home_has_are_reported(day, run):
    out = run(day.times_ms, day.mains_w, appliances="Washing machine, fridge")
    assert [name for name in out if name.endswith("_on")] == ["fridge_on", "washing_machine_on"]
    assert list(out.fridge_w + out.washing_machine_w + out.other_w) == list(out.mains_w)
    with pytest.raises(WattlensError, match="does not know oven"):
        run(day.times_ms, day.mains_w, appliances="oven")
