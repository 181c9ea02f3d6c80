"""`wattlens refresh`"""

import re
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from wattlens.errors import WattlensError

_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_RETRY_S = 600


def _parse_period(text: str) -> float:
    match = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([smhd])", text)
    if not match or float(match[1]) * _UNIT_S[match[2]] < 1:
        raise typer.BadParameter("write a period of a second or more, like 30m, 24h or 7d")
    return float(match[1]) * _UNIT_S[match[2]]


def refresh(
    config: Annotated[Path, typer.Option(help="The settings file.")],
    every: Annotated[
        float | None, typer.Option(metavar="24h", parser=_parse_period, help="Repeat with this period.")
    ] = None,
) -> None:
    """Recompute segments, offers and recommendations from the store, and write them back."""
    from fleet_insights.refresh import refresh_store
    from wattlens.settings import load_settings

    settings = load_settings(config)
    if every is None:
        print(refresh_store(settings))
        return
    # Stopping at any moment is safe: a refresh counts only once its last point is written.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    while True:
        due_s = time.monotonic() + every
        try:
            print(refresh_store(settings), flush=True)
        except (WattlensError, OSError) as error:
            print(f"refresh failed, and the last good results stay in view: {error}", file=sys.stderr)
            due_s = min(due_s, time.monotonic() + _RETRY_S)
        time.sleep(max(due_s - time.monotonic(), 0))
