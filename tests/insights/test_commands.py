import pandas as pd
import pytest

from benchmarks.recommend_study import hit_rates
from benchmarks.segment_study import iowa_scores
from fleet_insights.recommend_files import recommend_file
from fleet_insights.segment_files import Extras, segment_file
from tests.cli import wattlens
from tests.insights.fleets import names, peaked_w, write_long
from wattlens.errors import WattlensError
from wattlens.settings.insights import InsightsSettings
from wattlens.tables.options import NO_OPTIONS

PNG = b"\x89PNG"


def segment(source, out, **settings):
    return list(segment_file(source, out, NO_OPTIONS, InsightsSettings(**settings), Extras(plots=False)))


def recommend(tmp_path, text, **settings):
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    settings = InsightsSettings(**settings)
    list(recommend_file(tmp_path / "in.csv", tmp_path / "out.csv", NO_OPTIONS, settings, False, True))
    return pd.read_csv(tmp_path / "out.csv", dtype={"meter": str})


def test_segment_writes_tables_and_plots(tmp_path):
    source, out = write_long(tmp_path / "loads.csv", peaked_w(30)), tmp_path / "out"
    places, adopters = tmp_path / "places.csv", tmp_path / "adopters.csv"
    pd.DataFrame({"meter": names(30), "town": ["=A1", "$\\B$", "C"] * 10}).to_csv(places, index=False)
    pd.DataFrame({"meter": names(30)[1:15:3], "item": "solar"}).to_csv(adopters, index=False)
    done = wattlens(
        "segment", source, "--locations", places, "--adopters", adopters, "--out", out, "--compare"
    )

    assert "evening peak" in done.stdout
    found = pd.read_csv(out / "segments.csv")
    assert found.columns.tolist() == ["meter", "segment"]
    assert found["segment"].tolist() == found["segment"][:3].tolist() * 10
    assert set(pd.read_csv(out / "portraits.csv")["area"]) == {"'=A1", "$\\B$", "C"}
    best = pd.read_csv(out / "offer_members.csv").query("programme == 'solar' and rank == 1")
    assert set(best["meter"]) == set(names(30)[16::3])
    methods = pd.read_csv(out / "comparison.csv")["method"].value_counts().to_dict()
    assert methods == {"raw vectors": 4, "NMF": 12, "GMF": 12}
    assert [(out / name).read_bytes()[:4] for name in ("segments.png", "offers.png")] == [PNG, PNG]


def test_a_small_fleet_is_compared_as_far_as_it_can_be(tmp_path):
    def compare(homes):
        source, settings = write_long(tmp_path / "loads.csv", peaked_w(homes)), InsightsSettings(segments=2)
        list(segment_file(source, tmp_path, NO_OPTIONS, settings, Extras(plots=False, comparison=True)))
        return set(pd.read_csv(tmp_path / "comparison.csv")["clusters"])

    assert compare(6) == {5, 6}
    with pytest.raises(WattlensError, match="--compare needs 5 meters"):
        compare(4)


def test_the_order_of_rows_and_the_spelling_of_places_change_nothing(tmp_path):
    source, places = write_long(tmp_path / "loads.csv", peaked_w(40, kinds=1)), tmp_path / "places.csv"
    towns = pd.DataFrame({"meter": names(40), "town": ["Ash", "Elm Green"] * 20})
    towns.to_csv(places, index=False)
    segment(source, tmp_path / "clean", locations_file=places, segments=5)
    pd.read_csv(source)[::-1].to_csv(source, index=False)
    towns.loc[:3, "town"] = ["ASH", "elm-green", "ash", "ELM GREEN"]
    towns.insert(1, "county", "")
    towns.to_csv(places, index=False)
    segment(source, tmp_path / "saved", locations_file=places, segments=5)
    for name in ("segments.csv", "portraits.csv"):
        assert (tmp_path / "saved" / name).read_text() == (tmp_path / "clean" / name).read_text()


def test_segments_already_in_the_folder_keep_their_ids(tmp_path):
    pd.DataFrame({"meter": names(3), "segment": [8, 4, 6]}).to_csv(tmp_path / "segments.csv", index=False)
    segment(write_long(tmp_path / "loads.csv", peaked_w(30)), tmp_path)
    assert pd.read_csv(tmp_path / "segments.csv")["segment"].tolist() == [8, 4, 6] * 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("meter,town\nother,A\n", "names none of the meters"),
        ("meter,town\nm000,A\nm000,B\n", "line 3: meter m000 has two different addresses"),
        ("meter\nm000\n", "columns of address"),
    ],
)
def test_bad_locations_are_explained_and_nothing_is_written(tmp_path, text, message):
    (tmp_path / "places.csv").write_text(text)
    source = write_long(tmp_path / "loads.csv", peaked_w(12))
    with pytest.raises(WattlensError, match=message):
        segment(source, tmp_path / "out", locations_file=tmp_path / "places.csv")
    assert not (tmp_path / "out").exists()


def test_recommend_ranks_the_files_own_items(tmp_path):
    rows = [f"{home},{item}" for home in range(20) for item in ("tea,,", "milk,,") if home % 2]
    rows += [f"{home},coffee,," for home in range(0, 40, 2)]
    rows += ["007,tea,,", "008,tea,,", "008,milk,dismissed,"]
    (tmp_path / "in.csv").write_text("\n".join(["meter,item,action,rating", *rows]))
    wattlens("recommend", tmp_path / "in.csv", "--top", 1, "--out", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv", dtype={"meter": str}).set_index("meter")
    assert found.columns.tolist() == ["item", "rank", "score", "reason"]
    assert found.loc[["007", "008"], "item"].tolist() == ["milk", "coffee"]
    assert (tmp_path / "out.csv.png").read_bytes()[:4] == PNG


def test_the_printed_catalogue_can_be_given_back(tmp_path):
    (tmp_path / "own.toml").write_text(wattlens("catalogue").stdout, encoding="utf-8")
    found = recommend(
        tmp_path, "meter,item\na,Solar\nb,pan_lids\n", catalogue_file=tmp_path / "own.toml", top=50
    )
    assert found.query("item == 'home_battery'")["meter"].tolist() == ["a"]
    assert found.query("item == 'solar'")["meter"].tolist() == ["b"]


def test_a_spreadsheets_file_gives_the_clean_files_result(tmp_path):
    clean = recommend(tmp_path, "meter,item,action,rating\na,x,rated,4.5\na,y,,\nb,x,,\nb,z,viewed,\n")
    saved = "\ufeffMeter;Item;Action;Rating\r\na;x;Rated;4,5\r\n;;;\r\na;y;;\r\nb;x;;\r\nb;z;view;\r\n"
    assert len(clean) == 4
    pd.testing.assert_frame_equal(recommend(tmp_path, saved), clean)


def test_an_item_is_not_recommended_under_another_spelling(tmp_path):
    found = recommend(tmp_path, "meter,item\na,Heat Pump\nb,heat_pump\nc,heat_pump\nd,solar\n")
    assert found["item"].tolist() == ["solar", "solar", "solar", "heat_pump"]


def test_a_home_that_has_everything_gets_nothing(tmp_path):
    assert recommend(tmp_path, "meter,item\na,x\n").empty


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,x,bought,", "line 2: the action 'bought' is none of"),
        ("a,x,,\na,y,rated,9", "line 3: the rating must be"),
        ("a,x,rated,", "line 2: the rating must be"),
        ("a,,saved,", "line 2: the item is blank"),
        ("", "has no rows"),
        ("\n".join(f"a,{item},," for item in range(5001)), "the limit is 5,000"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_feedback_is_explained(tmp_path, rows, message):
    with pytest.raises(WattlensError, match=message):
        recommend(tmp_path, f"meter,item,action,rating\n{rows}\n")


@pytest.mark.parametrize("first_day", [0, 180])
def test_iowa_segments_follow_the_sections_and_stay_tight(shared, first_day):
    scores = iowa_scores(first_day, seed=0)
    assert scores.agreement >= 0.4
    assert scores.spread_ratio <= 1.1


def test_hidden_smart_grid_smart_city_items_are_found(shared):
    assert sum(hit_rates("auto", seed)[1] for seed in range(2)) / 2 >= 0.82
