"""`wattlens theft`."""

from pathlib import Path
from typing import Annotated

import typer

from wattlens.tables.options import TableOptions, with_table_options


@with_table_options
def theft(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="IN", help="meter, timestamp and energy_kwh or power_w; or a wide table such as SGCC's."
        ),
    ],
    out: Annotated[Path, typer.Option(help="CSV or Parquet, with a row for each meter.", show_default=False)],
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder from `wattlens train theft`.")
    ] = None,
    false_alarm_rate: Annotated[
        float | None,
        typer.Option(min=0.001, max=0.2, help="The share of honest meters to flag. Default: 0.01."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Settings to take feeders, the zone, the rate and the model from."),
    ] = None,
    *,
    table: TableOptions,
) -> None:
    """Score each meter for signs of theft, as of its last day. A flag is a lead, never proof."""
    from onnx_models.theft.files import score_file

    print(score_file(source, out, table, model_dir=model, false_alarm_rate=false_alarm_rate, config=config))
