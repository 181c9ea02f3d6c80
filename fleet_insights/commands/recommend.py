"""`wattlens recommend` and `wattlens catalogue`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wattlens.tables.options import TableOptions, with_text_options


@with_text_options
def recommend(
    source: Annotated[Path, typer.Argument(metavar="IN", help="meter,item with optional action,rating.")],
    out: Annotated[Path, typer.Option(help="A .csv or .parquet file.")],
    top: Annotated[int, typer.Option(min=1, help="Items for each home.")] = 5,
    catalogue: Annotated[
        Path | None, typer.Option(help="A knowledge tree. Default: the items in IN.")
    ] = None,
    ranker: Annotated[
        # Spelt out, since importing the settings would slow every `--help`.
        Literal["auto", "logit", "ease", "ar-item-cf", "item-cf", "popularity"],
        typer.Option(help="auto takes the one that measures best on IN."),
    ] = "auto",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    plots: bool = True,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Also score every ranker on IN.")] = False,
    *,
    table: TableOptions,
) -> None:
    """Rank items for each home, from what homes have adopted, rated, saved or viewed."""
    from fleet_insights.recommend_files import recommend_file
    from wattlens.settings.insights import InsightsSettings

    settings = InsightsSettings(top=top, catalogue_file=catalogue, ranker=ranker, seed=seed)
    for line in recommend_file(source, out, table, settings, plots, evaluate):
        print(line)


def catalogue() -> None:
    """Print the shipped catalogue of advice, to start your own from."""
    print((Path(__file__).parents[1] / "advice" / "catalogue.toml").read_text(encoding="utf-8"), end="")
