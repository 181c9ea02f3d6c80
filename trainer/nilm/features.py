"""What the network sees of the mains. This is exported with it, so the ONNX file takes plain watts."""

import torch
from torch import Tensor
from torch.nn import functional

FEATURES = 9
BANDS = 4

# (slots in a cell, cells) of the widest pulse in each band but the last: 6.5, 31.5 and 93 minutes.
_PULSE_WIDTHS = ((5, 13), (15, 21), (30, 31))
_CEILING_W = 30_000.0


def describe(mains_w: Tensor) -> tuple[Tensor, Tensor]:
    """From [N, slots] watts, NaN where unknown, to [N, FEATURES, slots] and [N, BANDS, slots].

    The bands split the load above the window's minimum by how long it lasts (a morphological opening at each
    width). A kettle on top of a dishwasher's heater falls in one band and the heater in the next, each at
    its own height. Nothing depends on the absolute level, so base load and steady export change no answer.
    """
    unknown = mains_w.isnan()
    known = (~unknown).to(mains_w.dtype)
    least_w = mains_w.masked_fill(unknown, 1e9).amin(dim=1, keepdim=True)
    above_w = (mains_w - least_w).masked_fill(unknown, 0).clamp(max=_CEILING_W)[:, None]
    known = known[:, None]

    floor_w, bands = above_w, []
    sunk, cell_slots = -above_w, 1
    for slots, cells in _PULSE_WIDTHS:
        sunk, cell_slots = functional.max_pool1d(sunk, slots // cell_slots), slots
        eroded = -functional.max_pool1d(sunk, cells, 1, cells // 2)
        # One cell wider than the erosion, or the edges of a long plateau would count as short pulses.
        opened = functional.max_pool1d(eroded, cells + 2, 1, cells // 2 + 1)
        lower_w = torch.minimum(floor_w.unflatten(2, (-1, slots)), opened[..., None]).flatten(2)
        bands.append(floor_w - lower_w)
        floor_w = lower_w
    bands_w = torch.cat([*bands, floor_w], dim=1)

    step_w = functional.pad((above_w[..., 1:] - above_w[..., :-1]) * known[..., 1:] * known[..., :-1], (1, 0))
    steps = torch.cat([step_w * (1 / 25), step_w * (1 / 200), step_w * (1 / 2000)], dim=1).tanh()
    levels = (torch.cat([bands_w, above_w], dim=1) * (1 / 500)).sqrt()
    return torch.cat([steps, levels, 1 - known], dim=1), bands_w
