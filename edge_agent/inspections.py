"""Record what inspectors find, and export it as training labels. Both work while the agent runs."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_agent.theft_history import Inspection, TheftHistory
from edge_agent.theft_watch import after_inspection, theft_point
from onnx_models.theft.days import HOURS, MIN_DAYS, to_date, to_day
from wattlens.errors import WattlensError
from wattlens.settings import Settings
from wattlens.stores import LocalStore, has_store

_LABELS = {"honest": 0, "theft": 1}


def record_inspection(settings: Settings, meter: str, result: str, when: date | None) -> str:
    """Returns what was done, in words. Another result for the same day replaces the first."""
    with _open(settings) as store, store.transaction():
        history = TheftHistory(store)
        if not (state := history.open_days([meter]).get(meter)):
            raise WattlensError(f"the agent has no readings of meter {meter!r} in {settings.state_dir}")
        today = max(state.day, to_day(date.today()))  # noqa: DTZ011
        day = to_day(when) if when else state.day
        if day > today + 1:  # the meter's zone may be ahead of this machine's
            raise WattlensError(f"--date {when} is in the future")
        inspection = Inspection(meter, day, result)
        history.record(inspection)
        verdict = after_inspection(inspection, f"a new baseline takes {MIN_DAYS} days")
        store.write([theft_point(meter, state.day, settings.zone_of(meter), verdict)])
    return f"Meter {meter}: {verdict.reason}"


def export_labels(settings: Settings, out: Path) -> str:
    """A long table with a customer, `meter@date`, for each inspection, on the meter's own clock."""
    from wattlens.tables.writer import check_output, table_writer

    check_output(out)
    with _open(settings) as store:
        history = TheftHistory(store)
        inspections = history.inspections()
        cases = [
            (found, earlier.day if earlier and earlier.meter == found.meter else 0)
            for earlier, found in zip([None, *inspections], inspections, strict=False)
            if found.result in _LABELS
        ]
        if not cases:
            raise WattlensError(
                "no inspection has found a meter honest or tampered; see `wattlens inspection`"
            )
        labels = []
        with table_writer(out) as write:
            for found, after in cases:
                times, energy_kwh = _hours_before(history, found, after)
                if len(times):
                    labels.append(label := _LABELS[found.result])
                    meter = [f"{found.meter}@{to_date(found.day)}"] * len(times)
                    columns = {"meter": meter, "timestamp": times, "energy_kwh": energy_kwh}
                    write(columns | {"label": np.full(len(times), label)})
            if not labels:
                raise WattlensError("no inspected meter has a whole day of readings before its inspection")
    return f"Wrote {out}: {sum(labels)} with theft, {len(labels) - sum(labels)} honest"


def _hours_before(history: TheftHistory, found: Inspection, after: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The known hours' starts and kWh. The day of the visit is partly after it, and is left out."""
    days = history.load([found.meter], [after], found.day - 1)
    assert days.hourly_kw is not None
    unshaped = np.isnan(days.hourly_kw).all()
    energy_kwh = (days.total_kwh[..., None].repeat(HOURS, 2) / HOURS if unshaped else days.hourly_kw).ravel()
    hour = np.flatnonzero(~np.isnan(energy_kwh))
    return (days.first_day * HOURS + hour).astype("datetime64[h]").astype("datetime64[s]"), energy_kwh[hour]


def _open(settings: Settings) -> LocalStore:
    if not has_store(settings.state_dir):
        raise WattlensError(f"the agent has not yet run with state_dir {settings.state_dir}")
    return LocalStore(settings.state_dir)
