"""What the parsers of cells share."""

import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Bools


class CellError(Exception):
    """A cell that cannot be read. The table adds the file, line and column to `why`."""

    def __init__(self, index: int, why: str) -> None:
        self.index, self.why = index, why


class Ambiguous(CellError):
    """A cell with two readings, which the rest of the file may settle."""


def refuse(bad: Bools, why: str, kind: type[CellError] = CellError) -> None:
    """Raise for the first bad cell, if there is one."""
    if bad.any():
        raise kind(int(bad.argmax()), why)


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type))


def flags(cells: pa.Array) -> Bools:
    """Arrow's booleans as NumPy's, with null as False."""
    found: Bools = cells.fill_null(False).to_numpy(zero_copy_only=False)
    return found


def matches(cells: pa.Array, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(cells, pattern))


def tidy(cells: pa.Array) -> pa.Array:
    """Text in lower case, with plain digits, spaces and minus signs, and no padding."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    return pc.ascii_lower(pc.ascii_trim_whitespace(cells)).fill_null("")
