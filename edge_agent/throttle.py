"""Warnings that a flood of bad input cannot turn into a flood of log."""

import logging
import time

_log = logging.getLogger("edge_agent")

_EVERY_S = 60


class Throttle:
    """Logs each kind of trouble at most once a minute, and says how many went unsaid."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[float, int]] = {}

    def warn(self, kind: str, message: str, *values: object) -> None:
        now_s = time.monotonic()
        next_s, unsaid = self._kinds.get(kind, (now_s, 0))
        if now_s < next_s:
            self._kinds[kind] = (next_s, unsaid + 1)
            return
        self._kinds[kind] = (now_s + _EVERY_S, 0)
        _log.warning(message + (f" (and {unsaid} more like it)" if unsaid else ""), *values)
