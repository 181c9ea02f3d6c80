"""The knowledge tree: items of advice, how they hang together, and what each can save."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from string import Template
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator
from scipy import sparse

from fleet_insights.habits import FIGURES
from fleet_insights.spelling import usual_spellings
from wattlens.arrays import Doubles
from wattlens.errors import WattlensError
from wattlens.feedback import ITEM_PATTERN
from wattlens.settings import Section, load_toml

SHIPPED = Path(__file__).with_name("catalogue.toml")
MAX_ITEMS = 5000
_SIBLINGS, _KEYWORDS = 0.3, 0.5  # the most relatedness that a shared parent, or shared keywords, can give

Degree = Annotated[float, Field(gt=0, le=1)]


class Saving(Section):
    """`share` of what a measured use has above `above_kwh` a year is cut, moved or kept from export."""

    use: str
    effect: Literal["cut", "shift", "self_use"] = "cut"
    share: Degree = 1.0
    above_kwh: float = Field(0.0, ge=0)
    most_kwh: float = Field(1e9, gt=0)
    least_kwh: float = Field(10.0, ge=0)  # a home measured to gain less is not given the item
    least_days: float = Field(5.0, gt=0)  # of readings, before a year is estimated from them
    reason: str
    assumptions: str

    @field_validator("reason")
    @classmethod
    def _check_blanks(cls, reason: str) -> str:
        template = Template(reason)
        if not template.is_valid() or set(template.get_identifiers()) - {"use", "saving"}:
            raise ValueError("may hold $use and $saving; write $$ for a dollar sign")
        return reason


class Evidence(Section):
    """A measured use that shows that a home has the item."""

    use: str
    above_kwh: float = Field(ge=0)


class Item(Section):
    title: str = Field(min_length=1)
    kind: Literal["measure", "programme", "equipment", "topic"] = "measure"
    advice: str = ""
    keywords: tuple[str, ...] = ()
    links: tuple[Annotated[str, Field(pattern=r"^https?://\S+$")], ...] = ()
    importance: Degree | None = None
    outlay: Literal["none", "small", "large", "major"] = "none"
    part_of: Mapping[str, Degree] = {}
    depends_on: Mapping[str, Degree] = {}  # 1 is a prerequisite; less only lowers the score
    related: Mapping[str, Degree] = {}
    not_with: tuple[str, ...] = ()
    shown_by: Evidence | None = None
    saving: Saving | None = None
    compare_by: tuple[str, ...] = Field(FIGURES, min_length=1)  # in finding homes like a programme's adopters
    signature: Mapping[str, float] = {}  # how a programme's adopters differ, for when none is known

    @model_validator(mode="after")
    def _check_figures(self) -> Self:
        if {*self.compare_by, *self.signature} - set(FIGURES):
            raise ValueError(f"compare_by and signature take any of {', '.join(FIGURES)}")
        return self


class Catalogue(Section):
    items: Mapping[str, Item] = Field(min_length=1, max_length=MAX_ITEMS)

    @classmethod
    def bare(cls, names: Iterable[str]) -> "Catalogue":
        """Items of which nothing is known but their names."""
        items = {name: Item(title=name) for name in sorted(set(usual_spellings(names).values()))}
        if len(items) > MAX_ITEMS:
            raise WattlensError(f"there are {len(items):,} different items; the limit is {MAX_ITEMS:,}")
        return cls(items=items)

    @model_validator(mode="after")
    def _check_relations(self) -> Self:
        for name, item in self.items.items():
            for other in (*item.part_of, *item.depends_on, *item.related, *item.not_with):
                if other not in self.items:
                    raise ValueError(f"{name} refers to {other}, which is not an item")
        for relation in ("part_of", "depends_on"):
            try:
                TopologicalSorter(
                    {name: getattr(item, relation) for name, item in self.items.items()}
                ).prepare()
            except CycleError as error:
                raise ValueError(f"{relation} goes round in a circle: {', '.join(error.args[1])}") from None
        return self

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.items)}

    def importance(self) -> Doubles:
        """(x + 1) / (x + 3) for an item with x successors, unless the file gives its own figure."""
        successors = Counter(
            name for item in self.items.values() for name in (*item.part_of, *item.depends_on)
        )
        return np.array(
            [
                item.importance or (successors[name] + 1) / (successors[name] + 3)
                for name, item in self.items.items()
            ]
        )

    def share_of_tree(self) -> Doubles:
        """The product of the composition weights from each item up to its root."""
        shares: dict[str, float] = {}
        for name in TopologicalSorter(
            {name: item.part_of for name, item in self.items.items()}
        ).static_order():
            parents = self.items[name].part_of
            shares[name] = max((weight * shares[parent] for parent, weight in parents.items()), default=1.0)
        return np.array([shares[name] for name in self.items])

    def relation(self, degrees: Callable[[Item], Mapping[str, float]]) -> sparse.csr_array:
        """[other, item]: the degree with which each item names another."""
        matrix = sparse.dok_array((len(self.items),) * 2, dtype=np.float32)
        for column, item in enumerate(self.items.values()):
            for other, degree in degrees(item).items():
                matrix[self.columns[other], column] = degree
        return matrix.tocsr()

    def relatedness(self) -> sparse.csr_array:
        """[liked, item], from 0 to 1: stated, or through a dependence, a shared parent or shared keywords."""
        stated, parents = self.relation(lambda item: item.related), self.relation(lambda item: item.part_of)
        words: dict[str, int] = {}
        tags = sparse.dok_array((sum(len(item.keywords) for item in self.items.values()), len(self.items)))
        for column, item in enumerate(self.items.values()):
            for word in item.keywords:
                tags[words.setdefault(word.casefold(), len(words)), column] = len(item.keywords) ** -0.5
        total = stated.maximum(stated.T).maximum(self.relation(lambda item: item.depends_on) / 2)
        total = (
            total.maximum(parents)
            .maximum(_SIBLINGS * (parents.T @ parents))
            .maximum(_KEYWORDS * (tags.T @ tags))
        )
        return (total - sparse.diags_array(total.diagonal())).minimum(1).tocsr()


def load_catalogue(path: Path | None = None) -> Catalogue:
    catalogue = load_toml(path or SHIPPED, Catalogue)
    if odd := [name for name in catalogue.items if not re.match(ITEM_PATTERN, name)]:
        raise WattlensError(f"{path}: the id {odd[0]!r} may hold only letters, digits, and _ . -")
    return catalogue
