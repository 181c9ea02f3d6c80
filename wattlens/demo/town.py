"""The demo's simulated homes, what they publish, and the settings that describe them."""

import json
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from wattlens.demo.broker import HOST
from wattlens.simulation import START, Recording, simulate

SHOWN, TAMPERED, ON_HOLIDAY, FEEDER = "demo-home", "tampered-home", "holiday-home", "mill-lane-feeder"
GATEWAY = "demo"
SHOWN_DAYS = 7
_DAYS, _CHANGED_DAYS, _UNDER_READING = 38, 10, 0.5
_LEAST_DAYS = 30  # enough for a theft score
STORIES = {
    TAMPERED: f"its meter has read {_UNDER_READING:.0%} low for {_CHANGED_DAYS} days",
    ON_HOLIDAY: f"nobody has been in for {_CHANGED_DAYS} days",
}
# Results trail the readings, so the meters go on a little past the last midnight.
_HOURLY_TRAIL_H, _FAST_TRAIL_H = 2, 0.4
_HOMES_A_STREET = 6
_CABLE_LOSS = 0.03
# District and street: the usual home there, and what some of them have said that they own.
_STREETS: dict[tuple[str, str], tuple[dict[str, Any], list[str]]] = {
    ("Northside", "Mill Lane"): ({"household": "commuters"}, ["led_lighting", "smart_plugs"]),
    ("Northside", "Orchard Way"): ({"household": "family", "solar_peak_w": 4000}, ["solar", "led_lighting"]),
    ("Northside", "Kiln Road"): (
        {"household": "family", "heat_pump_w": 1400},
        ["heat_pump", "loft_insulation"],
    ),
    ("Riverside", "Ferry Street"): ({"household": "at_home"}, ["draught_proofing", "loft_insulation"]),
    ("Riverside", "Wharf Court"): ({"household": "night_storage"}, ["time_of_use", "smart_plugs"]),
}
_SETTINGS = """\
# Simulated homes. `wattlens demo` replaces this file and its state folder each time that it runs.
state_dir = "state"
timezone = "Europe/London"
mqtt = {{ host = "{host}", port = {port}, protocol = "3.1.1" }}
agent = {{ gateway = "{gateway}" }}
tariff = {{ currency = "£", price_per_kwh = 0.27, export_price_per_kwh = 0.15 }}
feeders = [{{ meter = "{feeder}", supplies = {supplies} }}]

[[meters]]
topic = "meters/{{meter}}/reading"
format = "json"
"""


@dataclass(frozen=True)
class Town:
    recordings: dict[str, Recording]
    locations: dict[str, tuple[str, str]]
    adoptions: list[tuple[str, str]]  # meter and item
    on_feeder: list[str]

    def settings(self, port: int) -> str:
        """The settings file, for a broker on this port."""
        supplies = json.dumps(self.on_feeder)
        text = _SETTINGS.format(host=HOST, port=port, gateway=GATEWAY, feeder=FEEDER, supplies=supplies)
        for meter, location in self.locations.items():
            text += f'\n[[meters]]\nid = "{meter}"\nlocation = {json.dumps(location)}\n'
        return text

    def messages(self) -> list[tuple[str, bytes]]:
        """Every topic and payload: the feedback, then the readings, with all meters ending together."""
        readings = sorted(
            (count / len(recording.times_ms), f"meters/{meter}/reading", payload)
            for meter, recording in self.recordings.items()
            for count, payload in enumerate(recording.payloads())
        )
        feedback = [
            (f"wattlens/feedback/{meter}", json.dumps({"item": item, "action": "adopted"}).encode())
            for meter, item in self.adoptions
        ]
        return feedback + [(topic, payload) for _, topic, payload in readings]


def build_town() -> Town:
    """Streets of hourly meters, and one home whose meter is fast enough to show its appliances."""
    recordings: dict[str, Recording] = {}
    locations, adoptions = {}, []
    feeder_street, changed_day = next(iter(_STREETS)), _DAYS - _CHANGED_DAYS
    for street, (usual, items) in _STREETS.items():
        days = _DAYS if street == feeder_street else _LEAST_DAYS
        for number in range(1, _HOMES_A_STREET + 1):
            meter = f"{street[1].split()[0].lower()}-{number}"
            recordings[meter], locations[meter] = _last_days(len(recordings), days, **usual), street
            adoptions += [(meter, item) for item in items[: 1 + number % 2]]

    recordings[ON_HOLIDAY] = _last_days(101, household="family", away_days=range(changed_day, _DAYS + 1))
    recordings[TAMPERED] = _last_days(102, household="family")
    locations |= {ON_HOLIDAY: feeder_street, TAMPERED: feeder_street}
    on_feeder = [meter for meter in locations if locations[meter] == feeder_street]
    supplied_w = np.sum([recordings[meter].mains_w for meter in on_feeder], axis=0) / (1 - _CABLE_LOSS)
    recordings[FEEDER] = replace(recordings[TAMPERED], mains_w=supplied_w, appliance_w={})
    # Only now, so that the feeder has carried what this meter misses.
    recordings[TAMPERED] = _last_days(
        102, household="family", under_reading=_UNDER_READING, under_reading_from_day=changed_day
    )

    recordings[SHOWN] = _last_days(1, SHOWN_DAYS, period_s=15, trail_h=_FAST_TRAIL_H, household="family")
    locations[SHOWN] = ("Riverside", "Ferry Street")
    return Town(recordings, locations, adoptions, on_feeder)


def _last_days(
    seed: int, days: int = _DAYS, period_s: int = 3600, trail_h: float = _HOURLY_TRAIL_H, **home: Any
) -> Recording:
    start = START + timedelta(_DAYS - days)
    return simulate(seed, days=days + trail_h / 24, period_s=period_s, start=start, **home)
