"""The thread that looks after the local store: it sends results on, and keeps the disk bounded."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Self

from edge_agent.throttle import Throttle
from wattlens.results import Point
from wattlens.settings import Settings
from wattlens.stores import LocalStore, StoreBusyError, StoreError, retention

if TYPE_CHECKING:
    from edge_agent.delivery import Delivery

_log = logging.getLogger(__name__)

_POLL_S = 0.5
_BREATH_S = 0.001  # between batches, so that `forget` gets the lock
_BOUND_EVERY_S = 2
_TIDY_EVERY_S = 600
_LOG_EVERY_S = 60
_DRAIN_S = 5


class Outbox:
    """Use it as a context manager. It finds what the agent commits by itself."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._delivery: Delivery | None = None
        with ExitStack() as opened:
            self._store = opened.enter_context(LocalStore(settings.state_dir))
            # A lost deletion is only done again; and live values must not wait while the agent writes.
            self._store.connection.execute("PRAGMA synchronous = NORMAL")
            self._store.connection.execute("PRAGMA busy_timeout = 250")
            self._store.connection.execute("PRAGMA cache_size = -512")  # kB; it reads each row once
            if settings.influxdb:
                from edge_agent import delivery  # HTTP and TLS cost memory, so only when used

                self._delivery = delivery.Delivery(settings.influxdb, self._store)
                opened.enter_context(closing(self._delivery.influx))
            self._opened = opened.pop_all()
        self._wake = threading.Event()
        self._working = threading.Lock()
        self._stop_by_s: float | None = None
        self._thread = threading.Thread(target=self._run, name="outbox", daemon=True)
        self._next_bound_s = self._next_tidy_s = self._next_log_s = 0.0
        self._throttle = Throttle()
        self._unlogged: Counter[str] = Counter()
        self._dropped_rows = self._used_bytes = self._waiting_rows = 0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Send for a few seconds more. What is left then waits on disk for the next run."""
        self._stop_by_s = time.monotonic() + _DRAIN_S
        self._wake.set()
        self._thread.join(_DRAIN_S + 1)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def send_live(self, points: Sequence[Point]) -> None:
        """Send points at once, without touching the disk. An outage keeps only the newest."""
        if self._delivery:
            self._delivery.add_live(points)
            self._wake.set()

    def forget(self, meter: str) -> None:
        """Call after the meter's rows are deleted. From its return, nothing more of the meter is sent."""
        if self._delivery:
            with self._working:
                self._delivery.forget(meter)

    def health(self) -> dict[str, float]:
        """Fields for the `agent` point. The counts run from the agent's start."""
        return {
            "store_mb": self._used_bytes / 1e6,
            "dropped_rows": self._dropped_rows + self._unlogged.total(),
            "outbox_rows": self._waiting_rows,
            "refused_lines": self._delivery.refused_lines if self._delivery else 0,
            "failed_writes": self._delivery.failed_requests if self._delivery else 0,
        }

    def _run(self) -> None:
        try:
            with self._opened, self._store.explaining_errors():
                self._work()
        except StoreError as error:
            _log.error("%s", error)

    def _work(self) -> None:
        if self._delivery:
            with suppress(StoreError):  # the first write will say what is wrong
                for database in self._delivery.influx.databases:
                    self._delivery.influx.create_database(database)
        while self._stop_by_s is None:
            self._wake.clear()
            with self._working:
                busy = self._delivery and self._delivery.send_some()
                self._look_after_store()
            if self._stop_by_s is None:
                self._wake.wait(_BREATH_S if busy else _POLL_S)
        if self._delivery:
            self._delivery.hurry()
            while time.monotonic() < self._stop_by_s and self._delivery.send_some():
                pass
        self._next_bound_s = self._next_tidy_s = self._next_log_s = 0
        self._look_after_store()

    def _look_after_store(self) -> None:
        now_s, limits = time.monotonic(), self._settings.storage
        if now_s < self._next_bound_s:
            return
        self._next_bound_s = now_s + _BOUND_EVERY_S
        bound_bytes = retention.bound_bytes(self._store, limits)
        try:
            with self._store.explaining_errors():
                self._tidy(now_s, is_urgent=retention.used_bytes(self._store) > bound_bytes)
                retention.shed(self._store, limits, self._unlogged)
                retention.release(self._store, limits)
        except StoreBusyError:
            pass  # the agent comes first
        except StoreError as error:
            self._throttle.warn("tidy", "cannot tidy the local store: %s", error)
        self._used_bytes = retention.used_bytes(self._store)
        self._waiting_rows = self._delivery.waiting_rows() if self._delivery else 0
        if now_s >= self._next_log_s and (self._unlogged or self._used_bytes > 1.1 * bound_bytes):
            self._next_log_s = now_s + _LOG_EVERY_S
            self._log_loss(bound_bytes)

    def _tidy(self, now_s: float, is_urgent: bool) -> None:
        """Delete what nobody will miss."""
        is_due = is_urgent or now_s >= self._next_tidy_s
        if self._delivery:
            if is_due or self._delivery.should_settle:
                self._delivery.settle()
        elif is_due:
            while retention.expire(self._store, self._settings.storage, time.time()):
                if not is_urgent:  # at the bound, all that has expired must go before anything else does
                    return
        if is_due:
            self._next_tidy_s = now_s + _TIDY_EVERY_S

    def _log_loss(self, bound_bytes: float) -> None:
        lost = ", ".join(f"{count} of {name}" for name, count in self._unlogged.items())
        _log.error(
            "the local store is at its bound of %.0f MB, and %s; raise storage.max_mb, or free disk space",
            bound_bytes / 1e6,
            f"its oldest rows were dropped: {lost}" if lost else "has not been able to shrink",
        )
        self._dropped_rows += self._unlogged.total()
        self._unlogged = Counter()
