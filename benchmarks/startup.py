"""How soon the command line answers."""

import statistics
import sys

from benchmarks.harness import WATTLENS, Figure, cost_of


def run(quick: bool) -> list[Figure]:
    def median_s(*command: str) -> float:
        return statistics.median(cost_of(*command).wall_s for _ in range(1 if quick else 11))

    baseline = f"Python importing typer: {median_s(sys.executable, '-c', 'import typer'):.2f} s"
    figures = []
    for words in ("--help", "run --help", "train nilm --help"):
        wall_s = median_s(WATTLENS, *words.split())
        figures.append(Figure(f"`wattlens {words}`", f"{wall_s:.2f} s", baseline, "0.3 s", wall_s <= 0.3))
    return figures
