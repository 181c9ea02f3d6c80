"""Simulated honest changes that resemble theft. Each maps [homes, days, 24] kW to the same."""

import numpy as np
from numpy.random import Generator

from trainer.theft.attacks import HOUR, Change, draw
from wattlens.arrays import Floats


def _idle(kw: Floats, rng: Generator) -> Floats:
    """What the home draws with nobody in: its own quiet hours, in any order."""
    quiet = np.sort(kw)[..., :9]
    depth = draw(rng, 4, 9, kw) * draw(rng, 0, 1, kw, 3)
    idle = np.take_along_axis(quiet, depth.astype(np.int64), 2)
    # Other holidays are drawn more simply, so that the model does not learn one simulation's texture.
    usual = np.median(quiet[..., 2:3], 1, keepdims=True)
    steady = usual * (1 + draw(rng, 0.03, 0.3, kw) * draw(rng, -1, 1, kw, 3))
    return np.where(draw(rng, 0, 1, kw) < 0.7, idle, steady)


def _holiday(kw: Floats, rng: Generator) -> Floats:
    day = np.arange(kw.shape[1])[:, None]
    away = day < draw(rng, 5, 50, kw)
    switched_off = np.maximum(draw(rng, -0.4, 0.6, kw), 0) * np.median(kw.min(2), 1)[:, None, None]
    idle = _idle(kw, rng)
    return np.where(away, np.maximum(idle - switched_off, idle / 3), kw)


def _season(kw: Floats, rng: Generator) -> Floats:
    """Heating or lighting winds down over some days, and the base load stays."""
    base = np.sort(kw)[..., 4:5]
    progress = np.minimum(np.arange(1, kw.shape[1] + 1, dtype=np.float32)[:, None] / draw(rng, 1, 20, kw), 1)
    return kw - np.maximum(kw - base, 0) * progress * draw(rng, 0.1, 0.55, kw)


def _new_tenant(kw: Floats, rng: Generator) -> Floats:
    """Another home's readings, of about this home's size."""
    size = kw.mean((1, 2))
    order = np.argsort(size * draw(rng, 0.7, 1.4, kw)[:, 0, 0])
    tenant = np.empty_like(kw)
    tenant[order] = kw[order[np.minimum(np.arange(len(kw)) ^ 1, len(kw) - 1)]]
    return tenant


def _new_solar(kw: Floats, rng: Generator) -> Floats:
    """Half of the meters record export; the rest stop at zero."""
    from_noon = (HOUR.astype(np.float32) + 0.5 - draw(rng, 11.3, 13.7, kw)) / draw(rng, 4, 8, kw)
    sun = np.maximum(1 - from_noon**2, 0) ** 1.5 * draw(rng, 0.1, 1, kw, 2) * draw(rng, 0.7, 1, kw, 3)
    net = kw - sun * draw(rng, 0.5, 2, kw) ** 2 * np.maximum(kw.mean((1, 2), keepdims=True), 1)
    return np.where(draw(rng, 0, 1, kw) < 0.5, net, np.maximum(net, 0))


def _new_appliance(kw: Floats, rng: Generator) -> Floats:
    """A thriftier fridge or fewer things on standby; or a thriftier cooker or dryer."""
    base = np.median(kw.min(2), 1)[:, None, None]
    lower_base = np.maximum(kw - base * draw(rng, 0.1, 0.6, kw), kw / 3)
    large = np.sort(kw)[..., 20:21]
    lower_peaks = kw - np.maximum(kw - large, 0) * draw(rng, 0.2, 0.6, kw)
    return np.where(draw(rng, 0, 1, kw) < 0.65, lower_base, lower_peaks)


def _power_cut(kw: Floats, rng: Generator) -> Floats:
    """One cut of up to two days, which the meter records as zeros."""
    hour = np.arange(kw[0].size).reshape(kw.shape[1:])
    start = draw(rng, 0, min(hour.size, 14 * 24), kw)
    return np.where((hour >= start) & (hour < start + draw(rng, 1.4, 7, kw) ** 2), 0, kw)


LOOK_ALIKES: dict[str, Change] = {
    "holiday": _holiday,
    "season": _season,
    "new tenant": _new_tenant,
    "new solar": _new_solar,
    "new appliance": _new_appliance,
    "power cut": _power_cut,
}
