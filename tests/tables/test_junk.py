from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wattlens.errors import WattlensError
from wattlens.tables.fleet import read_fleet
from wattlens.tables.options import TableOptions
from wattlens.tables.power import read_power

IDS = ["a", "b", "sensor.a_power", ""]
TIMES = [
    "2026-10-25 01:00",
    "2026-10-25 01:00:06",
    "2026-10-25T02:00:00Z",
    "25/10/2026",
    "1792890900",
    "00:30",
]
VALUES = ["100", "2000", "0", "-50", "1.234", "2 kW", "unavailable", ""]
LAYOUTS = [
    {"timestamp": TIMES, "mains": VALUES},
    {"meter": IDS, "timestamp": TIMES, "energy_kwh": VALUES, "power_w": VALUES},
    {"entity_id": IDS, "state": VALUES, "last_changed": TIMES},
    {"id": IDS, "2026-10-25": VALUES, "2026-10-26": VALUES},
    {"date": TIMES, "00:00": VALUES, "00:30": VALUES},
    {"date": TIMES, "time": TIMES, "a": VALUES, "b (W)": VALUES},
]


@st.composite
def tables(draw):
    layout = draw(st.sampled_from(LAYOUTS))
    columns = [draw(st.lists(st.sampled_from(cells), min_size=1, max_size=3)) for cells in layout.values()]
    rows = draw(st.lists(st.tuples(*map(st.sampled_from, columns)), max_size=6))
    return "".join(";".join(row) + "\n" for row in [layout, *rows])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(tables(), st.sampled_from([None, "Europe/London"]), st.sampled_from([None, True]))
def test_muddled_tables_are_read_or_refused_without_a_crash(saved, text, zone, counter):
    path, options = saved(text), TableOptions(timezone=zone, counter=counter)
    for read in (read_power, read_fleet):
        try:
            times_ms = read(path, options).times_ms
        except WattlensError as error:
            message = str(error)
            assert "table.csv" in message
        else:
            assert len(times_ms)
            assert list(times_ms) == sorted(times_ms)
