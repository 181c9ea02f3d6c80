"""The energy that enters a feeder and reaches no meter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.theft.days import Days
from onnx_models.theft.stats import count, mean
from wattlens.arrays import Floats

STAND_IN_DAYS = 7
_MOST_SILENT_SHARE = 0.05


def feeder_losses(days: Days, technical_loss_share: float) -> list[dict[str, float]]:
    """Each day's balance. Row 0 is the feeder's own meter; the energies are NaN where `coverage` is 0.

    A silent meter is not a loss, so its hours are left out of the balance. On a large feeder, where one is
    always silent, up to 5% of the meters count with their own mean of the week before.
    """
    balances = [_balance(days.total_kwh[..., None], technical_loss_share)]
    if days.hourly_kw is not None:
        balances.insert(0, _balance(days.hourly_kw, technical_loss_share))
    return [
        max(options, key=lambda day: (day["coverage"], -day["silent_meters"]))
        for options in zip(*balances, strict=True)
    ]


def _balance(energy_kwh: Floats, technical_loss_share: float) -> list[dict[str, float]]:
    """From [1 + meters, days, periods]."""
    feeder_kwh, meter_kwh = energy_kwh[0], energy_kwh[1:]
    silent = np.isnan(meter_kwh)
    padded = np.pad(meter_kwh, ((0, 0), (STAND_IN_DAYS, 0), (0, 0)), constant_values=np.nan)
    week = sliding_window_view(padded, STAND_IN_DAYS, 1)[np.nonzero(silent)]
    meter_kwh = meter_kwh.astype(np.float64)
    meter_kwh[silent] = np.where(count(week) > 0, mean(week), np.nan)
    compared = np.isfinite(feeder_kwh + meter_kwh.sum(0)) & (silent.mean(0) <= _MOST_SILENT_SHARE)
    blank = np.where(compared.any(1), 0, np.nan)
    supplied_kwh, metered_kwh, carried_kwh = (
        np.where(compared, kwh, 0).sum(1, dtype=np.float64) + blank
        for kwh in (feeder_kwh, meter_kwh.sum(0), np.abs(feeder_kwh))
    )
    unexplained_kwh = supplied_kwh - metered_kwh - technical_loss_share * carried_kwh
    columns = {
        "coverage": compared.mean(1),
        "silent_meters": silent.all(2).sum(0),
        "supplied_kwh": supplied_kwh,
        "metered_kwh": metered_kwh,
        "unexplained_kwh": unexplained_kwh,
        "unexplained_share": unexplained_kwh / np.where(carried_kwh > 0, carried_kwh, np.nan),
    }
    return [
        dict(zip(columns, day, strict=True))
        for day in np.column_stack(list(columns.values())).round(4).tolist()
    ]
