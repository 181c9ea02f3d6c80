"""Decoding without a list of meters: whatever the topic, it is taken to be a device of the given format."""

from functools import lru_cache

from edge_agent.decoding.decoder import Device, Meter, Profile
from edge_agent.decoding.events import Event, Ignored
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.sensors import sensor_stem
from edge_agent.decoding.topics import fits, split_base
from wattlens.settings.meters import MeterSettings

_OTHER = Ignored("not a topic with power or a counter")
_profile_of = lru_cache(maxsize=256)(Profile.of)


class AnyTopic:
    """Remembers each device between messages, even where the settings change from one to the next."""

    def __init__(self) -> None:
        self._meters: dict[str, Meter] = {}
        self._devices: dict[str, Device] = {}

    def decode(
        self, settings: MeterSettings, topic: str, payload: bytes, retained: bool, received_ms: int
    ) -> Event:
        family = FAMILIES[settings.format]
        if family.status and topic.endswith("/" + family.status.rpartition("/")[2]):
            return Ignored("availability")
        usual, levels = family.base.split("/"), topic.split("/")
        base = split_base(topic, {*family.topics, *_profile_of(settings, "", None).layout.topics})
        if base is None:
            base = topic
            deeper = len(levels) > len(usual) and family.status
            if deeper and (family.not_devices.intersection(levels) or not payload.startswith(b"{")):
                return _OTHER

        parent, _, name = base.rpartition("/")
        profile, ending = _profile_of(settings, name, None), topic[len(base) + 1 :]
        # A switch or a solar inverter has the same topics below it as a sensor or a grid meter.
        other_kind = usual[-1] == "+" and not fits(usual, base.split("/")[-len(usual) :])
        if other_kind or ending not in profile.layout.topics:
            return _OTHER
        meter_id = f"{parent}/{sensor_stem(name)}" if family.sensors else base
        meter = self._meters.setdefault(meter_id, Meter(meter_id))
        device = self._devices.setdefault(base, Device(meter, profile))
        device.profile = profile
        return device.decode(payload, retained, received_ms, ending)
