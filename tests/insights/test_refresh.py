import subprocess

import numpy as np
import pytest
from paho.mqtt import publish

from fleet_insights.refresh import refresh_store
from tests.agent.running import METERS, RunningAgent
from tests.cli import WATTLENS, wattlens, write_settings
from tests.insights.fleets import START_S, energy_points, names, peaked_w
from tests.servers import InfluxDB, wait_until
from wattlens.errors import WattlensError
from wattlens.feedback import parse_feedback
from wattlens.settings import load_settings
from wattlens.stores import LocalStore, StoreError, last_refresh, open_results

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TARIFF = '[tariff]\ncurrency = "£"\nprice_per_kwh = 0.3\n'


def fill(path, *series):
    settings = load_settings(path)
    with open_results(settings, create=True) as results:
        for points in series:
            results.write(points)
    return settings


def fleet(homes=18, seed=0, start_s=START_S):
    power_w = peaked_w(homes, days=4, seed=seed)
    return [energy_points(meter, watts, start_s) for meter, watts in zip(names(homes), power_w, strict=True)]


def said(meter, item, action, days_before=0):
    payload = f'{{"item": "{item}", "action": "{action}"}}'.encode()
    return [parse_feedback(meter, payload, False, (START_S - days_before * 86_400) * 1000)]


def latest(settings, measurement, meter=None):
    with open_results(settings) as results:
        return last_refresh(results, measurement, meter).records()


def advice_for(settings, meter):
    return {row["item"]: row for row in latest(settings, "recommendation", meter)}


def segments(settings):
    return {row["meter"]: row["segment"] for row in latest(settings, "segment")}


def test_one_hour_dated_years_ahead_does_not_hide_the_fleet(tmp_path):
    settings = fill(write_settings(tmp_path), *fleet(), energy_points("m000", [300.0], 4_000_000_500))
    assert "read 4.0 days" in refresh_store(settings)
    assert len(set(segments(settings).values())) == 3


def test_the_command_refreshes_real_influxdb(tmp_path, influxdb, database):
    path = write_settings(tmp_path, TARIFF, influxdb=influxdb, database=database)
    sunny = np.tile(np.r_[[300.0] * 10, [-900.0] * 5, [300.0] * 9], 4)
    gappy = np.where(np.arange(96) % 30 < 3, np.nan, peaked_w(1, days=4)[0])
    fill(
        path,
        *fleet(),
        *(energy_points(f"sunny{home}", sunny * (1 + home / 10)) for home in range(3)),
        energy_points("idle", np.zeros(96)),
        energy_points("gappy", gappy, fridge=70),
        *(said(meter, "heat_pump", "adopted", days_before=60) for meter in names(18)[1:12:3]),
        said("gappy", "led_lighting", "dismissed"),
    )
    wattlens("refresh", "--config", path)

    (summary,) = influxdb.query(database, "SELECT * FROM refresh")
    assert (summary["meters"], summary["segments"], summary["offers"], summary["feedback"]) == (23, 4, 2, 5)

    def rows(query):
        return influxdb.query(database, query.replace("WHERE", f"WHERE time = {summary['id']}ms AND"))

    placed = {row["meter"]: row for row in rows("SELECT * FROM segment WHERE segment >= 0")}
    assert placed["gappy"]["segment"] == placed["m000"]["segment"] != placed["m001"]["segment"]
    assert (placed["idle"]["segment"], placed["idle"]["name"]) == (0, "no load")
    assert "exports solar" in placed["sunny0"]["name"]
    (profile,) = rows(f"SELECT * FROM segment_profile WHERE segment = '{placed['m001']['segment']:.0f}'")
    assert (profile["meters"], profile["peak_hour"]) == (6, 2)
    assert profile["h02_w"] == pytest.approx(peaked_w(18, days=4)[1::3, 2::24].mean(), rel=1e-4)
    offered = rows("SELECT * FROM offer_member WHERE programme = 'heat_pump' AND rank = 1")
    assert {row["meter"] for row in offered} == {"m013", "m016"}
    advice = {row["item"]: row for row in rows("SELECT * FROM recommendation WHERE meter = 'gappy'")}
    assert advice["fridge_replace"]["rank"] == "1"
    assert "led_lighting" not in advice
    assert not rows("SELECT * FROM recommendation WHERE item = 'solar' AND meter =~ /sunny/")


def test_a_lone_home_gets_advice_from_its_own_appliances(tmp_path):
    entry = '[[meters]]\ntopic = "meters/{meter}/reading"\nhas = ["led_lighting"]\n'
    settings = fill(write_settings(tmp_path, TARIFF + entry), energy_points("home", [200] * 48, fridge=69.7))
    told = refresh_store(settings)
    assert "need 6 meters with 3 days of load each, and have 0 (of 1 in all)" in told
    assert "read 2.0 days of energy, up to 2026-01-07 00:00" in told
    assert (
        "1. Replace the fridge. Your fridge uses 610 kWh a year; a current model would save about 400" in told
    )
    advice = advice_for(settings, "home")
    assert advice["fridge_replace"]["saving_money_per_year"] == pytest.approx(120, abs=0.5)
    assert advice["standby_hunt"]["saving_kwh_per_year"] == pytest.approx(0.3 * (130.3 * 8.76 - 400), abs=1)
    assert "led_lighting" not in advice
    assert segments(settings) == {}


def test_a_reversed_clamp_is_not_taken_for_solar(tmp_path):
    settings = fill(write_settings(tmp_path, "[insights]\ntop = 50"), energy_points("home", [-400] * 168))
    refresh_store(settings)
    assert not {"solar", "home_battery", "use_own_solar"} & advice_for(settings, "home").keys()


def test_feedback_sent_to_the_agent_changes_the_next_list(tmp_path, mosquitto):
    path = write_settings(tmp_path, METERS, mosquitto)
    settings = fill(path, energy_points("home", [200] * 48, fridge=70))
    refresh_store(settings)
    assert "fridge_replace" in advice_for(settings, "home")
    with RunningAgent(path) as agent, open_results(settings) as results:
        payload = '{"item": "fridge_replace", "action": "dismissed"}'
        publish.single("wattlens/feedback/home", payload, 1, hostname="127.0.0.1", port=mosquitto.port)
        agent.wait_until(lambda: results.span("feedback"))
        refresh_store(settings)
    assert "fridge_replace" not in advice_for(settings, "home")


def test_a_time_of_use_tariff_prices_each_appliance_when_it_runs(tmp_path):
    text = f"""[insights]\ntop = 50\n{TARIFF}[[tariff.periods]]\nstart = "00:00"\nend = "06:00"
        price_per_kwh = 0.1\n[[meters]]\nid = "east"\ntimezone = "+06:00"\n"""
    at_20_utc = np.where(np.arange(168) % 24 == 20, 1000.0, 0)
    homes = [energy_points(meter, at_20_utc + 200, dishwasher=at_20_utc) for meter in ("west", "east")]
    settings = fill(write_settings(tmp_path, text), *homes)
    refresh_store(settings)
    west, east = advice_for(settings, "west"), advice_for(settings, "east")
    assert west["dishwasher_off_peak"]["saving_money_per_year"] == pytest.approx(0.8 * 365 * 0.2)
    assert west["dishwasher_eco"]["saving_money_per_year"] == pytest.approx(0.25 * 365 * 0.3, abs=0.01)
    assert east["dishwasher_eco"]["saving_money_per_year"] == pytest.approx(0.25 * 365 * 0.1, abs=0.01)
    assert "dishwasher_off_peak" not in east
    assert "time_of_use" not in west


def test_segments_keep_their_ids_as_the_fleet_changes(tmp_path):
    path = write_settings(tmp_path, "[insights]\ndays = 4")
    settings = fill(path, *fleet())
    refresh_store(settings)
    before = segments(settings)
    # The newcomers make what was the last segment the largest.
    last = next(meter for meter, segment in before.items() if segment == 3)
    later_s, like_last = START_S + 4 * 86_400, peaked_w(18, days=4, seed=2)[int(last[1:]) % 3 :: 3]
    fill(
        path,
        *fleet(seed=1, start_s=later_s),
        *(energy_points(f"new{n}", like_last[n], later_s) for n in range(6)),
    )
    refresh_store(settings)
    assert segments(settings) == before | {f"new{n}": 3 for n in range(6)}


def test_locations_come_from_a_file_or_the_meters_and_feeders_are_left_out(tmp_path):
    (tmp_path / "places.csv").write_text(
        "meter,town\n" + "".join(f"{meter},Ash\n" for meter in names(18)[::3])
    )
    (tmp_path / "said.csv").write_text("meter,item\nm000,solar\nm000,hovercraft\n")
    text = '[insights]\nlocations_file = "places.csv"\nfeedback_file = "said.csv"\n'
    text += '[[feeders]]\nmeter = "m017"\nsupplies = ["m000"]\n'
    text += "".join(f'[[meters]]\nid = "{meter}"\nlocation = ["Elm"]\n' for meter in names(18)[1::3])
    settings = fill(write_settings(tmp_path, text), *fleet())
    assert "not in the catalogue, so ignored: 'hovercraft'" in refresh_store(settings)
    assert {row.get("area") for row in latest(settings, "segment_profile")} == {"Ash", "Elm", None}
    assert "m017" not in segments(settings)
    assert "use_own_solar" in advice_for(settings, "m000")


def test_the_store_is_read_a_day_at_a_time(tmp_path, monkeypatch):
    settings = fill(
        write_settings(tmp_path),
        *fleet(1),
        *(said("m000", "solar", "saved", days) for days in (0, 9, 10, 9000)),
    )
    spans, read = [], LocalStore.read

    def watched(store, measurement, start_ms, end_ms, **more):
        spans.append(end_ms - start_ms)
        return read(store, measurement, start_ms, end_ms, **more)

    monkeypatch.setattr(LocalStore, "read", watched)
    refresh_store(settings)
    assert max(spans) == 86_400_000
    assert len(spans) < 50
    assert latest(settings, "refresh")[0]["feedback"] == 4


def test_a_half_written_refresh_leaves_the_last_good_one_in_view(tmp_path, monkeypatch):
    path = write_settings(tmp_path)
    settings = fill(path, *fleet())
    refresh_store(settings)
    good = latest(settings, "recommendation")
    fill(path, said("m000", good[0]["item"], "dismissed"))
    write = LocalStore.write

    def half(store, points):
        write(store, list(points)[:-10])
        raise StoreError("the disk is gone")

    with monkeypatch.context() as patched:
        patched.setattr(LocalStore, "write", half)
        with pytest.raises(StoreError):
            refresh_store(settings)
    assert latest(settings, "recommendation") == good
    refresh_store(settings)
    assert good[0]["item"] not in advice_for(settings, "m000")


def test_an_empty_store_is_explained(tmp_path):
    with pytest.raises(WattlensError, match="no energy or feedback yet"):
        refresh_store(fill(write_settings(tmp_path)))


def test_every_outlasts_an_outage_and_stops_on_sigterm(tmp_path):
    log = tmp_path / "log"
    with InfluxDB(tmp_path) as server, log.open("w") as stream:
        path = write_settings(tmp_path, influxdb=server)
        fill(path, *fleet(1))
        server.stop()
        command = [WATTLENS, "refresh", "--config", path, "--every", "1s"]
        with subprocess.Popen(command, stdout=stream, stderr=stream) as job:
            try:
                wait_until(lambda: "the last good results stay in view" in log.read_text())
                server.start()
                wait_until(lambda: len(server.query("wattlens", "SELECT * FROM refresh")) >= 2)
            finally:
                job.terminate()
        assert job.returncode == 0
