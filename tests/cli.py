"""Runs the installed command, as a user does."""

import os
import subprocess
import sys
from pathlib import Path

WATTLENS = str(Path(sys.executable).with_name("wattlens"))


def wattlens(*arguments, check=True, env=None, input=None, timeout_s=300):
    """Run to the end. `env` adds to the environment; with `check`, a failure shows the command's errors."""
    done = subprocess.run(
        [WATTLENS, *map(str, arguments)],
        input=input,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout_s,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def write_settings(folder, text="", mosquitto=None, influxdb=None, database="wattlens"):
    """Write `wattlens.toml`, with its state in `state`. `text` may start with top-level keys."""
    text = f'state_dir = "state"\n{text}\n'
    if mosquitto:
        text += f'[mqtt]\nhost = "127.0.0.1"\nport = {mosquitto.port}\n'
    if influxdb:
        text += f'[influxdb]\nurl = "{influxdb.url}"\ndatabase = "{database}"\n'
    path = Path(folder) / "wattlens.toml"
    path.write_text(text)
    return path
