"""Kinds of household: when each is up and about, and what it runs."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from wattlens.arrays import Bools, Doubles
from wattlens.local_time import DAY_S, HOUR_S


@dataclass(frozen=True)
class Household:
    """`weekday` and `weekend` have a digit per hour from midnight: how busy the home is, from 0 to 9."""

    weekday: str
    weekend: str
    size: float  # scales how often things are used
    base_w: float  # always on
    night_kwh: float = 0.0  # storage heaters or a car, from half past midnight


HOUSEHOLDS = {
    "commuters": Household("000000572000000003899752", "000000002554333345788752", 0.9, 70),
    "family": Household("000000274111112589986420", "000000036665555678886420", 1.4, 140),
    "at_home": Household("000000036778997654433210", "000000036778997654433210", 1.0, 90),
    "night_storage": Household("000000342111111135665420", "000000013444333345665420", 0.9, 80, night_kwh=11),
}


@dataclass(frozen=True)
class Diary:
    """Draws the times at which a household starts things, in seconds from the first midnight."""

    rng: Generator
    household: Household
    weekend: Bools  # per day
    away: Bools  # per day

    def starts_s(self, per_day: float, *, apart_s: float = 0) -> Doubles:
        """Start times, in order, on days at home. One that follows another within `apart_s` is left out."""
        kinds = self.household.weekday, self.household.weekend
        busy = np.array([list(map(int, hours)) for hours in kinds])[self.weekend.astype(int)]
        hourly = busy / busy.sum(axis=1, keepdims=True) * per_day * self.household.size
        # Evenly spaced draws with jitter: habits are steadier than a Poisson process.
        expected = np.concatenate([[0], hourly.cumsum()])
        draws = np.arange(-1, np.ceil(expected[-1]) + 1)
        draws = np.sort(draws + self.rng.uniform(-0.2, 1.2, draws.size))
        draws = draws[(draws > 0) & (draws < expected[-1])]
        starts_s = np.interp(draws, expected, np.arange(expected.size) * HOUR_S)
        return self.at_home(starts_s[np.diff(starts_s, prepend=-np.inf) >= apart_s])

    def daily_s(self, hour: float, spread_s: float) -> Doubles:
        """One time on each day at home, within `spread_s` after an hour."""
        days = np.arange(self.away.size)
        return self.at_home(days * DAY_S + hour * HOUR_S + self.rng.uniform(0, spread_s, days.size))

    def at_home(self, starts_s: Doubles) -> Doubles:
        is_away: Bools = self.away[(starts_s // DAY_S).astype(int)]
        return starts_s[~is_away]
