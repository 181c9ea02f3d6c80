"""Recordings of appliances alone, with no mains."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainer.datasets.home import Wanted
from trainer.datasets.plain import power_columns
from wattlens.arrays import Floats
from wattlens.grid import Stretch, to_grid
from wattlens.tables.names import WATTS, words
from wattlens.tables.power import watts_per
from wattlens.tables.readings import stated_unit
from wattlens.tables.table import TableFile, listing

_LONGEST_GAP_SLOTS = 600


@dataclass(frozen=True)
class Trace:
    """One device's power, slot by slot. NaN is unknown, and no gap is longer than an hour."""

    kind: str
    device: str
    power_w: Floats


def read_trace_file(file: TableFile, wanted: Wanted) -> Iterator[Trace]:
    """Read times, a column for each kind of appliance and, if there are several of a kind, `device`."""
    times, device = file.time_columns, file.find("device")
    if not times:
        raise file.error(f"there is no column of times among {listing(file.names)}")
    # A column at a time, as recordings at 1 s are large.
    for name in power_columns(file, wanted, {}):
        parts, unit = [], stated_unit(file, name) or WATTS
        numbers: dict[str, int] = {}
        with file.clock(times) as clock:
            for block in file.blocks([*times, name, *filter(None, [device])]):
                values = block.numbers(name, unit).astype(np.float32)
                if not len(block := block.where(known := ~np.isnan(values))):
                    continue
                owners = np.zeros(len(block), np.int64)
                if device:
                    ids, codes = block.coded(device)
                    numbered = [numbers.setdefault(each, len(numbers)) for each in ids.to_pylist()]
                    owners = np.array(numbered)[codes]
                parts.append((block.times_by(clock, times, owners), values[known], owners.astype(np.int32)))
        if not parts:
            continue
        times_ms, values, owners = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        kind = wanted.appliance(name) or "_".join(words(name))
        for owner, number in (numbers or {file.path.stem: 0}).items():
            own = owners == number if device else slice(None)
            if stretches := to_grid(times_ms[own], values[own] * watts_per(unit, times_ms[own])):
                yield Trace(kind, owner, _joined(stretches))


def _joined(stretches: list[Stretch]) -> Floats:
    gap_w = np.full(_LONGEST_GAP_SLOTS, np.nan, np.float32)
    power_w = np.concatenate([part_w for each in stretches for part_w in (gap_w, each.mains_w)][1:])
    slots = np.arange(len(power_w))
    last_known = np.maximum.accumulate(np.where(np.isnan(power_w), 0, slots))
    kept_w: Floats = power_w[slots - last_known <= _LONGEST_GAP_SLOTS]
    return kept_w
