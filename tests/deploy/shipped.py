"""Copies and starts what deploy/ ships."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.servers import Mosquitto

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"


def run(*command, check=True, **keys):
    """Skips the test where the program is not installed."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **keys)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def broker_with(settings_text, folder):
    """A broker with these settings, but on a loopback port, as this user, and saving in the folder."""
    own = re.sub(r"(?m)^(listener|persistence|persistence_location|allow_anonymous) .*", "", settings_text)
    assert "\npersistence true\n" in settings_text
    return Mosquitto(folder, own, anonymous="\nallow_anonymous false\n" not in settings_text)
