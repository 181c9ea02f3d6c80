"""The real material of synthetic homes: appliance runs, and stretches of other loads."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from onnx_models.nilm import Appliance
from trainer.datasets import Home, Trace
from trainer.nilm.dice import Dice, join, stretch
from trainer.nilm.truth import runs
from wattlens.arrays import Floats

# Slower recordings have lost the shape that a fast meter would see.
FAST_PERIOD_S = 10
# An appliance that is on for more of the time than this is copied in stretches, to keep its rhythm.
_CYCLING_SHARE = 0.15
_HEATER_W = 700
_MOST_RUNS = 300


@dataclass
class Recordings:
    """What was recorded at one supply voltage. Each inner list, and each stretch, is one device."""

    runs_w: dict[str, list[list[Floats]]] = field(default_factory=lambda: defaultdict(list))
    stretches_w: dict[str, list[Floats]] = field(default_factory=lambda: defaultdict(list))
    other_runs_w: list[list[Floats]] = field(default_factory=list)
    circuits_w: list[Floats] = field(default_factory=list)
    rests_w: list[Floats] = field(default_factory=list)

    def add_appliance(self, name: str, rule: Appliance, power_w: Floats) -> None:
        known_w = _above_standby(power_w)
        starts, stops = runs(known_w, rule)
        if (
            len(starts) >= 20
            and (stops - starts).sum() > _CYCLING_SHARE * len(known_w)
            and rule.pause_s < 300
        ):
            self.stretches_w[name].append(known_w)
        elif found := _cut(known_w, rule):
            self.runs_w[name].append(found)

    def add_trace(self, trace: Trace, appliances: Mapping[str, Appliance]) -> None:
        if trace.kind in appliances:
            self.add_appliance(trace.kind, appliances[trace.kind], trace.power_w)
        elif found := _cut(_above_standby(trace.power_w), Appliance(on_w=300, pause_s=300)):
            self.other_runs_w.append(found)

    def add_home(self, home: Home, appliances: Mapping[str, Appliance]) -> None:
        if home.period_s > FAST_PERIOD_S:
            return
        for name, power_w in home.appliance_w.items():
            self.add_appliance(name, appliances[name], power_w)
        # Where more labels are missing, the sockets and the rest of the mains surely hide those appliances.
        well_labelled = len(appliances) - len(home.appliance_w) <= 1
        for name, power_w in home.other_w.items():
            if well_labelled or "outlet" not in name:
                self.circuits_w.append(_above_standby(power_w))
        if well_labelled:
            self.rests_w.append(_small_loads(home))


def _above_standby(power_w: Floats) -> Floats:
    known_w = power_w[~np.isnan(power_w)]
    if not len(known_w):
        return known_w
    standby_w = np.percentile(known_w, 5)
    return (known_w - standby_w).clip(0).astype(np.float32)


def _cut(power_w: Floats, rule: Appliance) -> list[Floats]:
    """An appliance's runs, less those far weaker than its usual ones (a drum light, a door left open)."""
    found = [
        power_w[max(start - 2, 0) : stop + 2].copy() for start, stop in zip(*runs(power_w, rule), strict=True)
    ]
    found = [run_w for run_w in found[:_MOST_RUNS] if len(run_w) < 2400]
    least_w = max(
        3 * rule.on_w if rule.on_w < 500 else 0, 0.1 * max((run_w.max() for run_w in found), default=0)
    )
    return [run_w for run_w in found if run_w.max() >= least_w]


def _small_loads(home: Home) -> Floats:
    """The unexplained mains, less the slots where sub-meter lag or a large unlabelled load would show."""
    labelled_w = np.sum(list(home.appliance_w.values()), axis=0)
    rest_w = _above_standby((home.mains_w - labelled_w)[_calm(labelled_w)])
    return rest_w[np.convolve(rest_w > _HEATER_W, np.ones(3), "same") == 0] if len(rest_w) > 3 else rest_w


def _calm(power_w: Floats) -> Floats:
    edges = np.abs(np.diff(power_w, prepend=power_w[0])) > 30
    calm: Floats = np.convolve(edges, np.ones(7), "same") == 0
    return calm


def vary_run(dice: Dice, device: Sequence[Floats], others: Sequence[Sequence[Floats]], gain: float) -> Floats:
    """One of a device's runs, with each heating and non-heating phase stretched on its own.

    A long run may take its motor phases, from some point on, from another device's run.
    """
    phases = _phases(dice.choice(device))
    if sum(map(len, phases)) < 150:
        run_w, longer = join(phases), dice.between(0.6, 1.8)
        # The edges of a short run tell a magnetron from a heater, so only the middle stretches.
        middle_w = run_w[4:-4]
        if len(phases) <= 3 and len(middle_w):
            run_w = join([run_w[:4], stretch(middle_w, len(run_w) * longer - 8), run_w[-4:]])
        return gain * run_w
    if dice.chance(0.3):
        phases[-1] = _phases(dice.choice(dice.choice(others)))[-1]
    motor_gain, pace = dice.between(0.65, 1.4), dice.between(0.8, 1.25)
    return join(
        [
            stretch(phase_w, len(phase_w) * pace * dice.between(0.7, 1.4))
            * (gain if phase_w.max() >= _HEATER_W else motor_gain)
            for phase_w in phases
        ]
    )


def _phases(run_w: Floats) -> list[Floats]:
    return np.split(run_w, np.flatnonzero(np.diff(run_w >= _HEATER_W)) + 1)


def vary_stretch(dice: Dice, devices: Sequence[Floats], slots: int) -> Floats:
    """A random stretch of one device's recording, played faster or slower."""
    power_w = dice.choice(devices)
    taken = dice.randrange(len(power_w)) + np.arange(slots) * dice.between(0.6, 1.4)
    return power_w.take(taken.astype(int), mode="wrap")
