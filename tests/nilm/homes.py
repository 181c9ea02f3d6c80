"""Simulated sub-metered homes, as objects and as files."""

from datetime import UTC

import numpy as np

from trainer.datasets import Home
from wattlens.grid import SLOT_MS
from wattlens.simulation import simulate
from wattlens.tables.writer import write_table


def simulated_home(seed, days=2, **options):
    found = simulate(seed, days=days, **options)
    return Home(
        f"home_{seed}", int(found.times_ms[0]) // SLOT_MS, UTC, 6, found.mains_w, dict(found.appliance_w)
    )


def write_home(path, seed, days, plugs, pump_column=None):
    """A plain table with these plugs. With `pump_column`, a 600 W pump runs for 5 minutes in every 40."""
    found = simulate(seed, days=days)
    columns = {"mains": found.mains_w, **{name: found.appliance_w[name] for name in plugs}}
    if pump_column:
        pump_w = np.float32(600) * (np.arange(len(found.mains_w)) % 400 < 50)
        columns |= {"mains": found.mains_w + pump_w, pump_column: pump_w}
    write_table(path, {"timestamp": found.times_ms.astype("datetime64[ms]"), **columns})
    return path
