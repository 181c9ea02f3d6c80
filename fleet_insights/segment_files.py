"""The work of `wattlens segment`: from a table of loads to a folder of tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from fleet_insights.advice.catalogue import load_catalogue
from fleet_insights.advice.ownership import with_evidence
from fleet_insights.advice.ratings import Events, rate, read_events
from fleet_insights.advice.savings import YEAR_DAYS, Use
from fleet_insights.habits import find_habits
from fleet_insights.loads import Loads
from fleet_insights.locations import read_locations
from fleet_insights.offers.programmes import Offer, find_offers
from fleet_insights.segments.comparison import CLUSTERS, compare
from fleet_insights.segments.geography import Geography
from fleet_insights.segments.segmenter import segment_fleet
from wattlens.errors import WattlensError
from wattlens.settings.insights import InsightsSettings
from wattlens.tables.fleet import read_fleet
from wattlens.tables.options import TableOptions
from wattlens.tables.table import read_table
from wattlens.tables.writer import check_output, write_table

_TABLES = ("segments.csv", "portraits.csv", "offers.csv", "offer_members.csv", "comparison.csv")
_PLOTS = ("segments.png", "offers.png")


@dataclass(frozen=True)
class Extras:
    days: int | None = None
    plots: bool = True
    comparison: bool = False


def segment_file(
    source: Path, out: Path, options: TableOptions, settings: InsightsSettings, extras: Extras
) -> Iterator[str]:
    """Do the work, and give the lines that tell of it."""
    if out.is_file():
        raise WattlensError(f"{out} is a file: --out names a folder")
    for name in _TABLES:
        check_output(out / name, source, settings.locations_file, settings.feedback_file)
    text_options = TableOptions(encoding=options.encoding)
    catalogue = load_catalogue(settings.catalogue_file)
    located = read_locations(settings.locations_file, text_options) if settings.locations_file else {}
    events = read_events(settings.feedback_file, text_options) if settings.feedback_file else Events()
    loads = Loads.from_table(read_fleet(source, options), extras.days)
    meters = loads.meters
    for path, named in ((settings.locations_file, located), (settings.feedback_file, set(events.meters))):
        if path and not any(meter in named for meter in meters):
            raise WattlensError(f"{path} names none of the meters in {source}, such as {meters[0]!r}")
    addresses = [located.get(meter, ()) for meter in meters]

    habits = find_habits(loads)
    found = segment_fleet(loads, habits, settings, addresses, _previous_segments(out / "segments.csv"))
    if extras.comparison and (placed := np.count_nonzero(found.ids)) < CLUSTERS[0]:
        raise WattlensError(
            f"--compare needs {CLUSTERS[0]} meters that can be placed, and there are {placed}"
        )
    ratings = rate(events, meters, catalogue)
    export = Use(habits.export_kwh * YEAR_DAYS, np.full(len(meters), np.nan), habits.days)
    has = with_evidence(ratings.adopted, catalogue, {"export": export})
    offers, notes = find_offers(habits, catalogue, has, ratings.refused, settings.seed)

    for name in (*_TABLES[1:], *_PLOTS):  # an earlier run's would no longer match the segments
        (out / name).unlink(missing_ok=True)
    write_table(out / "segments.csv", {"meter": meters, "segment": found.ids})
    portraits = [{"segment": segment, **portrait.fields()} for segment, portrait in found.portraits.items()]
    _write_records(out / "portraits.csv", portraits)
    if offers:
        _write_offers(out, offers, meters)
    if extras.comparison:
        geography = Geography.of(list(compress(addresses, found.ids)), settings.level_weights)
        trials = compare(loads.unit_curves(found.ids > 0), geography, found.pull or 1.0, settings.seed)
        _write_records(out / "comparison.csv", [trial._asdict() for trial, _ in trials])
    if extras.plots:
        from fleet_insights.plots import plot_offers, plot_segments

        plot_segments(out / "segments.png", loads, found)
        if offers:
            plot_offers(out / "offers.png", offers)

    yield from found.describe()
    if located and (unlocated := addresses.count(())):
        yield f"{unlocated:,} meters have no address, and were placed by their load alone"
    if located and not found.pull and settings.geography is None:
        yield "keeping neighbours together would blur the segments too much, so they go by load alone"
    yield from (offer.describe() for offer in offers)
    yield from ratings.notes() + notes
    yield f"wrote {out}"


def _previous_segments(path: Path) -> dict[str, int]:
    if not path.exists():
        return {}
    table = read_table(path, expect=("meter", "segment"))
    ids = np.nan_to_num(table.numbers(table.require("segment"))).astype(int).tolist()
    return dict(zip(table.text(table.require("meter")), ids, strict=True))


def _write_offers(out: Path, offers: Sequence[Offer], meters: list[str]) -> None:
    groups = [
        {"programme": offer.programme, "cohort": label, **fields}
        for offer in offers
        for label, fields in offer.records()
    ]
    members = [
        {"meter": meters[row], "programme": offer.programme, "cohort": cohort.label, "rank": cohort.rank}
        for offer in offers
        for cohort in offer.cohorts
        for row in cohort.rows.tolist()
    ]
    _write_records(out / "offers.csv", groups)
    _write_records(out / "offer_members.csv", members)


def _write_records(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    names = dict.fromkeys([*max(records, key=len), *(name for record in records for name in record)])
    write_table(path, {name: [record.get(name) for record in records] for name in names})
