"""Save a trained model with its manifest and a card that says where it came from."""

from collections.abc import Sequence
from pathlib import Path

from onnx_models.manifest import save_model
from onnx_models.theft.model import NAME
from trainer.theft.attacks import ATTACKS
from trainer.theft.fitting import FOLDS
from trainer.theft.look_alikes import LOOK_ALIKES, SURROUNDINGS
from trainer.theft.training import Trained


def save(trained: Trained, folder: Path, sources: Sequence[Path]) -> str:
    """Returns a summary."""
    recipe, manifest = trained.recipe, trained.manifest
    if manifest.labels == "real":
        learnt = f"the labels of {trained.customers:,} meters"
        detail = "Each meter's whole history is one case. Both classes were given the same missing days."
    else:
        learnt = f"attacks simulated on {trained.customers:,} meters that were taken to be honest"
        detail = (
            "It has seen no real theft, and will do worse on that than on its "
            f"{recipe.cases:,} simulated cases.\n\n- Attacks: {', '.join(ATTACKS)}.\n"
            f"- Honest look-alikes: {', '.join(LOOK_ALIKES | SURROUNDINGS)}."
        )
    card = f"""# Theft model

Trained on {learnt}, from {", ".join(source.name for source in sources)}.
{detail}

A flag is a lead for inspection, never proof. The terms of the training data apply to this model.

| | |
|---|---|
| Readings that it can use | {", ".join(manifest.calibration)} |
| Features | {len(manifest.features)} |
| First layer | {FOLDS} LightGBM models of {recipe.rounds} rounds, each without one fold of the meters |
| Second layer's share of the log-odds | {trained.network_weight:.2f} |
| AUC of training rows, on meters left out | {trained.left_out_auc:.3f} |
| Seed | {recipe.seed} |

The exported file gave the native libraries' log-odds to within 0.001. Its thresholds come from honest
meters that the judging member had not seen.
"""
    save_model(folder, NAME, trained.graph, manifest)
    (folder / f"{NAME}_card.md").write_text(card, encoding="utf-8")
    return (
        f"Wrote {folder / NAME}.onnx, trained on {learnt}. AUC on meters left out: {trained.left_out_auc:.3f}"
    )
