"""Dates and times as people write them, read as the clock showed them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Bools, Doubles, Ints
from wattlens.local_time import DAY_MS, DAY_S
from wattlens.tables.cells import Ambiguous, CellError, flags, is_text, matches, refuse, tidy

_FIRST_S, _LAST_S = 631_152_000, 4_102_444_800  # 1990 and 2100
_SERIAL_1970 = 25_569  # the day that spreadsheets count 1970-01-01 as

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = rf"{_WEEKDAY}(?P<a>\d{{1,4}}|{_MONTH})(?P<mark>[-/. ]) ?(?P<b>\d\d?|{_MONTH})[-/., ]+(?P<c>\d{{1,4}})"
_TIME = (
    r"(?:[t ,_]+(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<part>\d{1,3})\d*)?)?"
    r" ?(?P<half>[ap]m)?)? ?(?P<utc>z|utc|gmt)?(?: ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: (?:-|to) \d.*:\d\d)?$"  # the end of an interval
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:t?([0-2]\d)([0-5]\d)([0-5]\d)?)?(z|[+-]\d{4})?$"
_NOT_A_TIME = "is not a time from 1990 to 2100: write it like 2026-03-10 12:00:00, or as epoch seconds"


class Stamps(NamedTuple):
    """Milliseconds since 1970: in UTC where `fixed`, and elsewhere on a clock whose zone is not stated."""

    ms: Ints
    fixed: Bools


def parse_times(cells: pa.Array, order: str | None) -> Stamps:
    """Read cells as times. `order` is the file's date order, if known."""
    refuse(flags(cells.is_null()), "is empty, and every reading needs a time")
    if is_text(cells):
        cells = _without_ends(cells)
        stamps = _from_iso(cells) or _from_text(cells, order)
    elif pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        stamps = _from_typed(cells)
    elif pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        stamps = _from_text(cells.cast(pa.string()), order)
    else:
        raise CellError(0, _NOT_A_TIME)
    refuse((stamps.ms < _FIRST_S * 1000) | (stamps.ms > _LAST_S * 1000), _NOT_A_TIME)
    return stamps


def are_dates(cells: pa.Array) -> Bools:
    """Which cells are dates beyond doubt. A bare number is not."""
    if is_text(cells):
        return matches(tidy(cells), _DATE + _TIME)
    return np.full(len(cells), pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def date_order(blocks: Iterable[pa.Array]) -> str | None:
    """The order of the first date that can be read in one way only.

    Failing that, the order in which readings, several to a day, run on from one day to the next.
    """
    over_12, dates, several_a_day = r"(?:1[3-9]|2\d|3[01])", set[str](), False
    for cells in blocks:
        text = pc.replace_substring_regex(
            tidy(cells.cast(pa.string()).unique()), _WEEKDAY, "", max_replacements=1
        )
        short = pc.extract_regex(text, rf"^(?P<a>{over_12})/\d\d/(?P<c>\d\d)\b").drop_null()
        if len(short.field("a").unique()) == 1 < len(short.field("c").unique()):
            return "ymd"  # the year is the part that stays
        day_first = matches(text, rf"^{over_12}(/\d\d?/\d\d|[- ]\d\d?[- ]\d{{4}})")
        month_first = matches(text, rf"^\d\d?(/{over_12}/\d\d|[-. ]{over_12}[-. ]\d{{4}})")
        if len(telling := np.flatnonzero(day_first != month_first)):
            return "dmy" if day_first[telling[0]] else "mdy"
        found = pc.extract_regex(text, r"^(?P<date>\d\d?[-/]\d\d?[-/]\d{4})").flatten()[0].drop_null()
        dates.update(distinct := found.unique().to_pylist())
        several_a_day |= len(found) > 2 * len(distinct)
    for order in ("dmy", "mdy") if several_a_day and len(dates) > 1 else ():
        with suppress(CellError):
            if np.diff(np.sort(_from_calendar(pa.array(dates), order).ms)).max() == DAY_MS:
                return order
    return None


def _without_ends(cells: pa.Array) -> pa.Array:
    """`13:00-13:30` is an interval, not a time with an offset, if such cells all end within the hour."""
    parts = pc.extract_regex(cells[:100], r" (?P<a>\d\d?):(?P<b>\d\d)-(?P<c>\d\d?):(?P<d>\d\d)\s*$")
    hour, minute, end_hour, end_minute = (_whole(part.fill_null("")) for part in parts.flatten())
    minutes = ((end_hour - hour) * 60 + end_minute - minute) % 1440
    if not ((minutes > 0) & (minutes <= 60)).all():
        return cells
    return pc.replace_substring_regex(cells, r"-\d\d?:\d\d\s*$", "")


def _from_typed(cells: pa.Array) -> Stamps:
    zone = getattr(cells.type, "tz", None)
    ms = cells.cast(pa.timestamp("ms", zone), safe=False).cast(pa.int64()).to_numpy()
    return Stamps(ms, np.full(len(ms), zone is not None))


def _from_iso(cells: pa.Array) -> Stamps | None:
    for kind in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        # Arrow takes long over each cell that it refuses, so a sample goes first.
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)
            return _from_typed(cells.cast(kind))
    return None


def _from_text(cells: pa.Array, order: str | None) -> Stamps:
    coded = cells.dictionary_encode()
    codes, text = coded.indices.to_numpy(), tidy(coded.dictionary)
    compact = matches(text, _COMPACT)
    if compact.any():
        text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6\7")
        text = pc.replace_substring_regex(text, r" ::|:(z|[+-]|$)", r"\1")
    counted = matches(text, r"^\d+([.,]\d+)?(e\+?\d+)?$")
    ms, fixed = np.zeros(len(text), np.int64), np.zeros(len(text), bool)
    counts = pc.replace_substring(text.filter(counted), ",", ".").cast(pa.float64())
    ms[counted], fixed[counted] = _from_counts(counts.to_numpy())
    try:
        ms[~counted], fixed[~counted] = _from_calendar(text.filter(~counted), order)
    except CellError as error:
        error.index = int((codes == np.flatnonzero(~counted)[error.index]).argmax())
        raise
    return Stamps(ms[codes], fixed[codes])


def _from_counts(counts: Doubles) -> Stamps:
    """Epoch times in s, ms, us or ns, and spreadsheets' serial days: their ranges do not overlap."""
    serial = counts < 100_000
    per_s = np.select([counts > _LAST_S * scale for scale in (1e6, 1e3, 1)], [1e9, 1e6, 1e3], 1)
    seconds = np.where(serial, np.round((counts.clip(max=1e6) - _SERIAL_1970) * DAY_S), counts / per_s)
    return Stamps(np.round(seconds.clip(0, _LAST_S + 1) * 1000).astype(np.int64), ~serial)


def _from_calendar(text: pa.Array, order: str | None) -> Stamps:
    parts = pc.extract_regex(text, _DATE + _TIME)
    refuse(flags(parts.is_null()), _NOT_A_TIME)
    hour, minute, second = (_whole(parts.field(name)) for name in ("hour", "minute", "second"))
    half = parts.field("half")
    hour = np.where(_filled(half), hour % 12 + 12 * flags(pc.equal(half, "pm")), hour)
    clock_s = hour * 3600 + minute * 60 + second
    refuse((clock_s > DAY_S) | (minute > 59) | (second > 60), _NOT_A_TIME)
    offset_s = _whole(parts.field("hours")) * 3600 + _whole(parts.field("minutes")) * 60
    offset_s[flags(pc.equal(parts.field("sign"), "-"))] *= -1
    part_ms = _whole(pc.ascii_rpad(parts.field("part"), 3, "0"))
    ms = _days(parts, order) * DAY_MS + (clock_s - offset_s) * 1000 + part_ms
    return Stamps(ms, _filled(parts.field("utc")) | _filled(parts.field("sign")))


def _days(parts: pa.StructArray, order: str | None) -> Ints:
    """Days since 1970, from a date's three parts."""
    (a, a_named), (b, b_named) = (_number_or_month(parts.field(name)) for name in "ab")
    c = _whole(parts.field("c"))
    dotted, dashed = (flags(pc.equal(parts.field("mark"), mark)) for mark in ".-")
    open_order = (a < 100) & ~a_named & ~b_named
    if order is None:
        doubtful = open_order & ((~dotted & (a != b)) | (dashed & (c < 100)) | (b > 12))
        refuse(doubtful, "may have its day or its month first: pass --date-order dmy or mdy", Ambiguous)
    year_first = (a >= 100) | (~a_named & (c < 100) & (order == "ymd"))
    month_first = a_named | (open_order & (order == "mdy"))
    year, month = np.where(year_first, a, c), np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    year = np.where(year < 100, 1990 + (year + 10) % 100, year)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in (months, months + 1))
    bad = (month < 1) | (month > 12) | (day < 1) | (first + day > following)
    refuse(bad, "is not a date" + (f" in the order {order}, which --date-order sets" if order else ""))
    days: Ints = first + day - 1
    return days


def _number_or_month(part: pa.Array) -> tuple[Ints, Bools]:
    named = flags(pc.ascii_is_alpha(part))
    if not named.any():
        return _whole(part), named
    month = pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), pa.array(_MONTHS)).fill_null(-1).to_numpy() + 1
    return month + _whole(pc.if_else(named, "", part)), named


def _whole(digits: pa.Array) -> Ints:
    number: Ints = pc.ascii_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()
    return number


def _filled(part: pa.Array) -> Bools:
    return flags(pc.not_equal(part, ""))
