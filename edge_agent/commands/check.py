"""`wattlens check`: test a set-up, and say how to mend it."""

from pathlib import Path
from typing import Annotated

import typer


def check(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The settings file.")],
    seconds: Annotated[
        float | None,
        typer.Option(
            min=0, max=86_400, help="Listen this long. Default: until every meter is heard, or 20 s."
        ),
    ] = None,
) -> None:
    """Test the settings, models, database, broker and meters; safe beside a running agent."""
    from edge_agent.checking import Level, run_checks

    failed = False
    for finding in run_checks(config, seconds):
        print(finding, flush=True)
        failed |= finding.level is Level.FAIL
    if failed:
        raise typer.Exit(1)
