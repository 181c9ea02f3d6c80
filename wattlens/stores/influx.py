"""Results in InfluxDB."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product
from typing import Any

from wattlens.local_time import DAY_MS
from wattlens.results import END_MS, METER_MEASUREMENTS, Intervals, Point, Rows
from wattlens.settings.influxdb import InfluxSettings
from wattlens.stores._base import Results
from wattlens.stores.blocks import pack
from wattlens.stores.influx_http import InfluxError, InfluxHttp
from wattlens.stores.lines import encode_blocks, encode_points

MAX_LINES = 15_000  # about 2 MB; InfluxDB 3 takes up to a second a request, so they should be large
_ROWS_AT_ONCE = 50_000
_DENSE = ("energy", "power", "power_live")


class InfluxStore(Results):
    def __init__(self, settings: InfluxSettings) -> None:
        self.settings = settings
        self.http = InfluxHttp(settings)
        self.databases = list(dict.fromkeys(map(settings.database_of, ("energy", "power"))))

    def close(self) -> None:
        self.http.close()

    def verify(self) -> str:
        """Describe the server, or raise an error that says what to mend. Writes no point."""
        version = self.http.ping()
        for database in self.databases:
            try:
                self.send(database, [])
            except InfluxError as error:
                if error.status != 400:  # how 2.x meets an empty write, after it has checked the rights
                    raise
            list(self.http.select(database, f'SELECT * FROM "agent" WHERE {_where(0, 1, None)}'))
        name = f"InfluxDB {version}".strip()
        return f"{name} at {self.http.url}, database {' and '.join(self.databases)}"

    def create_database(self, database: str) -> None:
        """Where the server allows it; its data never expire. One that exists is left as it is."""
        try:
            self.http.execute(database, f"CREATE DATABASE {_identifier(database)}")
        except InfluxError as error:
            if not error.status:
                raise

    def send(self, database: str, lines: list[str]) -> None:
        """Write one batch, creating the database if that is what is missing."""
        try:
            self.http.write(database, lines)
        except InfluxError as error:
            if error.status != 404:
                raise
            self.create_database(database)
            self.http.write(database, lines)

    def write(self, points: Iterable[Point]) -> None:
        # A request of its own for each run of a measurement: `refresh` then lands only after the rest has.
        for measurement, run in groupby(points, lambda point: point.measurement):
            self._send_all(measurement, encode_points(run))

    def add_intervals(self, intervals: Intervals) -> None:
        for measurement, blocks in pack(intervals, self.settings.exported_step_s).items():
            self._send_all(measurement, encode_blocks(measurement, blocks))

    def _send_all(self, measurement: str, lines: list[str]) -> None:
        for first in range(0, len(lines), MAX_LINES):
            self.send(self.settings.database_of(measurement), lines[first : first + MAX_LINES])

    def read(
        self,
        measurement: str,
        start_ms: int = 0,
        end_ms: int = END_MS,
        *,
        meter: str | None = None,
        fields: Sequence[str] | None = None,
    ) -> Rows:
        start_ms, end_ms = int(start_ms), int(end_ms)
        step_ms = max(end_ms - start_ms, 1)
        if measurement in _DENSE and meter is None and step_ms > 2 * DAY_MS:
            first_ms, last_ms = self.span(measurement) or (0, -1)
            start_ms, end_ms, step_ms = max(start_ms, first_ms), min(end_ms, last_ms + 1), DAY_MS
        columns = "*" if fields is None else ", ".join(map(_identifier, fields))
        database = self.settings.database_of(measurement)
        spans_ms = [(at_ms, min(at_ms + step_ms, end_ms)) for at_ms in range(start_ms, end_ms, step_ms)]
        return Rows.merge(
            rows
            for span_ms in spans_ms
            for rows in self._select(database, measurement, columns, span_ms, meter)
        )

    def span(
        self, measurement: str, meter: str | None = None, end_ms: int = END_MS
    ) -> tuple[int, int] | None:
        database, ends_ms = self.settings.database_of(measurement), []
        for order in ("ASC", "DESC"):
            found = next(self._select(database, measurement, "*", (0, end_ms), meter, order), None)
            if found is None:
                return None
            ends_ms.append(int(found.time_ms[0]))
        return ends_ms[0], ends_ms[1]

    def _select(
        self,
        database: str,
        measurement: str,
        columns: str,
        span_ms: tuple[int, int],
        meter: str | None,
        order: str = "",
    ) -> Iterator[Rows]:
        """With an order, each span that is asked gives only its first row in that order."""
        start_ms, end_ms = span_ms
        ending = f"ORDER BY time {order} LIMIT 1" if order else "GROUP BY *"
        query = f"SELECT {columns} FROM {_identifier(measurement)} WHERE {_where(start_ms, end_ms, meter)}"
        try:
            parts = list(_to_rows(self.http.select(database, f"{query} {ending}")))
        except InfluxError as error:
            # InfluxDB 3 Core refuses a query that would open too many files: about three days' worth.
            if "file limit" not in error.reason.lower() or end_ms - start_ms < 600_000:
                raise
        else:
            yield from parts
            return
        middle_ms = (start_ms + end_ms) // 2
        halves = [(start_ms, middle_ms), (middle_ms, end_ms)]
        for half in reversed(halves) if order == "DESC" else halves:
            yield from self._select(database, measurement, columns, half, meter, order)

    def measurements_of(self, meter: str) -> list[str]:
        """The measurements that hold a point of the meter, in either database."""
        held = set()
        for database, name in product(self.databases, METER_MEASUREMENTS):
            try:
                if next(self._select(database, name, "*", (0, END_MS), meter, "ASC"), None):
                    held.add(name)
            except InfluxError as error:
                if "database not found" not in error.reason:
                    raise
        return sorted(held)

    def forget(self, meter: str) -> list[str]:
        """Ask for the meter's points to be deleted, and give the server's reasons for any refusal."""
        reasons = set()
        # Detail may lie in either database, if detail_database was set later.
        for database, name in product(self.databases, METER_MEASUREMENTS):
            try:
                self.http.execute(database, f"DELETE FROM {_identifier(name)} WHERE {_is(meter)}")
            except InfluxError as error:
                reasons.add(error.reason or str(error))
        return sorted(reasons)[:3]


def _to_rows(all_series: Iterable[dict[str, Any]]) -> Iterator[Rows]:
    """Gather the many short series of a fleet into a few long parts."""
    for (columns, tags), run in groupby(all_series, lambda s: (s["columns"], list(s.get("tags", ())))):
        names, records = [*columns[1:], *tags], []
        for series in run:
            texts = [sys.intern(text) if text else None for text in series.get("tags", {}).values()]
            records += [row + texts for row in series.get("values", ())]
            if len(records) >= _ROWS_AT_ONCE:
                yield _from_records(names, records)
                records = []
        if records:
            yield _from_records(names, records)


def _from_records(names: list[str], records: list[list[Any]]) -> Rows:
    time_ms, *columns = zip(*records, strict=True)
    return Rows.from_lists(time_ms, dict(zip(names, columns, strict=True)))


def _where(start_ms: int, end_ms: int, meter: str | None) -> str:
    # Plain integers are nanoseconds to every generation.
    span = f"time >= {start_ms * 1_000_000} AND time < {end_ms * 1_000_000}"
    return span if meter is None else f"{span} AND {_is(meter)}"


def _is(meter: str) -> str:
    return '"meter" = ' + _quote(meter, "'")


def _identifier(name: str) -> str:
    return _quote(name, '"')


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\n", "\\n") + mark
