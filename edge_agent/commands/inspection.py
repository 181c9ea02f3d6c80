"""`wattlens inspection` and `wattlens labels`."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

_Config = Annotated[Path, typer.Option(metavar="FILE", help="The agent's settings.", show_default=False)]


class Result(StrEnum):
    THEFT = "theft"
    HONEST = "honest"
    SWAP = "swap"
    NEW_TENANT = "new-tenant"


def inspection(
    meter: Annotated[str, typer.Argument(metavar="METER")],
    result: Annotated[
        Result, typer.Option(help="What was found, or what else has changed.", show_default=False)
    ],
    config: _Config,
    date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Default: the meter's newest day."),
    ] = None,
) -> None:
    """Record an inspection, a meter swap or a new tenant. The flag clears, and a new baseline starts."""
    from edge_agent.inspections import record_inspection
    from wattlens.settings import load_settings

    print(record_inspection(load_settings(config), meter, result.value, date.date() if date else None))


def labels(
    config: _Config,
    out: Annotated[
        Path, typer.Option(help="CSV or Parquet, for `wattlens train theft`.", show_default=False)
    ],
) -> None:
    """Export the readings that led up to each inspection, labelled with its result."""
    from edge_agent.inspections import export_labels
    from wattlens.settings import load_settings

    print(export_labels(load_settings(config), out))
