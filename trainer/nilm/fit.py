"""The training loop, with resumable checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from trainer.nilm.loss import loss
from trainer.nilm.optimiser import Optimiser
from trainer.nilm.recipe import Recipe
from trainer.nilm.windows import Windows
from wattlens.errors import WattlensError

_CHECKPOINT_EVERY_S = 30


def fit(network: nn.Module, windows: Windows, recipe: Recipe, checkpoint: Path | None = None) -> int:
    """Train in place, on a GPU if there is one, from `checkpoint` if it exists. Returns the steps taken."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device).train()
    optimiser = Optimiser(network, recipe.weight_decay)
    state = [*network.state_dict().values(), *optimiser.state()]
    step = _resume(checkpoint, state, windows.fingerprint) if checkpoint and checkpoint.exists() else 0
    batch_loss = _batch_loss(network, recipe, device)

    started_s, saved_s = time.process_time(), time.monotonic()
    progress = step / recipe.steps
    with tqdm(total=recipe.steps, initial=step, desc="training", unit="step", mininterval=2, disable=None) as bar:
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
            progress = (time.process_time() - started_s) / recipe.cpu_s if recipe.cpu_s else step / recipe.steps
            bar.set_postfix(loss=f"{value.item():.3f}", refresh=False)
            bar.update()
            if checkpoint and (progress >= 1 or time.monotonic() - saved_s > _CHECKPOINT_EVERY_S):
                _save(checkpoint, state, step, windows.fingerprint)
                saved_s = time.monotonic()
    network.cpu().eval()
    return step


def _batch_loss(network: nn.Module, recipe: Recipe, device: torch.device) -> Callable[..., Tensor]:
    # Small appliances are judged on a finer scale.
    scales_w = [[300.0 if rule.on_w < 100 and rule.pause_s < 300 else 800.0] for rule in recipe.rules.values()]
    scale_w = torch.tensor(scales_w, device=device)
    has_bfloat16 = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()

    def batch_loss(mains_w: Tensor, clock: Tensor, power_w: Tensor, on: Tensor, labelled: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16):
            answer = network(mains_w, clock)
        return loss(answer, power_w, on, labelled, scale_w, recipe.composite_loss)

    return batch_loss


def _save(checkpoint: Path, state: list[Tensor], step: int, fingerprint: str) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial.npz")
    np.savez(partial, *(tensor.detach().cpu().numpy() for tensor in state), step=step, fingerprint=fingerprint)
    partial.replace(checkpoint)


def _resume(checkpoint: Path, state: list[Tensor], fingerprint: str) -> int:
    with np.load(checkpoint) as saved, torch.no_grad():
        if saved["fingerprint"] != fingerprint:
            raise WattlensError(
                f"{checkpoint} is from a training with other settings or data; delete it, or choose another --out"
            )
        for index, tensor in enumerate(state):
            tensor.copy_(torch.from_numpy(saved[f"arr_{index}"]))
        return int(saved["step"])
