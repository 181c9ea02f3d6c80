"""The SQLite store in the state folder: the results' home, or with InfluxDB their waiting room."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from wattlens.arrays import Doubles
from wattlens.local_time import to_local_s_by_zone
from wattlens.results import END_MS, INTERVAL_S, SLOT_S, Intervals, Point, Rows
from wattlens.settings import Settings
from wattlens.stores._base import Results, StoreBusyError, StoreError, StoreFullError
from wattlens.stores._private import open_private
from wattlens.stores.blocks import BLOCK_MEASUREMENTS, Block, pack, unpack

FILE_NAME = "wattlens.db"
FORMAT_VERSION = 1
_BLOCKS_AT_ONCE = {"energy": 20_000, "power": 500}

# Ids only rise, so the outbox is a cursor. Indexes start with the time, not the meter: a round of
# intervals then appends to a few pages, where it would otherwise rewrite a page for every meter.
_SCHEMA = [
    "CREATE TABLE meters (key INTEGER PRIMARY KEY, meter TEXT NOT NULL UNIQUE, newest_s INTEGER NOT NULL)",
    "CREATE TABLE layouts (id INTEGER PRIMARY KEY, layout TEXT NOT NULL UNIQUE)",
    *(
        f"""CREATE TABLE {table} (id INTEGER PRIMARY KEY AUTOINCREMENT, start_s INTEGER NOT NULL,
            key INTEGER NOT NULL, layout_id INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (start_s, key))"""
        for table in BLOCK_MEASUREMENTS
    ),
    """CREATE TABLE points (id INTEGER PRIMARY KEY AUTOINCREMENT, measurement TEXT NOT NULL,
        time_ms INTEGER NOT NULL, meter TEXT NOT NULL, tags TEXT NOT NULL, fields TEXT NOT NULL,
        UNIQUE (measurement, time_ms, meter, tags))""",
    """CREATE TABLE refused (id INTEGER PRIMARY KEY AUTOINCREMENT, meter TEXT NOT NULL, line TEXT NOT NULL,
        reason TEXT NOT NULL)""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]


class LocalStore(Results):
    """One connection, for one thread at a time. Other threads and processes open their own."""

    def __init__(self, state_dir: Path) -> None:
        self.path = Path(state_dir) / FILE_NAME
        self._settings: Settings | None = None
        # Closing any descriptor of the file would drop the locks of this process's other connections.
        if not os.access(self.path, os.W_OK):
            os.close(open_private(self.path))
        with self.explaining_errors():
            self.connection = sqlite3.connect(self.path, 60, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self.connection.close()
                raise

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """The agent's store, which prices `energy`, and keeps `power` no finer than it is exported."""
        store = cls(settings.state_dir)
        store._settings = settings
        return store

    def _prepare(self) -> None:
        if self.value("PRAGMA user_version") == 0:
            self.connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self.connection.execute("PRAGMA journal_mode = WAL")
            with self.transaction():
                if self.value("PRAGMA user_version") == 0:  # another process may have been first
                    for statement in _SCHEMA:
                        self.connection.execute(statement)
        if (version := self.value("PRAGMA user_version")) != FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has format {version} and this wattlens reads format {FORMAT_VERSION}; "
                "install the release that wrote it, or a later one"
            )
        # Debian's default, secure_delete = ON, would write every freed page once more.
        for pragma in ("synchronous = FULL", "secure_delete = FAST", "journal_size_limit = 16000000"):
            self.connection.execute(f"PRAGMA {pragma}")

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when it ends. One inside another is part of the outer one."""
        if self.connection.in_transaction:
            yield self.connection
            return
        with self.explaining_errors(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield self.connection

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn faults of the disk or the file, but not of the SQL, into StoreError."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_FULL:
                    raise StoreFullError(f"the disk that holds {self.path} is full") from error
                case sqlite3.SQLITE_BUSY:
                    raise StoreBusyError(f"another program is writing to {self.path}") from error
                case sqlite3.SQLITE_IOERR if not shutil.disk_usage(self.path.parent).free:
                    raise StoreFullError(f"the disk that holds {self.path} is full") from error
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    raise StoreError(
                        f"{self.path} is damaged ({error}); restore it or move it away"
                    ) from error
                case sqlite3.SQLITE_OK | sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT:
                    raise
                case _:
                    raise StoreError(f"cannot use {self.path}: {error}") from error

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of a query's first row; None without a row."""
        rows = self.connection.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def add_intervals(self, intervals: Intervals) -> None:
        power_step_s: int | None = SLOT_S
        cost = None
        if settings := self._settings:
            power_step_s = settings.influxdb.exported_step_s if settings.influxdb else SLOT_S
            cost = None if settings.tariff.price_per_kwh is None else _cost(intervals, settings)
        packed = pack(intervals, power_step_s, cost)
        with self.transaction() as connection:
            connection.executemany(
                """INSERT INTO meters (meter, newest_s) VALUES (?, ?)
                ON CONFLICT (meter) DO UPDATE SET newest_s = max(newest_s, excluded.newest_s)""",
                zip(intervals.meters, intervals.start_s.tolist(), strict=True),
            )
            for table, blocks in packed.items():
                layouts = {(block[2],) for block in blocks}
                connection.executemany("INSERT OR IGNORE INTO layouts (layout) VALUES (?)", layouts)
                connection.executemany(
                    f"""INSERT OR REPLACE INTO {table} (key, start_s, layout_id, data)
                    VALUES ((SELECT key FROM meters WHERE meter = ?), ?,
                    (SELECT id FROM layouts WHERE layout = ?), ?)""",
                    blocks,
                )

    def write(self, points: Iterable[Point]) -> None:
        rows = []
        for point in points:
            if fields := point.stored_fields():
                tags = {name: str(text) for name, text in sorted(point.tags.items()) if text}
                meter = tags.pop("meter", "")
                rows.append((point.measurement, int(point.time_ms), meter, _json(tags), _json(fields)))
        if rows:
            with self.transaction() as connection:
                connection.executemany("INSERT OR REPLACE INTO points VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def read(
        self,
        measurement: str,
        start_ms: int = 0,
        end_ms: int = END_MS,
        *,
        meter: str | None = None,
        fields: Sequence[str] | None = None,
    ) -> Rows:
        span_ms = int(start_ms), int(end_ms)
        with self.explaining_errors():
            parts = [self._read_points(measurement, *span_ms, meter, fields)]
            if measurement in BLOCK_MEASUREMENTS:
                parts += self._read_blocks(measurement, *span_ms, meter, fields)
        return Rows.merge(parts)

    def _read_points(
        self, measurement: str, start_ms: int, end_ms: int, meter: str | None, fields: Sequence[str] | None
    ) -> Rows:
        times_ms, records = [], []
        for row in self.connection.execute(
            """SELECT measurement, time_ms, meter, tags, fields FROM points
            WHERE measurement = ? AND time_ms >= ? AND time_ms < ? AND meter = coalesce(?, meter)""",
            (measurement, start_ms, end_ms, meter),
        ):
            point = _to_point(*row)
            if wanted := {k: v for k, v in point.fields.items() if fields is None or k in fields}:
                times_ms.append(point.time_ms)
                records.append({**point.tags, **wanted})
        names = dict.fromkeys(name for record in records for name in record)
        return Rows.from_lists(times_ms, {name: [record.get(name) for record in records] for name in names})

    def _read_blocks(
        self, table: str, start_ms: int, end_ms: int, meter: str | None, fields: Sequence[str] | None
    ) -> Iterator[Rows]:
        found = self._select_blocks("meter, start_s, layout, data", table, start_ms, end_ms, meter)
        while blocks := found.fetchmany(_BLOCKS_AT_ONCE[table]):
            for rows in unpack(table, blocks):
                wanted = {k: v for k, v in rows.columns.items() if fields is None or k in ("meter", *fields)}
                inside = (rows.time_ms >= start_ms) & (rows.time_ms < end_ms)
                yield Rows(rows.time_ms, wanted).take(inside).without_blanks()

    def _select_blocks(
        self, columns: str, table: str, start_ms: int, end_ms: int, meter: str | None
    ) -> sqlite3.Cursor:
        # Hops from one start to the next, so that one meter costs the same among few or many.
        return self.connection.execute(
            f"""WITH RECURSIVE starts (at_s) AS (
                SELECT min(start_s) FROM {table} WHERE start_s > :after_s
                UNION ALL SELECT (SELECT min(start_s) FROM {table} WHERE start_s > at_s)
                FROM starts WHERE at_s < :end_s)
            SELECT {columns} FROM starts CROSS JOIN {table} AS blocks ON start_s = at_s
            CROSS JOIN meters USING (key) CROSS JOIN layouts ON layouts.id = layout_id WHERE at_s < :end_s
            {"" if meter is None else "AND blocks.key = (SELECT key FROM meters WHERE meter = :meter)"}""",
            {"after_s": start_ms // 1000 - INTERVAL_S, "end_s": -(-end_ms // 1000), "meter": meter},
        )

    def span(
        self, measurement: str, meter: str | None = None, end_ms: int = END_MS
    ) -> tuple[int, int] | None:
        query = """SELECT time_ms FROM points WHERE measurement = ? AND meter = coalesce(?, meter)
            AND time_ms < ? ORDER BY time_ms {} LIMIT 1"""
        with self.explaining_errors():
            ends_ms = [
                self.value(query.format(order), measurement, meter, end_ms) for order in ("ASC", "DESC")
            ]
            for start_s in self._outer_starts_s(measurement, meter, end_ms):
                span_ms = start_s * 1000, min((start_s + INTERVAL_S) * 1000, end_ms)
                for rows in self._read_blocks(measurement, *span_ms, meter, ["coverage", "mains_w"]):
                    ends_ms += rows.time_ms.tolist()
        known_ms = [time_ms for time_ms in ends_ms if time_ms is not None]
        return (min(known_ms), max(known_ms)) if known_ms else None

    def _outer_starts_s(self, table: str, meter: str | None, end_ms: int) -> set[int]:
        if table not in BLOCK_MEASUREMENTS:
            return set()
        if meter is None:
            query = f"SELECT {{}}(start_s) FROM {table} WHERE start_s < ?"
            return {self.value(query.format(end), end_ms / 1000) for end in ("min", "max")} - {None}
        (ends_s,) = self._select_blocks("min(at_s), max(at_s)", table, 0, end_ms, meter).fetchall()
        return set(ends_s) - {None}

    def blocks_after(self, table: str, after_id: int, limit: int) -> tuple[int, list[Block]]:
        """The next blocks in the order of their writing, and the id of the last."""
        rows = self.connection.execute(
            f"""SELECT blocks.id, meter, start_s, layout, data FROM {table} AS blocks
            CROSS JOIN meters USING (key) CROSS JOIN layouts ON layouts.id = layout_id
            WHERE blocks.id > ? ORDER BY blocks.id LIMIT ?""",
            (after_id, limit),
        ).fetchall()
        return rows[-1][0] if rows else after_id, [row[1:] for row in rows]

    def points_after(self, after_id: int, limit: int) -> tuple[int, list[Point]]:
        """The next points in the order of their writing, and the id of the last."""
        query = "SELECT * FROM points WHERE id > ? ORDER BY id LIMIT ?"
        rows = self.connection.execute(query, (after_id, limit)).fetchall()
        return rows[-1][0] if rows else after_id, [_to_point(*row[1:]) for row in rows]

    def forget(self, meter: str) -> int:
        """Delete the meter's rows from every table that has a `meter` column, and count them."""
        with self.transaction() as connection:
            before = connection.total_changes
            for table in BLOCK_MEASUREMENTS:
                ids = self._select_blocks("blocks.id", table, 0, END_MS, meter).fetchall()
                connection.executemany(f"DELETE FROM {table} WHERE id = ?", ids)
            for (table,) in connection.execute(
                """SELECT tables.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
                WHERE tables.type = 'table' AND columns.name = 'meter'"""
            ).fetchall():
                connection.execute(f'DELETE FROM "{table}" WHERE meter = ?', (meter,))
            return connection.total_changes - before

    def scrub(self) -> None:
        """Rewrite the file, so that no deleted row lingers in a free page or in the log."""
        with self.explaining_errors():
            self.connection.execute("VACUUM")
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StoreError(f"another program is reading {self.path}")


def _cost(intervals: Intervals, settings: Settings) -> Doubles:
    """What the import costs by the home's own clock, less what the export earns."""
    zones = list(map(settings.zone_of, intervals.meters))
    prices = settings.tariff.prices_by_clock(to_local_s_by_zone(intervals.start_s, zones))
    earned = np.nan_to_num(intervals.export_kwh) * settings.tariff.export_price_per_kwh
    cost: Doubles = intervals.mains_kwh * prices - earned
    return cost


def _json(table: dict[str, Any]) -> str:
    return msgspec.json.encode(table).decode()


def _to_point(measurement: str, time_ms: int, meter: str, tags: str, fields: str) -> Point:
    all_tags = ({"meter": meter} if meter else {}) | msgspec.json.decode(tags)
    return Point(measurement, time_ms, all_tags, msgspec.json.decode(fields))
