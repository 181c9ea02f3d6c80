"""A fleet's load on the wall clock: what segments, portraits and advice are all drawn from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wattlens.arrays import Bools, Doubles, Floats
from wattlens.local_time import DAY_S

if TYPE_CHECKING:
    from wattlens.tables.fleet import Fleet

_CHUNK_CELLS = 1_000_000


@dataclass(frozen=True)
class Loads:
    meters: list[str]
    first_day: int  # local days since 1970
    import_w: Floats  # [meters, days, 24 hours, or 1 for daily readings]; NaN is unknown
    export_kwh: Doubles  # [meters], over the known hours

    @classmethod
    def from_table(cls, fleet: "Fleet", days: int | None = None) -> "Loads":
        """Average a table's intervals into local hours, keeping its last `days` days.

        Meters come out sorted, so that no result depends on the order of the table's rows.
        """
        order = sorted(range(len(fleet.meters)), key=fleet.meters.__getitem__)
        slot_s = 3600 if fleet.step_s < DAY_S else DAY_S
        # An interval longer than a slot counts in each slot that it covers.
        slots = (fleet.local_ms[:, None] // 1000 + np.arange(0, fleet.step_s, slot_s)) // slot_s
        per_day = DAY_S // slot_s
        last_day = int(slots.max()) // per_day
        first_day = max(int(slots.min()) // per_day, last_day + 1 - (days or last_day + 1))
        steps, parts = np.nonzero(slots >= first_day * per_day)
        columns = slots[steps, parts] - first_day * per_day
        shape = ((last_day + 1 - first_day) * per_day, len(slots))
        gather = sparse.csr_array((np.ones(len(steps), np.float32), (columns, steps)), shape)

        import_w = np.empty((len(fleet.meters), shape[0]), np.float32)
        export_kwh = np.empty(len(fleet.meters))
        for rows in chunks(*fleet.energy_kwh.shape):
            kwh = np.ascontiguousarray(fleet.energy_kwh[order[rows]].T)
            imported, known = gather @ np.fmax(kwh, 0), gather @ np.isfinite(kwh).astype(np.float32)
            import_w[rows] = divide(imported * (3.6e6 / fleet.step_s), known).T
            export_kwh[rows] = np.fmax(-kwh[steps[0] :], 0).sum(axis=0)
        return cls(sorted(fleet.meters), first_day, import_w.reshape(len(order), -1, per_day), export_kwh)

    def unit_curves(self, wanted: Bools) -> Floats:
        """Each wanted meter's whole load as a row of length 1. A gap takes the meter's mean for that hour."""
        picked = np.flatnonzero(wanted)
        curves = np.empty((len(picked), self.import_w[0].size), np.float32)
        for rows in chunks(*curves.shape):
            load = self.import_w[picked[rows]]
            usual = known_mean(load, axis=1)
            usual = np.where(np.isnan(usual), known_mean(usual, axis=1)[:, None], usual)
            curves[rows] = unit_rows(np.where(np.isnan(load), usual[:, None], load).reshape(len(load), -1))
        return curves


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows small enough that their temporary arrays stay in the cache."""
    size = max(_CHUNK_CELLS // max(width, 1), 1)
    return (slice(start, start + size) for start in range(0, rows, size))


def divide(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[Any]:
    """NaN where the divisor is not positive."""
    quotient: NDArray[Any] = top / np.where(bottom > 0, bottom, np.nan)
    return quotient


def known_mean(values: NDArray[Any], axis: int) -> NDArray[Any]:
    """The mean of the known values; NaN, with no warning, where there are none."""
    known = ~np.isnan(values)
    return divide(np.where(known, values, 0).sum(axis), known.sum(axis, dtype=values.dtype))


def unit_rows(rows: Floats) -> Floats:
    unit: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-20))
    return unit
