"""The manual's settings are the product's."""

import re
from pathlib import Path

from wattlens.settings import Settings, load_settings
from wattlens.settings._faults import keys_of

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = {"meters": "meters.md", "home_assistant": "home-assistant.md"}


def test_every_key_is_documented():
    for key in keys_of(Settings):
        table, _, name = key.partition(".")
        page = (DOCS / PAGES.get(table, "settings.md")).read_text()
        assert re.search(rf"[`\[ ]{name.rpartition('.')[2] or table}[`\] ]", page), key


def test_every_documented_key_exists():
    names = {key.rpartition(".")[2] for key in keys_of(Settings)}
    cells = re.findall(r"(?m)^\| (`.*?) \|", (DOCS / "settings.md").read_text())
    assert len(cells) > 40
    assert set(re.findall(r"\w+", " ".join(cells))) <= names


def test_the_examples_load(tmp_path):
    examples = re.findall(r"(?s)```toml\n(.*?)```", (DOCS / "settings.md").read_text())
    (tmp_path / "all.toml").write_text("".join(examples))
    settings = load_settings(tmp_path / "all.toml")
    assert (len(settings.meters), len(settings.tariff.periods), len(settings.feeders)) == (1, 1, 1)
