"""Home Assistant's MQTT discovery: a power and an energy sensor for each appliance of each home."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from edge_agent.broker import connect
from edge_agent.confirming import confirm
from onnx_models.manifest import load_model
from onnx_models.nilm.manifest import NilmManifest
from wattlens.results import Intervals, Point
from wattlens.settings import Settings
from wattlens.stores import LocalStore

_SENSORS = {
    "power": {"unit_of_measurement": "W", "state_class": "measurement", "expire_after": 1200},
    "energy": {
        "unit_of_measurement": "kWh",
        "state_class": "total_increasing",
        "suggested_display_precision": 2,
    },
}
_SUFFIXES = {"power": "w", "energy": "kwh"}
_METERS_AT_ONCE = 25  # a fleet's totals all change together, and would fill the client's queue


class Message(NamedTuple):
    """The arguments of paho's `publish`, in order."""

    topic: str
    payload: str
    qos: int = 1
    retain: bool = True


class HomeAssistant:
    """Keeps the running totals, and says what to publish. It does nothing unless it is enabled.

    A total grows in the transaction that stores its interval, and is published only as read back after
    the commit. So no crash or rollback can make a published total fall.
    """

    def __init__(self, settings: Settings, store: LocalStore) -> None:
        self._settings, self._store = settings, store
        self._enabled = settings.home_assistant.enabled
        self._only = None if (only := settings.home_assistant.meters) is None else set(only)
        self._announced: dict[str, set[str]] = {}
        self._changed: set[str] = set()
        self._origin = {"name": "wattlens", "sw_version": version("wattlens")} if self._enabled else {}
        if self._enabled:
            with store.transaction() as connection:
                connection.execute(
                    """CREATE TABLE IF NOT EXISTS home_assistant_totals (meter TEXT NOT NULL,
                    name TEXT NOT NULL, kwh REAL NOT NULL, PRIMARY KEY (meter, name)) WITHOUT ROWID"""
                )

    def add(self, intervals: Intervals) -> None:
        """Add final intervals to the totals, inside the one transaction that stores them."""
        if not self._enabled:
            return
        appliance_kwh = intervals.appliance_kwh()
        other_kwh = intervals.mains_kwh - np.nansum(appliance_kwh, axis=1)
        table = np.column_stack([appliance_kwh, other_kwh, intervals.mains_kwh]).clip(min=0).tolist()
        rows = [
            (meter, name, kwh)
            for meter, row in zip(intervals.meters, table, strict=True)
            if self._shows(meter)
            for name, kwh in zip((*intervals.appliances, "other", "mains"), row, strict=True)
            if math.isfinite(kwh)
        ]
        self._store.connection.executemany(
            """INSERT INTO home_assistant_totals VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET kwh = kwh + excluded.kwh""",
            rows,
        )
        self._changed.update(row[0] for row in rows)

    def totals(self) -> list[Message]:
        """Some of the totals that have changed. Call it often, outside any transaction."""
        messages = []
        for _ in range(min(len(self._changed), _METERS_AT_ONCE)):
            meter = self._changed.pop()
            query = "SELECT name, kwh FROM home_assistant_totals WHERE meter = ?"
            for name, kwh in self._store.connection.execute(query, (meter,)).fetchall():
                messages += self._announce(meter, name)
                messages.append(Message(_state_topic(self._settings, meter, name, "energy"), f"{kwh:.4f}"))
        return messages

    def live(self, points: Iterable[Point]) -> list[Message]:
        """The messages for `power_live` points."""
        messages = []
        for point in points if self._enabled else ():
            if self._shows(meter := point.tags["meter"]):
                for field, power_w in point.stored_fields().items():
                    name = field.removesuffix("_w")
                    messages += self._announce(meter, name)
                    topic = _state_topic(self._settings, meter, name, "power")
                    messages.append(Message(topic, f"{power_w:.0f}", qos=0, retain=False))
        return messages

    def on_connect(self) -> None:
        """The broker may have lost its retained messages, so the next `totals` sends everything again."""
        self._announced.clear()
        if self._enabled:
            rows = self._store.connection.execute("SELECT DISTINCT meter FROM home_assistant_totals")
            self._changed.update(meter for (meter,) in rows if self._shows(meter))

    def forget(self, meter: str) -> None:
        """Drop a meter from memory. `withdraw` removes its sensors."""
        self._announced.pop(meter, None)
        self._changed.discard(meter)

    def _shows(self, meter: str) -> bool:
        return self._only is None or meter in self._only

    def _announce(self, meter: str, name: str) -> list[Message]:
        announced = self._announced.setdefault(meter, set())
        if name in announced:
            return []
        announced.add(name)
        return [
            Message(
                _config_topic(self._settings, meter, name, kind), json.dumps(self._config(meter, name, kind))
            )
            for kind in _SENSORS
        ]

    def _config(self, meter: str, name: str, kind: str) -> dict[str, object]:
        return {
            "name": f"{name.replace('_', ' ').capitalize()} {kind}",
            "unique_id": _unique_id(meter, name, kind),
            "state_topic": _state_topic(self._settings, meter, name, kind),
            "availability_topic": self._settings.agent.status_topic,
            "device_class": kind,
            **_SENSORS[kind],
            "device": {"identifiers": [_unique_id(meter)], "name": f"wattlens {meter}"},
            "origin": self._origin,
        }


def withdraw(settings: Settings, meter: str) -> None:
    """Remove a meter's sensors and retained totals from the broker. Raises WattlensError."""
    if not settings.home_assistant.enabled:
        return
    names = {"other", "mains"}
    for folder in {None, settings.agent.model_dir}:
        if not folder or (folder / "nilm.json").exists():
            names.update(load_model(folder, "nilm", NilmManifest)[0].appliances)
    topics = [_config_topic(settings, meter, name, kind) for name in names for kind in _SENSORS]
    topics += [_state_topic(settings, meter, name, "energy") for name in names]
    with connect(settings.mqtt) as client:
        for sent in [client.publish(*Message(topic, "")) for topic in topics]:
            confirm(sent)


def _unique_id(meter: str, *parts: str) -> str:
    """Home Assistant takes fewer characters than a meter's id may have; the digest keeps ids apart."""
    plain = re.sub(r"[^a-zA-Z0-9_-]", "_", meter)
    digest = [] if plain == meter else [hashlib.sha256(meter.encode()).hexdigest()[:8]]
    return "_".join(["wattlens", plain, *digest, *parts])


def _config_topic(settings: Settings, meter: str, name: str, kind: str) -> str:
    return f"{settings.home_assistant.discovery_prefix}/sensor/{_unique_id(meter, name, kind)}/config"


def _state_topic(settings: Settings, meter: str, name: str, kind: str) -> str:
    return f"{settings.home_assistant.state_prefix}/{meter}/{name}_{_SUFFIXES[kind]}"
