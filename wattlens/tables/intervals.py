"""Many meters' readings, in any order and at any rates, as energy on one grid of intervals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wattlens.arrays import Floats, Ints
from wattlens.grid import APPLIANCE_PERIOD_S, INTERVAL_MS
from wattlens.local_time import DAY_MS, HOUR_MS, to_local_s
from wattlens.tables.blocks import Block, by_meter
from wattlens.tables.clock import instants_ms, show
from wattlens.tables.counters import looks_like_counter, rises_kwh
from wattlens.tables.gaps import least_gap_ms
from wattlens.tables.history import is_history
from wattlens.tables.power import PowerSeries
from wattlens.tables.readings import KWH_PER_WATT_MS
from wattlens.tables.spreading import Kind, spread_kwh, steady
from wattlens.tables.table import TableFile

_STEPS_MS = np.array([0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24]) * HOUR_MS
_MAX_CELLS = 1_000_000_000
_SPARSE_CELLS = 50_000_000  # a larger grid must have a reading for one cell in a hundred


@dataclass
class Readings:
    """All of a table's readings: watts, or kWh in the interval that starts at each time."""

    file: TableFile
    ids: list[str]
    labels: Floats | None
    blocks: list[Block]
    is_energy: bool
    unit_is_stated: bool
    marks_ends: bool = False  # the times are the intervals' ends instead

    def __post_init__(self) -> None:
        self._count = sum(block.values.size for block in self.blocks)

    def to_grid(self, *, keep_fast: bool) -> tuple[Ints, int, Floats, dict[str, PowerSeries]]:
        """Intervals' starts, their usual step in ms, kWh by meter and interval, and fast meters' readings."""
        if lattice := self._lattice():
            edges_ms, step_ms = lattice
            values = self._scatter(edges_ms[:-1])
            slower, mostly = _slower_meters(values)
            if not mostly:
                self.blocks.clear()
                kind = self._kind(values[:: len(values) // 200 + 1], edges_ms[-1] - edges_ms[0])
                if self.marks_ends and kind != "counter":
                    edges_ms = np.r_[edges_ms[0] - step_ms, edges_ms[:-1]]
                return edges_ms[:-1], step_ms, _as_energy(values, edges_ms, slower, kind), {}
            del values
        return self._meter_by_meter(keep_fast)

    def _lattice(self) -> tuple[Ints, int] | None:
        """The edges and step of intervals that the times already mark, if they do."""
        distinct = np.empty(0, np.int64)
        for block in self.blocks:
            distinct = np.union1d(distinct, pa.array(block.times_ms.distinct.ravel()).unique().to_numpy())
            if (np.diff(distinct) < INTERVAL_MS).any():
                return None
        step_ms = int(np.gcd.reduce(np.diff(distinct)))
        shown_ms = self._shown_ms(distinct)
        if (shown_step_ms := int(np.gcd.reduce(np.diff(shown_ms)))) > HOUR_MS and shown_step_ms in _STEPS_MS:
            return self._edges(shown_ms[0], shown_ms[-1], shown_step_ms, local=True), shown_step_ms
        if step_ms not in _STEPS_MS:
            return None
        return self._edges(distinct[0], distinct[-1], step_ms, local=False), step_ms

    def _shown_ms(self, times_ms: Ints) -> Ints:
        return to_local_s(times_ms // 1000, self.file.options.zone) * 1000 + times_ms % 1000

    def _edges(self, first_ms: int, last_ms: int, step_ms: int, *, local: bool) -> Ints:
        """Edges of the intervals from `first_ms` to the one that holds `last_ms`. Local days vary."""
        steps = (last_ms - first_ms) // step_ms + 1
        if (cells := len(self.ids) * steps) > min(_MAX_CELLS, max(_SPARSE_CELLS, 100 * self._count)):
            raise self.file.error(
                f"{len(self.ids):,} meters from {show(first_ms)} to {show(last_ms)} make {cells:,} "
                "intervals, too many to hold. Correct those times if one is wrong, or split the file by meter"
            )
        edges_ms = first_ms + np.arange(steps + 1) * step_ms
        return instants_ms(edges_ms, self.file.options.zone.key)[0] if local else edges_ms

    def _scatter(self, starts_ms: Ints) -> Floats:
        grid = np.full((len(self.ids), len(starts_ms)), np.nan, self.blocks[0].values.dtype)
        flat = grid.reshape(-1)
        for meters, times_ms, values in self.blocks:
            steps = starts_ms.searchsorted(times_ms.distinct)[times_ms.codes]
            cells = meters.whole() * np.int64(len(starts_ms)) + steps
            if not (known := ~np.isnan(values)).all():
                cells, values = cells[known], values[known]
            before = flat[cells]
            flat[cells] = values
            if (clash := (np.abs(before - values) > 0) | (flat[cells] != values)).any():
                meter, step = divmod(int(cells[clash][0]), len(starts_ms))
                raise self._clash(meter, starts_ms[step])
        return grid

    def _clash(self, meter: int, time_ms: int) -> Exception:
        hint = (
            "" if self.file.options.timezone else ". If the clocks went back that night, pass the --timezone"
        )
        if not self.file.find("meter"):
            hint += ". If a column holds meter ids, name it 'meter'"
        return self.file.error(
            f"meter {self.ids[meter]!r} has two different readings for {show(time_ms)} UTC: delete one{hint}"
        )

    def _kind(self, sample: Iterable[Floats], span_ms: int) -> Kind:
        """What the readings are, as the user says or as a sample of meters shows."""
        counter = self.file.options.counter
        if counter and not self.is_energy:
            raise self.file.error("--counter is for energy in kWh or Wh, and the readings are power")
        if counter is None and self.is_energy:
            rising = [looks_like_counter(each, span_ms) for each in sample if np.count_nonzero(each > 0) > 20]
            # Home Assistant's energy sensors are running totals by design.
            if (counter := sum(rising) > len(rising) / 2) and not is_history(self.file):
                raise self.file.error(
                    "the readings only rise, like a meter's running total: pass --counter if they are, "
                    "or --no-counter if each is the energy of one interval"
                )
        return "counter" if counter else "energy" if self.is_energy else "power"

    def _meter_by_meter(self, keep_fast: bool) -> tuple[Ints, int, Floats, dict[str, PowerSeries]]:
        series = dict(self._split())
        periods_ms = {
            meter: least_gap_ms(times_ms) for meter, (times_ms, _) in series.items() if len(times_ms) > 1
        }
        if not periods_ms:
            raise self.file.error("no meter has two readings, so the length of an interval is unknown")
        if (period_ms := np.median(list(periods_ms.values()))) > 1.5 * DAY_MS:
            raise self.file.error(
                f"readings are {period_ms / DAY_MS:.0f} days apart; daily or faster ones are needed"
            )
        step_ms = int(_STEPS_MS[np.abs(np.log(_STEPS_MS / period_ms)).argmin()])
        sample = list(series.values())[:200]
        kind = self._kind(
            (values for _, values in sample), max(int(np.ptp(times_ms)) for times_ms, _ in sample)
        )
        for meter, period_ms in periods_ms.items() if self.marks_ends and kind != "counter" else ():
            series[meter][0][:] -= round(period_ms)
        span_ms = np.array([min(t[0] for t, _ in series.values()), max(t[-1] for t, _ in series.values())])
        shown_ms, local = self._shown_ms(span_ms), step_ms > HOUR_MS
        first_ms, last_ms = shown_ms if local else span_ms
        edges_ms = self._edges(first_ms - shown_ms[0] % step_ms, last_ms, step_ms, local=local)
        grid, fast = np.full((len(self.ids), len(edges_ms) - 1), np.nan, np.float32), {}
        for meter, period_ms in periods_ms.items():
            times_ms, values = series[meter]
            grid[meter] = spread_kwh(times_ms, values, edges_ms, kind)
            if keep_fast and kind != "counter" and _is_fast(period_ms):
                scale = 1 / (period_ms * KWH_PER_WATT_MS) if self.is_energy else 1
                fast[self.ids[meter]] = PowerSeries(times_ms, values.astype(np.float64) * scale)
        return edges_ms[:-1], step_ms, grid, fast

    def _split(self) -> Iterator[tuple[int, tuple[Ints, Floats]]]:
        """Each meter's known readings, in order of time and without repeats."""
        for meter, times_ms, values in by_meter(self.blocks):
            if (repeat := np.diff(times_ms) == 0).any():
                clash = repeat & (np.diff(values) != 0)
                # A fast meter may send twice in a tick of its clock; two values for an interval are a fault.
                if clash.any() and (
                    self.is_energy or clash.mean() > 0.05 or not _is_fast(least_gap_ms(times_ms))
                ):
                    raise self._clash(meter, times_ms[clash.argmax()])
                times_ms, values = times_ms[np.r_[~repeat, True]], values[np.r_[~repeat, True]]
            yield meter, (times_ms, values)


def _as_energy(values: Floats, edges_ms: Ints, slower: Ints, kind: Kind) -> Floats:
    """Readings that lie on the intervals' starts, as their kWh. The `slower` meters' are spread out."""
    spread = {}
    for meter in slower:
        known = ~np.isnan(values[meter])
        spread[meter] = spread_kwh(edges_ms[:-1][known], values[meter, known], edges_ms, kind)
    if kind == "counter":
        values = np.array(list(map(rises_kwh, values)), np.float32)
    elif kind == "power":
        values *= np.diff(edges_ms) * KWH_PER_WATT_MS
    for meter, kwh in spread.items():
        values[meter] = kwh
    return values


def _is_fast(period_ms: float) -> bool:
    return period_ms <= APPLIANCE_PERIOD_S * 1000


def _slower_meters(values: Floats) -> tuple[Ints, bool]:
    """The meters that steadily skip intervals, if only for a time, and whether most readings are such."""
    slower, lone_count, known_count = [], 0, 0
    for first in range(0, len(values), 1000):
        known = np.pad(~np.isnan(values[first : first + 1000]), ((0, 0), (1, 1)))
        meters, steps = np.nonzero(known[:, 1:-1] & ~known[:, :-2] & ~known[:, 2:])
        lone = meters[:-1][steady(np.diff(meters * 10 * values.shape[1] + steps)) & (np.diff(meters) == 0)]
        slower.append(first + np.unique(lone))
        lone_count, known_count = lone_count + len(lone), known_count + int(np.count_nonzero(known))
    return np.concatenate(slower), bool(lone_count > known_count / 2)
