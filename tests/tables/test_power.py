from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wattlens.errors import WattlensError
from wattlens.tables.options import TableOptions
from wattlens.tables.power import read_power

START_S = 1773446400  # 2026-03-14T00:00:00Z
AUTUMN_S, SPRING_S = 1792890000, 1774746000  # the UK's changes of clock in 2026
LONDON = TableOptions(timezone="Europe/London")


def local_rows(times_s, zone="Europe/London", pattern="%Y-%m-%d %H:%M:%S"):
    return [
        f"{datetime.fromtimestamp(at, ZoneInfo(zone)):{pattern}},{100 + i % 7}"
        for i, at in enumerate(times_s)
    ]


def table(rows):
    return "timestamp,power_w\n" + "\n".join(rows)


@pytest.mark.parametrize(
    "text",
    [
        "timestamp,mains\n2026-03-14T00:00:00Z,1200\n2026-03-14T00:00:06Z,300\n2026-03-14T00:00:12Z,\n",
        f"Power (kW);Time\n0,3;{START_S + 6}\n1,2;{START_S}\n",
        f"time,PowerW\n{START_S}000,1200\n{START_S + 6}000,300\n{START_S + 6}000,unavailable\n",
        "Date;Time;Power\n;;kW\n14.03.2026;00:00:00;1,2\n14.03.2026;00:00:06;0,3\n",
        ",Grid [W],Voltage\n2026-03-14 00:00:00,1200,230\n2026-03-14 00:00:06,300,231\n",
        '"Time","Grid"\n2026-03-14 00:00:00,1.20 kW\n2026-03-14 00:00:06,300 W\n',
        "Time;Power\n2026-03-14 00:00:00;1,2kW\n2026-03-14 00:00:06;300\N{NO-BREAK SPACE}W\n",
        "Datum;Uhrzeit;Leistung (VA)\n14.03.2026;00:00:00;1200\n14.03.2026;00:00:06;300\n",
        "date,time,mains\n2026-03-14 00:00:00,00:00:00,1200\n2026-03-14 00:00:00,00:00:06,300\n",
        "Zeit;Wert (W);Einheit\n14.03.2026 00:00:00;1200;W\n14.03.2026 00:00:06;300;W\n",
        f"Meter;12345\n\nTime;Grid (W)\n{START_S};1200\n{START_S + 6};300\n",
        f"ts,mains\n{START_S},1200\n\ufeffts,mains\n{START_S + 6},300\n",
        "#group,false,true,false,false\n,table,_start,_time,_value\n"
        ",0,2026-03-01T00:00:00Z,2026-03-14T00:00:00Z,1200\n,0,2026-03-01T00:00:00Z,2026-03-14T00:00:06Z,300\n",
        f"id,ts,energy_wh\n1,{START_S},2\n2,{START_S + 6},0.5\n",
        f"Time,Unix,Aggregate\n2026-03-14 01:00:00,{START_S},1200\n2026-03-14 01:00:06,{START_S + 6},300\n",
    ],
)
def test_a_recording_as_people_save_it_gives_the_clean_result(saved, text):
    series = read_power(saved(text))
    assert list(series.times_ms) == [START_S * 1000, START_S * 1000 + 6000]
    assert list(series.power_w) == pytest.approx([1200, 300])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mains\n100\n", "--step"),
        ("timestamp,mains\n", "no readings"),
        (f"{START_S},100\n{START_S + 6},200\n", "must name the columns"),
        (f"ts,house,kettle_w\n{START_S},2500,2000\n", "--column"),
        (f"ts,Power (L1),Power (L2)\n{START_S},100,200\n", "--column"),
        (f"ts,mains\n{START_S},100 W\n{START_S + 6},2 kWh\n", "line 3: '2 kWh' .* unit that does not fit"),
        (f"ts,mains\n{START_S},100\nts,mains\n{START_S + 6},many\n", "line 4: 'many'"),
        ("Time (CET),mains\n2026-03-14 00:00,100\n", "holds local times: pass their --timezone"),
        (table(f"0{day}/03/2026 00:00,100" for day in (4, 5, 6)), "--date-order"),
        (f"timestamp,voltage\n{START_S},230\n", "no 'mains' or 'power_w' column .* --column"),
        (f"timestamp,power_w\n{START_S},0.3\n{START_S + 6},2.1\n", "looks like kW .* --unit kW"),
        (f"timestamp,power_kw\n{START_S},300\n{START_S + 6},2100\n", "too much for a home"),
        (f"timestamp,energy\n{START_S},1\n{START_S + 6},2\n", "--unit"),
        ("ts,energy_kwh\n" + "".join(f"{START_S + i},{i / 100}\n" for i in range(30)), "energy counter"),
        (f"meter,timestamp,mains\na,{START_S},100\nb,{START_S},200\n", "'a', 'b': choose one with --sensor"),
        (table(local_rows(range(START_S, START_S + 180, 6), pattern="%F %H:%M")), "dropped the seconds"),
        (table(local_rows(range(AUTUMN_S - 60, AUTUMN_S + 60, 30))), "step back an hour .* --timezone"),
        (table(["2026-07-01T00:00:00Z,100", "2026-07-01T01:00:06,100"]), "offset .* --timezone"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_remedy(saved, text, message):
    with pytest.raises(WattlensError, match=message):
        read_power(saved(text))


@pytest.mark.parametrize(("unit", "expected_w"), [("kW", 2100), ("W", 2.1)])
def test_the_unit_option_overrules_the_header(saved, unit, expected_w):
    assert read_power(saved(f"timestamp,power_w\n{START_S},2.1\n"), TableOptions(unit=unit)).power_w == [
        expected_w
    ]


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("period_s", [67, 1800, 3600])
@pytest.mark.parametrize(
    ("zone", "change_s"),
    [("Europe/London", AUTUMN_S), ("Europe/London", SPRING_S), ("Australia/Adelaide", 1775320200)],
)
def test_local_times_cross_a_change_of_clock(saved, zone, change_s, period_s, direction):
    times_s = range(change_s - 10_800, change_s + 10_800, period_s)
    series = read_power(saved(table(local_rows(times_s, zone)[::direction])), TableOptions(timezone=zone))
    assert list(series.times_ms // 1000) == list(times_s)
    assert list(series.power_w) == [100 + i % 7 for i in range(len(times_s))]


def test_a_repeated_hour_may_span_blocks_and_years(saved, small_blocks):
    times_s = [
        at + year_s for year_s in (0, 371 * 86_400) for at in range(AUTUMN_S - 4200, AUTUMN_S + 4200, 600)
    ]
    assert list(read_power(saved(table(local_rows(times_s))), LONDON).times_ms // 1000) == times_s


def test_a_shuffled_repeated_hour_is_ambiguous(saved):
    rows = local_rows(range(AUTUMN_S - 7200, AUTUMN_S + 7200, 60))
    with pytest.raises(WattlensError, match="an hour twice on 2026-10-25"):
        read_power(saved(table(np.random.default_rng(0).permutation(rows))), LONDON)


def test_a_skipped_time_shows_that_the_file_keeps_another_clock(saved):
    path = saved(table(["2026-03-29 00:59:54,100", "2026-03-29 01:00:00,100"]))
    with pytest.raises(WattlensError, match=r"line 3: .* skipped.* --times-in UTC"):
        read_power(path, LONDON)
    assert read_power(path, TableOptions("Europe/London", times_in="UTC")).times_ms[1] == SPRING_S * 1000


def test_offsets_and_a_header_in_utc_overrule_the_zone(saved):
    mixed = read_power(saved(table(["2026-07-01T00:00:00Z,100", "2026-07-01 01:00:06,100"])), LONDON)
    headed = read_power(saved("Time (UTC),mains\n2026-07-01 00:00:00,100\n2026-07-01 00:00:06,100"), LONDON)
    assert list(mixed.times_ms) == list(headed.times_ms) == [1782864000000, 1782864006000]


def test_a_late_row_settles_the_habits_of_the_early_ones(saved, small_blocks):
    rows = [f"{day:02}/02/2026 00:00;1.234" for day in range(1, 13)] + ["13/02/2026 00:00;99,5"]
    series = read_power(saved("timestamp;power_w\n" + "\n".join(rows)))
    assert set(np.diff(series.times_ms)) == {86_400_000}
    assert list(series.power_w) == [1234] * 12 + [99.5]


@pytest.mark.parametrize("text", ['mains\n100\n""\n\n300\n', "step,mains\n0,100\n1,\n,\n2,300\n"])
def test_without_times_a_blank_reading_keeps_its_place_and_a_blank_row_has_none(saved, text):
    series = read_power(saved(text), step_s=3)
    assert (list(series.times_ms), list(series.power_w), series.timed) == ([0, 6000], [100, 300], False)


def test_a_step_does_not_turn_a_newest_first_file_backwards(saved):
    series = read_power(saved(table(["2026-03-14 00:01,200", "2026-03-14 00:00,100"])), step_s=6)
    assert list(series.power_w) == [100, 200]


def test_a_step_follows_falling_row_numbers(saved):
    assert list(read_power(saved("step,mains\n2,300\n1,200\n0,100\n"), step_s=6).power_w) == [100, 200, 300]


@pytest.mark.parametrize(
    ("header", "shown", "options"),
    [
        ("Time (GMT+01:00)", "01:00", LONDON),
        ("Time UTC-3:30", "2026-03-13 20:30", TableOptions()),
        ("Time [Europe/Athens]", "02:00", LONDON),
        ("Date/Time", "01:00", TableOptions(times_in="UTC+1")),
        ("Local time", "09:00", TableOptions(timezone="Asia/Tokyo")),
    ],
)
def test_the_header_or_an_option_may_give_the_clock_of_the_times(saved, header, shown, options):
    time = shown if " " in shown else f"2026-03-14 {shown}"
    assert read_power(saved(f"{header},mains\n{time},100\n"), options).times_ms == [START_S * 1000]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %T", "%m/%d/%Y %T", "%a %d-%m-%Y %T", "%y/%m/%d %T"])
def test_readings_that_run_on_past_midnight_settle_the_order_of_their_dates(saved, pattern):
    times_s = range(START_S - 9 * 86_400 - 60, START_S - 9 * 86_400 + 60, 6)
    path = saved(table(local_rows(times_s, "UTC", pattern)))
    assert list(read_power(path).times_ms // 1000) == list(times_s)


def test_the_notes_say_how_the_table_was_understood(saved):
    path = saved("Zeit;Bezug (kW)\n14.03.2026 00:00;0,3\n14.03.2026 00:01;\n14.03.2026 00:02;0,4\n")
    read, zone = read_power(path).notes
    assert (read, "taken as UTC" in zone) == ("Read 2 readings in kW from column 'Bezug (kW)'.", True)
    assert read_power(path, LONDON).notes == (read,)
    assert "'Zeit' were not used" in read_power(path, step_s=60).notes[1]
