"""What the journal holds: readings, and everything else that results depend on."""

from msgspec import Struct


class Home(Struct, frozen=True, array_like=True, gc=False):
    """The settings of one meter that shape its results."""

    on_change: bool = False
    timezone: str | None = None
    appliances: tuple[str, ...] | None = None


class _Event(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    meter: str


class Sample(_Event, frozen=True, tag=0):
    """A reading: net power, the import counter, or both."""

    time_ms: int
    power_w: float | None
    energy_kwh: float | None = None
    counter_reset: bool = False


class Joined(_Event, frozen=True, tag=1):
    """A meter is new, or its settings are."""

    home: Home


class Offline(_Event, frozen=True, tag=2):
    """From `at_ms` by the gateway's clock, the last value of a send-on-change meter no longer holds."""

    at_ms: int


class Quiet(_Event, frozen=True, tag=3):
    """Nothing has arrived for a long time. `online` is whether the device says that it is still there."""

    online: bool = False


class ModelChanged(_Event, frozen=True, tag=4):
    """Concerns every meter, so `meter` is empty."""

    past_slots: int


Event = Sample | Joined | Offline | Quiet | ModelChanged
