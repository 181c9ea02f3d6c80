"""Measure scores against the truth, and publish the measures as tables and a ROC plot."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from onnx_models.theft import Days, TheftModel
from trainer.markdown import markdown_table
from wattlens.arrays import Bools, Doubles
from wattlens.tables.writer import write_table

Row = dict[str, str | int | float]


@dataclass(frozen=True)
class Scores:
    """A meter without a score ranks last, and is not flagged."""

    score: Doubles
    flagged: Bools

    @classmethod
    def of(cls, model: TheftModel, *fleets: Days) -> "Scores":
        verdicts = [verdict for days in fleets for verdict in model.score(days)]
        score = np.nan_to_num([verdict.score for verdict in verdicts], nan=-1)
        return cls(score, np.array([verdict.flagged for verdict in verdicts], bool))


@dataclass
class Findings:
    tables: dict[str, list[Row]] = field(default_factory=dict)
    curves: dict[str, tuple[Bools, Doubles]] = field(default_factory=dict)

    def add(self, table: str, row: Row) -> None:
        self.tables.setdefault(table, []).append(row)


def measure(is_theft: Bools, scores: Scores) -> Row:
    """The paper's measures, and two that suit rare theft. Rates are at the 1% threshold."""
    return {
        "TPR": scores.flagged[is_theft].mean(),
        "FPR": scores.flagged[~is_theft].mean(),
        "accuracy": (scores.flagged == is_theft).mean(),
        "AUC": roc_auc_score(is_theft, scores.score),
        "PR-AUC": average_precision_score(is_theft, scores.score),
        # Ties go to the honest meter, so that the order of a file's rows cannot flatter a method.
        "precision at 100": is_theft[np.lexsort((is_theft, -scores.score))[:100]].mean(),
    }


def publish(findings: Findings, folder: Path) -> str:
    """Write a CSV for each table and `roc.png`, and return the tables as Markdown."""
    text = []
    for name, rows in findings.tables.items():
        write_table(folder / f"{name}.csv", {column: [row[column] for row in rows] for column in rows[0]})
        text.append(f"{name}\n{markdown_table(rows[0], (row.values() for row in rows))}")
    if findings.curves:
        _plot(findings.curves).savefig(folder / "roc.png", dpi=100)
    return "\n\n".join([*text, f"Wrote the tables{' and roc.png' if findings.curves else ''} in {folder}"])


def _plot(curves: dict[str, tuple[Bools, Doubles]]) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    whole, low = figure.subplots(1, 2, sharey=True)
    for name, (is_theft, score) in curves.items():
        false, true, _ = roc_curve(is_theft, score)
        for axes in (whole, low):
            axes.plot(false, true, label=f"{name} (AUC {roc_auc_score(is_theft, score):.3f})")
    whole.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="Honest meters flagged", ylabel="Thefts caught")
    low.set(xlim=(0, 0.05), xlabel="Honest meters flagged, first 5%")
    low.axvline(0.01, color="grey", linestyle=":")
    whole.legend(loc="lower right", fontsize="small")
    return figure
