"""The core's state made durable: a checkpoint for each meter, and the journal since."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edge_agent.core import Event, Fleet, Meter
from edge_agent.journal import Frame, Journal
from wattlens.stores import LocalStore

_log = logging.getLogger(__name__)

# An hour of 6 s readings. More would spare the disk, and slow the start after a crash.
_EVENTS_A_METER = 600
_FEWEST_EVENTS = 5000
_METERS_AT_ONCE = 250

_decode_meter = msgspec.msgpack.Decoder(Meter).decode


class Ledger:
    """Checkpoints go in rounds, a few meters at a time. A finished round frees the journal before it."""

    def __init__(self, store: LocalStore, fleet: Fleet) -> None:
        self._store, self._fleet = store, fleet
        self.journal = Journal(store.path.parent)
        self._frame = 0
        self._events = 0
        self._changed: set[str] = set()
        self._unsaved: list[str] = []
        self._spent_files: list[Path] = []
        with store.transaction() as connection:
            connection.execute(
                """CREATE TABLE IF NOT EXISTS checkpoints (
                meter TEXT PRIMARY KEY, frame INTEGER NOT NULL, state BLOB NOT NULL)"""
            )

    def recover(self) -> Iterator[None]:
        """Bring the fleet to where the last run left it, pausing after each frame."""
        saved_at = {}
        with self._store.explaining_errors():
            for name, frame, state in self._store.connection.execute("SELECT * FROM checkpoints"):
                try:
                    self._fleet.meters[name] = _decode_meter(zlib.decompress(state))
                    saved_at[name] = frame
                except (zlib.error, msgspec.DecodeError):
                    _log.warning("the checkpoint of %s is damaged, so its window starts afresh", name)
        self._frame = max(saved_at.values(), default=0)
        for frame in self.journal.frames():
            events = [event for event in frame.events if saved_at.get(event.meter, 0) < frame.number]
            self._note(self._fleet.apply(events, frame.now_ms))
            self._frame = max(self._frame, frame.number)
            yield
        self._fleet.late = self._fleet.over_limit = 0

    def record(self, events: list[Event], now_ms: int) -> None:
        """Apply events, and queue them for the journal."""
        if taken := self._fleet.apply(events, now_ms):
            self._frame += 1
            self.journal.add(Frame(self._frame, now_ms, taken))
            self._note(taken)

    @property
    def wants_checkpoints(self) -> bool:
        enough = max(_EVENTS_A_METER * len(self._fleet.meters), _FEWEST_EVENTS)
        return bool(self._spent_files) or self._events > enough

    def checkpoint_some(self) -> None:
        """Take a round one step on. Every window so far must have its results in the store."""
        if not self._spent_files:
            self.journal.end_file()
            self._spent_files = self.journal.files()
            self._unsaved, self._changed, self._events = sorted(self._changed, reverse=True), set(), 0
        meters = filter(None, map(self._fleet.meters.get, self._unsaved[: -_METERS_AT_ONCE - 1 : -1]))
        rows = [
            (meter.name, self._frame, zlib.compress(msgspec.msgpack.encode(meter), 1)) for meter in meters
        ]
        with self._store.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)", rows)
        del self._unsaved[-_METERS_AT_ONCE:]
        while self._spent_files and not self._unsaved:
            self._spent_files.pop(0).unlink()

    def checkpoint_all(self) -> None:
        """Leave no journal, so that the next start has nothing to replay."""
        self.journal.end_file()
        while self._spent_files or self.journal.files():
            self.checkpoint_some()

    def _note(self, events: list[Event]) -> None:
        self._events += len(events)
        self._changed.update([event.meter for event in events])
