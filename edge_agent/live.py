"""Live estimates: which meters get one next, within the budget, and the points themselves."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

import numpy as np

from edge_agent.core import Event, Fleet, Sample
from edge_agent.core.meter import LATE_MS
from edge_agent.models import Models
from wattlens.grid import APPLIANCE_PERIOD_S, INTERVAL_SLOTS, SLOT_MS
from wattlens.results import Point

_ROUND_S = 54  # once a minute, even for a meter that then waits 6 s for its next reading
_FRESH_MS = 60_000
_WATCH_S = 0.5
_RACING = 4  # times the clock's pace
_BATCH_S = 0.25
_METERS_AT_ONCE = 64


class Live:
    """Meters with a new reading take turns. One whose time outruns the clock is a backlog, and waits."""

    def __init__(self, fleet: Fleet, per_s: float) -> None:
        self._fleet, self._per_s = fleet, per_s
        self._waiting: dict[str, Sample] = {}
        self._stale: dict[str, Sample] = {}  # the latest reading, where that is not from now
        self._watched = deque[tuple[float, Sample]]()  # for each of those, an earlier one and its arrival
        self._allowance = 1.0
        self._allowed_at_s = 0.0
        self.given = 0

    def __bool__(self) -> bool:
        return bool(self._waiting or self._stale)

    def note(self, events: Iterable[Event], now_s: float, now_ms: int) -> None:
        if not self._per_s:
            return
        for event in events:
            if type(event) is Sample and event.power_w is not None:
                if -_FRESH_MS <= event.time_ms - now_ms <= _FRESH_MS:
                    self._waiting[event.meter] = event
                    continue
                if event.meter not in self._stale:
                    self._watched.append((now_s, event))
                self._stale[event.meter] = event

    def estimate(self, models: Models, now_s: float, now_ms: int) -> list[Point]:
        """The points that the budget allows now."""
        self._watch_stale(now_s)
        per_s = max(self._per_s, len(self._fleet.meters) / _ROUND_S)
        self._allowance = min(self._allowance + (now_s - self._allowed_at_s) * per_s, max(1, 2 * per_s))
        self._allowed_at_s = now_s
        if self._allowance < max(1, min(len(self._waiting), per_s * _BATCH_S)):
            return []
        samples = [self._waiting.pop(name) for name in list(islice(self._waiting, int(self._allowance)))]
        self._allowance -= len(samples)
        points = []
        for first in range(0, len(samples), _METERS_AT_ONCE):
            points += self._points(samples[first : first + _METERS_AT_ONCE], models, now_ms)
        self.given += len(points)
        return points

    def _watch_stale(self, now_s: float) -> None:
        while self._watched and self._watched[0][0] + _WATCH_S <= now_s:
            since_s, first = self._watched.popleft()
            latest = self._stale[first.meter]
            if abs(latest.time_ms - first.time_ms) / 1000 > _RACING * (now_s - since_s):
                self._watched.append((now_s, latest))
            else:
                self._waiting[first.meter] = self._stale.pop(first.meter)

    def _points(self, samples: list[Sample], models: Models, now_ms: int) -> list[Point]:
        model, found = models.nilm, []
        for sample in samples:
            meter = self._fleet.meters.get(sample.meter)
            if meter is None or sample.time_ms < min(meter.newest_ms - LATE_MS, now_ms - _FRESH_MS):
                continue
            if recent := meter.recent(sample, model.past_slots + INTERVAL_SLOTS):
                mains_w = round(float(recent.mains_w[-1]), 1)
                found.append((meter, recent, {"mains_w": mains_w, "other_w": mains_w}))
        if fast := [each for each in found if each[1].period_s <= APPLIANCE_PERIOD_S]:
            estimate = model.live(
                np.array([recent.mains_w for _, recent, _ in fast]),
                np.array([recent.time_ms // SLOT_MS for _, recent, _ in fast]),
                *models.describe([meter.home for meter, _, _ in fast]),
            )
            for (_, _, fields), row_w in zip(fast, estimate.appliance_w[..., 0].tolist(), strict=True):
                known = {f"{name}_w": w for name, w in zip(model.appliances, row_w, strict=True) if w == w}
                fields.update(known, other_w=round(fields["mains_w"] - sum(known.values()), 1))
        return [Point("power_live", recent.time_ms, {"meter": m.name}, fields) for m, recent, fields in found]
