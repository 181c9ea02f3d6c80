"""One meter's rows, in order of time."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wattlens.arrays import Ints
from wattlens.errors import WattlensError
from wattlens.grid import SLOT_MS
from wattlens.local_time import DAY_S, HOUR_MS
from wattlens.tables.clock import show
from wattlens.tables.gaps import usual_gap_ms
from wattlens.tables.names import Unit, stem
from wattlens.tables.readings import blocks_of_sensor
from wattlens.tables.table import TableFile, listing


class Rows(NamedTuple):
    times_ms: Ints
    columns: list[NDArray[Any]]  # NaN where blank
    meter: str  # empty if the file names none
    assumed_utc: bool


def read_rows(
    file: TableFile, units: Mapping[str, Unit | None], step_s: float | None, kind: DTypeLike
) -> Rows:
    """Read columns of numbers at the file's times, or with `step_s` at that spacing from time 0.

    `units` names the columns, each with the unit that its numbers are taken to be in, if that is known.
    """
    if step_s is not None and not 0.001 <= step_s <= DAY_S:
        raise WattlensError(f"--step is the seconds between rows, from 0.001 to 86400, not {step_s:g}")
    times, meter = file.time_columns, file.find("meter")
    meters = [meter] if meter and meter not in units and stem(meter) != "id" else []  # `id` numbers the rows
    # Without times, a blank reading keeps its place. Only another column can tell it from a blank row.
    placing = times or list(filter(None, [file.find("step")]))
    ids, all_times, all_values = set[str](), [np.empty(0, np.int64)], [np.empty((len(units), 0), kind)]
    with file.clock(times) as clock:
        for block in blocks_of_sensor(file, [*units, *placing, *meters], keep_blank=not placing):
            for meter in meters:
                distinct, codes = block.coded(meter)
                ids.update(filter(None, distinct.take(np.unique(codes)).to_pylist()))
            if len(ids) > 1:
                raise file.error(f"there are readings of {listing(sorted(ids))}: choose one with --sensor")
            all_values.append(np.array([block.numbers(*column) for column in units.items()], kind))
            if step_s is None:
                all_times.append(block.times_by(clock, times))
    values, times_ms = np.concatenate(all_values, axis=1), np.concatenate(all_times)
    del all_times, all_values
    if step_s is None:
        order = _time_order(file, times_ms, values[0], assumed_utc=clock.assumed_utc)
        times_ms = times_ms[order]
    else:
        order = slice(None, None, -1 if _newest_first(file, placing) else 1)
        times_ms = np.round(np.arange(values.shape[1]) * (step_s * 1000)).astype(np.int64)
    return Rows(times_ms, list(values[:, order]), min(ids, default=""), clock.assumed_utc)


def _newest_first(file: TableFile, placing: list[str]) -> bool:
    """Whether times or row numbers, which go unused and need not be readable, run backwards."""
    first = next(file.blocks(placing), None) if placing else None
    if first:
        with suppress(WattlensError):
            return _falls(first.times_by(file.clock(placing), placing))
        with suppress(WattlensError):
            return _falls(first.numbers(placing[0]))
    return False


def _falls(values: NDArray[Any]) -> bool:
    return bool(np.count_nonzero(values[1:] < values[:-1]) > np.count_nonzero(values[1:] > values[:-1]))


def _time_order(file: TableFile, times_ms: Ints, values: NDArray[Any], *, assumed_utc: bool) -> Ints | slice:
    """What puts the rows in order of time. It refuses times that cannot be what they seem."""
    steps_ms = np.diff(times_ms)
    if (steps_ms > 0).all():
        return slice(None)
    direction = -1 if _falls(times_ms) else 1
    back = np.flatnonzero(steps_ms * direction < 0)
    for row in back if assumed_utc and len(back) < 100 else ():
        # Clocks go back by an hour, at night.
        if 0.8 <= abs(steps_ms[row]) / HOUR_MS <= 1 and times_ms[row : row + 2].min() // HOUR_MS % 24 < 4:
            raise file.error(
                f"the times step back an hour at {show(times_ms[row])}, as local clocks do in autumn: "
                "pass the file's --timezone"
            )
    del steps_ms
    order = np.argsort(times_ms[::direction], kind="stable")
    order = order if direction > 0 else len(order) - 1 - order
    clash = (np.diff(times_ms[order]) == 0) & (np.abs(np.diff(values[order])) > 0)
    if np.count_nonzero(clash) > len(order) / 20 and not 0 < usual_gap_ms(times_ms[order]) <= SLOT_MS:
        raise file.error(
            f"many different readings share a time, such as {show(times_ms[order[clash.argmax()]])}. "
            "If a spreadsheet dropped the seconds, export the file again or pass --step. "
            "If it mixes meters, name them in a 'meter' column"
        )
    return order
