"""Random pieces of load curves. Times are in minutes, and curves are watts per 6 s slot."""

import math
import random
from collections.abc import Sequence

import numpy as np

from wattlens.arrays import Floats

Range = tuple[float, float]
SLOTS_PER_MINUTE = 10


class Dice(random.Random):
    """Single draws from the standard library, which is quicker at them, and arrays from NumPy."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.arrays = np.random.default_rng(self.getrandbits(64))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def between(self, low: float, high: float) -> float:
        """Uniform on a log scale, as sizes and durations tend to be."""
        return low if low == high else math.exp(self.uniform(math.log(low), math.log(high)))

    def slots(self, low_min: float, high_min: float) -> int:
        return max(1, round(self.between(low_min, high_min) * SLOTS_PER_MINUTE))

    def noise(self, slots: int) -> Floats:
        return self.arrays.standard_normal(slots, np.float32)

    def wander(self, slots: int, every: int) -> Floats:
        """Noise of unit size that drifts, taking a new direction every so many slots."""
        knots = self.noise(slots // every + 2)
        return np.interp(np.arange(slots) / every, np.arange(len(knots)), knots).astype(np.float32)

    def flat(self, watts: float, low_min: float, high_min: float) -> Floats:
        return np.full(self.slots(low_min, high_min), watts, np.float32)

    def switching(self, slots: int, on_min: float, off_min: float, jitter: float) -> Floats:
        """The share of each slot for which a thermostat or a reversing motor is on. It starts off."""
        turns = 2 * int(slots / SLOTS_PER_MINUTE / (on_min + off_min) * 1.5 + 2)
        lengths = np.exp(jitter * self.noise(turns)).reshape(-1, 2) * (off_min, on_min) * SLOTS_PER_MINUTE
        ends, on_so_far = np.cumsum(lengths), np.cumsum(lengths * (0, 1))
        # Some meters average over the slot, and some take one instant of it.
        seen = 1 if self.chance(0.5) else 0.1
        at = np.arange(slots)
        on: Floats = (np.interp(at + seen, ends, on_so_far) - np.interp(at, ends, on_so_far)).astype(
            np.float32
        )
        return on / seen


def join(pieces: Sequence[Floats]) -> Floats:
    return np.concatenate(pieces, dtype=np.float32)


def stretch(curve_w: Floats, slots: float) -> Floats:
    """The same curve over another number of slots, with its first and last slots and its sharp edges kept."""
    stretched_w: Floats = curve_w[np.linspace(0, len(curve_w) - 1, max(1, round(slots))).round().astype(int)]
    return stretched_w
