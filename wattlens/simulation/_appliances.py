"""The power signatures of appliances. Each function draws one home's machine, then all its runs."""

import numpy as np
from numpy.random import Generator

from wattlens.arrays import Doubles
from wattlens.simulation._pulses import MINUTE_S, join, pulses


def kettle(rng: Generator, starts_s: Doubles) -> Doubles:
    """One flat block, as long as it takes to boil between 0.35 and 1.3 litres."""
    element_w = rng.uniform(2200, 3000)
    heat_j = rng.uniform(0.35, 1.3, starts_s.size) * 420_000
    return pulses(starts_s, heat_j / element_w, element_w)


def microwave(rng: Generator, starts_s: Doubles) -> Doubles:
    """A fan, then a magnetron that draws less as it warms. Half the time, a stir and a second burst."""
    power_w = rng.uniform(1150, 1550)
    first_s = rng.choice([40, 60, 90, 120, 180, 240], starts_s.size)
    again_s = rng.choice([0, 0, 30, 60], starts_s.size)
    bursts_s = np.concatenate([starts_s, starts_s + first_s + 15])[:, None]
    lengths_s = np.concatenate([first_s, again_s])[:, None]
    heating_s = (lengths_s - 4).clip(min=0)
    return join(
        pulses(bursts_s, lengths_s, 60),
        pulses(bursts_s + 4, heating_s, 0.9 * power_w - 60),
        pulses(bursts_s + 4, np.minimum(heating_s, [8, 20, 35, 55, 80, 120, 180]), power_w / 70),
    )


def fridge(rng: Generator, span_s: float) -> Doubles:
    """A compressor that cycles day and night, with an inrush and a sag as the pressure settles."""
    power_w, cycle_s, duty = rng.uniform(75, 125), rng.uniform(50, 80) * MINUTE_S, rng.uniform(0.3, 0.5)
    cycles_s = cycle_s * rng.uniform(0.9, 1.1, int(span_s / cycle_s / 0.9) + 3)
    starts_s = cycles_s.cumsum() - cycle_s * rng.uniform(1.1, 2.1)
    on_s = cycle_s * duty * rng.uniform(0.85, 1.15, starts_s.size)
    sag_s = on_s[:, None] * [0.02, 0.05, 0.1, 0.3, 0.6]
    return join(
        pulses(starts_s, on_s, power_w),
        pulses(starts_s[:, None], sag_s, 0.03 * power_w),
        pulses(starts_s, 1.0, 5 * power_w),
    )


def washing_machine(rng: Generator, starts_s: Doubles) -> Doubles:
    """A drum that turns and rests throughout, one early heating phase, rinses and a rising spin."""
    heater_w, drum_w, turn_s = rng.uniform(1800, 2150), rng.uniform(110, 230), rng.uniform(15, 23)
    usual_s = rng.uniform(75, 105) * MINUTE_S
    runs = []
    for start_s in starts_s:
        wash_s = usual_s * rng.uniform(0.9, 1.1)
        turns_s = np.arange(90, wash_s, turn_s)
        spin = pulses(wash_s + np.array([0, 90, 300]), [480, 390, 180], [220, 110, 120])
        run = join(
            pulses(0, wash_s + 600, 12),
            pulses(turns_s, 0.7 * turn_s, drum_w * rng.uniform(0.7, 1.2, turns_s.size)),
            pulses(rng.uniform(4, 7) * MINUTE_S, rng.uniform(11, 19) * MINUTE_S, heater_w),
            pulses(wash_s * np.array([0.62, 0.75, 0.88]), 100, 200),
            spin,
        )
        runs.append(run + np.array([start_s, 0, 0]))
    return join(*runs)


def dishwasher(rng: Generator, starts_s: Doubles) -> Doubles:
    """A steady pump under two long heating phases, the wash and the hot rinse."""
    heater_w, pump_w = rng.uniform(1750, 2200), rng.uniform(70, 120)
    soak_s = rng.uniform(25, 40) * MINUTE_S
    wash_at_s = starts_s + rng.uniform(13, 18) * MINUTE_S
    wash_s, rinse_s = rng.uniform(10, 15, (2, starts_s.size)) * MINUTE_S
    drain_at_s = wash_at_s + wash_s + soak_s
    return join(
        pulses(starts_s, drain_at_s - starts_s, pump_w),
        pulses(wash_at_s, wash_s, heater_w),
        pulses(drain_at_s, 120, 25),
        pulses(drain_at_s + 120, 600 + rinse_s + 120, pump_w),
        pulses(drain_at_s + 720, rinse_s, heater_w),
        pulses(drain_at_s + 840 + rinse_s, 180, 25),
    )


def oven(rng: Generator, starts_s: Doubles) -> Doubles:
    """A warm-up, then a thermostat's short bursts over a fan."""
    element_w = rng.uniform(1900, 2500)
    warm_s = rng.uniform(7, 10, starts_s.size) * MINUTE_S
    bursts_s = (starts_s + warm_s)[:, None] + np.arange(1, 10) * 200 - 70
    return join(
        pulses(starts_s, warm_s, element_w),
        pulses(bursts_s, rng.uniform(55, 75, bursts_s.shape), element_w),
        pulses(starts_s, warm_s + 1900, 45),
    )
