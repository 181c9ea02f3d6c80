"""`wattlens report`."""

from pathlib import Path
from typing import Annotated

import typer

from wattlens.errors import WattlensError


def report(
    config: Annotated[Path, typer.Option(help="The settings file.")],
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    meter: Annotated[
        str | None, typer.Option(help="Write this household's page, without theft or other homes.")
    ] = None,
    days: Annotated[
        int | None,
        typer.Option(
            min=1, max=731, help="How many of the newest days to cover: 28, or fewer of a large fleet."
        ),
    ] = None,
    title: Annotated[
        str, typer.Option(help="A line for the top of the page, such as the utility's name.")
    ] = "",
) -> None:
    """Write the results as one HTML page that works offline."""
    from wattlens.report import household_page, operator_page
    from wattlens.settings import load_settings
    from wattlens.stores import open_results

    if out.suffix.lower() not in (".html", ".htm"):
        raise WattlensError(f"--out must name an .html file, not {out}")
    settings = load_settings(config)
    with open_results(settings) as results:
        if meter is None:
            page = operator_page(results, settings, days, title)
        else:
            page = household_page(results, settings, meter, days, title)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch(0o600 if meter is None else 0o666)  # the operator's page names suspects
    out.write_text(page, encoding="utf-8", errors="replace")
    print(f"Wrote {out}")
