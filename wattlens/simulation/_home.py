"""A whole home: its loads, the supply, and what its meter reports."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from typing import Self

import numpy as np
from numpy.random import Generator

from wattlens.arrays import Doubles, Floats, Ints
from wattlens.local_time import DAY_S, HOUR_S
from wattlens.simulation import _appliances
from wattlens.simulation._households import HOUSEHOLDS, Diary
from wattlens.simulation._pulses import MINUTE_S, join, pulses, sample

APPLIANCES = ("kettle", "fridge", "washing_machine", "microwave", "dishwasher")
START = datetime(2026, 1, 5, tzinfo=UTC)  # a Monday
_LATITUDE = math.radians(52)


@dataclass(frozen=True)
class Recording:
    """What a simulated meter reported, and what the appliances truly drew."""

    household: str
    period_s: float
    times_ms: Ints
    mains_w: Floats  # import positive
    appliance_w: Mapping[str, Floats]

    @property
    def energy_kwh(self) -> Doubles:
        """Energy imported in the period that starts at each reading."""
        return self._kwh(self.mains_w.clip(min=0))

    @property
    def appliance_kwh(self) -> dict[str, float]:
        """Each appliance's true total."""
        return {name: float(self._kwh(power_w).sum()) for name, power_w in self.appliance_w.items()}

    def before(self, end_ms: int) -> Self:
        """The readings up to, but not at, a time."""
        kept = self.times_ms < end_ms
        appliance_w = {name: power_w[kept] for name, power_w in self.appliance_w.items()}
        return replace(
            self, times_ms=self.times_ms[kept], mains_w=self.mains_w[kept], appliance_w=appliance_w
        )

    def payloads(self) -> Iterator[bytes]:
        """The readings as MQTT payloads in the `json` format."""
        for time_ms, power_w in zip(self.times_ms.tolist(), self.mains_w.tolist(), strict=True):
            yield b'{"timestamp":%d,"power_w":%d}' % (time_ms, power_w)

    def _kwh(self, power_w: Floats) -> Doubles:
        return power_w.astype(np.float64) * self.period_s / HOUR_S / 1000


def simulate(
    seed: int = 0,
    *,
    days: float = 1,
    period_s: float = 6,
    start: datetime = START,
    household: str | None = None,
    away_days: Collection[int] = (),
    solar_peak_w: float = 0,
    heat_pump_w: float = 0,
    under_reading: float = 0,
    under_reading_from_day: float = 0,
) -> Recording:
    """Simulate one home. Mains is in whole watts.

    The household is one of `HOUSEHOLDS`, by default chosen by the seed, and keeps the clock of `start`.
    Days count from 0. On `away_days` only the fridge and the base load run. From `under_reading_from_day`
    the meter misses the share `under_reading` of the power. A reading is the power at its instant, or
    with a period over 60 s the mean until the next.
    """
    household = household or list(HOUSEHOLDS)[seed % len(HOUSEHOLDS)]
    into_day_s = (start - datetime.combine(start, time(), start.tzinfo)).total_seconds()
    calendar = np.arange(math.ceil(days + into_day_s / DAY_S))
    habits, weather, noise = np.random.default_rng(seed).spawn(3)
    diary = Diary(
        habits,
        HOUSEHOLDS[household],
        (calendar + start.weekday()) % 7 >= 5,
        np.isin(calendar, list(away_days)),
    )
    elapsed_s = np.arange(round(days * DAY_S / period_s)) * float(period_s)
    clock_s = elapsed_s + into_day_s
    # Power goes with the square of the voltage, which wanders by 1.5%.
    supply = 1 + 0.03 * _wander(weather, clock_s, calendar.size, 2 * HOUR_S)
    jitter = min(1, math.sqrt(MINUTE_S / period_s))

    power_w = {}
    for name, load in _loads(seed, diary, heat_pump_w).items():
        load[:, 0] -= into_day_s
        steady_w = sample(load, elapsed_s.size, period_s, averaged=period_s > MINUTE_S)
        power_w[name] = steady_w * (supply + 0.006 * jitter * noise.standard_normal(elapsed_s.size))

    mains_w = np.sum(list(power_w.values()), axis=0)
    mains_w += 1.5 * jitter * noise.standard_normal(elapsed_s.size)
    if solar_peak_w:
        clear_sky = 0.6 + 0.4 * _wander(weather, clock_s, calendar.size, HOUR_S)
        mains_w -= solar_peak_w * clear_sky * _sunshine(start.timetuple().tm_yday * DAY_S + clock_s)
    mains_w[elapsed_s >= under_reading_from_day * DAY_S] *= 1 - under_reading
    return Recording(
        household=household,
        period_s=period_s,
        times_ms=np.rint((start.timestamp() + elapsed_s) * 1000).astype(np.int64),
        mains_w=mains_w.round().astype(np.float32),
        appliance_w={name: power_w[name].astype(np.float32) for name in APPLIANCES},
    )


def _loads(seed: int, diary: Diary, heat_pump_w: float) -> dict[str, Doubles]:
    def machine(number: int) -> Generator:
        # A stream of its own, so that a home keeps its machines whatever the days simulated.
        return np.random.default_rng([seed, number])

    return {
        "kettle": _appliances.kettle(machine(1), diary.starts_s(5, apart_s=10 * MINUTE_S)),
        "fridge": _appliances.fridge(machine(2), diary.away.size * DAY_S),
        "washing_machine": _appliances.washing_machine(machine(3), diary.starts_s(0.7, apart_s=3 * HOUR_S)),
        "microwave": _appliances.microwave(machine(4), diary.starts_s(2, apart_s=10 * MINUTE_S)),
        "dishwasher": _appliances.dishwasher(machine(5), diary.starts_s(0.7, apart_s=4 * HOUR_S)),
        "other": join(
            _appliances.oven(machine(6), diary.starts_s(0.5, apart_s=4 * HOUR_S)),
            _rest(machine(7), diary),
            _heat_pump(machine(8), diary, heat_pump_w),
        ),
    }


def _rest(rng: Generator, diary: Diary) -> Doubles:
    """The base load, night charging, lights, screens, a toaster and a vacuum cleaner."""
    base_w, charger_w, toaster_w = diary.household.base_w * rng.uniform(0.7, 1.3), 3400, rng.uniform(750, 950)
    lights_s, screens_s, toasts_s, cleans_s = map(diary.starts_s, (16, 5, 0.6, 0.2))
    nights_s = diary.daily_s(0.5, 5 * MINUTE_S)
    night_j = diary.household.night_kwh * 3.6e6 * rng.uniform(0.8, 1.2, nights_s.size)
    return join(
        pulses(0, diary.away.size * DAY_S, base_w),
        pulses(nights_s, night_j / charger_w, charger_w),
        pulses(lights_s, rng.uniform(10, 110, lights_s.size) * MINUTE_S, rng.uniform(8, 50, lights_s.size)),
        pulses(
            screens_s, rng.uniform(40, 150, screens_s.size) * MINUTE_S, rng.uniform(40, 220, screens_s.size)
        ),
        pulses(toasts_s, rng.uniform(120, 200, toasts_s.size), toaster_w),
        pulses(cleans_s, rng.uniform(5, 20, cleans_s.size) * MINUTE_S, 650),
    )


def _heat_pump(rng: Generator, diary: Diary, power_w: float) -> Doubles:
    """A run in every hour: longest before dawn, and in cold spells, which all homes share."""
    hours_s = diary.at_home(np.arange(0.0, diary.away.size * DAY_S, HOUR_S))
    duty = 0.45 + 0.15 * np.cos(2 * np.pi * (hours_s / DAY_S - 0.25)) + 0.12 * np.sin(hours_s / DAY_S)
    return pulses(hours_s + rng.uniform(0, 15 * MINUTE_S, hours_s.size), duty * HOUR_S, power_w)


def _wander(rng: Generator, clock_s: Doubles, days: int, step_s: int) -> Doubles:
    """A slow random curve within [-1, 1]."""
    knots_s = np.arange(0, days * DAY_S + 1, step_s)
    return np.interp(clock_s, knots_s, rng.uniform(-1, 1, knots_s.size))


def _sunshine(year_s: Doubles) -> Doubles:
    """The sine of the sun's elevation over southern England, or 0 at night."""
    declination = math.radians(-23.44) * np.cos(2 * np.pi * (year_s / DAY_S + 9) / 365)
    hour_cosine = -np.cos(2 * np.pi * year_s / DAY_S)
    sine: Doubles = (
        math.sin(_LATITUDE) * np.sin(declination) + math.cos(_LATITUDE) * np.cos(declination) * hour_cosine
    )
    return sine.clip(min=0)
