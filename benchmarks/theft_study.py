"""Make the shipped theft model, and the accuracy figures in docs/theft.md.

Test homes are the fifth of each table that `--hold-out 20` picks by id, and UK-DALE house 2.
"""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

from benchmarks.harness import SHARED, WATTLENS
from onnx_models.manifest import SHIPPED
from onnx_models.theft import TheftModel
from trainer.theft.attacks import HOUR, Change, draw, quantile
from trainer.theft.customers import read_customers
from trainer.theft.findings import Findings, Scores, publish
from trainer.theft.trials import draw_cases, need_homes
from wattlens.arrays import Floats
from wattlens.tables.options import NO_OPTIONS

_GRID, _NILM = SHARED / "data/grid", SHARED / "data/nilm"
_SGCC = _GRID / "theft/sgcc_191_daily_preprocessed.parquet"
_FAST = {"ukdale_2": "test", "refit_2": "train", "ideal_65": "train"}
_HOLD_OUT = 20
_CREDITS = """
## Data

- London: UK Power Networks, Low Carbon London, from the London Datastore. Half-hourly, 2013. Licence not
  verified.
- Swiss: A. Weigert, K. Hopf, N. Weinig and T. Staake (2020), Residential Energy Consumption Dataset,
  University of Bamberg. Quarter-hourly, seven weeks of autumn. CC BY-SA 4.0.

The homes are real and the thefts are not. A fifth of the homes were kept out of training and calibration, and
the figures in docs/theft.md come from those. `python -m benchmarks.theft_study ship` makes these files.

Appliance fingerprints are a fixed rule outside this file. Its constants were set on REFIT house 2 and UK-DALE
house 3 (both CC BY 4.0), and on IDEAL house 65 and REDD houses 2, 3, 4 and 6 (licences not verified).
"""


def _days(kw: Floats) -> Floats:
    return np.arange(kw.shape[1], dtype=np.float32)[:, None]


_STRANGERS: dict[str, Change] = {
    "factor swings over 3 days": lambda kw, _: kw * (0.55 + 0.35 * np.sin((_days(kw) + HOUR / 24) * 2.1)),
    "falls a quarter every 3 days": lambda kw, _: kw * 0.75 ** (1 + _days(kw) // 3),
    "stops at a daily quota": lambda kw, _: kw * (kw.cumsum(2) < 14 * kw.mean((1, 2), keepdims=True)),
    "least of the last 3 hours": lambda kw, _: np.min([np.roll(kw, h, 2) for h in range(3)], 0),
    "one reading in 4, held, 30% low": lambda kw, _: 0.7 * kw[..., ::4].repeat(4, 2),
    "wraps at a ceiling": lambda kw, rng: kw % (quantile(rng, 0.6, 0.8, kw) + 0.001),
    "saturates softly": lambda kw, rng: np.tanh(kw / (top := quantile(rng, 0.5, 0.7, kw) + 0.001)) * top,
    "factor follows the tariff": lambda kw, _: kw * np.select([HOUR < 7, HOUR < 16], [0.9, 0.6], 0.3),
    "mixed with a trickle": lambda kw, rng: (
        0.3 * kw + 0.3 * quantile(rng, 0, 0.3, kw) * draw(rng, 0, 1, kw, 3)
    ),
    "day's 3 largest hours cut": lambda kw, _: np.minimum(kw, np.sort(kw)[..., 20:21]),
}
"""Attacks that were never simulated in training, nor tried while the model was designed."""


def _wattlens(*arguments: object) -> None:
    subprocess.run([WATTLENS, *map(str, arguments)], check=True)


def _tables(folder: Path) -> dict[str, Path]:
    """Each data set as a table that `wattlens theft` reads."""
    swiss = pd.read_parquet(_GRID / "load/swiss_15min_kwh.parquet").drop(columns=["week", "slot"])
    swiss.insert(0, "timestamp", pd.date_range("2018-10-29", periods=len(swiss), freq="15min"))
    homes = (
        pd.read_parquet(_NILM / part / f"{name}.parquet").assign(meter=name) for name, part in _FAST.items()
    )
    tables = {
        "london": pd.read_parquet(_GRID / "load/london_30min_kwh_2013.parquet"),
        "swiss": swiss,
        "iowa": pd.read_parquet(_GRID / "load/iowa_hourly_kw_2017.parquet"),
        "fast": pd.concat(home[["meter", "timestamp", "mains"]] for home in homes),
    }
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return {name: folder / f"{name}.parquet" for name in tables}


def _ship(tables: dict[str, Path], _: Path) -> None:
    recipe = "--hold-out", _HOLD_OUT, "--cases", 200_000, "--rounds", 300
    _wattlens("train", "theft", tables["london"], tables["swiss"], *recipe, "--out", SHIPPED)
    with (SHIPPED / "theft_card.md").open("a", encoding="utf-8") as card:
        card.write(_CREDITS)


def _hourly(tables: dict[str, Path], out: Path) -> None:
    sources = tables["london"], tables["swiss"], tables["iowa"]
    _wattlens("evaluate", "theft", *sources, "--model", "shipped", "--hold-out", _HOLD_OUT, "--out", out)


def _fast(tables: dict[str, Path], out: Path) -> None:
    _wattlens("evaluate", "theft", tables["fast"], "--model", "shipped", "--out", out)


def _strangers(tables: dict[str, Path], out: Path) -> None:
    unseen = read_customers([tables["london"], tables["swiss"]], NO_OPTIONS, simulate=True).split(_HOLD_OUT)[
        0
    ]
    homes, model, rng = need_homes(unseen), TheftModel.load(), np.random.default_rng(0)
    honest, findings = Scores.of(model, draw_cases(homes, rng, 3000, None)), Findings()
    for name, attack in _STRANGERS.items():
        found = Scores.of(model, draw_cases(homes, rng, 300, attack))
        auc = roc_auc_score(np.arange(3300) >= 3000, np.r_[honest.score, found.score])
        findings.add("strangers", {"attack": name, "caught": found.flagged.mean(), "AUC": auc})
    out.mkdir(exist_ok=True)
    print(publish(findings, out))


def _left_out(tables: dict[str, Path], out: Path) -> None:
    _wattlens("evaluate", "theft", tables["london"], tables["swiss"], "--leave-out", "--out", out)


def _methods(tables: dict[str, Path], out: Path) -> None:
    _wattlens("evaluate", "theft", tables["london"], tables["swiss"], "--out", out)


def _sgcc(_: dict[str, Path], out: Path) -> None:
    _wattlens("evaluate", "theft", _SGCC, "--out", out)
    _wattlens("evaluate", "theft", _SGCC, "--model", "shipped", "--out", out / "shipped")


_STUDIES: dict[str, Callable[[dict[str, Path], Path], None]] = {
    "hourly": _hourly,
    "fast": _fast,
    "strangers": _strangers,
    "left-out": _left_out,
    "methods": _methods,
    "sgcc": _sgcc,
}


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"`ship`, or any of {', '.join(_STUDIES)}; those by default.")
    ] = None,
    out: Path = Path("runs/theft"),
) -> None:
    known = {"ship": _ship, **_STUDIES}
    if unknown := set(names or ()) - set(known):
        raise typer.BadParameter(f"no study is named {', '.join(sorted(unknown))}")
    out.mkdir(parents=True, exist_ok=True)
    tables = _tables(out)
    for name in names or _STUDIES:
        known[name](tables, out / name)


if __name__ == "__main__":
    typer.run(main)
