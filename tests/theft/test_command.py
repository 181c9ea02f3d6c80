"""`wattlens theft`."""

import csv
import json
import shutil

import numpy as np
import pytest

from onnx_models.manifest import SHIPPED
from onnx_models.theft import TheftModel
from onnx_models.theft.files import score_file
from tests.cli import wattlens, write_settings
from tests.theft.homes import hourly_kw, write_long, write_wide
from wattlens.errors import WattlensError
from wattlens.simulation import simulate
from wattlens.tables.options import TableOptions


def read(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def scored(source, **options):
    score_file(source, out := source.with_name("out.csv"), TableOptions(), **options)
    return read(out)


def test_each_meter_gets_a_row(tmp_path):
    kw = hourly_kw(3)
    kw[1, 42:] *= 0.4
    kw[2, :40] = np.nan
    source = write_long(tmp_path / "in.parquet", kw, ["honest", "tampered", "new"])
    done = wattlens("theft", source, "--out", tmp_path / "out.csv")
    assert "1 of 3 meters flagged, 1 without the 28 usable days" in done.stdout
    honest, new, tampered = read(tmp_path / "out.csv")
    assert list(honest)[:4] == ["meter", "score", "flagged", "reason"]
    assert float(honest["score"]) < 0.5 < float(tampered["score"]) <= 1
    assert [row["flagged"].lower() for row in (honest, tampered, new)] == ["false", "true", "false"]
    assert tampered["since"] == "2026-02-16"
    assert (new["score"], new["reason"]) == ("", "no score: 16 of the 28 usable days needed")


def test_fast_power_readings_give_fingerprints(tmp_path):
    home = simulate(2, days=40, period_s=30, under_reading=0.2, under_reading_from_day=35)
    lines = (f"home,{ms},{w:.0f}\n" for ms, w in zip(home.times_ms, home.mains_w, strict=True))
    (source := tmp_path / "in.csv").write_text("meter,timestamp,power_w\n" + "".join(lines))
    (row,) = scored(source)
    assert row["reason"].startswith("appliance steps are")
    assert float(row["gain"]) == pytest.approx(0.8, abs=0.02)


def test_a_wide_table_with_blanks_and_shuffled_dates_is_scored(tmp_path):
    kwh = hourly_kw(4).sum(2)
    kwh[0, 42:] *= 0.1
    kwh[1, 42:50] = np.nan
    rows = scored(write_wide(tmp_path / "in.csv", kwh, [1, 0, 0, 0]))
    assert max(rows, key=lambda row: float(row["score"]))["meter"] == "C0"
    assert {row["flagged"].lower() for row in rows[1:]} == {"false"}


def test_feeders_get_a_table_of_losses(tmp_path):
    kw = hourly_kw(3)
    kw[0] = kw[1:].sum(0) / 0.97
    kw[1, 42:] /= 2
    source = write_long(tmp_path / "in.parquet", kw)
    config = write_settings(tmp_path, 'feeders = [{ meter = "m0", supplies = ["m1", "m2"] }]')
    assert [row["meter"] for row in scored(source, config=config)] == ["m1", "m2"]
    lost_kwh = [float(row["unexplained_kwh"]) for row in read(tmp_path / "out_feeders.csv")]
    np.testing.assert_allclose(lost_kwh, np.r_[np.zeros(42), kw[1, 42:].sum(1)], atol=0.01)

    config = write_settings(tmp_path, 'feeders = [{ meter = "m0", supplies = ["m1", "m9"] }]')
    with pytest.raises(WattlensError, match="not meter 'm9'"):
        scored(source, config=config)


def test_a_model_for_other_features_is_refused_at_once(tmp_path):
    shutil.copy(SHIPPED / "theft.onnx", tmp_path)
    manifest = json.loads((SHIPPED / "theft.json").read_text())
    manifest["features"][0] = "missing_days"
    (tmp_path / "theft.json").write_text(json.dumps(manifest))
    with pytest.raises(WattlensError, match="train it again"):
        TheftModel.load(tmp_path)


def test_a_named_model_that_is_absent_is_not_replaced_by_the_shipped_one(tmp_path):
    with pytest.raises(WattlensError, match="cannot read the theft model"):
        scored(write_long(tmp_path / "in.parquet", hourly_kw(1)), model_dir=tmp_path)
