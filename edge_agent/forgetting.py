"""Erases a home from every place that holds it, and says where that failed."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_agent.erasure import erase_locally
from edge_agent.home_assistant import withdraw
from wattlens.errors import WattlensError
from wattlens.settings import Settings
from wattlens.settings.influxdb import InfluxSettings
from wattlens.settings.meters import METER_ID_RULE, is_meter_id
from wattlens.stores import LocalStore, StoreError, has_store
from wattlens.stores.influx import InfluxStore
from wattlens.stores.local import FILE_NAME


def forget_everywhere(settings: Settings, meter: str, say: Callable[[str], None]) -> None:
    """A place that fails does not stop the others. It is safe to run again."""
    if not is_meter_id(meter):
        raise WattlensError(f"a meter id is {METER_ID_RULE}")
    # The gateway goes first, or its outbox could put back what InfluxDB has just deleted.
    places: dict[str, Callable[[], str]] = {"Gateway": lambda: _from_gateway(settings.state_dir, meter)}
    if influxdb := settings.influxdb:
        places["InfluxDB"] = lambda: _from_influxdb(influxdb, meter)
    if settings.home_assistant.enabled:
        places["Home Assistant"] = lambda: _from_home_assistant(settings, meter)
    faults = []
    for place, erase in places.items():
        try:
            say(f"{place}: {erase()}")
        except (WattlensError, OSError) as error:
            faults.append(f"\n  {place}: {error}")
    if faults:
        raise WattlensError(f"some of {meter}'s data is not erased:{''.join(faults)}")
    say(f"If {meter} goes on publishing, it is recorded again as a new meter.")


def _from_gateway(state_dir: Path, meter: str) -> str:
    if not has_store(state_dir):
        return f"there is no store in {state_dir}"
    with _as_owner_of(state_dir / FILE_NAME), LocalStore(state_dir) as store:
        rows = erase_locally(store, meter)
        try:
            store.scrub()
        except StoreError as error:
            raise StoreError(f"the rows are deleted, but traces may be left in the file: {error}") from None
    return f"erased {meter}" if rows else f"the store had no rows of {meter}"


@contextmanager
def _as_owner_of(path: Path) -> Iterator[None]:
    """Under sudo, new files would otherwise be closed to the agent."""
    if os.geteuid() != 0:
        yield
        return
    os.seteuid(path.stat().st_uid)
    try:
        yield
    finally:
        os.seteuid(0)


def _from_influxdb(settings: InfluxSettings, meter: str) -> str:
    with InfluxStore(settings) as store:
        held = store.measurements_of(meter)
        reasons = store.forget(meter)
        left = store.measurements_of(meter)
    if left:
        raise WattlensError(
            f"{', '.join(left)} would not go ({'; '.join(reasons) or 'no reason given'}). InfluxDB 1 and 2 "
            "need credentials that may delete; InfluxDB 3 Core cannot delete one meter's rows"
        )
    return f"erased {', '.join(held)}" if held else f"it had no points of {meter}"


def _from_home_assistant(settings: Settings, meter: str) -> str:
    withdraw(settings, meter)
    return "withdrew the sensors; Home Assistant's own history is not touched"
