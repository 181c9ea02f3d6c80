"""The one writer: CSV or Parquet, whole or in chunks, complete or not at all."""

import csv
import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from wattlens.errors import WattlensError
from wattlens.tables.cells import is_text, matches
from wattlens.tables.formats import is_parquet

Columns = Mapping[str, Any]

_SIGNS = "-=+@\uff0d\uff1d\uff0b\uff20"
_FORMULA = rf"""([\s"']*[{_SIGNS}]|'*[\t\r\n])"""
# A spreadsheet set to another separator starts a new cell after one of these, whatever the quotes.
_BREAK, _AFTER_BREAK = r"([;\t\r\n])", rf"""([ "']*[{_SIGNS}])"""


def guard(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = pc.replace_substring_regex(text, _BREAK + _AFTER_BREAK, r"\1'\2")
    return pc.if_else(matches(text, f"^{_FORMULA}"), pc.binary_join_element_wise("'", text, ""), text)


def unguard(text: pa.Array) -> pa.Array:
    """Text without padding, and without the apostrophes that `guard` adds."""
    text = pc.utf8_trim_whitespace(text)
    if not pc.any(pc.match_substring(text, "'")).as_py():
        return text
    text = pc.if_else(matches(text, f"^'{_FORMULA}"), pc.utf8_slice_codeunits(text, 1), text)
    return pc.replace_substring_regex(text, f"{_BREAK}'{_AFTER_BREAK}", r"\1\2")


def check_output(out: Path, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a name that is not a table's or that is one of the inputs."""
    is_parquet(out)
    if out.is_dir():
        raise WattlensError(f"{out} is a folder: name a file to write")
    if out.exists() and any(source and source.exists() and out.samefile(source) for source in inputs):
        raise WattlensError(f"{out} is also the input: write to another file")


def write_table(out: Path, columns: Columns) -> None:
    """Write lists or arrays as a table. NaN and None are blank, and datetime64 is UTC."""
    with table_writer(out) as write:
        write(columns)


@contextmanager
def table_writer(out: Path) -> Iterator[Callable[[Columns], None]]:
    """Give a function that appends rows. The file appears under its name only when the block ends well."""
    check_output(out)
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream, ExitStack() as stack:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            parquet = None

            def write(columns: Columns) -> None:
                nonlocal parquet
                table = pa.table({name: _to_arrow(values) for name, values in columns.items()})
                if not is_parquet(out):
                    return _append_csv(stream, table, "\t" if out.suffix.lower() == ".tsv" else ",")
                parquet = parquet or stack.enter_context(
                    pyarrow.parquet.ParquetWriter(stream, table.schema, compression="zstd")
                )
                parquet.write_table(table)
                return None

            yield write
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _to_arrow(values: Any) -> pa.Array:
    cells = pa.array(values, from_pandas=True)
    return cells.cast(pa.timestamp("ms", "UTC"), safe=False) if pa.types.is_timestamp(cells.type) else cells


def _append_csv(stream: BinaryIO, table: pa.Table, delimiter: str) -> None:
    if not stream.tell():
        header = io.StringIO()
        names = guard(pa.array(table.column_names)).to_pylist()
        csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(names)
        stream.write(header.getvalue().encode())
    columns, needs_quotes = [], False
    for cells in map(pa.ChunkedArray.combine_chunks, table.columns):
        if pa.types.is_timestamp(cells.type):
            cells = _iso(cells)
        elif is_text(cells) or pa.types.is_large_string(cells.type) or pa.types.is_dictionary(cells.type):
            cells = guard(cells.cast(pa.string()))
            needs_quotes |= bool(matches(cells, r'[",;\t\r\n]').any())
        columns.append(cells)
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=delimiter,
        batch_size=16_384,
        quoting_style="needed" if needs_quotes else "none",
    )
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), stream, options)


def _iso(times: pa.Array) -> pa.Array:
    """2026-03-10T12:00:00Z, with milliseconds only if some time has them."""
    unit = (
        "ms"
        if pc.any(pc.not_equal(pc.millisecond(times := times.cast(pa.timestamp("ms"))), 0)).as_py()
        else "s"
    )
    text = times.cast(pa.timestamp(unit)).cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), "Z", "")
