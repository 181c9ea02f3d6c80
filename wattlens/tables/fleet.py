"""Many meters' energy, from a long table or either kind of wide one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError
from wattlens.local_time import to_local_s
from wattlens.tables.cells import CellError, flags, is_text, matches, tidy
from wattlens.tables.intervals import Block, Readings
from wattlens.tables.names import KWH, Unit, unit_of, words
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.power import PowerSeries
from wattlens.tables.readings import (
    KNOWN,
    blocks_of_sensor,
    find_readings,
    named_readings,
    refuse_kilowatts,
    stated_unit,
    typical,
)
from wattlens.tables.table import Table, TableFile, listing
from wattlens.tables.times import HOUR_MS, are_dates, date_order, parse_times

_ROLES = ("energy", "mains")
_MOST_KW = 100  # a fleet that seems to draw more, meter for meter, is not in kWh
_TOTALS = ("total", "totals", "sum", "grand total")
_LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "theft"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", "honest", "normal"), 0.0),
    **dict.fromkeys(("", "nan"), np.nan),
}


@dataclass(frozen=True)
class Fleet:
    """Energy by meter and interval. Intervals of over an hour follow the local clock."""

    meters: list[str]
    times_ms: Ints  # each interval's start, in UTC
    step_s: int
    energy_kwh: Floats  # [meters, intervals]; NaN is missing, and export is negative
    zone: ZoneInfo
    labels: Floats | None = None  # for each meter: 1 theft, 0 honest, NaN not known
    fast: dict[str, PowerSeries] = field(default_factory=dict)

    @property
    def start_ms(self) -> int:
        return int(self.times_ms[0])

    @property
    def local_ms(self) -> Ints:
        """Each interval's start on the local clock."""
        return to_local_s(self.times_ms // 1000, self.zone) * 1000


def read_fleet(
    path: Path, options: TableOptions = NO_OPTIONS, *, keep_fast: bool = False, labelled: bool = False
) -> Fleet:
    """Read a fleet's table. Readings under 15 minutes apart are summed into quarters of an hour.

    With `keep_fast`, meters that are fast enough for appliances also keep their own readings.
    With `labelled`, a column of theft labels is read if there is one.
    """
    file = TableFile(path, options, known=KNOWN)
    dates = _date_columns(file)
    times = [] if dates else file.time_columns()
    if not (dates or times):
        raise file.error(
            "expected the columns meter, timestamp and energy_kwh or power_w, or a column for each date; "
            f"found {listing(file.names)}"
        )
    meter = file.find("meter") or (_first_other(file, dates) if dates else None)
    meters = _Meters(file, meter, file.find("label") if labelled else None)
    if dates:
        readings = _read_row_per_meter(file, meters, dates)
    elif meter or named_readings(file, _ROLES):
        readings = _read_long(file, meters, times)
    else:
        readings = _read_column_per_meter(file, times)
    if all(np.isnan(block.values).all() for block in readings.blocks):
        raise file.error("there are no readings")
    times_ms, step_ms, energy_kwh, fast = readings.to_grid(keep_fast=keep_fast)
    if not any(stated_unit(file, name) for name in file.names) and (
        (usual_kwh := typical(energy_kwh.ravel())[0]) > _MOST_KW * step_ms / HOUR_MS
    ):
        raise file.error(
            f"the readings are usually about {usual_kwh:,.0f}, and the header states no unit: "
            "pass --unit W, Wh, kW or kWh"
        )
    if times and "end" in words(times[0]):
        times_ms = np.r_[times_ms[0] - step_ms, times_ms[:-1]]
    return Fleet(readings.ids, times_ms, step_ms // 1000, energy_kwh, options.zone, meters.labels, fast)


class _Meters:
    """Numbers the meters in the order that they first appear, and keeps their labels."""

    def __init__(self, file: TableFile, column: str | None, label: str | None) -> None:
        self.column, self._label = column, label
        self.names = [name for name in (column, self._label) if name]
        self.ids = pa.array([] if column else [file.path.stem], pa.string())
        self.labels: Floats | None = None

    def number(self, block: Table) -> Ints:
        numbers = np.zeros(len(block), np.int64)
        if self.column:
            ids, codes = block.coded(self.column)
            if (blank := flags(pc.equal(ids, ""))).any():
                raise block.error(int(blank[codes].argmax()), f"there is no meter in column {self.column!r}")
            if (found := pc.index_in(ids, self.ids)).null_count:
                self.ids = pa.concat_arrays([self.ids, ids.filter(found.is_null()).unique()])
                found = pc.index_in(ids, self.ids)
            numbers = found.to_numpy()[codes]
        if self._label:
            self._keep_labels(block, self._label, numbers)
        return numbers.astype(np.int32, copy=False)

    def _keep_labels(self, block: Table, name: str, numbers: Ints) -> None:
        """A meter counts as theft if any of its rows says so."""
        texts, codes = block.coded(name)
        labels = [_LABELS.get(text) for text in tidy(texts).to_pylist()]
        if None in labels:
            row = int((codes == labels.index(None)).argmax())
            raise block.error(
                row, f"{texts[codes[row]].as_py()!r} in column {name!r} must be 1 for theft, or 0"
            )
        known = np.empty(0, np.float32) if self.labels is None else self.labels
        self.labels = np.pad(known, (0, len(self.ids) - len(known)), constant_values=np.nan)
        for label in (0.0, 1.0):
            marked = numbers[(np.array(labels) == label)[codes]]
            self.labels[marked] = np.fmax(self.labels[marked], label)


def _date_columns(file: TableFile) -> list[str]:
    """The columns named for dates, if they are most of the table."""
    names = pa.array(file.names, pa.string())
    dated = are_dates(names) | (matches(names, r"^(19|20)\d\d[01]\d[0-3]\d$") & (not file.find("timestamp")))
    return list(names.filter(dated).to_pylist()) if dated.any() and dated.mean() >= 0.5 else []


def _first_other(file: TableFile, dates: list[str]) -> str:
    taken = {*dates, file.find("label")}
    if name := next((name for name in (*file.names, *file.unnamed) if name not in taken), None):
        return name
    raise file.error("there is no column of meter ids beside the dates")


def _scaled(block: Table, names: Sequence[str], unit: Unit) -> Floats:
    values = block.matrix(names)
    # A running total needs more digits than float32 has.
    kind = np.float64 if block.file.options.counter else np.float32
    return (values if unit.scale == 1 else values * unit.scale).astype(kind)


def _read_long(file: TableFile, meters: _Meters, times: list[str]) -> Readings:
    name = find_readings(file, _ROLES, "'energy_kwh' or 'power_w'")
    if not (unit := stated_unit(file, name)):
        raise file.error(f"column {name!r} does not state its unit: pass --unit kWh, Wh, kW or W")
    blocks = []
    with file.clock(times) as clock:
        for block in blocks_of_sensor(file, [*meters.names, *times, name]):
            numbers, values = meters.number(block), _scaled(block, [name], unit)[0]
            if not (known := ~np.isnan(values)).all():
                block, numbers, values = block.where(known), numbers[known], values[known]
            if len(block):
                blocks.append(Block(numbers, block.times_by(clock, times, numbers), values))
    if blocks:
        refuse_kilowatts(file, name, unit, np.concatenate([block.values[:: len(blocks)] for block in blocks]))
    return Readings(file, meters.ids.to_pylist(), blocks, unit.is_energy)


def _read_row_per_meter(file: TableFile, meters: _Meters, dates: list[str]) -> Readings:
    cells, unit, blocks = pa.array(dates), stated_unit(file, "") or KWH, []
    try:
        with file.clock() as clock:
            times_ms = clock.to_utc(parse_times(cells, file.options.date_order or date_order(cells)))
    except CellError as error:
        raise file.error(f"the header's {dates[error.index]!r} {error.why}") from None
    for block in blocks_of_sensor(file, [*meters.names, *dates]):
        blocks.append(Block(meters.number(block)[None], times_ms[:, None], _scaled(block, dates, unit)))
    return Readings(file, meters.ids.to_pylist(), blocks, unit.is_energy)


def _read_column_per_meter(file: TableFile, times: list[str]) -> Readings:
    names = [name for name in file.names if name not in times and name.lower() not in _TOTALS]
    if are_dates(pa.array(times[:1]))[0]:
        raise file.error("the first line must name the columns, and it holds a time")
    if sensor := file.options.sensor:
        names = [file.require(sensor)]
    if not (names := _without_remarks(file, names)):
        raise file.error("there is no column of readings beside the times")
    units = {stated_unit(file, name) or KWH for name in names}
    if len(units) > 1:
        raise file.error("the columns are in different units: choose one with --column, or convert them")
    unit, blocks = units.pop(), []
    with file.clock(times) as clock:
        for block in file.blocks([*times, *names]):
            values = _scaled(block, names, unit)
            if not (known := ~np.isnan(values).all(axis=0)).all():
                block, values = block.where(np.asarray(known)), values[:, known]
            if len(block):
                blocks.append(
                    Block(np.arange(len(names))[:, None], block.times_by(clock, times)[None], values)
                )
    ids = [re.sub(r"\s*[(\[].*[)\]]$", "", name) if unit_of(name) else name for name in names]
    return Readings(file, ids, blocks, unit.is_energy)


def _without_remarks(file: TableFile, names: list[str]) -> list[str]:
    """The columns, less any that start with words and no numbers."""
    if not names or not (first := next(file.blocks(names), None)):
        return names

    def is_readable(some: list[str]) -> bool:
        with suppress(WattlensError):
            return first.matrix(some) is not None
        return False

    def is_remarks(name: str) -> bool:
        cells = first.columns[name]
        return is_text(cells) and not matches(cells, r"^\s*[-+]?[.,]?\d").any() and not is_readable([name])

    return names if is_readable(names) else [name for name in names if not is_remarks(name)]
