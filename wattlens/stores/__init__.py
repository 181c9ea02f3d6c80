"""Where results are kept: InfluxDB if the settings name one, otherwise SQLite in the state folder."""

from wattlens.stores._base import (
    Results,
    StoreBusyError,
    StoreError,
    StoreFullError,
    last_refresh,
    span_so_far,
)
from wattlens.stores._opening import has_store, lock_state, open_results
from wattlens.stores._private import open_private
from wattlens.stores.local import LocalStore

__all__ = [
    "LocalStore",
    "Results",
    "StoreBusyError",
    "StoreError",
    "StoreFullError",
    "has_store",
    "last_refresh",
    "lock_state",
    "open_private",
    "open_results",
    "span_so_far",
]
