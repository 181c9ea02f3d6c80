"""The shapes in which results pass from the programs that make them to the stores."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattlens.arrays import Doubles, Floats, Ints
from wattlens.grid import INTERVAL_MS, SLOT_MS

INTERVAL_S = INTERVAL_MS // 1000
SLOT_S = SLOT_MS // 1000
EARLIEST_MS = 946_684_800_000  # the year 2000
MAX_AHEAD_MS = 3_600_000  # of its arrival, for a reading's time to be valid
END_MS = 4_102_444_800_000  # the year 2100

METER_MEASUREMENTS = (
    *("power", "power_live", "energy", "cycle", "theft", "feeder"),
    *("feedback", "segment", "recommendation", "offer_member", "seen"),
)
"""Those with a `meter` tag."""
REFRESH_MEASUREMENTS = ("segment", "segment_profile", "recommendation", "offer", "offer_member")
"""Those that each refresh writes anew, all at the time of its `refresh` point."""
NOT_APPLIANCES = frozenset({"mains", "export", "other"})
"""Names whose `_w` and `_kwh` fields are the home's own."""

Value = float | bool | str


@dataclass(frozen=True, slots=True)
class Point:
    """One row of a measurement."""

    measurement: str
    time_ms: int
    tags: Mapping[str, str]
    fields: Mapping[str, Value]

    def stored_fields(self) -> dict[str, Value]:
        """Every number as a float, so that a field never changes type; NaN and infinity left out."""
        stored: dict[str, Value] = {}
        for name, value in self.fields.items():
            if isinstance(value, str):
                stored[name] = str(value)
            elif isinstance(value, bool | np.bool_):
                stored[name] = bool(value)
            elif math.isfinite(value):
                stored[name] = float(value)
        return stored


@dataclass(frozen=True, slots=True)
class Intervals:
    """Final results for N meter-intervals of 15 minutes (150 slots), each meter's in time order.

    They give the `power` and `energy` measurements. NaN is unknown, or for an appliance, not reported.
    """

    meters: Sequence[str]
    start_s: Ints  # [N], multiples of 900
    appliances: tuple[str, ...]
    mains_w: Floats  # [N, 150], import positive
    appliance_w: Floats  # [N, appliances, 150]
    period_s: Floats  # [N], the meter's usual time between readings
    mains_kwh: Doubles  # [N], imported; a counter may have bridged a gap
    export_kwh: Doubles  # [N]
    coverage: Doubles  # [N], the share of the interval that mains_kwh accounts for

    def appliance_kwh(self) -> Doubles:
        """[N, appliances]; NaN for an appliance that is not reported in any of the interval's slots."""
        watt_hours = np.nansum(self.appliance_w, axis=2, dtype=np.float64) * SLOT_S / 3600
        return np.where(np.isnan(self.appliance_w).all(axis=2), np.nan, watt_hours / 1000)


@dataclass(frozen=True, slots=True)
class Rows:
    """Rows of one measurement, by column. Numbers are float64 with NaN, all else objects with None."""

    time_ms: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def from_lists(cls, time_ms: Sequence[int], columns: Mapping[str, Sequence[Value | None]]) -> "Rows":
        arrays = {}
        for name, values in columns.items():
            if kinds := set(map(type, values)) - {type(None)}:
                arrays[name] = np.array(values, np.float64 if kinds <= {int, float} else object)
        return cls(np.array(time_ms, np.int64), arrays)

    @classmethod
    def merge(cls, parts: Iterable["Rows"]) -> "Rows":
        """All the parts' rows, in time order."""
        parts = [part for part in parts if len(part)]
        if not parts:
            return cls()
        examples = {name: column for part in parts for name, column in part.columns.items()}
        columns = {}
        for name, example in examples.items():
            absent = None if example.dtype == object else np.nan
            columns[name] = np.concatenate(
                [part.columns[name] if name in part.columns else np.full(len(part), absent) for part in parts]
            )
        time_ms = np.concatenate([part.time_ms for part in parts])
        merged = cls(time_ms, columns)
        return merged.take(np.argsort(time_ms, kind="stable")) if (np.diff(time_ms) < 0).any() else merged

    def __len__(self) -> int:
        return len(self.time_ms)

    def take(self, which: NDArray[Any]) -> "Rows":
        """The rows that a mask or an index array picks."""
        return Rows(self.time_ms[which], {name: column[which] for name, column in self.columns.items()})

    def without_blanks(self) -> "Rows":
        """Leave out the number columns, and then the rows, that hold no number."""
        known = {name: ~np.isnan(column) for name, column in self.columns.items() if column.dtype != object}
        columns = {name: column for name, column in self.columns.items() if np.any(known.get(name, True))}
        return Rows(self.time_ms, columns).take(np.any([np.zeros(len(self), bool), *known.values()], axis=0))

    def numbers(self, name: str) -> Doubles:
        """NaN where absent; true and false are 1 and 0."""
        if name not in self.columns:
            return np.full(len(self), np.nan)
        return np.asarray(self.columns[name], np.float64)

    def texts(self, name: str) -> NDArray[Any]:
        """Strings, empty where absent."""
        column = self.columns.get(name, np.full(len(self), None))
        return np.where(column.astype(bool), column, "")

    def codes(self, name: str) -> tuple[list[str], Ints]:
        """A text column's distinct values, sorted, and each row's index among them."""
        texts = self.texts(name).tolist()
        index = {text: code for code, text in enumerate(sorted(set(texts)))}
        return list(index), np.fromiter(map(index.__getitem__, texts), np.int64, len(texts))

    def records(self) -> list[dict[str, Any]]:
        """A dict for each row, with `time_ms` and the tags and fields that the row has."""
        names = ["time_ms", *self.columns]
        lists = [self.time_ms.tolist(), *(column.tolist() for column in self.columns.values())]
        return [
            {
                name: value
                for name, value in zip(names, row, strict=True)
                if value is not None and value == value
            }
            for row in zip(*lists, strict=True)
        ]
