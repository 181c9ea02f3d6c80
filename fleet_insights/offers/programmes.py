"""For each programme, portraits of its adopters and of the groups to offer it to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fleet_insights.advice.catalogue import Catalogue
from fleet_insights.habits import FIGURES, Habits
from fleet_insights.offers.lookalikes import find_lookalikes, guess_adopters, standardise, with_leaning
from fleet_insights.portraits import Portrait, draw_portraits
from wattlens.arrays import Doubles, Ints
from wattlens.results import Value

_LEAST_HOMES = 3  # on each side


@dataclass(frozen=True)
class Cohort:
    label: str  # adopters-1, prospects-1, ...
    rows: Ints
    portrait: Portrait
    rank: float = np.nan  # these three are for prospects only
    distance: float = np.nan
    nearest: str = ""


@dataclass(frozen=True)
class Offer:
    programme: str
    title: str
    inferred: bool  # too few adopters were known, so clustering stood in for the list
    cohorts: list[Cohort]

    def records(self) -> Iterator[tuple[str, dict[str, Value]]]:
        """Each cohort's label and fields."""
        for cohort in self.cohorts:
            fields: dict[str, Value] = {"title": self.title, "adopters": not cohort.nearest}
            fields["inferred"] = self.inferred
            if cohort.nearest:
                fields.update(rank=cohort.rank, distance=round(cohort.distance, 3), nearest=cohort.nearest)
            yield cohort.label, fields | cohort.portrait.fields()

    def describe(self) -> str:
        best = next(cohort for cohort in self.cohorts if cohort.nearest)
        basis = "too few adopters are known, so they were inferred from load; " if self.inferred else ""
        return f"{self.programme}: {basis}offer it first to {len(best.rows):,} homes ({best.portrait.name})"

    def likeness(self, homes: int) -> Doubles:
        """1 for the best prospects, falling to 0 halfway down the ranking."""
        prospects = [cohort for cohort in self.cohorts if cohort.nearest]
        likeness = np.zeros(homes)
        for cohort in prospects:
            likeness[cohort.rows] = max(1 - 2 * (cohort.rank - 1) / len(prospects), 0)
        return likeness


def find_offers(
    habits: Habits, catalogue: Catalogue, has: sparse.csr_array, refused: sparse.csr_array, seed: int
) -> tuple[list[Offer], list[str]]:
    """The offers that can be made, and a note on those that cannot. Homes that refused one are left out."""
    usable = np.flatnonzero(habits.comparable)
    if len(usable) < 2 * _LEAST_HOMES:
        return [], []
    standard = standardise(np.column_stack([habits.figures[name][usable] for name in FIGURES]))
    offers, unmade = [], []
    for column, (name, item) in enumerate(catalogue.items.items()):
        if item.kind != "programme":
            continue
        adopted, unwilling = (matrix[:, [column]].toarray()[usable, 0] > 0 for matrix in (has, refused))
        asked = adopted | ~unwilling
        rows, features, adopted = usable[asked], standard[asked], adopted[asked]
        signature = np.array([item.signature.get(figure, 0) for figure in FIGURES]) * features.any(axis=0)
        inferred = bool(adopted.sum() < _LEAST_HOMES and signature.any())
        if inferred:
            adopted = adopted | guess_adopters(features, signature, seed)
        if min(adopted.sum(), (~adopted).sum()) < _LEAST_HOMES:
            unmade.append(f"{name} ({adopted.sum()} of {len(adopted)} have it)")
            continue
        compared = np.isin(FIGURES, item.compare_by)
        found = find_lookalikes(with_leaning(features[:, compared], adopted), adopted, seed)
        adopters = {f"adopters-{at}": rows[group] for at, group in enumerate(found.adopters, 1)}
        prospects = {f"prospects-{at}": rows[group.rows] for at, group in enumerate(found.prospects, 1)}
        portraits = draw_portraits(habits, adopters | prospects)
        cohorts = [Cohort(label, members, portraits[label]) for label, members in adopters.items()]
        for rank, (label, group) in enumerate(zip(prospects, found.prospects, strict=True), 1):
            nearest = list(adopters)[group.nearest]
            cohorts.append(Cohort(label, prospects[label], portraits[label], rank, group.distance, nearest))
        offers.append(Offer(name, item.title, inferred, cohorts))
    need = f"an offer needs {_LEAST_HOMES} homes known to have the programme and {_LEAST_HOMES} without"
    return offers, [f"{need}, so none for {', '.join(unmade)}"] if unmade else []
