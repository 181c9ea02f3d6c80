"""Record what inspectors find, and export it as training labels. Both work while the agent runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

import numpy as np

from edge_agent.theft_history import Inspection, TheftHistory
from edge_agent.theft_watch import after_inspection, theft_point
from onnx_models.theft.days import HOURS, MIN_DAYS, to_date, to_day
from wattlens.errors import WattlensError
from wattlens.settings import Settings
from wattlens.settings.meters import named_meters
from wattlens.stores import LocalStore
from wattlens.stores.local import FILE_NAME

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
        own = named_meters(settings.meters).get(meter)
        verdict = after_inspection(inspection, f"a new baseline takes {MIN_DAYS} days")
        store.write([theft_point(meter, state.day, (own and own.zone) or settings.timezone, verdict)])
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
        with table_writer(out) as write:
            for found, after in cases:
                # The day of the visit is partly before it and partly after.
                days = history.load([found.meter], [after], found.day - 1)
                assert days.hourly_kw is not None
                unshaped = np.isnan(days.hourly_kw).all()
                energy_kwh = (
                    days.total_kwh[..., None].repeat(HOURS, 2) / HOURS if unshaped else days.hourly_kw
                ).ravel()
                hour = np.flatnonzero(~np.isnan(energy_kwh))
                write(
                    {
                        "meter": [f"{found.meter}@{to_date(found.day)}"] * len(hour),
                        "timestamp": (days.first_day * HOURS + hour)
                        .astype("datetime64[h]")
                        .astype("datetime64[s]"),
                        "energy_kwh": energy_kwh[hour],
                        "label": np.full(len(hour), _LABELS[found.result]),
                    }
                )
    thefts = sum(_LABELS[found.result] for found, _ in cases)
    return f"Wrote {out}: {thefts} with theft, {len(cases) - thefts} honest"


@contextmanager
def _open(settings: Settings) -> Iterator[LocalStore]:
    if not (settings.state_dir / FILE_NAME).exists():
        raise WattlensError(f"the agent has not yet run with state_dir {settings.state_dir}")
    with closing(LocalStore(settings.state_dir)) as store:
        yield store
