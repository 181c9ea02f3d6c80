"""Discovery, and totals that never fall."""

import json
import re

import numpy as np
import pytest

from edge_agent.confirming import confirm
from edge_agent.home_assistant import HomeAssistant, withdraw
from tests.meters.broker import client_of, listening
from tests.servers import wait_until
from wattlens.results import Intervals, Point
from wattlens.settings import Settings
from wattlens.stores import LocalStore

KETTLE = "wattlens/homes/flat/kettle_kwh"


def interval(number, meter="flat", kettle_w=400.0, mains_kwh=0.25):
    """Fifteen minutes in a home that has a kettle and no fridge."""
    appliance_w = np.array([[[kettle_w] * 150, [np.nan] * 150]], np.float32)
    mains_w, one = np.full((1, 150), 1000, np.float32), np.ones(1)
    start_s = np.array([1_800_000_000 + 900 * number])
    names = ("kettle", "fridge")
    return Intervals([meter], start_s, names, mains_w, appliance_w, 6 * one, mains_kwh * one, 0 * one, one)


@pytest.fixture
def store(tmp_path):
    with LocalStore(tmp_path / "state") as store:
        yield store


def settings(port=1883, **keys):
    return Settings.model_validate({"mqtt": {"port": port}, "home_assistant": {"enabled": True} | keys})


def totals_after(assistant, store, *intervals):
    with store.transaction():
        for each in intervals:
            assistant.add(each)
    return {message.topic: message.payload for message in assistant.totals()}


def test_totals_survive_a_restart_and_a_rollback(store):
    assistant = HomeAssistant(settings(), store)
    assert totals_after(assistant, store, interval(0), interval(1))[KETTLE] == "0.2000"
    with store.transaction() as connection:
        assistant.add(interval(2))
        connection.rollback()
    assert totals_after(assistant, store)[KETTLE] == "0.2000"

    restarted = HomeAssistant(settings(), store)
    restarted.on_connect()
    assert totals_after(restarted, store)[KETTLE] == "0.2000"
    assert totals_after(restarted, store, interval(2))[KETTLE] == "0.3000"


def test_totals_go_on_growing_after_a_clock_that_was_ahead(store):
    assistant = HomeAssistant(settings(), store)
    assert totals_after(assistant, store, interval(35_000), interval(0))[KETTLE] == "0.2000"


def test_a_fleets_totals_go_out_a_few_at_a_time(store):
    assistant = HomeAssistant(settings(), store)
    first = totals_after(assistant, store, *(interval(0, f"m{n}") for n in range(40)))
    counts = [
        sum(topic.endswith("kettle_kwh") for topic in sent)
        for sent in (first, totals_after(assistant, store))
    ]
    assert counts == [25, 15]


def test_a_gap_or_an_exporting_home_lowers_no_total(store):
    assistant = HomeAssistant(settings(), store)
    before = totals_after(assistant, store, interval(0))
    after = totals_after(
        assistant, store, interval(1, mains_kwh=0), interval(2, kettle_w=np.nan, mains_kwh=np.nan)
    )
    assert before["wattlens/homes/flat/other_kwh"] == after["wattlens/homes/flat/other_kwh"] == "0.1500"
    assert after[KETTLE] == "0.2000"


def test_nothing_is_published_unless_asked(store):
    live = [Point("power_live", 0, {"meter": "flat"}, {"kettle_w": 5.0})]
    for assistant in (HomeAssistant(Settings(), store), HomeAssistant(settings(meters=["barn"]), store)):
        assistant.on_connect()
        assert (totals_after(assistant, store, interval(0)), assistant.live(live)) == ({}, [])


def test_a_live_value_publishes_no_stand_in_total(store):
    point = Point("power_live", 0, {"meter": "flat"}, {"kettle_w": 1999.6, "fridge_w": np.nan})
    states = [m for m in HomeAssistant(settings(), store).live([point]) if not m.topic.endswith("/config")]
    assert states == [("wattlens/homes/flat/kettle_w", "2000", 0, False)]


def retained(mosquitto):
    with listening(mosquitto, "#") as heard, client_of(mosquitto) as client:
        client.publish("end", "")
        wait_until(lambda: any(message.topic == "end" for message in heard))
    return {message.topic: message.payload for message in heard if message.retain}


def test_a_late_home_assistant_finds_sensors_fit_for_its_energy_dashboard(store, mosquitto):
    assistant = HomeAssistant(settings(), store)
    with store.transaction(), client_of(mosquitto) as client:
        assistant.add(interval(0, "main meter"))
        assistant.add(interval(0, "main_meter"))
        for sent in [client.publish(*message) for message in assistant.totals()]:
            confirm(sent)

    found = retained(mosquitto)
    topics = [topic for topic in found if re.fullmatch(r"homeassistant/sensor/[a-zA-Z0-9_-]+/config", topic)]
    configs = [json.loads(found[topic]) for topic in topics]
    assert len({config["unique_id"] for config in configs}) == 2 * 3 * 2  # kettle, other and mains
    assert len({config["device"]["identifiers"][0] for config in configs}) == 2
    kinds = {(c["device_class"], c["unit_of_measurement"], c["state_class"]) for c in configs}
    assert kinds == {("power", "W", "measurement"), ("energy", "kWh", "total_increasing")}
    assert {float(found[c["state_topic"]]) for c in configs if c["device_class"] == "energy"} == {
        0.1,
        0.15,
        0.25,
    }

    withdraw(settings(mosquitto.port), "main meter")
    assert set(retained(mosquitto)) == {t for t in found if re.search(r"main_meter(/|_[kom][a-z]+_[pe])", t)}
