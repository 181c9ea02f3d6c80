"""Try a model on fast meters: every stretch of 35 real days, followed by 5 changed ones."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from onnx_models.theft import Days, TheftModel
from onnx_models.theft.days import HOURS, histories, usable_days
from onnx_models.theft.fleet import to_days
from onnx_models.theft.steps import SIZES_W, StepCounts
from trainer.theft.customers import Source
from trainer.theft.findings import Findings, Scores
from wattlens.arrays import Ints
from wattlens.errors import WattlensError
from wattlens.tables.fleet import Fleet

_BEFORE, _AFTER = 35, 5
_FACTORS = {"reads 20% low": 0.8, "voltage 5% lower": 0.95**2}
_KETTLE_BINS, _WEAKER_BINS = 11, 12
_MOTOR_W = 250


def try_fast_meters(model: TheftModel, source: Source, rng: Generator, findings: Findings) -> None:
    """Adds a row for each fast meter that has enough days, with the share of its stretches flagged."""
    assert source.fast
    fleet = source.fast
    real = to_days(fleet)
    assert real.hourly_kw is not None
    endings = {"unchanged": real} | {
        name: to_days(_scaled(fleet, factor)) for name, factor in _FACTORS.items()
    }
    endings["new kettle"] = replace(real, steps={row: _weaker_kettle(c) for row, c in real.steps.items()})
    # With nobody in, every hour is like one of the small hours, and only small motors switch.
    night_kw = real.hourly_kw[..., rng.integers(2, 5, HOURS)]
    motors = {row: counts * (SIZES_W < _MOTOR_W) for row, counts in real.steps.items()}
    endings["holiday"] = replace(real, hourly_kw=night_kw, steps=motors)
    enough = usable_days(real) >= _BEFORE + _AFTER
    if not (rows := [row for row in real.steps if enough[row] and fleet.meters[row] in source.meters]):
        raise WattlensError(
            f"no fast meter in {source.name} has the {_BEFORE + _AFTER} usable days of a trial"
        )
    for row in rows:
        history = next(histories(real.select(np.array([row]))))
        usable = history.column[0, history.width - history.count[0] :]
        stretches = np.lib.stride_tricks.sliding_window_view(usable, _BEFORE + _AFTER)
        flagged = {
            name: Scores.of(model, _spliced(real, ending, row, stretches)).flagged.mean()
            for name, ending in endings.items()
        }
        findings.add("fast", {"meter": fleet.meters[row], "stretches": len(stretches), **flagged})


def _scaled(fleet: Fleet, factor: float) -> Fleet:
    fast = {meter: replace(s, power_w=np.rint(s.power_w * factor)) for meter, s in fleet.fast.items()}
    return replace(fleet, energy_kwh=fleet.energy_kwh * factor, fast=fast)


def _weaker_kettle(counts: StepCounts) -> StepCounts:
    """The commonest size of step over 1.5 kW shrinks by 23%."""
    large = np.convolve(counts.sum(0), np.ones(_KETTLE_BINS), "same") * (SIZES_W > 1500)
    kettle = np.abs(np.arange(len(SIZES_W)) - large.argmax()) <= _KETTLE_BINS // 2
    moved = np.where(kettle, 0, counts) + np.roll(counts * kettle, -_WEAKER_BINS, 1).astype(np.int64)
    weaker: StepCounts = moved.clip(max=255).astype(np.uint8)
    return weaker


def _spliced(real: Days, ending: Days, row: int, stretches: Ints) -> Days:
    assert real.hourly_kw is not None
    assert ending.hourly_kw is not None
    before, after = stretches[:, :_BEFORE], stretches[:, _BEFORE:]
    hourly_kw = np.concatenate([real.hourly_kw[row, before], ending.hourly_kw[row, after]], 1)
    steps = np.concatenate([real.steps[row][before], ending.steps[row][after]], 1)
    return replace(Days.of_hours(0, hourly_kw), steps=dict(enumerate(steps)))
