"""Daily scoring in the agent, from its finished intervals."""

from contextlib import closing
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from edge_agent.inspections import export_labels, record_inspection
from edge_agent.theft_watch import TheftWatch
from onnx_models.theft.fleet import to_days
from tests.agent.offline import OfflineAgent, samples
from tests.cli import wattlens, write_settings
from tests.theft.homes import FIRST_DAY, hourly_kw, score, shipped
from wattlens.errors import WattlensError
from wattlens.results import Intervals
from wattlens.settings import load_settings
from wattlens.simulation import simulate
from wattlens.stores import LocalStore
from wattlens.tables.fleet import read_fleet
from wattlens.tables.options import TableOptions


def intervals(meter, power_w, period_s=3600, day=0):
    """What the agent makes of readings that start at midnight UTC on a day."""
    mains_w = np.float32(power_w).repeat(period_s // 6).reshape(-1, 150)
    kept = np.flatnonzero(~np.isnan(mains_w).all(1))
    mains_w = mains_w[kept]
    return Intervals(
        meters=[meter] * len(kept),
        start_s=(FIRST_DAY + day) * 86_400 + 900 * kept,
        appliances=(),
        mains_w=mains_w,
        appliance_w=np.empty((len(kept), 0, 150), np.float32),
        period_s=np.full(len(kept), period_s, np.float32),
        mains_kwh=mains_w.clip(min=0).sum(1, dtype=float) / 600_000,
        export_kwh=-mains_w.clip(max=0).sum(1, dtype=float) / 600_000,
        coverage=np.ones(len(kept)),
    )


class Gateway:
    """Restarts before every batch of intervals."""

    def __init__(self, folder, text=""):
        folder.mkdir(exist_ok=True)
        self.config = write_settings(folder, text)
        self.settings = load_settings(self.config)

    def store(self):
        return closing(LocalStore(self.settings.state_dir))

    def add(self, found):
        with self.store() as store, store.transaction():
            points = TheftWatch(store, self.settings, shipped(), lambda _: self.settings.timezone).add(found)
            store.write(points)
        return points

    def hours(self, kw, day=0, meter="home"):
        """The fields of each day that ends."""
        return [point.fields for point in self.add(intervals(meter, kw.ravel() * 1000, day=day))]


def tampered_kw(days=56):
    kw = hourly_kw(1, days)[0]
    kw[35:] = (kw[35:] * 0.4).round(3)
    return kw


def test_restarts_and_repeats_give_the_verdict_of_a_file(tmp_path):
    gateway, kw = Gateway(tmp_path), tampered_kw()
    morning = np.where(np.arange(24) < 10, kw[:41], np.nan)
    days = gateway.hours(np.vstack([kw[:40], morning[40:]])) + gateway.hours(kw[39:], day=39)
    assert len(days) == 56
    assert days[26]["reason"] == "no score: 27 of the 28 usable days needed"
    assert not any(day["flagged"] for day in days[:35])
    assert all(day["flagged"] for day in days[45:])
    (expected,) = score(kw[None])
    assert days[-1]["score"] == pytest.approx(expected.score, abs=1e-3)
    assert (days[-1]["reason"], days[-1]["since"]) == (expected.reason, "2026-02-09")
    assert days[-1]["lost_kwh"] == pytest.approx(expected.lost_kwh, rel=1e-3)


def test_fast_meters_get_the_fingerprints_of_a_file_in_any_zone(tmp_path):
    home = simulate(3, days=41, period_s=30, under_reading=0.2, under_reading_from_day=35)
    power_w = home.mains_w[: -19 * 120]  # to midnight in New York
    gateway = Gateway(tmp_path, 'timezone = "America/New_York"')
    last = gateway.add(intervals("home", power_w, period_s=30))[-1]
    table = pa.table({"timestamp": home.times_ms[: len(power_w)], "power_w": power_w})
    pyarrow.parquet.write_table(table, tmp_path / "home.parquet")
    fleet = read_fleet(tmp_path / "home.parquet", TableOptions("America/New_York"), keep_fast=True)
    (expected,) = shipped().score(to_days(fleet))
    assert last.time_ms == ((FIRST_DAY + 39) * 24 + 5) * 3_600_000
    assert last.fields["flagged"]
    assert last.fields["reason"] == expected.reason
    assert last.fields["gain"] == pytest.approx(expected.gain, abs=1e-3)


def test_the_agent_s_own_intervals_of_an_hourly_meter_are_scored(tmp_path):
    kw = tampered_kw(46)
    agent = OfflineAgent(tmp_path / "agent")
    agent.finish(samples((FIRST_DAY * 24 + np.arange(kw.size)) * 3_600_000, kw.ravel() * 1000))
    agent.store.close()
    gateway = Gateway(tmp_path)
    points = [point for found in agent.intervals for point in gateway.add(found)]
    assert points[45].fields["reason"] == score(kw[None])[0].reason != points[30].fields["reason"]


def test_thirty_silent_days_and_solar_export_raise_no_flag(tmp_path):
    kw = hourly_kw(1, 90, solar_peak_w=5000)[0]
    kw[40:70] = np.nan
    days = Gateway(tmp_path).hours(kw)
    assert len(days) == 60
    assert all(day["score"] < 0.5 for day in days[27:])


def test_a_clock_that_was_years_ahead_costs_no_history(tmp_path):
    gateway, kw = Gateway(tmp_path), tampered_kw()
    gateway.hours(kw[:35])
    gateway.hours(kw[:9], day=1000)
    assert gateway.hours(kw[35:], day=35)[-1]["reason"] == score(kw[None])[0].reason


def test_old_days_are_pruned_but_never_the_baseline_of_a_flag(tmp_path):
    gateway = Gateway(tmp_path, "theft = { history_days = 70 }")
    gateway.hours(hourly_kw(1, 130)[0], meter="honest")
    assert gateway.hours(tampered_kw(130))[-1]["since"] == "2026-02-09"
    with gateway.store() as store:
        assert 70 <= store.value("SELECT count(*) FROM theft_days WHERE meter = 'honest'") < 80
        store.forget("home")
        assert not store.value("SELECT count(*) FROM theft_days WHERE meter = 'home'")


def test_an_inspection_resets_the_baseline_and_becomes_a_label(tmp_path):
    gateway, kw = Gateway(tmp_path), tampered_kw(130)
    assert gateway.hours(kw[:50])[-1]["flagged"]
    gateway.hours(hourly_kw(1)[0, :50], meter="other")
    wattlens("inspection", "home", "--result", "theft", "--date", "2026-02-23", "--config", gateway.config)
    record_inspection(gateway.settings, "other", "honest", None)
    with gateway.store() as store:
        assert not store.read("theft", meter="home").records()[-1]["flagged"]
    later = gateway.hours(kw[50:80], day=50)
    assert later[0]["reason"].startswith("inspected, and theft was found, on 2026-02-23; no score: 1 of")
    assert later[-1]["score"] < 0.5
    assert not any(day["flagged"] for day in later)

    assert "1 with theft, 1 honest" in export_labels(gateway.settings, tmp_path / "labels.csv")
    fleet = read_fleet(tmp_path / "labels.csv", labelled=True)
    assert (fleet.meters, fleet.labels.tolist()) == (["home@2026-02-23", "other@2026-02-24"], [1, 0])
    assert fleet.zone == ZoneInfo("UTC")
    np.testing.assert_allclose(fleet.energy_kwh[0, : 49 * 24], kw[:49].ravel(), atol=1e-4)


def test_an_inspection_with_no_days_before_it_is_no_label(tmp_path):
    gateway, out = Gateway(tmp_path), tmp_path / "labels.parquet"
    gateway.hours(hourly_kw(1)[0, :4])
    record_inspection(gateway.settings, "home", "honest", date(2026, 1, 1))
    with pytest.raises(WattlensError, match="no inspected meter has a whole day"):
        export_labels(gateway.settings, out)
    record_inspection(gateway.settings, "home", "theft", None)
    assert "1 with theft, 0 honest" in export_labels(gateway.settings, out)
    assert read_fleet(out, labelled=True).labels.tolist() == [1]


def test_an_inspection_is_dated_by_the_zone_of_the_meters_table(tmp_path):
    gateway = Gateway(tmp_path, 'meters = [{ format = "json", timezone = "+02:00" }]')
    gateway.hours(hourly_kw(1)[0, :2])
    record_inspection(gateway.settings, "home", "swap", None)
    with gateway.store() as store:
        assert store.read("theft").time_ms[-1] // 3_600_000 % 24 == 22


def test_a_swap_is_no_label_and_mistakes_are_named(tmp_path):
    gateway = Gateway(tmp_path)
    with pytest.raises(WattlensError, match="has not yet run"):
        record_inspection(gateway.settings, "home", "swap", None)
    gateway.hours(hourly_kw(1)[0, :2])
    with pytest.raises(WattlensError, match="no readings of meter 'hmoe'"):
        record_inspection(gateway.settings, "hmoe", "swap", None)
    with pytest.raises(WattlensError, match="in the future"):
        record_inspection(gateway.settings, "home", "swap", date(2099, 1, 1))
    assert "swapped on 2026-01-07" in record_inspection(gateway.settings, "home", "swap", None)
    with pytest.raises(WattlensError, match="no inspection has found"):
        export_labels(gateway.settings, tmp_path / "labels.csv")


def test_a_feeder_is_balanced_once_its_last_meter_ends_the_day(tmp_path):
    gateway = Gateway(
        tmp_path, 'feeders = [{ meter = "f", supplies = ["a", "b"], technical_loss_share = 0 }]'
    )
    day = np.ones((1, 24))
    assert not gateway.hours(3 * day, meter="f")
    assert len(gateway.hours(day, meter="a")) == 1
    _, balance = gateway.hours(day, meter="b")
    assert (balance["supplied_kwh"], balance["unexplained_kwh"]) == (72, 24)

    gateway.hours(day, day=1, meter="a")
    (overdue,) = gateway.hours(np.vstack([3 * day, 3 * day]), day=1, meter="f")
    assert (overdue["silent_meters"], overdue["coverage"]) == (1, 0)


def test_scoring_can_be_turned_off(tmp_path):
    assert not Gateway(tmp_path, "theft = { enabled = false }").hours(hourly_kw(1)[0, :2])
