"""What power series and fleet tables share: finding the readings, their unit and their meter."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from wattlens.arrays import Doubles, Floats
from wattlens.tables.cells import flags
from wattlens.tables.names import UNITS, WATTS, Unit, stem, unit_of
from wattlens.tables.table import Table, TableFile, listing

KNOWN = ("timestamp", "meter", "mains", "energy", "value", "label", "step")
KWH_PER_WATT_MS = 1 / 3.6e9
# Every home passes this many watts now and then, and none passes this many kilowatts for long.
LEAST_PEAK = 30


def named_readings(file: TableFile, roles: Sequence[str]) -> str | None:
    """The column that the user names, or that has the usual name for one of these roles."""
    if file.options.column:
        return file.require(file.options.column)
    return next(filter(None, map(file.find, (*roles, "value"))), None)


def find_readings(file: TableFile, roles: Sequence[str], usual: str) -> str:
    """The column of readings: a named one, or else the only one with a unit."""
    if name := named_readings(file, roles):
        return name
    if len(with_unit := [name for name in file.names if unit_of(name)]) == 1:
        return with_unit[0]
    raise file.error(f"there is no {usual} column among {listing(file.names)}: pass --column NAME")


def stated_unit(file: TableFile, name: str) -> Unit | None:
    """The unit that the user or the header gives a column."""
    if file.options.unit:
        return UNITS[file.options.unit.lower()]
    return unit_of(name) or (WATTS if stem(name) in ("mains", "aggregate", "power") else None)


def typical(values: Doubles | Floats) -> tuple[float, float]:
    """The usual and the near-highest size of the known values, from a sample."""
    sample = np.abs(values[:: len(values) // 100_000 + 1])
    sample = sample[~np.isnan(sample)]
    usual, peak = np.quantile(sample, [0.5, 0.999]) if len(sample) else (0, 0)
    return float(usual), float(peak)


def refuse_kilowatts(file: TableFile, name: str, unit: Unit, values: Doubles | Floats) -> None:
    """Refuse a column of mains that is said to be in W and plainly is not, unless the user says so."""
    if unit == WATTS and not file.options.unit and 0 < (peak := typical(values)[1]) < LEAST_PEAK:
        raise file.error(
            f"column {name!r} peaks at about {peak:.3g}, which looks like kW rather than W: "
            "pass --unit kW, or --unit W if they are watts"
        )


def blocks_of_sensor(file: TableFile, names: Sequence[str], *, keep_blank: bool = False) -> Iterator[Table]:
    """Blocks of these columns, with only the rows of --sensor if it is given."""
    if (sensor := file.options.sensor) is None:
        yield from file.blocks(names, keep_blank=keep_blank)
        return
    meter, found, others = file.require("meter"), False, list[str]()
    for block in file.blocks([*names, meter]):
        ids, codes = block.coded(meter)
        others = others or ids.to_pylist()
        if len(block := block.where(flags(pc.equal(ids, sensor))[codes])):
            found = True
            yield block
    if not found:
        raise file.error(f"no row is for {sensor!r}; there are rows for {listing(others)}")


def looks_like_counter(values: Doubles | Floats) -> bool:
    """Whether readings, in order of time, keep rising as a running total does. It may seldom be reset."""
    steps = np.diff(values[~np.isnan(values)])
    rises = np.count_nonzero(steps > 0)
    return bool(rises >= 20 and np.count_nonzero(steps < 0) <= rises // 100)
