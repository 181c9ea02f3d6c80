"""The pictures that `segment` and `recommend` leave beside their tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fleet_insights.advice.advisor import Advice
from fleet_insights.advice.catalogue import Catalogue
from fleet_insights.habits import known_median
from fleet_insights.loads import Loads, known_mean
from fleet_insights.offers.programmes import Offer
from fleet_insights.portraits import Portrait
from fleet_insights.segments.segmenter import Segmentation

rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
)
_MOST_BARS = 20
_LABEL_CHARACTERS = 60


def plot_segments(path: Path, loads: Loads, found: Segmentation) -> None:
    """Each segment's mean day, and its median meter's use day by day."""
    hourly = loads.import_w.shape[2] > 1
    figure = Figure((13, 5 + 0.1 * len(found.portraits)), layout="constrained")
    *by_hour, by_day = figure.subplots(1, 1 + hourly, squeeze=False)[0]
    days = np.datetime64("1970-01-01") + loads.first_day + np.arange(loads.import_w.shape[1])
    for segment, portrait in found.portraits.items():
        daily_kwh = known_median(known_mean(loads.import_w[found.ids == segment], axis=2)) * 24 / 1000
        by_day.plot(days, daily_kwh, label=_label(str(segment), portrait))
        for axes in by_hour:
            _draw_day(axes, portrait, "Mean day")
    by_day.set(title="Day by day", ylabel="kWh, the median meter", ylim=(0, None))
    by_day.tick_params("x", labelrotation=30)
    figure.legend(loc="outside lower center", ncols=2)
    figure.savefig(path, dpi=100)


def plot_offers(path: Path, offers: Sequence[Offer]) -> None:
    """For each programme, its adopters' mean days, and the prospects by their distance from them."""
    figure = Figure((13, 4.2 * len(offers)), layout="constrained")
    for offer, (curves, bars) in zip(offers, figure.subplots(len(offers), 2, squeeze=False), strict=True):
        title = f"{offer.title} (adopters inferred from load)" if offer.inferred else offer.title
        prospects = [cohort for cohort in offer.cohorts if cohort.nearest]
        for cohort in offer.cohorts:
            if not cohort.nearest or cohort is prospects[0]:
                style = "--" if cohort.nearest else "-"
                _draw_day(curves, cohort.portrait, title, _label(cohort.label, cohort.portrait), style)
        curves.legend(fontsize="small", loc="upper left", bbox_to_anchor=(0, -0.2))
        _draw_bars(
            bars, {_label(f"{cohort.rank:.0f}", cohort.portrait): cohort.distance for cohort in prospects}
        )
        bars.set(title="Prospects, the best first", xlabel="distance to the nearest adopter group")
    figure.savefig(path, dpi=100)


def plot_advice(path: Path, advice: Sequence[Advice], catalogue: Catalogue) -> None:
    """How many homes were given each item, and how many of them at the top of their list."""
    counts = Counter(row.item for row in advice).most_common(_MOST_BARS)
    firsts = Counter(row.item for row in advice if row.rank == 1)
    figure = Figure((9, 1.5 + 0.3 * len(counts)), layout="constrained")
    axes = figure.subplots()
    titles = [catalogue.items[item].title[:_LABEL_CHARACTERS] for item, _ in counts]
    axes.barh(range(len(counts)), [count for _, count in counts], color="#a6c8e4", label="in the list")
    axes.barh(range(len(counts)), [firsts[item] for item, _ in counts], tick_label=titles, label="first")
    axes.invert_yaxis()
    axes.set(title="Items most recommended", xlabel="homes")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def _draw_day(axes: Axes, portrait: Portrait, title: str, label: str = "", style: str = "-") -> None:
    axes.plot(np.arange(24) + 0.5, portrait.curve_w / 1000, style, label=label or None)
    axes.set(title=title, xlabel="local hour", ylabel="kW a meter", xlim=(0, 24), xticks=range(0, 25, 3))
    axes.update_datalim([(0, 0)])


def _draw_bars(axes: Axes, values: Mapping[str, float]) -> None:
    axes.barh(list(values), list(values.values()))
    axes.invert_yaxis()


def _label(key: str, portrait: Portrait) -> str:
    return f"{key}: {portrait.name[:_LABEL_CHARACTERS]} ({portrait.figures['meters']:,.0f})"
