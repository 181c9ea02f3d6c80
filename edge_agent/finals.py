"""From windows to final results in the store, each exactly once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from edge_agent.core import Window
from edge_agent.core.cycles import Cycles
from edge_agent.core.series import UNKNOWN_BLOCK
from edge_agent.core.spans import Spans, covers, with_span
from edge_agent.models import Models
from wattlens.arrays import Bools, Floats
from wattlens.grid import APPLIANCE_PERIOD_S, INTERVAL_SLOTS, SLOT_MS
from wattlens.results import INTERVAL_S, Intervals
from wattlens.stores import LocalStore

_WINDOWS_AT_ONCE = 128
_WINDOWS_A_RUN = 32  # the model's working memory grows with this
_KWH_A_SLOT_WATT = SLOT_MS / 3.6e9


class _Progress(msgspec.Struct, array_like=True):
    """How far a meter's results have got. It is committed with them, so a replay cannot repeat them."""

    written: Spans = []
    cycles: Cycles = msgspec.field(default_factory=Cycles)


_decode_progress = msgspec.msgpack.Decoder(_Progress).decode


@dataclass(slots=True)
class _Queue:
    windows: list[Window]
    since_s: float = 0.0


class Finals:
    """All meters close an interval within moments. Their windows gather, and are then taken in order of
    meter, so that one commit's rows share the database's pages.
    """

    def __init__(self, store: LocalStore, on_results: Callable[[Intervals], None]) -> None:
        """`on_results` runs inside the transaction that stores them."""
        self._store, self._on_results = store, on_results
        self._gathering, self._taking = _Queue([]), _Queue([])
        self.written = 0
        with store.transaction() as connection:
            connection.execute(
                """CREATE TABLE IF NOT EXISTS progress (
                meter TEXT PRIMARY KEY, state BLOB NOT NULL) WITHOUT ROWID"""
            )

    def __len__(self) -> int:
        return len(self._gathering.windows) + len(self._taking.windows)

    def add(self, windows: list[Window], now_s: float) -> None:
        if not self._gathering.windows:
            self._gathering.since_s = now_s
        self._gathering.windows += windows

    def waited_s(self, now_s: float) -> float:
        """How long the oldest window has been here."""
        return next(
            (now_s - queue.since_s for queue in (self._taking, self._gathering) if queue.windows), 0.0
        )

    @property
    def is_under_way(self) -> bool:
        return bool(self._taking.windows)

    def forget(self, meter: str) -> None:
        for queue in (self._gathering, self._taking):
            queue.windows = [window for window in queue.windows if window.meter != meter]

    def store_some(self, models: Models) -> None:
        """Store one batch. If that fails, the batch waits for the next call."""
        if not self._taking.windows:
            self._taking, self._gathering = self._gathering, _Queue([])
            self._taking.windows.sort(key=lambda window: window.meter)
        batch = self._taking.windows[:_WINDOWS_AT_ONCE]
        progress = {meter: self._progress(meter) for meter in dict.fromkeys(window.meter for window in batch)}
        if windows := [window for window in batch if _claim(progress[window.meter], window.interval)]:
            intervals, on = _estimate(windows, models)
            cycles = [
                point
                for window, window_on, power_w in zip(windows, on, intervals.appliance_w, strict=True)
                if _gets_appliances(window)
                for point in progress[window.meter].cycles.add(
                    window.meter,
                    window.interval * INTERVAL_SLOTS,
                    models.nilm.manifest.appliances,
                    window_on,
                    power_w,
                )
            ]
            with self._store.transaction() as connection:
                self._store.add_intervals(intervals)
                self._store.write(cycles)
                self._on_results(intervals)
                rows = [(meter, msgspec.msgpack.encode(state)) for meter, state in progress.items()]
                connection.executemany("INSERT OR REPLACE INTO progress VALUES (?, ?)", rows)
            self.written += len(windows)
        del self._taking.windows[:_WINDOWS_AT_ONCE]

    def _progress(self, meter: str) -> _Progress:
        with self._store.explaining_errors():
            state = self._store.value("SELECT state FROM progress WHERE meter = ?", meter)
        return _decode_progress(state) if state else _Progress()


def _claim(progress: _Progress, interval: int) -> bool:
    """Mark an interval as written. False if it was already."""
    if covers(progress.written, interval):
        return False
    progress.written = with_span(progress.written, interval, interval)
    return True


def _gets_appliances(window: Window) -> bool:
    return window.period_s <= APPLIANCE_PERIOD_S and window.has_power


def _slots_w(windows: Sequence[Window], blocks: int) -> Floats:
    """Each window's last `blocks`. One made for an earlier model may be shorter, and is padded."""
    parts = [UNKNOWN_BLOCK * (blocks - len(w.blocks)) + b"".join(w.blocks[-blocks:]) for w in windows]
    return np.frombuffer(b"".join(parts), np.float32).reshape(len(windows), -1)


def _estimate(windows: Sequence[Window], models: Models) -> tuple[Intervals, Bools]:
    model = models.nilm
    starts = np.array([window.interval for window in windows])
    mains_w = _slots_w(windows, 2)[:, :INTERVAL_SLOTS]
    appliance_w = np.full((len(windows), len(model.appliances), INTERVAL_SLOTS), np.nan, np.float32)
    on = np.zeros(appliance_w.shape, np.bool_)
    fast, slots = (
        [row for row, window in enumerate(windows) if _gets_appliances(window)],
        model.manifest.window_slots,
    )
    for first in range(0, len(fast), _WINDOWS_A_RUN):
        rows = fast[first : first + _WINDOWS_A_RUN]
        some = [windows[row] for row in rows]
        windows_w = _slots_w(some, -(-slots // INTERVAL_SLOTS))[:, -slots:]
        found = model.final(
            windows_w, starts[rows] * INTERVAL_SLOTS, *models.describe([w.home for w in some])
        )
        appliance_w[rows], on[rows] = found.appliance_w, found.on

    mains_kwh = np.fmax(mains_w, 0).sum(axis=1, dtype=np.float64) * _KWH_A_SLOT_WATT
    export_kwh = np.fmax(-mains_w, 0).sum(axis=1, dtype=np.float64) * _KWH_A_SLOT_WATT
    coverage = (~np.isnan(mains_w)).mean(axis=1)
    for row, window in enumerate(windows):
        if window.counted and window.counted.coverage > coverage[row]:
            # A slow counter spreads its step evenly, and must not undercut what was measured.
            mains_kwh[row] = max(mains_kwh[row], window.counted.kwh)
            coverage[row] = min(window.counted.coverage, 1)
    intervals = Intervals(
        meters=[window.meter for window in windows],
        start_s=starts * INTERVAL_S,
        appliances=model.appliances,
        mains_w=mains_w,
        appliance_w=appliance_w,
        period_s=np.array([window.period_s for window in windows], np.float32),
        mains_kwh=mains_kwh,
        export_kwh=export_kwh,
        coverage=coverage,
    )
    return intervals, on
