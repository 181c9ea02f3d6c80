"""Many meters' energy, from a table in any layout."""

from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from wattlens.arrays import Floats, Ints
from wattlens.local_time import HOUR_MS, to_local_s
from wattlens.tables.layouts import read_layout
from wattlens.tables.options import NO_OPTIONS, TableOptions
from wattlens.tables.power import PowerSeries
from wattlens.tables.readings import KNOWN, typical
from wattlens.tables.table import TableFile

_MOST_KW = 100  # a fleet that seems to draw more, meter for meter, is not in kWh


@dataclass(frozen=True)
class Fleet:
    """Energy by meter and interval. Intervals of over an hour follow the local clock."""

    meters: list[str]
    times_ms: Ints  # each interval's start, in UTC
    step_s: int
    energy_kwh: Floats  # [meters, intervals]; NaN is missing, and export is negative
    zone: ZoneInfo
    labels: Floats | None = None  # for each meter: 1 theft, 0 honest, NaN not known
    fast: dict[str, PowerSeries] = field(default_factory=dict)

    @property
    def local_ms(self) -> Ints:
        """Each interval's start on the local clock."""
        return to_local_s(self.times_ms // 1000, self.zone) * 1000


def read_fleet(
    path: Path, options: TableOptions = NO_OPTIONS, *, keep_fast: bool = False, labelled: bool = False
) -> Fleet:
    """Read a fleet's table. Readings under 15 minutes apart are summed into quarters of an hour.

    With `keep_fast`, meters that are fast enough for appliances also keep their own readings.
    With `labelled`, a column of theft labels is read if there is one.
    """
    file = TableFile(path, options, known=KNOWN)
    readings = read_layout(file, file.find("label") if labelled else None)
    if all(np.isnan(block.values).all() for block in readings.blocks):
        raise file.error("there are no readings")
    times_ms, step_ms, energy_kwh, fast = readings.to_grid(keep_fast=keep_fast)
    pa.default_memory_pool().release_unused()
    if not readings.unit_is_stated and (
        (usual_kwh := typical(energy_kwh.ravel())[0]) > _MOST_KW * step_ms / HOUR_MS
    ):
        raise file.error(
            f"the readings are usually about {usual_kwh:,.0f}, and the header states no unit: "
            "pass --unit W, Wh, kW or kWh"
        )
    return Fleet(readings.ids, times_ms, step_ms // 1000, energy_kwh, options.zone, readings.labels, fast)
