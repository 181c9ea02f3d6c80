"""`wattlens segment`"""

from pathlib import Path
from typing import Annotated

import typer

from wattlens.tables.options import TableOptions, with_table_options


@with_table_options
def segment(
    source: Annotated[Path, typer.Argument(metavar="IN", help="Meters' loads, long or wide.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Segments found there before keep their ids.")],
    locations: Annotated[Path | None, typer.Option(help="meter, then address levels, widest first.")] = None,
    segments: Annotated[
        int | None, typer.Option(min=2, max=50, help="Default: chosen from the data.")
    ] = None,
    adopters: Annotated[Path | None, typer.Option(help="meter,item: who has each programme.")] = None,
    catalogue: Annotated[Path | None, typer.Option(help="Your own programmes.")] = None,
    days: Annotated[int | None, typer.Option(min=3, help="Use only the last days. Default: all.")] = None,
    factors: Annotated[int, typer.Option(min=2, max=100)] = 30,
    geography: Annotated[
        float | None,
        typer.Option(min=0, max=1000, help="The pull between neighbours. Default: what the loads allow."),
    ] = None,
    level_weight: Annotated[
        list[float] | None,
        typer.Option(min=1e-6, max=1e6, help="Once for each address level. Default: equal."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Factorise on a Dask cluster.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    plots: bool = True,
    compare: Annotated[bool, typer.Option("--compare", help="Also score the baselines.")] = False,
    *,
    table: TableOptions,
) -> None:
    """Group meters by load and address, portray the groups, and find whom to offer each programme."""
    from fleet_insights.segment_files import Extras, segment_file
    from wattlens.settings.insights import InsightsSettings

    settings = InsightsSettings(
        segments=segments,
        factors=factors,
        geography=geography,
        level_weights=tuple(level_weight or ()),
        locations_file=locations,
        catalogue_file=catalogue,
        feedback_file=adopters,
        scheduler=scheduler,
        seed=seed,
    )
    for line in segment_file(source, out, table, settings, Extras(days, plots, compare)):
        print(line)
