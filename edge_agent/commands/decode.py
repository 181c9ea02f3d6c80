"""`wattlens decode`: show what the agent makes of a device's messages."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def decode(
    format: Annotated[
        str, typer.Option(metavar="NAME", help="json, custom, or a device family such as tasmota.")
    ],
    source: Annotated[
        Path | None, typer.Argument(metavar="[IN]", help="A file; standard input if left out.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For times without one, e.g. Europe/Berlin or +01:00.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any other [[meters]] key, e.g. power_unit=kW."),
    ] = None,
) -> None:
    """Decode meter messages, given as JSON Lines of topic, payload, retained and received_at."""
    from edge_agent.message_log import decode_lines, parse_option

    given = dict(map(parse_option, settings or [])) | {"format": format}
    if timezone:
        given["timezone"] = timezone
    with source.open("rb") if source and source != Path("-") else sys.stdin.buffer as lines:
        for line in decode_lines(lines, given):
            print(line, flush=not source)
