"""`[[meters]]`: where each meter publishes, how to read it, and what is known about its home."""

import re
from collections.abc import Iterable, Sequence, Set
from datetime import datetime, tzinfo
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wattlens.settings._section import Section

METER = "{meter}"
METER_ID_RULE = "1 to 64 letters, digits, inner spaces or _-.:@, starting with a letter, digit or _"
_HOME_KEYS = frozenset({"timezone", "appliances", "location", "has"})
_WITH_CHANNELS = ("emonhub", "shelly_gen1", "shelly_gen2", "tasmota", "zigbee2mqtt")
_METER_ID = re.compile(r"\w[\w .:@-]{0,63}(?<! )")

Format = Literal[
    "json",
    "custom",
    "amsleser",
    "dsmr_reader",
    "emonhub",
    "esphome",
    "glow",
    "ha_statestream",
    "shelly_gen1",
    "shelly_gen2",
    "tasmota",
    "tasmota_sml",
    "victron",
    "zigbee2mqtt",
]


def is_meter_id(text: str) -> bool:
    """Whether `text` follows METER_ID_RULE, which keeps ids safe in topics, tags and spreadsheets."""
    return _METER_ID.fullmatch(text) is not None


def parse_zone(name: str) -> tzinfo:
    """The zone for a name such as `Europe/London`, or for a fixed offset such as `+01:00`."""
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or ZoneInfo("UTC")
        return ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write one like Europe/London or +01:00") from None


def _check_id(text: str) -> str:
    if not is_meter_id(text):
        raise ValueError(f"a meter id is {METER_ID_RULE}")
    return text


def _check_zone(name: str) -> str:
    parse_zone(name)
    return name


def _check_topic(topic: str) -> str:
    levels = topic.removesuffix("/#").split("/")
    if any(level not in ("+", METER) and re.search(r"[+#{}\x00]", level) for level in levels):
        raise ValueError(
            f"+ and {METER} must each fill a whole topic level, and # can only end a longer topic"
        )
    if levels.count(METER) > 1:
        raise ValueError(f"{METER} can stand only once in a topic")
    if levels[0] == "$share":
        raise ValueError(
            "a shared subscription would split a meter's readings; divide meters by topic instead"
        )
    return topic


def _check_channels(channels: tuple[int | str, ...]) -> tuple[int | str, ...]:
    if not all(str(channel).isalnum() for channel in channels):
        raise ValueError('a channel is a number or a letter, such as 1 or "b"')
    if len(set(map(str, channels))) < len(channels):
        raise ValueError("a channel is listed twice")
    return channels


def _split_path(path: object) -> object:
    if isinstance(path, str):
        return path.split(".") if path else ()
    keys = path if isinstance(path, list | tuple) else [path]
    return [str(key) if type(key) is int else key for key in keys]


def _as_source(given: object) -> object:
    return given if isinstance(given, dict | Source) else {"path": given}


Topic = Annotated[str, Field(min_length=1), AfterValidator(_check_topic)]
KeyPath = Annotated[tuple[str, ...], BeforeValidator(_split_path)]


class Source(Section):
    """Where one number is: a path into the payload, and a topic below the meter's if it has its own."""

    path: KeyPath = ()
    topic: Annotated[str, Field(pattern=r"^[^+#{}]+$")] | None = None


_Source = Annotated[Source, BeforeValidator(_as_source)]


class MeterSettings(Section):
    """One `[[meters]]` entry. With neither `topic` nor `format`, it amends the meter that `id` names."""

    format: Format = "json"
    topic: Topic | None = None
    id: Annotated[str, AfterValidator(_check_id)] | None = None

    timezone: Annotated[str, AfterValidator(_check_zone)] | None = None
    appliances: tuple[str, ...] | None = None
    location: tuple[str, ...] = ()  # address levels, widest first
    has: tuple[str, ...] = ()  # catalogue items or equipment, such as "heat_pump"
    send_on_change: bool | None = None
    availability_topic: Annotated[Topic, Field(pattern=r"^[^+#]+$")] | None = None

    channels: (
        Annotated[tuple[int | str, ...], Field(min_length=1), AfterValidator(_check_channels)] | None
    ) = None
    quantity: Literal["power", "energy_import"] | None = None
    power_path: _Source | None = None
    phases: tuple[_Source, ...] = ()
    export_path: _Source | None = None
    energy_import_path: _Source | None = None
    tariffs: tuple[_Source, ...] = ()
    time_path: KeyPath | None = None
    power_unit: Literal["mW", "W", "kW", "MW"] | None = None
    energy_unit: Literal["Wh", "kWh", "MWh"] | None = None
    invert: bool = False
    total_is_import: bool = True

    @property
    def zone(self) -> tzinfo | None:
        """The meter's own zone, if it sets one."""
        return parse_zone(self.timezone) if self.timezone else None

    @property
    def subscribes(self) -> bool:
        """Whether the entry finds meters, rather than amending one."""
        return bool({"topic", "format"} & self.model_fields_set)

    def amended(self, other: "MeterSettings", keys: Set[str] | None = None) -> "MeterSettings":
        """These settings, with the keys that `other` sets (of `keys`, if given) taken from it."""
        given = other.model_fields_set if keys is None else other.model_fields_set & keys
        return self.model_copy(update={key: getattr(other, key) for key in given})

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        faults = {
            "give a format or a topic, or the id of the meter to amend": not (self.subscribes or self.id),
            'format "custom" needs a topic': self.format == "custom" and not self.topic,
            "a location belongs to one meter, so give its id": self.location and not self.id,
            "give power_path or phases, not both": self.power_path and self.phases,
            "give energy_import_path or tariffs, not both": self.energy_import_path and self.tariffs,
            "export_path needs power_path or phases": self.export_path
            and not (self.power_path or self.phases),
            f"{self.format} has no channels; use power_path or phases": self.channels
            and self.subscribes
            and self.format not in _WITH_CHANNELS,
            "emonHub's channels start at 1": self.format == "emonhub" and 0 in (self.channels or ()),
        }
        for fault, found in faults.items():
            if found:
                raise ValueError(fault)
        return self


def named_meters(meters: Iterable[MeterSettings]) -> dict[str, MeterSettings]:
    """The settings of each meter that has an `id`; where entries share one, later keys win."""
    named: dict[str, MeterSettings] = {}
    for entry in meters:
        if entry.id:
            named[entry.id] = named[entry.id].amended(entry) if entry.id in named else entry
    return named


class MeterBook:
    """Any meter's settings, by its id."""

    def __init__(self, meters: Sequence[MeterSettings]) -> None:
        self.named = named_meters(meters)
        self._amendments = named_meters(entry for entry in meters if not entry.subscribes)
        self._pattern = next((entry for entry in meters if not entry.id), MeterSettings(format="json"))

    def __call__(self, meter: str, found_by: MeterSettings | None = None) -> MeterSettings:
        """`found_by` is the entry whose topic matched; by default the meter's own, or the first pattern."""
        if not (named := self.named.get(meter)):
            return found_by or self._pattern
        settings = (found_by or (named if named.subscribes else self._pattern)).amended(named, _HOME_KEYS)
        return settings.amended(self._amendments[meter]) if meter in self._amendments else settings
