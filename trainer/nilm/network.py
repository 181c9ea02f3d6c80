"""The two-stage Transformer, after Sun, Dong, Zhao and Mao's progressive model with time embeddings."""

from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from onnx_models.nilm.clock import CLOCK_FEATURES
from trainer.nilm.features import BANDS, FEATURES, describe
from trainer.nilm.layers import CELL_SLOTS, TOKEN_SLOTS, Embedding, EncoderLayer, Output, group, spread
from wattlens.settings._section import Section

# The end of the window that is answered slot by slot: the block, and 15 minutes on each side of it.
ANSWERED_SLOTS = 450


class Shape(Section):
    """The network's size, and the switches for its ablations."""

    window_slots: int = Field(default=1800, ge=ANSWERED_SLOTS, le=14_400, multiple_of=150)
    cell_width: int = Field(default=32, gt=0)
    width: int = Field(default=64, gt=0, multiple_of=4)
    state_layers: int = Field(default=4, gt=0)
    power_layers: int = Field(default=1, gt=0)
    heads: int = 4
    extra: int = 0
    mix: int = 0
    two_stages: bool = True
    clock: bool = True


class Answer(NamedTuple):
    """A network's output, each [N, appliances, time] and ending where the window ends."""

    logit: Tensor  # on or off, per slot
    power_w: Tensor  # per slot, if on
    first_logit: Tensor | None = None  # stage one's judgement, per slot
    context_logit: Tensor | None = None  # per token of the whole window; used only as a training signal


class ProgressiveNetwork(nn.Module):
    """Stage one judges on or off. Stage two takes that state, estimates power, and may correct the state."""

    def __init__(self, shape: Shape, appliances: int) -> None:
        super().__init__()
        self.shape, self.appliances = shape, appliances
        tokens, width, cell_width = shape.window_slots // TOKEN_SLOTS, shape.width, shape.cell_width
        inputs, states = FEATURES * CELL_SLOTS + [0, 19, 19][shape.extra], appliances * CELL_SLOTS
        self.clock = nn.Sequential(nn.Linear(CLOCK_FEATURES, 16), nn.ReLU(), nn.Linear(16, width))
        self.state_embedding = Embedding(inputs, cell_width, width, shape.mix)
        self.state_encoder = nn.ModuleList(EncoderLayer(width, shape.heads, tokens) for _ in range(shape.state_layers))
        self.context = nn.Linear(width, appliances)
        self.state_output = Output(cell_width, width, states)
        self.power_embedding = Embedding(inputs + states + cell_width, width, width)
        self.power_encoder = nn.ModuleList(
            EncoderLayer(width, shape.heads, ANSWERED_SLOTS // TOKEN_SLOTS) for _ in range(shape.power_layers)
        )
        self.power_output = Output(width, width, states + appliances * (BANDS + 1))
        nn.init.constant_(self.state_output.head.bias, -2)
        nn.init.constant_(self.context.bias, -2)

    def forward(self, mains_w: Tensor, clock: Tensor) -> Answer:
        features, bands_w = describe(mains_w)
        time = self.clock(clock * float(self.shape.clock))[:, None]
        inputs = group(features.to(time.dtype).transpose(1, 2), CELL_SLOTS)
        keep = ANSWERED_SLOTS // TOKEN_SLOTS
        if self.shape.extra:
            cell_w = torch.nn.functional.avg_pool1d(bands_w, CELL_SLOTS)
            total = cell_w.sum(1, keepdim=True)
            step = torch.nn.functional.pad(total[..., 2:] - total[..., :-2], (1, 1))
            size = (torch.cat([cell_w[:, :2], step.abs()], 1) * (1 / 30) + 1).log()
            more = torch.cat([(cell_w * (1 / 80)).tanh() * 2 - 1, (step * (1 / 60)).tanh(), (step * (1 / 400)).tanh(), step * (1 / 2000), (size * 2).sin(), (size * 2).cos(), (size * 5).sin(), (size * 5).cos()], 1)
            inputs = torch.cat([inputs, more.to(time.dtype).transpose(1, 2)], 2)

        cells, spans, tokens = self.state_embedding(inputs)
        tokens = tokens + time
        for layer in self.state_encoder[:-1]:
            tokens = layer(tokens, tokens.shape[1])
        context = self.context(tokens)
        tokens = self.state_encoder[-1](tokens, keep)
        first, cells = self.state_output(self._answered(cells), self._answered(spans), tokens)

        state = first.sigmoid() * float(self.shape.two_stages)
        cells, spans, embedded = self.power_embedding(torch.cat([self._answered(inputs), state, cells], dim=2))
        tokens = tokens + embedded + time
        for layer in self.power_encoder:
            tokens = layer(tokens, keep)
        second, _ = self.power_output(cells, spans, tokens)
        correction, shares = second.float().split([first.shape[2], self.appliances * (BANDS + 1)], dim=2)

        first = first.float()
        logit = first + correction if self.shape.two_stages else correction - 2
        return Answer(
            logit=_by_slot(logit),
            power_w=_power_w(shares, bands_w[..., -ANSWERED_SLOTS:]),
            first_logit=_by_slot(first) if self.shape.two_stages else None,
            context_logit=context.float().transpose(1, 2),
        )

    def _answered(self, series: Tensor) -> Tensor:
        return series[:, -(series.shape[1] * ANSWERED_SLOTS // self.shape.window_slots) :]


def _by_slot(per_cell: Tensor) -> Tensor:
    return spread(per_cell, CELL_SLOTS).transpose(1, 2)


def _power_w(shares: Tensor, bands_w: Tensor) -> Tensor:
    """An appliance takes a share of each band, so a 2.4 kW kettle and a 3 kW one need the same output."""
    shares = shares.unflatten(2, (-1, BANDS + 1))
    by_cell_w = bands_w.unflatten(2, (-1, CELL_SLOTS)).transpose(1, 2)
    with torch.autocast(shares.device.type, enabled=False):
        taken_w = (1.1 * shares[..., :BANDS].sigmoid()) @ by_cell_w
    own_w = 50 * shares[..., BANDS:] * shares[..., BANDS:]
    return (taken_w + own_w).transpose(1, 2).flatten(2)
