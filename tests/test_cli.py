"""The command-line front."""

import subprocess
import sys

from tests.cli import wattlens

COMMANDS = (
    "demo run check replay decode disaggregate theft segment recommend refresh train evaluate report forget"
)


def front(setup, *arguments):
    code = f"import sys; {setup}; from wattlens.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_help_lists_every_command_and_loads_nothing_heavy():
    done = front("sys.modules.update(dict.fromkeys(['numpy', 'pydantic', 'pyarrow', 'torch']))", "--help")
    assert done.returncode == 0, done.stderr
    assert set(COMMANDS.split()) <= {line.split()[0] for line in done.stdout.splitlines() if line.strip()}


def test_a_missing_extra_says_what_to_install():
    done = front("sys.modules['torch'] = None", "train", "nilm", "in.csv", "--out", "model")
    assert done.returncode == 1
    assert "needs torch" in done.stderr
    assert "pip install '.[train]'" in done.stderr


def test_a_missing_file_is_one_line(tmp_path):
    done = wattlens("run", "--config", tmp_path / "absent.toml", check=False)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "absent.toml" in done.stderr
