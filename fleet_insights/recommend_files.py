"""The work of `wattlens recommend`: from a table of what homes did to a table of advice."""

from collections.abc import Iterator
from pathlib import Path

from scipy import sparse

from fleet_insights.advice.advisor import Advisor, Homes
from fleet_insights.advice.catalogue import Catalogue, load_catalogue
from fleet_insights.advice.evaluation import hidden_ranks, rating_errors, split_ratings
from fleet_insights.advice.rankers import RANKERS
from fleet_insights.advice.ratings import rate, read_events
from wattlens.errors import WattlensError
from wattlens.settings.insights import InsightsSettings
from wattlens.settings.tariff import TariffSettings
from wattlens.tables.options import TableOptions
from wattlens.tables.writer import check_output, write_table


def recommend_file(
    source: Path, out: Path, options: TableOptions, settings: InsightsSettings, plots: bool, evaluate: bool
) -> Iterator[str]:
    """Do the work, and give the lines that tell of it."""
    check_output(out, source)
    events = read_events(source, options)
    if not events.meters:
        raise WattlensError(f"{source} has no rows")
    path = settings.catalogue_file
    catalogue = load_catalogue(path) if path else Catalogue.bare(events.items)
    meters = sorted(set(events.meters))
    ratings = rate(events, meters, catalogue)
    advisor = Advisor(catalogue, ratings, Homes(ratings.adopted), settings, TariffSettings())
    advice = list(advisor.advise())
    columns = {name: [getattr(row, name) for row in advice] for name in ("item", "rank", "score", "reason")}
    write_table(out, {"meter": [meters[row.home] for row in advice], **columns})
    yield from ratings.notes()
    if evaluate:
        yield from _evaluation(ratings.stars, settings.seed)
    yield f"wrote {len(advice):,} recommendations for {len(meters):,} homes to {out} ({advisor.ranker})"
    if plots and advice:
        from fleet_insights.plots import plot_advice

        plot_advice(picture := out.with_name(f"{out.name}.png"), advice, catalogue)
        yield f"wrote {picture}"


def _evaluation(stars: sparse.csr_array, seed: int) -> Iterator[str]:
    ranks = hidden_ranks(stars, seed)
    if not len(ranks["ease"]):
        yield "nothing to evaluate: no home has chosen two items"
        return
    train, test = split_ratings(stars, seed)
    graded = stars.data.min() < stars.data.max()  # among adoptions alone, any guess is right
    yield f"{'ranker':12} top 1  top 3{'  MAE    IRR' * bool(graded)}"
    for name, places in ranks.items():
        figures = [(places <= 1).mean(), (places <= 3).mean()]
        if name.endswith("item-cf") and graded:
            figures += rating_errors(RANKERS[name](train), train, test)
        yield f"{name:12} " + "  ".join(f"{figure:.3f}" for figure in figures)
