"""What both stores offer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self

from wattlens.errors import WattlensError
from wattlens.results import END_MS, MAX_AHEAD_MS, Intervals, Point, Rows


class StoreError(WattlensError):
    """A store could not be read or written."""


class StoreFullError(StoreError):
    """The disk is full. The transaction was rolled back, and may be tried again."""


class StoreBusyError(StoreError):
    """Another writer held the store for too long. Nothing was changed."""


class Results(ABC):
    """The measurements, wherever they are kept."""

    @abstractmethod
    def read(
        self,
        measurement: str,
        start_ms: int = 0,
        end_ms: int = END_MS,
        *,
        meter: str | None = None,
        fields: Sequence[str] | None = None,
    ) -> Rows:
        """The rows from `start_ms` up to, but not at, `end_ms`, in time order. Tags always come too."""

    @abstractmethod
    def span(
        self, measurement: str, meter: str | None = None, end_ms: int = END_MS
    ) -> tuple[int, int] | None:
        """The times of the first and the last row before `end_ms`; None if there is no row."""

    @abstractmethod
    def write(self, points: Iterable[Point]) -> None:
        """Store the points in order, or raise. The same measurement, tags and time give one point."""

    @abstractmethod
    def add_intervals(self, intervals: Intervals) -> None:
        """Store the `energy` and `power` of finished intervals."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def span_so_far(results: Results, measurement: str, meter: str | None = None) -> tuple[int, int] | None:
    """The span without rows from the future, which a gateway's clock that once ran ahead leaves behind.

    If there are no others, it is this machine's clock that is wrong.
    """
    until_ms = time.time_ns() // 1_000_000 + MAX_AHEAD_MS
    return results.span(measurement, meter, until_ms) or results.span(measurement, meter)


def last_refresh(results: Results, measurement: str, meter: str | None = None) -> Rows:
    """A measurement's rows from the last refresh that was written to its end."""
    span_ms = results.span("refresh")
    return results.read(measurement, span_ms[1], span_ms[1] + 1, meter=meter) if span_ms else Rows()
