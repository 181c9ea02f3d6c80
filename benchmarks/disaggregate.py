"""`wattlens disaggregate` on a simulated home at 6 s, from and to CSV and Parquet."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import WATTLENS, Figure, cost_of
from wattlens.simulation import simulate
from wattlens.tables.writer import write_table

# What the same files cost in pandas, with no model: read the input, and write an output of the same shape.
_PANDAS = """
import sys, pandas as pd
source, out = sys.argv[1:]
is_csv = source.endswith(".csv")
frame = pd.read_csv(source, parse_dates=["timestamp"]) if is_csv else pd.read_parquet(source)
frame = frame.assign(**{f"w{n}": frame.power_w for n in range(6)}, **{f"on{n}": False for n in range(5)})
(frame.to_csv if is_csv else frame.to_parquet)(out, index=False)
"""


def run(quick: bool) -> list[Figure]:
    figures, smaller = [], {}
    with TemporaryDirectory() as folder:
        for days in (0.5, 5) if quick else (36.5, 365):
            home = simulate(days=days)
            for suffix, kind in ((".csv", "CSV"), (".parquet", "Parquet")):
                source, out = Path(folder, f"in{suffix}"), Path(folder, f"out{suffix}")
                write_table(
                    source, {"timestamp": home.times_ms.astype("datetime64[ms]"), "power_w": home.mains_w}
                )
                cost = cost_of(WATTLENS, "disaggregate", source, "--out", out)
                work = f"`disaggregate`, {days:g} days at 6 s, {kind}"
                if kind not in smaller:
                    smaller[kind] = cost
                    baseline = cost_of(sys.executable, "-c", _PANDAS, source, out)
                    figures.append(Figure(work, str(cost), f"pandas reading and writing alone: {baseline}"))
                    continue
                growth = f"{cost.wall_s / smaller[kind].wall_s:.1f} times the time of a tenth as much"
                met = None if quick else cost.wall_s < 60 and cost.peak_mb < 1000
                figures.append(
                    Figure(work, f"{cost}, {cost.cpu_s:.1f} s of CPU", growth, "under 60 s and 1 GB", met)
                )
    return figures
