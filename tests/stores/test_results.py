"""Both stores must give the same answers."""

import numpy as np
import pytest

from tests.stores.intervals import DAY_S, START_S, intervals
from wattlens.results import Point
from wattlens.settings import Settings
from wattlens.stores import last_refresh, open_results, span_so_far

START_MS = START_S * 1000


@pytest.fixture(params=["embedded", "influxdb"])
def results(request, tmp_path, database):
    table = {"state_dir": tmp_path}
    if request.param == "influxdb":
        table["influxdb"] = {"url": request.getfixturevalue("influxdb").url, "database": database}
    with open_results(Settings.model_validate(table), create=True) as opened:
        yield opened


def test_an_interval_gives_energy_and_power(results):
    results.add_intervals(intervals(mains_w=400.04, appliance_w=[[0], [99.96]]))

    assert results.read("energy").records() == [
        {
            "time_ms": START_MS,
            "meter": "a",
            "coverage": 1,
            "export_kwh": 0,
            "kettle_kwh": 0,
            "mains_kwh": pytest.approx(0.10001),
            "fridge_kwh": pytest.approx(0.02499),
            "other_kwh": pytest.approx(0.07502),
        }
    ]
    watts = {"meter": "a", "mains_w": 400, "kettle_w": 0, "fridge_w": 100, "other_w": 300}
    assert results.read("power").records() == [{"time_ms": START_MS + 6000 * n, **watts} for n in range(150)]


def test_what_is_unknown_is_absent_not_zero(results):
    mains_w = np.full(150, np.nan)
    mains_w[10:12] = 0, -2000
    results.add_intervals(intervals(mains_w=mains_w, appliance_w=[[np.nan], [0]]))
    results.add_intervals(intervals(["counter"], mains_w=np.nan, appliance_w=np.nan))

    assert results.read("power").records() == [
        {"time_ms": START_MS + 60_000, "meter": "a", "mains_w": 0, "fridge_w": 0, "other_w": 0},
        {"time_ms": START_MS + 66_000, "meter": "a", "mains_w": -2000, "fridge_w": 0, "other_w": -2000},
    ]
    assert results.span("power") == (START_MS + 60_000, START_MS + 66_000)
    assert results.read("energy", fields=["fridge_kwh"]).texts("meter").tolist() == ["a"]
    assert "kettle_kwh" not in results.read("energy").columns


def test_reads_pick_by_time_meter_and_field(results):
    results.add_intervals(intervals(["b", "a"], count=5, step_s=DAY_S))
    results.add_intervals(intervals(["c"], start_s=START_S + 900))
    day_ms = DAY_S * 1000

    rows = results.read("energy", START_MS + 1, START_MS + 4 * day_ms, fields=["mains_kwh"])
    assert set(rows.columns) == {"meter", "mains_kwh"}
    assert ((rows.time_ms - START_MS) // 900_000).tolist() == [1, 96, 96, 192, 192, 288, 288]
    names, codes = rows.codes("meter")
    assert (names, np.bincount(codes).tolist()) == (["a", "b", "c"], [3, 3, 1])
    assert len(results.read("energy")) == 11
    assert len(results.read("power", START_MS + 6000, START_MS + 18_000, meter="b")) == 2
    assert results.span("energy") == (START_MS, START_MS + 4 * day_ms)
    assert results.span("energy", "c") == (START_MS + 900_000,) * 2
    assert results.span("energy", "nobody") is results.span("theft") is None
    assert np.array_equal(results.read("theft").numbers("score"), [])


def test_rows_from_the_future_do_not_hide_the_others(results):
    future_s = 4_000_000_500
    results.add_intervals(intervals(["a", "b"], start_s=future_s))
    results.add_intervals(intervals(["a"], count=2))
    results.write(Point("theft", at_s * 1000, {"meter": "a"}, {"score": 0}) for at_s in (START_S, future_s))

    for meter in (None, "a"):
        assert span_so_far(results, "energy", meter) == (START_MS, START_MS + 900_000)
        assert span_so_far(results, "theft", meter) == (START_MS, START_MS)
    assert span_so_far(results, "energy", "b") == (future_s * 1000,) * 2
    assert results.span("power", end_ms=START_MS + 7000) == (START_MS, START_MS + 6000)


def test_writing_twice_changes_nothing(results):
    for _ in range(2):
        results.add_intervals(intervals())
        results.write([Point("cycle", START_MS, {"meter": "a", "appliance": "kettle"}, {"duration_s": 90})])
    assert [len(results.read(name)) for name in ("energy", "power", "cycle")] == [1, 150, 1]


def test_fields_keep_their_kinds_and_a_number_never_changes_type(results):
    results.write([Point("theft", 1000, {"meter": "a"}, {"score": 0, "flagged": np.False_, "since": ""})])
    results.write([Point("theft", 2000, {"meter": "a"}, {"score": np.float32(0.5), "flagged": True})])
    results.write([Point("theft", 3000, {"meter": "a"}, {"score": np.nan, "since": "2026-03-03"})])
    results.write([Point("theft", 4000, {"meter": "a"}, {"score": np.inf})])

    rows = results.read("theft")
    np.testing.assert_equal(rows.numbers("score"), [0, 0.5, np.nan])
    np.testing.assert_equal(rows.numbers("flagged"), [0, 1, np.nan])
    assert rows.texts("since").tolist() == ["", "", "2026-03-03"]


@pytest.mark.parametrize("text", ["Küche links", "a,b=c d", "x' OR 'a'='a", 'say "hi"', "#1"])
def test_text_stays_text(results, text):
    fields = {"reason": f"{text}\\"}
    results.write([Point("feedback", 1000, {"meter": m, "item": text}, fields) for m in (text, "other")])
    assert results.read("feedback", meter=text).records() == [
        {"time_ms": 1000, "meter": text, "item": text, **fields}
    ]


def test_a_half_written_refresh_is_skipped(results):
    def segment(time_ms, name):
        return Point("segment", time_ms, {"meter": "a"}, {"name": name})

    results.write([segment(1000, "first")])
    assert not last_refresh(results, "segment")
    results.write(
        [segment(2000, "second"), Point("refresh", 2000, {}, {"meters": 1}), segment(3000, "third")]
    )
    assert last_refresh(results, "segment", "a").texts("name").tolist() == ["second"]
