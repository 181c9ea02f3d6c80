"""Runs a `wattlens` command that stops when its parent does, even if the parent is killed."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Self

from wattlens.cli import main
from wattlens.errors import WattlensError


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

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.terminate()
        self.finish()

    def finish(self) -> None:
        if self._process.wait():
            raise self.failure("failed")

    def failure(self, how: str) -> WattlensError:
        return WattlensError(f"`wattlens {self._command}` {how}. It said:\n{self._log.read_text()[-2000:]}")


def _stop_with_parent() -> None:
    os.read(0, 1)  # the parent never writes, so this returns when it is gone
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
