"""From loads to segments: factorise, choose how many, and let geography pull as far as the loads allow."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fleet_insights.habits import MIN_DAYS, Habits
from fleet_insights.loads import Loads, unit_rows
from fleet_insights.portraits import Portrait, draw_portraits
from fleet_insights.segments.cosine_kmeans import SAMPLE, cosine_kmeans, settle
from fleet_insights.segments.factorise import Factors, Load, LocalLoad, Penalty, factorise, random_start
from fleet_insights.segments.geography import Address, Geography
from fleet_insights.segments.identity import keep_ids
from fleet_insights.segments.quality import cluster_sums, h_index, spread
from wattlens.arrays import Floats, Ints
from wattlens.errors import WattlensError
from wattlens.progress import progress
from wattlens.settings.insights import InsightsSettings

_RIDGE = 1e-3
_PULLS = (3.0, 2.0, 1.5, 1.2, 1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15)
_MOST_EXTRA_SPREAD = 0.08  # what geography may cost, of the spread without it ...
_MOST_LOST_FIT = 0.3  # ... and of the variance that the segments explain without it
_MOST_SEGMENTS = 10
_METERS_A_SEGMENT = 3  # at the least, on average
_LEAST_GAIN = 0.04  # splitting noise in 30 factors gains about 0.03
_HEAD_START = 0.05
_NO_SPREAD = 1e-3  # curves this close are the same to any user
_INERTIA = 1.02  # earlier segments stay unless new ones are this much tighter


class TooLittleDataError(WattlensError):
    """Segments cannot be made yet. The rest of a refresh goes on."""


@dataclass(frozen=True)
class Segmentation:
    ids: Ints  # [meters]; 0 for a meter that could not be placed
    names: list[str]  # [meters]
    portraits: dict[int, Portrait]
    pull: float  # gamma times the mean row sum of E
    h_index: float  # both over the unit-length load curves
    spread: float

    def describe(self) -> Iterator[str]:
        for (segment, name), meters in sorted(
            Counter(zip(self.ids.tolist(), self.names, strict=True)).items()
        ):
            yield f"segment {segment}: {name} ({meters:,} meter{'s' * (meters > 1)})"
        yield f"H index {self.h_index:.3f}, spread {self.spread:.4f}, pull of geography {self.pull:g}"


def segment_fleet(
    loads: Loads,
    habits: Habits,
    settings: InsightsSettings,
    addresses: Sequence[Address],
    previous: Mapping[str, int],
) -> Segmentation:
    """Segment the meters; `addresses` may be blank, and `previous` holds the ids that meters last had."""
    usable, least = habits.comparable, settings.segments or 2 * _METERS_A_SEGMENT
    if usable.sum() < least:
        raise TooLittleDataError(
            f"too few meters or days for segments: they need {least} meters "
            f"with {MIN_DAYS} days of load each, and have {usable.sum()} (of {len(usable):,} in all)"
        )
    geography = Geography.of(list(compress(addresses, usable)), settings.level_weights)
    earlier = np.array([previous.get(meter, 0) for meter in loads.meters])[usable]
    curves = loads.unit_curves(usable)
    with _keep(curves, settings.scheduler) as load:
        labels, pull = find_clusters(curves, load, geography, settings, earlier)

    ids = np.zeros(len(usable), np.int64)
    ids[usable] = keep_ids(labels, earlier, max(previous.values(), default=0))
    groups = {int(segment): np.flatnonzero(ids == segment) for segment in np.unique(ids[usable])}
    portraits = draw_portraits(habits, groups, addresses)
    names = [
        portraits[segment].name if segment else "no load" if enough else "too few readings"
        for segment, enough in zip(ids.tolist(), habits.has_enough_days, strict=True)
    ]
    return Segmentation(ids, names, portraits, pull, h_index(curves, labels), spread(curves, labels))


def find_clusters(
    curves: Floats, load: Load, geography: Geography | None, settings: InsightsSettings, earlier: Ints
) -> tuple[Ints, float]:
    """Labels from 0, and the pull that gave them."""
    plain = fit_factors(load, settings.factors, settings.seed)
    points = _curve_coordinates(plain)
    count = settings.segments or _choose_count(points, len(np.unique(earlier[earlier > 0])), settings.seed)
    labels = _clusterings(points, count, earlier, settings.seed)[0]
    if geography is None or settings.geography == 0:
        return labels, 0.0

    affordable = _budget(curves, labels)
    # A small fleet's clusters jump about from one pull to the next, and its fits are cheap.
    pulls = [settings.geography] if settings.geography else _PULLS[:: 1 if len(curves) <= SAMPLE else 2]
    with progress("Weighing geography", len(pulls)) as bar:
        for pull in pulls:
            points = usage_coordinates(refit_with_geography(load, plain, geography, pull))
            for pulled in _clusterings(points, count, earlier, settings.seed):
                if settings.geography or affordable(pulled):
                    return pulled, pull
            bar.update(1)
    return labels, 0.0


def fit_factors(load: Load, factors: int, seed: int) -> Factors:
    """Plain NMF of unit-length curves."""
    return factorise(load, random_start(load, min(factors, *load.shape), seed), _ridge(load))


def refit_with_geography(load: Load, plain: Factors, geography: Geography, pull: float) -> Factors:
    """GMF. Dividing by the mean row sum of E makes one pull mean the same in a fleet of any size."""
    penalty = replace(_ridge(load), gamma=pull / float(geography.degree.mean()), geography=geography)
    return factorise(load, Factors(plain.usage, plain.patterns), penalty)


def _ridge(load: Load) -> Penalty:
    return Penalty(alpha=_RIDGE, beta=_RIDGE * load.shape[0])


def _keep(curves: Floats, scheduler: str | None) -> AbstractContextManager[Load]:
    if scheduler is None:
        return nullcontext(LocalLoad(curves))
    from fleet_insights.segments.dask_load import load_on_workers

    return load_on_workers(curves, scheduler)


def usage_coordinates(factors: Factors) -> Floats:
    """The paper's points, V itself: the space in which geography pulls."""
    return unit_rows(np.ascontiguousarray(factors.usage.T))


def _curve_coordinates(factors: Factors) -> Floats:
    """Points with the same cosines as the fitted curves V S. V alone takes two like patterns for unlike."""
    sizes, axes = np.linalg.eigh(factors.patterns @ factors.patterns.T)
    return unit_rows(factors.usage.T @ (axes * np.sqrt(np.maximum(sizes, 0))))


def _choose_count(points: Floats, earlier_count: int, seed: int) -> int:
    """Add segments while each removes enough of the spread left. The earlier count wins a close call."""
    sample = points[np.random.default_rng(seed).permutation(len(points))[:SAMPLE]]
    size = len(sample)

    def cost(count: int) -> float:
        variance = (spread(sample, cosine_kmeans(sample, count, seed)) + _NO_SPREAD) / (size - count)
        return float(
            np.log(variance) + (_LEAST_GAIN + 1 / size) * count - _HEAD_START * (count == earlier_count)
        )

    return min(range(2, min(_MOST_SEGMENTS, size // _METERS_A_SEGMENT) + 1), key=cost)


def _clusterings(points: Floats, count: int, earlier: Ints, seed: int) -> list[Ints]:
    """Fresh clusters; and before them the earlier ones, settled again, if they are about as tight."""
    fresh = cosine_kmeans(points, count, seed)
    ids, labels = np.unique(earlier[earlier > 0], return_inverse=True)
    if len(ids) != count:
        return [fresh]
    kept = settle(points, cluster_sums(points[earlier > 0], labels))
    return [kept, fresh] if spread(points, kept) <= _INERTIA * spread(points, fresh) else [fresh]


def _budget(curves: Floats, by_load: Ints) -> Callable[[Ints], bool]:
    """A test that segments still describe the loads nearly as well as those made from load alone."""
    least = spread(curves, by_load)
    explained = spread(curves, np.zeros_like(by_load)) - least
    most = least + min(_MOST_EXTRA_SPREAD * least, _MOST_LOST_FIT * explained)
    return lambda labels: labels.max() == by_load.max() and spread(curves, labels) <= most
