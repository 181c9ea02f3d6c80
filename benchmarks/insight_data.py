"""The real tables behind the figures for segments, offers and recommendations."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED
from trainer.markdown import markdown_table
from wattlens.arrays import Floats

GRID = SHARED / "data" / "grid"


def iowa(first_day: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """28 days of hourly kWh with a column for each bus, and each bus's feeder and section."""
    load = pd.read_parquet(GRID / "load/iowa_hourly_kw_2017.parquet").set_index("timestamp")
    buses = pd.read_parquet(GRID / "load/iowa_buses.parquet").set_index("bus").rename_axis("meter")
    return load.iloc[first_day * 24 : (first_day + 28) * 24], buses.loc[list(load), ["feeder", "section"]]


def swiss() -> tuple[Floats, pd.Series]:
    """[homes, quarter hours] of kWh from a Monday, and each home's heating, where it is known."""
    load = pd.read_parquet(GRID / "load/swiss_15min_kwh.parquet").drop(columns=["week", "slot"])
    homes = pd.read_parquet(GRID / "load/swiss_households.parquet").astype({"VID": str}).set_index("VID")
    return load.to_numpy(np.float32).T, homes["heating_type"].reindex(load.columns)


def sgsc_items() -> pd.DataFrame:
    items = pd.read_parquet(GRID / "adoption/sgsc_customer_items.parquet")
    return items.rename(columns={"customer_id": "meter"}).astype({"meter": str})


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n{markdown_table(header, rows)}", flush=True)
