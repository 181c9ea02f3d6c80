"""Finds a CSV's header among its first lines."""

import csv
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from wattlens.tables.names import UNITS, squash, stem

_DELIMITERS = ";\t|,"


class Header(NamedTuple):
    delimiter: str
    line: str
    lines: int  # before the data
    names: list[str]


def find_header(head: list[str], known: Collection[str]) -> Header:
    """The header is the line with the most `known` stems. Failing that, the first as full as the last."""

    def score(place: tuple[int, str]) -> tuple[int, int, bool]:
        at, mark = place
        cells = _split(head[at], mark)
        # A word that the lines around it repeat is a value, as in a column of units.
        around = [_split(line, mark) for line in head[at - 1 : at] + head[at + 1 : at + 2]]
        ends = {*cells[:20], *cells[-20:]}
        has_number = any(cell[:1].isdigit() for cell in ends)
        names = ends.difference(*around) if has_number else ends
        return len(set(map(stem, names)).intersection(known)), _filled(cells), not has_number

    places = [(at, mark) for at, line in enumerate(head) for mark in _delimiters(line)]
    at, delimiter = best = max(places, key=score)
    if not score(best)[0]:
        last = next(line for line in reversed(head) if line.strip())
        delimiter = _delimiters(last)[0]
        at = _first_full(head, delimiter, _filled(_split(last, delimiter)))
    names = _split(head[at], delimiter) or [""]
    below = _split(head[at + 1], delimiter) if at + 1 < len(head) else []
    if _are_units(below):
        for column, unit in enumerate(below[: len(names)]):
            if squash(unit) in (*UNITS, "utc"):
                names[column] += f" ({squash(unit)})"
        return Header(delimiter, head[at], at + 2, names)
    # Rows may end in a separator that the header lacks.
    spare = 0 if any(below[len(names) :]) else len(below) - len(names)
    return Header(delimiter, head[at], at + 1, names + [""] * spare)


def _are_units(cells: list[str]) -> bool:
    """Whether a row gives the columns' units, or only dashes to say that they have none."""
    has_unit = any(squash(cell) in UNITS for cell in cells)
    only_dashes = len(cells) > 1 and "-" in cells and not any(map(squash, cells))
    return only_dashes or (has_unit and not any(map(str.isdigit, "".join(cells))))


def _first_full(head: list[str], delimiter: str, width: int) -> int:
    """The first line with `width` cells, of which the first may be blank."""
    for at, line in enumerate(head):
        cells = _split(line, delimiter)
        if len(cells) >= width and _filled(cells[1:] if width > 1 else cells) >= max(width - 1, 1):
            return at
    return 0


def _delimiters(line: str) -> list[str]:
    # Under a header of one column, a comma is a decimal mark.
    return [mark for mark in _DELIMITERS if mark in line] or [";"]


def _split(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return list(map(str.strip, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
    return []


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))
