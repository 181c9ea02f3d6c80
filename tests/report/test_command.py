import pytest

from tests.cli import wattlens, write_settings
from tests.report.filling import fill_town
from tests.report.reading import Page
from wattlens.report import household_page, operator_page
from wattlens.settings import load_settings
from wattlens.stores import open_results


def test_the_operators_page_is_private_and_a_households_is_its_own(store, tmp_path):
    fill_town(store)
    config, out = write_settings(tmp_path), tmp_path / "new folder" / "report.html"
    wattlens("report", "--config", config, "--out", out, "--title", "Müller & Söhne", env={"LC_ALL": "C"})
    text = Page(out.read_text(encoding="utf-8")).text
    assert text.startswith("wattlens Müller & Söhne")
    assert "home next door Flagged" in text
    assert out.stat().st_mode & 0o077 == 0

    wattlens("report", "--config", config, "--out", out, "--meter", "home", "--days", 1)
    text = Page(out.read_text(encoding="utf-8")).text
    assert "Your home used 9.2 kWh" in text
    assert "next door" not in text


@pytest.mark.parametrize(
    ("meter", "out", "said"),
    [
        ("hmoe", "report.html", "no results for meter 'hmoe'"),
        (
            "",
            "report.html",
            "no results for meter ''",
        ),  # as from an unset variable: never the operator's page
        ("home", "wattlens.toml", "--out must name an .html file"),
    ],
)
def test_a_mistake_is_named_and_overwrites_nothing(store, tmp_path, meter, out, said):
    fill_town(store)
    config = write_settings(tmp_path)
    (tmp_path / "report.html").write_text("yesterday's")
    before = (tmp_path / out).read_text()
    done = wattlens("report", "--config", config, "--meter", meter, "--out", tmp_path / out, check=False)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    assert (tmp_path / out).read_text() == before


def test_influxdb_gives_the_same_pages_as_the_local_store(store, tmp_path, influxdb, database):
    name = 'o\'brien "2", a=b'
    settings = load_settings(
        write_settings(tmp_path, "tariff.price_per_kwh = 0.25", None, influxdb, database)
    )
    with open_results(settings) as influx:
        fill_town(influx, name)
        fill_town(store, name)
        for make in (operator_page, lambda *both: household_page(*both, name)):
            remote, local = Page(make(influx, settings)), Page(make(store, settings))
            assert remote.text == local.text
            assert all(
                remote.charts[kind] == local.charts[kind] for kind in ("day", "runs", "scores", "curve")
            )
            assert remote.charts["day"]
