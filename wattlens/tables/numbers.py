"""Numbers as people write them."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Doubles
from wattlens.tables.cells import Ambiguous, CellError, flags, is_text, matches, refuse, tidy

_MISSING = ["", "-", "nan", "na", "n/a", "#n/a", "null", "none", "unavailable", "unknown"]
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d?\d?({thousands}\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"
    for mark, thousands in _THOUSANDS.items()
}


def parse_numbers(cells: pa.Array, decimal: str | None, *, point_is_decimal: bool) -> Doubles:
    """Read cells as finite numbers, with NaN for a missing one.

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
    codes, text = coded.indices.to_numpy(), tidy(coded.dictionary)
    if decimal is None:
        doubtful = matches(text, "," if point_is_decimal else "[.,]") & matches(
            text, "|".join(_NUMBER.values())
        )
        why = "may have a decimal mark or a thousands mark: pass --decimal ',' or --decimal '.'"
        refuse(doubtful[codes], why, Ambiguous)
    mark = decimal or "."
    missing = flags(pc.is_in(text, pa.array(_MISSING)))
    why = "is not a number" + (f" with the decimal mark {decimal!r}" if decimal else "")
    refuse(~(missing | matches(text, _NUMBER[mark]))[codes], f"{why}: correct it, or leave the cell empty")
    plain = pc.replace_substring(pc.replace_substring_regex(text, _THOUSANDS[mark], ""), ",", ".")
    return _finite(pc.if_else(missing, "nan", plain).cast(pa.float64()).take(codes))


def decimal_mark(cells: pa.Array) -> str | None:
    """The mark of the first number that can be read in one way only."""
    if not is_text(cells):
        return None
    text = tidy(cells.unique())
    point, comma = (matches(text, pattern) for pattern in _NUMBER.values())
    telling = np.flatnonzero(point != comma)
    return None if not len(telling) else "." if point[telling[0]] else ","


def _finite(cells: pa.Array) -> Doubles:
    values: Doubles = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    refuse(np.abs(values) > 1e30, "is too large to be a reading: correct it, or leave the cell empty")
    return values
