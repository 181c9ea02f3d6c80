"""CSV and Parquet files as column names and blocks of cells."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from wattlens.errors import WattlensError
from wattlens.tables.header import find_header

_TOTAL = re.compile(r'[",;|\s]*(totals?|sum|grand total):?"?\s*[,;|\t]', re.IGNORECASE)
_HEAD_LINES = 50
_MAX_LINE = 1 << 24
_BLOCK_CHARS = 1 << 22
_BLOCK_CELLS = 1 << 20
_BLOCK_ROWS = 128  # at least, as Arrow spends time on each column of each block

Block = tuple[list[pa.Array], float]  # the columns asked for, and the share of the file read so far


def is_parquet(path: Path) -> bool:
    """Whether a table's name says Parquet rather than CSV."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".parquet", ".pq"):
        raise WattlensError(f"{path}: a table is CSV or Parquet, and its name ends in .csv or .parquet")
    return suffix in (".parquet", ".pq")


class ParquetFile:
    point_is_decimal = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._errors():
            self._metadata = pyarrow.parquet.read_metadata(path)
            self.names: list[str] = self._metadata.schema.to_arrow_schema().names

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        size, done = max(_BLOCK_CELLS // len(names), 8 * _BLOCK_ROWS), 0
        with (
            self._errors(),
            pyarrow.parquet.ParquetFile(
                self._path, metadata=self._metadata, pre_buffer=False, buffer_size=1 << 16
            ) as file,
        ):
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                done += len(batch)
                yield [_plain(cells) for cells in batch.columns], done / self._metadata.num_rows

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise WattlensError(f"{self._path} is damaged, or is not Parquet: {error}") from error


def _plain(cells: pa.Array) -> pa.Array:
    """A column with any kind of text as plain strings."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = cells.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.null())
    return cells.cast(pa.string()) if is_text else cells


class CsvFile:
    """Every cell is text, or null when empty. A blank line is no row, nor is a repeat of the header."""

    def __init__(self, path: Path, encoding: str | None, known: Collection[str]) -> None:
        """`known` holds the stems of names that mark the header, which may lie below a title."""
        self._path, self._encoding = path, encoding or "utf-8-sig"
        with self._open() as stream:
            head = list(islice(iter(lambda: stream.readline(_MAX_LINE), ""), _HEAD_LINES))
        if not any(map(str.strip, head)):
            raise WattlensError(f"{path} is empty")
        if any(len(line) == _MAX_LINE or "\0" in line for line in head):
            raise self._not_text()
        self._delimiter, header, self._skipped, self.names = find_header(head, known)
        self._header = header.rstrip("\n")
        self.point_is_decimal = self._delimiter == "," or len(self.names) == 1

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        size = max(_BLOCK_CHARS, len(self.names) * 8 * _BLOCK_ROWS)
        total, line = self._path.stat().st_size, self._skipped
        with self._open(self._skipped) as stream:
            while text := stream.read(size) + stream.readline(_MAX_LINE):
                # A quoted cell may hold line ends, so a block goes on until its quotes pair up.
                unpaired = '"' in text and text.count('"') % 2 == 1
                for more in islice(stream, 1000 if unpaired else 0):
                    text += more
                    if not (unpaired := more.count('"') % 2 == 0):
                        break
                if (share := stream.buffer.tell() / total) == 1:
                    text = _without_total(text)
                if self._header in text:  # files were joined end to end
                    text = "".join(map(self._row_or_blank, io.StringIO(text)))
                cells = None if unpaired else self._split_regular(text, columns)
                yield cells or self._split_ragged(text, columns, line), share
                line += text.count("\n")

    def place(self, row: int) -> str:
        with self._open(self._skipped) as stream:
            line, _ = next(islice(self._records(stream, self._skipped), row, None))
        return f"line {line}"

    def _split_regular(self, text: str, columns: Sequence[int]) -> list[pa.Array] | None:
        if len(self.names) == 1:  # Arrow would take a line of spaces for a row
            text = "\n".join(filter(str.strip, text.split("\n")))
        data, wanted = text.encode(), list(map(str, columns))
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(len(self.names)))),
                    block_size=len(data) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
            return [cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks() for cells in table]
        return None

    def _split_ragged(self, text: str, columns: Sequence[int], before: int) -> list[pa.Array]:
        """The slow way, for rows that stop short or end in spare separators."""
        width, rows = len(self.names), []
        for line, cells in self._records(io.StringIO(text), before):
            if any(map(str.strip, cells[width:])):
                raise WattlensError(
                    f"{self._path}, line {line}: {len(cells)} cells under a header of {width}. "
                    f"A cell that holds {self._delimiter!r}, as a decimal mark or in text, needs quotes"
                )
            if len(cells) == 1 and width > 2 and cells[0].strip():
                raise WattlensError(f"{self._path}, line {line}: {cells[0][:60]!r} is not a row of the table")
            rows.append(cells + [""] * (width - len(cells)))
        return [pa.array([row[column] or None for row in rows], pa.string()) for column in columns]

    def _records(self, lines: Iterable[str], before: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(map(self._row_or_blank, lines), delimiter=self._delimiter, strict=True)
        line = before + 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = before + reader.line_num + 1
        except csv.Error as error:
            raise WattlensError(f"{self._path}, line {line}: a quote is not closed ({error})") from error

    def _row_or_blank(self, line: str) -> str:
        is_row = line.strip(" \n") and line.rstrip("\n").removeprefix("\ufeff") != self._header
        return line if is_row else "\n"

    @contextmanager
    def _open(self, skip: int = 0) -> Iterator[TextIO]:
        try:
            with self._path.open(encoding=self._encoding) as stream:
                for _ in range(skip):
                    stream.readline()
                yield stream
        except UnicodeError as error:
            raise self._not_text() from error
        except LookupError as error:
            raise WattlensError(f"--encoding: {error}") from error

    def _not_text(self) -> WattlensError:
        return WattlensError(
            f"{self._path} is not CSV text in {self._encoding.removesuffix('-sig').upper()}: "
            "save it as CSV in UTF-8, or pass its --encoding, such as cp1252 or utf-16"
        )


def _without_total(text: str) -> str:
    """The end of a file, less a spreadsheet's last row of totals."""
    rows, _, last = text.rstrip(",;| \t\n").rpartition("\n")
    return rows + "\n" if _TOTAL.match(last) else text
