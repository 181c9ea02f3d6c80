"""When an appliance is truly on, by the scoring protocol's rule."""

import numpy as np

from onnx_models.nilm import Appliance
from wattlens.arrays import Bools, Floats, Ints
from wattlens.grid import SLOT_MS


def runs(power_w: Floats, rule: Appliance) -> tuple[Ints, Ints]:
    """The first slot of each run and the slot after its last: pauses are bridged, then short runs dropped."""
    edges = np.flatnonzero(np.diff(power_w >= rule.on_w, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    bridged = np.flatnonzero((starts[1:] - stops[:-1]) * SLOT_MS <= 1000 * rule.pause_s)
    starts, stops = np.delete(starts, bridged + 1), np.delete(stops, bridged)
    long_enough = (stops - starts) * SLOT_MS >= 1000 * rule.shortest_s
    return starts[long_enough], stops[long_enough]


def is_on(power_w: Floats, rule: Appliance) -> Bools:
    """The state in each slot of a series, or of each row of a batch."""
    # Silence between the rows keeps a run from bridging into the next.
    padded_w = np.zeros(
        (*power_w.shape[:-1], power_w.shape[-1] + int(1000 * rule.pause_s // SLOT_MS) + 1), np.float32
    )
    padded_w[..., : power_w.shape[-1]] = power_w
    edges = np.stack(runs(padded_w.ravel(), rule), axis=1).ravel()
    lengths = np.diff(edges, prepend=0, append=padded_w.size)
    on: Bools = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(padded_w.shape)
    return on[..., : power_w.shape[-1]]
