import numpy as np
import pytest

from wattlens.errors import WattlensError
from wattlens.tables.fleet import read_fleet
from wattlens.tables.options import TableOptions
from wattlens.tables.power import read_power

START_S = 1773446400  # 2026-03-14T00:00:00Z
HOUR_S = 3600


def history(**entities):
    """Each entity's rows of seconds from the start, and state."""
    return "entity_id,state,last_changed\n" + "".join(
        f"sensor.{entity},{state},{np.datetime64(START_S + int(at_s), 's')}.000Z\n"
        for entity, rows in entities.items()
        for at_s, state in rows
    )


def changes(times_s, states):
    rows = list(zip(times_s, states, strict=True))
    return [row for row, before in zip(rows, [None, *states], strict=False) if row[1] != before]


def known_s(series):
    return sum(np.count_nonzero(~np.isnan(each.mains_w)) for each in series.on_grid()) * 6


@pytest.mark.parametrize("period_s", [1, 6, 8, 60, 300])
def test_a_history_of_changes_gives_the_readings_that_it_was_made_from(saved, period_s):
    states = list(np.random.default_rng(0).integers(100, 105, 300))
    states[50:150], states[200:205], states[-1] = [2000] * 100, ["unavailable"] * 5, 99
    times_s = np.arange(300) * period_s
    clean = "timestamp,mains\n" + "".join(
        f"{START_S + at},{w}\n" for at, w in zip(times_s, states, strict=True)
    )
    expected, found = read_power(saved(clean)), read_power(saved(history(mains=changes(times_s, states))))
    np.testing.assert_equal([found.times_ms, found.power_w], [expected.times_ms, expected.power_w])


def test_hourly_means_of_purged_days_are_left_out_and_other_entities_ignored(saved):
    rows = [(-2 * HOUR_S, 0.41), (-HOUR_S, 0.39), (6, 0.1), (606, 2), (666, 0.15)]
    path = saved(history(mains_kw=rows, door=[(300, "on")]))
    series = read_power(path, TableOptions(sensor="sensor.mains_kw"))
    [stretch] = series.on_grid()
    assert stretch.first_slot == START_S // 6 + 1
    np.testing.assert_equal(stretch.mains_w[:111], [100] * 100 + [2000] * 10 + [150])
    assert "first 2 are hourly means" in series.notes[1]
    with pytest.raises(WattlensError, match=r"there are rows for 'sensor\.mains_kw', 'sensor\.door'"):
        read_power(path, TableOptions(sensor="sensor.grid"))


@pytest.mark.parametrize(
    ("silence_h", "then", "held"),
    [(1, "unavailable", True), (5, 300, True), (5, "unavailable", False), (30, 300, False)],
)
def test_a_silence_is_steady_load_unless_it_looks_like_an_outage(saved, silence_h, then, held):
    rows = [(at, 100 + at) for at in range(6, 120, 6)] + [(silence_h * HOUR_S, then)]
    expected_s = silence_h * HOUR_S if held else 300
    assert known_s(read_power(saved(history(mains=rows)))) == pytest.approx(expected_s, abs=200)


def test_a_record_that_keeps_its_repeats_has_true_gaps(saved):
    rows = [(at, 100) for at in (*range(0, 60, 6), *range(HOUR_S, HOUR_S + 60, 6))]
    assert len(read_power(saved(history(mains=rows))).power_w) == 20


def test_a_fleet_s_power_is_held_between_changes_and_its_hourly_means_are_kept(saved):
    means = [(hour * HOUR_S, 400) for hour in range(-10, 0)]
    rows = [(0, 800), (1800, 1200), (2700, "unavailable"), (3600, 400), (4440, 401)]
    fleet = read_fleet(saved(history(a_power=means + rows, b_power=rows)))
    assert (fleet.meters, fleet.step_s) == (["sensor.a_power", "sensor.b_power"], 900)
    recent = [0.2, 0.2, 0.3, np.nan, 0.1]
    np.testing.assert_allclose(fleet.energy_kwh, [[0.1] * 40 + recent, [np.nan] * 40 + recent], rtol=1e-3)


def test_an_energy_sensor_is_a_running_total(saved):
    times_s = np.r_[0, np.random.default_rng(0).integers(30, 1200, 60).cumsum()]
    path = saved(history(grid_energy=[(at, f"{50_000 + at / HOUR_S:.5f}") for at in times_s]))
    np.testing.assert_allclose(read_fleet(path).energy_kwh[0, :-1], 0.25, rtol=1e-3)
    with pytest.raises(WattlensError, match="energy counter"):
        read_power(path)


@pytest.mark.parametrize(("entities", "message"), [(["a"], "--unit"), (["a_power", "a_energy"], "--sensor")])
def test_a_unit_that_the_entities_do_not_suggest_is_asked_for(saved, entities, message):
    with pytest.raises(WattlensError, match=message):
        read_fleet(saved(history(**{name: [(0, 100), (60, 200)] for name in entities})))
