import sqlite3
import stat
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.stores.intervals import DAY_S, START_S, intervals
from wattlens.results import Point
from wattlens.settings import Settings
from wattlens.settings.storage import StorageSettings
from wattlens.stores import LocalStore, StoreError, StoreFullError, lock_state, open_results, retention
from wattlens.stores.blocks import pack, unpack

START_MS = START_S * 1000


@pytest.fixture
def store(tmp_path):
    with LocalStore(tmp_path / "state") as opened:
        yield opened


def at_most(size_bytes):
    return StorageSettings.model_construct(max_mb=size_bytes / 1e6)


@given(
    arrays(np.float32, (3, 150), elements=st.floats(0, 1e4, width=32), fill=st.just(0)),
    arrays(bool, 150),
)
def test_packing_keeps_power_to_a_tenth_of_a_watt_and_other_never_negative(parts_w, unknown):
    mains_w = np.where(unknown, np.nan, parts_w.sum(axis=0))
    blocks = pack(intervals(mains_w=mains_w, appliance_w=parts_w[:2]), 6)["power"]
    assert len(blocks) == (not unknown.all())
    for rows in unpack("power", blocks):
        kept_w = np.array([rows.numbers(name) for name in ("kettle_w", "fridge_w", "other_w")])
        np.testing.assert_allclose(kept_w, parts_w[:, ~unknown], atol=0.16)
        np.testing.assert_allclose(kept_w.sum(axis=0), rows.numbers("mains_w"))
        assert kept_w.min() >= 0


def test_appliances_that_both_round_up_still_fit_in_the_mains(store):
    store.add_intervals(intervals(mains_w=20.12, appliance_w=10.06))
    assert set(store.read("power").numbers("other_w")) == {0}


def test_settings_coarsen_or_turn_off_power_and_price_energy(tmp_path):
    def stored(name, **influxdb):
        tariff = {"price_per_kwh": 0.3, "export_price_per_kwh": 0.1}
        influxdb["url"] = "http://127.0.0.1:1"
        table = {"state_dir": tmp_path / name, "influxdb": influxdb, "tariff": tariff}
        with LocalStore.from_settings(Settings.model_validate(table)) as store:
            store.add_intervals(intervals(mains_w=np.repeat([600, 1200, np.nan, -600, np.nan, np.nan], 25)))
            return store.read("power"), store.read("energy")

    power, energy = stored("coarse", power_step_s=300)
    assert (power.time_ms - START_MS).tolist() == [0, 300_000]
    assert power.numbers("mains_w").tolist() == [900, -600]
    assert power.numbers("fridge_w").tolist() == [90, 90]
    assert energy.numbers("cost") == pytest.approx([0.075 * 0.3 - 0.025 * 0.1])
    assert [len(rows) for rows in stored("off", export_power=False)] == [0, 1]


def test_a_tariffs_hours_are_each_homes_own(tmp_path):
    night = {"start": "00:00", "end": "07:00", "price_per_kwh": 0.1}
    table = {"state_dir": tmp_path, "tariff": {"price_per_kwh": 0.3, "periods": [night]}}
    table["meters"] = [{"id": "tokyo", "timezone": "Asia/Tokyo"}]
    with LocalStore.from_settings(Settings.model_validate(table)) as store:
        store.add_intervals(intervals(["london", "tokyo"], mains_w=4000))
        assert store.read("energy").numbers("cost") == pytest.approx([0.1, 0.3])


def test_a_day_of_a_noisy_meter_takes_under_50_kb(store):
    before = retention.used_bytes(store)
    store.add_intervals(intervals(count=96))
    assert retention.used_bytes(store) - before < 50_000


def test_state_is_private_and_has_one_agent(store):
    folder = store.path.parent
    with lock_state(folder):
        with pytest.raises(StoreError, match="in use by another"), lock_state(folder):
            pass
        modes = {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert (stat.S_IMODE(folder.stat().st_mode), modes) == (0o700, {0o600})
    with lock_state(folder):
        pass


def test_a_missing_damaged_or_newer_store_is_refused(store, tmp_path):
    with pytest.raises(StoreError, match="no results in"):
        open_results(Settings.model_validate({"state_dir": tmp_path}))
    (tmp_path / "wattlens.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match="is damaged"):
        LocalStore(tmp_path)
    store.connection.execute("PRAGMA user_version = 2")
    with pytest.raises(StoreError, match="has format 2"):
        LocalStore(store.path.parent)


def test_a_reader_sees_whole_transactions_and_does_not_wait(store):
    with store.transaction():
        store.add_intervals(intervals())
        with LocalStore(store.path.parent) as reader:
            assert not reader.read("energy")
    with LocalStore(store.path.parent) as reader:
        assert len(reader.read("energy")) == 1


def test_a_full_disk_loses_only_the_transaction_which_can_be_repeated(store):
    def add():
        with store.transaction():
            store.write([Point("feedback", 1, {"meter": "b"}, {"rating": 5})])
            store.add_intervals(intervals(["b"], count=200))

    store.add_intervals(intervals())
    store.connection.execute(f"PRAGMA max_page_count = {store.value('PRAGMA page_count') + 2}")
    with pytest.raises(StoreFullError, match="is full"):
        add()
    assert (len(store.read("energy")), len(store.read("feedback"))) == (1, 0)
    assert store.value("PRAGMA integrity_check") == "ok"
    store.connection.execute("PRAGMA max_page_count = 100000")
    add()
    assert (len(store.read("energy")), len(store.read("feedback"))) == (201, 1)


def test_a_mistake_in_sql_is_not_blamed_on_the_disk(store):
    with pytest.raises(sqlite3.OperationalError), store.transaction() as connection:
        connection.execute("SELECT * FROM absent")


def test_ages_count_from_each_meters_own_newest_interval(store):
    replayed_s = 1_357_000_200
    for meter, start_s in (("today", START_S), ("2013", replayed_s)):
        store.add_intervals(intervals([meter], count=10, start_s=start_s, step_s=DAY_S))
        for name in ("cycle", "feedback"):
            store.write(
                Point(name, (start_s + n * DAY_S) * 1000, {"meter": meter}, {"x": n}) for n in range(10)
            )
    for time_ms in (1, 2, 3):
        store.write([Point(name, time_ms, {}, {"x": 1}) for name in ("segment_profile", "refresh")])
    store.write([Point("agent", START_MS + n * DAY_S * 1000, {}, {"x": 1}) for n in (9, 7)])

    while retention.expire(store, StorageSettings(detail_days=2, history_days=5), START_S + 10 * DAY_S):
        pass

    for meter in ("today", "2013"):
        kept = [len(store.read(name, meter=meter)) for name in ("power", "energy", "cycle", "feedback")]
        assert kept == [3 * 150, 6, 6, 10]
    assert store.read("segment_profile").time_ms.tolist() == [2, 3]
    assert len(store.read("agent")) == 1


def test_a_clock_that_once_ran_ahead_expires_nothing_once_it_is_right(store):
    store.add_intervals(intervals(start_s=START_S + 5000 * DAY_S))
    store.add_intervals(intervals(count=3, step_s=DAY_S))
    assert retention.expire(store, StorageSettings(), START_S + 3 * DAY_S) == 0


def test_past_the_bound_the_oldest_detail_goes_first_and_records_last(store):
    store.add_intervals(intervals(count=3000))
    for name in ("cycle", "theft", "feedback"):
        store.write(Point(name, n, {"meter": "a"}, {"x": n}) for n in range(1500))
    dropped = Counter()

    bound_bytes = retention.used_bytes(store) - 300_000
    retention.shed(store, at_most(bound_bytes), dropped)
    assert list(dropped) == ["power"]
    assert bound_bytes - 50_000 < retention.used_bytes(store) <= bound_bytes
    assert store.span("power") == (START_MS + dropped["power"] * 900_000, START_MS + 3000 * 900_000 - 6000)

    retention.shed(store, at_most(0), dropped)
    assert list(dropped.items()) == [
        *(("power", 3000), ("cycle", 1500)),
        *(("energy", 2000), ("theft", 500), ("feedback", 500)),
    ]


def test_the_bound_shrinks_with_the_disk_but_not_to_nothing(store, monkeypatch):
    for free_bytes, bound_bytes in ((1e12, 4e9), (1e9, 968e6), (0, 64e6)):
        monkeypatch.setattr("shutil.disk_usage", lambda _, free=free_bytes: SimpleNamespace(free=free))
        assert retention.bound_bytes(store, StorageSettings()) == pytest.approx(bound_bytes, rel=0.001)


def test_a_disk_that_something_else_fills_gets_the_details_space_but_never_the_records(store, monkeypatch):
    store.add_intervals(intervals(count=3000))
    store.connection.execute("PRAGMA wal_checkpoint")
    before_bytes, dropped = store.path.stat().st_size, Counter()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    monkeypatch.setattr(retention, "_MODEST_BYTES", 1000)

    retention.shed(store, StorageSettings(), dropped)
    retention.release(store, StorageSettings())

    assert (dropped, len(store.read("energy"))) == ({"power": 3000}, 3000)
    assert store.path.stat().st_size == retention.used_bytes(store) < before_bytes / 3


def test_a_damaged_block_costs_only_its_own_slots(store, caplog):
    store.add_intervals(intervals(count=3))
    store.connection.execute("UPDATE power SET data = substr(data, 1, 40) WHERE id = 2")
    assert len(store.read("power")) == 300
    assert "is damaged, and was skipped" in caplog.text


def test_a_forgotten_meter_leaves_no_trace_in_the_files(store):
    store.connection.execute("CREATE TABLE others (meter TEXT, note TEXT)")
    for meter in ("the-joneses", "stays"):
        store.add_intervals(intervals([meter], count=50))
        store.write(Point("cycle", n, {"meter": meter}, {"x": n}) for n in range(500))
        store.connection.execute("INSERT INTO others VALUES (?, '')", (meter,))

    assert store.forget("the-joneses") == 50 + 50 + 500 + 1 + 1
    store.scrub()

    assert not any(b"the-joneses" in path.read_bytes() for path in store.path.parent.iterdir())
    assert [store.value(f"SELECT count(*) FROM {name}") for name in ("power", "points", "others")] == [
        50,
        500,
        1,
    ]
