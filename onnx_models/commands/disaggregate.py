"""`wattlens disaggregate`."""

from pathlib import Path
from typing import Annotated

import typer

from wattlens.tables.options import TableOptions, with_power_options


@with_power_options
def disaggregate(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A table of times and `mains` or `power_w`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv or .parquet.")],
    step: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The time between rows, for a file without times.")
    ] = None,
    appliances: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The appliances that the home has. Default: all.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model of your own.")] = None,
    *,
    table: TableOptions,
) -> None:
    """Split a recording of mains power into appliances."""
    from onnx_models.nilm import NilmModel
    from onnx_models.nilm.batch import write_appliances
    from wattlens.tables.power import read_power
    from wattlens.tables.writer import check_output

    check_output(out, source)
    network = NilmModel.load(model)
    names = ["_".join(name.lower().split()) for name in (appliances or "").split(",") if name.strip()]
    present = network.present(names or None)
    series = read_power(source, table, step)
    summary = write_appliances(network, series, table.zone, present, out)
    typer.echo("\n".join([*series.notes, str(summary)]))
