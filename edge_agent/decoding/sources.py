"""One `[[meters]]` entry as topics: where it listens, and what it calls the meters that it finds."""

import re
from dataclasses import replace
from datetime import tzinfo

from edge_agent.decoding.decoder import Profile
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.sensors import sensor_stem
from edge_agent.decoding.topics import below, fits, split_base
from wattlens.errors import WattlensError
from wattlens.settings.meters import METER, MeterSettings

_CHANNEL = re.compile(r"/(?:emeter/|status/em1(?:data)?:)(\d+)")


class Source:
    """The entry's topic may be a device's own, or any one of the topics that its family has below that."""

    def __init__(self, entry: MeterSettings, zone: tzinfo | None) -> None:
        self.family = family = FAMILIES[entry.format]
        topic, usual = entry.topic or family.base, family.base.split("/")
        if topic.endswith("/#"):  # the levels that it leaves open are the usual ones
            *given, _ = topic.split("/")
            rest = ["+" if level == METER and METER in given else level for level in usual[len(given) :]]
            topic = "/".join(given + rest)
        if entry.id:
            topic = topic.replace(METER, entry.id)
        self.base = (split_base(topic, family.topics) if entry.topic else None) or topic
        self.levels = self.base.split("/")
        self.one_device = not {"+", METER} & set(self.levels)
        # A topic unlike the family's may be where the messages themselves were moved to.
        is_usual = len(usual) == len(self.levels) and fits(usual, self.levels)
        self._reads_base, self._zone = self.base == topic and not is_usual, zone

        implied: dict[str, object] = {}
        if not entry.channels and (channel := _CHANNEL.match(topic, len(self.base))) and channel[1] != "0":
            implied["channels"] = (int(channel[1]),)
        named_sensor = family.sensors and self.levels[-1] not in ("+", METER)
        layout = family.layout(self.levels[-1], ())
        if named_sensor and not entry.quantity and ("power" in layout.needs_unit or not layout.topics):
            implied["quantity"] = "energy_import" if entry.energy_unit else "power"
        self.settings = entry.model_copy(update=implied)
        self.profile = self.profile_of(self.settings, self.levels[-1])
        if not (self.profile.layout.topics or (family.by_name and not self.one_device)):
            raise WattlensError(
                f"the [[meters]] table for {topic} leaves neither power nor a counter to read"
            )

    def profile_of(self, settings: MeterSettings, name: str) -> Profile:
        """For a device of this entry, with its own settings, whose topic ends in `name`."""
        profile = Profile.of(settings, name, self._zone)
        layout = profile.layout
        if self._reads_base and "" not in layout.main:
            return replace(profile, layout=replace(layout, main=(*layout.main, "")))
        return profile

    @property
    def value_topics(self) -> list[str]:
        layout = self.profile.layout
        endings = layout.topics | set(layout.advice)
        if not self.one_device:  # a device's name or its own settings may call for others
            endings |= set(self.family.topics)
        return [below(self.base, ending) for ending in sorted(endings)]

    @property
    def status_topic(self) -> str | None:
        if own := self.settings.availability_topic:
            return own.replace(METER, self.settings.id or METER)
        return below(self.base, self.family.status) if self.family.status else self.family.hub_status

    @property
    def serial_topic(self) -> str | None:
        return below(self.base, self.family.keepalive) if self.family.keepalive else None

    @property
    def is_status_shared(self) -> bool:
        """Whether the status topic leaves open which meters it is about."""
        return self.family.sensors or METER not in (self.status_topic or METER)

    def shared_status(self, levels: list[str]) -> str | None:
        """The status topic of the device with these levels, unless that topic names its meter."""
        if not (pattern := self.status_topic) or not self.is_status_shared:
            return None
        if self.family.status and not self.settings.availability_topic:
            return below("/".join(levels), self.family.status)
        return pattern.replace(METER, levels[self.levels.index(METER)]) if METER in self.levels else pattern

    def named_by_status(self, topic: str) -> str:
        """The meter that a message on the status topic is about; empty if the topic does not tell."""
        pattern = (self.status_topic or "").split("/")
        return self.settings.id or (self._at_meter(pattern, topic.split("/")) if METER in pattern else "")

    def name(self, levels: list[str]) -> str:
        """The id of the meter whose device's own topic has these levels."""
        usual = self.family.base.split("/")
        chosen = self.settings.id or (METER in self.levels and self._at_meter(self.levels, levels))
        if chosen:
            name = chosen
        elif METER in usual and len(usual) == len(levels) and fits(usual, levels):
            name = self._at_meter(usual, levels)
        else:
            name = "-".join(levels[:-2] if self.family.sensors and METER in usual else levels)
        if not self.family.sensors or (chosen and self.levels[-1] != "+"):
            return name
        # Each group of sensors is a meter of its own, so that a plug is never mistaken for the mains.
        device = name if chosen or METER in usual else ""
        return "-".join(filter(None, [device, sensor_stem(levels[-1])])) or "home"

    def device_of(self, topic: str) -> str:
        """The same for all the topics of one device, its sensors' included."""
        levels = topic.split("/")[: len(self.levels) - self.family.sensors]
        return "/".join(level for level in levels if level not in self.family.prefixes)

    def _at_meter(self, pattern: list[str], levels: list[str]) -> str:
        at = pattern.index(METER)
        return levels[at - 1] if at and levels[at] in self.family.prefixes else levels[at]
