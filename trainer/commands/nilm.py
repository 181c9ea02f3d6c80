"""`wattlens train nilm` and `wattlens evaluate nilm`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattlens.errors import WattlensError
from wattlens.tables.options import TableOptions, with_dataset_options

if TYPE_CHECKING:
    from trainer.datasets import Home

_Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="IN...", help="Sub-metered homes: tables, UK-DALE or REDD folders, REFIT CSVs, NILMTK HDF5."
    ),
]
_Config = Annotated[Path | None, typer.Option(metavar="FILE", help="The trainer's settings, in TOML.")]
_Zones = Annotated[
    list[str] | None,
    typer.Option("--timezone", metavar="[HOMES=]ZONE", help="Default: the data set's own zone, or UTC."),
]
_Steps = Annotated[
    list[str] | None,
    typer.Option("--step", metavar="[HOMES=]SECONDS", help="The time between rows, in tables without times."),
]


@with_dataset_options
def train(
    sources: _Sources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the model. A stopped run resumes from here.")],
    traces: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Recordings of appliances alone.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="DIR|shipped", help="Fine-tune this model.")
    ] = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="HOMES", help="Homes to score, and not train on: 'refit_2*'.")
    ] = None,
    config: _Config = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**31, help="Default: 0.")] = None,
    updates: Annotated[
        int | None,
        typer.Option("--steps", min=1, metavar="N", help="Training steps, in place of the settings'."),
    ] = None,
    zones: _Zones = None,
    steps_s: _Steps = None,
    *,
    table: TableOptions,
) -> None:
    """Train a disaggregation model, or fine-tune one on a home's own plugs, and export it."""
    from trainer.datasets import read_traces
    from trainer.nilm.job import load_recipe, load_start, run_training

    if start and Path(start).resolve() == out.resolve():
        raise WattlensError("--out must differ from --from, so that the old model is kept if it is better")
    model = load_start(start) if start else None
    recipe = load_recipe(config, model, seed=seed, steps=updates)
    devices = partial(read_traces, traces or [], table=replace(table, column=None, sensor=None))
    homes = partial(_read_homes, sources, zones, steps_s, table, others=True)
    for text in run_training(homes, devices, hold_out or [], recipe, model, out):
        typer.echo(text)


@with_dataset_options
def evaluate(
    sources: _Sources,
    model: Annotated[str, typer.Option(metavar="DIR|shipped", help="The model to score.")] = "shipped",
    live: Annotated[bool, typer.Option("--live", help="Score live answers instead of final ones.")] = False,
    config: _Config = None,
    zones: _Zones = None,
    steps_s: _Steps = None,
    *,
    table: TableOptions,
) -> None:
    """Score an exported disaggregation model on sub-metered homes, through the code that the agent runs."""
    from trainer.nilm.job import load_recipe, load_start
    from trainer.nilm.scores import report_home

    loaded = load_start(model)
    network = loaded.open()
    for home in _read_homes(sources, zones, steps_s, table, load_recipe(config, loaded).labels):
        typer.echo(report_home(network, home, live=live) + "\n")


def _read_homes(
    sources: list[Path],
    zones: list[str] | None,
    steps_s: list[str] | None,
    table: TableOptions,
    labels: Mapping[str, Sequence[str]],
    others: bool = False,
) -> Iterator["Home"]:
    from trainer.datasets import parse_patterns, read_homes

    timezone, step_s = parse_patterns(zones or (), str), parse_patterns(steps_s or (), float)
    return read_homes(sources, labels, timezone=timezone, step_s=step_s, others=others, table=table)
