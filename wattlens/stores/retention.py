"""Keeps the local store within its ages and its size."""

import shutil
from collections import Counter

from wattlens.local_time import DAY_S
from wattlens.results import METER_MEASUREMENTS, REFRESH_MEASUREMENTS
from wattlens.settings.storage import StorageSettings
from wattlens.stores.blocks import BLOCK_MEASUREMENTS
from wattlens.stores.local import LocalStore

_ROWS_AT_ONCE = 10_000  # the agent waits while they are deleted

_DETAIL = ("power", "power_live", "agent", "refused", "cycle")
_RECORDS = ("energy", "feeder", "theft", "feedback")
_ALWAYS_KEPT_RECORDS = 1_000  # of each kind: dropping these would free next to nothing
_SHED_TO = 0.99  # of the bound, so that a full store is not at work on every new row
_SPARE_BYTES = 32_000_000  # room for SQLite's log, the journal and the rest of the system
_MODEST_BYTES = 64_000_000  # a store this small is not what filled the disk
_PAGES_AT_ONCE = 1_000


def expire(store: LocalStore, limits: StorageSettings, now_s: float) -> int:
    """Delete some of what is too old, and say how much: call again until that is 0.

    A meter's age limits count back from its own newest interval, so a replay of 2013 is kept as today is.
    They never count from the future, where a clock that once ran ahead may have left an interval.
    """
    newest_s = min(store.value("SELECT max(newest_s) FROM meters") or 0, int(now_s))
    deleted = 0
    for name in METER_MEASUREMENTS:
        if name == "feedback" or name in REFRESH_MEASUREMENTS:
            continue
        keep_s = DAY_S * (limits.detail_days if name.startswith("power") else limits.history_days)
        # The first bound lets the index do most of the work.
        old = f"{{0}} < {newest_s - keep_s} * {{1}} AND {{0}} < (newest_s - {keep_s}) * {{1}}"
        if name in BLOCK_MEASUREMENTS:
            deleted += _delete(store, name, f"CROSS JOIN meters USING (key) WHERE {old.format('start_s', 1)}")
        else:
            which = f"measurement = '{name}' AND {old.format('time_ms', 1000)}"
            deleted += _delete(store, "points", f"CROSS JOIN meters USING (meter) WHERE {which}")
    # The refresh before the last stays too, for a reader that has just begun on it.
    refresh_ms = store.value(
        "SELECT time_ms FROM points WHERE measurement = 'refresh' ORDER BY time_ms DESC LIMIT 1 OFFSET 1"
    )
    before_ms = dict.fromkeys(REFRESH_MEASUREMENTS, refresh_ms or 0)
    before_ms["agent"] = (now_s - limits.detail_days * DAY_S) * 1000
    for name, time_ms in before_ms.items():
        deleted += _delete(store, "points", f"WHERE measurement = '{name}' AND time_ms < {time_ms}")
    return deleted


def used_bytes(store: LocalStore) -> int:
    """Without the free pages, which new rows take before the file grows."""
    query = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return int(store.value(query))


def bound_bytes(store: LocalStore, limits: StorageSettings) -> float:
    """`storage.max_mb`, or less if the disk would be full before that."""
    room_bytes = store.path.stat().st_size + shutil.disk_usage(store.path.parent).free - _SPARE_BYTES
    return min(limits.max_mb * 1e6, max(room_bytes, _MODEST_BYTES))


def shed(store: LocalStore, limits: StorageSettings, dropped: Counter[str]) -> None:
    """Drop the least valuable rows, oldest first, until the store fits. Adds their count to `dropped`.

    Records go only for `storage.max_mb`: another program that fills the disk must not cost years of them.
    """
    for names, max_bytes, kept_rows in (
        (_DETAIL, bound_bytes(store, limits), 0),
        (_RECORDS, limits.max_mb * 1e6, _ALWAYS_KEPT_RECORDS),
    ):
        for name in names:
            if used_bytes(store) > max_bytes:
                _shed_oldest(store, name, _SHED_TO * max_bytes, kept_rows, dropped)


def release(store: LocalStore, limits: StorageSettings) -> None:
    """Give some free pages back to the disk, if the file is past its bound or an outage has left it hollow.

    Otherwise they stay for new rows, which costs fewer writes.
    """
    file_bytes = int(store.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))
    free_bytes, bound = file_bytes - used_bytes(store), bound_bytes(store, limits)
    is_hollow = free_bytes > max(0.75 * file_bytes, _SPARE_BYTES)
    if is_hollow or (free_bytes and file_bytes - bound > min(bound / 20, _SPARE_BYTES / 4)):
        store.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE}); PRAGMA wal_checkpoint")


def _shed_oldest(
    store: LocalStore, name: str, max_bytes: float, kept_rows: int, dropped: Counter[str]
) -> None:
    if name in (*BLOCK_MEASUREMENTS, "refused"):
        table, which, order = name, "", "id"
    else:
        table, which, order = "points", f"WHERE measurement = '{name}'", "time_ms"
    count = f"SELECT count(*) FROM (SELECT 1 FROM {table} {which} LIMIT {_ROWS_AT_ONCE + kept_rows})"
    while (excess_bytes := used_bytes(store) - max_bytes) > 0:
        limit = int(min(excess_bytes // 2000 + 20, store.value(count) - kept_rows))
        if limit <= 0:
            return
        dropped[name] += _delete(store, table, f"{which} ORDER BY {order}", limit)


def _delete(store: LocalStore, table: str, which: str, limit: int = _ROWS_AT_ONCE) -> int:
    """The search, which can be long, runs before the agent is locked out."""
    ids = store.connection.execute(f"SELECT id FROM {table} {which} LIMIT {limit}").fetchall()
    if ids:
        with store.transaction() as connection:
            connection.executemany(f"DELETE FROM {table} WHERE id = ?", ids)
    return len(ids)
