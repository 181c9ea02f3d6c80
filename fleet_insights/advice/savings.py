"""What an item would save each home, from what was measured there."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import Template

import numpy as np

from fleet_insights.advice.catalogue import Saving
from fleet_insights.habits import Habits
from wattlens.arrays import Doubles
from wattlens.local_time import DAY_S
from wattlens.results import INTERVAL_S
from wattlens.settings.tariff import TariffSettings

YEAR_DAYS = 365


@dataclass(frozen=True)
class Use:
    """One measured use, such as `fridge` or `evening`, with a value for each home. NaN is unknown."""

    kwh_per_year: Doubles
    price_per_kwh: Doubles  # the mean, at the times when it drew
    days: Doubles  # of readings


@dataclass(frozen=True)
class Estimate:
    """A year's gain for each home. NaN where it cannot be computed."""

    rule: Saving
    use: Use
    affected_kwh: Doubles  # cut, moved or kept
    money: Doubles
    worth_kwh: Doubles  # the gain as kWh at the mean price, to rank unlike effects together

    def saving_kwh(self, home: int) -> float:
        """Moving a use saves money and no energy."""
        return np.nan if self.rule.effect == "shift" else float(self.affected_kwh[home])

    def reason(self, home: int, tariff: TariffSettings) -> str:
        said = Template(self.rule.reason).substitute(
            use=_roughly(self.use.kwh_per_year[home]), saving=_roughly(self.affected_kwh[home])
        )
        money = self.money[home]
        return f"{said} That is worth about {tariff.format_money(money)} a year." if money >= 0.5 else said


def always_on(habits: Habits, uses: Mapping[str, Use], tariff: TariffSettings) -> Use:
    """The base load, less the fridge where that is measured: it has advice of its own."""
    fridge_kwh = np.nan_to_num(uses["fridge"].kwh_per_year) if "fridge" in uses else 0
    kwh = np.maximum(habits.figures["base_w"] * 24 * YEAR_DAYS / 1000 - fridge_kwh, 0)
    return Use(kwh, np.full(len(kwh), _week_prices(tariff).mean()), habits.days)


def estimate(rule: Saving, uses: Mapping[str, Use], tariff: TariffSettings) -> Estimate | None:
    """None if the use was measured nowhere, or if the rule moves it and all hours cost the same."""
    use = uses.get(rule.use)
    if use is None or (rule.effect == "shift" and not tariff.periods):
        return None
    prices = _week_prices(tariff)
    affected_kwh = np.clip(rule.share * (use.kwh_per_year - rule.above_kwh), 0, rule.most_kwh)
    affected_kwh[use.days < rule.least_days] = np.nan
    gain_per_kwh = {
        "cut": use.price_per_kwh,
        "shift": use.price_per_kwh - prices.min(),
        "self_use": prices.mean() - tariff.export_price_per_kwh,
    }[rule.effect]
    money = np.where(affected_kwh == 0, 0 * prices.mean(), affected_kwh * gain_per_kwh)
    priced = rule.effect != "cut" and prices.mean() > 0
    return Estimate(rule, use, affected_kwh, money, money / prices.mean() if priced else affected_kwh)


def _week_prices(tariff: TariffSettings) -> Doubles:
    return tariff.prices_by_clock(np.arange(0, 7 * DAY_S, INTERVAL_S))


def _roughly(kwh: float) -> str:
    """Two figures: a year estimated from weeks has no more."""
    return f"{float(f'{kwh:.2g}'):,.0f}"
