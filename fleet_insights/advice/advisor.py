"""Join measured savings, other homes' choices, the knowledge tree and offers into one list for each home."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fleet_insights.advice.catalogue import Catalogue
from fleet_insights.advice.evaluation import choose_ranker
from fleet_insights.advice.rankers import RANKERS, pair_counts
from fleet_insights.advice.ratings import LIKED, Ratings, interest, liked
from fleet_insights.advice.savings import Use, estimate
from fleet_insights.loads import chunks
from wattlens.arrays import Bools, Doubles, Ints
from wattlens.progress import progress
from wattlens.settings.insights import InsightsSettings
from wattlens.settings.tariff import TariffSettings

# Each signal runs from 0 to 1. The score is the chance that any of them, times its weight, is right.
_WEIGHTS = {"saving": 0.95, "peers": 0.6, "own": 0.5, "tree": 0.3, "lookalike": 0.25, "general": 0.15}
_SIGNALS = tuple(_WEIGHTS)
# A measured saving is always the reason given, and a general one is the last resort.
_WORTH_TELLING = np.array([[{"saving": 1e6, "general": 0.1}.get(name, 1)] for name in _SIGNALS])
_OUTLAY = {"none": 1.0, "small": 0.9, "large": 0.7, "major": 0.15}  # the share of a saving that counts
_HALF_WORTH_KWH = 150  # the yearly saving that gives half of the full signal
_HALF_TRUST_HOMES = 20  # likewise, the homes with a choice on record
_QUOTABLE_HOMES = 5  # a percentage of fewer says little, and might point at a neighbour


class Advice(NamedTuple):
    home: int
    rank: int
    item: str
    score: float
    reason: str
    saving_kwh_per_year: float  # NaN where it cannot be computed
    saving_money_per_year: float


@dataclass(frozen=True)
class Homes:
    """What is known of the homes beyond their ratings."""

    has: sparse.csr_array  # [homes, items]
    uses: Mapping[str, Use] = field(default_factory=dict)
    likeness: Mapping[str, Doubles] = field(default_factory=dict)  # to each programme's adopters, 0 to 1


class Advisor:
    def __init__(
        self,
        catalogue: Catalogue,
        ratings: Ratings,
        homes: Homes,
        settings: InsightsSettings,
        tariff: TariffSettings,
    ) -> None:
        self.ranker = (
            choose_ranker(ratings.stars, settings.seed) if settings.ranker == "auto" else settings.ranker
        )
        self._model = RANKERS[self.ranker](ratings.stars)
        self._catalogue, self._ratings, self._top = catalogue, ratings, settings.top
        self._homes, self._tariff = homes, tariff
        self._names, self._items = list(catalogue.items), list(catalogue.items.values())
        self._offered = np.array([item.kind in ("measure", "programme") for item in self._items])
        self._outlay = np.array([_OUTLAY[item.outlay] for item in self._items])
        self._general = catalogue.importance() * catalogue.share_of_tree() * self._outlay
        self._related = catalogue.relatedness()
        self._needs = catalogue.relation(lambda item: item.depends_on).tocoo()
        self._clashes = catalogue.relation(lambda item: dict.fromkeys(item.not_with, 1.0))
        self._together = pair_counts(ratings.stars)
        self._choosers = np.diag(self._together)
        self._choosing_homes = int((liked(ratings.stars).sum(axis=1) > 0).sum())
        self._cached_reason = cache(self._shared_reason)
        self._estimates = {
            column: found
            for column, item in enumerate(self._items)
            if item.saving and (found := estimate(item.saving, homes.uses, tariff))
        }

    def advise(self) -> Iterator[Advice]:
        """Each home's best items, in order. A home gets fewer if fewer are open to it."""
        homes = self._homes.has.shape[0]
        with progress("Advising", homes) as bar:
            for rows in chunks(homes, len(self._items) * 4):
                yield from self._advise_some(rows)
                bar.update(min(rows.stop, homes) - rows.start)

    def _advise_some(self, rows: slice) -> Iterator[Advice]:
        stars = self._ratings.stars[rows]
        worth_kwh = np.full(stars.shape, np.nan)
        for column, found in self._estimates.items():
            worth_kwh[:, column] = found.worth_kwh[rows]
        fit = self._fit(rows, worth_kwh)
        signals = self._signals(rows, worth_kwh, fit > 0)
        scores = fit * (1 - np.prod(1 - signals, axis=0))
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self._top]
        homes, ranks = np.nonzero(np.take_along_axis(fit, best, axis=1))
        columns = best[homes, ranks]
        causes = (signals[:, homes, columns] * _WORTH_TELLING).argmax(axis=0)
        links = self._links(stars, homes, columns, causes)
        picks = (homes + rows.start, ranks + 1, columns, scores[homes, columns].round(6), causes, links)
        return map(self._explain, *(values.tolist() for values in picks))

    def _fit(self, rows: slice, worth_kwh: Doubles) -> Doubles:
        """0 for an item that a home must not get, and below 1 where a soft dependence is unmet."""
        has = self._homes.has[rows]
        owned = has.toarray() > 0
        barred = (has + self._ratings.refused[rows] + has @ self._clashes).toarray() > 0
        fit: Doubles = (self._offered & ~barred).astype(np.float64)
        for needed, column, degree in zip(*self._needs.coords, self._needs.data, strict=True):
            fit[~owned[:, needed], column] *= 1 - degree
        for column, found in self._estimates.items():
            fit[worth_kwh[:, column] < max(found.rule.least_kwh, 1e-9), column] = 0
        return fit

    def _signals(self, rows: slice, worth_kwh: Doubles, is_open: Bools) -> Doubles:
        """[signals, homes, items], in the order of the weights and multiplied by them."""
        stars = self._ratings.stars[rows]
        own = interest(stars)
        worth_kwh = self._outlay * np.fmax(worth_kwh, 0)
        by_others = self._choosers > liked(stars).toarray()
        peers = self._model.scores(stars) * (is_open & by_others)
        peers /= np.maximum(peers.sum(axis=1, keepdims=True), 1e-300)
        lookalike = np.zeros(stars.shape)
        for programme, likeness in self._homes.likeness.items():
            lookalike[:, self._catalogue.columns[programme]] = likeness[rows]
        signals = {
            "saving": worth_kwh / (worth_kwh + _HALF_WORTH_KWH),
            "peers": np.sqrt(peers) * self._choosing_homes / (self._choosing_homes + _HALF_TRUST_HOMES),
            "own": own.toarray() ** 2,
            "tree": np.minimum((own @ self._related).toarray(), 1),
            "lookalike": lookalike,
            "general": np.broadcast_to(self._general, stars.shape),
        }
        return np.stack([weight * signals[name] for name, weight in _WEIGHTS.items()])

    def _links(self, stars: sparse.csr_array, homes: Ints, columns: Ints, causes: Ints) -> Ints:
        """For each pick, the home's own item that points to it most, or -1."""
        by_tree = causes == _SIGNALS.index("tree")
        picks, own = interest(stars)[homes].nonzero()
        if not len(picks):
            return np.full(len(homes), -1)
        item = columns[picks]
        confidence = (
            (stars[homes[picks], own] >= LIKED) * self._together[own, item] / (self._choosers[own] + 1)
        )
        strength = np.where(by_tree[picks], self._related[own, item], confidence * (own != item))
        table = sparse.csr_array((strength, (picks, own)), (len(homes), stars.shape[1])).toarray()
        return np.where(table.any(axis=1), table.argmax(axis=1), -1)

    def _explain(self, home: int, rank: int, column: int, score: float, cause: int, link: int) -> Advice:
        saving_kwh = money = np.nan
        if _SIGNALS[cause] == "saving":
            found = self._estimates[column]
            reason = f"{found.reason(home, self._tariff)} {self._items[column].advice}".rstrip()
            saving_kwh, money = found.saving_kwh(home), float(found.money[home])
        else:
            reason = self._cached_reason(column, cause, link)
        return Advice(home, rank, self._names[column], score, reason, saving_kwh, money)

    def _shared_reason(self, column: int, cause: int, link: int) -> str:
        """A reason that holds no figure of the home's own."""
        match _SIGNALS[cause]:
            case "peers":
                why = self._peers_reason(column, link)
            case "own":
                why = "You showed an interest in this."
            case "tree":
                why = f'This goes with "{self._items[link].title}", which you have or showed an interest in.'
            case "lookalike":
                why = "Your use of electricity resembles that of homes that have taken this up."
            case _:
                why = "A general suggestion, not based on your own use."
        return f"{why} {self._items[column].advice}".rstrip()

    def _peers_reason(self, column: int, link: int) -> str:
        homes, among = self._choosers[column], self._choosing_homes
        group = "homes with a choice on record"
        if link >= 0:
            homes, among = self._together[link, column], self._choosers[link]
            group = f'homes that chose "{self._items[link].title}", as you did, also'
        share = f"{homes / among:.0%} of the" if homes >= max(_QUOTABLE_HOMES, among / 100) else "Some"
        return f"{share} {group} chose this."
