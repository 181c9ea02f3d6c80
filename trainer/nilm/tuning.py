"""Fine-tuning: what is held out, what stands in for missing plugs, and whether it helped."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_models.nilm import NilmManifest, NilmModel, disaggregate
from trainer.datasets import Home
from trainer.nilm.recipe import BUILT_IN
from trainer.nilm.scores import Score, markdown, mean_score, score_home
from wattlens.arrays import Bools, Floats
from wattlens.errors import WattlensError
from wattlens.grid import DAY_SLOTS

_COLUMNS = {"F1 before": 3, "F1 after": 3, "MAE W before": 1, "MAE W after": 1, "Always-off MAE W": 1}


def tuning_defaults(manifest: NilmManifest) -> dict[str, Any]:
    """The recipe's defaults when starting from a model: short, gentle, and mostly the home's own data."""
    appliances = {
        name: {**rule.model_dump(), "labels": BUILT_IN[name].labels if name in BUILT_IN else ()}
        for name, rule in manifest.appliances.items()
    }
    return {
        "steps": 700,
        "learning_rate": 0.0015,
        "real_share": 0.75,
        "real_gain": 1.05,
        "overlay": 0.3,
        "network": manifest.network,
        "appliances": appliances,
    }


def last_days(home: Home, share: float) -> Bools:
    """The slots of the home's last whole days of readings: about `share` of them, and at least one."""
    known = np.flatnonzero(~np.isnan(home.mains_w))
    days = len(known) / DAY_SLOTS
    if days < 1.9:
        raise WattlensError(
            f"{home.name} has {days:.1f} days of mains readings; fine-tuning needs 2, and 7 are better"
        )
    held_days = min(max(1, round(share * days)), round(days) - 1)
    return np.arange(len(home.mains_w)) >= int(known[-held_days * DAY_SLOTS])


def without(home: Home, slots: Bools) -> Home:
    """The home up to the first of `slots`."""
    end = int(slots.argmax())

    def cut(columns_w: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: power_w[:end] for name, power_w in columns_w.items()}

    return replace(
        home, mains_w=home.mains_w[:end], appliance_w=cut(home.appliance_w), other_w=cut(home.other_w)
    )


def with_estimates(home: Home, model: NilmModel, appliances: Sequence[str]) -> Home:
    """Label `appliances` with the model's own answers. With no labels at all, it would forget them."""
    if not appliances:
        return home
    found_w = disaggregate(model, home.first_slot or 0, home.mains_w, home.zone).appliance_w
    estimates_w = {name: found_w[model.appliances.index(name)] for name in appliances}
    return replace(home, appliance_w=home.appliance_w | estimates_w)


def compare(before: NilmModel, after: NilmModel, home: Home, held: Bools) -> str:
    """Both models' scores on the held-out slots, and a verdict."""
    old, new = (score_home(model, home, only=held) for model in (before, after))
    rows = []
    for name, score in new.items():
        f1, mae_w = (old[name].f1, old[name].mae_w) if name in old else (np.nan, np.nan)
        rows.append((name, f1, score.f1, mae_w, score.mae_w, score.always_off_mae_w))
    days = np.count_nonzero(held & ~np.isnan(home.mains_w)) / DAY_SLOTS
    title = f"{home.name}, on its last {days:.0f} day(s), which were not trained on:"
    return "\n".join([title, markdown(_COLUMNS, rows), verdict(old, new)])


def verdict(old: Mapping[str, Score], new: Mapping[str, Score]) -> str:
    """A new appliance has to beat always saying "off"."""
    if not new:
        return "No plug has readings on those days, so the new model is unchecked."
    old_mae_w = np.mean([old[name].mae_w if name in old else new[name].always_off_mae_w for name in new])
    lost_f1 = sum(np.nan_to_num(old[name].f1 - new[name].f1) for name in old)
    if mean_score(new.values()).mae_w > old_mae_w or lost_f1 > 0.01 * len(old):
        return "The new model is WORSE on those days. Keep the one that you started from."
    return "The new model is at least as good on those days."
