"""Simulated loads that are none of the appliances, so that the network learns what not to report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trainer.nilm.dice import Dice, Range, join
from wattlens.arrays import Floats


@dataclass(frozen=True)
class Switched:
    """A load that runs flat out for a while, and may then be cycled by a thermostat."""

    shares: tuple[float, float]  # of windows that have it, at 230 V and at 120 V
    watts: Range
    first_min: Range
    uses: int = 2  # at most, in a scene of seven hours
    cycling_min: Range | None = None
    on_min: Range = (1, 1)
    off_min: Range = (1, 1)
    fan_w: Range = (1, 1)
    ripple: Range = (0.001, 0.006)
    inrush: float = 0

    def run(self, dice: Dice, watts: float) -> Floats:
        pieces = [dice.flat(1, *self.first_min)]
        if self.cycling_min:
            on_min, off_min = dice.between(*self.on_min), dice.between(*self.off_min)
            pieces.append(
                dice.switching(dice.slots(*self.cycling_min), on_min, off_min, dice.between(0.03, 0.4))
            )
        on = join(pieces)
        on += self.inrush * dice.random() * np.diff(on, prepend=np.float32(0)).clip(0)
        ripple = 1 + dice.between(*self.ripple) * dice.noise(len(on))
        run_w: Floats = watts * on * ripple + dice.between(*self.fan_w)
        return run_w


SWITCHED = {
    "oven": Switched((0.22, 0), (1700, 3300), (5, 20), 2, (10, 100), (0.4, 4), (1, 7), (15, 90)),
    "range oven": Switched((0, 0.15), (2400, 4400), (5, 14), 2, (10, 80), (0.4, 2.5), (2.5, 9)),
    "grill": Switched((0.1, 0.05), (1200, 2800), (5, 35)),
    "hob": Switched((0.22, 0.2), (800, 2400), (1, 10), 4, (3, 45), (0.08, 0.8), (0.1, 1.2)),
    "induction hob": Switched((0.06, 0), (500, 3200), (2, 25), 4, ripple=(0.005, 0.05)),
    "shower": Switched((0.16, 0), (6500, 10800), (2.5, 16), 4),
    "immersion heater": Switched((0.1, 0), (2500, 3300), (8, 100), 2, (5, 240), (4, 14), (20, 90)),
    "water heater": Switched((0, 0.08), (3400, 4700), (5, 50), 3),
    "space heater": Switched((0.1, 0.1), (500, 2500), (8, 120), 2, (10, 240), (1.5, 15), (1.5, 15)),
    "storage heater": Switched((0.03, 0), (1200, 5000), (60, 300)),
    "tumble dryer": Switched((0.1, 0), (1400, 2700), (8, 60), 2, (10, 70), (0.7, 8), (0.4, 3), (120, 280)),
    "air conditioner": Switched(
        (0.02, 0.15), (600, 4000), (6, 60), 1, (60, 380), (5, 25), (5, 30), inrush=0.6
    ),
    "furnace": Switched((0, 0.2), (280, 800), (4, 30), 1, (60, 380), (4, 15), (8, 40), inrush=0.6),
    "boiler pump": Switched(
        (0.25, 0), (50, 200), (10, 150), 3, (5, 120), (1, 12), (1, 8), (2, 70), (0.005, 0.06)
    ),
    "car charger": Switched((0.04, 0.04), (1400, 7400), (45, 380), 1),
    "toaster": Switched((0.22, 0.2), (650, 1150), (1.2, 4.5), 3),
    "large toaster": Switched((0.08, 0.1), (1350, 1950), (1.5, 4.5), 3),
    "iron": Switched((0.1, 0.08), (1000, 2600), (0.5, 1.5), 2, (5, 60), (0.12, 0.5), (0.3, 2)),
    "hair dryer": Switched((0.1, 0.15), (600, 2100), (0.5, 9), 3, ripple=(0.003, 0.05)),
    "vacuum cleaner": Switched((0.1, 0.08), (500, 1900), (1, 15), 4, ripple=(0.01, 0.06), inrush=0.3),
    "anything": Switched((0.25, 0.25), (150, 900), (0.2, 90), 6, ripple=(0.002, 0.1), inrush=0.3),
    "brief": Switched((0.2, 0.2), (100, 3000), (0.1, 0.3), 6),
}


def _lights_and_screens(dice: Dice, slots: int) -> Floats:
    load_w = np.zeros(slots, np.float32)
    for _ in range(round(dice.between(3, 45))):
        part_w = load_w[dice.randrange(slots) :][: dice.slots(0.5, 300)]
        watts = dice.between(6, 260)
        part_w += watts
        if dice.chance(0.25):
            part_w += watts * dice.between(0.02, 0.25) * dice.wander(len(part_w), dice.randint(1, 12))
    return load_w


def _heat_pump(dice: Dice, slots: int) -> Floats:
    running = dice.switching(slots, dice.between(15, 120), dice.between(5, 60), 0.3)
    ramp = dice.randint(3, 30)
    running = np.convolve(running, np.full(ramp, 1 / ramp, np.float32), "same")
    load_w: Floats = (
        dice.between(400, 2800) * running * np.exp(dice.between(0.03, 0.3) * dice.wander(slots, 60))
    )
    return load_w


def _solar(dice: Dice, slots: int) -> Floats:
    sun = np.sin(np.linspace(0, 1.7, slots, dtype=np.float32) + dice.uniform(-0.3, 1.7)).clip(0)
    sky = dice.between(0.05, 3) * (dice.wander(slots, dice.randint(8, 120)) + 0.2 * dice.wander(slots, 5))
    clear = 0.6 + 0.4 * np.tanh(sky + dice.uniform(-1.5, 1.5))
    load_w: Floats = -dice.between(500, 4500) * sun * clear
    return load_w


# Loads that last a whole scene, with their shares of windows as above.
CONTINUOUS: dict[str, tuple[tuple[float, float], Callable[[Dice, int], Floats]]] = {
    "lights and screens": ((0.8, 0.7), _lights_and_screens),
    "heat pump": ((0.04, 0.03), _heat_pump),
    "solar": ((0.06, 0.04), _solar),
}
