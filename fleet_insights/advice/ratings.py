"""Views, saves, follows, ratings, adoptions and dismissals, as one rating for each home and item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import sparse

from fleet_insights.advice.catalogue import Catalogue
from fleet_insights.spelling import plain
from wattlens.arrays import Bools, Doubles
from wattlens.feedback import Action, FeedbackError, parse_action
from wattlens.tables.options import TableOptions
from wattlens.tables.table import listing, read_table

LIKED = 3.0  # a rating from here up counts as a choice
_DISLIKED = 2.0
_IMPLIED: dict[str, float] = {"viewed": 2.5, "saved": 3.5, "followed": 4.0, "adopted": 5.0, "dismissed": 1.0}


@dataclass
class Events:
    """What homes did, the oldest first. A rating is NaN where none was given."""

    meters: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    ratings: list[float] = field(default_factory=list)

    def __add__(self, later: "Events") -> "Events":
        return Events(*(ours + vars(later)[name] for name, ours in vars(self).items()))

    @classmethod
    def adoptions(cls, pairs: Iterable[tuple[str, str]]) -> "Events":
        listed = list(pairs)
        meters, items = [meter for meter, _ in listed], [item for _, item in listed]
        return cls(meters, items, ["adopted"] * len(listed), [np.nan] * len(listed))


@dataclass(frozen=True)
class Ratings:
    """Sparse [homes, the catalogue's items]."""

    stars: sparse.csr_array  # from 1 to 5
    adopted: sparse.csr_array
    refused: sparse.csr_array  # dismissed, or rated 2 or less
    unknown_items: list[str]

    def notes(self) -> list[str]:
        return (
            [f"not in the catalogue, so ignored: {listing(self.unknown_items)}"] if self.unknown_items else []
        )


def read_events(path: Path, options: TableOptions) -> Events:
    """Read `meter,item` with optional `action,rating`. A row without an action means adopted."""
    table = read_table(path, options, expect=("meter", "item"))
    meters, items = table.text(table.require("meter")), table.text(table.require("item"))
    for name, column in (("meter", meters), ("item", items)):
        if "" in column:
            raise table.error(column.index(""), f"the {name} is blank")
    action_column, rating_column = table.find("action"), table.find("rating")
    written = table.text(action_column) if action_column else [""] * len(table)
    spellings: dict[str, Action] = {}
    for text in dict.fromkeys(written):
        try:
            spellings[text] = parse_action(text or "adopted")
        except FeedbackError as error:
            raise table.error(written.index(text), str(error)) from None
    actions = [spellings[text] for text in written]
    ratings = table.numbers(rating_column) if rating_column else np.full(len(table), np.nan)
    bad = (ratings < 1) | (ratings > 5) | (np.isnan(ratings) & (np.array(actions, object) == "rated"))
    if bad.any():
        raise table.error(int(bad.argmax()), "the rating must be a number from 1 to 5")
    return Events(meters, items, actions, ratings.tolist())


def rate(events: Events, meters: Sequence[str], catalogue: Catalogue) -> Ratings:
    """The latest rating given, or else the strongest action. A dismissal overrides all but an adoption."""
    by_spelling = {plain(name): column for name, column in catalogue.columns.items()}
    column_of = {
        item: catalogue.columns.get(item, by_spelling.get(plain(item), -1)) for item in set(events.items)
    }
    row_of = {meter: row for row, meter in enumerate(meters)}
    rows = np.array([row_of.get(meter, -1) for meter in events.meters], np.int64)
    columns = np.array([column_of[item] for item in events.items], np.int64)
    known = (rows >= 0) & (columns >= 0)
    shape = (len(meters), len(catalogue.items))
    cells, cell_of = np.unique((rows * shape[1] + columns)[known], return_inverse=True)

    def largest(values: Doubles) -> Doubles:
        """Of each cell's events; 0 if it has only NaN."""
        found = np.zeros(len(cells))
        np.fmax.at(found, cell_of, values[known])
        return found

    def matrix(values: Doubles | Bools) -> sparse.csr_array:
        kept = values > 0
        return sparse.csr_array((values[kept].astype(np.float32), np.divmod(cells[kept], shape[1])), shape)

    implied = np.array([_IMPLIED.get(action, np.nan) for action in events.actions])
    given = np.array([np.nan, *events.ratings])
    latest = given[largest(np.arange(1.0, len(given)) * ~np.isnan(given[1:])).astype(int)]
    adopted, dismissed = (largest(1.0 * (implied == _IMPLIED[name])) for name in ("adopted", "dismissed"))
    stars = np.where(np.isnan(latest), largest(implied), latest)
    stars[dismissed > adopted] = _IMPLIED["dismissed"]
    unknown = sorted(item for item, column in column_of.items() if column < 0)
    return Ratings(matrix(stars), matrix(adopted), matrix(stars <= _DISLIKED), unknown)


def interest(stars: sparse.csr_array) -> sparse.csr_array:
    """Ratings on a scale from 0 (dismissed, as good as unseen) to 1."""
    return (stars - stars.sign()) / 4


def liked(stars: sparse.csr_array) -> sparse.csr_array:
    return (stars >= LIKED).astype(np.float32)
