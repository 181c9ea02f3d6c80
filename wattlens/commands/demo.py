"""`wattlens demo`."""

import signal
from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="The folder for report.html and report-household.html.")] = Path(
        "demo"
    ),
) -> None:
    """Run the whole system on simulated homes, with nothing to set up."""
    from wattlens.demo.tour import run_demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    run_demo(out)
