"""Runs a `wattlens` command that stops when its parent does, even if the parent is killed."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from wattlens.cli import main
from wattlens.errors import WattlensError

_PATIENCE_S = 600


class Child:
    """A command on the settings in `config`. Its output goes to a log beside them."""

    def __init__(self, command: str, config: Path, *arguments: str | Path) -> None:
        self._command, self._log = command, config.with_name(f"{command}.log")
        # The user's own overrides would send simulated homes to their real broker or database.
        environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("WATTLENS_")}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, command, "--config", config, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def wait_for(self, what: str, happened: Callable[[], object]) -> None:
        """Poll until something has happened. Raises if the command ends first, or takes too long."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while not happened():
            if self._process.poll() is not None or time.monotonic() > deadline_s:
                raise self._failure(f"did not {what}")
            time.sleep(0.05)

    def stop(self) -> None:
        self._process.terminate()
        self.finish()

    def finish(self) -> None:
        if self._process.wait():
            raise self._failure("failed")

    def _failure(self, how: str) -> WattlensError:
        return WattlensError(f"`wattlens {self._command}` {how}. It said:\n{self._log.read_text()[-2000:]}")


def _stop_with_parent() -> None:
    os.read(0, 1)  # the parent never writes, so this returns when it is gone
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
