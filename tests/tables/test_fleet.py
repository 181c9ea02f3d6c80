from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wattlens.errors import WattlensError
from wattlens.tables.fleet import read_fleet
from wattlens.tables.options import TableOptions
from wattlens.tables.writer import write_table

START_S = 1773446400  # 2026-03-14T00:00:00Z
AUTUMN_S = 1792890000  # the UK's clocks go back
LONDON = TableOptions(timezone="Europe/London")
NAN = np.nan


def long(rows, column="energy_kwh"):
    """Rows of meter, seconds from the start, and value."""
    return f"meter,timestamp,{column}\n" + "".join(
        f"{m},{START_S + at_s},{value}\n" for m, at_s, value in rows
    )


def assert_kwh(fleet, expected):
    np.testing.assert_allclose(fleet.energy_kwh, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        long([("007", 0, 1), ("007", 1800, -0.5), ("007", 5400, 2), ("b", 1800, 0), ("b", 3600, 0.25)]),
        long([("007", 5400, 2), ("b", 3600, 0.25), ("b", 1800, 0), ("007", 1800, -0.5), ("007", 0, 1)] * 2),
        long(
            [("007", 0, 2e3), ("007", 1800, -1e3), ("007", 5400, 4e3), ("b", 1800, 0), ("b", 3600, 500)],
            "mains",
        ),
        "Time;007 (Wh);b (Wh);Remarks;Total\n14.03.2026 00:00;1000;;;1\n14.03.2026 00:30;-500;0;ok;1\n"
        "14.03.2026 01:00;;250;;1\n14.03.2026 01:30;2000;;;1\n",
        "Time;007;b;Remarks\n14.03.2026 00:00;1;;\n14.03.2026 00:30;-0,5;0;ok\n"
        "14.03.2026 01:00;;0,25;\n14.03.2026 01:30;2;;\n",
        "interval_end,007,b\n2026-03-14 00:30,1,\n"
        "2026-03-14 01:00,-.5,0\n2026-03-14 01:30,,.25\n2026-03-14 02:00,2,",
        "id,2026-03-14 01:30,2026-03-14 00:00,2026-03-14 00:30,2026-03-14 01:00\n"
        "007,2,1,-0.5,\nb,,,0,0.25\nTotal,2,1,,",
        f"meter,{START_S},{START_S + 1800},{START_S + 3600},{START_S + 5400}\n007,1,-.5,,2\nb,,0,.25,\n",
        "Date,Time,007,b\n2026-03-14,00:00-00:30,1,\n2026-03-14,00:30-01:00,-.5,0\n"
        "2026-03-14,01:00-01:30,,.25\n2026-03-14,01:30-02:00,2,\n",
        "MPAN,Date,00:00,00:30,01:00,01:30\n007,14/03/2026,1,-0.5,,2\nb,14/03/2026,,0,0.25,\n",
        "Start,End,007,b\n2026-03-14 00:00,2026-03-14 00:30,1 kWh,\n"
        "2026-03-14 00:30,2026-03-14 01:00,-500 Wh,0\n"
        "2026-03-14 01:00,2026-03-14 01:30,,250 Wh\n2026-03-14 01:30,2026-03-14 02:00,2 kWh,\n",
        "Account,DATE,START TIME,END TIME,USAGE (kWh)\n007,2026-03-14,00:00,00:29,1\n"
        "007,2026-03-14,00:30,00:59,-.5\n007,2026-03-14,01:30,01:59,2\n"
        "b,2026-03-14,00:30,00:59,0\nb,2026-03-14,01:00,01:29,.25\n",
    ],
)
def test_every_layout_gives_the_same_fleet(saved, small_blocks, text):
    fleet = read_fleet(saved(text))
    assert (fleet.meters, fleet.times_ms[0], fleet.step_s) == (["007", "b"], START_S * 1000, 1800)
    assert_kwh(fleet, [[1, -0.5, NAN, 2], [NAN, 0, 0.25, NAN]])


def test_the_order_of_a_long_table_s_rows_changes_nothing(saved, small_blocks):
    rows = [f"m{n},{START_S + at},{n},{n % 2}\n" for n in range(8, 13) for at in (0, 3600)]
    fleet = read_fleet(saved("meter,timestamp,kWh,flag\n" + "".join(rows[::-1])), labelled=True)
    assert (fleet.meters, list(fleet.labels)) == (["m8", "m9", "m10", "m11", "m12"], [0, 1, 0, 1, 0])
    assert_kwh(fleet, [[n, n] for n in range(8, 13)])


def test_parquet_gives_the_same_fleet_as_csv(tmp_path):
    times = (START_S + np.arange(4) * 3600).astype("datetime64[s]")
    for name in ("a.csv", "a.parquet"):
        write_table(
            tmp_path / name, {"meter": ["=1"] * 4, "timestamp": times, "energy_kwh": [1, NAN, 0.1, 0]}
        )
        assert read_fleet(tmp_path / name).meters == ["=1"]
        assert_kwh(read_fleet(tmp_path / name), [[1, NAN, 0.1, 0]])


def test_sgcc_has_its_dates_out_of_order_with_blanks_and_labels(saved):
    path = saved("CONS_NO,FLAG,2014/1/1,2014/1/10,2014/1/2\nA,1,1.5,3,\nB,0,,6,5\nC,,,,\n")
    fleet = read_fleet(path, TableOptions(timezone="Asia/Shanghai"), labelled=True)
    assert (
        fleet.local_ms[0]
        == np.datetime64("2014-01-01", "ms").astype(int)
        == fleet.times_ms[0] + 8 * 3_600_000
    )
    np.testing.assert_equal(fleet.energy_kwh[:, [0, 1, 9]], [[1.5, NAN, 3], [NAN, 5, 6], [NAN] * 3])
    np.testing.assert_equal(fleet.labels, [1, 0, NAN])


def test_labels_are_read_only_when_asked_for(saved):
    text = f"meter,timestamp,kWh,flag\na,{START_S},1,0\na,{START_S + 3600},1,yes\nb,{START_S},1,{{}}\n"
    assert list(read_fleet(saved(text.format("no")), labelled=True).labels) == [1, 0]
    assert read_fleet(saved(text.format("estimated"))).labels is None
    with pytest.raises(WattlensError, match="line 4: 'estimated'"):
        read_fleet(saved(text.format("estimated")), labelled=True)


def test_a_daily_table_s_time_of_peak_is_not_the_time_of_its_reading(saved):
    text = "meter,date,peak time,kWh\na,2026-03-14,07:13,9\na,2026-03-15,19:40,12\n"
    assert_kwh(read_fleet(saved(text)), [[9, 12]])


def test_days_follow_the_local_clock(saved):
    fleet = read_fleet(
        saved("meter,2026-10-24,2026-10-25,2026-10-26\na,1000,1000,1000\n"),
        TableOptions("Europe/London", unit="W"),
    )
    assert fleet.step_s == 86_400
    assert_kwh(fleet, [[24, 25, 24]])


@pytest.mark.parametrize("period_s", [900, 3600])
@pytest.mark.parametrize("order", ["meter", "time", "newest", "shown"])
def test_each_meter_passes_through_the_repeated_hour(saved, order, period_s):
    times_s = range(AUTUMN_S - 7200, AUTUMN_S + 7200, period_s)
    rows = [
        (m, f"{datetime.fromtimestamp(at, ZoneInfo('Europe/London')):%F %R}", i)
        for m in "ab"
        for i, at in enumerate(times_s)
    ]
    rows.sort(key=lambda row: {"meter": 0, "time": row[2], "newest": -row[2], "shown": row[1]}[order])
    path = saved("meter,timestamp,energy_kwh\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    assert_kwh(read_fleet(path, LONDON), [range(len(times_s))] * 2)
    with pytest.raises(WattlensError, match=r"two different readings .* --timezone"):
        read_fleet(path)


def test_fast_readings_become_quarter_hours_and_an_outage_stays_unknown(saved):
    times_s = [at for at in range(0, 3600, 10) if not 1000 < at < 1700]
    fleet = read_fleet(
        saved(long([("a", at, 400 if at < 2700 else 800) for at in times_s], "power_w")), keep_fast=True
    )
    assert fleet.step_s == 900
    assert_kwh(fleet, [[0.1, NAN, 0.1, 0.2]])
    assert list(fleet.fast["a"].times_ms // 1000 - START_S) == times_s


@pytest.mark.parametrize(("column", "quarter", "hour"), [("energy_kwh", 0.25, 1), ("power_w", 1000, 1000)])
def test_a_slower_meter_or_spell_is_spread_over_its_own_intervals(saved, column, quarter, hour):
    rows = [("fast", at, quarter) for at in range(0, 86_400, 900)]
    rows += [("slow", at, hour) for at in range(0, 86_400, 3600)]
    rows += [("upgraded", at, hour) for at in range(0, 43_200, 3600)]
    rows += [("upgraded", at, quarter) for at in range(43_200, 86_400, 900)]
    assert_kwh(read_fleet(saved(long(rows, column))), np.full((3, 96), 0.25))


@pytest.mark.parametrize(("gap_h", "kwh"), [(2, 1), (24, 1), (24, 24)])
def test_a_spell_of_few_readings_is_neither_low_nor_flat_use(saved, gap_h, kwh):
    rows = [("a", hour * 3600, 1) for hour in range(96)]
    rows += [("a", (96 + at * gap_h) * 3600, kwh) for at in range(10)]
    [energy_kwh] = read_fleet(saved(long(rows))).energy_kwh
    assert np.nanmin(energy_kwh) == 1
    assert np.isnan(energy_kwh[97::gap_h]).all()


@pytest.mark.parametrize("last", ["24:00", "0:00"])
def test_columns_for_the_hours_of_a_day_may_be_named_for_their_ends(saved, last):
    header = ",".join(["date", *(f"{hour}:00" for hour in range(1, 24)), last])
    hours = ",".join(map(str, [1, 2] * 12))
    fleet = read_fleet(saved(f"{header}\n2026-07-01,{hours}\n2026-07-02,{hours}\n"), LONDON)
    assert (fleet.meters, fleet.times_ms[0]) == (["table"], 1782860400000)
    assert_kwh(fleet, [[1, 2] * 24])
    with pytest.raises(WattlensError, match=r"line 2: '2:00' is a time that clocks .* skipped"):
        read_fleet(saved(f"{header}\n2026-03-29,{hours}\n"), LONDON)


def test_fast_readings_named_for_their_ends_move_by_their_own_period(saved):
    rows = "".join(f"2026-03-14 00:{at:02},{0.1 if at <= 15 else 0.2}\n" for at in range(5, 31, 5))
    fleet = read_fleet(saved(f"Period ending,kWh\n{rows}"))
    assert fleet.times_ms[0] == START_S * 1000
    assert_kwh(fleet, [[0.3, 0.6]])


def test_the_commonest_rate_sets_the_step(saved):
    rows = [(m, at, 1) for m in "abdefg" for at in range(0, 86_400, 3600)] + [
        ("c", at, 0.25) for at in range(0, 86_400, 900)
    ]
    assert_kwh(read_fleet(saved(long(rows))), np.ones((7, 24)))


@pytest.mark.parametrize("jitter_s", [0, 3])
def test_lost_readings_are_not_taken_for_a_slower_rate(saved, jitter_s):
    random = np.random.default_rng(1)
    kept = np.r_[True, random.random(498) < 0.5, True]
    rows = [("a", hour * 3600 + random.integers(jitter_s + 1), 1) for hour in np.flatnonzero(kept)]
    np.testing.assert_allclose(read_fleet(saved(long(rows))).energy_kwh[0], np.where(kept, 1, NAN), rtol=0.01)


@pytest.mark.parametrize("period_s", [300, 900])
def test_running_totals_need_saying_and_keep_their_precision(saved, period_s):
    path = saved(long([("a", at, f"{98_765 + at / 90_000:.7f}") for at in range(0, 27_001, period_s)]))
    with pytest.raises(WattlensError, match="--counter"):
        read_fleet(path)
    np.testing.assert_allclose(
        read_fleet(path, TableOptions(counter=True)).energy_kwh, [[0.01] * 30 + [NAN]], 1e-3
    )
    assert read_fleet(path, TableOptions(counter=False)).energy_kwh[0, 0] > 98_000


@pytest.mark.parametrize("period_s", [300, 900])
@pytest.mark.parametrize("fault", [[0], [0, 0], [12], [99_999], "reset"])
def test_a_running_total_s_glitch_or_reset_makes_no_spike(saved, fault, period_s):
    totals = 5000 + np.arange(90) * period_s / 900
    if fault == "reset":
        totals[30:] -= totals[30]
    else:
        totals[30 : 30 + len(fault)] = fault
    path = saved(long([("a", at * period_s, total) for at, total in enumerate(totals)]))
    [energy_kwh] = read_fleet(path, TableOptions(counter=True)).energy_kwh
    np.testing.assert_allclose(energy_kwh[~np.isnan(energy_kwh)], 1, rtol=1e-5)
    assert np.isnan(energy_kwh).sum() <= 4


def test_a_total_that_starts_again_each_day_is_not_taken_for_hourly_use(saved):
    with pytest.raises(WattlensError, match="--counter"):
        read_fleet(saved(long([("a", hour * 3600, hour % 24 * 0.4) for hour in range(24 * 7)])))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("meter,colour\na,red\n", "expected the columns meter, timestamp"),
        (long([]), "no readings"),
        (long([("a", 0, 1)]), "no meter has two readings"),
        (long([("a", 0, 1), ("", 3600, 1)]), "line 3: there is no meter"),
        (long([("a", 0, 1), ("a", 3600, 1)], "consumption"), "--unit"),
        (long([("a", 0, 0.2), ("a", 3600, 1.5)], "power_w"), "looks like kW"),
        (long([("a", week * 604_800, 50) for week in range(4)]), "7 days apart"),
        (
            long([("a", 0, 1), ("a", 0, 2), ("a", 61, 1)]),
            "'a' has two different readings for 2026-03-14 00:00",
        ),
        (long([(m, at, 1) for m in range(99) for at in (-(10**9) + 100, 0, 900)]), "too many to hold"),
        ("timestamp,a,b\n2026-03-14 00:00,350,420\n2026-03-14 01:00,280,900\n", "no unit: pass --unit"),
        (f"meter,ts,energy_kwh,power_w\na,{START_S},1,\nb,{START_S},,500\n", "'b' has readings in 'power_w'"),
        (f"ts,A-W,B-W\n{START_S},0.5,0.2\n{START_S + 3600},0.4,0.1\n", "looks like kW"),
        ("meter,2026-03-14,2026-03-15,2026-03-15.1\na,1,2,3\n", "'2026-03-15.1' is not a date like"),
        ("2026-03-14 00:00,1,2\n2026-03-14 01:00,1,2\n", "must name the columns"),
        ("meter,01/02/2026,02/02/2026\na,1,2\n", "header's '01/02/2026' .* --date-order"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_remedy(saved, text, message):
    with pytest.raises(WattlensError, match=message):
        read_fleet(saved(text))


@pytest.mark.parametrize(
    ("name", "shape", "step_s", "first_kwh"),
    [
        ("sgcc_original_layout_1_customer", (1, 1035), 86_400, 0),
        ("london_halfhourly_MAC000307", (1, 672), 1800, 0.344),
        ("iowa_FeederA_P", (17, 168), 3600, 0),
    ],
)
def test_public_data_sets_are_read_as_published(shared, name, shape, step_s, first_kwh):
    fleet = read_fleet(shared / f"data/grid/raw_samples/{name}.csv")
    assert (fleet.energy_kwh.shape, fleet.step_s, fleet.energy_kwh[0, 0]) == (
        shape,
        step_s,
        np.float32(first_kwh),
    )
