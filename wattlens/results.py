"""The shapes in which results pass from the programs that make them to the stores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wattlens.arrays import Doubles, Floats, Ints


@dataclass(frozen=True, slots=True)
class Point:
    """One row of a measurement."""

    measurement: str
    time_ms: int
    tags: Mapping[str, str]
    fields: Mapping[str, float | bool | str]


@dataclass(frozen=True, slots=True)
class Intervals:
    """Final results for N meter-intervals of 15 minutes (150 slots), each meter's in time order.

    They give the `power` and `energy` measurements. NaN is unknown, or for an appliance, not reported.
    """

    meters: Sequence[str]
    start_s: Ints  # [N], multiples of 900
    appliances: tuple[str, ...]
    mains_w: Floats  # [N, 150], import positive
    appliance_w: Floats  # [N, appliances, 150]
    period_s: Floats  # [N], the meter's usual time between readings
    mains_kwh: Doubles  # [N], imported; a counter may have bridged a gap
    export_kwh: Doubles  # [N]
    coverage: Doubles  # [N], the share of the interval that mains_kwh accounts for
