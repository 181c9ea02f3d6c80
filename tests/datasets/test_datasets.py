import os
import pickle
from datetime import date

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest

from trainer.datasets import parse_patterns, read_homes, read_traces
from wattlens.errors import WattlensError
from wattlens.tables.options import TableOptions
from wattlens.tables.writer import write_table

APPLIANCES = {"kettle": (), "fridge": ("refrigerator", "freezer"), "washing_machine": ("washer_dryer",)}
START_S = 1773446400
TIMES_S = START_S + 6 * np.arange(100)


def homes(*paths, **options):
    return list(read_homes(paths, APPLIANCES, **options))


def levels(columns_w):
    return {name: set(power_w.tolist()) for name, power_w in columns_w.items()}


def write_house(folder, channels):
    """Channels are a label, and the one power that it shows or None for no file."""
    folder.mkdir(parents=True)
    (folder / "labels.dat").write_text("".join(f"{n} {label}\n" for n, (label, _) in enumerate(channels, 1)))
    for number, (_, power_w) in enumerate(channels, 1):
        if power_w is not None:
            (folder / f"channel_{number}.dat").write_text("".join(f"{at} {power_w}\n" for at in TIMES_S))


def write_nilmtk(path, meters, appliances, powers_w):
    def pickled(value):
        return np.bytes_(pickle.dumps(value, 0))

    with h5py.File(path, "w") as store:
        store.attrs["metadata"] = pickled({"name": "UK-DALE", "timezone": "Europe/London", "date": date.min})
        building = store.create_group("building2")
        building.attrs["metadata"] = pickled({"elec_meters": meters, "appliances": appliances})
        for number, power_w in zip(meters, powers_w, strict=True):
            rows = np.zeros(len(TIMES_S), [("index", "i8"), ("values_block_0", "f4", 2)])
            rows["index"], rows["values_block_0"] = TIMES_S * 10**9, 9999
            rows["values_block_0"][:, 1] = power_w
            table = building.create_dataset(f"elec/meter{number}/table", data=rows, **hdf5plugin.Blosc())
            table.attrs["index_kind"] = np.bytes_(b"datetime64")
            table.attrs["values_block_0_kind"] = pickled([("power", "apparent"), ("power", "active")])


def test_redd_sums_its_phases_and_an_appliance_s_channels(tmp_path):
    channels = [("mains", 300), ("mains", 200.5), ("washer_dryer", 10), ("oven", 7), ("washer_dryer", 20)]
    write_house(tmp_path / "low_freq" / "house_3", [*channels, ("refrigerator", None)])
    [home] = homes(tmp_path, others=True)
    assert (home.name, home.zone.key, home.first_slot, home.period_s) == (
        "redd_3",
        "America/New_York",
        START_S // 6,
        6,
    )
    assert list(home.mains_w) == [500.5] * 100
    assert (levels(home.appliance_w), levels(home.other_w)) == ({"washing_machine": {30}}, {"oven_ch4": {7}})


def test_a_channel_is_unknown_outside_its_own_readings(tmp_path):
    write_house(tmp_path / "house_1", [("aggregate", 300), ("kettle", None), ("tv", 5)])
    (tmp_path / "house_1/channel_2.dat").write_text(f"{START_S + 6} 2\n{START_S - 6} 0\n{START_S} 1\n")
    [home] = homes(tmp_path / "house_1")
    assert (home.name, home.other_w) == ("ukdale_1", {})
    np.testing.assert_equal(home.appliance_w["kettle"], [1, 2] + [np.nan] * 98)


@pytest.mark.parametrize(
    ("second_phase", "message"),
    [
        (None, r"lacks its mains readings: channel_2\.dat"),
        ("", "no readings"),
        ("1773446400,5\n", r"channel_2\.dat: each line must be"),
        ("1773446400000 5\n", "not a time in epoch seconds"),
        ("1303132929 5\n", "no time in common"),
    ],
)
def test_half_of_the_mains_is_never_taken_for_all_of_it(tmp_path, second_phase, message):
    write_house(tmp_path / "house_1", [("mains", 300), ("mains", None)])
    if second_phase is not None:
        (tmp_path / "house_1/channel_2.dat").write_text(second_phase)
    with pytest.raises(WattlensError, match=message):
        homes(tmp_path)


def test_refit_s_columns_are_named_from_its_house_number_and_its_filler_is_unknown(tmp_path):
    filled = np.arange(100) // 50 * (np.arange(100) < 99) == 0
    columns = {f"Appliance{n}": n * filled for n in range(1, 10)}
    write_table(
        tmp_path / "CLEAN_House4.csv",
        {"Unix": TIMES_S, "Aggregate": 500 * filled, **columns, "Issues": ~filled},
    )
    [home] = homes(tmp_path, others=True)
    assert (home.name, home.zone.key) == ("refit_4", "Europe/London")
    assert {name: w[0] for name, w in home.appliance_w.items()} == {
        "kettle": 9,
        "fridge": 3,
        "washing_machine": 9,
    }
    assert list(home.other_w) == ["fridge_freezer_ch3", "computer_ch6", "tv_ch7", "microwave_ch8"]
    assert np.isnan([home.mains_w[90], home.appliance_w["kettle"][90]]).all()


def test_a_plain_table_is_read_as_people_save_it(tmp_path):
    (tmp_path / "ours.csv").write_text(
        "Our plugs\nTime;Mains (kW);Washing Machine (W);Fridge 1;Fridge 2;Kettle;TV;Note\n"
        "14.07.2026 02:00:06;0,5;20;0,125;0,25;;0;ok\n14.07.2026 02:00:00;0,5;20;0,125;0,25;;0;\n"
    )
    [home] = homes(tmp_path / "ours.csv", timezone={"theirs": "UTC", "our*": "Europe/Berlin"}, others=True)
    assert (home.first_slot * 6, list(home.mains_w)) == (1783987200, [500, 500])
    assert levels(home.appliance_w) == {"fridge": {375}, "washing_machine": {20}}
    assert list(home.other_w) == ["TV"]


def test_a_plug_s_energy_is_not_added_to_its_power_nor_its_total_taken_for_power(tmp_path):
    columns = {"timestamp": TIMES_S, "mains": [300] * 100, "fridge_kwh": 40 + np.arange(100) / 1000}
    write_table(tmp_path / "a.csv", columns | {"fridge_w": [80] * 100, "kettle": ["2 kW"] * 100})
    assert levels(homes(tmp_path)[0].appliance_w) == {"kettle": {2000}, "fridge": {80}}
    write_table(tmp_path / "a.csv", columns)
    with pytest.raises(WattlensError, match="'fridge_kwh' only rises"):
        homes(tmp_path)


def test_a_refit_file_under_another_name_is_refused(tmp_path):
    write_table(tmp_path / "a.csv", {"Unix": TIMES_S, "Aggregate": [300] * 100, "Appliance1": [80] * 100})
    with pytest.raises(WattlensError, match=r"House_2\.csv"):
        homes(tmp_path)


def test_home_assistant_s_history_of_plugs_is_a_home(tmp_path):
    rows = [("sensor.house_power", 300 + at % 7, at) for at in TIMES_S]
    rows += [("sensor.kettle_plug_power", w, START_S + at) for at, w in ((0, 0), (300, 2000), (360, 0))]
    rows += [
        ("sensor.shelly_7", 80, START_S),
        ("sensor.kettle_energy", 12, START_S),
        ("light.hall", "on", START_S),
    ]
    write_table(
        tmp_path / "history.csv",
        {
            name: [str(row[at]) for row in rows]
            for at, name in enumerate(("entity_id", "state", "last_changed"))
        },
    )
    with pytest.raises(WattlensError, match="is the mains, with --sensor"):
        homes(tmp_path)
    appliances = {"kettle": (), "fridge": ["sensor.shelly_7"]}
    [home] = read_homes([tmp_path], appliances, others=True, table=TableOptions(sensor="sensor.house_power"))
    assert (list(home.mains_w), home.other_w) == (list(300 + TIMES_S % 7), {})
    assert list(home.appliance_w["kettle"]) == [0] * 50 + [2000] * 10 + [0] * 40
    assert list(home.appliance_w["fridge"]) == [80] * 100


def test_tables_without_times_take_their_own_steps_and_keep_segments_apart(tmp_path):
    for name in ("fast", "slow"):
        write_table(
            tmp_path / f"{name}.parquet", {"segment": [0] * 20 + [1] * 20, "mains": [100] * 20 + [200] * 20}
        )
    with pytest.raises(WattlensError, match="--step 'fast=SECONDS'"):
        homes(tmp_path)
    for home, slots in zip(
        homes(tmp_path, step_s=parse_patterns(["6", "fa*=3"], float)), (10, 20), strict=True
    ):
        assert (home.first_slot, home.zone) == (None, None)
        np.testing.assert_equal(home.mains_w, [100] * slots + [np.nan] * (3600 - slots) + [200] * slots)


def test_a_stray_time_is_refused_before_it_fills_memory(tmp_path):
    write_table(tmp_path / "a.csv", {"timestamp": [700_000_000, START_S], "mains": [100, 100]})
    with pytest.raises(WattlensError, match="over 10 years, from 1992"):
        homes(tmp_path)


def test_a_folder_without_recordings_is_an_error(tmp_path):
    with pytest.raises(WattlensError, match="holds no recordings"):
        homes(tmp_path)


def test_nilmtk_sums_phases_but_not_a_second_meter_on_the_same_mains(tmp_path):
    site = {"site_meter": True, "device_model": "clamp"}
    meters = {
        1: site | {"disabled": True},
        2: site,
        3: site,
        4: site | {"device_model": "card"},
        5: {},
        6: {},
    }
    appliances = [
        {"type": "toaster", "meters": [5]},
        {"type": "kettle", "meters": [5], "dominant_appliance": True},
        {"type": "washer dryer", "meters": [6]},
    ]
    write_nilmtk(tmp_path / "all.h5", meters, appliances, [1, 100, 200, 301, 5, 6])
    [home] = homes(tmp_path)
    assert (home.name, home.zone.key, home.first_slot) == ("ukdale_2", "Europe/London", START_S // 6)
    assert (set(home.mains_w), levels(home.appliance_w)) == ({300}, {"kettle": {5}, "washing_machine": {6}})


def test_a_long_nilmtk_meter_is_read_in_parts_that_join(tmp_path, monkeypatch):
    monkeypatch.setattr("trainer.datasets.nilmtk._PART_ROWS", 30)
    write_nilmtk(tmp_path / "all.h5", {1: {"site_meter": True}}, [], [np.arange(100)])
    assert list(homes(tmp_path)[0].mains_w) == list(range(100))


def test_nilmtk_metadata_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write_nilmtk(tmp_path / "all.h5", {1: {"site_meter": True, "note": MakesAFolder()}}, [], [100])
    assert set(homes(tmp_path / "all.h5")[0].mains_w) == {100}
    assert not (tmp_path / "made").exists()


def test_a_damaged_hdf5_file_is_named(tmp_path):
    (tmp_path / "all.h5").write_text("not HDF5")
    with pytest.raises(WattlensError, match=r"all\.h5 is damaged"):
        homes(tmp_path)


def test_traces_are_split_by_device_with_long_gaps_cut_out(tmp_path):
    times_s = np.r_[TIMES_S, TIMES_S + 90 * 86_400, TIMES_S]
    columns = {"Freezer": [80] * 200 + [60] * 100, "Hair dryer": [None] * 200 + [900] * 100}
    write_table(
        tmp_path / "plugs.csv", {"device": ["01"] * 200 + ["02"] * 100, "timestamp": times_s, **columns}
    )
    traces = list(read_traces([tmp_path], APPLIANCES))
    assert [(each.kind, each.device) for each in traces] == [
        ("fridge", "01"),
        ("fridge", "02"),
        ("hair_dryer", "02"),
    ]
    np.testing.assert_equal(traces[0].power_w, [80] * 129 + [np.nan] * 600 + [80] * 100)


def test_uk_dale_s_layout_gives_the_same_day_as_its_table(shared):
    [home] = homes(shared / "data/nilm/raw_samples/rebuilt/ukdale")
    day = pd.read_parquet(shared / "data/nilm/test/ukdale_2_6s.parquet")[:14_400]
    np.testing.assert_equal([home.mains_w, home.appliance_w["fridge"]], day[["mains", "fridge"]].to_numpy().T)


def test_a_file_that_nilmtk_wrote_is_read(shared):
    [home] = homes(shared / "data/nilm/raw_samples/nilmtk/co_test.h5", others=True)
    assert len(home.mains_w) == 667
    np.testing.assert_allclose(sum(home.other_w.values()), home.mains_w, rtol=1e-5)
