"""What the demo prints: the stored results, beside what was simulated."""

from collections.abc import Iterator

import numpy as np

from wattlens.demo.town import SHOWN, SHOWN_DAYS, STORIES, Town
from wattlens.grid import INTERVAL_MS
from wattlens.stores import Results, last_refresh


def lines(town: Town, store: Results) -> Iterator[str]:
    yield from _appliances(town, store)
    yield "\nIts advice:"
    for item in sorted(last_refresh(store, "recommendation", SHOWN).records(), key=lambda i: int(i["rank"])):
        saving_kwh = item.get("saving_kwh_per_year")
        yield f"  {item['title']}" + (f" ({saving_kwh:,.0f} kWh a year)" if saving_kwh else "")
    yield from _theft(store)
    yield "\nSegments:"
    for segment in last_refresh(store, "segment_profile").records():
        yield f"  {segment['meters']:2.0f} homes: {segment['name']}"
    yield "\nOffers, and the group to ask first:"
    for group in last_refresh(store, "offer").records():
        if group.get("rank") == 1:
            yield f"  {group['title']}: {group['meters']:.0f} homes ({group['name']})"


def _appliances(town: Town, store: Results) -> Iterator[str]:
    energy = store.read("energy", meter=SHOWN)
    home = town.recordings[SHOWN].before(energy.time_ms[-1] + INTERVAL_MS)
    mains_kwh = home.energy_kwh.sum()
    true_kwh = home.appliance_kwh | {
        "other": mains_kwh - sum(home.appliance_kwh.values()),
        "mains": mains_kwh,
    }
    yield f"\n{f'{SHOWN}, {SHOWN_DAYS} days:':18}{'estimated':>14}{'simulated truth':>18}"
    for name, kwh in true_kwh.items():
        yield f"  {name:16}{np.nansum(energy.numbers(f'{name}_kwh')):10.2f} kWh{kwh:14.2f} kWh"


def _theft(store: Results) -> Iterator[str]:
    verdicts = {point["meter"]: point for point in store.read("theft").records() if "score" in point}
    flagged = sum(point["flagged"] for point in verdicts.values())
    yield f"\nTheft: {flagged} of {len(verdicts)} scored meters flagged"
    for meter, point in verdicts.items():
        if point["flagged"] or meter in STORIES:
            verdict = "flagged" if point["flagged"] else "not flagged"
            yield f"  {meter} ({STORIES.get(meter, 'honest')}): {verdict}"
            yield f"    {point['reason']}"
