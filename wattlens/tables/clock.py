"""Local times to UTC, across changes of the clock."""

import re
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Bools, Ints
from wattlens.errors import WattlensError
from wattlens.local_time import DAY_MS
from wattlens.tables.cells import refuse
from wattlens.tables.names import words
from wattlens.tables.options import TableOptions, is_zone, offset_ms
from wattlens.tables.times import Stamps

_ZONE_IN_HEADER = re.compile(r"(?<![a-z])(?:utc|gmt)(?: ?[+-][\d:]+|(?![a-z]))|[a-z]+(?:/[a-z_-]+)+", re.I)
_NOT_UTC = {"local", "bst", "cet", "cest", "eet", "est", "edt", "cst", "mst", "pst", "pdt", "ist", "aest"}


def instants_ms(shown_ms: Ints, zone: str) -> tuple[Ints, Ints]:
    """The first and last instants at which a clock showed these times. For a skipped time, last < first."""
    coded = pa.array(shown_ms, pa.timestamp("ms")).dictionary_encode()
    first, last = (
        pc.assume_timezone(coded.dictionary, zone, ambiguous=repeated, nonexistent=skipped)
        .cast(pa.int64())
        .to_numpy()[coded.indices.to_numpy()]
        for repeated, skipped in (("earliest", "latest"), ("latest", "earliest"))
    )
    return first, last


def show(time_ms: int) -> str:
    """A time, for a message."""
    return str(np.datetime64(int(time_ms), "ms").astype("datetime64[s]")).replace("T", " ")


class _Repeated(NamedTuple):
    """The rows of one block that lie in an hour which the clock went through twice."""

    times_ms: Ints
    rows: Ints
    later_ms: Ints
    series: Ints


class Clock:
    """Turns a file's times into UTC, block by block.

    Only the order of rows tells the two passes of a repeated hour apart. So on leaving its `with`
    block, the clock corrects in place the arrays that it has returned.
    """

    def __init__(self, path: Path, options: TableOptions, header: str = "") -> None:
        """The `header` over the times may name their zone, as `Time (UTC+1)` does."""
        named = (
            zone for zone in _ZONE_IN_HEADER.findall(header) if offset_ms(zone) is not None or is_zone(zone)
        )
        self._path, self._header = path, header
        self._zone = options.times_in or next(named, options.timezone)
        self._repeated: list[_Repeated] = []
        self._trend = 0
        self._any_fixed = self._any_local = False

    @property
    def assumed_utc(self) -> bool:
        """Whether some times had no offset, and no zone was given."""
        return self._any_local and self._zone is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            return
        if self.assumed_utc and self._any_fixed:
            raise WattlensError(
                f"{self._path}: some times have an offset and some have none: "
                "pass the --timezone of those without"
            )
        if self.assumed_utc and _NOT_UTC.intersection(words(self._header)):
            raise WattlensError(f"{self._path}: {self._header!r} holds local times: pass their --timezone")
        if self._repeated:
            self._settle_repeated_hours()

    def to_utc(self, stamps: Stamps, series: Ints | None = None) -> Ints:
        """`series` numbers each row's meter, where a file has several."""
        self._any_fixed |= bool(stamps.fixed.any())
        self._any_local |= not stamps.fixed.all()
        if self._zone is None or stamps.fixed.all():
            return stamps.ms
        if (ahead_ms := offset_ms(self._zone)) is not None:
            return np.where(stamps.fixed, stamps.ms, stamps.ms - ahead_ms)
        first, last = (np.where(stamps.fixed, stamps.ms, ms) for ms in instants_ms(stamps.ms, self._zone))
        # A few zones skip midnight, and a bare date must still be read there.
        refuse(
            (last < first) & (stamps.ms % DAY_MS != 0),
            f"is a time that clocks in {self._zone} skipped. If the file's clock does not change in summer, "
            "pass its offset, such as --times-in UTC or --times-in UTC+1",
        )
        self._trend += int(np.sign(np.diff(first)).sum())
        if len(rows := np.flatnonzero(last > first)):
            owners = np.zeros_like(rows) if series is None else series[rows]
            self._repeated.append(_Repeated(first, rows, last[rows], owners))
        return first

    def may_correct(self, times_ms: Ints) -> bool:
        """Whether the array that was just returned is not yet final."""
        return bool(self._repeated) and self._repeated[-1].times_ms is times_ms

    def _settle_repeated_hours(self) -> None:
        """The second pass starts where a meter's times step back; if they never do, it is the repeats."""
        earlier = np.concatenate([part.times_ms[part.rows] for part in self._repeated])
        later = np.concatenate([part.later_ms for part in self._repeated])
        series = np.concatenate([part.series for part in self._repeated])
        nights = np.unique(earlier)
        nights = nights[np.diff(nights, prepend=0) > DAY_MS]
        keys = series.astype(np.int64) * len(nights) + np.searchsorted(nights, earlier, side="right")
        order = np.lexsort((np.arange(len(keys)) * (-1 if self._trend < 0 else 1), keys))
        starts = np.diff(keys[order], prepend=-1) != 0
        group, step_ms = starts.cumsum() - 1, np.where(starts, 1, np.diff(earlier[order], prepend=0))

        def count(where: Bools) -> Ints:
            counts: Ints = np.bincount(group[where], minlength=group[-1] + 1)[group]
            return counts

        back = step_ms < 0
        turn = back & ((count(back) == 1) | (-2 * step_ms >= (later - earlier)[order]))
        if (unclear := (count(back) > 0) & (count(turn) != 1)).any():
            night = show(earlier[order][unclear][0])[:10]
            raise WattlensError(
                f"{self._path}: clocks in {self._zone} went through an hour twice on {night}, and its rows "
                "are not in order of time. Keep them in the order recorded, or write the times with offsets"
            )
        turns = turn.cumsum()
        second = np.empty(len(order), bool)
        second[order] = np.where(count(turn) > 0, turns > turns[starts][group], step_ms == 0)
        ends = np.cumsum([len(part.rows) for part in self._repeated])
        for part, moved in zip(self._repeated, np.split(second, ends[:-1]), strict=True):
            part.times_ms[part.rows[moved]] = part.later_ms[moved]
