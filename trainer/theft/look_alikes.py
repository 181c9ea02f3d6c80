"""Simulated honest changes that resemble theft. Each maps [homes, days, 24] kW to the same."""

import numpy as np
from numpy.random import Generator

from onnx_models.theft.stats import mean
from trainer.theft.attacks import HOUR, Change, draw, one_of, quantile, ramp, window
from wattlens.arrays import Floats


def _base(kw: Floats) -> Floats:
    return np.sort(kw)[..., 4:5]


def _idle(kw: Floats, rng: Generator) -> Floats:
    """What the home draws with nobody in. There are several ways, so that no one's texture is learnt."""
    quiet, usual = np.sort(kw), quantile(rng, 0.03, 0.25, kw)
    depth = draw(rng, 3, 9, kw) * draw(rng, 0, 1, kw, 3)
    shuffled = np.take_along_axis(quiet, depth.astype(np.int64), 2)
    night = np.take_along_axis(kw, 1 + HOUR % draw(rng, 3, 6, kw).astype(np.int64), 2)
    quietest_day = kw[np.arange(len(kw)), kw.sum(2).argmin(1)][:, None]
    ripple = 1 + draw(rng, 0.05, 0.35, kw) * draw(rng, -1, 1, kw, 3)
    return one_of(
        rng,
        shuffled,
        shuffled,
        night,
        usual * ripple,
        usual,
        quiet[..., 1:2] * ripple,
        quietest_day * ripple,
        np.minimum(kw, usual * one_of(rng, ripple, np.ones(1, np.float32))),
        np.minimum(kw, _base(kw)) + np.maximum(kw - _base(kw), 0) * draw(rng, 0, 0.15, kw),
    )


def _holiday(kw: Floats, rng: Generator) -> Floats:
    """Some switch a few sockets off and some nearly all; some are back already."""
    away = np.arange(kw.shape[1])[:, None] < draw(rng, 5, 50, kw)
    switched_off = np.maximum(draw(rng, -0.6, 0.5, kw), 0) * np.median(kw.min(2), 1)[:, None, None]
    idle = _idle(kw, rng)
    idle = np.maximum(idle - np.maximum(switched_off, 0), np.minimum(idle, idle / 3))
    standby = np.minimum(idle, draw(rng, 0.004, 0.04, kw) * draw(rng, 0.75, 1.25, kw, 3))
    return np.where(away, np.where(draw(rng, 0, 1, kw) < 0.06, standby, idle), kw)


def _season(kw: Floats, rng: Generator) -> Floats:
    """Heating or lighting winds down over some days, and the base load stays."""
    lower: Floats = kw - np.maximum(kw - _base(kw), 0) * ramp(rng, 1, 20, kw) * draw(rng, 0.1, 0.6, kw)
    return lower


def _new_routine(kw: Floats, rng: Generator) -> Floats:
    """Somebody moves out, goes out to work, or keeps other hours."""
    active = np.maximum(kw - _base(kw), 0)
    later = np.take_along_axis(active, (HOUR + np.rint(draw(rng, -2.5, 2.5, kw)).astype(np.int64)) % 24, 2)
    out = window(rng, 4, 11, kw) & (draw(rng, 0, 1, kw, 2) < 0.8)
    changed: Floats = kw - active + one_of(rng, active * draw(rng, 0.3, 0.8, kw), later, active * ~out)
    return changed


def _more_use(kw: Floats, rng: Generator) -> Floats:
    """Guests, a heater, or a car that charges on most days."""
    charging = window(rng, 2, 7, kw) * (draw(rng, 0, 1, kw, 2) < draw(rng, 0.3, 1.2, kw))
    heater = draw(rng, 0.05, 1.5, kw) * draw(rng, 0.5, 1, kw, 3)
    return one_of(rng, kw * draw(rng, 1.1, 2.5, kw), kw + heater, kw + charging * draw(rng, 2, 7, kw))


def _new_tenant(kw: Floats, rng: Generator) -> Floats:
    """Another home's readings, mostly within twice this home's size."""
    size = kw.mean((1, 2))
    order = np.argsort(size * np.exp(draw(rng, -0.8, 0.8, kw))[:, 0, 0])
    tenant = np.empty_like(kw)
    tenant[order] = kw[order[np.minimum(np.arange(len(kw)) ^ 1, len(kw) - 1)]]
    return tenant


def _solar(kw: Floats, rng: Generator) -> Floats:
    """Half of the meters record export; the rest stop at zero. The days lengthen or shorten."""
    season = 1 + draw(rng, -0.005, 0.005, kw) * np.arange(kw.shape[1], dtype=np.float32)[:, None].clip(max=60)
    half_day_h = draw(rng, 4, 7.5, kw) * season
    from_noon = (HOUR.astype(np.float32) + 0.5 - draw(rng, 11.3, 13.7, kw)) / half_day_h
    cloud = np.maximum(draw(rng, -0.4, 1, kw), 0)
    sky = (1 - cloud * draw(rng, 0, 1, kw, 2)) * (1 - 0.4 * cloud * draw(rng, 0, 1, kw, 3))
    sun = np.maximum(1 - from_noon**2, 0) ** draw(rng, 0.9, 2, kw) * sky * season**2
    net = kw - sun * draw(rng, 0.5, 2, kw) ** 2 * np.maximum(_mean_kw(kw), 1)
    return one_of(rng, net, np.maximum(net, 0))


def _new_appliance(kw: Floats, rng: Generator) -> Floats:
    """A thriftier fridge or fewer things on standby; or a thriftier cooker or dryer."""
    base = np.median(kw.min(2), 1)[:, None, None]
    lower_base = np.maximum(kw - base * draw(rng, 0.1, 0.8, kw), kw / 5)
    large = np.sort(kw)[..., 20:21]
    lower_peaks = kw - np.maximum(kw - large, 0) * draw(rng, 0.2, 0.6, kw)
    lower: Floats = np.where(draw(rng, 0, 1, kw) < 0.65, lower_base, lower_peaks)
    return lower


def _power_cut(kw: Floats, rng: Generator) -> Floats:
    """One cut of up to four days, which the meter records as zeros."""
    hour = np.arange(kw[0].size).reshape(kw.shape[1:])
    start = draw(rng, 0, min(hour.size, 14 * 24), kw)
    return np.where((hour >= start) & (hour < start + draw(rng, 1.4, 9.8, kw) ** 2), 0, kw)


def _gaps(kw: Floats, rng: Generator) -> Floats:
    """Readings are lost: odd hours, a part of every day, or whole days."""
    lost = one_of(rng, draw(rng, 0, 1, kw, 3) < 0.2, window(rng, 2, 9, kw), draw(rng, 0, 1, kw, 2) < 0.35)
    return np.where(lost, np.nan, kw)


def _weather(kw: Floats, rng: Generator) -> Floats:
    """Electric heating or cooling follows warm and cold spells, and the turn of the season."""
    day = np.arange(kw.shape[1], dtype=np.float32)[:, None] - kw.shape[1]
    spells = sum(np.sin(day / draw(rng, 0.6, 7, kw) + draw(rng, 0, 7, kw)) for _ in range(3))
    need = draw(rng, -0.3, 1, kw) + draw(rng, -0.03, 0.015, kw) * day.clip(-50) + 0.2 * spells
    peak_h = one_of(rng, draw(rng, 2, 8, kw), draw(rng, 14, 19, kw))
    need = need + draw(rng, 0.1, 0.8, kw) * np.cos((HOUR.astype(np.float32) - peak_h) * (np.pi / 12))
    cycling = 1 + draw(rng, 0.05, 0.8, kw) * draw(rng, -1, 1, kw, 3)
    heated: Floats = kw + np.maximum(need, 0) * cycling * draw(rng, 0.5, 3, kw) * _mean_kw(kw)
    return heated


def _mean_kw(kw: Floats) -> Floats:
    return mean(kw.reshape(len(kw), 1, -1))[..., None]


LOOK_ALIKES: dict[str, Change] = {
    "holiday": _holiday,
    "season": _season,
    "new tenant": _new_tenant,
    "new routine": _new_routine,
    "new solar": _solar,
    "new appliance": _new_appliance,
    "more use": _more_use,
    "voltage": lambda kw, rng: kw * draw(rng, 0.95, 1.05, kw) ** 2,
    "power cut": _power_cut,
    "gaps": _gaps,
}
"""Each begins on the day that an attack would."""
SURROUNDINGS: dict[str, Change] = {"heating or cooling": _weather, "solar all along": _solar}
"""Each lasts for a whole history, honest or not, and stands in for homes in other climates."""
