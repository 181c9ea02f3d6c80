"""A simulated day through 100 kills, outages and junk, against a calm run. It is a check, not a timing."""

import tempfile
from pathlib import Path

import typer

from tests.agent.chaos import trial


def main(kills: int = 100, meters: int = 10, seed: int = 0) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        outcome = trial(Path(folder), kills, meters, seed)
    mishaps = ", ".join(f"{count} {name}" for name, count in outcome.mishaps.items())
    print(f"{outcome.readings:,} readings from {meters} simulated meters; {mishaps}\n")
    print("| Measurement | Calm run | Troubled run | Missing, extra or different |\n|---|---|---|---|")
    for name, count in outcome.differences().items():
        print(f"| `{name}` | {len(outcome.calm[name]):,} | {len(outcome.troubled[name]):,} | {count} |")
    calm, troubled = (
        sum(row["mains_kwh"] for row in run["energy"]) for run in (outcome.calm, outcome.troubled)
    )
    print(f"| Mains kWh | {calm:.6f} | {troubled:.6f} | {abs(calm - troubled):g} |")
    raise typer.Exit(any(outcome.differences().values()))


if __name__ == "__main__":
    typer.run(main)
