"""`wattlens train nilm --from shipped` on a simulated week with three plugs."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import WATTLENS, Figure, cost_of
from wattlens.simulation import simulate
from wattlens.tables.writer import write_table


def run(quick: bool) -> list[Figure]:
    home = simulate(days=7)
    plugs_w = {name: home.appliance_w[name] for name in ("fridge", "washing_machine", "dishwasher")}
    with TemporaryDirectory() as folder:
        source = Path(folder, "home.csv")
        write_table(source, {"timestamp": home.times_ms, "mains": home.mains_w, **plugs_w})
        steps = ("--steps", "5") if quick else ()
        cost = cost_of(
            WATTLENS, "train", "nilm", source, "--from", "shipped", "--out", Path(folder, "model"), *steps
        )
    measured = f"{cost}; {cost.cpu_s:.0f} s of CPU"
    return [
        Figure(
            "`train nilm --from shipped`, a week at 6 s",
            measured,
            target="under 5 minutes",
            met=cost.wall_s < 300,
        )
    ]
