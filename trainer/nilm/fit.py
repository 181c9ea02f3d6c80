"""The training loop, with resumable checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainer.nilm.loss import loss
from trainer.nilm.optimiser import Optimiser
from trainer.nilm.recipe import Recipe
from trainer.nilm.windows import Windows
from wattlens.errors import WattlensError
from wattlens.progress import progress as progress_bar

_CHECKPOINT_EVERY_S = 30


class Checkpoint(NamedTuple):
    path: Path
    fingerprint: str  # of the settings, the data and the first weights


def fit(network: nn.Module, windows: Windows, recipe: Recipe, checkpoint: Checkpoint | None = None) -> int:
    """Train in place, on a GPU if there is one, from `checkpoint` if it exists. Returns the steps taken."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device).train()
    optimiser = Optimiser(network, recipe.weight_decay)
    state = [*network.state_dict().values(), *optimiser.state()]
    step = _resume(checkpoint, state) if checkpoint and checkpoint.path.exists() else 0
    batch_loss = _batch_loss(network, recipe, device)

    started_s, saved_s = time.process_time(), time.monotonic()
    progress = step / recipe.steps
    with _without_subnormals(), progress_bar("training", recipe.steps) as bar:
        bar.update(step)
        while progress < 1:
            value = batch_loss(*(torch.from_numpy(part).to(device) for part in windows.batch(step)))
            if not value.isfinite():
                raise WattlensError(f"the loss is not finite at step {step}; lower learning_rate")
            network.zero_grad()
            value.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2, foreach=True)
            # A short warm-up, a plateau, then a long straight decay.
            optimiser.step(recipe.learning_rate * min((step + 1) / 50, 1, (1 - progress) / 0.7))
            if step == 0:
                started_s = time.process_time()  # the first step fills the pools
            step += 1
            progress = (
                (time.process_time() - started_s) / recipe.cpu_s if recipe.cpu_s else step / recipe.steps
            )
            bar.set_description(f"training, loss {value.item():.2f}", refresh=False)
            bar.update()
            if checkpoint and (progress >= 1 or time.monotonic() - saved_s > _CHECKPOINT_EVERY_S):
                _save(checkpoint, state, step)
                saved_s = time.monotonic()
    network.cpu().eval()
    return step


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Tiny attention weights would slow a CPU down. The mode is the whole thread's, so it is put back."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _batch_loss(network: nn.Module, recipe: Recipe, device: torch.device) -> Callable[..., Tensor]:
    # Small appliances are judged on a finer scale.
    scales_w = [
        [300.0 if rule.on_w < 100 and rule.pause_s < 300 else 800.0] for rule in recipe.rules.values()
    ]
    scale_w = torch.tensor(scales_w, device=device)
    has_bfloat16 = (
        torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )

    def batch_loss(mains_w: Tensor, clock: Tensor, power_w: Tensor, on: Tensor, labelled: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16):
            answer = network(mains_w, clock)
        return loss(answer, power_w, on, labelled, scale_w, recipe.composite_loss)

    return batch_loss


def _save(checkpoint: Checkpoint, state: list[Tensor], step: int) -> None:
    partial = checkpoint.path.with_suffix(".partial.npz")
    arrays = (tensor.detach().cpu().numpy() for tensor in state)
    np.savez(partial, *arrays, step=step, fingerprint=checkpoint.fingerprint)
    partial.replace(checkpoint.path)


def _resume(checkpoint: Checkpoint, state: list[Tensor]) -> int:
    with np.load(checkpoint.path) as saved, torch.no_grad():
        if saved["fingerprint"] != checkpoint.fingerprint:
            raise WattlensError(
                f"{checkpoint.path} is from a training with other settings or data; "
                "delete it, or choose another --out"
            )
        for index, tensor in enumerate(state):
            tensor.copy_(torch.from_numpy(saved[f"arr_{index}"]))
        return int(saved["step"])
