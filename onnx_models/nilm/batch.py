"""A recording's appliances, written as a table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from onnx_models.nilm.model import NilmModel
from onnx_models.nilm.series import disaggregate
from wattlens.arrays import Bools
from wattlens.errors import WattlensError
from wattlens.grid import SLOT_MS, Stretch
from wattlens.progress import progress
from wattlens.tables.power import PowerSeries
from wattlens.tables.writer import table_writer

_CHUNK_SLOTS = 1500 * BLOCK_SLOTS
_KWH_PER_WATT_SLOT = SLOT_MS / 3.6e9
_DAY_SLOTS = 86_400_000 / SLOT_MS


@dataclass(frozen=True)
class Summary:
    out: Path
    slots: int
    slow_slots: int
    energy_kwh: dict[str, float]

    def __str__(self) -> str:
        width = max(map(len, self.energy_kwh))
        lines = [f"Wrote {self.slots:,} slots of 6 s ({self.slots / _DAY_SLOTS:.1f} days) to {self.out}"]
        lines += [f"  {name:{width}} {kwh:10,.2f} kWh" for name, kwh in self.energy_kwh.items()]
        if self.slow_slots:
            lines.append(f"{self.slow_slots:,} slots have no appliances, as readings were over 60 s apart.")
        return "\n".join(lines)


def write_appliances(
    model: NilmModel, series: PowerSeries, zone: tzinfo, present: Bools, out: Path
) -> Summary:
    """Write a row for each slot with data, with columns for the appliances that are `present`."""
    stretches = series.on_grid()
    fast = np.concatenate([each.gets_appliances[~np.isnan(each.mains_w)] for each in stretches])
    slots, slow_slots = len(fast), int(np.count_nonzero(~fast))
    if slow_slots == slots or series.period_s > 90:
        raise WattlensError(
            f"the readings are {series.period_s:g} s apart, and appliances need one every 60 s or faster. "
            "`wattlens theft` and `wattlens segment` can use slower readings"
        )
    energy_kwh: Counter[str] = Counter()
    with table_writer(out) as write, progress("Disaggregating", slots) as bar:
        for stretch in stretches:
            for numbers, columns in _chunks(model, stretch, zone if series.timed else None, present):
                times = (numbers * SLOT_MS).astype("datetime64[ms]")
                write(({"timestamp": times} if series.timed else {"step": numbers}) | columns)
                energy_kwh.update(
                    {
                        name.removesuffix("_w"): np.nansum(values, dtype=np.float64) * _KWH_PER_WATT_SLOT
                        for name, values in columns.items()
                        if name.endswith("_w")
                    }
                )
                bar.update(len(numbers))
    return Summary(out, slots, slow_slots, dict(energy_kwh))


def _chunks(
    model: NilmModel, stretch: Stretch, zone: tzinfo | None, present: Bools
) -> Iterator[tuple[NDArray[Any], dict[str, NDArray[Any]]]]:
    """Slot numbers and columns, some weeks at a time. Each chunk is run with all that its windows see."""
    for start in range(0, len(stretch.mains_w), _CHUNK_SLOTS):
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
        yield stretch.first_slot + rows, columns
