"""Simulated tampering. Each attack maps true power, [homes, days, 24] kW, to what the meter then records."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from onnx_models.theft.days import HOURS
from wattlens.arrays import Bools, Floats

Change = Callable[[Floats, Generator], Floats]
HOUR = np.arange(HOURS)


def draw(rng: Generator, low: float, high: float, kw: Floats, axes: int = 1) -> Floats:
    """Uniform numbers: one for each home, or with 2 axes for each day, or with 3 for each hour."""
    return low + (high - low) * rng.random(kw.shape[:axes] + (1,) * (3 - axes), np.float32)


def window(rng: Generator, shortest: int, longest: int, kw: Floats, axes: int = 1) -> Bools:
    """A run of hours, which may pass midnight."""
    return (HOUR - draw(rng, 0, HOURS, kw, axes)) % HOURS < draw(rng, shortest, longest, kw, axes)


def quantile(rng: Generator, low: float, high: float, kw: Floats) -> Floats:
    ordered = np.sort(kw.reshape(len(kw), 1, -1))
    return np.take_along_axis(ordered, (draw(rng, low, high, kw) * ordered.shape[2]).astype(np.int64), 2)


def one_of(rng: Generator, *options: NDArray[Any]) -> NDArray[Any]:
    """For each home, its part of one of the options. The first has a row for every home."""
    choice = rng.integers(len(options), size=(len(options[0]), 1, 1))
    return np.select([choice == i for i in range(len(options))], options, options[0].dtype.type(0))


def ramp(rng: Generator, shortest: float, longest: float, kw: Floats) -> Floats:
    """Rises day by day to 1, and stays there."""
    day = np.arange(1, kw.shape[1] + 1, dtype=np.float32)[:, None]
    return np.minimum(day / draw(rng, shortest, longest, kw), 1)


def _remnant(rng: Generator, kw: Floats) -> Floats:
    """The share that still registers during a bypass: none for a third of homes."""
    return np.maximum(draw(rng, -0.3, 0.6, kw), 0)


def _day_mean(kw: Floats) -> Floats:
    mean: Floats = np.broadcast_to(kw.mean(2, keepdims=True), kw.shape)
    return mean


def _zero_hours(kw: Floats, rng: Generator) -> Floats:
    hours = draw(rng, 4, 24, kw, 2)
    start = draw(rng, 0, 1, kw, 2) * (HOURS - hours)
    return np.where((start < HOUR + 0.5) & (start + hours > HOUR + 0.5), 0, kw)


USUAL: dict[str, Change] = {
    "one factor": lambda kw, rng: kw * draw(rng, 0.1, 0.8, kw),
    "zero for hours": _zero_hours,
    "factor each hour": lambda kw, rng: kw * draw(rng, 0.1, 0.8, kw, 3),
    "mean times factor": lambda kw, rng: _day_mean(kw) * draw(rng, 0.1, 0.8, kw, 3),
    "day's mean": lambda kw, _: _day_mean(kw),
    "day reversed": lambda kw, _: kw[..., ::-1],
}
"""The six of Jokar, Arianpoo and Leung (2016)."""


def _timed_bypass(kw: Floats, rng: Generator) -> Floats:
    """A switch that is thrown at the same time each day, or at any."""
    when = np.where(draw(rng, 0, 1, kw) < 0.75, window(rng, 4, 16, kw), window(rng, 4, 16, kw, 2))
    return np.where(when, kw * _remnant(rng, kw), kw)


def _bypass_between(start_h: tuple[int, int], end_h: tuple[int, int]) -> Change:
    def bypass(kw: Floats, rng: Generator) -> Floats:
        when = (draw(rng, *start_h, kw) <= HOUR) & (draw(rng, *end_h, kw) >= HOUR)
        return np.where(when, kw * _remnant(rng, kw), kw)

    return bypass


def _heavy_loads(kw: Floats, rng: Generator) -> Floats:
    """A relay shunts the meter whenever the load is high."""
    heavy = kw > one_of(rng, quantile(rng, 0.5, 0.88, kw), _day_mean(kw))
    return np.where(heavy, kw * _remnant(rng, kw), kw)


def _some_days(kw: Floats, rng: Generator) -> Floats:
    """At weekends, on weekdays, or on days taken at random."""
    day = np.arange(kw.shape[1])[:, None]
    weekly = (day + draw(rng, 0, 7, kw)) % 7 < draw(rng, 2, 6, kw)
    when = np.where(draw(rng, 0, 1, kw) < 0.5, weekly, draw(rng, 0, 1, kw, 2) < draw(rng, 0.35, 0.8, kw))
    return np.where(when, kw * _remnant(rng, kw), kw)


def _gradual(kw: Floats, rng: Generator) -> Floats:
    """A little more each day, up to a limit."""
    return kw * (1 - ramp(rng, 5, 21, kw) * draw(rng, 0.3, 0.9, kw))


def _capped(kw: Floats, rng: Generator) -> Floats:
    """A saturated current transformer, or heavy loads wired round the meter."""
    cap = quantile(rng, 0.4, 0.85, kw)
    capped: Floats = np.minimum(kw, cap) + np.maximum(kw - cap, 0) * np.maximum(draw(rng, -0.4, 0.15, kw), 0)
    return capped


def _circuit(kw: Floats, rng: Generator) -> Floats:
    """A steady load is taken from before the meter."""
    rest: Floats = np.maximum(kw - kw.mean((1, 2), keepdims=True) * draw(rng, 0.15, 0.8, kw), 0)
    return rest


def _deaf(kw: Floats, rng: Generator) -> Floats:
    """A braked disc does not turn under a small load."""
    return np.where(kw < quantile(rng, 0.2, 0.7, kw), 0, kw)


def _one_phase(kw: Floats, rng: Generator) -> Floats:
    """One phase is not metered, and its share of the load differs from hour to hour."""
    centre, reach = draw(rng, 0.35, 0.75, kw), draw(rng, 0.05, 0.3, kw)
    return kw * np.minimum(centre + reach * draw(rng, -1, 1, kw, 3), 1)


def _replayed(kw: Floats, rng: Generator) -> Floats:
    """A thrifty day is sent again and again."""
    thrifty = kw[np.arange(len(kw)), kw.sum(2).argmin(1)][:, None]
    return np.broadcast_to(thrifty * np.minimum(draw(rng, 0.5, 1.5, kw), 1), kw.shape)


def _stuck(kw: Floats, rng: Generator) -> Floats:
    """One value for each day, one for good, or nothing. The home's own base load would be an empty home."""
    fixed = one_of(rng, quantile(rng, 0.4, 0.7, kw), quantile(rng, 0, 0.1, kw) * draw(rng, 0.1, 0.6, kw))
    return np.broadcast_to(one_of(rng, kw.min(2, keepdims=True), fixed, 0 * fixed), kw.shape)


def _clock_moved(kw: Floats, rng: Generator) -> Floats:
    """The meter's clock is set wrong, to bill dear hours as cheap ones."""
    return np.take_along_axis(kw, (HOUR + draw(rng, 4, 21, kw).astype(np.int64)) % HOURS, 2)


def _peak_moved(kw: Floats, rng: Generator) -> Floats:
    """Evening energy is booked to the night."""
    taken = kw * ((HOUR >= 16) & (HOUR < 22)) * draw(rng, 0.5, 1, kw)
    cheap = draw(rng, 5, 8, kw) > HOUR
    moved: Floats = kw - taken + cheap * taken.sum(2, keepdims=True) / cheap.sum(2, keepdims=True)
    return moved


def _backwards(kw: Floats, rng: Generator) -> Floats:
    """The wires are swapped, always or overnight."""
    return np.where(draw(rng, 8, 40, kw) > (HOUR + 3) % HOURS, -kw, kw)


def _smoothed(kw: Floats, rng: Generator) -> Floats:
    """Made-up readings that follow the home's habits, a little lower."""
    running = np.mean([np.roll(kw, hours, 2) for hours in range(-2, 3)], 0)
    made_up: Floats = one_of(rng, running, kw.mean(1, keepdims=True)) * draw(rng, 0.3, 0.9, kw)
    return made_up


def _improvised(kw: Floats, rng: Generator) -> Floats:
    """Any way of reading low, at any pattern of times: it teaches the model more than the named attacks."""
    hour = np.arange(kw[0].size).reshape(kw.shape[1:])
    period = np.rint(draw(rng, 1.3, 9, kw) ** 2)
    always = np.ones((len(kw), 1, 1), bool)
    when = one_of(
        rng,
        always,
        always,
        window(rng, 5, 20, kw),
        window(rng, 2, 6, kw) | window(rng, 2, 8, kw),
        window(rng, 6, 20, kw) & (draw(rng, 0, 1, kw, 2) < 0.7),
        hour % period < period * draw(rng, 0.3, 0.7, kw),
        draw(rng, 0, 1, kw, 3) < draw(rng, 0.3, 0.9, kw),
    )
    usual, factor = kw.mean((1, 2), keepdims=True), draw(rng, 0.1, 0.75, kw)
    floor = np.maximum(quantile(rng, 0, 0.1, kw), 0.01)
    low = one_of(
        rng,
        kw * factor,
        kw * _remnant(rng, kw),
        kw * np.minimum(factor * draw(rng, 0.5, 1.5, kw, 3), 1),
        np.maximum(kw - 2 * usual * factor * draw(rng, 0, 1, kw, 3), 0),
        np.maximum(kw - floor * draw(rng, 0.7, 2, kw), 0),
        np.minimum(kw, quantile(rng, 0.4, 0.8, kw)) * draw(rng, 0.4, 1, kw),
        floor * (np.maximum(kw, 0) / floor) ** draw(rng, 0.5, 1.2, kw) * factor,
        np.minimum(kw, floor) + np.maximum(kw - floor, 0) ** 0.5 * floor**0.5 * draw(rng, 0.3, 1, kw),
        np.floor(kw / (2 * usual * factor + 0.01)) * 2 * usual * factor,
    )
    tampered: Floats = kw + when * ramp(rng, 0.1, 3, kw) * (np.minimum(low, kw) - kw)
    return tampered


FURTHER: dict[str, Change] = {
    "timed bypass": _timed_bypass,
    "daytime bypass": _bypass_between((5, 11), (13, 20)),
    "evening bypass": _bypass_between((14, 18), (20, 24)),
    "heavy loads shunted": _heavy_loads,
    "some days": _some_days,
    "drop-outs": lambda kw, rng: np.where(
        draw(rng, 0, 1, kw, 3) < draw(rng, 0.15, 0.6, kw), kw * _remnant(rng, kw), kw
    ),
    "factor each day": lambda kw, rng: kw * draw(rng, 0.1, 0.9, kw, 2),
    "gradual": _gradual,
    "peaks capped": _capped,
    "circuit bypassed": _circuit,
    "small loads missed": _deaf,
    "one phase": _one_phase,
    "day replayed": _replayed,
    "stuck or stopped": _stuck,
    "clock moved": _clock_moved,
    "peak moved": _peak_moved,
    "hours shuffled": lambda kw, rng: rng.permuted(kw, axis=2),
    "running backwards": _backwards,
    "smoothed": _smoothed,
    "improvised": _improvised,
}
ATTACKS = USUAL | FURTHER
