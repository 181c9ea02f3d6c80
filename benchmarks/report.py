"""`wattlens report` on the local store, beside a program that only reads the same `energy`."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import WATTLENS, Figure, cost_of
from tests.cli import write_settings
from tests.report.chromium import CHROMIUM, chromium, open_report
from tests.report.filling import DAY_MS, START_MS, intervals, refresh, verdict
from wattlens.simulation import simulate
from wattlens.stores import LocalStore

_DAYS = 28
_READ = f"""
import sys
from wattlens.stores import LocalStore
store = LocalStore(sys.argv[1])
for at_ms in range({START_MS}, {START_MS + _DAYS * DAY_MS}, {DAY_MS}):
    store.read("energy", at_ms, at_ms + {DAY_MS})
"""


def run(quick: bool) -> list[Figure]:
    figures, earlier_s = [], None
    for meters in (10, 100) if quick else (200, 2000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _fill(folder / "state", meters)
            page = folder / "report.html"
            config = write_settings(folder, "tariff.price_per_kwh = 0.25")
            report = [WATTLENS, "report", "--config", str(config), "--out", str(page)]
            household, whole = cost_of(*report, "--meter", "m0"), cost_of(*report, "--days", str(_DAYS))
            reading = cost_of(sys.executable, "-c", _READ, folder / "state")
            figures += [
                Figure(
                    f"`report --days {_DAYS}`, {meters:,} simulated meters",
                    str(whole),
                    f"{reading} (only reading `energy`)",
                    "-" if earlier_s is None else "at most 10 times the smaller fleet's time",
                    None if earlier_s is None else whole.wall_s <= 10 * earlier_s,
                ),
                Figure(f"`report --meter`, one home among {meters:,}", str(household)),
            ]
            if earlier_s is not None:
                figures.append(Figure(f"`report`, {meters:,} meters, default days", str(cost_of(*report))))
                figures += [_opening(page)] if CHROMIUM else []
            earlier_s = whole.wall_s
    return figures


def _fill(state_dir: Path, meters: int) -> None:
    """One home with 6 s detail, and copies of its `energy`. One meter in a hundred is flagged."""
    home = simulate(1, days=_DAYS)
    names = [f"m{number}" for number in range(meters)]
    with LocalStore(state_dir) as store, store.transaction() as connection:
        store.add_intervals(intervals(names[0], home.mains_w, home.appliance_w))
        connection.executemany(
            "INSERT INTO meters (meter, newest_s) SELECT ?, max(newest_s) FROM meters", zip(names[1:])
        )
        connection.execute(
            """INSERT INTO energy (start_s, key, layout_id, data)
            SELECT start_s, meters.key, layout_id, data FROM energy CROSS JOIN meters
            WHERE meters.key != energy.key"""
        )
        store.write(
            verdict(name, day, 0.1 if number % 100 else 0.9, since="2026-01-20")
            for day in range(_DAYS)
            for number, name in enumerate(names)
        )
        store.write(refresh(names, top=5))


def _opening(page: Path) -> Figure:
    with chromium() as browser:
        context = browser.new_context(offline=True)
        started_s = time.perf_counter()
        open_report(context, page)
        took_s = time.perf_counter() - started_s
    return Figure(
        "That page, opened and drawn in Chromium", f"{took_s:.1f} s, {page.stat().st_size / 1e6:.1f} MB"
    )
