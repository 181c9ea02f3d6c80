"""Checks each part of a set-up in turn. One that fails does not stop the others."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from edge_agent.checking.finding import Finding, Level
from edge_agent.checking.listening import Listener
from edge_agent.checking.verdicts import judge, suggest_settings
from edge_agent.decoding import Router
from edge_agent.models import Models
from wattlens.errors import WattlensError
from wattlens.settings import Settings, load_settings
from wattlens.stores import LocalStore, has_store


def run_checks(config: Path, seconds: float | None) -> Iterator[Finding]:
    """The findings, each as soon as it is known."""
    try:
        settings = load_settings(config)
    except WattlensError as error:
        yield Finding(Level.FAIL, "settings", str(error))
        return
    try:
        router = Router(settings.meters, settings.timezone)
        yield Finding(Level.OK, "settings", f"{config}, time zone {settings.timezone}")
    except WattlensError as error:
        router = None  # listening still helps: it finds the meters that the settings could name
        yield Finding(Level.FAIL, "settings", str(error))

    checks: dict[str, Callable[[Settings], str]] = {"models": _models, "state": _state, "database": _database}
    for subject, check in checks.items():
        try:
            yield Finding(Level.OK, subject, check(settings))
        except WattlensError as error:
            yield Finding(Level.FAIL, subject, str(error))

    host, port = settings.mqtt.address
    try:
        with Listener(settings, router) as listener:
            yield Finding(
                Level.OK, "broker", f"{host}:{port}{' over TLS' * settings.mqtt.uses_tls}; listening"
            )
            heard = listener.listen(seconds)
    except WattlensError as error:
        yield Finding(Level.FAIL, "broker", str(error))
        return
    if router:
        yield from judge(heard, router, settings)
    else:
        yield Finding(Level.NOTE, "topics", suggest_settings(heard))


def _models(settings: Settings) -> str:
    return f"theft, and {', '.join(Models(settings).nilm.appliances)}"


def _state(settings: Settings) -> str:
    """Makes nothing, since a folder made by another user would lock the agent out."""
    folder = settings.state_dir
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise WattlensError(
            f"this user cannot write in {nearest}; run as the agent's user, or change state_dir"
        )
    if not has_store(folder):
        return f"{folder}, which the agent will set up"
    LocalStore(folder).close()
    return str(folder)


def _database(settings: Settings) -> str:
    if not settings.influxdb:
        return "no [influxdb] table, so results stay in the state folder"
    from wattlens.stores.influx import InfluxStore

    with InfluxStore(settings.influxdb) as store:
        return store.verify()
