"""Try an exported model on real homes, with simulated attacks and honest look-alikes."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from sklearn.metrics import roc_auc_score

from onnx_models.theft import Days, TheftModel
from onnx_models.theft.changes import FORTNIGHT
from onnx_models.theft.days import MIN_DAYS
from onnx_models.theft.model import DEFAULT_FALSE_ALARM_RATE
from onnx_models.theft.suspicion import Evidence
from trainer.theft.attacks import ATTACKS, FURTHER, USUAL, Change
from trainer.theft.cases import Homes, as_days, evidence_of
from trainer.theft.customers import Customers
from trainer.theft.fast_trials import try_fast_meters
from trainer.theft.findings import Findings, Row, Scores, measure
from trainer.theft.look_alikes import LOOK_ALIKES, SURROUNDINGS
from trainer.theft.training import Recipe, Simulation, Trained
from wattlens.arrays import Bools, Doubles
from wattlens.errors import WattlensError
from wattlens.progress import progress

_DAYS = 56
_HONEST_CASES = 3000
_CASES = 300
_HISTORIES = ((28, 10), (56, 7), (56, 14), (56, 28), (182, 14), (182, 120), (350, 14), (350, 300))
"""Days in all, and days of theft at their end."""


def need_homes(customers: Customers) -> Homes:
    if not len(homes := Homes.of([source.days for source in customers.sources])):
        raise WattlensError(f"none of the meters to be scored has {MIN_DAYS} usable days")
    return homes


def draw_cases(
    homes: Homes,
    rng: Generator,
    size: int,
    change: Change | None,
    days: int = _DAYS,
    changed: int = FORTNIGHT,
) -> Days:
    """Stretches of real days, whose last few are changed. A shorter history is used whole."""
    kw = homes.stretch(rng, homes.pick(rng, size), days)
    if change:
        kw[:, -changed:] = change(kw[:, -changed:].copy(), rng)
    return as_days(kw.round(3) if homes.has_hours else kw, by_hour=homes.has_hours)


def try_model(model: TheftModel, customers: Customers, seed: int) -> Findings:
    """Against the labels if there are any, or else in simulated trials on each table's homes."""
    findings = Findings()
    if customers.labelled:
        customers = customers.select(~np.isnan(customers.labels))
        is_theft = customers.labels == 1
        if is_theft.all() or not is_theft.any():
            raise WattlensError("the meters to be scored must include both labels; --simulate needs none")
        scores = Scores.of(model, *(source.days for source in customers.sources))
        findings.add("labelled", {"meters": len(is_theft), **measure(is_theft, scores)})
        findings.curves["model"] = is_theft, scores.score
        return findings
    rng = np.random.default_rng(seed)
    with progress("Trials", len(customers.sources)) as bar:
        for source in customers.sources:
            if source.fast:
                try_fast_meters(model, source, rng, findings)
            else:
                homes = need_homes(replace(customers, sources=[source]))
                _try_attacks(model, homes, source.name, rng, findings)
                _try_histories(model, homes, source.name, rng, findings)
                if homes.has_hours:
                    _try_attacks(
                        model, replace(homes, has_hours=False), source.name, rng, findings, each=False
                    )
            bar.update()
    return findings


def _try_attacks(
    model: TheftModel, homes: Homes, data: str, rng: Generator, findings: Findings, *, each: bool = True
) -> None:
    readings = "hourly" if homes.has_hours else "daily"
    honest = Scores.of(model, draw_cases(homes, rng, _HONEST_CASES, None))
    changed = {
        name: Scores.of(model, draw_cases(homes, rng, _CASES, change))
        for name, change in (ATTACKS | LOOK_ALIKES if each else ATTACKS).items()
    }
    for name, change in SURROUNDINGS.items() if each else ():
        changed[name] = Scores.of(model, draw_cases(homes, rng, _CASES, change, changed=_DAYS))
    for group, names in (("usual six", USUAL), ("further", FURTHER), ("all", ATTACKS)):
        is_theft, score = _ranking(honest, *(changed[name] for name in names))
        caught = float(np.mean([changed[name].flagged for name in names]))
        row: Row = {
            "data": data,
            "homes": len(homes),
            "readings": readings,
            "attacks": group,
            "caught": caught,
        }
        findings.add(
            "summary", row | {"false alarms": honest.flagged.mean(), "AUC": roc_auc_score(is_theft, score)}
        )
        if group == "all":
            findings.curves[f"{data}, {readings}"] = is_theft, score
    for name, scores in changed.items() if each else ():
        if name in ATTACKS:
            auc = roc_auc_score(*_ranking(honest, scores))
            findings.add(
                "attacks", {"data": data, "attack": name, "caught": scores.flagged.mean(), "AUC": auc}
            )
        else:
            findings.add("look-alikes", {"data": data, "look-alike": name, "flagged": scores.flagged.mean()})


def _try_histories(model: TheftModel, homes: Homes, data: str, rng: Generator, findings: Findings) -> None:
    for days, changed in _HISTORIES:
        if len(long_enough := np.flatnonzero(homes.count >= days)):
            some = homes.select(long_enough)
            honest = Scores.of(model, draw_cases(some, rng, 60_000 // days, None, days))
            attacked = (
                draw_cases(some, rng, 10_000 // days, attack, days, changed) for attack in USUAL.values()
            )
            caught = Scores.of(model, *attacked).flagged.mean()
            row: Row = {"data": data, "days": days, "days of theft": changed, "usual six caught": caught}
            findings.add("histories", row | {"false alarms": honest.flagged.mean()})


def leave_attacks_out(unseen: Customers, seen: Customers, recipe: Recipe) -> Findings:
    """Train once on all attacks, and once without each. Every model is tried on the same cases."""
    homes, rng = need_homes(unseen), np.random.default_rng(recipe.seed)
    honest_cases = evidence_of(draw_cases(homes, rng, _HONEST_CASES, None))
    simulation = Simulation(seen, recipe)
    knowing = simulation.train()
    findings = Findings()
    with progress("Attacks", len(ATTACKS)) as bar:
        for name, attack in ATTACKS.items():
            unknowing = simulation.train(without=name)
            cases = evidence_of(draw_cases(homes, rng, _CASES, attack))
            honest, attacked = _weighed(unknowing, honest_cases), _weighed(unknowing, cases)
            row: Row = {
                "attack": name,
                "caught if trained on": _weighed(knowing, cases).flagged.mean(),
                "caught if left out": attacked.flagged.mean(),
                "AUC if left out": roc_auc_score(*_ranking(honest, attacked)),
                "false alarms": honest.flagged.mean(),
            }
            findings.add("left-out", row)
            bar.update()
    return findings


def _weighed(trained: Trained, cases: list[Evidence]) -> Scores:
    """As `Scores.of`, from comparisons that were made once."""
    model = TheftModel(trained.manifest, trained.graph)
    chance = np.hstack([model.weigh(evidence)[0] for evidence in cases])
    return Scores(1 - chance, chance <= DEFAULT_FALSE_ALARM_RATE)


def _ranking(honest: Scores, *attacked: Scores) -> tuple[Bools, Doubles]:
    score = np.concatenate([scores.score for scores in (honest, *attacked)])
    return np.arange(len(score)) >= len(honest.score), score
