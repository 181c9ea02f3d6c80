"""The one reader: a CSV or Parquet file, whole or in blocks, as text, numbers and times."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Bools, Doubles, Ints
from wattlens.errors import WattlensError
from wattlens.progress import progress
from wattlens.tables.cells import Ambiguous, CellError, flags, is_text, matches
from wattlens.tables.clock import Clock
from wattlens.tables.formats import CsvFile, ParquetFile, is_parquet
from wattlens.tables.names import ALIASES, Unit, leading, squash, stem, stems, words
from wattlens.tables.numbers import decimal_mark, parse_numbers
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.times import are_dates, date_order, parse_times
from wattlens.tables.writer import unguard

T = TypeVar("T")

_NOT_THE_TIME = {"peak", "max", "min", "read", "duration"}  # a daily table may also hold such times of day


def read_table(path: Path, options: TableOptions = NO_OPTIONS, *, expect: Sequence[str] = ()) -> "Table":
    """Read a whole table, without its blank rows. It must have the columns in `expect`."""
    file = TableFile(path, options, known=expect)
    for role in expect:
        file.require(role)
    blocks = list(file.blocks(file.names))
    if not blocks:
        return Table(file, {name: pa.array([], pa.string()) for name in file.names}, np.empty(0, np.int64))
    columns = {name: pa.concat_arrays([block.columns[name] for block in blocks]) for name in file.names}
    return Table(file, columns, np.concatenate([block.rows for block in blocks]))


def listing(names: Sequence[str]) -> str:
    """A few names, for a message."""
    return ", ".join(repr(name[:60]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


class TableFile:
    """A table on disk. `known` lists the roles or names that its header is expected to have."""

    def __init__(self, path: Path, options: TableOptions = NO_OPTIONS, *, known: Sequence[str] = ()) -> None:
        if not path.is_file():
            raise WattlensError(
                f"{path} is a folder, not a table" if path.is_dir() else f"{path}: no such file"
            )
        marks = {name for role in (*known, options.column) if role for name in stems(role)}
        self.path, self.options = path, options
        self.source = ParquetFile(path) if is_parquet(path) else CsvFile(path, options.encoding, marks)
        names = unguard(pa.array(self.source.names, pa.string())).to_pylist()
        named = [name and not name.startswith(("Unnamed: ", "__index_level_")) for name in names]
        self._columns = {name if named[at] else f"column {at + 1}": at for at, name in enumerate(names)}
        self._repeated = {name for name, count in Counter(names).items() if count > 1}
        self.unnamed = [name for name, at in self._columns.items() if not named[at]]
        self.names = [name for name, at in self._columns.items() if named[at]]
        # What the user or the file has settled, for all of its blocks.
        self.habits = {"decimal": options.decimal, "date_order": options.date_order}

    def error(self, why: str) -> WattlensError:
        return WattlensError(f"{self.path}: {why}")

    def find(self, role: str) -> str | None:
        """The column with this name, or a usual one for this role, in any case and with any unit."""
        if role in self._columns:
            return role
        for wanted in stems(role):
            found = self._by_stem.get(wanted, [])
            if found:
                return next((name for name in found if squash(name) == squash(role)), found[0])
        # `Rating (1-5)` is the rating. But `Meter reading` is no meter, and `Power factor` no power.
        found = [] if role in ALIASES else [name for name in self.names if leading(name) == role]
        return found[0] if len(found) == 1 else None

    def require(self, role: str) -> str:
        if name := self.find(role):
            return name
        raise self.error(f"there is no {role!r} column; the columns are {listing(self.names)}")

    @cached_property
    def time_columns(self) -> list[str]:
        """The column of times, or one of dates and one of times of day; nothing if there is neither."""
        name = self.find("timestamp")
        first = self.first_cells([name] if name else [])
        if name and not (name in first and _is_part_of_time(first[name])):
            return [name]
        first |= self.first_cells([*filter(None, [self.find("date")]), *list(self._columns)[:5]])
        dates = [each for each, cells in first.items() if are_dates(cells[:1]).any()]
        clocks = [each for each, cells in first.items() if _is_time_of_day(cells, dotted=each == name)]
        if name and name in clocks:
            return [*dates[:1], name]
        if not (name := name or next(iter(dates), None)):
            return []
        clocks = [each for each in clocks if _NOT_THE_TIME.isdisjoint(words(each))]
        return [name, *clocks[:1]] if _is_part_of_time(first[name]) else [name]

    def first_cells(self, names: Sequence[str]) -> dict[str, pa.Array]:
        """The first block of these columns, to judge what they hold."""
        names = [name for name in names if name not in self._repeated]
        first = next(self.blocks(names), None) if names else None
        return first.columns if first else {}

    def clock(self, names: Sequence[str] = ()) -> Clock:
        """A clock for the times in these columns."""
        return Clock(self.path, self.options, " ".join(names))

    def blocks(self, names: Sequence[str], *, keep_blank: bool = False) -> Iterator["Table"]:
        """These columns, some rows at a time. Rows that are blank in all of them are left out."""
        names = list(dict.fromkeys(names))
        if repeated := self._repeated.intersection(names):
            raise self.error(f"more than one column is named {min(repeated)!r}: rename or delete one")
        first = 0
        with progress(f"Reading {self.path.name}", 100) as bar:
            for columns, share in self.source.blocks([self._columns[name] for name in names]):
                rows = np.arange(first, first := first + len(columns[0]))
                block = Table(self, dict(zip(names, columns, strict=True)), rows)
                if len(block := block if keep_blank else block.where(~_blank_rows(columns))):
                    yield block
                bar.update(int(100 * share) - bar.n)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            found.setdefault(stem(name), []).append(name)
        return found


def _is_part_of_time(cells: pa.Array) -> bool:
    """Whether a column starts with a date alone, or a time of day alone."""
    is_bare_date = are_dates(cells[:1])[0] and not matches(cells[:1].cast(pa.string()), r"\d:\d\d")[0]
    return bool(is_bare_date) or _is_time_of_day(cells, dotted=True)


def _is_time_of_day(cells: pa.Array, *, dotted: bool) -> bool:
    """With `dotted`, 12.30 counts too. In a column not named for times it is a number."""
    pattern = r"^\s*\d\d?(:\d\d\b" + (r"|\.\d\d$)" if dotted else ")")
    return pa.types.is_time(cells.type) or (is_text(cells) and bool(matches(cells[:1], pattern)[0]))


def _blank_rows(columns: list[pa.Array]) -> Bools:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        blank &= flags(cells.is_null()) | (is_text(cells) and flags(pc.ascii_is_space(cells)))
        if not blank.any():
            break
    return blank


class Table:
    """Some or all of a file's rows, in memory."""

    def __init__(self, file: TableFile, columns: dict[str, pa.Array], rows: Ints) -> None:
        self.file, self.columns, self.rows = file, columns, rows
        self.names, self.find, self.require = list(columns), file.find, file.require

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, index: int, why: str) -> WattlensError:
        """An error that names the file, and the line of this table's row `index`."""
        return WattlensError(f"{self.file.path}, {self.file.source.place(int(self.rows[index]))}: {why}")

    def where(self, keep: Bools) -> "Table":
        if keep.all():
            return self
        mask = pa.array(keep)
        return Table(
            self.file, {name: cells.filter(mask) for name, cells in self.columns.items()}, self.rows[keep]
        )

    def text(self, name: str) -> list[str]:
        """A column as text without padding; a blank cell is the empty string."""
        distinct, codes = self.coded(name)
        return list(np.array(distinct.to_pylist(), object)[codes])

    def coded(self, name: str) -> tuple[pa.Array, Ints]:
        """A column as its texts, nearly all distinct, and each row's index into them."""
        coded = self.columns[name].dictionary_encode(null_encoding="encode")
        distinct = coded.dictionary
        if pa.types.is_floating(distinct.type):  # whole numbers that pandas saved as floats
            with suppress(pa.ArrowInvalid):
                distinct = distinct.cast(pa.int64())
        return unguard(distinct.cast(pa.string()).fill_null("")), coded.indices.to_numpy()

    def numbers(self, name: str, unit: Unit | None = None) -> Doubles:
        """A column as numbers; a blank cell is NaN. A cell that states its own unit is put into `unit`."""
        return self.matrix([name], unit).ravel()

    def matrix(self, names: Sequence[str], unit: Unit | None = None) -> Doubles:
        """Several columns as numbers, one to a row of the result."""

        def stacked(table: Table) -> pa.Array:
            columns = [table.columns[name] for name in names]
            if len({cells.type for cells in columns}) > 1:
                kind = pa.string() if any(map(is_text, columns)) else pa.float64()
                columns = [cells.cast(kind, safe=False) for cells in columns]
            return columns[0] if len(columns) == 1 else pa.concat_arrays(columns)

        parse = partial(parse_numbers, point_is_decimal=self.file.source.point_is_decimal, unit=unit)
        return self._parse(names, stacked, parse, "decimal", decimal_mark).reshape(len(names), len(self))

    def times_by(self, clock: Clock, names: Sequence[str], series: Ints | None = None) -> Ints:
        """Times in UTC, from one column or a date and a time. They are final when `clock` closes."""

        def joined(table: Table) -> pa.Array:
            if len(names) == 1:
                return table.columns[names[0]]
            dates, clocks = (table.columns[name].cast(pa.string()) for name in names)
            dates = pc.replace_substring_regex(dates, r"[ T]00:00(:00[.0]*)?$", "")
            return pc.binary_join_element_wise(dates, clocks, " ")

        def parse(cells: pa.Array, order: str | None) -> Ints:
            return clock.to_utc(parse_times(cells, order), series)

        return self._parse(names, joined, parse, "date_order", date_order)

    def _parse(
        self,
        names: Sequence[str],
        cells_of: Callable[["Table"], pa.Array],
        parse: Callable[[pa.Array, str | None], T],
        habit: str,
        evidence: Callable[[Iterable[pa.Array]], str | None],
    ) -> T:
        """Parse cells. At the first ambiguous one, look through the file for one that shows its habit."""
        cells, habits = cells_of(self), self.file.habits
        try:
            try:
                return parse(cells, habits[habit])
            except Ambiguous:
                habits[habit] = evidence(chain([cells], map(cells_of, self.file.blocks(names))))
                return parse(cells, habits[habit])
        except CellError as error:
            column, index = divmod(error.index, len(self))
            value = cells[error.index : error.index + 1]
            text = str(value[0]) if pa.types.is_nested(value.type) else value.cast(pa.string())[0].as_py()
            what = f"{text[:60]!r} in column" if text else "the cell in column"
            raise self.error(index, f"{what} {names[column]!r} {error.why}") from None
