"""Draw stretches of real homes' days, and simulate on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from onnx_models.theft.changes import FORTNIGHT, MIN_AFTER, MIN_BEFORE, SPAN
from onnx_models.theft.days import HOURS, MIN_DAYS, Days, History, histories
from onnx_models.theft.suspicion import Evidence, Inquiry
from trainer.theft.attacks import ATTACKS, Change, draw
from trainer.theft.look_alikes import LOOK_ALIKES, SURROUNDINGS
from trainer.theft.rows import Rows
from wattlens.arrays import Bools, Floats, Ints
from wattlens.progress import progress

_BATCH = 256
_WEIGHTS = {
    name: weight
    for weight, names in {
        6: ("one factor", "improvised", "holiday"),
        3: ("new solar", "new tenant"),
        2.5: ("day reversed", "new appliance"),
        2: ("gradual", "timed bypass", "daytime bypass", "peaks capped"),
        1.5: ("heavy loads shunted", "mean times factor", "power cut"),
        0.5: ("clock moved", "peak moved", "running backwards", "gaps"),
    }.items()
    for name in names
}
"""How often a kind of case is drawn, if not once: more for those that are common, or hard to tell apart."""
_THEFT_SHARE, _LOOK_ALIKE_SHARE = 0.38, 0.23
_DAILY_EVERY = 8  # batches
KINDS: dict[str, Change] = {"unchanged": lambda kw, _: kw, **LOOK_ALIKES, **ATTACKS}


@dataclass(frozen=True)
class Homes:
    """The usable days of honest homes, end to end. A home with daily totals alone has level hours."""

    hourly_kw: Floats  # [days, 24]
    first: Ints  # [homes], each one's first day in `hourly_kw`
    count: Ints
    number: Ints  # each one's place among all the meters given
    has_hours: bool

    @classmethod
    def of(cls, fleets: Sequence[Days]) -> "Homes":
        """Every meter with enough days, or every one with hours if there are any."""
        found: dict[bool, list[tuple[Floats, Ints, Ints]]] = {True: [], False: []}
        offset = 0
        for fleet in fleets:
            for rows, chunk in fleet.chunks():
                for history in histories(chunk):
                    keep = np.nansum(history.total_kwh, 1) > 0
                    usable = ~np.isnan(history.total_kwh) & keep[:, None]
                    kw = (
                        history.total_kwh[..., None] / HOURS
                        if history.hourly_kw is None
                        else history.hourly_kw
                    )
                    if keep.any():
                        part = kw[usable], history.count[keep], offset + rows[history.rows][keep]
                        found[history.hourly_kw is not None].append(part)
            offset += len(fleet)
        nothing = [(np.empty((0, 1), np.float32), np.empty(0, np.int64), np.empty(0, np.int64))]
        kw, count, number = map(np.concatenate, zip(*found[True] or found[False] or nothing, strict=True))
        return cls(
            np.broadcast_to(kw, (len(kw), HOURS)), np.cumsum(count) - count, count, number, bool(found[True])
        )

    def __len__(self) -> int:
        return len(self.first)

    def select(self, which: Ints) -> "Homes":
        return Homes(self.hourly_kw, self.first[which], self.count[which], self.number[which], self.has_hours)

    def pick(self, rng: Generator, size: int) -> Ints:
        """Homes at random, in proportion to their days."""
        return rng.choice(len(self), size, p=self.count / self.count.sum())

    def stretch(
        self, rng: Generator, home: Ints, days: int, *, after: int = 0, lag: Ints | int = 0
    ) -> Floats:
        """[homes, days, 24], NaN before a short home's start. `lag` days pass before the last `after`."""
        count = self.count[home]
        spare = np.maximum(count - days, 0)
        lag = np.minimum(lag, spare)
        end = count - rng.integers(spare - lag + 1)
        day = (
            end[:, None] - np.arange(days, 0, -1) - np.where(np.arange(days) < days - after, lag[:, None], 0)
        )
        kw: Floats = self.hourly_kw[self.first[home, None] + np.maximum(day, 0)]
        kw[day < 0] = np.nan
        return kw


def as_days(hourly_kw: Floats, *, by_hour: bool) -> Days:
    return Days.of_hours(0, hourly_kw) if by_hour else Days(0, np.maximum(hourly_kw, 0).sum(2))


def evidence_of(days: Days) -> list[Evidence]:
    """The comparisons that scoring would make, to be weighed by several models."""
    return [Inquiry(history).of_changes() for _, chunk in days.chunks() for history in histories(chunk)]


def simulate_rows(homes: Homes, cases: int, rng: Generator) -> Iterator[Rows]:
    """Honest, look-alike and tampered cases, as the comparisons that scoring would make of them."""
    batches = -(-cases // _BATCH)
    with progress("Simulating", batches) as bar:
        for batch in range(batches):
            yield from _batch(homes, rng, by_hour=homes.has_hours and batch % _DAILY_EVERY != 1)
            bar.update()


def _batch(homes: Homes, rng: Generator, *, by_hour: bool) -> Iterator[Rows]:
    after = min(_days_changed(rng), int(np.median(homes.count)) - MIN_BEFORE)
    home = homes.pick(rng, _BATCH)
    true_kw = _varied(homes, home, after, rng)
    shares = [_shares(LOOK_ALIKES) * _LOOK_ALIKE_SHARE, _shares(ATTACKS) * _THEFT_SHARE]
    kind = rng.choice(len(KINDS), _BATCH, p=np.hstack([1 - _THEFT_SHARE - _LOOK_ALIKE_SHARE, *shares]))
    kw = true_kw.copy()
    for i, change in enumerate(KINDS.values()):
        if (chosen := kind == i).any():
            kw[chosen, -after:] = change(true_kw[chosen, -after:], rng)
    difference = true_kw[:, -after:] - kw[:, -after:]
    effect = (np.abs(difference) if by_hour else difference).sum((1, 2))
    telling = ~_is_theft(kind) | (effect > 0.12 * np.abs(true_kw[:, -after:]).sum((1, 2)))
    telling &= np.isfinite(true_kw[:, -after - MIN_BEFORE, 0])
    for history in histories(as_days(_as_recorded(kw[telling], rng), by_hour=by_hour)):
        case = np.flatnonzero(telling)[history.rows]
        yield _rows(history, after, kind[case], homes.number[home[case]])


def _is_theft(kind: Ints) -> Bools:
    return kind > len(LOOK_ALIKES)


def _days_changed(rng: Generator) -> int:
    """Mostly about a fortnight; often four weeks, by which every lasting change is judged."""
    options = rng.triangular(MIN_AFTER - 0.4, 13, 21), rng.uniform(15, SPAN), SPAN
    return round(float(rng.choice(options, p=(0.57, 0.25, 0.18))))


def _rows(history: History, after: int, kind: Ints, home: Ints) -> Rows:
    found = Inquiry(history).of_changes(lasting=False)
    kind, home = kind[found.row], home[found.row]
    is_theft = _is_theft(kind)
    # A comparison that misses the theft, or has it on both sides, says nothing about either class.
    fair = ~is_theft | (np.abs(found.onset - (history.width - after)) <= 0.6 * after)
    new = (np.arange(len(kind)) < found.meters) | (found.onset != history.width - FORTNIGHT)
    rows = Rows(found.features, is_theft.astype(np.float32), home, history.hourly_kw is not None, kind)
    return rows.select(fair & new)


def _shares(changes: Mapping[str, Change]) -> Floats:
    weight = np.array([_WEIGHTS.get(name, 1) for name in changes])
    shares: Floats = weight / weight.sum()
    return shares


def _varied(homes: Homes, home: Ints, after: int, rng: Generator) -> Floats:
    """More homes than there are: other sizes, clocks and climates, shorter histories, and long gaps."""
    size = len(home)
    days = 42 + max(after, 14)
    lag = rng.integers(7, 150, size) * (rng.random(size) < 0.12)
    kw = homes.stretch(rng, home, days, after=after, lag=lag)
    known = np.minimum(homes.count[home], days)
    # Backwards, an autumn's rising use becomes a spring's falling use.
    column = np.arange(days)
    mirrored = np.where(column >= days - known[:, None], 2 * days - known[:, None] - 1 - column, column)
    order = np.where(((rng.random(size) < 0.5) & (lag == 0))[:, None], mirrored, column)
    kw = kw[np.arange(size)[:, None], order]
    blended = np.flatnonzero(rng.random(size) < 0.2)
    # With another stretch of the same home, since another home may belong to another fold.
    other_kw = homes.stretch(rng, home[blended], days)
    kw[blended] = (kw[blended] + other_kw * draw(rng, 0.2, 1, other_kw)) / 1.6
    kw *= np.exp(draw(rng, -0.7, 0.7, kw))
    for hours in (-2, -1, 1, 2):
        moved = rng.random(size) < 0.1
        kw[moved] = np.roll(kw[moved], hours, 2)
    for surroundings, share in zip(SURROUNDINGS.values(), (0.15, 0.06), strict=True):
        if len(some := np.flatnonzero(rng.random(size) < share)):
            kw[some] = surroundings(kw[some], rng)
    shortest = max(MIN_DAYS, after + MIN_BEFORE)
    kept = np.where(rng.random(size) < 0.3, rng.integers(shortest, days + 1, size), days)
    kw[column < days - kept[:, None]] = np.nan
    return kw


def _as_recorded(kw: Floats, rng: Generator) -> Floats:
    """Meters round their readings, and lose some."""
    step_kw = rng.choice(
        np.array([1e-5, 0.001, 0.01, 0.1], np.float32), (len(kw), 1, 1), p=[0.45, 0.45, 0.08, 0.02]
    )
    read_kw: Floats = np.rint(kw / step_kw) * step_kw
    lossy = np.flatnonzero(rng.random(len(kw)) < 0.08)
    read_kw[lossy] += np.where(draw(rng, 0, 1, kw[lossy], 3) < draw(rng, 0, 0.15, kw[lossy]), np.nan, 0)
    return read_kw
