"""InfluxDB's line protocol, with times in ms. Each point is exactly one line, whatever its texts hold."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from wattlens.results import Point, Value
from wattlens.stores.blocks import Block, unpack

_CONTROLS = dict.fromkeys([*range(32), 127], " ")
# The generations of InfluxDB read a backslash in a name differently, so none is sent.
_NAME = str.maketrans({chr(code): "\\ " for code in _CONTROLS} | {c: "\\" + c for c in " ,="} | {"\\": "/"})
_STRING = str.maketrans({chr(code): " " for code in _CONTROLS} | {'"': '\\"', "\\": "\\\\"})
_METER_TAG = re.compile(r"(?:\\.|[^ \\])*?(?<!\\),meter=((?:\\.|[^ ,\\])*)")


def encode_points(points: Iterable[Point]) -> list[str]:
    lines = []
    for point in points:
        if fields := ",".join([f"{_name(k)}={_value(v)}" for k, v in point.stored_fields().items()]):
            tags = "".join([f",{_name(k)}={_name(v)}" for k, v in sorted(point.tags.items()) if v])
            lines.append(f"{point.measurement}{tags} {fields} {point.time_ms}")
    return lines


def encode_blocks(measurement: str, blocks: Sequence[Block]) -> list[str]:
    """Works by column, and formats each distinct value once: most appliances are off most of the time."""
    lines: list[str] = []
    for rows in unpack(measurement, blocks):
        meters, codes = rows.codes("meter")
        pieces = [np.array([f"{measurement},meter={_name(meter)}" for meter in meters], object)[codes]]
        for name in list(rows.columns)[1:]:
            start = f"{',' if len(pieces) > 1 else ' '}{_name(name)}="
            values, codes = np.unique(rows.columns[name], return_inverse=True)
            texts = [f"{start}{value!r}" if value == value else "" for value in values.tolist()]
            pieces.append(np.array(texts, object)[codes])
        times_ms, codes = np.unique(rows.time_ms, return_inverse=True)
        pieces.append(np.array([f" {time_ms}" for time_ms in times_ms.tolist()], object)[codes])
        lines += map("".join, zip(*(piece.tolist() for piece in pieces), strict=True))
    return lines


def measurement_of(line: str) -> str:
    return line.partition(" ")[0].partition(",")[0]


def meter_of(line: str) -> str:
    """The `meter` tag of a line made here; empty if it has none."""
    found = _METER_TAG.match(line)
    return found[1].replace("\\", "") if found else ""


def _name(text: str) -> str:
    return text if text.isidentifier() else text.translate(_NAME)


def _value(value: Value) -> str:
    return f'"{value.translate(_STRING)}"' if isinstance(value, str) else repr(value)
