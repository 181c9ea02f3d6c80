import csv
import io
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wattlens.errors import WattlensError
from wattlens.tables.options import TableOptions
from wattlens.tables.table import read_table

CLEAN = "meter,item,rating\n007,solar,4.5\nb,heat pump,\n"
rewriting_one_file = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
)


def times_ms(table):
    with table.file.clock(["t"]) as clock:
        return table.times_by(clock, ["t"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("4.5", "4,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\nb", "\n\n  \n,,\nb") + "\n,,\n",
        CLEAN.replace("\nb", "\nmeter,item,rating\nb"),
        CLEAN.replace("item,rating", "Item ID,Ratings (1-5)"),
        CLEAN.replace("rating\n", "rating\n,,-\n"),
        CLEAN + "Total,,4.5\n",
        "sep=,\nUptake, by home; 2026\nMeter,all\n\n" + CLEAN,
        'RATING ,Item,Customer ID\n"4,5","solar","007"\n"n/a","heat pump","b"',
        "meter,item,rating\n007,solar,4.5,\nb,heat pump\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(saved, text):
    table = read_table(saved(text), expect=("meter", "item"))
    assert table.text(table.require("meter")) == ["007", "b"]
    assert table.text(table.require("item")) == ["solar", "heat pump"]
    np.testing.assert_equal(table.numbers(table.require("rating")), [4.5, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("meter,thing\na,b\n", "no 'item' column; the columns are 'meter', 'thing'"),
        ("meter,item,item\na,b,c\n", "more than one column is named 'item'"),
        ("meter,item,rating\n\na,b,4,5\n", "line 3: 4 cells under a header of 3"),
        ('meter,item,rating\na,b,1\nc,d,"2\ne,f,3\n', "line 3: a quote is not closed"),
        ("meter,item,rating\na,b,1\nExported today\n", "line 3: 'Exported today' is not a row"),
        ('Title\nmeter,item,rating\na,"b\nb",1\n\nc,d,#DIV/0!\n', "line 6: '#DIV/0!' in column 'rating'"),
        ("meter,item,rating\na,b,inf\n", "line 2: 'inf' .* too large"),
        ("meter;item;rating\na;b;1,5\nc;d;2.5\n", "line 3: '2.5' .* decimal mark ','"),
        ("meter;item;rating\na;b;12\nc;d;1.234\n", "line 3: '1.234' .* --decimal"),
    ],
)
def test_a_faulty_table_gets_its_cause_and_line(saved, text, message):
    with pytest.raises(WattlensError, match=message):
        read_table(saved(text), expect=("meter", "item")).numbers("rating")


def test_other_encodings_are_named_not_guessed(saved):
    path = saved("meter,item\nZoë,ev\n", encoding="cp1252")
    with pytest.raises(WattlensError, match="--encoding"):
        read_table(path)
    assert read_table(path, TableOptions(encoding="cp1252")).text("meter") == ["Zoë"]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "CSV or Parquet"), ("a.parquet", "not Parquet")])
def test_a_file_of_another_kind_is_refused(saved, name, message):
    with pytest.raises(WattlensError, match=message):
        read_table(saved(CLEAN, name))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"timezone": "London"}, "not a time zone"),
        ({"timezone": "Europe"}, "zone"),
        ({"unit": "J"}, "--unit"),
    ],
)
def test_a_wrong_option_is_refused(wrong, message):
    with pytest.raises(WattlensError, match=message):
        TableOptions(**wrong)


@pytest.mark.parametrize(("decimal", "expected"), [(",", 1234), (".", 1.234)])
def test_the_decimal_option_settles_a_number_with_two_readings(saved, decimal, expected):
    assert read_table(saved("a;b\nx;1.234\n"), TableOptions(decimal=decimal)).numbers("b") == [expected]


def test_parquet_ids_and_numbers_may_be_of_any_type(tmp_path):
    columns = {
        "meter": [7.0, 1.2e12],
        "item": pa.array(["a", None]).dictionary_encode(),
        "rating": ["1,5", None],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.PARQUET")
    table = read_table(tmp_path / "t.PARQUET")
    assert (table.text("meter"), table.text("item")) == (["7", "1200000000000"], ["a", ""])
    np.testing.assert_equal(table.numbers("rating"), [1.5, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T15:04:05Z",
        "2026-03-14 15:04:05",
        "2026-03-14T15:04:05.000000000+00:00",
        "2026-03-14T20:34:05+0530",
        "2026-03-14 10:04:05 -05",
        "2026-03-14 15:04:05 UTC",
        "2026/3/14 15:04:05",
        "14/03/2026 15:04:05",
        "14/03/26 15:04:05",
        "14.3.2026 15.04.05",
        "3/14/2026 3:04:05 PM",
        "Sat, 14 Mar 2026 15:04:05 GMT",
        "14.03.2026 15:04:05 - 15:19:05",
        "14 Mar 2026 15:04:05",
        "March 14, 2026, 3:04:05pm",
        "20260314150405",
        "20260314T150405Z",
        "1773500645",
        "1773500645000",
        "1.773500645e+18",
        "46095.6278356",
    ],
)
def test_every_spelling_of_a_time_is_the_same_instant(saved, text):
    assert times_ms(read_table(saved(f"t;x\n{text};1\n"))) == [1773500645000]


@pytest.mark.parametrize(
    "text", ["", "soon", "12:00", "60", "2026-02-30", "31/04/2026", "2026-03-14 25:00", "1970-01-01", "1e400"]
)
def test_what_is_not_a_time_is_refused(saved, text):
    with pytest.raises(WattlensError, match="line 3"):
        times_ms(read_table(saved(f"t;x\n2026-03-14;1\n{text};1\n")))


@pytest.mark.parametrize(("order", "month"), [("dmy", 2), ("mdy", 1)])
def test_a_date_with_two_readings_needs_the_option(saved, order, month):
    path = saved("t,x\n01/02/2026,1\n")
    with pytest.raises(WattlensError, match=r"line 2: '01/02/2026' .* --date-order"):
        times_ms(read_table(path))
    [time_ms] = times_ms(read_table(path, TableOptions(date_order=order)))
    assert datetime.fromtimestamp(time_ms / 1000, UTC).month == month


@rewriting_one_file
@given(
    st.lists(st.datetimes(datetime(1991, 1, 1), datetime(2089, 1, 1)), min_size=1, max_size=8),  # noqa: DTZ001
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%m-%Y", "%y-%m-%d", "%d %B %Y"]),
    st.sampled_from(["%H:%M:%S", "%I:%M:%S %p"]),
)
def test_times_are_read_rightly_or_called_ambiguous(saved, times, date, clock):
    path = saved("t;x\n" + "".join(f"{time:{date} {clock}};1\n" for time in times))
    try:
        found = times_ms(read_table(path))
    except WattlensError as error:
        message = str(error)
        assert "--date-order" in message
        order = "".join(letter for letter in date.lower() if letter in "dmy")
        found = times_ms(read_table(path, TableOptions(date_order=order)))
    assert list(found) == [time.replace(microsecond=0, tzinfo=UTC).timestamp() * 1000 for time in times]


@rewriting_one_file
@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=5),
    st.integers(0, 4),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\N{NO-BREAK SPACE}", ","), ("'", ".")]),
)
def test_numbers_are_read_rightly_or_called_ambiguous(saved, whole, places, marks):
    values = [each / 10**places for each in whole]
    cells = [f"{value:,.{places}f}".translate({44: marks[0], 46: marks[1]}) for value in values]
    path = saved("meter;x\n" + "".join(f"m;{cell}\n" for cell in cells))
    try:
        found = read_table(path).numbers("x")
    except WattlensError as error:
        message = str(error)
        assert "--decimal" in message
        found = read_table(path, TableOptions(decimal=marks[1])).numbers("x")
    assert list(found) == values


@rewriting_one_file
@given(st.lists(st.text('ab,;"\n é', max_size=6).map("x{}x".format), min_size=1, max_size=30))
def test_quoted_text_survives_the_edges_of_blocks(saved, small_blocks, items):
    text = io.StringIO()
    csv.writer(text).writerows([("meter", "item"), *enumerate(items)])
    assert read_table(saved(text.getvalue()), expect=("meter", "item")).text("item") == items


@rewriting_one_file
@given(st.text('meter,;\t"\n\r 1.-/:\0é', max_size=40))
def test_junk_is_read_or_refused_without_a_crash(saved, text):
    try:
        table = read_table(saved(text))
        assert all(len(table.text(name)) == len(table.numbers(name)) == len(table) for name in table.names)
    except WattlensError as error:
        message = str(error)
        assert "table.csv" in message
