"""The shipped model, and the code that runs it."""

import json
import shutil
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.manifest import SHIPPED
from onnx_models.nilm import NilmModel, disaggregate
from onnx_models.nilm.clock import clock_features
from tests.nilm.homes import simulated_home
from trainer.datasets import read_homes
from trainer.nilm.recipe import Recipe
from trainer.nilm.scores import mean_score, score_home
from wattlens.errors import WattlensError


@pytest.fixture(scope="module")
def model():
    return NilmModel.load()


@pytest.fixture(scope="module")
def home():
    return simulated_home(3)


def test_the_shipped_file_is_small_and_saw_no_test_home(model):
    assert (SHIPPED / "nilm.onnx").stat().st_size <= 3_000_000
    seen = {name for done in model.manifest.training for name in done.homes}
    assert seen
    assert not seen & {"redd_1", "ukdale_2", "ukdale_2_6s"}


def test_it_beats_always_off_in_a_simulated_home(model, home):
    scores = score_home(model, home)
    assert scores["kettle"].f1 > 0.8
    assert mean_score(scores.values()).mae_w < 0.6 * mean_score(scores.values()).always_off_mae_w


@pytest.mark.parametrize(("name", "least_f1"), [("redd_1", 0.72), ("ukdale_2", 0.81)])
def test_it_is_as_good_as_the_trial_model_in_real_unseen_homes(model, shared, name, least_f1):
    path = shared / f"data/nilm/test/{name}.parquet"
    [home] = read_homes([path], Recipe().labels, timezone="Europe/London", step_s=3)
    assert mean_score(score_home(model, home).values()).f1 >= least_f1


@pytest.mark.parametrize("level_w", [0, 80, 3000, -2000])
def test_a_steady_load_is_no_appliance(model, level_w):
    found = disaggregate(model, 0, np.full(3000, level_w, np.float32), UTC)
    assert not found.appliance_w.any()
    assert (found.other_w == level_w).all()


def test_watts_add_up_and_unknown_stays_unknown(model):
    mains_w = simulated_home(4, solar_peak_w=4000).mains_w.round()
    mains_w[5000:5400] = np.nan
    found, known = disaggregate(model, 7, mains_w, UTC), ~np.isnan(mains_w)
    assert np.isnan(found.appliance_w[:, ~known]).all()
    assert not found.on[:, ~known].any()
    assert (found.appliance_w[:, known] >= 0).all()
    assert np.array_equal(found.appliance_w.sum(axis=0) + found.other_w, mains_w, equal_nan=True)
    assert (found.other_w[mains_w >= 0] >= 0).all()


def test_an_answer_does_not_depend_on_its_batch(model, home):
    windows_w = sliding_window_view(home.mains_w, model.manifest.window_slots)[::900]
    slots = np.arange(len(windows_w)) * 900
    together = model.final(windows_w, slots, [UTC] * len(slots))
    alone_w = [
        model.final(windows_w[at : at + 1], slots[at : at + 1], [UTC]).appliance_w for at in range(len(slots))
    ]
    assert together.appliance_w.any()
    assert np.abs(together.appliance_w - np.concatenate(alone_w)).max() <= 1


def test_a_final_answer_sees_at_most_30_minutes_ahead(model, home):
    changed_w = home.mains_w.copy()
    changed_w[12_000:] += 2000
    first, second = (disaggregate(model, 0, each, UTC).appliance_w for each in (home.mains_w, changed_w))
    assert np.array_equal(first[:, : 12_000 - 150], second[:, : 12_000 - 150])


def test_an_appliance_that_the_home_lacks_is_never_reported(model, home):
    found = disaggregate(model, 0, home.mains_w, UTC, model.present(["fridge"]))
    assert found.on.any(axis=1).tolist() == [name == "fridge" for name in model.appliances]
    with pytest.raises(WattlensError, match="does not know sauna"):
        model.present(["sauna"])


def test_the_clock_is_local_or_unknown():
    slot = int(datetime(2026, 12, 6, 14, 30, tzinfo=UTC).timestamp()) // 6
    features = clock_features(np.array([slot, slot]), [ZoneInfo("Asia/Tokyo"), None])
    assert features.tolist() == [[0.5, 0.5, 0.5, 1], [0, 0, 0, 0]]  # 23:30 on a Sunday in December


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sha256": "0" * 64}, "SHA-256 differs"),
        ({"format_version": 2}, "format version 2"),
        ({"window_slots": 900}, "window or appliances differ"),
        ({"appliances": {}}, "nilm.json is damaged: appliances"),
    ],
)
def test_a_damaged_model_is_refused_by_name(tmp_path, change, message):
    shutil.copy(SHIPPED / "nilm.onnx", tmp_path)
    (tmp_path / "nilm.json").write_text(json.dumps(json.loads((SHIPPED / "nilm.json").read_text()) | change))
    with pytest.raises(WattlensError, match=message):
        NilmModel.load(tmp_path)
