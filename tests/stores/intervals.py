"""Made-up results for the stores' tests."""

import numpy as np

from wattlens.results import Intervals

START_S = 1_767_571_200  # 2026-01-05 00:00 UTC
DAY_S = 86_400


def intervals(meters=("a",), count=1, start_s=START_S, step_s=900, mains_w=None, appliance_w=None, seed=0):
    """`count` intervals for each meter: by default a noisy 300 W, with a kettle at rest and a 90 W fridge."""
    total = len(meters) * count
    if mains_w is None:
        mains_w = np.random.default_rng(seed).normal(300, 20, (total, 150)).round()
    mains_w = np.broadcast_to(mains_w, (total, 150)).astype(np.float32)
    appliance_w = [[0], [90]] if appliance_w is None else appliance_w
    return Intervals(
        meters=list(meters) * count,
        start_s=np.repeat(start_s + step_s * np.arange(count), len(meters)),
        appliances=("kettle", "fridge"),
        mains_w=mains_w,
        appliance_w=np.broadcast_to(appliance_w, (total, 2, 150)).astype(np.float32),
        period_s=np.full(total, 6, np.float32),
        mains_kwh=np.nansum(mains_w.clip(0), axis=1, dtype=float) / 600_000,
        export_kwh=np.nansum((-mains_w).clip(0), axis=1, dtype=float) / 600_000,
        coverage=np.isfinite(mains_w).mean(axis=1),
    )
