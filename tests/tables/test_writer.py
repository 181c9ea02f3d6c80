import csv
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattlens.errors import WattlensError
from wattlens.tables.table import read_table
from wattlens.tables.writer import check_output, table_writer, write_table

COLUMNS = {
    "timestamp": np.array([0, 6], "datetime64[s]"),
    "meter": ["007", None],
    "power_w": np.array([-1.1, np.nan], np.float32),
    "on": [True, False],
}


def test_csv_is_plain_and_has_one_header_however_many_chunks(tmp_path):
    with table_writer(tmp_path / "new" / "out.csv") as write:
        write(COLUMNS)
        write(COLUMNS)
    rows = "1970-01-01T00:00:00Z,007,-1.1,true\n1970-01-01T00:00:06Z,,,false\n"
    assert (tmp_path / "new" / "out.csv").read_text() == "timestamp,meter,power_w,on\n" + rows * 2


def test_parquet_keeps_types_and_text_as_it_is(tmp_path):
    write_table(tmp_path / "out.parquet", COLUMNS | {"meter": ["=1+1", None]})
    table = pq.read_table(tmp_path / "out.parquet")
    assert list(map(str, table.schema.types)) == ["timestamp[ms, tz=UTC]", "string", "float", "bool"]
    assert table["meter"].to_pylist() == ["=1+1", None]


@given(st.lists(st.text("=+-@'\t\n ,;\"a1", max_size=5).map("{}x".format), min_size=1, max_size=5))
def test_text_never_becomes_a_formula_and_reads_back_the_same(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "formulas.csv"
    write_table(path, {"meter": texts, "=cmd": np.array(texts)})
    with path.open(newline="") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert not any(cell.lstrip(" ").startswith(tuple("=+-@\t\n")) for cell in cells)
    assert not re.search(r"""[;\t\n][ "]*[-=+@]""", path.read_text())  # nor under another separator
    table = read_table(path, expect=["meter"])
    assert [text.strip() for text in table.text("=cmd")] == [text.strip() for text in texts]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def interrupted():
        with table_writer(tmp_path / name) as write:
            write(COLUMNS)
            raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_private_file_stays_private_when_replaced(tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    write_table(tmp_path / "out.csv", COLUMNS)
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


def test_the_input_is_not_overwritten_under_another_name(saved, tmp_path):
    (tmp_path / "link.csv").symlink_to(source := saved("a\n1\n"))
    with pytest.raises(WattlensError, match="also the input"):
        check_output(tmp_path / "link.csv", None, source)
