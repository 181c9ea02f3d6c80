"""`wattlens run`."""

import logging
import os
import signal
from pathlib import Path
from typing import Annotated

import typer


def run(config: Annotated[Path, typer.Option(help="The settings file.")]) -> None:
    """Run the agent: meter readings in over MQTT, appliance power and energy out."""
    # A signal that comes while the agent starts is kept until it can be acted on.
    signals = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals - {signal.SIGINT})
    os.umask(0o077)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The system's journal adds the time itself.
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(level=logging.INFO, format=stamp + "%(levelname)s %(message)s")

    from edge_agent.models import Models
    from edge_agent.outbox import Outbox
    from edge_agent.service import Agent, Requests
    from wattlens.settings import load_settings
    from wattlens.stores import LocalStore, lock_state

    settings = load_settings(config)
    models, requests = Models(settings), Requests()
    for number in signals:
        name = "reload" if number == signal.SIGHUP else "stop"
        signal.signal(number, lambda *_, name=name: setattr(requests, name, True))
    with (
        lock_state(settings.state_dir),
        LocalStore.from_settings(settings) as store,
        Outbox(settings) as outbox,
    ):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
        Agent(settings, models, store, outbox).run(requests)
