"""CPU for one window and five appliances, in ONNX Runtime on one thread."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxscript.optimizer
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import Figure
from onnx_models.manifest import load_model, open_session
from onnx_models.nilm import NilmManifest, NilmModel
from trainer.nilm.baselines import BERT_SLOTS, BertShaped
from trainer.nilm.export import export
from wattlens.simulation import simulate


def run(quick: bool) -> list[Figure]:
    manifest, graph = load_model(None, "nilm", NilmManifest)
    windows_w = sliding_window_view(simulate(days=2).mains_w, manifest.window_slots)[::150][:160]
    slots, zones = np.zeros(len(windows_w), np.int64), [None] * len(windows_w)
    peers = [open_session(export(BertShaped(1), BERT_SLOTS)) for _ in manifest.appliances]

    def ours(model: NilmModel, batch: int) -> Callable[[], int]:
        def work() -> int:
            for at in range(0, len(windows_w), batch):
                model.final(windows_w[at : at + batch], slots[:batch], zones[:batch])
            return len(windows_w)

        return work

    def theirs(batch: int) -> Callable[[], int]:
        feed = {"mains_w": windows_w[:batch, -BERT_SLOTS:].copy(), "clock": np.zeros((batch, 4), np.float32)}

        def work() -> int:
            for peer in peers:
                peer.run(None, feed)
            return batch

        return work

    shipped = NilmModel(manifest, graph)
    variants = {name: NilmModel(manifest, each) for name, each in _variants(graph).items()}
    works = [
        ours(shipped, 16),
        theirs(16),
        ours(shipped, 1),
        theirs(1),
        *(ours(each, 16) for each in variants.values()),
    ]
    batched_ms, peer_batched_ms, alone_ms, peer_alone_ms, *variants_ms = _least_ms(works, 1 if quick else 7)

    work, peer_ms = "One window, five appliances", min(peer_batched_ms, peer_alone_ms)
    figures = [
        Figure(
            f"{work}, in batches of 16",
            f"{batched_ms:.2f} ms: {peer_ms / batched_ms:.0f} times less than the baseline's best",
            f"five networks of BERT4NILM's shape: {peer_batched_ms:.1f} ms",
            "100 times less",
            peer_ms / batched_ms >= 100,
        ),
        Figure(
            f"{work}, alone",
            f"{alone_ms:.2f} ms: {peer_alone_ms / alone_ms:.0f} times less",
            f"the same five: {peer_alone_ms:.1f} ms",
        ),
    ]
    for (name, model), variant_ms in zip(variants.items(), variants_ms, strict=True):
        together_w = model.final(windows_w, slots, zones).appliance_w
        alone_w = np.concatenate(
            [model.final(each[None], slots[:1], [None]).appliance_w for each in windows_w]
        )
        gap = f"answers alone and in a batch differ by up to {np.abs(together_w - alone_w).max():.0f} W"
        figures.append(
            Figure(f"{work}, {name}", f"{variant_ms:.2f} ms; {gap}", f"as shipped: {batched_ms:.2f} ms")
        )
    return figures


def _variants(graph: bytes) -> dict[str, bytes]:
    from onnxruntime.quantization import quantize_dynamic  # after onnx_models has turned its telemetry off

    fused = onnxscript.optimizer.optimize(onnx.load_from_string(graph))
    with TemporaryDirectory() as folder:
        int8 = Path(folder, "int8.onnx")
        quantize_dynamic(onnx.load_from_string(fused.SerializeToString()), int8)
        return {"graph fused before loading": fused.SerializeToString(), "int8": int8.read_bytes()}


def _least_ms(works: Sequence[Callable[[], int]], rounds: int) -> list[float]:
    """Each work's least CPU per window. They take turns, so that a busy spell falls on all alike."""

    def cost_ms(work: Callable[[], int]) -> float:
        started_s = time.process_time()
        windows = work()
        return 1000 * (time.process_time() - started_s) / windows

    return np.min([[cost_ms(work) for work in works] for _ in range(rounds + 1)], axis=0).tolist()
