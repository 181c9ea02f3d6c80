"""Pools of seven-hour scenes, one for each kind of load. A synthetic home is a sum of crops from them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from onnx_models.nilm import Appliance
from trainer.nilm.dice import Dice
from trainer.nilm.distractors import CONTINUOUS, SWITCHED, Switched
from trainer.nilm.programmes import PROGRAMMES
from trainer.nilm.recordings import Recordings, vary_run, vary_stretch
from wattlens.arrays import Floats

SCENE_SLOTS = 4200


@dataclass(frozen=True)
class Habit:
    """How an appliance appears in synthetic homes. Pairs are for 230 V and 120 V homes."""

    shares: tuple[float, float] = (0.35, 0.35)  # of windows
    uses: int = 3  # at most, in a scene
    # The least, usual and most that devices draw. Without them, real recordings vary by a fifth.
    watts: tuple[tuple[float, float, float], tuple[float, float, float]] | None = None


_HABITS = {
    "kettle": Habit((0.55, 0.03), 7, ((1700, 2850, 3150), (1100, 1400, 1500))),
    "fridge": Habit((0.96, 0.96), watts=((55, 80, 160), (100, 160, 240))),
    "washing_machine": Habit((0.3, 0.3), 2),
    "microwave": Habit((0.45, 0.55), 7, ((950, 1300, 1700), (1100, 1600, 2000))),
    "dishwasher": Habit((0.32, 0.35), 1),
}


@dataclass(frozen=True)
class Source:
    """One kind of load at one supply voltage."""

    appliance: int | None  # its row among the labels; None for a distractor
    low_voltage: bool
    share: float
    follows_the_day: bool
    scene: Callable[[Dice], Floats]


def sources(recorded: Mapping[bool, Recordings], appliances: Mapping[str, Appliance]) -> Iterator[Source]:
    """Every kind of load that the recordings and the simulators can supply, keyed by "is 120 V"."""
    for low, here in recorded.items():
        there = recorded[not low]
        for row, (name, rule) in enumerate(appliances.items()):
            habit = _HABITS.get(name, Habit())
            watts = habit.watts and habit.watts[low]
            if stretches := here.stretches_w[name] or there.stretches_w[name]:
                scene = partial(_cycling_scene, stretches, rule, watts)
                yield Source(row, low, habit.shares[low], False, scene)
                yield Source(row, low, 0.15 * habit.shares[low], False, scene)  # a second fridge or a freezer
                continue
            # Short runs have the same shape at either voltage, once rescaled. Programmes differ.
            devices = here.runs_w[name] + (there.runs_w[name] if watts or not here.runs_w[name] else [])
            programme = partial(PROGRAMMES[name], low_voltage=low) if name in PROGRAMMES else None
            if devices or programme:
                scene = partial(_run_scene, devices, programme, habit.uses, watts)
                yield Source(row, low, habit.shares[low], name != "dishwasher", scene)
        for name, load in SWITCHED.items():
            if load.shares[low] and name.replace(" ", "_") not in appliances:
                yield Source(None, low, load.shares[low], True, partial(_switched_scene, load))
        for name, (shares, simulate) in CONTINUOUS.items():
            if name.replace(" ", "_") not in appliances:
                yield Source(None, low, shares[low], False, partial(_whole_scene, simulate))
        if here.other_runs_w:
            yield Source(None, low, 0.3, True, partial(_run_scene, here.other_runs_w, None, 3, None))
        circuits = (here.circuits_w or there.circuits_w, 0.9 if low else 0.25)
        for stretches, share in (circuits, circuits, (here.rests_w or there.rests_w, 0.6)):
            if usable := [power_w for power_w in stretches if len(power_w) > SCENE_SLOTS]:
                yield Source(None, low, share, False, partial(_background_scene, usable))


def _scatter(dice: Dice, runs_w: list[Floats]) -> Floats:
    """Place runs one after another on a loop, some close together, as a household's uses are."""
    scene_w = np.zeros(SCENE_SLOTS, np.float32)
    at = 0
    for run_w in runs_w:
        if at + len(run_w) >= SCENE_SLOTS:
            break
        late = dice.random() * dice.chance(0.5)  # a load seldom switches on a slot's edge
        scene_w[at : at + len(run_w)] += (1 - late) * run_w
        scene_w[at + 1 : at + 1 + len(run_w)] += late * run_w
        at += len(run_w) + (dice.slots(0.3, 15) if dice.chance(0.3) else dice.slots(15, 130))
    return np.roll(scene_w, dice.randrange(SCENE_SLOTS))


def _run_scene(
    devices: list[list[Floats]],
    programme: Callable[[Dice], Floats] | None,
    uses: int,
    watts: tuple[float, float, float] | None,
    dice: Dice,
) -> Floats:
    count = dice.randint(1, uses)
    if programme and (not devices or dice.chance(0.5)):
        runs_w = [programme(dice) for _ in range(count)]
    else:
        device, gain = dice.choice(devices), dice.between(0.82, 1.18)
        runs_w = [vary_run(dice, device, devices, gain) for _ in range(count)]
    if watts:
        device_w = dice.triangular(watts[0], watts[2], watts[1])
        runs_w = [run_w * (device_w / _working_w(run_w)) for run_w in runs_w]
    return _scatter(dice, runs_w)


def _working_w(run_w: Floats) -> float:
    high_w = np.sort(run_w[run_w >= 0.6 * run_w.max()])
    return float(high_w[len(high_w) * 2 // 3])


def _cycling_scene(
    stretches: list[Floats], rule: Appliance, watts: tuple[float, float, float] | None, dice: Dice
) -> Floats:
    scene_w = vary_stretch(dice, stretches, SCENE_SLOTS)
    running_w = scene_w[scene_w >= 0.6 * rule.on_w]
    if not watts or len(running_w) < 100:
        return scene_w * dice.between(0.82, 1.18)
    return scene_w * (dice.triangular(watts[0], watts[2], watts[1]) / float(np.median(running_w)))


def _switched_scene(load: Switched, dice: Dice) -> Floats:
    watts = dice.uniform(*load.watts)
    runs_w = [
        load.run(dice, watts if dice.chance(0.7) else dice.uniform(*load.watts))[: SCENE_SLOTS - 2]
        for _ in range(dice.randint(1, load.uses))
    ]
    return _scatter(dice, runs_w)


def _whole_scene(simulate: Callable[[Dice, int], Floats], dice: Dice) -> Floats:
    return simulate(dice, SCENE_SLOTS)


def _background_scene(stretches: list[Floats], dice: Dice) -> Floats:
    # Most circuits idle most of the time, so take the busier of two stretches.
    busier_w = max((vary_stretch(dice, stretches, SCENE_SLOTS) for _ in range(2)), key=np.ptp)
    return busier_w * dice.between(0.7, 1.3)
