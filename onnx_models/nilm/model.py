"""Runs the network on windows of mains power, and turns its output into watts that add up."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Self

import numpy as np

from onnx_models.manifest import load_model, open_session
from onnx_models.nilm.clock import CLOCK_FEATURES, clock_features
from onnx_models.nilm.manifest import AHEAD_SLOTS, BLOCK_SLOTS, NilmManifest
from wattlens.arrays import Bools, Floats, Ints
from wattlens.errors import WattlensError

# Small enough for the network's working memory to stay in the processor's cache.
_BATCH_WINDOWS = 8


@dataclass(frozen=True, slots=True)
class Estimate:
    """Answers by appliance and slot, for one series or a batch. NaN is unknown, or not in this home."""

    appliance_w: Floats  # [..., appliances, slots], whole watts
    on: Bools  # [..., appliances, slots]
    other_w: Floats  # [..., slots], mains less every appliance


class NilmModel:
    """The exported network. It keeps no state, and a window's answer does not depend on its batch."""

    def __init__(self, manifest: NilmManifest, graph: bytes) -> None:
        self.manifest = manifest
        self.appliances = tuple(manifest.appliances)
        self.past_slots = manifest.window_slots - BLOCK_SLOTS - AHEAD_SLOTS
        self._thresholds = np.array([[each.threshold] for each in manifest.appliances.values()], np.float32)
        self._session = open_session(graph)
        found = [end.shape[1:] for end in (*self._session.get_inputs(), *self._session.get_outputs())]
        answers = [len(self.appliances), BLOCK_SLOTS]
        if found != [[manifest.window_slots], [CLOCK_FEATURES], answers, answers]:
            raise WattlensError("the nilm model's window or appliances differ from those in its manifest")

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """Load the model in `folder`, or the shipped one."""
        return cls(*load_model(folder, "nilm", NilmManifest))

    def present(self, appliances: Collection[str] | None) -> Bools:
        """One row of the `present` mask, for a home that has these appliances. None means all of them."""
        if unknown := set(appliances or ()) - set(self.appliances):
            raise WattlensError(
                f"the model does not know {', '.join(sorted(unknown))}; it knows {', '.join(self.appliances)}"
            )
        return np.array([appliances is None or name in appliances for name in self.appliances])

    def final(
        self,
        windows_w: Floats,
        start_slots: Ints,
        zones: Sequence[tzinfo | None],
        present: Bools | None = None,
    ) -> Estimate:
        """Answer the 150 slots from each of `start_slots`.

        A window holds `past_slots` before its block, the block, and 150 slots after it; NaN is unknown.
        A zone of None marks the time as unknown. `present` is [N, appliances], or one row for all.
        """
        mains_w = windows_w[:, self.past_slots : -AHEAD_SLOTS]
        return self._settle(mains_w, *self.raw(windows_w, start_slots, zones), present)

    def live(
        self,
        history_w: Floats,
        newest_slots: Ints,
        zones: Sequence[tzinfo | None],
        present: Bools | None = None,
    ) -> Estimate:
        """Answer one slot: the last of each history's `past_slots` + 150, with nothing known after it."""
        windows_w = np.full((len(history_w), self.manifest.window_slots), np.nan, np.float32)
        windows_w[:, :-AHEAD_SLOTS] = history_w
        probability, power_w = self.raw(windows_w, newest_slots - BLOCK_SLOTS + 1, zones)
        return self._settle(history_w[:, -1:], probability[..., -1:], power_w[..., -1:], present)

    def raw(
        self, windows_w: Floats, start_slots: Ints, zones: Sequence[tzinfo | None]
    ) -> tuple[Floats, Floats]:
        """The network's own output, [N, appliances, 150]: the probability of on, and the power if on."""
        clock = clock_features(start_slots, zones)
        probability, power_w = np.empty((2, len(windows_w), len(self.appliances), BLOCK_SLOTS), np.float32)
        for first in range(0, len(windows_w), _BATCH_WINDOWS):
            rows = slice(first, first + _BATCH_WINDOWS)
            feed = {"mains_w": np.ascontiguousarray(windows_w[rows], np.float32), "clock": clock[rows]}
            probability[rows], power_w[rows] = self._session.run(None, feed)
        return probability, power_w

    def _settle(
        self, mains_w: Floats, probability: Floats, power_w: Floats, present: Bools | None
    ) -> Estimate:
        reported = ~np.isnan(mains_w[:, None])
        if present is not None:
            reported = reported & present[..., None]
        on = (probability > self._thresholds) & reported
        power_w = np.where(on, np.rint(power_w), np.float32(0))
        total_w = power_w.sum(axis=1)
        # Appliances share what the mains allow. While the home exports, the mains set no such bound.
        over = (total_w > mains_w) & (mains_w >= 0)
        share = np.divide(mains_w, total_w, out=np.ones_like(total_w), where=over)
        power_w = np.floor(power_w * share[:, None])
        other_w = (mains_w - power_w.sum(axis=1)).astype(np.float32)
        return Estimate(np.where(reported, power_w, np.float32("nan")), on, other_w)
