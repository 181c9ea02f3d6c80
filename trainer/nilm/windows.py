"""Training windows: real mains with some synthetic loads added, and wholly synthetic homes."""

from collections.abc import Sequence
from datetime import UTC
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.manifest import digest
from onnx_models.nilm.clock import clock_features
from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from trainer.datasets import Home, Trace
from trainer.nilm.dice import Dice
from trainer.nilm.meter import lose_readings, slow_down
from trainer.nilm.recipe import Recipe
from trainer.nilm.recordings import FAST_PERIOD_S, Recordings
from trainer.nilm.scenes import SCENE_SLOTS, sources
from trainer.nilm.truth import is_on
from wattlens.arrays import Bools, Floats, Ints
from wattlens.errors import WattlensError
from wattlens.grid import DAY_SLOTS, SLOT_MS

# Made beyond the window's end, so that a run cut off there is still labelled as a run.
_MARGIN_SLOTS = 300
# Real windows start on whole minutes, where slow meters' readings fall.
_MINUTE_SLOTS = 10
_YEAR_SLOTS = 365 * DAY_SLOTS
_STEPS_PER_POOL = 2000
_PERIODS_S = {6: 38, 8: 6, 10: 6, 15: 3, 20: 2, 30: 30, 60: 15}
# How busy a household is in each hour, against its average.
_BUSY = np.array([4, 3, 3, 3, 3, 5, 9, 14, 14, 12, 11, 11, 12, 12, 11, 11, 13, 16, 16, 14, 13, 11, 9, 6]) / 10


class Batch(NamedTuple):
    mains_w: Floats  # [N, slots], NaN where unknown
    clock: Floats  # [N, 4]
    power_w: Floats  # [N, appliances, slots]
    on: Bools  # [N, appliances, slots]
    labelled: Bools  # [N, appliances, slots]


class Windows:
    """A batch depends only on the seed and the step, so resuming a training changes nothing."""

    def __init__(self, homes: Sequence[Home], traces: Sequence[Trace], recipe: Recipe) -> None:
        self._recipe, self._rules = recipe, recipe.rules
        self._slots = recipe.network.window_slots + _MARGIN_SLOTS
        starts = [_window_starts(home, self._slots) for home in homes]
        self._homes = [(home, found) for home, found in zip(homes, starts, strict=True) if len(found)]
        if not self._homes:
            raise WattlensError(
                f"no home has {self._slots * SLOT_MS / 3.6e6:g} hours of mains readings to train on"
            )
        # A long recording counts for more, but is still one household.
        self._weights = [len(found) ** 0.4 for _, found in self._homes]
        recorded = {False: Recordings(), True: Recordings()}
        for home in homes:
            recorded[recipe.is_low_voltage(home.name)].add_home(home, self._rules)
        for trace in traces:
            recorded[False].add_trace(trace, self._rules)
        self._sources = list(sources(recorded, self._rules))
        self._pools: list[Floats] = []
        self._pool_round = -1
        seen = [(home.name, len(home.mains_w)) for home in homes] + [len(trace.power_w) for trace in traces]
        self.fingerprint = digest(f"{recipe.model_dump_json()} {seen}".encode())

    def batch(self, step: int) -> Batch:
        recipe = self._recipe
        self._fill_pools(step // _STEPS_PER_POOL)
        dice = Dice(f"batch {recipe.seed} {step}")
        count, window_slots = round(recipe.batch_windows * recipe.drawn_per_kept), recipe.network.window_slots
        # Row 0 is the mains, and the appliances follow.
        power_w = np.zeros((count, 1 + len(self._rules), self._slots), np.float32)
        homes = [
            self._copy_real(dice, rows_w) if dice.chance(recipe.real_share) else None for rows_w in power_w
        ]
        real = np.array([home is not None for home in homes])
        low_voltage = np.array(
            [recipe.is_low_voltage(home[0].name) if home else dice.chance(0.27) for home in homes]
        )
        clock = clock_features(
            np.array([home[1] if home else dice.randrange(_YEAR_SLOTS) for home in homes]),
            [home[0].zone if home else UTC for home in homes],
        )
        busy = _BUSY[np.rint((clock[:, 0] + 0.5) * 23).astype(int)] * np.exp(0.4 * dice.noise(count))
        self._add_synthetic(dice, power_w, real, low_voltage, busy)
        # Without this, the habits of a few homes would be memorised.
        clock[dice.arrays.random(count) < recipe.clock_dropout] = 0

        # Quiet windows teach little. Choosing by the mains alone leaves the odds of each answer as they were.
        recent_w = power_w[:, 0, max(0, window_slots - 600) : window_slots]
        lively = np.fmax.reduce(recent_w, axis=1) - np.fmin.reduce(recent_w, axis=1) > 600
        kept = np.argsort(dice.arrays.exponential(np.where(lively, 1, 4)))[: recipe.batch_windows]
        power_w, clock = power_w[kept], clock[kept]
        for rows_w, home in zip(power_w, (homes[row] for row in kept), strict=True):
            _measure(dice, rows_w, home[0].period_s if home else None)
        truth_w = power_w[:, 1:]
        on = np.stack([is_on(truth_w[:, row], rule) for row, rule in enumerate(self._rules.values())], axis=1)
        mains_w, truth_w = power_w[:, 0, :window_slots].copy(), truth_w[..., :window_slots]
        for window_w in mains_w:
            lose_readings(dice, window_w)
        labelled = ~(np.isnan(truth_w) | np.isnan(mains_w[:, None]))
        return Batch(mains_w, clock, np.fmax(truth_w, 0), on[..., :window_slots], labelled)

    def _fill_pools(self, pool_round: int) -> None:
        if pool_round == self._pool_round:
            return
        dice, self._pool_round = Dice(f"pool {self._recipe.seed} {pool_round}"), pool_round
        windows = self._recipe.batch_windows * min(self._recipe.steps, _STEPS_PER_POOL)
        self._pools = []
        for source in self._sources:
            uses = windows * source.share * (0.3 if source.low_voltage else 0.7)
            scenes = 2 + int(min(uses / 20, 1500))
            pool_w = np.array([source.scene(dice) for _ in range(scenes)], np.float32)
            if self._slots > SCENE_SLOTS:
                pool_w = np.tile(pool_w, self._slots // SCENE_SLOTS + 1)
            self._pools.append(sliding_window_view(pool_w, self._slots, axis=1))

    def _copy_real(self, dice: Dice, rows_w: Floats) -> tuple[Home, int]:
        """Fill in a real window. Returns its home, and the slot at which its block starts."""
        home, starts = dice.choices(self._homes, self._weights)[0]
        start = int(starts[dice.randrange(len(starts))])
        taken = slice(start, start + self._slots)
        rows_w[0] = home.mains_w[taken]
        for row, name in enumerate(self._rules, start=1):
            rows_w[row] = home.appliance_w[name][taken] if name in home.appliance_w else np.nan
        rows_w *= dice.between(1 / self._recipe.real_gain, self._recipe.real_gain)
        return home, (home.first_slot or 0) + taken.stop - _MARGIN_SLOTS - AHEAD_SLOTS - BLOCK_SLOTS

    def _add_synthetic(
        self, dice: Dice, power_w: Floats, real: Bools, low_voltage: Bools, busy: Floats
    ) -> None:
        random = dice.arrays
        # A home has one of each appliance, so a real window takes only those that it shows idle.
        on_w = np.array([rule.on_w for rule in self._rules.values()])
        idle = ~real[:, None] | (np.fmax.reduce(power_w[:, 1:], axis=2) < np.maximum(on_w, 50))
        for source, pool_w in zip(self._sources, self._pools, strict=True):
            share = (
                source.share * (busy if source.follows_the_day else 1) * (low_voltage == source.low_voltage)
            )
            if source.appliance is None:
                share = share * np.where(real, 0.3 * self._recipe.overlay, 1)
            else:
                share = share * np.where(real, self._recipe.overlay, 1) * idle[:, source.appliance]
            rows = np.flatnonzero(random.random(len(real)) < share)
            if not len(rows):
                continue
            load_w = pool_w[
                random.integers(len(pool_w), size=len(rows)), random.integers(pool_w.shape[1], size=len(rows))
            ]
            if source.appliance is not None:
                power_w[rows, 1 + source.appliance] += load_w
                # A clamp without a voltage sensor reads apparent power, which overstates motors.
                motor_excess = random.uniform(-0.5, 0.6, (len(rows), 1)).clip(0).astype(np.float32)
                load_w += motor_excess * load_w.clip(max=250)
                load_w *= random.uniform(0.96, 1.06, (len(rows), 1)).astype(np.float32)
            power_w[rows, 0] += load_w


def _window_starts(home: Home, slots: int) -> Ints:
    """The starts, on whole minutes, of the windows in which at least half of the mains are known."""
    known = np.concatenate([[0], np.cumsum(~np.isnan(home.mains_w), dtype=np.int32)])
    starts = np.arange(-(home.first_slot or 0) % _MINUTE_SLOTS, len(home.mains_w) - slots + 1, _MINUTE_SLOTS)
    usable: Ints = starts[known[starts + slots] - known[starts] >= slots // 2]
    return usable


def _measure(dice: Dice, rows_w: Floats, real_period_s: float | None) -> None:
    """Turn true loads into what a mains meter and its sub-meters would record."""
    slots = rows_w.shape[1]
    if real_period_s is None:
        rows_w *= 1 + dice.between(0.002, 0.012) * dice.wander(slots, dice.randint(5, 60))  # supply voltage
        rows_w[0] += (dice.between(0.3, 8) + dice.between(0.001, 0.01) * np.abs(rows_w[0])) * dice.noise(
            slots
        )
        if dice.chance(0.1):  # sub-meters lag or lead the mains
            rows_w[1:] = np.roll(rows_w[1:], dice.choice((-1, 1)), axis=1)
    if real_period_s and real_period_s > FAST_PERIOD_S:
        rows_w[:] = slow_down(rows_w, max(real_period_s, 60 * dice.chance(0.2)), averaged=True)
    elif (period_s := dice.choices(list(_PERIODS_S), list(_PERIODS_S.values()))[0]) > 6:
        rows_w[:] = slow_down(rows_w, period_s, averaged=dice.chance(0.75 if period_s >= 30 else 0.3))
        if dice.chance(0.3):
            rows_w[:] = np.roll(rows_w, -dice.randrange(_MINUTE_SLOTS), axis=1)
