"""Moves results from the local store to InfluxDB. A row is deleted only after InfluxDB has confirmed it."""

import logging
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from edge_agent.throttle import Throttle
from wattlens.results import Point
from wattlens.settings.influxdb import InfluxSettings
from wattlens.stores import LocalStore
from wattlens.stores.influx import MAX_LINES, InfluxStore
from wattlens.stores.influx_http import InfluxError
from wattlens.stores.lines import encode_blocks, encode_points, measurement_of, meter_of

_log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S, _LONGEST_RETRY_AFTER_S = 0.5, 30.0, 3600.0
# The tables in the order of sending, and how many of their rows go for 150 lines of a batch's size.
# The refused come in small batches, because they may be refused one by one again.
_ROWS_PER_150_LINES = {"energy": 100, "points": 50, "power": 1, "refused": 5}
_FEWEST_LINES = 2400
_LINE_FAULTS = (400, 413, 422)
_SIZE_FAULTS = (0, 408, 413, 504)  # a slow link or a strict proxy may take a smaller batch
_DROPPED = re.compile(r"dropped=(\d+)")
_EXPIRED = re.compile(r"(beyond|outside) retention policy")


@dataclass
class _Pause:
    length_s: float = 0
    until_s: float = 0


class Delivery:
    """Only `add_live` may be called from another thread."""

    def __init__(
        self, settings: InfluxSettings, store: LocalStore, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._settings, self._store, self._clock = settings, store, clock
        self.influx = InfluxStore(settings)
        self._cursors = dict.fromkeys(_ROWS_PER_150_LINES, 0)
        self._unsettled_rows = 0
        self._set_aside: list[tuple[str, str]] = []
        # What an earlier run set aside gets one more try: the cause may have been mended.
        self._last_refused_id = store.value("SELECT max(id) FROM refused") or 0
        self._arriving_live: deque[str] = deque(maxlen=MAX_LINES)
        self._live: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=MAX_LINES))
        self._seen: set[str] = set()
        self._pauses: defaultdict[str, _Pause] = defaultdict(_Pause)
        self._retry_after_s = 0.0
        self._most_lines = MAX_LINES
        self._throttle = Throttle()
        self.refused_lines = self.failed_requests = 0

    def add_live(self, points: Sequence[Point]) -> None:
        self._arriving_live.extend(encode_points(points))
        if self._settings.detail_database:
            # A dashboard lists meters from one database, and a new meter has no `energy` for half an hour.
            for point in points:
                if (meter := point.tags.get("meter")) and meter not in self._seen:
                    self._seen.add(meter)
                    seen = Point("seen", point.time_ms, point.tags, {"live": True})
                    self._arriving_live.extend(encode_points([seen]))

    def forget(self, meter: str) -> None:
        """Drop what memory holds of a meter."""
        self._take_arrivals()
        for name, lines in self._live.items():
            self._live[name] = deque((line for line in lines if meter_of(line) != meter), MAX_LINES)
        self._set_aside = [found for found in self._set_aside if meter_of(found[0]) != meter]
        self._seen.discard(meter)

    def _take_arrivals(self) -> None:
        while self._arriving_live:
            line = self._arriving_live.popleft()
            self._live[measurement_of(line)].append(line)

    def send_some(self) -> bool:
        """Send the live values, then one batch of what matters most. False if no batch went."""
        self._take_arrivals()
        for name, waiting in self._live.items():
            newest = list(islice(reversed(waiting), self._most_lines)) if self._may_send(name) else []
            if newest and self._send(name, newest) is not None:
                for _ in newest:
                    waiting.pop()
        for table in filter(self._may_send, _ROWS_PER_150_LINES):
            last_id, lines = self._next_batch(table)
            if last_id > self._cursors[table] and (refused := self._send(table, lines)) is not None:
                self._unsettled_rows += last_id - self._cursors[table]
                self._cursors[table] = last_id
                self._set_aside += refused
                self._most_lines = min(self._most_lines * 5 // 4, MAX_LINES)
                return True
        return False

    def hurry(self) -> None:
        """End the pauses that are our own choice. The server's Retry-After still holds."""
        for pause in self._pauses.values():
            pause.until_s = 0

    @property
    def should_settle(self) -> bool:
        return bool(self._set_aside) or self._unsettled_rows >= 5000

    def settle(self) -> None:
        """Delete what is confirmed. This can wait, to spare the disk: sending it again does no harm."""
        if not self._unsettled_rows:
            return
        with self._store.transaction() as connection:
            for table, cursor in self._cursors.items():
                connection.execute(f"DELETE FROM {table} WHERE id <= ?", (cursor,))
            rows = [(meter_of(line), line, reason) for line, reason in self._set_aside]
            connection.executemany("INSERT INTO refused (meter, line, reason) VALUES (?, ?, ?)", rows)
        self._unsettled_rows, self._set_aside = 0, []

    def waiting_rows(self) -> int:
        """From the ids, because counting a long queue is slow. A replaced row counts twice."""
        query = "SELECT (SELECT max(id) FROM {0}) - (SELECT min(id) FROM {0} WHERE id > ?) + 1"
        tables = ("energy", "points", "power")
        return sum(self._store.value(query.format(table), self._cursors[table]) or 0 for table in tables)

    def _next_batch(self, table: str) -> tuple[int, list[str]]:
        # A fleet needs large batches to keep up, and a single home needs small ones to stay small.
        meters = self._store.value("SELECT max(key) FROM meters") or 0
        batch_lines = min(_FEWEST_LINES + 150 * meters, self._most_lines)
        cursor, limit = self._cursors[table], batch_lines // 150 * _ROWS_PER_150_LINES[table]
        if table == "points":
            last_id, points = self._store.points_after(cursor, limit)
            return last_id, encode_points(points)
        if table == "refused":
            query = "SELECT id, line FROM refused WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
            rows = self._store.connection.execute(query, (cursor, self._last_refused_id, limit)).fetchall()
            return rows[-1][0] if rows else cursor, [line for _, line in rows]
        last_id, blocks = self._store.blocks_after(table, cursor, limit)
        return last_id, encode_blocks(table, blocks)

    def _may_send(self, name: str) -> bool:
        pause = self._pauses[self._settings.database_of(name)]
        return self._clock() >= max(pause.until_s, self._retry_after_s)

    def _send(self, name: str, lines: list[str]) -> list[tuple[str, str]] | None:
        """The refused lines with their reasons, or None if the batch must be sent again."""
        batches: dict[str, list[str]] = defaultdict(list)
        if name in ("points", "refused"):
            for line in lines:
                batches[self._settings.database_of(measurement_of(line))].append(line)
        elif lines:
            batches[self._settings.database_of(name)] = lines
        # Each database backs off by itself, so a missing bucket for detail does not hold up energy.
        pause = self._pauses[self._settings.database_of(name)]
        try:
            refused = [found for batch in batches.items() for found in self._sift(*batch, is_whole=True)]
        except InfluxError as error:
            self.failed_requests += 1
            pause.length_s = min(max(2 * pause.length_s, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
            pause.until_s = self._clock() + pause.length_s
            self._retry_after_s = self._clock() + min(error.retry_after_s, _LONGEST_RETRY_AFTER_S)
            self._throttle.warn("failure", "%s. Results wait on disk.", error)
            return None
        if pause.length_s:
            _log.info("InfluxDB takes writes again")
            pause.length_s = 0
        if refused:
            self.refused_lines += len(refused)
            self._throttle.warn(
                "refusal", "InfluxDB refused %d lines, now set aside: %s", len(refused), refused[0][1]
            )
        return refused

    def _sift(self, database: str, lines: list[str], is_whole: bool = False) -> list[tuple[str, str]]:
        """Halve a refused batch until each bad line is alone. 2.x and 3 store nothing of such a batch."""
        try:
            self.influx.send(database, lines)
        except InfluxError as error:
            if error.status in _SIZE_FAULTS and len(lines) > 150:
                self._most_lines = max(len(lines) // 2, 150)
            if error.status not in _LINE_FAULTS or (is_whole and self._refuses_everything(error.status)):
                raise
            found = _DROPPED.search(error.reason)
            dropped = int(found[1]) if found else 0
            if dropped and _EXPIRED.search(error.reason):  # the rest are stored, and these never can be
                self.refused_lines += dropped
                self._throttle.warn(
                    "expiry", "%d points were older than InfluxDB's %s keeps", dropped, database
                )
                return []
            if len(lines) in (1, dropped):
                return [(line, error.reason) for line in lines]
            half = len(lines) // 2
            return self._sift(database, lines[:half]) + self._sift(database, lines[half:])
        return []

    def _refuses_everything(self, status: int) -> bool:
        """As an HTTPS port does with plain HTTP. The lines are then not at fault."""
        try:
            self.influx.http.ping()
        except InfluxError as error:
            return error.status == status
        return False
