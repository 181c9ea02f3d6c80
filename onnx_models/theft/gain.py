"""Estimate a meter's gain from appliance fingerprints.

A meter that reads low shrinks every appliance's step by one factor, which slides the histogram of log step
sizes. A holiday only makes steps rarer, and a new kettle moves one peak.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.theft.stats import mean
from onnx_models.theft.steps import BIN_WIDTH, BINS, SIZES_W, StepCounts
from wattlens.arrays import Floats

_MIN_STEPS_A_DAY = 3
_MIN_BEFORE, _BEFORE = 7, 28
_MIN_AFTER, _LATEST, _AFTER = 4, 5, 14

_SLIDES = np.arange(-7, 106)
"""In bins: gains from 1.17 down to 0.1."""
_UNMOVED = np.abs(_SLIDES) <= 1
_SUSPECT = _SLIDES >= 7
"""A gain under 0.867. Voltage would have to fall by 7% to do that to a heater, and motors would not."""
_ONE_APPLIANCE = np.ones(13, np.float32)
"""The bins that one appliance's on and off steps cover."""
_BEST_APPLIANCE_WEIGHT = 0.1

_SAME_APPLIANCES = (0.2, 0.7), (0.52, 0.72)
"""The likeness that two histograms need, once slid, to be of one household. It rises with the part of the
slide, in logs, that daily use did not follow: among many slides, one will match a new tenant by luck."""

_EVIDENCE_AT_ONE_PERCENT = 0.3
_EVIDENCE_PER_E_FOLD = 0.3


def _kernel(width: Floats | float) -> Floats:
    weights = np.exp(-0.5 * ((np.arange(BINS)[:, None] - np.arange(BINS)) / width) ** 2)
    weights[weights < 1e-6] = 0  # subnormal numbers are slow
    kernel: Floats = (weights / weights.sum(0)).astype(np.float32)
    return kernel


_BLUR = _kernel(np.hypot(1, 2.5 / SIZES_W / BIN_WIDTH))  # readings are rounded to a watt, and noisy
_SURROUNDINGS = _kernel(20)


@dataclass(frozen=True, slots=True)
class Gain:
    """The size of the latest steps over that of the steps before `onset`, a row of the counts."""

    gain: float
    onset: int
    evidence: float
    """How much better a low gain explains the steps than an unchanged one, with the appliance that says so
    loudest counted at a tenth. Never positive for a change that voltage could make."""

    @property
    def chance(self) -> float:
        """A rough share of honest days with as much evidence. Few real homes were there to fit it."""
        rarity = math.log(99) + (self.evidence - _EVIDENCE_AT_ONE_PERCENT) / _EVIDENCE_PER_E_FOLD
        return 1 / (1 + math.exp(min(rarity, 30))) if self.evidence > 0 else 1.0

    @property
    def is_sound(self) -> bool:
        """Whether the steps clearly are as large as they were."""
        return self.evidence < -1


def estimate_gain(counts: StepCounts, use_kwh: Floats) -> Gain | None:
    """From [days, bins] and [days]. None if too few days have steps, or they are of other appliances."""
    day = np.flatnonzero(counts.sum(1) >= _MIN_STEPS_A_DAY)
    if len(day) < _MIN_BEFORE + _LATEST or day[-1] < len(counts) - _MIN_AFTER:
        return None
    daily = np.sqrt(counts[day], dtype=np.float32)  # or the fridge would outvote the rest
    onsets = {len(day) - _LATEST, _likeliest_onset(daily)}
    found = [gain for onset in onsets if (gain := _compare(daily, use_kwh[day], onset))]
    if not found:
        return None
    best = max(found, key=lambda gain: gain.evidence)
    onset = _refine(daily, best) if best.evidence > 0 else best.onset
    return Gain(best.gain, int(day[onset]), best.evidence)


def _compare(daily: Floats, use_kwh: Floats, onset: int) -> Gain | None:
    after = daily[onset:][-_AFTER:].sum(0)
    fit = _slid_baseline(daily, onset) * after / np.sqrt(after.sum())
    total = fit.sum(1)
    best = int(total.argmax())
    suspect, unmoved = (np.where(slides, total, -np.inf).argmax() for slides in (_SUSPECT, _UNMOVED))
    if _SUSPECT[best]:
        slide = _SLIDES[best]
        fall = np.log((mean(_baseline(use_kwh, onset)) + 0.1) / (mean(use_kwh[onset:][-_AFTER:]) + 0.1))
        needed = np.interp(slide * BIN_WIDTH - fall, *_SAME_APPLIANCES)
        if _likeness(_baseline(daily, onset).sum(0)[slide:], after[:-slide]) < needed:
            return None
        support = fit[suspect] - fit[unmoved]
        loudest = np.convolve(support, _ONE_APPLIANCE).max()
        evidence = support.sum() - (1 - _BEST_APPLIANCE_WEIGHT) * loudest
    else:
        evidence = total[suspect] - total[best]
    return Gain(math.exp(-_vertex(total, best) * BIN_WIDTH), onset, float(evidence))


def _likeness(before: Floats, after: Floats) -> float:
    """The mean of two correlations: of the peaks, where steps are common, and of the broad shapes."""
    was, now = (np.pad(counts, (0, BINS - len(counts))) for counts in (before, after))
    if not (was.any() and now.any()):
        return 0
    common = (was / was.sum() + now / now.sum()) @ _SURROUNDINGS
    peaks = np.cov(_peaks(was), _peaks(now), aweights=common)
    shapes = np.corrcoef(np.sqrt([was, now] @ _BLUR)[:, : len(after)])
    return float(peaks[0, 1] / np.sqrt(peaks[0, 0] * peaks[1, 1]) + shapes[0, 1]) / 2


def _likeliest_onset(daily: Floats) -> int:
    """The end of the four weeks that look most like a larger copy of the latest days, however long ago."""
    latest = _peaks(daily[-_LATEST:].sum(0))
    larger = sliding_window_view(np.pad(latest, (_SLIDES[-1], -_SLIDES[0])), BINS)[::-1]
    fit = daily @ np.ascontiguousarray(larger).T
    sums = np.cumsum(np.pad(fit[:, _SUSPECT] - fit[:, _UNMOVED].max(1, keepdims=True), ((1, 0), (0, 0))), 0)
    onset = np.arange(_MIN_BEFORE, len(daily) - _MIN_AFTER + 1)
    slide = (sums[onset] - sums[np.maximum(onset - _BEFORE, 0)]).max(0).argmax()
    rise = sums[:, slide] - np.minimum.accumulate(sums[:, slide])
    return int(onset[rise[onset].argmax()])


def _refine(daily: Floats, found: Gain) -> int:
    """The first of the days that fit the low gain better than the old one."""
    baseline = _slid_baseline(daily, found.onset)
    slide = round(-math.log(found.gain) / BIN_WIDTH)
    first = max(found.onset - _AFTER, 1)
    support = daily[first : found.onset + _AFTER] @ (baseline[slide - _SLIDES[0]] - baseline[-_SLIDES[0]])
    return first + int(np.cumsum(support[::-1])[::-1].argmax())


def _peaks(counts: Floats) -> Floats:
    """The log of how much commoner each size is than the sizes around it."""
    floor = 0.15 * counts.mean() + 0.1
    peaks: Floats = np.log((counts @ _BLUR + floor) / (counts @ _SURROUNDINGS + floor))
    return peaks


def _baseline(daily: Floats, onset: int) -> Floats:
    return daily[max(onset - _BEFORE, 0) : onset]


def _slid_baseline(daily: Floats, onset: int) -> Floats:
    """[slides, bins]: the peaks of the days before `onset`, as a meter of each gain would show them."""
    peaks = _peaks(_baseline(daily, onset).sum(0))
    return sliding_window_view(np.pad(peaks, (-_SLIDES[0], _SLIDES[-1])), BINS)


def _vertex(total: Floats, at: int) -> float:
    """The slide at a maximum, to a fraction of a bin."""
    left, centre, right = np.pad(total, 1, mode="edge")[at : at + 3]
    bend = left - 2 * centre + right
    return float(_SLIDES[at] + (np.clip((left - right) / (2 * bend), -0.49, 0.49) if bend < 0 else 0))
