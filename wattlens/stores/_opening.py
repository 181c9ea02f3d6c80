"""Picks the store that the settings ask for, and guards the state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wattlens.settings import Settings
from wattlens.stores._base import Results, StoreError
from wattlens.stores._private import open_private
from wattlens.stores.local import FILE_NAME, LocalStore


def open_results(settings: Settings, *, create: bool = False) -> Results:
    """InfluxDB if it is set, otherwise the agent's own store, which can be used while the agent runs."""
    if settings.influxdb:
        from wattlens.stores.influx import InfluxStore  # HTTP and TLS cost memory, so only when used

        return InfluxStore(settings.influxdb)
    if not create and not has_store(settings.state_dir):
        raise StoreError(f"there are no results in {settings.state_dir} yet; `wattlens run` makes them")
    return LocalStore(settings.state_dir)


def has_store(state_dir: Path) -> bool:
    """A folder that this user may not look into counts as having one: opening it then says what is wrong."""
    try:
        return (state_dir / FILE_NAME).exists()
    except PermissionError:
        return True


@contextmanager
def lock_state(state_dir: Path) -> Iterator[None]:
    """Keep other agents out of the folder. The lock ends with the process, however that ends."""
    with os.fdopen(open_private(state_dir / "agent.lock"), "r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(
                f"{state_dir} is in use by another wattlens process; stop it, or set another state_dir"
            ) from None
        yield
