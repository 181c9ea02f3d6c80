"""A recording's appliances, written as a table."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from onnx_models.nilm.model import NilmModel
from onnx_models.nilm.series import disaggregate
from wattlens.arrays import Bools, Ints
from wattlens.errors import WattlensError
from wattlens.grid import SLOT_MS, Stretch
from wattlens.progress import progress
from wattlens.tables.power import PowerSeries
from wattlens.tables.readings import KWH_PER_WATT_MS
from wattlens.tables.writer import table_writer

_CHUNK_SLOTS = 768 * BLOCK_SLOTS  # eight days
_MOST_THREADS = 4
_SLOWEST_USUAL_S = 90  # beyond it, a few fast spells do not make a recording worth splitting

_Chunk = tuple[Ints, dict[str, NDArray[Any]]]  # slot numbers, and columns


@dataclass(frozen=True)
class Summary:
    out: Path
    slots: int
    slow_slots: int
    energy_kwh: dict[str, float]

    def __str__(self) -> str:
        width = max(map(len, self.energy_kwh))
        hours = self.slots * SLOT_MS / 3.6e6
        span = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:.1f} days"
        lines = [f"Wrote {self.slots:,} slots of 6 s ({span}) to {self.out}"]
        lines += [f"  {name:{width}} {kwh:10,.2f} kWh" for name, kwh in self.energy_kwh.items()]
        if self.slow_slots:
            lines.append(f"{self.slow_slots:,} slots have no appliances, as readings were over 60 s apart.")
        return "\n".join(lines)


def write_appliances(
    model: NilmModel, series: PowerSeries, zone: tzinfo, present: Bools, out: Path
) -> Summary:
    """Write a row for each slot with data, with columns for the appliances that are `present`."""
    # Years of slow readings would take gigabytes on the grid, only to be refused.
    stretches = series.on_grid() if series.period_s <= _SLOWEST_USUAL_S else []
    fast = [each.gets_appliances[~np.isnan(each.mains_w)] for each in stretches]
    slots, slow_slots = sum(map(len, fast)), sum(int(np.count_nonzero(~each)) for each in fast)
    if slow_slots == slots:
        raise WattlensError(
            f"the readings are {series.period_s:g} s apart, and appliances need one every 60 s or faster: "
            "set the meter to report more often. `wattlens theft` and `segment` can use slower readings"
        )
    chunks = (
        partial(_chunk, model, stretch, start, zone if series.timed else None, present)
        for stretch in stretches
        for start in range(0, len(stretch.mains_w), _CHUNK_SLOTS)
    )
    summed_w: defaultdict[str, float] = defaultdict(float)
    with table_writer(out) as write, progress("Disaggregating", slots) as bar:
        for numbers, columns in _in_parallel(chunks):
            times = (numbers * SLOT_MS).astype("datetime64[ms]")
            write(({"timestamp": times} if series.timed else {"step": numbers}) | columns)
            for name, power_w in columns.items():
                if name.endswith("_w"):
                    summed_w[name.removesuffix("_w")] += np.nansum(power_w, dtype=np.float64)
            bar.update(len(numbers))
    energy_kwh = {name: total_w * SLOT_MS * KWH_PER_WATT_MS for name, total_w in summed_w.items()}
    return Summary(out, slots, slow_slots, energy_kwh)


def _chunk(model: NilmModel, stretch: Stretch, start: int, zone: tzinfo | None, present: Bools) -> _Chunk:
    """Answer some days of a stretch, from all that their windows see."""
    first = max(start - model.past_slots - BLOCK_SLOTS, 0)
    seen_w = stretch.mains_w[first : start + _CHUNK_SLOTS + BLOCK_SLOTS + AHEAD_SLOTS]
    found = disaggregate(model, stretch.first_slot + first, seen_w, zone, present)
    rows = start + np.flatnonzero(~np.isnan(stretch.mains_w[start : start + _CHUNK_SLOTS]))
    mains_w, fast, answers = stretch.mains_w[rows], stretch.gets_appliances[rows], rows - first
    names = {name: at for at, name in enumerate(model.appliances) if present[at]}
    columns: dict[str, NDArray[Any]] = {"mains_w": mains_w}
    for name, at in names.items():
        columns[f"{name}_w"] = np.where(fast, found.appliance_w[at, answers], np.float32("nan"))
    for name, at in names.items():
        columns[f"{name}_on"] = found.on[at, answers] & fast
    columns["other_w"] = np.where(fast, found.other_w[answers], mains_w)
    return stretch.first_slot + rows, columns


def _in_parallel(jobs: Iterable[Callable[[], _Chunk]]) -> Iterator[_Chunk]:
    """Results in order. Few jobs run ahead, so that memory stays bounded when writing is the slower part."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Chunk]] = deque()
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (each.result() for each in running)
