"""The trainer's loaders: five simulated homes at 6 s, each with five appliances, all held in memory."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import Figure, cost_of
from wattlens.simulation import APPLIANCES, simulate
from wattlens.tables.writer import write_table

_OURS = """
import sys, pathlib, trainer.datasets
homes = list(trainer.datasets.read_homes([pathlib.Path(sys.argv[1])], dict.fromkeys(sys.argv[2:], ())))
assert [len(home.appliance_w) for home in homes] == [5] * 5
"""
_PANDAS = """
import sys, pathlib, pandas as pd
def read(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path).set_index("timestamp")
    frame = pd.read_csv(path, sep=" ", names=["time", "power"], index_col=0, dtype={"power": "float32"})
    return frame.set_axis(pd.to_datetime(frame.index, unit="s"))
paths = [*pathlib.Path(sys.argv[1]).glob("*.parquet"), *pathlib.Path(sys.argv[1]).glob("*/channel_*")]
homes = [read(path).resample("6s").mean().ffill(limit=30) for path in paths]
"""


def write_homes(folder: Path, days: float) -> None:
    """One home in both layouts, linked under five names."""
    home = simulate(days=days)
    columns = {"aggregate": home.mains_w, **{name: home.appliance_w[name].round() for name in APPLIANCES}}
    write_table(folder / "tables/0.parquet", {"timestamp": home.times_ms.astype("datetime64[ms]"), **columns})
    (first := folder / "channels/house_0").mkdir(parents=True)
    (first / "labels.dat").write_text("".join(f"{at} {name}\n" for at, name in enumerate(columns, 1)))
    for at, power_w in enumerate(columns.values(), 1):
        table = pa.table({"time": home.times_ms // 1000, "power": power_w})
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
        pyarrow.csv.write_csv(table, first / f"channel_{at}.dat", options)
    for number in range(1, 5):
        (folder / f"tables/{number}.parquet").hardlink_to(folder / "tables/0.parquet")
        (house := first.with_name(f"house_{number}")).mkdir()
        for path in first.iterdir():
            (house / path.name).hardlink_to(path)


def run(quick: bool) -> list[Figure]:
    figures, smaller = [], {}
    for days in (0.5, 5) if quick else (36.5, 365):
        with TemporaryDirectory() as folder:
            write_homes(Path(folder), days)
            for part, layout in (("tables", "Parquet tables"), ("channels", "UK-DALE's layout")):
                cost = cost_of(sys.executable, "-c", _OURS, Path(folder, part), *APPLIANCES)
                work = f"Loading five homes of {days:g} days at 6 s, {layout}"
                if part not in smaller:
                    smaller[part] = cost
                    baseline = cost_of(sys.executable, "-c", _PANDAS, Path(folder, part))
                    figures.append(Figure(work, str(cost), f"pandas, read and resample: {baseline}"))
                    continue
                growth = f"{cost.wall_s / smaller[part].wall_s:.1f} times the time of a tenth as much"
                figures.append(
                    Figure(work, str(cost), growth, "under 4 GB", None if quick else cost.peak_mb < 4000)
                )
    return figures
