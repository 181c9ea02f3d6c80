"""Scores of an exported model on sub-metered homes, through the code that the agent runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_models.nilm import NilmModel, disaggregate
from onnx_models.nilm.manifest import BLOCK_SLOTS
from trainer.datasets import Home
from trainer.markdown import markdown_table
from trainer.nilm.truth import is_on
from wattlens.arrays import Bools, Floats, Ints

# Live answers cost a window each, so only this many, evenly spread, are scored in a home.
_LIVE_SAMPLES = 20_000
_LIVE_CHUNK = 1000
_COLUMNS = {
    "Accuracy": 3,
    "Precision": 3,
    "Recall": 3,
    "F1": 3,
    "MAE W": 1,
    "MRE": 3,
    "Always-off MAE W": 1,
    "Energy ratio": 2,
}


@dataclass(frozen=True)
class Score:
    """One appliance in one home, per slot. A ratio with nothing to divide by is NaN."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    mae_w: float
    mre: float
    always_off_mae_w: float
    energy_ratio: float


def score(estimate_w: Floats, estimate_on: Bools, truth_w: Floats, truth_on: Bools) -> Score:
    """MRE is each slot's error over the larger of truth and estimate, as BERT4NILM defines it."""
    hits, claimed, real = (
        int(np.count_nonzero(on)) for on in (estimate_on & truth_on, estimate_on, truth_on)
    )
    error_w = np.abs(estimate_w - truth_w)
    return Score(
        accuracy=float(np.mean(estimate_on == truth_on)),
        precision=_ratio(hits, claimed),
        recall=_ratio(hits, real),
        f1=_ratio(2 * hits, claimed + real),
        mae_w=float(error_w.mean(dtype=np.float64)),
        mre=float(np.mean(error_w / np.maximum(np.maximum(estimate_w, truth_w), 1e-9), dtype=np.float64)),
        always_off_mae_w=float(truth_w.mean(dtype=np.float64)),
        energy_ratio=_ratio(estimate_w.sum(dtype=np.float64), truth_w.sum(dtype=np.float64)),
    )


def score_home(
    model: NilmModel, home: Home, *, live: bool = False, only: Bools | None = None
) -> dict[str, Score]:
    """Score each appliance that the home has a meter on, where both meters are known (and `only` is true)."""
    slots = np.flatnonzero(~np.isnan(home.mains_w) & (True if only is None else only))
    if live:
        slots = slots[:: len(slots) // _LIVE_SAMPLES | 1]
        estimate_w, estimate_on = _live(model, home, slots)
    else:
        found = disaggregate(model, home.first_slot or 0, home.mains_w, home.zone)
        estimate_w, estimate_on = found.appliance_w[:, slots], found.on[:, slots]
    scores = {}
    for row, (name, rule) in enumerate(model.manifest.appliances.items()):
        truth_w = home.appliance_w.get(name)
        if truth_w is not None and (known := ~np.isnan(truth_w[slots])).any():
            truth = truth_w[slots][known], is_on(truth_w, rule)[slots][known]
            scores[name] = score(estimate_w[row, known], estimate_on[row, known], *truth)
    return scores


def mean_score(scores: Iterable[Score]) -> Score:
    """The mean of each figure over the appliances that have it."""
    figures = np.ma.masked_invalid([list(vars(each).values()) for each in scores])
    return Score(*figures.mean(axis=0).filled(np.nan).tolist())


def report_home(model: NilmModel, home: Home, *, live: bool = False) -> str:
    """The home's name, and a Markdown table with a row for each appliance and for their mean."""
    if not (scores := score_home(model, home, live=live)):
        return f"{home.name} has no readings of {', '.join(model.appliances)} to score against."
    rows = [
        (name, *vars(each).values()) for name, each in {**scores, "mean": mean_score(scores.values())}.items()
    ]
    return f"{home.name}, {'live' if live else 'final'} answers:\n{markdown(_COLUMNS, rows)}"


def markdown(columns: Mapping[str, int], rows: Iterable[Sequence[Any]]) -> str:
    """A table of an appliance and its figures in each row. `columns` gives each figure's decimals."""

    def text(figure: float, decimals: int) -> str:
        return "-" if np.isnan(figure) else f"{figure:.{decimals}f}"

    cells = ([name, *map(text, figures, columns.values())] for name, *figures in rows)
    return markdown_table(["Appliance", *columns], cells)


def _live(model: NilmModel, home: Home, slots: Ints) -> tuple[Floats, Bools]:
    history = model.past_slots + BLOCK_SLOTS
    histories_w = sliding_window_view(np.pad(home.mains_w, (history - 1, 0), constant_values=np.nan), history)
    parts = [
        model.live(histories_w[chunk], chunk + (home.first_slot or 0), [home.zone] * len(chunk))
        for chunk in np.array_split(slots, len(slots) // _LIVE_CHUNK + 1)
    ]
    return (
        np.concatenate([part.appliance_w[..., 0] for part in parts]).T,
        np.concatenate([part.on[..., 0] for part in parts]).T,
    )


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
