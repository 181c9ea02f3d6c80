"""Feeding messages to a router, as the agent does."""

import json
import tomllib
from datetime import datetime
from zoneinfo import ZoneInfo

from edge_agent.decoding import Reading, Router
from wattlens.settings.meters import MeterSettings


def ms(text):
    """A UTC time, such as 2026-05-04 12:00."""
    return round(datetime.fromisoformat(text + "Z").timestamp() * 1000)


NOW_MS = ms("2026-05-04 12:00")


class Feed:
    """A router for `[[meters]]` tables, each given as the TOML of its keys."""

    def __init__(self, *tables, zone="UTC", recall=None):
        entries = [MeterSettings.model_validate(tomllib.loads(table.replace(";", "\n"))) for table in tables]
        self.router = Router(entries, ZoneInfo(zone), recall)

    def __call__(self, topic, payload, at_ms=NOW_MS, retained=False):
        if not isinstance(payload, bytes):
            payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        return self.router.decode(topic, payload, retained, at_ms)

    def values(self, *message, **options):
        """The meter, power and counter; or the kind of event, if it is no reading."""
        event = self(*message, **options)
        return (event.meter, event.power_w, event.energy_kwh) if type(event) is Reading else type(event)
