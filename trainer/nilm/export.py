"""From PyTorch to a checked ONNX graph, and back."""

import logging
import warnings

import numpy as np
import onnx
import onnx.numpy_helper
import torch
from torch import Tensor, nn

from onnx_models.manifest import open_session
from onnx_models.nilm.clock import CLOCK_FEATURES
from onnx_models.nilm.manifest import AHEAD_SLOTS
from trainer.nilm.network import Network
from wattlens.errors import WattlensError


class Served(nn.Module):
    """What the ONNX file computes: the block's probability of on, and its power if on."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, mains_w: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        logit, power_w = self.network.block(mains_w, clock)
        return logit.sigmoid(), power_w


def export(network: Network, window_slots: int) -> bytes:
    """The network as an ONNX graph with a dynamic batch, once ONNX Runtime is seen to agree with PyTorch."""
    served = Served(network).cpu().eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            served,
            _probe(2, window_slots),
            input_names=["mains_w", "clock"],
            output_names=["on_probability", "power_w"],
            dynamic_shapes=({0: "windows"}, {0: "windows"}),
            opset_version=18,
            optimize=False,  # keeps the weights' names, for `load_weights`; ONNX Runtime optimises on loading
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the training machine.
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.initializer,
    ):
        part.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    graph: bytes = model.SerializeToString()
    _check_agreement(served, graph, window_slots)
    return graph


def load_weights(graph: bytes) -> dict[str, Tensor]:
    """The weights in an exported graph, by their PyTorch names."""
    return {
        weight.name.removeprefix("network."): torch.tensor(onnx.numpy_helper.to_array(weight))
        for weight in onnx.load_from_string(graph).graph.initializer
    }


def _probe(windows: int, window_slots: int) -> tuple[Tensor, Tensor]:
    random = torch.Generator().manual_seed(windows)
    mains_w = (3000 * torch.rand(windows, window_slots // 30, generator=random) ** 6).repeat_interleave(30, 1)
    mains_w[0, -AHEAD_SLOTS:] = torch.nan
    return mains_w, torch.rand(windows, CLOCK_FEATURES, generator=random) - 0.5


def _check_agreement(served: Served, graph: bytes, window_slots: int) -> None:
    mains_w, clock = _probe(5, window_slots)
    found = open_session(graph).run(None, {"mains_w": mains_w.numpy(), "clock": clock.numpy()})
    with torch.no_grad():
        expected = served(mains_w, clock)
    for name, ours, theirs, allowed in zip(
        ("probability", "power"), expected, found, (1e-3, 0.5), strict=True
    ):
        gap = np.abs(ours.numpy() - theirs).max()
        if not gap <= allowed:
            raise WattlensError(
                f"ONNX Runtime and PyTorch differ by {gap:.3g} in {name}; nothing was exported"
            )
