"""`wattlens forget`."""

from pathlib import Path
from typing import Annotated

import typer


def forget(
    meter: Annotated[str, typer.Argument(help="The meter's id.")],
    config: Annotated[Path, typer.Option(help="The settings file.")],
) -> None:
    """Erase one home's data from the gateway and InfluxDB."""
    from edge_agent.forgetting import forget_everywhere
    from wattlens.settings import load_settings

    forget_everywhere(load_settings(config), meter, typer.echo)
