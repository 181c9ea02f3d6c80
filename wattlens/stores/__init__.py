"""Where results are kept: InfluxDB if the settings name one, otherwise SQLite in the state folder."""

from wattlens.stores._base import Results, StoreError, StoreFullError, last_refresh
from wattlens.stores._opening import lock_state, open_results
from wattlens.stores.local import LocalStore

__all__ = [
    "LocalStore",
    "Results",
    "StoreError",
    "StoreFullError",
    "last_refresh",
    "lock_state",
    "open_results",
]
