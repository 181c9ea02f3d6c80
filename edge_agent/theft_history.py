"""The tables in which theft scoring keeps each meter's days, and its inspections."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from onnx_models.theft.days import HOURS, Days, day_total_kwh, hour_mean_kw
from onnx_models.theft.steps import BINS, count_steps
from wattlens.stores import LocalStore

_BASELINE_REACH_DAYS = 70
_FLAG_MEMORY_DAYS = 90

# The open day is rewritten with every interval, so it has a small table of its own, in order of arrival.
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS theft_open (meter TEXT NOT NULL UNIQUE, state BLOB NOT NULL)",
    """CREATE TABLE IF NOT EXISTS theft_days (meter TEXT NOT NULL, day INTEGER NOT NULL, energy BLOB NOT NULL,
        steps BLOB, flagged_since INTEGER, PRIMARY KEY (meter, day)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS theft_inspections (meter TEXT NOT NULL, day INTEGER NOT NULL,
        result TEXT NOT NULL, PRIMARY KEY (meter, day)) WITHOUT ROWID""",
)


class OpenDay(msgspec.Struct, array_like=True):
    """Sums for each hour and then for the whole day. They are integers, so batching cannot change them."""

    day: int
    next_s: int
    energy_mwh: list[int] = msgspec.field(default_factory=lambda: [0] * (HOURS + 1))
    known_s: list[int] = msgspec.field(default_factory=lambda: [0] * (HOURS + 1))
    step_bins: bytes = b""


@dataclass(frozen=True, slots=True)
class Inspection:
    """What was found at a meter. The baseline starts again on the next day."""

    meter: str
    day: int
    result: str


_DECODER = msgspec.msgpack.Decoder(OpenDay)


class TheftHistory:
    """Days are numbered from 1970 in the meter's zone."""

    def __init__(self, store: LocalStore) -> None:
        self._connection = store.connection
        with store.transaction():
            for statement in _SCHEMA:
                self._connection.execute(statement)

    def open_days(self, meters: Iterable[str]) -> dict[str, OpenDay]:
        rows = self._connection.execute(
            "SELECT meter, state FROM theft_open WHERE meter IN (SELECT value FROM json_each(?))",
            (_json(meters),),
        )
        return {meter: _DECODER.decode(state) for meter, state in rows}

    def keep_open(self, days: Mapping[str, OpenDay]) -> None:
        self._connection.executemany(
            "INSERT INTO theft_open VALUES (?, ?) ON CONFLICT (meter) DO UPDATE SET state = excluded.state",
            [(meter, msgspec.msgpack.encode(day)) for meter, day in days.items()],
        )

    def close(self, days: Mapping[str, OpenDay]) -> None:
        """Add one finished day to each meter's history."""
        energy_kwh = np.array([day.energy_mwh for day in days.values()], np.float32) / 1e6
        known_h = np.array([day.known_s for day in days.values()], np.float32) / np.float32(3600)
        energy = hour_mean_kw(energy_kwh, known_h).astype("<f4")
        energy[:, HOURS] = day_total_kwh(energy_kwh[:, HOURS], known_h[:, HOURS])
        self._connection.executemany(
            "INSERT OR REPLACE INTO theft_days VALUES (?, ?, ?, ?, NULL)",
            [
                (meter, day.day, row.tobytes(), _pack_steps(day.step_bins))
                for (meter, day), row in zip(days.items(), energy, strict=True)
            ],
        )

    def load(self, meters: Sequence[str], after: Sequence[int], last_day: int) -> Days:
        """Each meter's days that follow its own `after`, up to `last_day`."""
        query = (
            "SELECT day, energy, steps FROM theft_days WHERE meter = ? AND day > ? AND day <= ? ORDER BY day"
        )
        found = [
            self._connection.execute(query, (meter, start, last_day)).fetchall()
            for meter, start in zip(meters, after, strict=True)
        ]
        first_day = min((rows[0][0] for rows in found if rows), default=last_day)
        energy = np.full((len(meters), last_day - first_day + 1, HOURS + 1), np.nan, np.float32)
        steps = {}
        for i, rows in enumerate(found):
            if rows:
                day, packed_energy, packed_steps = zip(*rows, strict=True)
                column = np.array(day) - first_day
                energy[i, column] = np.frombuffer(b"".join(packed_energy), "<f4").reshape(len(rows), -1)
                if any(packed_steps):
                    counts = b"".join(zlib.decompress(part) if part else bytes(BINS) for part in packed_steps)
                    steps[i] = np.zeros((energy.shape[1], BINS), np.uint8)
                    steps[i][column] = np.frombuffer(counts, np.uint8).reshape(-1, BINS)
        return Days(first_day, energy[..., HOURS], energy[..., :HOURS], steps)

    def all_have(self, meters: Iterable[str], day: int) -> bool:
        query = """SELECT 1 FROM json_each(?)
            WHERE NOT EXISTS (SELECT 1 FROM theft_days WHERE meter = value AND day = ?) LIMIT 1"""
        return not self._connection.execute(query, (_json(meters), day)).fetchall()

    def note_flag(self, meter: str, day: int, since: int) -> None:
        query = "UPDATE theft_days SET flagged_since = ? WHERE meter = ? AND day = ?"
        self._connection.execute(query, (since, meter, day))

    def prune(self, meters: Sequence[str], after: Sequence[int], day: int, keep_days: int) -> None:
        """Keep the newest days, the baseline of a recent flag, and those that an inspection labelled."""
        self._connection.executemany(
            f"""DELETE FROM theft_days WHERE meter = ?1 AND day > ?2
                AND day <= (SELECT day FROM theft_days WHERE meter = ?1 ORDER BY day DESC LIMIT 1 OFFSET ?4)
                AND day < coalesce((SELECT min(flagged_since) - {_BASELINE_REACH_DAYS} FROM theft_days
                WHERE meter = ?1 AND day > max(?2, ?3 - {_FLAG_MEMORY_DAYS})), ?3)""",
            [(meter, start, day, keep_days) for meter, start in zip(meters, after, strict=True)],
        )

    def record(self, inspection: Inspection) -> None:
        self._connection.execute(
            "INSERT OR REPLACE INTO theft_inspections VALUES (?, ?, ?)",
            (inspection.meter, inspection.day, inspection.result),
        )

    def inspections(self) -> list[Inspection]:
        """By meter, oldest first."""
        rows = self._connection.execute(
            "SELECT meter, day, result FROM theft_inspections ORDER BY meter, day"
        )
        return [Inspection(*row) for row in rows]

    def last_inspections(self, meters: Iterable[str], day: int) -> dict[str, Inspection]:
        """Those that have had one by `day`."""
        rows = self._connection.execute(
            """SELECT meter, max(day), result FROM theft_inspections
            WHERE meter IN (SELECT value FROM json_each(?)) AND day <= ? GROUP BY meter""",
            (_json(meters), day),
        )
        return {row[0]: Inspection(*row) for row in rows}


def _pack_steps(bins: bytes) -> bytes | None:
    if not bins:
        return None
    found = np.frombuffer(bins, np.uint8).astype(np.int64)
    return zlib.compress(count_steps(np.zeros_like(found), found, 1).tobytes())


def _json(meters: Iterable[str]) -> str:
    return msgspec.json.encode(list(meters)).decode()
