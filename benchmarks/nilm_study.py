"""The evidence in docs/accuracy.md: the shipped model on the test homes, beside peers and ablations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from matplotlib.figure import Figure

from benchmarks.harness import SHARED
from onnx_models.nilm import NilmModel, disaggregate
from trainer.datasets import Home, read_homes, read_traces
from trainer.markdown import markdown_table
from trainer.nilm.baselines import BertShaped, Seq2Point
from trainer.nilm.job import load_start
from trainer.nilm.meter import slow_down
from trainer.nilm.recipe import Recipe
from trainer.nilm.scores import mean_score, report_home, score_home
from trainer.nilm.training import train
from wattlens.colours import colour_of

_ZONES = {"ampds*": "UTC", "*": "Europe/London"}
_STEPS_S = {"redd_*": 3.0, "*": 6.0}
_HOURS_PLOTTED = 10

# The peers take far fewer steps in the same time, so they get small batches.
_SMALL = {"batch_windows": 4, "learning_rate": 0.001}
_RIVALS: dict[str, tuple[dict[str, Any], type[BertShaped | Seq2Point] | None]] = {
    "wattlens": ({}, None),
    "wattlens, another seed": ({"seed": 1}, None),
    "wattlens, one stage": ({"network": {"two_stages": False}}, None),
    "wattlens, no time embedding": ({"network": {"clock": False}}, None),
    "wattlens, MSE alone": ({"composite_loss": False}, None),
    "seq2point's shape": (_SMALL, Seq2Point),
    "BERT4NILM's shape": (_SMALL, BertShaped),
}


def main(
    data: Annotated[Path, typer.Option(help="The folder of train, traces and test.")] = SHARED / "data/nilm",
    out: Annotated[Path, typer.Option(help="For the plot, and the rivals, which are reused.")] = Path(
        "runs/study"
    ),
    cpu_s: Annotated[float, typer.Option(min=0, help="Training time of each rival; 0 skips them.")] = 180,
) -> None:
    torch.set_num_threads(1)
    out.mkdir(parents=True, exist_ok=True)
    shipped = NilmModel.load()
    homes = _homes(data / "test")
    for home in homes:
        print(report_home(shipped, home), end="\n\n")
    _plot(shipped, homes, out / "accuracy.png")

    names = [home.name for home in homes]
    rows = [["final", *_means(shipped, homes)], ["live", *_means(shipped, homes, live=True)]]
    for period_s in (30, 60):
        slowed = [_slowed(home, period_s) for home in homes]
        rows.append([f"final, readings of {period_s} s", *_means(shipped, slowed)])
    print(markdown_table(["Mean F1 / MAE W", *names], rows), end="\n\n", flush=True)
    if cpu_s:
        rows = [
            [name, f"{done.steps * done.batch_windows:,}", *_means(model, homes)]
            for name, model in _rivals(data, out, cpu_s)
            for done in model.manifest.training
        ]
        print(markdown_table([f"Trained for {cpu_s:g} s", "Windows seen", *names], rows))


def _homes(folder: Path, others: bool = False) -> list[Home]:
    return list(read_homes([folder], Recipe().labels, timezone=_ZONES, step_s=_STEPS_S, others=others))


def _rivals(data: Path, out: Path, cpu_s: float) -> Iterable[tuple[str, NilmModel]]:
    homes, traces = _homes(data / "train", others=True), list(read_traces([data / "traces"], Recipe().labels))
    for name, (changes, peer) in _RIVALS.items():
        folder = out / f"{name} {cpu_s:g}"
        if not folder.exists():
            recipe = Recipe(cpu_s=cpu_s, **changes)
            torch.manual_seed(recipe.seed)
            train(homes, traces, recipe, network=peer(len(recipe.appliances)) if peer else None).save(folder)
        yield name, load_start(str(folder)).open()


def _slowed(home: Home, period_s: float) -> Home:
    """The home as averaging meters of this period would record it, sub-meters too."""
    lead = -(home.first_slot or 0) % 10
    mains_w, *columns_w = slow_down(
        np.stack([home.mains_w, *home.appliance_w.values()])[:, lead:], period_s, True
    )
    first_slot = None if home.first_slot is None else home.first_slot + lead
    appliance_w = dict(zip(home.appliance_w, columns_w, strict=True))
    return replace(home, first_slot=first_slot, mains_w=mains_w, appliance_w=appliance_w)


def _means(model: NilmModel, homes: Sequence[Home], live: bool = False) -> list[str]:
    means = (mean_score(score_home(model, home, live=live).values()) for home in homes)
    return [f"{mean.f1:.3f} / {mean.mae_w:.1f}" for mean in means]


def _plot(model: NilmModel, homes: Sequence[Home], path: Path) -> None:
    """Each home's hours in which most appliances truly ran; the estimates play no part in the choice."""
    figure = Figure(figsize=(11, 2.4 * len(homes)), layout="constrained")
    slots = _HOURS_PLOTTED * 600
    for axes, home in zip(figure.subplots(len(homes), squeeze=False)[:, 0], homes, strict=True):
        starts = range(0, len(home.mains_w) - slots, 600)
        start = max(starts, key=lambda at: _busyness(home.appliance_w, slice(at, at + slots)))
        shown, hours = slice(start, start + slots), np.arange(slots) / 600
        found_w = disaggregate(model, home.first_slot or 0, home.mains_w, home.zone).appliance_w
        names = list(home.appliance_w)
        colours = [colour_of(name) for name in names]
        for sign in (1, -1):
            axes.fill_between(hours, sign * home.mains_w[shown], color="0.88", linewidth=0)
        axes.stackplot(hours, [home.appliance_w[name][shown] for name in names], colors=colours, labels=names)
        axes.stackplot(
            hours, [-found_w[model.appliances.index(name), shown] for name in names], colors=colours
        )
        axes.yaxis.set_major_formatter(lambda watts, _: f"{abs(watts) / 1000:g}")
        axes.set(xlim=(0, _HOURS_PLOTTED), ylabel="kW")
        axes.set_title(
            f"{home.name}: sub-meters above, estimate below, mains in grey", loc="left", fontsize=10
        )
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    axes.set_xlabel("hours")
    figure.savefig(path, dpi=100)


def _busyness(appliance_w: Mapping[str, Any], slots: slice) -> float:
    return sum(float(np.log1p(np.nansum(power_w[slots]))) for power_w in appliance_w.values())


if __name__ == "__main__":
    typer.run(main)
