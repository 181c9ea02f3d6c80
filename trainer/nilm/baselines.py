"""Networks with the shapes of two well-known peers, to compare accuracy and cost with."""

import torch
from torch import Tensor, nn

from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS
from trainer.nilm.network import Answer, Network

BERT_SLOTS = 480
SEQ2POINT_SLOTS = 299


def _scaled(mains_w: Tensor) -> Tensor:
    return ((mains_w.nan_to_num(0) - 500) / 800)[:, None]


def _answer(outputs: Tensor) -> Answer:
    logit, power = outputs.float().transpose(1, 2).chunk(2, dim=1)
    return Answer(logit - 2, 1000 * nn.functional.softplus(power - 1))


class BertShaped(Network):
    """BERT4NILM's shape (Yue et al. 2020): 480 slots, 240 tokens, width 256, two layers of two heads."""

    def __init__(self, appliances: int) -> None:
        super().__init__()
        self.embed = nn.Conv1d(1, 256, 5, padding=2)
        self.place = nn.Parameter(0.02 * torch.randn(BERT_SLOTS // 2, 256))
        layer = nn.TransformerEncoderLayer(256, 2, 1024, dropout=0, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.expand = nn.ConvTranspose1d(256, 256, 4, stride=2, padding=1)
        self.head = nn.Sequential(nn.Linear(256, 128), nn.Tanh(), nn.Linear(128, 2 * appliances))

    def forward(self, mains_w: Tensor, _clock: Tensor) -> Answer:
        embedded = nn.functional.avg_pool1d(self.embed(_scaled(mains_w[:, -BERT_SLOTS:])), 2)
        tokens = self.encoder(embedded.transpose(1, 2) + self.place)
        return _answer(self.head(self.expand(tokens.transpose(1, 2)).transpose(1, 2)))


class Seq2Point(Network):
    """Seq2point's five convolutions and dense layer (Zhang et al. 2018), on 30 minutes around each point.

    Neighbouring points share their convolutions, and one point answers for five slots. Both save CPU.
    """

    def __init__(self, appliances: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel in ((1, 30, 10), (30, 30, 8), (30, 40, 6), (40, 50, 5), (50, 50, 5)):
            layers += [nn.Conv1d(inputs, outputs, kernel), nn.ReLU()]
        self.convolve = nn.Sequential(*layers)
        self.reach = SEQ2POINT_SLOTS - 29
        self.dense = nn.Sequential(
            nn.Linear(50 * self.reach, 1024), nn.ReLU(), nn.Linear(1024, 10 * appliances)
        )

    def forward(self, mains_w: Tensor, _clock: Tensor) -> Answer:
        seen = self.convolve(_scaled(mains_w[:, -(BLOCK_SLOTS + SEQ2POINT_SLOTS + 1) :]))
        points = torch.stack(
            [seen[..., at : at + self.reach].flatten(1) for at in range(3, BLOCK_SLOTS, 5)], 1
        )
        logit, power_w, *_ = _answer(self.dense(points).reshape(len(points), BLOCK_SLOTS, -1))
        return Answer(*(nn.functional.pad(part, (0, AHEAD_SLOTS)) for part in (logit, power_w)))
