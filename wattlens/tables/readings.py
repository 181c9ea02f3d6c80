"""What power series and fleet tables share: finding the readings, their unit and their meter."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Doubles, Floats
from wattlens.tables.cells import flags, matches
from wattlens.tables.names import UNITS, WATTS, Unit, stem, stems, unit_of
from wattlens.tables.numbers import unit_in_cells
from wattlens.tables.table import Table, TableFile, listing

KNOWN = ("timestamp", "meter", "mains", "energy", "value", "label", "step")
KWH_PER_WATT_MS = 1 / 3.6e9
# Every home passes this many watts now and then, and none passes this many kilowatts for long.
LEAST_PEAK = 30
_OTHER_QUANTITY = re.compile(
    r"[(\[]|volt|current|freq|factor|cost|price|tariff|temp|flag|quality|status|step|segment", re.IGNORECASE
)


def named_readings(file: TableFile, roles: Sequence[str]) -> str | None:
    """The column that the user names, or that has the usual name for one of these roles."""
    if file.options.column:
        return file.require(file.options.column)
    return next(filter(None, map(file.find, (*roles, "value"))), None)


def find_readings(file: TableFile, roles: Sequence[str], usual: str) -> str:
    """The column of readings: a named one, or else the only one that can be."""
    if name := named_readings(file, roles):
        return name
    refuse_headless(file)
    others = [name for name in file.names if name not in (*file.time_columns, file.find("meter"))]
    with_unit = list(filter(unit_of, others)) or [name for name in others[:20] if own_unit(file, name)]
    if len(with_unit) == 1 and not _may_be_readings(file, [each for each in others if each not in with_unit]):
        return with_unit[0]
    raise file.error(f"there is no {usual} column among {listing(file.names)}: pass --column NAME")


def _may_be_readings(file: TableFile, names: list[str]) -> bool:
    """Whether any of these columns holds numbers, and is not named for some other quantity."""
    first = file.first_cells([name for name in names[:20] if not _OTHER_QUANTITY.search(name)])
    return any(
        matches(cells.drop_null()[:1].cast(pa.string()), r"^\s*-?[\d.,]+\s*$").any()
        for cells in first.values()
        if not pa.types.is_nested(cells.type)
    )


def refuse_headless(file: TableFile) -> None:
    if file.names and not file.unnamed and all(name[0].isdigit() for name in file.names):
        raise file.error(f"the first line must name the columns, and it holds {listing(file.names)}")


def own_unit(file: TableFile, *names: str) -> Unit | None:
    """The unit in these columns' header, or else in their cells."""
    if unit := next(filter(None, map(unit_of, names)), None):
        return unit
    return next(filter(None, map(unit_in_cells, file.first_cells(names).values())), None)


def stated_unit(file: TableFile, *names: str) -> Unit | None:
    """The unit that the user or the file gives these columns."""
    if file.options.unit:
        return UNITS[file.options.unit.lower()]
    is_power = len(names) == 1 and stem(names[0]) in stems("mains")
    return own_unit(file, *names) or (WATTS if is_power else None)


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


def meter_ids(file: TableFile) -> list[str]:
    """The meters or entities that have rows, or just the one that --sensor names."""
    if file.options.sensor:
        return [file.options.sensor]
    meter = file.require("meter")
    return sorted(
        {each for block in file.blocks([meter]) for each in block.coded(meter)[0].to_pylist()} - {""}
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
