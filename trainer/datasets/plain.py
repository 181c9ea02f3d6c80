"""A home as one table: the mains, and a column for each appliance. REFIT's files are of this kind."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from trainer.datasets import refit
from trainer.datasets.home import Channel, Source, Wanted
from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError
from wattlens.grid import INTERVAL_SLOTS, SLOT_MS, Stretch, to_grid
from wattlens.tables.names import squash, stem, unit_of
from wattlens.tables.numbers import unit_in_cells
from wattlens.tables.power import find_mains, mains_unit, refuse_counter, watts_per
from wattlens.tables.readings import own_unit, stated_unit
from wattlens.tables.rows import read_rows
from wattlens.tables.table import TableFile, listing

_NOT_POWER = ("timestamp", "time", "date", "unix", "segment", "step", "issues", "device", "meter", "id")
_SEGMENT_GAP_SLOTS = 6 * 600


def refit_house(file: TableFile) -> int | None:
    return refit.house_number(file.path) if file.find("appliance1") else None


def home_name(file: TableFile) -> str:
    return f"refit_{house}" if (house := refit_house(file)) else file.path.stem


def power_columns(file: TableFile, wanted: Wanted, labels: dict[str, str]) -> list[str]:
    """The columns of wanted appliances and, if others are wanted, all that start with numbers."""
    taken = file.time_columns
    names = [name for name in file.names if name not in taken and stem(name) not in _NOT_POWER]
    chosen = {name for name in names if wanted.appliance(labels.get(squash(name), name))}
    if wanted.others and names and (first := next(file.blocks(names), None)):
        for name in set(names) - chosen:
            with suppress(WattlensError):
                first.numbers(name, unit_of(name) or unit_in_cells(first.columns[name]))
                chosen.add(name)
    # A plug may log both its power and its energy.
    energy = {name for name in chosen if (unit := unit_of(name)) and unit.is_energy}
    powered = set(map(stem, chosen - energy))
    return [name for name in names if name in chosen and not (name in energy and stem(name) in powered)]


def read_plain(file: TableFile, wanted: Wanted, step_s: float | None) -> Source:
    """`step_s` counts only where the table has no times."""
    mains, timed, house = find_mains(file), bool(file.time_columns), refit_house(file)
    if not timed and step_s is None:
        raise file.error(
            f"there is no column of times among {listing(file.names)}. "
            f"Pass the seconds between its rows, as --step SECONDS or --step '{file.path.stem}=SECONDS'"
        )
    if not house and file.find("appliance1") and not any(map(wanted.appliance, file.names)):
        raise file.error("REFIT's columns differ from house to house: name the file like House_2.csv")
    labels = refit.labels(house) if house else {}
    units = {mains: stated_unit(file, mains)}
    units |= {name: own_unit(file, name) for name in power_columns(file, wanted, labels) if name != mains}
    segment = [] if timed else list(filter(None, [file.find("segment")]))
    rows = read_rows(file, units | dict.fromkeys(segment), None if timed else step_s, np.float32)
    times_ms, columns = rows.times_ms, rows.columns
    breaks = np.flatnonzero(np.diff(columns.pop())) + 1 if segment else np.empty(0, np.int64)
    units[mains] = usual = mains_unit(file, mains, rows)
    filler = columns[0] == 0  # REFIT fills its gaps with zeros

    channels = []
    for name, values in zip(units, columns, strict=True):
        if (unit := units[name] or usual).is_energy:
            refuse_counter(file, name, times_ms, values)
        values *= watts_per(unit, times_ms)
        if house:
            values[filler] = np.nan
        label = labels.get(squash(name))
        read = partial(_on_grid, times_ms, values, breaks)
        channels.append(Channel(f"{label}_ch{name[-1]}" if label else name, label or name, read))
    return Source(home_name(file), channels[:1], channels[1:], refit.TIMEZONE if house else None, timed)


def _on_grid(times_ms: Ints, power_w: Floats, breaks: Ints) -> list[Stretch]:
    """Each segment starts on a whole interval, after a gap too long for one window to see across."""
    if not len(breaks):
        return to_grid(times_ms, power_w)
    stretches, first_slot = [], 0
    for start, end in pairwise([0, *breaks, len(times_ms)]):
        elapsed_ms = times_ms[start:end] - times_ms[start]
        for stretch in to_grid(elapsed_ms, power_w[start:end]):
            stretches.append(replace(stretch, first_slot=first_slot + stretch.first_slot))
        first_slot += int(elapsed_ms[-1]) // SLOT_MS // INTERVAL_SLOTS * INTERVAL_SLOTS + _SEGMENT_GAP_SLOTS
    return stretches
