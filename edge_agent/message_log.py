"""Recorded MQTT messages, one JSON object a line, and what each decodes to."""

import codecs
import json
import time
import tomllib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, get_args

import msgspec
from pydantic import ValidationError

from edge_agent.decoding import Event, Reading, Rejected
from edge_agent.decoding.any_topic import AnyTopic
from edge_agent.decoding.clock import epoch_ms
from edge_agent.decoding.events import Ignored
from wattlens.errors import WattlensError
from wattlens.settings import describe_faults
from wattlens.settings.meters import Format, MeterSettings


class _Line(msgspec.Struct):
    topic: str
    payload: Any = ""
    retained: bool | int | None = False
    received_at: str | float | None = None
    settings: dict[str, Any] | None = None  # for this message only
    before: list["_Line"] = []  # messages to feed first, whose results are not shown


def parse_option(option: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or a bare word."""
    key, _, value = option.partition("=")
    try:
        return key.strip(), json.loads(json.dumps(tomllib.loads(f"value = {value}")["value"]))
    except (tomllib.TOMLDecodeError, TypeError):  # TypeError: a word that TOML takes for a date
        return key.strip(), value


def decode_lines(lines: Iterable[bytes], settings: dict[str, Any]) -> Iterator[str]:
    """One line of JSON for each line that is not blank. `settings` are `[[meters]]` keys."""
    if settings["format"] not in get_args(Format):
        raise WattlensError(
            f"no format is called {settings['format']!r}; use one of {', '.join(get_args(Format))}"
        )
    _meter_settings(json.dumps(settings))
    decoder = AnyTopic()
    for text in lines:
        if not text.strip():
            continue
        try:
            line = msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=_Line)
            meter = _meter_settings(json.dumps(settings | (line.settings or {})))
            for message in [*line.before, line]:
                payload = message.payload if isinstance(message.payload, str) else json.dumps(message.payload)
                received_ms = _received_ms(
                    line.received_at if message.received_at is None else message.received_at
                )
                event = decoder.decode(
                    meter, message.topic, payload.encode(), bool(message.retained), received_ms
                )
        except (ValueError, OverflowError, RecursionError, WattlensError) as error:
            event = Rejected(f"this line cannot be read: {error}")
        yield json.dumps(_shown(event))


@lru_cache(maxsize=64)
def _meter_settings(as_json: str) -> MeterSettings:
    keys = json.loads(as_json)
    keys.pop("model", None)  # a model is recognised by its payload
    if "unit" in keys:
        keys["energy_unit" if keys.get("quantity") == "energy_import" else "power_unit"] = keys.pop("unit")
    if "channel" in keys:
        keys["channels"] = [keys.pop("channel")]
    if "power_column" in keys:
        keys["power_path"] = keys.pop("power_column")
    try:
        return MeterSettings.model_validate({"topic": "+"} | keys)
    except ValidationError as error:
        raise WattlensError("; ".join(describe_faults(error, MeterSettings))) from None


def _received_ms(given: str | float | None) -> int:
    if not isinstance(given, str):
        return epoch_ms(time.time() if given is None else given)
    received = datetime.fromisoformat(given)
    return round((received if received.tzinfo else received.replace(tzinfo=UTC)).timestamp() * 1000)


def _shown(event: Event) -> dict[str, object]:
    if isinstance(event, Reading):
        timestamp = None
        if event.stamped:
            at = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=event.time_ms)
            timestamp = at.isoformat(timespec="milliseconds" if at.microsecond else "seconds").replace(
                "+00:00", "Z"
            )
        return {"power_w": event.power_w, "timestamp": timestamp, "energy_import_kwh": event.energy_kwh}
    if isinstance(event, Rejected):
        return {"rejected": event.reason}
    return {"ignored": event.reason if isinstance(event, Ignored) else "availability"}
