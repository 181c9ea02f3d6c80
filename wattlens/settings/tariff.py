"""The `[tariff]` table: what a kWh costs, and when."""

import re
from datetime import time, tzinfo
from typing import Literal, Self, get_args

import numpy as np
from pydantic import Field, field_validator, model_validator

from wattlens.arrays import Bools, Doubles, Ints
from wattlens.local_time import DAY_S, to_local_s, weekday
from wattlens.settings._section import Section

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DAYS: tuple[Day, ...] = get_args(Day)


class TariffPeriod(Section):
    """Local clock times with a price of their own. A period may run past midnight."""

    start: time
    end: time
    price_per_kwh: float
    days: tuple[Day, ...] = Field(_DAYS, min_length=1)  # the days on which it starts

    @field_validator("start", "end", mode="before")
    @classmethod
    def _read_clock(cls, clock: object) -> object:
        # pydantic would take a number for seconds after midnight, and refuse "7:00".
        written = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?|24:00", str(clock))
        if not written:
            raise ValueError('write a local clock time, like "07:00"')
        return time(int(written[1] or 0), int(written[2] or 0))

    def covers(self, local_s: Ints) -> Bools:
        start_s, end_s = (clock.hour * 3600 + clock.minute * 60 for clock in (self.start, self.end))
        since_start_s = local_s - start_s
        length_s = (end_s - start_s) % DAY_S or DAY_S
        starts_today = np.isin(weekday(since_start_s), [_DAYS.index(day) for day in self.days])
        return starts_today & (since_start_s % DAY_S < length_s)


class TariffSettings(Section):
    """A flat price, and any periods that differ from it. Without a price, nothing is shown in money."""

    currency: str = Field("", max_length=8)
    price_per_kwh: float | None = Field(None, ge=0)
    export_price_per_kwh: float = Field(0.0, ge=0)
    periods: tuple[TariffPeriod, ...] = ()

    @model_validator(mode="after")
    def _check_periods(self) -> Self:
        if self.periods and self.price_per_kwh is None:
            raise ValueError("price_per_kwh is needed, for the hours outside the periods")
        week_s = np.arange(0, 7 * DAY_S, 60)
        if self.periods and np.sum([period.covers(week_s) for period in self.periods], axis=0).max() > 1:
            raise ValueError("two of the periods overlap")
        return self

    def prices(self, start_s: Ints, zone: tzinfo) -> Doubles:
        """The price of an imported kWh at each of these epoch seconds; NaN if no price is set."""
        return self.prices_by_clock(to_local_s(start_s, zone))

    def prices_by_clock(self, local_s: Ints) -> Doubles:
        """The same for times that `to_local_s` has shifted."""
        prices = np.full(local_s.shape, np.nan if self.price_per_kwh is None else self.price_per_kwh)
        for period in self.periods:
            prices[period.covers(local_s)] = period.price_per_kwh
        return prices

    def format_money(self, amount: float, decimals: int = 0) -> str:
        """A symbol goes before the amount and a code after it: "£12", "12 CHF"."""
        figure = f"{amount:,.{decimals}f}"
        return f"{figure} {self.currency}" if self.currency.isalpha() else f"{self.currency}{figure}"
