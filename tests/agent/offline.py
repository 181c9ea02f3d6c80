"""The agent without its broker and its clock: events in, stored results out."""

from datetime import UTC
from functools import cache

import numpy as np

from edge_agent.core import Fleet, Home, Joined, Quiet, Sample
from edge_agent.finals import Finals
from edge_agent.ledger import Ledger
from edge_agent.models import Models
from onnx_models.nilm import disaggregate
from wattlens.grid import to_grid
from wattlens.settings import Settings
from wattlens.stores import LocalStore

START_MS = 1_767_571_200_000  # midnight UTC, 5 January 2026
MINUTE_MS, HOUR_MS = 60_000, 3_600_000


@cache
def shipped_models():
    return Models(Settings())


def samples(times_ms, power_w, meter="home"):
    power_w = np.broadcast_to(power_w, len(times_ms)).tolist()
    return [Sample(meter, int(time_ms), float(w)) for time_ms, w in zip(times_ms, power_w, strict=True)]


def steady(first_min, end_min, power_w=1000, period_s=6, meter="home"):
    times_ms = range(START_MS + first_min * MINUTE_MS, START_MS + end_min * MINUTE_MS, period_s * 1000)
    return samples(times_ms, power_w, meter)


def batch_results(times_ms, power_w, zone=UTC):
    """What `wattlens disaggregate` computes: times, and a column for each field of `power`."""
    model, parts = shipped_models().nilm, []
    for stretch in to_grid(times_ms, power_w):
        found = disaggregate(model, stretch.first_slot, stretch.mains_w, zone)
        table = np.vstack([stretch.times_ms, stretch.mains_w, found.appliance_w, found.other_w])
        parts.append(table[:, ~np.isnan(stretch.mains_w)])
    names = ["time", "mains_w", *(f"{name}_w" for name in model.appliances), "other_w"]
    return dict(zip(names, np.hstack(parts), strict=True))


class OfflineAgent:
    """A new one on the same folder is a restart after a kill."""

    def __init__(self, folder, **home):
        self.store = LocalStore(folder)
        self.fleet = Fleet(shipped_models().nilm.past_slots, 10)
        self.ledger = Ledger(self.store, self.fleet)
        self.intervals = []
        self.finals = Finals(self.store, self.intervals.append)
        for _ in self.ledger.recover():
            pass
        self.feed([Joined("home", Home(**home))])

    def feed(self, events, now_ms=0):
        self.ledger.record(events, now_ms)
        self.ledger.journal.write()
        self.finals.add(self.fleet.take_windows(), 0)
        while self.finals:
            self.finals.store_some(shipped_models())
        return self

    def finish(self, events=()):
        return self.feed([*events, Quiet("home")])

    def read(self, measurement):
        return self.store.read(measurement)

    def total(self, field):
        return np.nansum(self.read("energy").numbers(field))

    def minutes_known(self):
        """The whole minutes from the start that have `power`."""
        return set(((self.read("power").time_ms - START_MS) // MINUTE_MS).tolist())

    def assert_power_is(self, expected):
        rows = self.read("power")
        assert rows.time_ms.tolist() == expected["time"].tolist()
        for name in expected.keys() - {"time"}:
            np.testing.assert_allclose(rows.numbers(name), expected[name], atol=0.11, err_msg=name)
