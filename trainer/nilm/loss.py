"""The paper's composite losses, masked where a home lacks a label."""

import torch
from torch import Tensor
from torch.nn import functional

from trainer.nilm.layers import TOKEN_SLOTS
from trainer.nilm.network import ANSWERED_SLOTS, Answer

# A run that began before the window cannot be labelled from it.
_UNSURE_TOKENS = 10


def loss(
    answer: Answer, power_w: Tensor, on: Tensor, labelled: Tensor, scale_w: Tensor, composite: bool
) -> Tensor:
    """Truth is [N, appliances, slots]; `scale_w` is [appliances, 1], the error that counts as 1.

    Without `composite`, both stages have plain MSE alone.
    """
    slots = min(answer.logit.shape[2], ANSWERED_SLOTS)
    state, mask = on[..., -slots:].float(), labelled[..., -slots:].float()
    logit = answer.logit[..., -slots:]
    total = _state_loss(logit, state, mask, composite)
    if answer.first_logit is not None:
        total = total + 0.3 * _state_loss(answer.first_logit, state, mask, composite)
    if answer.context_logit is not None:
        context = slice(_UNSURE_TOKENS, None)
        token_state, token_mask = (
            functional.avg_pool1d(truth.float(), TOKEN_SLOTS)[..., context] for truth in (on, labelled)
        )
        token_state = token_state / token_mask.clamp(min=0.01)
        total = total + 0.3 * _state_loss(
            answer.context_logit[..., context], token_state.clamp(max=1), token_mask, composite
        )

    probability = logit.sigmoid().detach()
    estimate, truth = answer.power_w[..., -slots:] / scale_w, power_w[..., -slots:] / scale_w
    error = (probability * estimate - truth) * mask
    if not composite:
        return total + 10 * error.square().mean()
    on_or_misjudged = torch.maximum(state, (probability > 0.5).float()) * mask
    mean_absolute = ((estimate - truth).abs() * on_or_misjudged).sum((0, 2)) / (
        on_or_misjudged.sum((0, 2)) + 100
    )
    return total + error.square().mean() + _earth_movers(error) + mean_absolute.mean()


def _state_loss(logit: Tensor, state: Tensor, mask: Tensor, composite: bool) -> Tensor:
    probability = logit.sigmoid()
    error = (probability - state) * mask
    if not composite:
        return 10 * error.square().mean()
    overlap, size = (probability * state * mask).sum((0, 2)), ((probability + state) * mask).sum((0, 2))
    dice = 1 - (2 * overlap + 10) / (size + 10)
    # Not in the paper: MSE and Dice give almost no gradient where the network is confidently wrong.
    entropy = (functional.binary_cross_entropy_with_logits(logit, state, reduction="none") * mask).mean(
        (0, 2)
    )
    rarity = (state * mask).mean((0, 2)).clamp(min=0.01).rsqrt()
    return error.square().mean() + _earth_movers(error) + 0.5 * dice.mean() + (rarity * entropy).mean()


def _earth_movers(error: Tensor) -> Tensor:
    """In one dimension, the distance between two series is the area between their running sums."""
    return error.cumsum(2).abs().mean() / error.shape[2]
