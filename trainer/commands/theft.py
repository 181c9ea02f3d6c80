"""`wattlens train theft` and `wattlens evaluate theft`."""

from pathlib import Path
from typing import Annotated

import typer

from wattlens.tables.options import TableOptions, with_table_options

_Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="IN...", help="Tables as for `wattlens theft`; a FLAG or label column marks theft."
    ),
]
_Simulate = Annotated[
    bool, typer.Option("--simulate", help="Simulate attacks on the honest meters even if there are labels.")
]
_Cases = Annotated[int, typer.Option(min=1000, max=2_000_000, help="Simulated cases to train on.")]
_Rounds = Annotated[int, typer.Option(min=10, max=5000, help="Boosting rounds.")]
_Seed = Annotated[int, typer.Option(min=0, max=2**31 - 10)]


@with_table_options
def train(
    sources: _Sources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the model.", show_default=False)],
    simulate: _Simulate = False,
    hold_out: Annotated[
        int, typer.Option(min=0, max=90, metavar="PERCENT", help="Meters to leave out, chosen by their ids.")
    ] = 0,
    cases: _Cases = 20_000,
    rounds: _Rounds = 100,
    seed: _Seed = 0,
    *,
    table: TableOptions,
) -> None:
    """Train a theft model on labelled meters, or without labels on simulated attacks, and export it."""
    from trainer.theft.card import save
    from trainer.theft.customers import read_customers
    from trainer.theft.training import Recipe, train_model

    out.mkdir(parents=True, exist_ok=True)
    customers = read_customers(sources, table, simulate=simulate).split(hold_out)[1]
    print(save(train_model(customers, Recipe(cases, rounds, seed)), out, sources))


@with_table_options
def evaluate(
    sources: _Sources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the tables and the ROC plot.")] = Path(
        "theft-evaluation"
    ),
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR|shipped", help="Try this model on the meters, and train nothing."),
    ] = None,
    leave_out: Annotated[
        bool, typer.Option("--leave-out", help="Try each simulated attack on a model trained without it.")
    ] = False,
    simulate: _Simulate = False,
    hold_out: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, metavar="PERCENT", help="With --model or --leave-out: the meters to try it on."
        ),
    ] = None,
    cases: _Cases = 20_000,
    rounds: _Rounds = 100,
    seed: _Seed = 0,
    *,
    table: TableOptions,
) -> None:
    """Train on 50, 60 and 70% of the meters, and score the rest beside fuzzy c-means and LOF."""
    if model and leave_out:
        raise typer.BadParameter("--leave-out trains its own models, so it cannot take --model")
    if hold_out and not (model or leave_out):
        raise typer.BadParameter("--hold-out goes with --model or --leave-out")

    from onnx_models.theft import TheftModel
    from trainer.theft import evaluation, trials
    from trainer.theft.customers import read_customers
    from trainer.theft.findings import publish
    from trainer.theft.training import Recipe

    out.mkdir(parents=True, exist_ok=True)
    recipe = Recipe(cases, rounds, seed)
    loaded = TheftModel.load(None if model == "shipped" else Path(model), or_shipped=False) if model else None
    customers = read_customers(sources, table, simulate=simulate or leave_out, keep_fast=bool(model))
    if loaded:
        findings = trials.try_model(loaded, customers.split(hold_out or 100)[0], seed)
    elif leave_out:
        findings = trials.leave_attacks_out(*customers.split(hold_out or 20), recipe)
    else:
        findings = evaluation.compare_methods(customers, recipe)
    print(publish(findings, out))
