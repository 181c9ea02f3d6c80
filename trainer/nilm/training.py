"""From sub-metered homes to an exported model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from onnx_models.manifest import digest, save_model
from onnx_models.nilm import NilmManifest, NilmModel
from onnx_models.nilm.manifest import Round
from trainer.datasets import Home, Trace
from trainer.nilm.export import export, load_weights
from trainer.nilm.fit import Checkpoint, fit
from trainer.nilm.network import Network, ProgressiveNetwork
from trainer.nilm.recipe import Recipe
from trainer.nilm.windows import Windows
from wattlens.errors import WattlensError
from wattlens.grid import DAY_SLOTS

# A month of each other circuit is distraction enough, and a home may have fifty.
_MOST_OTHER_SLOTS = 30 * DAY_SLOTS


class Trained(NamedTuple):
    manifest: NilmManifest
    graph: bytes

    def open(self) -> NilmModel:
        return NilmModel(self.manifest, self.graph)

    def save(self, folder: Path) -> None:
        save_model(folder, "nilm", self.graph, self.manifest)


def split_homes(homes: Iterable[Home], hold_out: Sequence[str]) -> tuple[list[Home], list[Home]]:
    """The homes to train on, and those whose names match a pattern of `hold_out`."""
    kept, held = list[Home](), list[Home]()
    for home in map(_slimmed, homes):
        (held if any(fnmatch(home.name, pattern) for pattern in hold_out) else kept).append(home)
    for pattern in hold_out:
        if not any(fnmatch(home.name, pattern) for home in held):
            names = ", ".join(home.name for home in (*kept, *held))
            raise WattlensError(f"--hold-out {pattern} matches none of the homes: {names}")
    if not kept:
        raise WattlensError("--hold-out leaves no home to train on")
    return kept, held


def unrecorded(recipe: Recipe, homes: Sequence[Home], traces: Sequence[Trace]) -> list[str]:
    """The recipe's appliances that no home has a meter on, and that no trace shows."""
    recorded = {name for home in homes for name in home.appliance_w} | {trace.kind for trace in traces}
    if not recorded & set(recipe.appliances):
        raise WattlensError(
            f"no recording has a column or channel for {', '.join(recipe.appliances)}; "
            "give its name in that appliance's `labels`, or define a new appliance, in --config"
        )
    return [name for name in recipe.appliances if name not in recorded]


def train(
    homes: Sequence[Home],
    traces: Sequence[Trace],
    recipe: Recipe,
    *,
    start: Trained | None = None,
    network: Network | None = None,
    checkpoint: Path | None = None,
) -> Trained:
    """Train the recipe's network, from the weights of `start` if given, or else train another `network`."""
    torch.manual_seed(recipe.seed)
    if network is None:
        network = ProgressiveNetwork(recipe.network, len(recipe.appliances))
        if start:
            network.adopt(load_weights(start.graph))
    windows = Windows(homes, traces, recipe)
    fingerprint = digest(f"{windows.fingerprint} {start and start.manifest.sha256}".encode())
    steps = fit(network, windows, recipe, Checkpoint(checkpoint, fingerprint) if checkpoint else None)
    graph = export(network, recipe.network.window_slots)
    names = [home.name for home in homes]
    done = Round(
        homes=names, traces=len(traces), seed=recipe.seed, steps=steps, batch_windows=recipe.batch_windows
    )
    manifest = NilmManifest(
        sha256=digest(graph),
        appliances=recipe.rules,
        window_slots=recipe.network.window_slots,
        network=recipe.network.model_dump(),
        training=(*(start.manifest.training if start else ()), done),
    )
    return Trained(manifest, graph)


def _slimmed(home: Home) -> Home:
    others = home.other_w.items()
    return replace(home, other_w={name: w[~np.isnan(w)][:_MOST_OTHER_SLOTS].copy() for name, w in others})
