"""What one MQTT message can turn out to be."""

from msgspec import Struct

UNDATED = "retained without a time, so its age is unknown"


class Reading(Struct, frozen=True, gc=False):
    """Net power (import positive), the import counter, or both, at a usable time."""

    meter: str
    time_ms: int
    power_w: float | None
    energy_kwh: float | None = None
    stamped: bool = True  # the time is the device's; otherwise it is the arrival
    counter_reset: bool = False  # the counter starts anew here, so no difference may span this reading
    clock_fault: bool = False  # the device gave a time that could not be used


class Availability(Struct, frozen=True):
    """A device came online or went offline."""

    meters: tuple[str, ...]
    online: bool
    time_ms: int


class Ignored(Struct, frozen=True):
    """Nothing to emit, and no error."""

    reason: str
    meter: str | None = None
    advice: str = ""  # set when the message hints that the settings are wrong


class Rejected(Struct, frozen=True):
    """Should have been a reading, but is unusable."""

    reason: str
    meter: str | None = None
    gap: bool = False  # the device says that it has no value, so its last one no longer holds


Event = Reading | Availability | Ignored | Rejected
