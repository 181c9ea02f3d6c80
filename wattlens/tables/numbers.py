"""Numbers as people write them."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Doubles, Ints
from wattlens.tables.cells import Ambiguous, CellError, flags, is_text, matches, refuse, tidy
from wattlens.tables.names import UNITS, Unit

_MISSING = ["", "-", "nan", "na", "n/a", "#n/a", "null", "none", "unavailable", "unknown"]
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d?\d?({thousands}\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"
    for mark, thousands in _THOUSANDS.items()
}
_WITH_UNIT = rf"^(?P<number>.*\d) ?(?P<unit>{'|'.join(UNITS)})$"


def parse_numbers(
    cells: pa.Array, decimal: str | None, *, point_is_decimal: bool, unit: Unit | None
) -> Doubles:
    """Read cells as finite numbers, with NaN for a missing one. A cell like `1.2 kW` is put into `unit`.

    `point_is_decimal` says that the file is of a kind in which 1.234 is never a thousand and more.
    """
    if not is_text(cells):
        if pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type):
            raise CellError(0, "is not a number")
        return _finite(cells)
    if decimal == "." or (decimal is None and point_is_decimal):
        # Arrow takes long over each cell that it refuses, so a sample goes first.
        with suppress(pa.ArrowInvalid):
            cells[:1000].cast(pa.float64())
            return _finite(cells)
    coded = cells.dictionary_encode(null_encoding="encode")
    codes, (text, own) = coded.indices.to_numpy(), _split_units(coded.dictionary)
    scales = [
        each.scale / unit.scale if unit and each.is_energy == unit.is_energy else np.nan
        for each in UNITS.values()
    ]
    scale = np.array([*scales, 1])[own]
    refuse(np.isnan(scale)[codes], "has a unit that does not fit the column: correct it")
    if decimal is None:
        marked = matches(text, "," if point_is_decimal else "[.,]")
        doubtful = marked & matches(text, "|".join(_NUMBER.values()))
        why = "may have a decimal mark or a thousands mark: pass --decimal ',' or --decimal '.'"
        refuse(doubtful[codes], why, Ambiguous)
    mark = decimal or "."
    missing = flags(pc.is_in(text, pa.array(_MISSING)))
    why = "is not a number" + (f" with the decimal mark {decimal!r}" if decimal else "")
    refuse(~(missing | matches(text, _NUMBER[mark]))[codes], f"{why}: correct it, or leave the cell empty")
    plain = pc.replace_substring(pc.replace_substring_regex(text, _THOUSANDS[mark], ""), ",", ".")
    return _finite(pc.multiply(pc.if_else(missing, "nan", plain).cast(pa.float64()), scale).take(codes))


def decimal_mark(blocks: Iterable[pa.Array]) -> str | None:
    """The mark of the first number that can be read in one way only."""
    for cells in filter(is_text, blocks):
        text, _ = _split_units(cells.unique())
        point, comma = (matches(text, pattern) for pattern in _NUMBER.values())
        if len(telling := np.flatnonzero(point != comma)):
            return "." if point[telling[0]] else ","
    return None


def unit_in_cells(cells: pa.Array) -> Unit | None:
    """The unit that the first of a column's cells are written with."""
    own = _split_units(cells.drop_null()[:100])[1] if is_text(cells) else ()
    return next((list(UNITS.values())[at] for at in own if at >= 0), None)


def _split_units(cells: pa.Array) -> tuple[pa.Array, Ints]:
    """Tidy text without units, and each cell's unit as its place in `UNITS`, or -1."""
    text = tidy(cells)
    parts = pc.extract_regex(text, _WITH_UNIT)
    number, unit = parts.flatten()
    return pc.coalesce(number, text), pc.index_in(unit, pa.array(list(UNITS))).fill_null(-1).to_numpy()


def _finite(cells: pa.Array) -> Doubles:
    values: Doubles = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    refuse(np.abs(values) > 1e30, "is too large to be a reading: correct it, or leave the cell empty")
    return values
