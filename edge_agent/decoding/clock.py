"""A device's times as UTC: epoch numbers, zones, the hour that repeats, and clocks that are wrong."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from edge_agent.decoding.payload import to_number
from wattlens.local_time import HOUR_MS
from wattlens.results import EARLIEST_MS, MAX_AHEAD_MS

_FIRST_EPOCH_MS = 1e11  # as seconds this is the year 5138, and as milliseconds 1973
_LATEST_MS = 3_471_292_800_000  # the year 2080: the only bound while the gateway's own clock is unset
_LIVE_MS = 120_000
_NEXT_MS = 900_000
_QUARTER_HOUR_MS = 900_000
_DOUBT_MS = 60_000
_ISO_LENGTHS = range(len("20000101T0000"), 40)


def epoch_ms(number: float) -> int:
    """From epoch seconds or milliseconds."""
    return round(number * 1000 if 0 < number < _FIRST_EPOCH_MS else number)


class Clock:
    """What is known of one meter's clock."""

    __slots__ = ("on_factory_zone", "received_ms", "stepped_ms", "time_ms")

    def __init__(self, time_ms: int = 0, received_ms: int = 0) -> None:
        self.time_ms = time_ms  # the last usable time; 0 before the first
        self.received_ms = received_ms  # when that arrived
        self.stepped_ms = 0  # how far the gateway's clock has been seen to step back
        self.on_factory_zone: bool | None = None

    def read(
        self, value: object, zone: tzinfo | None, factory: tzinfo | None, received_ms: int
    ) -> int | None:
        """The time in epoch milliseconds, or None if it is unreadable or impossible.

        A time without an offset is in `zone`, unless only the device's `factory` zone makes sense of it.
        """
        time_ms = self._parse(value, zone, factory, received_ms)
        if time_ms is None:
            return None
        if time_ms < EARLIEST_MS:
            if not self.time_ms:
                self.received_ms = 0  # a clock that was never set: no dated backlog is to be feared
            return None
        if received_ms < self.received_ms - _LIVE_MS and self._follows(time_ms):
            self.stepped_ms = self.received_ms - received_ms + _LIVE_MS
        latest_ms = received_ms + MAX_AHEAD_MS + self.stepped_ms if received_ms >= EARLIEST_MS else _LATEST_MS
        if time_ms > latest_ms:
            return None
        self.time_ms, self.received_ms = time_ms, received_ms
        return time_ms

    def may_be_behind(self, received_ms: int) -> bool:
        """Whether this may be a backlog, where one reading dated now would make all the rest too late."""
        return self.received_ms - self.time_ms > _LIVE_MS and 0 <= received_ms - self.received_ms < _DOUBT_MS

    def _parse(
        self, value: object, zone: tzinfo | None, factory: tzinfo | None, received_ms: int
    ) -> int | None:
        if not (type(value) is str and len(value) in _ISO_LENGTHS and ("T" in value or ":" in value)):
            number = to_number(value)
            return None if number is None else epoch_ms(number)
        try:
            first_ms, second_ms, is_local = _meanings_ms(value, zone or UTC)
            if not is_local:
                return first_ms
            if zone is None:
                return _by_arrival(first_ms, received_ms)
            home_ms = self._first_or_second(first_ms, second_ms, received_ms)
            if not factory:
                return home_ms
            return self._home_or_factory(home_ms, _meanings_ms(value, factory)[0], received_ms)
        except (ValueError, OverflowError):
            return None

    def _first_or_second(self, first_ms: int, second_ms: int, received_ms: int) -> int:
        """In the hour that repeats, take the second unless it is in the future or the first follows on."""
        if second_ms <= first_ms or second_ms > received_ms + _LIVE_MS:
            return first_ms
        if first_ms != self.time_ms and self._follows(first_ms):
            return first_ms
        return second_ms if first_ms < self.time_ms or received_ms - second_ms <= _LIVE_MS else first_ms

    def _home_or_factory(self, home_ms: int, factory_ms: int, received_ms: int) -> int:
        """Keep to one zone while its times follow on, since a backlog can look like an offset."""
        first, self.on_factory_zone = self.on_factory_zone is None, bool(self.on_factory_zone)
        kept_ms, other_ms = (factory_ms, home_ms) if self.on_factory_zone else (home_ms, factory_ms)
        if kept_ms == other_ms or (self._follows(kept_ms) and kept_ms <= received_ms + _LIVE_MS):
            return kept_ms
        resumes = first and self._follows(other_ms) and abs(received_ms - kept_ms) > _LIVE_MS
        if resumes or abs(received_ms - other_ms) <= _LIVE_MS:
            self.on_factory_zone = not self.on_factory_zone
            return other_ms
        return kept_ms

    def _follows(self, time_ms: int) -> bool:
        return abs(time_ms - self.time_ms) <= _NEXT_MS


@lru_cache(maxsize=1024)  # a fleet's meters write the same seconds
def _meanings_ms(text: str, zone: tzinfo) -> tuple[int, int, bool]:
    """The two times that the text may mean where the clocks change, and whether it needed the zone."""
    time = datetime.fromisoformat(text)
    first = time if time.tzinfo else time.replace(tzinfo=zone)
    return round(first.timestamp() * 1000), round(first.replace(fold=1).timestamp() * 1000), not time.tzinfo


def _by_arrival(wall_ms: int, received_ms: int) -> int:
    """With no zone at all: the offset that makes the time match its arrival, or else UTC."""
    offset_ms = round((wall_ms - received_ms) / _QUARTER_HOUR_MS) * _QUARTER_HOUR_MS
    fits = abs(offset_ms) <= 14 * HOUR_MS and abs(wall_ms - offset_ms - received_ms) <= _LIVE_MS
    return wall_ms - offset_ms if fits else wall_ms
