"""Points that are not worth a commit of their own, and so gather to spare the disk."""

from collections.abc import Iterable

from wattlens.results import Point
from wattlens.stores import LocalStore

_EVERY_S = 900


class Diary:
    """Holds the `agent` points, and each meter's newest live value. A meter's first is stored at once."""

    def __init__(self, store: LocalStore, now_s: float) -> None:
        self._store, self._stored_s = store, now_s
        self._health: list[Point] = []
        self._live: dict[str, Point] = {}
        self._shown: set[str] = set()
        self._has_newcomer = False

    def add_health(self, point: Point) -> None:
        self._health.append(point)

    def add_live(self, points: Iterable[Point]) -> None:
        for point in points:
            self._live[meter := point.tags["meter"]] = point
            self._has_newcomer |= meter not in self._shown

    def forget(self, meter: str) -> None:
        self._live.pop(meter, None)
        self._shown.discard(meter)

    def is_due(self, now_s: float) -> bool:
        return self._has_newcomer or now_s >= self._stored_s + _EVERY_S

    def store(self, now_s: float) -> None:
        self._store.write([*self._health, *self._live.values()])
        self._shown.update(self._live)
        self._health, self._live, self._has_newcomer, self._stored_s = [], {}, False, now_s
