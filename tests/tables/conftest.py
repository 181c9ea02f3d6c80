import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text as a file, byte for byte."""

    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few lines span several blocks, as a large file's do."""
    monkeypatch.setattr("wattlens.tables.formats._BLOCK_CHARS", 64)
    monkeypatch.setattr("wattlens.tables.formats._BLOCK_ROWS", 0)
