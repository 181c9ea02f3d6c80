"""Muon (Jordan et al. 2024) for the hidden matrices, and AdamW for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn


class Optimiser:
    """Batches matrices of one shape: `torch.optim.Muon` takes them singly, which is slow on a CPU."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        rest = []
        for name, weight in network.named_parameters():
            if (
                weight.ndim == 2
                and min(weight.shape) >= 32
                and max(weight.shape) <= 1024
                and "head" not in name
            ):
                self._by_shape[weight.shape].append(weight)
            else:
                rest.append(weight)
        self._momenta = [torch.zeros_like(torch.stack(weights)) for weights in self._by_shape.values()]
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True)
        for weight in rest:  # made now, so that a checkpoint can be copied into them
            zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[weight] = {"step": torch.zeros((), device=weight.device), **zeros}

    def state(self) -> list[Tensor]:
        """Every tensor that a resumed training needs."""
        return [*self._momenta, *(tensor for state in self._adam.state.values() for tensor in state.values())]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        for (shape, weights), momentum in zip(self._by_shape.items(), self._momenta, strict=True):
            gradient = torch.stack(
                [torch.zeros_like(each) if each.grad is None else each.grad for each in weights]
            )
            momentum.lerp_(gradient, 0.05)
            # Scaled to the size of an AdamW update, so that one learning rate serves both.
            updates = _orthogonal(gradient.lerp(momentum, 0.95)) * (0.2 * max(shape) ** 0.5 * learning_rate)
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - learning_rate * self._weight_decay).sub_(update)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Push every singular value towards 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (2.0315 * gram @ gram - 4.775 * gram) @ matrices
    return matrices
