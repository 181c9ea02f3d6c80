"""GMF beside its two baselines, over the paper's grid of factors and clusters."""

from collections.abc import Iterator
from typing import NamedTuple

from fleet_insights.segments.cosine_kmeans import cosine_kmeans
from fleet_insights.segments.factorise import LocalLoad
from fleet_insights.segments.geography import Geography
from fleet_insights.segments.quality import h_index, spread
from fleet_insights.segments.segmenter import fit_factors, refit_with_geography, usage_coordinates
from wattlens.arrays import Floats, Ints

FACTORS = (10, 20, 30)
CLUSTERS = (5, 6, 7, 8)


class Trial(NamedTuple):
    method: str
    factors: int | None
    clusters: int
    h_own_space: float  # as the paper takes it; not comparable between spaces
    h_load_space: float  # these two are over the unit-length load curves, for every method
    spread: float


def compare(
    curves: Floats, geography: Geography | None, pull: float, seed: int
) -> Iterator[tuple[Trial, Ints]]:
    """Each trial with its labels. All of them cluster their own space by cosine, as the paper does."""
    load = LocalLoad(curves)
    spaces: list[tuple[str, int | None, Floats]] = [("raw vectors", None, curves)]
    for factors in FACTORS:
        plain = fit_factors(load, factors, seed)
        spaces.append(("NMF", factors, usage_coordinates(plain)))
        if geography:
            spaces.append(
                ("GMF", factors, usage_coordinates(refit_with_geography(load, plain, geography, pull)))
            )
    for method, size, points in spaces:
        for clusters in (count for count in CLUSTERS if count <= len(points)):
            labels = cosine_kmeans(points, clusters, seed)
            measures = h_index(points, labels), h_index(curves, labels), spread(curves, labels)
            yield Trial(method, size, clusters, *(round(value, 4) for value in measures)), labels
