"""Numbers that describe one day of one meter."""

import numpy as np

from onnx_models.theft.days import History
from wattlens.arrays import Floats

FLOOR_KW = np.float32(0.004)
"""Added before every logarithm, so that a zero is low and not infinite."""
ZERO_KW = np.float32(0.0005)

LEVELS = (
    *("total", "base", "middle", "top", "least", "low", "high", "most"),
    *("ripple", "swing", "jump", "active"),
)
"""Logarithms of power: a meter that reads low by some factor lowers all of them alike."""
BANDS = {"night": (0, 6), "morning": (6, 10), "midday": (10, 16), "evening": (16, 23)}
SHAPES = (
    "contrast",
    "rough",
    "jitter",
    "zeros",
    "novelty",
    "low_range",
    "top_range",
    "skew",
    "calm",
    "repeats",
    "export",
)
"""What such a meter leaves as they were."""
TRAITS = (*LEVELS, *BANDS, *SHAPES)


def log_kw(power_kw: Floats) -> Floats:
    return np.log(np.maximum(power_kw, 0) + FLOOR_KW)


def describe(history: History) -> Floats:
    """[meters, traits, days] in the order of TRAITS; `total` alone without hours. NaN is no day."""
    total = log_kw(history.mean_kw)
    if history.hourly_kw is None:
        return total[:, None]
    net_kw = history.hourly_kw
    power_kw = np.maximum(net_kw, 0)
    level = log_kw(power_kw)
    ranked = np.sort(level)
    change_kw = np.abs(np.diff(power_kw))
    ranked_change_kw = np.sort(change_kw)
    relative = np.abs(np.diff(level))
    novelty = _mean(np.abs(np.diff(level, axis=1, prepend=np.float32(np.nan))))
    traits = {
        "total": total,
        "least": ranked[..., 0],
        "base": ranked[..., 2],
        "low": ranked[..., 6],
        "middle": ranked[..., 12],
        "high": ranked[..., 18],
        "top": ranked[..., 21],
        "most": ranked[..., 23],
        # The smallest changes are the fridge's cycles, which a holiday or a socket switched off leaves alone.
        "ripple": np.log(_mean(ranked_change_kw[..., 1:7]) + FLOOR_KW / 8),
        "swing": np.log(ranked_change_kw[..., 11] + FLOOR_KW / 8),
        "jump": log_kw(ranked_change_kw[..., 20]),
        "active": log_kw(history.mean_kw + FLOOR_KW - np.exp(ranked[..., 2])),
        **{name: _mean(level[..., start:end]) for name, (start, end) in BANDS.items()},
        "contrast": np.log(ranked[..., 21] - ranked[..., 2] + 0.05),
        "low_range": np.log(ranked[..., 6] - ranked[..., 0] + 0.03),
        "top_range": np.log(ranked[..., 23] - ranked[..., 20] + 0.03),
        "skew": total - ranked[..., 12],
        "rough": np.log(_mean(relative) + 0.02),
        "jitter": np.log((_mean(relative) + 0.01) / (_mean(ranked[..., 12:] - ranked[..., :12]) + 0.02)),
        "calm": np.log(_mean(np.sort(relative)[..., 2:10]) + 0.01),
        "novelty": np.log(np.where(np.isnan(novelty), 0.4, novelty) + 0.02),
        "zeros": _mean((power_kw < ZERO_KW).astype(np.float32)) * 4,
        "repeats": _mean(((change_kw < 1e-5) & (power_kw[..., 1:] >= ZERO_KW)).astype(np.float32)) * 4,
        "export": _mean((net_kw < -0.02).astype(np.float32)) * 4,
    }
    result: Floats = np.stack([traits[name] for name in TRAITS], 1) + 0 * total[:, None]
    return result


def _mean(values: Floats) -> Floats:
    result: Floats = np.einsum("...i->...", values) / values.shape[-1]
    return result
