"""The `agent` measurement."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wattlens.results import Point, Value

_RATES = ("messages", "readings", "live", "intervals")


class Health:
    """Turns running totals into what happened since the last point."""

    def __init__(self, gateway: str, now_s: float) -> None:
        self._gateway = gateway
        self._totals: Mapping[str, int] = {}
        self._cpu_s = time.process_time()
        self._lag_s = 0.0
        self.since_s = now_s

    def note_lag(self, lag_s: float) -> None:
        self._lag_s = max(self._lag_s, lag_s)

    def point(self, totals: Mapping[str, int], levels: Mapping[str, Value], now_s: float) -> Point:
        cpu_s, elapsed_s = time.process_time(), max(now_s - self.since_s, 1e-3)
        fields = {**levels, "lag_s": self._lag_s, "cpu_share": (cpu_s - self._cpu_s) / elapsed_s}
        for name, total in totals.items():
            count = total - self._totals.get(name, 0)
            fields |= {f"{name}_per_s": count / elapsed_s} if name in _RATES else {name: count}
        with suppress(OSError):  # only Linux has it
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            fields["memory_mb"] = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
        self._totals, self._cpu_s, self._lag_s, self.since_s = totals, cpu_s, 0.0, now_s
        return Point("agent", time.time_ns() // 1_000_000, {"gateway": self._gateway}, fields)
