"""Files in the state folder are for their owner alone."""

import os
from pathlib import Path

from wattlens.stores._base import StoreError


def open_private(path: Path) -> int:
    """A descriptor for the file. A new file, and a new or empty folder, is for its owner alone."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.parent.stat().st_uid == os.geteuid() and not any(path.parent.iterdir()):
            path.parent.chmod(0o700)
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        hint = "; run this as the agent's user, or set another" if isinstance(error, PermissionError) else ""
        raise StoreError(f"cannot use state_dir {path.parent}: {error.strerror}{hint}") from None
