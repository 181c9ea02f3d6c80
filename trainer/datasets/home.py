"""A home on the 6 s grid, put together from its meters' channels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np

from wattlens.arrays import Floats
from wattlens.errors import WattlensError
from wattlens.grid import DAY_SLOTS, INTERVAL_SLOTS, SLOT_MS, Stretch
from wattlens.tables.clock import show
from wattlens.tables.names import stem

_MOST_YEARS = 10
_YEAR_SLOTS = 366 * DAY_SLOTS


@dataclass(frozen=True)
class Home:
    """Arrays of one length, with a value for each slot. NaN is unknown."""

    name: str
    first_slot: int | None  # None for a recording without times
    zone: ZoneInfo | None
    period_s: float  # the usual time between mains readings, and no less than a slot
    mains_w: Floats
    appliance_w: dict[str, Floats]  # those that the home has a meter on
    other_w: dict[str, Floats] = field(default_factory=dict)  # the other sub-meters, when asked for


@dataclass(frozen=True)
class Channel:
    """One meter of a home. It is read only if it is needed."""

    name: str
    label: str
    read: Callable[[], list[Stretch]]


@dataclass(frozen=True)
class Source:
    """A home as a data set holds it."""

    name: str
    mains: list[Channel]  # one for each phase
    channels: list[Channel]
    timezone: str | None = None  # where the data set says or implies one
    timed: bool = True


class Wanted:
    """Which channels are asked for, and as which appliances."""

    def __init__(self, appliances: Mapping[str, Sequence[str]], *, others: bool) -> None:
        self.appliances, self.others = list(appliances), others
        # An appliance's own name wins over another's label: `freezer` may be both.
        self._by_label = {stem(label): name for name, labels in appliances.items() for label in labels}
        self._by_label |= {stem(name): name for name in appliances}

    def appliance(self, label: str) -> str | None:
        """The appliance with this label, whatever its case, unit and instance number."""
        return self._by_label.get(stem(label)) or self._by_label.get(stem(label).rstrip("0123456789"))


def build_home(source: Source, wanted: Wanted, zone: ZoneInfo) -> Home:
    """Read a home's channels over the span of its mains. Phases, and one appliance's channels, are summed."""
    phases = [channel.read() for channel in source.mains]
    if not all(phases):
        raise WattlensError(f"{source.name} has a mains channel with no readings")
    # A recording without times starts at its first row, known or not.
    first = max(min(each.first_slot for each in phase) for phase in phases) if source.timed else 0
    slots = min(max(each.first_slot + len(each.mains_w) for each in phase) for phase in phases) - first
    if slots <= 0:
        raise WattlensError(f"the mains channels of {source.name} have no time in common")
    if slots > _MOST_YEARS * _YEAR_SLOTS:
        raise WattlensError(
            f"{source.name} spans over {_MOST_YEARS} years, from {show(first * SLOT_MS)} to "
            f"{show((first + slots) * SLOT_MS)}: correct the time that is wrong, or split the recording"
        )

    def total_w(meters: Iterable[list[Stretch]]) -> Floats:
        return sum((_placed(stretches, first, slots) for stretches in meters), np.zeros(slots, np.float32))

    period_s = float(np.median(np.concatenate([each.period_s[::INTERVAL_SLOTS] for each in phases[0]])))
    mains_w = total_w(phases)
    del phases
    appliance_w, other_w = {}, {}
    for name in wanted.appliances:
        if own := [channel for channel in source.channels if wanted.appliance(channel.label) == name]:
            appliance_w[name] = total_w(channel.read() for channel in own)
    for channel in source.channels if wanted.others else ():
        if not wanted.appliance(channel.label):
            other_w[channel.name] = total_w([channel.read()])
    first_slot, local = (first, zone) if source.timed else (None, None)
    return Home(source.name, first_slot, local, period_s, mains_w, _measured(appliance_w), _measured(other_w))


def _placed(stretches: list[Stretch], first: int, slots: int) -> Floats:
    power_w = np.full(slots, np.nan, np.float32)
    for stretch in stretches:
        start = stretch.first_slot - first
        part_w = stretch.mains_w[max(-start, 0) : max(slots - start, 0)]
        power_w[max(start, 0) :][: len(part_w)] = part_w
    return power_w


def _measured(columns_w: dict[str, Floats]) -> dict[str, Floats]:
    return {name: power_w for name, power_w in columns_w.items() if not np.isnan(power_w).all()}
