"""One refresh: read the store, work out segments, offers and advice, and write them back."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from fleet_insights.advice.advisor import Advice, Advisor, Homes
from fleet_insights.advice.catalogue import Catalogue, load_catalogue
from fleet_insights.advice.ownership import with_evidence
from fleet_insights.advice.ratings import Events, rate, read_events
from fleet_insights.advice.savings import YEAR_DAYS, always_on
from fleet_insights.habits import find_habits
from fleet_insights.history import History, read_feedback, read_history
from fleet_insights.locations import read_locations
from fleet_insights.offers.programmes import Offer, find_offers
from fleet_insights.segments.segmenter import Segmentation, TooLittleDataError, segment_fleet
from wattlens.errors import WattlensError
from wattlens.results import Point, Value
from wattlens.settings import Settings
from wattlens.stores import Results, last_refresh, open_results
from wattlens.tables.options import NO_OPTIONS

_TIME_OF_USE = "time_of_use"  # the item that a tariff with periods gives every home


@dataclass(frozen=True)
class Outcome:
    """All that a refresh found, before any of it is written."""

    catalogue: Catalogue
    history: History
    segmentation: Segmentation | None
    offers: list[Offer]
    advice: list[Advice]
    ranker: str
    feedback: int
    notes: list[str]


def refresh_store(settings: Settings) -> str:
    """Refresh, and tell of it."""
    started_s = time.monotonic()
    with open_results(settings) as results:
        outcome = _work_out(results, settings)
        _write(results, outcome, started_s)
    return "\n".join(_describe(outcome, settings.timezone))


def _write(results: Results, outcome: Outcome, started_s: float) -> None:
    """The `refresh` point goes last: until it is there, readers keep to the refresh before."""
    # Never at or before the last refresh, even if the clock has stepped back.
    time_ms = max(time.time_ns() // 1_000_000, (results.span("refresh") or (0, 0))[1] + 1)
    results.write(_points(outcome, time_ms))
    summary: dict[str, Value] = {
        "id": str(time_ms),
        "meters": len(outcome.history.loads.meters),
        "days": round(outcome.history.days, 1),
        "segments": len(outcome.segmentation.portraits) if outcome.segmentation else 0,
        "offers": len(outcome.offers),
        "recommendations": len(outcome.advice),
        "feedback": outcome.feedback,
        "duration_s": round(time.monotonic() - started_s, 2),
        "data_end_s": outcome.history.end_s,
        "ranker": outcome.ranker,
        "notes": "; ".join(outcome.notes),
    }
    results.write([Point("refresh", time_ms, {}, summary)])


def _describe(outcome: Outcome, zone: tzinfo) -> Iterator[str]:
    history, homes = outcome.history, len(outcome.history.loads.meters)
    if history.end_s:
        end = datetime.fromtimestamp(history.end_s, zone)
        yield f"read {history.days:.1f} days of energy, up to {end:%Y-%m-%d %H:%M}"
    if outcome.segmentation:
        yield from outcome.segmentation.describe()
    yield from (offer.describe() for offer in outcome.offers)
    if homes == 1:
        for advice in outcome.advice:
            yield f"{advice.rank}. {outcome.catalogue.items[advice.item].title}. {advice.reason}"
    yield from outcome.notes
    yield f"wrote {len(outcome.advice):,} recommendations for {homes:,} home{'s' * (homes > 1)}"


def _work_out(results: Results, settings: Settings) -> Outcome:
    insights, home_of = settings.insights, settings.meter
    catalogue = load_catalogue(insights.catalogue_file)
    located = read_locations(insights.locations_file, NO_OPTIONS) if insights.locations_file else {}
    events = read_events(insights.feedback_file, NO_OPTIONS) if insights.feedback_file else Events()
    events += read_feedback(results)
    history = read_history(results, settings, events.meters)
    meters = history.loads.meters
    if not meters:
        raise WattlensError("the store has no energy or feedback yet; let `wattlens run` gather some first")

    listed = Events.adoptions((meter, item) for meter in meters for item in home_of(meter).has)
    ratings = rate(listed + events, meters, catalogue)
    appliances = Events.adoptions(
        (meter, name) for meter in meters for name in home_of(meter).appliances or ()
    )
    has = with_evidence(
        ratings.adopted + rate(appliances, meters, catalogue).adopted, catalogue, history.uses
    )
    daily_kwh = {name: history.uses[name].kwh_per_year / YEAR_DAYS for name in history.appliances}
    habits = replace(find_habits(history.loads), appliance_kwh=daily_kwh)

    notes, segmentation = ratings.notes(), None
    addresses = [located.get(meter) or home_of(meter).location for meter in meters]
    try:
        segmentation = segment_fleet(history.loads, habits, insights, addresses, _previous_segments(results))
    except TooLittleDataError as error:
        notes.append(str(error))
    offers, unmade = find_offers(habits, catalogue, has, ratings.refused, insights.seed)
    notes += unmade
    uses = history.uses | {"always_on": always_on(habits, history.uses, settings.tariff)}
    likeness = {offer.programme: offer.likeness(len(meters)) for offer in offers if not offer.inferred}
    if settings.tariff.periods and _TIME_OF_USE in catalogue.items:
        everyone = Events.adoptions((meter, _TIME_OF_USE) for meter in meters)
        has += rate(everyone, meters, catalogue).adopted
    advisor = Advisor(catalogue, ratings, Homes(has, uses, likeness), insights, settings.tariff)
    advice = list(advisor.advise())
    return Outcome(
        catalogue, history, segmentation, offers, advice, advisor.ranker, len(events.meters), notes
    )


def _previous_segments(results: Results) -> dict[str, int]:
    rows = last_refresh(results, "segment")
    return dict(zip(rows.texts("meter"), rows.numbers("segment").astype(int).tolist(), strict=True))


def _points(outcome: Outcome, time_ms: int) -> Iterator[Point]:
    meters = outcome.history.loads.meters
    if found := outcome.segmentation:
        for meter, segment, name in zip(meters, found.ids.tolist(), found.names, strict=True):
            yield Point("segment", time_ms, {"meter": meter}, {"segment": segment, "name": name})
        for segment, portrait in found.portraits.items():
            yield Point("segment_profile", time_ms, {"segment": str(segment)}, portrait.fields())
    for offer in outcome.offers:
        for label, fields in offer.records():
            yield Point("offer", time_ms, {"programme": offer.programme, "cohort": label}, fields)
    for offer in outcome.offers:
        for cohort in offer.cohorts:
            for row in cohort.rows.tolist():
                tags = {"meter": meters[row], "programme": offer.programme}
                yield Point("offer_member", time_ms, tags, {"cohort": cohort.label, "rank": cohort.rank})
    for advice in outcome.advice:
        item = outcome.catalogue.items[advice.item]
        fields = {
            "item": advice.item,
            "title": item.title,
            "score": advice.score,
            "reason": advice.reason,
            "saving_kwh_per_year": round(advice.saving_kwh_per_year, 1),
            "saving_money_per_year": round(advice.saving_money_per_year, 2),
            **({"link": item.links[0]} if item.links else {}),
        }
        yield Point(
            "recommendation", time_ms, {"meter": meters[advice.home], "rank": str(advice.rank)}, fields
        )
