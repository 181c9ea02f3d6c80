"""Simulated runs of the built-in appliances. Recordings cover few makes; these fill the range between."""

from collections.abc import Callable

import numpy as np

from trainer.nilm.dice import Dice, join
from wattlens.arrays import Floats


def _heater(dice: Dice, watts: float, low_min: float, high_min: float) -> Floats:
    heat_w = dice.flat(watts, low_min, high_min)
    return heat_w * np.linspace(1 + dice.uniform(0, 0.025), 1, len(heat_w), dtype=np.float32)


def _kettle(dice: Dice, low_voltage: bool) -> Floats:
    return _heater(
        dice, dice.uniform(1100, 1500) if low_voltage else dice.triangular(1700, 3150, 2850), 0.6, 4.5
    )


def _microwave(dice: Dice, low_voltage: bool) -> Floats:
    """One or more bursts. Below full power, the magnetron switches on and off while the fan runs."""
    pieces = []
    fan_w, droop = dice.between(30, 90), dice.uniform(0, 0.02)
    for _ in range(dice.choice((1, 1, 1, 2, 3))):
        if dice.chance(0.15):
            period_min, duty = dice.between(0.3, 0.7), dice.uniform(0.25, 0.75)
            on = dice.switching(dice.slots(2, 15), period_min * duty, period_min * (1 - duty), 0.01)
        else:
            on = join([dice.flat(dice.random(), 0.1, 0.1), dice.flat(1, 0.3, 6)])
        warming = np.exp(-np.arange(len(on)) / 30) - 1
        pieces += [
            fan_w
            + (1600 if low_voltage else 1300) * on * (1 + 5 * droop * warming + 0.008 * dice.noise(len(on)))
        ]
        pieces += [dice.flat(dice.choice((0, 25)), 0.1, 2)]
    return join(pieces)


def _dishwasher(dice: Dice, low_voltage: bool) -> Floats:
    heater_w = dice.uniform(550, 1150) if low_voltage else dice.triangular(1450, 2700, 1950)
    pump_w = dice.between(120, 450) if low_voltage else dice.between(30, 160)
    drain_w = pump_w * dice.uniform(0.5, 1.2) if low_voltage else dice.between(15, 60)
    ripple = dice.between(0.002, 0.15)

    def pump(low_min: float, high_min: float) -> Floats:
        steady_w = dice.flat(pump_w, low_min, high_min)
        return steady_w * (1 + ripple * dice.noise(len(steady_w)))

    def heat(low_min: float, high_min: float) -> Floats:
        return _heater(dice, heater_w + pump_w, low_min, high_min)

    def change_water() -> list[Floats]:
        return [dice.flat(drain_w, 0.4, 1.2), dice.flat(5, 0.5, 2)]

    pieces = change_water() if dice.chance(0.7) else []
    for _ in range(dice.choice((0, 1, 2, 3) if low_voltage else (0, 1))):
        pieces += [pump(3, 6) if low_voltage else pump(4, 16), *change_water()]
    if dice.chance(0.25):
        pieces += [pump(4, 15)]
    if not low_voltage and dice.chance(0.2):  # an intensive programme heats its prewash
        pieces += [pump(0.3, 4), heat(4, 17), pump(2, 20), *change_water()]
    pieces += [pump(0.3, 5), heat(8, 42 if low_voltage else 24), pump(1, 30) if low_voltage else pump(5, 65)]
    for _ in range(dice.choice((0, 0, 0, 1, 2))):
        pieces += [heat(1, 7), pump(3, 20)]
    for _ in range(dice.choice((0, 1, 1, 1, 2))):
        pieces += [*change_water(), pump(2, 12), *([heat(2, 14)] if dice.chance(0.15) else [])]
    last_rinse = pump(3, 10) if low_voltage and dice.chance(0.3) else heat(8, 22)
    pieces += [*change_water(), pump(0.3, 8), last_rinse, pump(0.2, 4), dice.flat(drain_w, 0.4, 1.2)]
    if low_voltage and dice.chance(0.6):
        drying_w = dice.flat(heater_w * dice.choice((1, 1, 0.5)), 8, 30)
        pulses = dice.switching(len(drying_w), dice.between(1, 6), 1, 0.05) if dice.chance(0.4) else 1
        pieces += [dice.flat(5, 0.2, 4), drying_w * pulses]
    elif dice.chance(0.5):
        pieces += [dice.flat(3, 3, 28), dice.flat(drain_w, 0.3, 1)]
    return join(pieces)


def _front_loader(dice: Dice) -> Floats:
    heater_w, motor_w = dice.triangular(1500, 2500, 1950), dice.between(60, 320)
    turn_min, rest_min = dice.between(0.1, 0.6), dice.between(0.05, 0.3)

    def tumble(low_min: float, high_min: float) -> Floats:
        slots = dice.slots(low_min, high_min)
        turning = dice.switching(slots, turn_min, rest_min, 0.1)
        tumble_w: Floats = 6 + motor_w * dice.uniform(0.7, 1.2) * turning * np.exp(0.25 * dice.noise(slots))
        return tumble_w

    def heat(low_min: float, high_min: float) -> Floats:
        return heater_w + tumble(low_min, high_min)

    def spin(top_w: float, low_min: float, high_min: float) -> list[Floats]:
        slots = dice.slots(low_min, high_min)
        ramp = np.linspace(0.3, 1, slots, dtype=np.float32) * np.exp(0.15 * dice.wander(slots, 4))
        return [dice.flat(30, 0.4, 1.5), top_w * ramp, dice.flat(8, 0.5, 2)]

    pieces = [dice.flat(10, 0.3, 2), tumble(1.5, 12)]
    if dice.chance(0.93):
        pieces.append(heat(3, 26))
        for _ in range(dice.choice((0, 0, 1, 1, 2, 4))):
            pieces += [tumble(0.5, 10), heat(0.5, 5)]
    pieces.append(tumble(6, 70))
    for _ in range(dice.randint(1, 4)):
        pieces += [*spin(dice.between(150, 500), 1, 4), tumble(2.5, 9)]
    return join([*pieces, *spin(dice.between(250, 750), 3, 13), tumble(0.5, 3)])


def _top_loader(dice: Dice) -> Floats:
    motor_w, ripple = dice.between(250, 750), dice.between(0.03, 0.3)
    pieces = []
    for agitate_min in ((7, 16), (2, 6)):
        agitate_w = dice.flat(motor_w, *agitate_min)
        spin_w = dice.flat(motor_w * dice.uniform(0.7, 1.1), 3, 8)
        pieces += [dice.flat(10, 2, 5), agitate_w * (1 + ripple * dice.noise(len(agitate_w)))]
        pieces += [dice.flat(5, 0.1, 1), spin_w * (1 + 0.04 * dice.noise(len(spin_w)))]
    return join(pieces)


def _split_phase_dryer(dice: Dice) -> Floats:
    heater_w, motor_w = dice.uniform(3800, 5900), dice.uniform(180, 450)
    cycling = dice.switching(dice.slots(15, 70), dice.between(0.6, 5), dice.between(0.7, 4), 0.15)
    return motor_w + heater_w * join([dice.flat(1, 2, 25), cycling, dice.flat(0, 1, 10)])


def _washing_machine(dice: Dice, low_voltage: bool) -> Floats:
    if not low_voltage:
        return _front_loader(dice)
    # North American data sets meter the washer and the dryer as one.
    return _split_phase_dryer(dice) if dice.chance(0.6) else _top_loader(dice)


PROGRAMMES: dict[str, Callable[..., Floats]] = {
    "kettle": _kettle,
    "microwave": _microwave,
    "dishwasher": _dishwasher,
    "washing_machine": _washing_machine,
}
