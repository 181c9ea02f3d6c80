"""`wattlens train theft` and `wattlens evaluate theft`, on small simulated tables."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from onnx_models.theft import Days, TheftModel
from onnx_models.theft.model import Calibration
from tests.cli import wattlens
from tests.theft.homes import FIRST_DAY, hourly_kw, shipped, write_long, write_wide
from trainer.commands.theft import evaluate, train
from trainer.theft import trials
from trainer.theft.attacks import ATTACKS
from trainer.theft.cases import KINDS
from trainer.theft.customers import Customers, Source
from trainer.theft.export import export
from trainer.theft.findings import Scores, measure
from trainer.theft.fitting import fit
from trainer.theft.look_alikes import SURROUNDINGS
from trainer.theft.training import Recipe, train_model
from wattlens.errors import WattlensError

SMALL = Recipe(cases=1000, rounds=25, seed=0)


def daily_kwh(meters, seed):
    """Every third meter is a thief, whose readings fall for good on some day."""
    rng = np.random.default_rng(seed)
    kwh = rng.lognormal(2, 0.5, (meters, 1)) * rng.lognormal(0, 0.2, (meters, 90))
    is_theft = np.arange(meters) % 3 == 0
    fallen = is_theft[:, None] & (np.arange(90) >= rng.integers(20, 70, (meters, 1)))
    return np.where(fallen, 0.4 * kwh, kwh).astype(np.float32), is_theft


def customers(days, labels=None):
    known = np.zeros(len(days)) if labels is None else labels
    source = Source("table", [f"m{i}" for i in range(len(days))], days, known.astype(np.float32))
    return Customers([source], labelled=labels is not None)


def model_of(trained):
    return TheftModel(trained.manifest, trained.graph)


def read(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_utility_trains_on_its_labels_and_scores_other_customers(tmp_path):
    kwh, is_theft = daily_kwh(300, 0)
    kwh[::7, 30:40] = np.nan
    wattlens("train", "theft", write_wide(tmp_path / "in.csv", kwh, is_theft), "--out", tmp_path / "model")
    assert "the labels of 300 meters" in (tmp_path / "model/theft_card.md").read_text()
    kwh, is_theft = daily_kwh(300, 1)
    found = measure(is_theft, Scores.of(TheftModel.load(tmp_path / "model"), Days(FIRST_DAY, kwh)))
    assert found["TPR"] > 0.9
    assert found["FPR"] < 0.03


def test_missing_days_teach_nothing_even_when_only_thieves_have_them():
    def gaps_alone(seed):
        kwh, is_theft = daily_kwh(900, seed)
        kwh, is_theft = kwh[~is_theft], np.arange(600) % 2 == 0
        kwh[is_theft[:, None] & (np.random.default_rng(seed).random(kwh.shape) < 0.5)] = np.nan
        return Days(0, kwh), is_theft

    model = model_of(train_model(customers(*gaps_alone(0)), SMALL))
    days, is_theft = gaps_alone(1)
    assert measure(is_theft, Scores.of(model, days))["AUC"] < 0.62


def test_without_labels_attacks_are_simulated_and_the_card_says_so(tmp_path):
    source = write_long(tmp_path / "in.parquet", hourly_kw(24)[:18])
    train([source], tmp_path, cases=1000, rounds=25)
    assert "It has seen no real theft" in (tmp_path / "theft_card.md").read_text()
    kw = hourly_kw(24)[12:]
    kw[6::2, 42:] *= 0.3
    flagged = Scores.of(TheftModel.load(tmp_path), Days.of_hours(0, kw[6:])).flagged
    assert flagged.tolist() == [True, False] * 3


def test_a_seed_gives_one_model():
    kwh, is_theft = daily_kwh(90, 0)
    first, again, other = (
        train_model(customers(Days(0, kwh), is_theft), replace(SMALL, seed=seed)).graph for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("meters", "days", "labelled", "message"),
    [
        (30, 90, True, "10 with theft and 20 without"),
        (9, 90, False, "there are 9"),
        (90, 20, True, "28 usable"),
    ],
)
def test_too_little_data_is_named(meters, days, labelled, message):
    kwh, is_theft = daily_kwh(meters, 0)
    with pytest.raises(WattlensError, match=message):
        train_model(customers(Days(0, kwh[:, :days]), is_theft if labelled else None), SMALL)


def test_export_notices_a_graph_that_differs_from_the_native_model(monkeypatch):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(600, 4)).astype(np.float32)
    is_theft = (matrix[:, 0] * matrix[:, 1] > 0).astype(np.float32)
    matrix[::5, 1] = np.nan
    ensemble = replace(fit(matrix, is_theft, np.arange(600) % 3, 20, 0)[0], network_weight=0.5)
    sample = np.where(rng.random(matrix.shape) < 0.1, np.float32("nan"), matrix)
    assert export(ensemble, sample)
    monkeypatch.setattr("trainer.theft.export.TREES_SCALE", 1)
    with pytest.raises(AssertionError):
        export(ensemble, sample)


def test_evaluation_sets_both_layers_beside_the_baselines_at_three_shares(tmp_path):
    evaluate([write_wide(tmp_path / "in.csv", *daily_kwh(300, 0))], tmp_path, rounds=25)
    rows = read(tmp_path / "methods.csv")
    methods = ["both layers", "trees alone", "fuzzy c-means", "LOF"]
    assert [(row["trained on"], row["method"]) for row in rows] == [
        (share, method) for share in ("50%", "60%", "70%") for method in methods
    ]
    assert list(rows[0])[2:] == ["TPR", "FPR", "accuracy", "AUC", "PR-AUC", "precision at 100"]
    assert float(rows[0]["AUC"]) > max(0.95, float(rows[3]["AUC"]))
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")


def test_measures_by_hand():
    is_theft = np.array([True, True, False, False, False])
    found = measure(is_theft, Scores(np.array([0.9, 0.3, 0.6, 0.2, 0.1]), np.array([1, 0, 1, 0, 0], bool)))
    assert list(found.values()) == pytest.approx([1 / 2, 1 / 3, 3 / 5, 5 / 6, 5 / 6, 2 / 5])


def test_calibration_maps_log_odds_to_the_honest_share_and_keeps_their_order():
    chance = Calibration(log_odds=(0, 2), honest_share=(0.5, 0.01)).chance(np.float32([-9, 0, 2, 5, 9]))
    assert chance[1:3] == pytest.approx([0.5, 0.01])
    assert (np.diff(chance) < 0).all()


@pytest.fixture
def few_trials(monkeypatch):
    monkeypatch.setattr(trials, "_HONEST_CASES", 40)
    monkeypatch.setattr(trials, "_CASES", 4)
    monkeypatch.setattr(trials, "_HISTORIES", ())


def test_a_model_is_tried_on_every_attack_and_look_alike(few_trials):
    tables = trials.try_model(shipped(), customers(Days.of_hours(0, hourly_kw())), 0).tables
    assert len(tables["attacks"]) + len(tables["look-alikes"]) == len(KINDS) - 1 + len(SURROUNDINGS)
    assert tables["summary"][0]["AUC"] > 0.97


def test_an_attack_that_is_left_out_is_absent_from_training(few_trials, monkeypatch):
    seen_rows = []

    def counting_fit(matrix, is_theft, *rest):
        seen_rows.append(((is_theft == 0).sum(), is_theft.sum()))
        return fit(matrix, is_theft, *rest)

    monkeypatch.setattr(trials, "ATTACKS", {"one factor": ATTACKS["one factor"]})
    monkeypatch.setattr("trainer.theft.training.fit", counting_fit)
    unseen, seen = customers(Days.of_hours(0, hourly_kw(24))).split(20)
    assert not set(unseen.sources[0].meters) & set(seen.sources[0].meters)
    (row,) = trials.leave_attacks_out(unseen, seen, SMALL).tables["left-out"]
    (honest, thefts), (honest_after, thefts_after) = seen_rows
    assert (row["attack"], honest_after) == ("one factor", honest)
    assert 0.7 * thefts < thefts_after < thefts


@pytest.mark.parametrize("name", [*KINDS, *SURROUNDINGS][1:])
def test_a_simulated_change_alters_a_copy_and_keeps_its_shape(name):
    kw = hourly_kw()[:, :14]
    changed = (KINDS | SURROUNDINGS)[name](kw, np.random.default_rng(0))
    assert changed.shape == kw.shape
    assert not np.allclose(changed, kw)
    assert name == "gaps" or np.isfinite(changed).all()
    np.testing.assert_array_equal(kw, hourly_kw()[:, :14])
