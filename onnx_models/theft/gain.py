"""Estimate a meter's gain from appliance fingerprints.

A meter that reads low shrinks every appliance's step by one factor, which slides the histogram of log step
sizes. A holiday only makes steps rarer, and a new kettle moves one peak.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.theft.steps import BIN_WIDTH, BINS, StepCounts
from wattlens.arrays import Floats

_MIN_STEPS_A_DAY = 4
_MIN_BEFORE, _BEFORE = 7, 28
_MIN_AFTER, _LATEST, _AFTER = 3, 5, 14
_VOLTAGE = 5
"""Bins that supply voltage may move a step either way: 11% of power, or 5.5% of voltage."""
_SLIDES = np.arange(-_VOLTAGE, 106)  # down to a gain of 0.1
_HONEST = _SLIDES <= _VOLTAGE
_SUSPECT = _SLIDES >= _VOLTAGE + 2
_ONE_APPLIANCE = 13  # bins that the on and off steps of one appliance cover
_BLUR = np.exp(-0.5 * ((np.arange(BINS)[:, None] - np.arange(BINS)) / 1.0) ** 2).astype(np.float32)
_WIDE = np.exp(-0.5 * ((np.arange(BINS)[:, None] - np.arange(BINS)) / 14.0) ** 2).astype(np.float32)
_BLUR /= _BLUR.sum(0)
_WIDE /= _WIDE.sum(0)


@dataclass(frozen=True)
class Gain:
    """The size of today's steps over that of the steps before `onset`, a row of the counts."""

    gain: float
    onset: int
    evidence: float
    """How much better a fall in gain explains the steps than any supply voltage, less its best appliance."""

    @property
    def chance(self) -> float:
        """Roughly the share of honest days with as much evidence; see docs/theft.md for the fit."""
        return float(min(1, 0.03 * np.exp(-max(self.evidence, -10) / 1.5)))


def estimate_gain(counts: StepCounts) -> Gain | None:
    """From [days, bins]; None when there are too few days with steps."""
    day = np.flatnonzero(counts.sum(1) >= _MIN_STEPS_A_DAY)
    if len(day) < _MIN_BEFORE + _MIN_AFTER:
        return None
    daily = np.sqrt(counts[day], dtype=np.float32)  # or the fridge would outvote the rest
    onset = _likeliest_onset(daily)
    before, after = daily[max(onset - _BEFORE, 0) : onset], daily[onset:][-_AFTER:]
    fit = _slid(_peaks(before.sum(0))) * _weights(after)
    total = fit.sum(1)
    honest = np.flatnonzero(_HONEST)[total[_HONEST].argmax()]
    suspect = np.flatnonzero(_SUSPECT)[total[_SUSPECT].argmax()]
    # Voltage moves heaters and leaves electronics, so honest steps may each have moved or not.
    support = fit[suspect] - np.maximum(fit[honest], fit[_VOLTAGE])
    evidence = support.sum() - max(np.convolve(support, np.ones(_ONE_APPLIANCE)).max(), 0)
    slide = _vertex(total, suspect if evidence > 0 else honest)
    return Gain(float(np.exp(-slide * BIN_WIDTH)), int(day[onset]), float(evidence))


def _likeliest_onset(daily: Floats) -> int:
    """The first day that is like the latest days, after days that are like a larger copy of them."""
    latest = _peaks(daily[-_LATEST:].sum(0))
    larger = sliding_window_view(np.pad(latest, (_SLIDES[-1], _VOLTAGE)), BINS)[::-1]
    fit = daily @ larger.T
    sums = np.cumsum(np.pad(fit[:, _SUSPECT] - fit[:, _HONEST].max(1, keepdims=True), ((1, 0), (0, 0))), 0)
    onset = np.arange(_MIN_BEFORE, len(daily) - _MIN_AFTER + 1)
    slide = (sums[onset] - sums[np.maximum(onset - _BEFORE, 0)]).max(0).argmax()
    near = int(onset[(sums[onset, slide] - sums[np.maximum(onset - _BEFORE, 0), slide]).argmax()])
    later = onset[(onset >= near - _LATEST) & (onset <= near + _BEFORE)]
    return int(later[sums[later, slide].argmax()])


def _peaks(counts: Floats) -> Floats:
    """The log of how much commoner each size is than the sizes around it."""
    floor = 0.15 * counts.mean() + 0.1
    peaks: Floats = np.log((counts @ _BLUR + floor) / (counts @ _WIDE + floor))
    return peaks


def _weights(daily: Floats) -> Floats:
    """More days are more evidence, but less than in proportion: they repeat the same appliances."""
    weights: Floats = daily.sum(0) / np.sqrt(max(len(daily), _LATEST))
    return weights


def _slid(peaks: Floats) -> Floats:
    """[slides, bins]: what the baseline would look like at each gain."""
    return sliding_window_view(np.pad(peaks, (_VOLTAGE, _SLIDES[-1])), BINS)


def _vertex(total: Floats, at: int) -> float:
    """The slide at a maximum, to a fraction of a bin."""
    left, centre, right = np.pad(total, 1, mode="edge")[at : at + 3]
    bend = left - 2 * centre + right
    return float(_SLIDES[at] + (np.clip((left - right) / (2 * bend), -0.5, 0.5) if bend < 0 else 0))
