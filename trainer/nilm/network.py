"""The two-stage Transformer, after Sun, Dong, Zhao and Mao's progressive model with time embeddings."""

from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from onnx_models.nilm.clock import CLOCK_FEATURES
from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from trainer.nilm.features import BANDS, FEATURES, describe
from trainer.nilm.layers import (
    CELL_SLOTS,
    HEADS,
    TOKEN_SLOTS,
    Embedding,
    EncoderLayer,
    Output,
    crop,
    group,
)
from wattlens.settings import Section

# The end of the window that is answered slot by slot: the block, and 15 minutes on each side of it.
ANSWERED_SLOTS = BLOCK_SLOTS + 2 * AHEAD_SLOTS
BLOCK = slice(-BLOCK_SLOTS - AHEAD_SLOTS, -AHEAD_SLOTS)
_ANSWERED_TOKENS = ANSWERED_SLOTS // TOKEN_SLOTS
# The output's convolutions reach less than a token, so these answered tokens settle the block exactly.
_AROUND_BLOCK = range(AHEAD_SLOTS // TOKEN_SLOTS - 1, (AHEAD_SLOTS + BLOCK_SLOTS) // TOKEN_SLOTS + 1)


class Shape(Section):
    """The network's size, and the switches for its ablations."""

    window_slots: int = Field(default=1800, ge=ANSWERED_SLOTS, le=7200, multiple_of=BLOCK_SLOTS)
    cell_width: int = Field(default=32, gt=0, le=1024)
    width: int = Field(default=64, gt=0, le=1024, multiple_of=HEADS)
    state_layers: int = Field(default=4, gt=0, le=24)
    power_layers: int = Field(default=1, gt=0, le=24)
    two_stages: bool = True
    clock: bool = True


class Answer(NamedTuple):
    """A network's output, each [N, appliances, time] and ending where the window ends."""

    logit: Tensor  # on or off, per slot
    power_w: Tensor  # per slot, if on
    first_logit: Tensor | None = None  # stage one's judgement, per slot
    context_logit: Tensor | None = None  # per token of the whole window; used only as a training signal


class Network(nn.Module):
    """Called with `mains_w` and `clock`, it gives an `Answer`."""

    def block(self, mains_w: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        """The logit and the power in the block alone."""
        answer = self(mains_w, clock)
        return answer.logit[..., BLOCK], answer.power_w[..., BLOCK]


class ProgressiveNetwork(Network):
    """Stage one judges on or off. Stage two takes that state, estimates power, and may correct the state."""

    def __init__(self, shape: Shape, appliances: int) -> None:
        super().__init__()
        self.shape, self.appliances = shape, appliances
        tokens, width, cell_width = shape.window_slots // TOKEN_SLOTS, shape.width, shape.cell_width
        inputs, states = FEATURES * CELL_SLOTS, appliances * CELL_SLOTS
        self.clock = nn.Sequential(nn.Linear(CLOCK_FEATURES, 16), nn.ReLU(), nn.Linear(16, width))
        self.state_embedding = Embedding(inputs, cell_width, width)
        self.state_encoder = nn.ModuleList(EncoderLayer(width, tokens) for _ in range(shape.state_layers))
        self.context = nn.Linear(width, appliances)
        self.state_output = Output(cell_width, width, states)
        self.power_embedding = Embedding(inputs + cell_width + states, width, width)
        self.power_encoder = nn.ModuleList(
            EncoderLayer(width, _ANSWERED_TOKENS) for _ in range(shape.power_layers)
        )
        self.power_output = Output(width, width, appliances * (CELL_SLOTS + BANDS + 1))
        nn.init.constant_(self.state_output.head.bias, -2)
        nn.init.constant_(self.context.bias, -2)

    def forward(self, mains_w: Tensor, clock: Tensor) -> Answer:
        return self._answer(mains_w, clock, range(_ANSWERED_TOKENS))

    def block(self, mains_w: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        answer = self._answer(mains_w, clock, _AROUND_BLOCK)
        return answer.logit[..., TOKEN_SLOTS:-TOKEN_SLOTS], answer.power_w[..., TOKEN_SLOTS:-TOKEN_SLOTS]

    @torch.no_grad()
    def adopt(self, weights: dict[str, Tensor]) -> None:
        """Start from a network of the same shape, whose appliances are the first of this one's."""
        for name, own in self.named_parameters():
            if name in weights:
                # Appliances come last on every axis that they are on, one after another.
                own[tuple(map(slice, weights[name].shape))] = weights[name]
                if own.ndim == 2:
                    own[:, weights[name].shape[1] :] = 0

    def _answer(self, mains_w: Tensor, clock: Tensor, wanted: range) -> Answer:
        """Answer the `wanted` ones of the answered tokens."""
        features, bands_w = describe(mains_w)
        time = self.clock(clock * float(self.shape.clock))[:, None]
        inputs = group(features.to(time.dtype).transpose(1, 2), CELL_SLOTS)
        count = self.shape.window_slots // TOKEN_SLOTS
        answered = range(count - _ANSWERED_TOKENS, count)

        cells, spans, tokens = self.state_embedding(inputs)
        tokens = tokens + time
        for layer in self.state_encoder[:-1]:
            tokens = layer(tokens, range(count))
        context = self.context(tokens)
        tokens = self.state_encoder[-1](tokens, answered)
        first, cells = self.state_output(crop(cells, count, answered), crop(spans, count, answered), tokens)

        state = first.sigmoid() * float(self.shape.two_stages)
        cells, spans, embedded = self.power_embedding(
            torch.cat([crop(inputs, count, answered), cells, state], 2)
        )
        tokens = tokens + embedded + time
        for layer in self.power_encoder[:-1]:
            tokens = layer(tokens, range(_ANSWERED_TOKENS))
        tokens = self.power_encoder[-1](tokens, wanted)
        cells, spans, first = (crop(each, _ANSWERED_TOKENS, wanted) for each in (cells, spans, first))
        second, _ = self.power_output(cells, spans, tokens)

        first, second = (each.float().unflatten(2, (self.appliances, -1)) for each in (first, second))
        correction, shares = second.split([CELL_SLOTS, BANDS + 1], dim=3)
        start = (answered.start + wanted.start) * TOKEN_SLOTS
        return Answer(
            logit=_by_slot(first + correction if self.shape.two_stages else correction - 2),
            power_w=_by_slot(_power_w(shares, bands_w[..., start : start + len(wanted) * TOKEN_SLOTS])),
            first_logit=_by_slot(first) if self.shape.two_stages else None,
            context_logit=context.float().transpose(1, 2),
        )


def _by_slot(per_cell: Tensor) -> Tensor:
    """From [N, cells, appliances, slots of a cell] to [N, appliances, slots]."""
    return per_cell.transpose(1, 2).flatten(2)


def _power_w(shares: Tensor, bands_w: Tensor) -> Tensor:
    """An appliance takes a share of each band, so a 2.4 kW kettle and a 3 kW one need the same output."""
    by_cell_w = bands_w.unflatten(2, (-1, CELL_SLOTS)).transpose(1, 2)
    with torch.autocast(shares.device.type, enabled=False):
        taken_w = (1.1 * shares[..., :BANDS].sigmoid()) @ by_cell_w
    power_w: Tensor = taken_w + 50 * shares[..., BANDS:] * shares[..., BANDS:]
    return power_w
