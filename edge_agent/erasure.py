"""Erasing a meter from the state folder, whether or not an agent is running in it.

A running agent holds the meter in memory too, so it is asked, through a file, to do the erasing itself.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from edge_agent.journal import Journal
from wattlens.errors import WattlensError
from wattlens.stores import LocalStore, StoreError, lock_state

_WAIT_S = 120


def erase_locally(store: LocalStore, meter: str) -> int:
    """Erase the meter's rows and journal entries, and count them."""
    state_dir = store.path.parent
    request = state_dir / f"{secrets.token_hex(8)}.forget"
    answer, draft = request.with_suffix(".forgotten"), request.with_suffix(".draft")
    with ExitStack() as cleanup:
        for path in (draft, request, answer):
            cleanup.callback(path.unlink, missing_ok=True)
        draft.touch(0o600)
        draft.write_text(meter, "utf-8")
        draft.replace(request)
        deadline_s = time.monotonic() + _WAIT_S
        while request.exists():
            if time.monotonic() > deadline_s:
                raise WattlensError(f"the agent in {state_dir} has not answered; stop it, and try again")
            with ExitStack() as locked:
                try:
                    locked.enter_context(lock_state(state_dir))
                except StoreError:
                    time.sleep(0.1)
                    continue
                serve_requests(state_dir, lambda name: Journal(state_dir).erase(name) + store.forget(name))
        return int(answer.read_text())


def serve_requests(state_dir: Path, erase: Callable[[str], int]) -> None:
    """Act on the waiting requests. Only the holder of the folder's lock may."""
    for request in state_dir.glob("*.forget"):
        with suppress(FileNotFoundError):  # it was withdrawn
            count = erase(request.read_text("utf-8"))
            answer = request.with_suffix(".forgotten")
            answer.touch(0o600)
            answer.write_text(str(count))
            request.unlink()
