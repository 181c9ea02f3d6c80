"""Finished appliance runs, from one meter's final results, interval after interval."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct

from onnx_models.nilm import Appliance
from wattlens.arrays import Bools, Floats
from wattlens.grid import INTERVAL_SLOTS, SLOT_MS
from wattlens.results import SLOT_S, Point


class _Run(Struct, array_like=True, gc=False):
    first_slot: int
    end_slot: int
    total_w: float
    start_seen: bool


class Cycles(Struct, array_like=True):
    """The runs that are under way. One whose start or end lies in a gap is never reported."""

    next_slot: int = 0
    unknown_slot: int = 0  # the latest slot that had no answer
    runs: dict[str, _Run] = {}

    def add(
        self, meter: str, first_slot: int, appliances: Mapping[str, Appliance], on: Bools, power_w: Floats
    ) -> Iterator[Point]:
        """Take one interval's answers, as [appliances, slots], and give the runs that are now over."""
        if first_slot < self.next_slot:
            self.runs = {}
        before = self.unknown_slot if first_slot == self.next_slot else first_slot - 1
        unknown = (first_slot + np.flatnonzero(np.isnan(power_w).all(axis=0))).tolist()
        self.next_slot, self.unknown_slot = first_slot + INTERVAL_SLOTS, (unknown or [before])[-1]

        def is_known(first: int, end: int) -> bool:
            return before < first and not any(first <= slot < end for slot in unknown)

        open_runs, self.runs = self.runs, {}
        for row, ((name, appliance), any_on) in enumerate(
            zip(appliances.items(), np.any(on, axis=1), strict=True)
        ):
            pause = int(appliance.pause_s / SLOT_S)
            runs = [open_runs[name]] if name in open_runs else []
            for first, end in _bursts(on[row], pause) if any_on else ():
                total_w = float(np.nansum(power_w[row, first:end]))
                first, end = first + first_slot, end + first_slot
                if runs and first - runs[-1].end_slot <= pause:
                    runs[-1].end_slot = end
                    runs[-1].total_w += total_w
                else:
                    runs.append(_Run(first, end, total_w, is_known(first - pause - 1, first)))
            if runs and self.next_slot - runs[-1].end_slot <= pause:
                self.runs[name] = runs.pop()
            for run in runs:
                duration_s = (run.end_slot - run.first_slot) * SLOT_S
                whole = run.start_seen and is_known(run.end_slot, run.end_slot + pause + 1)
                if whole and duration_s >= appliance.shortest_s:
                    fields = {"duration_s": duration_s, "energy_kwh": run.total_w * SLOT_S / 3.6e6}
                    yield Point(
                        "cycle", run.first_slot * SLOT_MS, {"meter": meter, "appliance": name}, fields
                    )


def _bursts(on: Bools, pause: int) -> Iterator[tuple[int, int]]:
    """The first and end slot of each stretch that is on, with short pauses bridged."""
    slots = on.nonzero()[0]
    breaks = (slots[1:] - slots[:-1] > pause + 1).nonzero()[0]
    firsts, lasts = [int(slots[0]), *slots[breaks + 1].tolist()], [*slots[breaks].tolist(), int(slots[-1])]
    return zip(firsts, [last + 1 for last in lasts], strict=True)
