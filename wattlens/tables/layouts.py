"""The four layouts of a fleet's table: a row for each reading, meter, meter's day, or time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError
from wattlens.local_time import DAY_MS
from wattlens.tables.blocks import Block, Coded, by_meter, coded, pooled
from wattlens.tables.cells import CellError, is_text, matches
from wattlens.tables.clock import Clock
from wattlens.tables.history import entity_unit, is_history, with_repeats
from wattlens.tables.intervals import Readings
from wattlens.tables.meters import Meters
from wattlens.tables.names import KWH, Unit, unit_of, words
from wattlens.tables.options import NO_OPTIONS
from wattlens.tables.readings import (
    blocks_of_sensor,
    find_readings,
    meter_ids,
    named_readings,
    refuse_headless,
    refuse_kilowatts,
    stated_unit,
)
from wattlens.tables.table import Table, TableFile, listing
from wattlens.tables.times import Stamps, are_dates, date_order, parse_times

_ROLES = ("energy", "mains")
_TOTALS = ("total", "totals", "sum", "grand total")
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::00)?(?: ?- ?\d\d?:\d\d)?")
_NUMERIC_DATE = r"^((19|20)\d\d[01]\d[0-3]\d|[3-6]\d{4}|1\d{9}(000)?)$"  # 20260314, serial days, epoch


def read_layout(file: TableFile, label: str | None) -> Readings:
    """Tell the layout from the header, and read it. `label` names a column of theft labels."""
    meter = file.find("meter")
    if dates := _date_columns(file):
        return _row_per_meter(file, Meters(file, meter or _first_other(file, dates), label), dates)
    if not file.time_columns:
        raise file.error(
            "expected the columns meter, timestamp and energy_kwh or power_w, or a column for each date; "
            f"found {listing(file.names)}"
        )
    if len(hours := list(filter(_TIME_OF_DAY.fullmatch, file.names))) > 1:
        return _row_per_day(file, Meters(file, meter, label), hours)
    if meter or named_readings(file, _ROLES):
        return _row_per_reading(file, Meters(file, meter, label))
    return _row_per_time(file)


def _date_columns(file: TableFile) -> list[str]:
    """The columns named for dates, if they are most of the table."""
    names = pa.array(file.names, pa.string())
    dated = are_dates(names)
    if (numeric := matches(names, _NUMERIC_DATE)).any() and not file.time_columns:
        dated |= numeric
    if not dated.any() or dated.mean() < 0.5:
        return []
    refuse_headless(file)
    if (spoilt := ~dated & matches(names, r"^\d")).any():
        raise file.error(f"the header's {file.names[spoilt.argmax()]!r} is not a date like the others")
    return list(names.filter(dated).to_pylist())


def _first_other(file: TableFile, dates: list[str]) -> str:
    taken = {*dates, file.find("label")}
    if name := next((name for name in (*file.names, *file.unnamed) if name not in taken), None):
        return name
    raise file.error("there is no column of meter ids beside the dates")


def _scaled(block: Table, names: Sequence[str], unit: Unit) -> Floats:
    values = block.matrix(names, unit)
    # A running total needs more digits than float32 has.
    may_count = block.file.options.counter or (len(names) == 1 and is_history(block.file))
    return (values if unit.scale == 1 else values * unit.scale).astype(
        np.float64 if may_count else np.float32
    )


def _flat(numbers: Ints, times_ms: Ints, values: Floats, clock: Clock) -> Block:
    times = Coded(times_ms) if clock.may_correct(times_ms) else coded(times_ms)
    return Block(coded(numbers), times, pooled(values))


def _marks_ends(file: TableFile) -> bool:
    return not {"end", "ending"}.isdisjoint(words(" ".join(file.time_columns)))


def _row_per_reading(file: TableFile, meters: Meters) -> Readings:
    name, times, history = (
        find_readings(file, _ROLES, "'energy_kwh' or 'power_w'"),
        file.time_columns,
        is_history(file),
    )
    stated = stated_unit(file, name)
    if not (unit := stated or (_entities_unit(file) if history else None)):
        raise file.error(f"column {name!r} does not state its unit: pass --unit kWh, Wh, kW or W")
    blocks = []
    with file.clock(times) as clock:
        for block in blocks_of_sensor(file, [*meters.names, *times, name]):
            numbers, values = meters.number(block), _scaled(block, [name], unit)[0]
            if not history and not (known := ~np.isnan(values)).all():
                block, numbers, values = block.where(known), numbers[known], values[known]
            if len(block):
                blocks.append(_flat(numbers, block.times_by(clock, times, numbers), values, clock))
    if blocks:
        refuse_kilowatts(file, name, unit, np.concatenate([block.values[:: len(blocks)] for block in blocks]))
        if history and not unit.is_energy:
            blocks = list(_with_repeats(blocks))
    meters.sort(blocks)
    ids, labels = meters.ids.to_pylist(), meters.labels
    _refuse_other_column(file, name, ids, blocks)
    return Readings(file, ids, labels, blocks, unit.is_energy, bool(stated), marks_ends=_marks_ends(file))


def _refuse_other_column(file: TableFile, name: str, ids: list[str], blocks: list[Block]) -> None:
    """A table with both energy and power may give some meters only the one that was not read."""
    other, meter = file.find("mains"), file.find("meter")
    if not other or not meter or other == name or file.options.column:
        return
    unread = set(ids).difference(
        ids[number] for block in blocks for number in np.unique(block.meters.distinct)
    )
    for block in file.blocks([meter, other]) if unread else ():
        if found := unread.intersection(block.where(~np.isnan(block.numbers(other))).text(meter)):
            raise file.error(
                f"meter {min(found)!r} has readings in {other!r} and none in {name!r}: "
                "choose one with --column, or split the file"
            )


def _entities_unit(file: TableFile) -> Unit | None:
    """The unit that all of a history's entities suggest."""
    ids = meter_ids(file) if file.find("meter") else []
    if len(units := set(map(entity_unit, ids))) > 1:
        raise file.error(
            f"{listing(ids)} do not all seem to measure the same thing: choose one with --sensor, "
            "or pass their --unit"
        )
    return next(iter(units), None)


def _with_repeats(blocks: list[Block]) -> Iterator[Block]:
    for meter, times_ms, values in by_meter(blocks, keep_blank=True):
        times_ms, power_w = with_repeats(times_ms, values.astype(np.float64), period_ms=60_000)
        known = ~np.isnan(power_w)
        yield Block(Coded(np.array([meter])), Coded(times_ms[known]), power_w[known].astype(np.float32))


def _row_per_meter(file: TableFile, meters: Meters, dates: list[str]) -> Readings:
    cells, stated, blocks = pa.array(dates), stated_unit(file, *dates[:20]), []
    unit = stated or KWH
    try:
        with file.clock() as clock:
            times_ms = clock.to_utc(parse_times(cells, file.options.date_order or date_order([cells])))
    except CellError as error:
        raise file.error(f"the header's {dates[error.index]!r} {error.why}") from None
    for block in blocks_of_sensor(file, [*meters.names, *dates]):
        blocks.append(
            Block(Coded(meters.number(block)[None]), Coded(times_ms[:, None]), _scaled(block, dates, unit))
        )
    return Readings(file, meters.ids.to_pylist(), meters.labels, blocks, unit.is_energy, bool(stated))


def _row_per_day(file: TableFile, meters: Meters, hours: list[str]) -> Readings:
    stated, date, blocks = stated_unit(file, *hours[:20]), file.time_columns[:1], []
    unit = stated or KWH
    starts_ms = np.array(
        [(int(hour) * 60 + int(minute)) * 60_000 for hour, minute in _TIME_OF_DAY.findall(",".join(hours))]
    )
    # Columns from 00:30 to 24:00, or round to 00:00, are named for their intervals' ends.
    if starts_ms[0] and starts_ms[-1] % DAY_MS == 0 and (np.diff(starts_ms[:-1]) > 0).all():
        starts_ms = np.r_[0, starts_ms[:-1]]
    with file.clock(date) as clock:
        for block in blocks_of_sensor(file, [*meters.names, *date, *hours]):
            values = _scaled(block, hours, unit).T
            rows, columns = np.nonzero(~np.isnan(values))
            numbers = meters.number(block)[rows]
            shown_ms = block.times_by(Clock(file.path, NO_OPTIONS), date)[rows] + starts_ms[columns]
            try:
                times_ms = clock.to_utc(Stamps(shown_ms, np.zeros(len(rows), bool)), numbers)
            except CellError as error:
                raise block.error(rows[error.index], f"{hours[columns[error.index]]!r} {error.why}") from None
            blocks.append(_flat(numbers, times_ms, values[rows, columns], clock))
    meters.sort(blocks)
    return Readings(file, meters.ids.to_pylist(), meters.labels, blocks, unit.is_energy, bool(stated))


def _row_per_time(file: TableFile) -> Readings:
    times = file.time_columns
    names = [name for name in file.names if name not in times and name.lower() not in _TOTALS]
    refuse_headless(file)
    if sensor := file.options.sensor:
        names = [file.require(sensor)]
    if not (names := _without_remarks(file, names)):
        raise file.error("there is no column of readings beside the times")
    if not file.options.unit and len({unit_of(name) or KWH for name in names}) > 1:
        raise file.error("the columns are in different units: choose one with --column, or convert them")
    stated, blocks = stated_unit(file, *names[:20]), []
    unit = stated or KWH
    with file.clock(times) as clock:
        for block in file.blocks([*times, *names]):
            values = _scaled(block, names, unit)
            if not (known := ~np.isnan(values).all(axis=0)).all():
                block, values = block.where(np.asarray(known)), values[:, known]
            if len(block):
                times_ms = block.times_by(clock, times)
                blocks.append(Block(Coded(np.arange(len(names))[:, None]), Coded(times_ms[None]), values))
    if blocks:
        refuse_kilowatts(file, names[0], unit, blocks[0].values.ravel())
    ids = [re.sub(r"\s*[(\[].*[)\]]$", "", name) if unit_of(name) else name for name in names]
    return Readings(file, ids, None, blocks, unit.is_energy, bool(stated), marks_ends=_marks_ends(file))


def _without_remarks(file: TableFile, names: list[str]) -> list[str]:
    """The columns, less any that start with words and no numbers, or with times."""
    if not names or not (first := next(file.blocks(names), None)):
        return names

    def is_readable(some: list[str]) -> bool:
        with suppress(WattlensError):
            return first.matrix(some) is not None
        return False

    def is_remarks(name: str) -> bool:
        cells = first.columns[name]
        is_words = is_text(cells) and not matches(cells, r"^\s*[-+]?[.,]?\d").any()
        return (is_words or are_dates(cells[:1])[0]) and not is_readable([name])

    return names if is_readable(names) else [name for name in names if not is_remarks(name)]
