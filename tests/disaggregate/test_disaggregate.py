import numpy as np
import pandas as pd
import pytest

from onnx_models.commands.disaggregate import disaggregate
from onnx_models.nilm import NilmModel
from onnx_models.nilm import disaggregate as disaggregate_series
from tests.cli import wattlens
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
    done = wattlens(
        "disaggregate", tmp_path / "in.csv", "--out", tmp_path / "out.csv", "--timezone", "Asia/Tokyo"
    )
    assert "14,400 slots of 6 s (24.0 hours)" in done.stdout
    out = pd.read_csv(tmp_path / "out.csv", parse_dates=["timestamp"])
    powers = [f"{name}_w" for name in APPLIANCES]
    assert list(out) == ["timestamp", "mains_w", *powers, *(f"{name}_on" for name in APPLIANCES), "other_w"]
    assert list(out.timestamp) == list(pd.to_datetime(day.times_ms, unit="ms", utc=True))
    assert list(out.mains_w) == list(day.mains_w) == list(out[[*powers, "other_w"]].sum(axis=1))
    assert out[[*powers, "other_w"]].min().min() >= 0
    assert out[powers].to_numpy().any()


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


@pytest.mark.parametrize(("step_s", "slots"), [(3, 300), (6, 600), (8, 799), (30, 3000), (60, 6000)])
def test_segments_and_their_row_numbers_leave_one_run_of_slots(day, tmp_path, step_s, slots):
    mains_w = np.where(np.arange(600) < 6, np.nan, day.mains_w[:600])
    columns = {"segment": np.arange(600) // 200, "step": np.arange(600) % 200, "mains": mains_w}
    write_table(tmp_path / "in.parquet", columns)
    disaggregate(tmp_path / "in.parquet", tmp_path / "out.csv", step=step_s)
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out.step) == list(range(step_s, slots))  # six blank rows fill `step_s` slots
    assert out.notna().all(axis=None)


def test_every_way_of_saving_a_recording_gives_the_same_file(day, tmp_path):
    times = pd.date_range("2026-10-24 23:00", periods=2400, freq="6s", tz="UTC")  # clocks go back
    mains_w = day.mains_w[7000:9400].astype(float).round()
    local = times.tz_convert("Europe/Berlin").strftime("%d/%m/%Y %H:%M:%S")
    european = pd.DataFrame({"TIME": local, "Power (kW)": mains_w / 1000})[::-1]
    history = {"entity_id": "sensor.house", "state": mains_w, "last_changed": times}
    texts = [
        pd.DataFrame({"timestamp": times, "mains": mains_w}).to_csv(index=False),
        "\ufeffMy meter\r\n\r\n" + european.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        pd.DataFrame({"ts": times.as_unit("ms").asi8, "Energy (Wh)": mains_w / 600}).to_csv(),
        pd.DataFrame(history).to_csv(index=False),
    ]
    written = set()
    for text in texts:
        (tmp_path / "in.csv").write_bytes(text.encode())
        disaggregate(tmp_path / "in.csv", tmp_path / "out.csv", timezone="Europe/Berlin")
        written.add((tmp_path / "out.csv").read_text())
    assert [text.count("\n") for text in written] == [2401]


def test_a_month_of_silence_gives_no_rows(day, run):
    times_ms = day.times_ms[:200] + np.repeat([0, 30 * 86_400_000], 100)
    assert len(run(times_ms, day.mains_w[:200])) == 200 + 29  # a reading is held for 3 minutes


def test_an_exporting_home_has_no_negative_appliance(day, run):
    out = run(day.times_ms[6000:9000], day.mains_w[6000:9000] - 2000)
    appliances_w = out[[f"{name}_w" for name in APPLIANCES]]
    assert out.other_w.min() < 0 <= appliances_w.min(axis=None)
    np.testing.assert_allclose(appliances_w.sum(axis=1) + out.other_w, out.mains_w, atol=0.01)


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
