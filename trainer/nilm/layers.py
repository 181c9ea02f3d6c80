"""The network's parts. Tensors are [N, time, channels], so each convolution is one matrix product."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
CELL_SLOTS = 5
CELLS_PER_SPAN = 3
SPANS_PER_TOKEN = 2
TOKEN_SLOTS = CELL_SLOTS * CELLS_PER_SPAN * SPANS_PER_TOKEN


def group(series: Tensor, steps: int) -> Tensor:
    """Join each `steps` consecutive steps into one. A linear layer on the result is a strided convolution."""
    return series.reshape(-1, series.shape[1] // steps, series.shape[2] * steps)


def spread(series: Tensor, steps: int) -> Tensor:
    """The inverse of `group`. After a linear layer, it completes a transposed convolution."""
    return series.reshape(-1, series.shape[1] * steps, series.shape[2] // steps)


def crop(series: Tensor, tokens: int, kept: range) -> Tensor:
    """The steps that fall in the `kept` tokens, of a series that spans `tokens`."""
    steps = series.shape[1] // tokens
    return series if len(kept) == tokens else series[:, kept.start * steps : kept.stop * steps]


class Neighbours(nn.Module):
    """A residual convolution over three steps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(3 * width, width)

    def forward(self, series: Tensor) -> Tensor:
        padded = functional.pad(series, (0, 0, 1, 1))
        return series + torch.relu(self.mix(torch.cat([padded[:, :-2], series, padded[:, 2:]], dim=2)))


class Embedding(nn.Module):
    """Strided convolutions from cells of 30 s, through spans of 90 s, to tokens of 3 minutes."""

    def __init__(self, inputs: int, cell_width: int, width: int) -> None:
        super().__init__()
        self.cell = nn.Linear(inputs, cell_width)
        self.span = nn.Linear(CELLS_PER_SPAN * cell_width, width)
        self.token = nn.Linear(SPANS_PER_TOKEN * width, width)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cells = torch.relu(self.cell(inputs))
        spans = torch.relu(self.span(group(cells, CELLS_PER_SPAN)))
        return cells, spans, self.token(group(spans, SPANS_PER_TOKEN))


class EncoderLayer(nn.Module):
    """A pre-norm Transformer layer whose attention has a learned bias for each distance."""

    distance: Tensor

    def __init__(self, width: int, tokens: int) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.attended = nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        # Heads start by looking back or ahead, near or far.
        offsets = torch.arange(1 - tokens, tokens)
        starts = [(offsets - (-1) ** head).abs() * -(0.9 / 8 ** (head // 2)) for head in range(HEADS)]
        self.distance_bias = nn.Parameter(torch.stack(starts))
        places = torch.arange(tokens)
        self.register_buffer("distance", places[None] - places[:, None] + tokens - 1, persistent=False)

    def forward(self, tokens: Tensor, kept: range) -> Tensor:
        """Answer for the `kept` tokens, attending to all."""
        count = tokens.shape[1]
        normed = self.attention_norm(tokens)
        query, key, value = (
            part.unflatten(2, (HEADS, -1))
            for part in (self.query(crop(normed, count, kept)), self.key(normed), self.value(normed))
        )
        scores = (query * query.shape[3] ** -0.5).permute(0, 2, 1, 3) @ key.permute(0, 2, 3, 1)
        bias = self.distance_bias[:, self.distance[kept.start : kept.stop]]
        weights = (scores + bias.to(scores.dtype)).softmax(dim=3)
        attended = (weights @ value.permute(0, 2, 1, 3)).permute(0, 2, 1, 3).flatten(2)
        tokens = crop(tokens, count, kept) + self.attended(attended)
        fed: Tensor = tokens + self.narrow(torch.relu(self.widen(self.feed_norm(tokens))))
        return fed


class Output(nn.Module):
    """Transposed convolutions from tokens back to cells, joined at each scale by the embedding's detail."""

    def __init__(self, cell_width: int, width: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.span, self.span_mix = nn.Linear(width, SPANS_PER_TOKEN * width), Neighbours(width)
        self.cell, self.cell_mix = nn.Linear(width, CELLS_PER_SPAN * cell_width), Neighbours(cell_width)
        self.head = nn.Linear(cell_width, outputs)

    def forward(self, cells: Tensor, spans: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs for each cell, and the features that they came from."""
        spans = self.span_mix(spans + spread(self.span(self.norm(tokens)), SPANS_PER_TOKEN))
        cells = self.cell_mix(torch.relu(cells + spread(self.cell(spans), CELLS_PER_SPAN)))
        return self.head(cells), cells
