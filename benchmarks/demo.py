"""`wattlens demo`, from start to end."""

import tempfile

from benchmarks.harness import WATTLENS, Figure, cost_of

_TARGET_S = 60


def run(quick: bool) -> list[Figure]:
    """The demo has one size."""
    with tempfile.TemporaryDirectory() as folder:
        cost = cost_of(WATTLENS, "demo", "--out", folder)
    measured = f"{cost.wall_s:.0f} s, {cost.cpu_s:.0f} s of CPU"
    return [Figure("`demo`", measured, target=f"under {_TARGET_S} s", met=cost.wall_s < _TARGET_S)]
