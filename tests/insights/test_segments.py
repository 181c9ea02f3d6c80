import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score as agreement

from fleet_insights.habits import find_habits
from fleet_insights.segments.identity import keep_ids
from fleet_insights.segments.segmenter import TooLittleDataError
from tests.insights.fleets import as_loads, names, peaked_w, segments_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kinds", [2, 3, 4])
def test_the_number_of_segments_is_found(kinds):
    found = segments_of(peaked_w(60, kinds))
    assert agreement(np.arange(60) % kinds, found.ids) == pytest.approx(1)


def test_names_and_portraits_describe_the_load():
    power_w = peaked_w(30)
    power_w[0::3] += 300
    found = segments_of(power_w)
    assert found.names[0] == "evening peak, high base load"
    assert found.names[1].startswith("night peak")
    assert found.names[2].startswith("daytime peak")
    fields = found.portraits[found.ids[0]].fields()
    assert (fields["meters"], fields["peak_hour"]) == (10, 19)
    assert fields["h19_w"] == pytest.approx(power_w[0::3, 19::24].mean(), rel=1e-4)
    assert fields["daily_kwh"] == pytest.approx(np.median(power_w[0::3].sum(axis=1)) / 7000, rel=1e-3)


def test_like_segments_still_get_different_names():
    found = segments_of(peaked_w(40, kinds=1), segments=6)
    assert len({portrait.name for portrait in found.portraits.values()}) == 6


def test_twins_are_named_for_what_sets_them_apart():
    power_w = peaked_w(20, kinds=1, noise=0.05)
    power_w[1::2] = np.roll(power_w[0::2], 1, axis=1)
    assert segments_of(power_w, segments=2).names[:2] == [
        "evening peak, typical use, highest at 19:00",
        "evening peak, typical use, highest at 20:00",
    ]


def test_one_wild_reading_does_not_become_its_segments_curve():
    power_w = peaked_w(30)
    power_w[0, 19] = 1e8
    found = segments_of(power_w, segments=3)
    assert found.ids[0] == found.ids[3]
    assert found.portraits[found.ids[0]].curve_w[19] == pytest.approx(power_w[3::3, 19::24].mean(), rel=1e-4)


@pytest.mark.parametrize(("homes", "segments"), [(2, 2), (4, 2), (6, None)])
def test_a_handful_of_meters_is_enough(homes, segments):
    assert agreement(np.arange(homes) % 2, segments_of(peaked_w(homes, 2), segments=segments).ids) == 1


@pytest.mark.parametrize(("homes", "scale"), [(80, 1), (80, 1e4), (2000, 1e-3)])
def test_geography_settles_what_load_leaves_open_at_any_size_and_scale(homes, scale):
    # Four districts of two habits: load alone cannot tell how to make four segments of them.
    district = np.arange(homes) % 4
    addresses = [("town", f"district{at}", f"street{home // 40}") for home, at in enumerate(district)]
    power_w = peaked_w(homes, kinds=2) * scale
    assert agreement(district, segments_of(power_w, segments=4).ids) < 0.6
    found = segments_of(power_w, addresses, segments=4)
    assert agreement(district, found.ids) > 0.9
    assert found.portraits[found.ids[1]].area == "town / district1"


def test_addresses_that_say_nothing_do_not_spoil_the_segments():
    addresses = [(f"district{home // 20}",) for home in range(60)]
    found = segments_of(peaked_w(60, noise=0.8), addresses, segments=3)
    assert agreement(np.arange(60) % 3, found.ids) > 0.95
    forced = segments_of(peaked_w(60, noise=0.8), addresses, segments=3, geography=500)
    assert agreement(np.arange(60) // 20, forced.ids) > 0.95


def test_ids_survive_new_readings_and_new_meters():
    before = dict(zip(names(30), [7, 2, 5] * 10, strict=True))
    assert segments_of(peaked_w(45, seed=1), previous=before).ids.tolist() == [7, 2, 5] * 15


def test_a_new_segment_gets_an_id_not_in_use():
    labels, previous = np.array([0, 0, 1, 1, 1, 2]), np.array([4, 4, 0, 4, 9, 0])
    assert keep_ids(labels, previous, newest_id=11).tolist() == [4, 4, 9, 9, 9, 12]


def test_gaps_zeros_and_export_leave_the_others_alone():
    power_w = peaked_w(36)
    power_w[3, 20:80] = power_w[4, 5::24] = np.nan
    power_w[6] = 0
    power_w[7, 24:] = power_w[8] = np.nan
    power_w[9, 10::24] = -2000
    power_w[10] = -500
    found = segments_of(power_w, segments=3)
    assert {home: found.names[home] for home in np.flatnonzero(found.ids == 0)} == {
        6: "no load",
        7: "too few readings",
        8: "too few readings",
        10: "no load",
    }
    assert agreement((np.arange(36) % 3)[found.ids > 0], found.ids[found.ids > 0]) == pytest.approx(1)


def test_identical_meters_make_one_segment():
    assert set(segments_of(np.full((12, 96), 300.0)).ids) == {1}


def test_daily_readings_give_segments_without_a_daily_curve():
    ramp = np.linspace(100, 900, 28)
    found = segments_of(np.array([ramp, ramp[::-1]] * 6), step_s=86_400)
    assert found.names[:2] == ["rising use", "falling use"]
    assert "h00_w" not in found.portraits[1].fields()


@pytest.mark.parametrize(
    ("homes", "days", "segments", "message"),
    [
        (5, 7, None, "need 6 meters .* have 5 "),
        (20, 2, None, r"have 0 \(of 20"),
        (12, 7, 13, "need 13 meters .* have 12 "),
    ],
)
def test_too_little_data_is_explained(homes, days, segments, message):
    with pytest.raises(TooLittleDataError, match=message):
        segments_of(peaked_w(homes, days=days), segments=segments)


@pytest.mark.parametrize("step_s", [900, 1800, 3600, 7200])
def test_any_step_gives_the_same_hourly_power(step_s):
    power_w = np.repeat([[100.0, 500.0] * 12], 7200 // step_s, axis=1)
    assert as_loads(power_w, step_s).import_w.ravel() == pytest.approx([100, 100, 500, 500] * 12)


def test_hours_follow_the_local_clock_across_its_change():
    saturday_s = 1_774_656_000  # 28 March 2026; British clocks go forward the next night
    power_w = np.arange(71.0)[None]
    loads = as_loads(power_w, zone="Europe/London", start_s=saturday_s)
    assert loads.import_w[0, :, 12] == pytest.approx([12, 35, 59])
    assert np.isnan(loads.import_w[0, 1, 1])
    assert as_loads(power_w, zone="Europe/London", start_s=saturday_s, days=1).import_w[0, 0, 0] == 47


def test_export_is_counted_apart_and_hides_no_base_load():
    day_w = np.r_[[200.0] * 10, [-1000.0] * 4, [200.0] * 10]
    habits = find_habits(as_loads(np.tile(day_w, (1, 4))))
    assert (habits.export_kwh[0], habits.figures["daily_kwh"][0]) == pytest.approx((4, 4))
    assert habits.figures["base_w"][0] == pytest.approx(200)
