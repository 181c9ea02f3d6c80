"""What every benchmark shares: the figure it reports, and the cost of a command."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

WATTLENS = str(Path(sys.executable).with_name("wattlens"))
SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class Figure:
    """One measurement, beside its baseline from the same run. Texts carry their units."""

    work: str
    measured: str
    baseline: str = "-"
    target: str = "-"
    met: bool | None = None


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.peak_mb:.0f} MB"


# A forked child inherits its parent's peak memory, so a small process starts the command and measures it.
_MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(code)
"""


def cost_of(*command: str | os.PathLike[str]) -> Cost:
    """Run a command to its end, and fail if it does."""
    started_s = time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", _MEASURE, *command], capture_output=True, text=True)
    wall_s = time.perf_counter() - started_s
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
    return Cost(wall_s, *map(float, done.stdout.split()))
