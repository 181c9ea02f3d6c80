"""`wattlens train nilm` and `wattlens evaluate nilm`, on simulated homes."""

import json
import re

import pytest

from tests.cli import wattlens
from tests.nilm.homes import write_home
from trainer.commands.nilm import train
from wattlens.errors import WattlensError

PUMP = '[appliances.pump]\non_w = 300\nlabels = ["Pond pump"]\n'


def figures(text, appliance):
    return re.search(rf"^\| {appliance} +\|(.*)\|$", text, re.M)[1].replace(" ", "").split("|")


def test_a_new_appliance_is_learnt_from_settings_alone(tmp_path):
    for seed in (1, 2):
        write_home(tmp_path / f"home_{seed}.csv", seed, 1, ["kettle"], "Pond pump")
    config, model = tmp_path / "train.toml", tmp_path / "model"
    config.write_text(
        f"batch_windows = 16\nreal_share = 0.8\nlearning_rate = 0.01\n{PUMP}"
        "[network]\nwindow_slots = 450\nstate_layers = 1\nwidth = 32\n"
    )
    said = wattlens(
        *(
            "train",
            "nilm",
            tmp_path,
            "--out",
            model,
            "--config",
            config,
            "--hold-out",
            "home_2",
            "--steps",
            200,
        )
    ).stdout
    assert "as nothing records them: fridge, washing_machine, microwave, dishwasher" in said
    manifest = json.loads((model / "nilm.json").read_text())
    assert list(manifest["appliances"]) == ["kettle", "pump"]
    assert [done["homes"] for done in manifest["training"]] == [["home_1"]]
    assert str(tmp_path.parent).encode() not in (model / "nilm.onnx").read_bytes()
    assert float(figures(said, "pump")[3]) > 0.8

    scored = wattlens(
        "evaluate", "nilm", tmp_path / "home_2.csv", "--model", model, "--config", config
    ).stdout
    assert figures(scored, "pump") == figures(said, "pump")
    wattlens("disaggregate", tmp_path / "home_2.csv", "--model", model, "--out", model / "out.csv")
    assert "pump_w" in (model / "out.csv").read_text().partition("\n")[0]


def test_fine_tuning_reports_before_and_after_and_keeps_every_appliance(tmp_path):
    home = write_home(tmp_path / "mine.parquet", 5, 3, ["fridge"], "Pond pump")
    (tmp_path / "train.toml").write_text(f"batch_windows = 4\n{PUMP}")
    options = "--from", "shipped", "--config", tmp_path / "train.toml", "--steps", 3
    said = wattlens("train", "nilm", home, "--out", tmp_path / "model", *options).stdout
    before, after = map(float, figures(said, "fridge")[:2])
    assert before > 0.5
    assert after == pytest.approx(before, abs=0.05)
    assert figures(said, "pump")[0] == "-"
    assert "| kettle" not in said  # it has no plug, so there is nothing to score it by
    assert len(json.loads((tmp_path / "model/nilm.json").read_text())["appliances"]) == 6


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ("", {"hold_out": ["nowhere"]}, "matches none of the homes: mine"),
        ("", {"hold_out": ["*"]}, "leaves no home"),
        ("stepz = 3", {}, "stepz: unknown key"),
        (PUMP, {}, "no recording has a column or channel for pump"),
        ("[appliances.other]\non_w = 5", {}, "already have a field for other"),
        ("[network]\nwidth = 32", {"start": "shipped"}, "cannot change the shape"),
        ("", {"start": "shipped"}, "fine-tuning needs 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, options, message):
    home = write_home(tmp_path / "mine.parquet", 5, 0.5, ["fridge"])
    (tmp_path / "train.toml").write_text(settings)
    with pytest.raises(WattlensError, match=message):
        train([home], tmp_path / "model", config=tmp_path / "train.toml", **options)
