"""Meters' addresses from a table."""

from itertools import takewhile
from pathlib import Path

from fleet_insights.segments.geography import Address
from fleet_insights.spelling import usual_spellings
from wattlens.errors import WattlensError
from wattlens.tables.options import TableOptions
from wattlens.tables.table import read_table

_MAX_LEVELS = 12


def read_locations(path: Path, options: TableOptions) -> dict[str, Address]:
    """Read `meter`, then one column a level, widest first. An address ends at its first blank."""
    table = read_table(path, options, expect=("meter",))
    meter_column = table.require("meter")
    columns = (table.text(name) for name in table.names if name != meter_column)
    levels = [list(map(usual_spellings(places).__getitem__, places)) for places in columns if any(places)]
    if not 1 <= len(levels) <= _MAX_LEVELS:
        raise WattlensError(
            f"{path}: after `meter`, give 1 to {_MAX_LEVELS} columns of address, widest first"
        )
    addresses: dict[str, Address] = {}
    for row, (meter, *places) in enumerate(zip(table.text(meter_column), *levels, strict=True)):
        address = tuple(takewhile(bool, places))
        if addresses.setdefault(meter, address) != address:
            raise table.error(row, f"meter {meter} has two different addresses")
    return addresses
