"""What meters do to a load: slower readings, averaged or instantaneous, and gaps."""

import numpy as np

from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from trainer.nilm.dice import Dice
from wattlens.arrays import Floats
from wattlens.grid import SLOT_MS


def slow_down(power_w: Floats, period_s: float, averaged: bool) -> Floats:
    """The last axis as a meter with this period would give it, each reading held until the next."""
    slots = power_w.shape[-1]
    starts = np.arange(0, slots, 1000 * period_s / SLOT_MS).astype(int)
    held = np.diff(starts, append=slots)
    if averaged:
        return np.repeat(np.add.reduceat(power_w, starts, axis=-1) / held.astype(np.float32), held, axis=-1)
    return np.repeat(power_w[..., starts], held, axis=-1)


def lose_readings(dice: Dice, window_w: Floats) -> None:
    """Blank parts of a window as live inference, a meter's first hours and outages do."""
    if dice.chance(0.14):
        window_w[-(AHEAD_SLOTS if dice.chance(0.7) else dice.randint(1, AHEAD_SLOTS + BLOCK_SLOTS)) :] = (
            np.nan
        )
    if dice.chance(0.06):
        window_w[: len(window_w) - AHEAD_SLOTS - dice.slots(0.5, 150)] = np.nan
    if dice.chance(0.08):
        window_w[dice.randrange(len(window_w)) :][: dice.slots(1, 60)] = np.nan
