"""Disaggregation of a whole recording, through the windows that the agent would use."""

from datetime import tzinfo

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from onnx_models.nilm.model import Estimate, NilmModel
from wattlens.arrays import Bools, Floats

_CHUNK_BLOCKS = 256


def disaggregate(
    model: NilmModel,
    first_slot: int,
    mains_w: Floats,
    zone: tzinfo | None,
    present: Bools | None = None,
) -> Estimate:
    """Final answers for consecutive slots from `first_slot`, as [appliances, slots] and [slots].

    A zone of None marks the time as unknown.
    """
    lead = first_slot % BLOCK_SLOTS
    blocks = max(1, -(-(lead + len(mains_w)) // BLOCK_SLOTS))
    trail = blocks * BLOCK_SLOTS - lead - len(mains_w)
    padded_w = np.pad(mains_w, (model.past_slots + lead, trail + AHEAD_SLOTS), constant_values=np.nan)
    windows_w = sliding_window_view(padded_w, model.manifest.window_slots)[::BLOCK_SLOTS]
    has_data = ~np.all(np.isnan(windows_w[:, model.past_slots : -AHEAD_SLOTS]), axis=1)

    appliance_w = np.full((len(model.appliances), blocks, BLOCK_SLOTS), np.nan, np.float32)
    on = np.zeros(appliance_w.shape, bool)
    other_w = np.full((blocks, BLOCK_SLOTS), np.nan, np.float32)
    for first in range(0, blocks, _CHUNK_BLOCKS):
        rows = first + np.flatnonzero(has_data[first : first + _CHUNK_BLOCKS])
        found = model.final(
            windows_w[rows], first_slot - lead + rows * BLOCK_SLOTS, [zone] * len(rows), present
        )
        appliance_w[:, rows] = found.appliance_w.swapaxes(0, 1)
        on[:, rows] = found.on.swapaxes(0, 1)
        other_w[rows] = found.other_w

    asked = slice(lead, lead + len(mains_w))
    flat = (len(model.appliances), -1)
    return Estimate(appliance_w.reshape(flat)[:, asked], on.reshape(flat)[:, asked], other_w.ravel()[asked])
