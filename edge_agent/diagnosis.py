"""What a meter's readings say about its set-up. `wattlens check` and the agent's log both use this."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from statistics import median_low

from edge_agent.decoding import Event, Ignored, Reading, Router
from edge_agent.decoding.decoder import BURST_MS
from edge_agent.decoding.families import FAMILIES
from wattlens.grid import APPLIANCE_PERIOD_S

_SAMPLE = 4  # readings that the agent looks at, once an hour
_REST_MS = 3_600_000
_MAX_METERS = 100_000
_MAX_TOLD = 20  # of each kind, in the log
_KW_BELOW = 20.0  # no home draws under 20 W, and few draw over 20 kW
_W_ABOVE = 100_000.0
_CLOCK_SLACK_MS = 90_000
_NIGHT_HOURS = (23, 0, 1, 2, 3)


@dataclass(frozen=True, slots=True)
class Trouble:
    meter: str
    kind: str
    advice: str
    spoils_results: bool = True

    def __str__(self) -> str:
        return f"meter {self.meter}: {self.advice}"


class Sample:
    """A meter's latest readings, each with its arrival."""

    __slots__ = ("readings",)

    def __init__(self) -> None:
        self.readings: list[tuple[Reading, int]] = []

    def add(self, reading: Reading, received_ms: int) -> None:
        self.readings.append((reading, received_ms))
        del self.readings[:-32]

    @property
    def powers_w(self) -> list[float]:
        return [reading.power_w for reading, _ in self.readings if reading.power_w is not None]

    @property
    def gaps_s(self) -> list[float]:
        """Between powers, or between counter values if there is no power."""
        timed = [reading for reading, _ in self.readings if reading.power_w is not None]
        times_ms = sorted(reading.time_ms for reading in timed or [reading for reading, _ in self.readings])
        gaps_ms = [after - before for before, after in pairwise(times_ms) if after > before]
        return [gap_ms / 1000 for gap_ms in [gap for gap in gaps_ms if gap >= BURST_MS] or gaps_ms]

    @property
    def period_s(self) -> float | None:
        return median_low(gaps_s) if (gaps_s := self.gaps_s) else None


def find_troubles(meter: str, sample: Sample, router: Router, *, on_the_spot: bool) -> list[Trouble]:
    """`on_the_spot`: there is no backlog, and someone is there to judge what may be harmless."""
    settings, powers_w = router.settings_for(meter), sample.powers_w
    sizes_w = [abs(power_w) for power_w in powers_w]
    family = FAMILIES[settings.format]
    unit_is_open = not family.fixed_units and settings.power_unit not in ("W", "kW")
    found: list[tuple[str, str, bool]] = []

    if sizes_w and max(sizes_w) == 0:
        found.append(("zero", "every value is 0 W; check that the clamp is closed around one wire", False))
    elif sizes_w and unit_is_open and _look_like_kw(sizes_w):
        found.append(("kW", f'values such as {max(sizes_w):g} look like kW; set power_unit = "kW"', True))
    elif sizes_w and min(sizes_w) > _W_ABOVE and (unit_is_open or settings.power_unit == "kW"):
        advice = (
            f'{min(sizes_w) / 1000:,.0f} kW is more than a home draws; if that is W, set power_unit = "W"'
        )
        found.append(("W", advice, False))

    if powers_w and max(powers_w) < 0:
        mend = "remove invert" if settings.invert else "turn it round, or set invert = true"
        time_s = sample.readings[-1][0].time_ms / 1000
        if datetime.fromtimestamp(time_s, settings.zone or router.zone).hour in _NIGHT_HOURS:
            found.append(
                ("reversed", f"power is negative at night, so the clamp looks reversed; {mend}", True)
            )
        elif on_the_spot:
            advice = f"power is negative. Unless the home is exporting now, the clamp is reversed; {mend}"
            found.append(("reversed", advice, False))

    period_s = sample.period_s
    if not powers_w and len(sample.readings) > 1:
        advice = "only an energy counter is read, which gives energy and theft results but no appliances"
        found.append(("counter", f"{advice}; if the device sends power too, set power_path", False))
    elif period_s and period_s > APPLIANCE_PERIOD_S and not settings.send_on_change:
        advice = (
            f"a reading every {period_s:.0f} s is too slow for appliances, which need one every 60 s or less"
        )
        found.append(
            ("slow", f"{advice}. Energy and theft still work. To speed it up, {family.faster}", False)
        )

    if advice := _clock_advice(sample, on_the_spot):
        found.append(("clock", advice, True))
    return [Trouble(meter, *each) for each in found]


def _look_like_kw(sizes_w: list[float]) -> bool:
    """Small whole numbers are W: an empty house, or a battery that holds the grid near 0."""
    return max(sizes_w) < _KW_BELOW and any(size_w % 1 for size_w in sizes_w)


def _clock_advice(sample: Sample, no_backlog: bool) -> str:
    mend = "set the device's clock (NTP), and check the gateway's"
    if 2 * sum(reading.clock_fault for reading, _ in sample.readings) > len(sample.readings):
        return (
            "its clock is off: the times are unreadable, before 2000 or over an hour ahead, so arrival times "
            f"are used instead. Give the meter its timezone, or {mend}"
        )
    stamped = [(reading.time_ms, received_ms) for reading, received_ms in sample.readings if reading.stamped]
    if not stamped:
        return ""
    leads_ms = [time_ms - received_ms for time_ms, received_ms in stamped]
    # A backlog catches up, whereas a slow clock stays as far behind as it was.
    steady = max(leads_ms) - min(leads_ms) < (stamped[-1][0] - stamped[0][0]) / 2
    if min(leads_ms) < _CLOCK_SLACK_MS and not (max(leads_ms) < -_CLOCK_SLACK_MS and (steady or no_backlog)):
        return ""
    lead_ms = median_low(leads_ms)
    minutes = abs(lead_ms) / 60_000
    amount = f"{minutes / 1440:.0f} days" if minutes > 2880 else f"{minutes:.0f} minutes"
    if 25 < minutes < 14 * 60 + 5 and abs(math.remainder(lead_ms, 1_800_000)) < _CLOCK_SLACK_MS:
        mend = 'that looks like a time zone: give the meter the device\'s timezone, such as "+01:00"'
    return f"its clock is {amount} {'ahead of' if lead_ms > 0 else 'behind'} the gateway's; {mend}"


class Diagnosis:
    """Samples a stream of events now and then, and tells each trouble once."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self._due_ms: dict[str, int] = {}
        self._samples: dict[str, Sample] = {}
        self._told: set[tuple[str, str]] = set()
        self._told_of_kind = Counter[str]()

    def observe(self, event: Event, received_ms: int) -> tuple[Trouble, ...]:
        """The troubles that this event brings to light."""
        if type(event) is not Reading:
            if type(event) is Ignored and event.advice and event.meter:
                return self._untold([Trouble(event.meter, "settings", event.advice)])
            return ()
        meter = event.meter
        if received_ms < self._due_ms.get(meter, 0):
            return ()
        if meter not in self._samples and len(self._samples) + len(self._due_ms) >= _MAX_METERS:
            self._samples.clear()
            self._due_ms.clear()
        sample = self._samples.setdefault(meter, Sample())
        sample.add(event, received_ms)
        if len(sample.readings) < _SAMPLE or (len(sample.gaps_s) < _SAMPLE - 1 and len(sample.readings) < 32):
            return ()
        del self._samples[meter]
        self._due_ms[meter] = received_ms + _REST_MS
        return self._untold(find_troubles(meter, sample, self._router, on_the_spot=False))

    def _untold(self, troubles: list[Trouble]) -> tuple[Trouble, ...]:
        untold = []
        for trouble in troubles:
            if (trouble.meter, trouble.kind) in self._told or self._told_of_kind[trouble.kind] >= _MAX_TOLD:
                continue
            self._told.add((trouble.meter, trouble.kind))
            self._told_of_kind[trouble.kind] += 1
            if self._told_of_kind[trouble.kind] == _MAX_TOLD:
                trouble = replace(
                    trouble, advice=f"{trouble.advice} (`wattlens check` counts the rest like it)"
                )
            untold.append(trouble)
        return tuple(untold)
