"""What a power cut can leave on disk, and when the broker is told that it may forget a message."""

import os
import threading
import time

import pytest
from paho.mqtt.client import Client

from edge_agent.journal import Frame, Journal
from edge_agent.outbox import Outbox
from edge_agent.service import Agent, Requests
from tests.agent.offline import OfflineAgent, shipped_models, steady
from tests.agent.running import METERS, as_json, publish
from tests.cli import write_settings
from tests.meters.broker import listening
from tests.servers import wait_until
from wattlens.errors import WattlensError
from wattlens.settings import load_settings
from wattlens.stores import LocalStore


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path)
    for minute in range(3):
        journal.add(Frame(minute + 1, 0, steady(minute, minute + 1)))
    journal.end_file()
    return journal


@pytest.mark.parametrize("filler", [b"", bytes(500), b"\xff" * 500])
def test_a_journal_cut_off_at_any_byte_gives_its_whole_frames(journal, filler):
    (path,) = journal.files()
    whole, frames, counts = path.read_bytes(), list(journal.frames()), []
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size] + filler)
        found = list(journal.frames())
        assert found == frames[: len(found)]
        counts.append(len(found))
    assert counts == sorted(counts)
    assert set(counts) == {0, 1, 2, 3}


def test_a_journal_of_another_format_is_refused_and_kept(journal):
    (path,) = journal.files()
    path.write_bytes(path.read_bytes().replace(b"journal 1", b"journal 2"))
    with pytest.raises(WattlensError, match="another release"):
        list(journal.frames())


def test_a_kill_in_the_middle_of_a_round_of_checkpoints_loses_and_repeats_nothing(tmp_path):
    def fleet_minutes(first, end):
        return [each for n in range(300) for each in steady(first, end, n, period_s=120, meter=f"m{n}")]

    first = OfflineAgent(tmp_path).feed(fleet_minutes(0, 20))
    first.ledger.checkpoint_some()
    first.feed(fleet_minutes(20, 40))
    assert first.ledger.wants_checkpoints
    second = OfflineAgent(tmp_path)
    assert second.fleet.meters == first.fleet.meters
    assert (first.finals.written, second.finals.written) == (300, 0)


def test_a_damaged_checkpoint_costs_only_its_own_meters_window(tmp_path):
    first = OfflineAgent(tmp_path).feed([*steady(0, 10), *steady(0, 10, meter="other")])
    first.ledger.checkpoint_all()
    first.store.connection.execute("UPDATE checkpoints SET state = x'00' WHERE meter = 'other'")
    assert OfflineAgent(tmp_path).finish().minutes_known() == set(range(10))


def test_messages_are_acknowledged_in_groups_and_only_once_on_disk(tmp_path, mosquitto, monkeypatch):
    settings = load_settings(write_settings(tmp_path, f"[agent]\nsync_every_s = 1\n{METERS}", mosquitto))
    durable, acknowledged = [0], []

    def fsync(descriptor, real=os.fsync):
        real(descriptor)
        frames = Journal(settings.state_dir).frames()
        durable.append(sum(hasattr(event, "power_w") for frame in frames for event in frame.events))

    def ack(*arguments, real=Client.ack):
        acknowledged.append(durable[-1])
        return real(*arguments)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(Client, "ack", ack)
    requests = Requests()
    with LocalStore.from_settings(settings) as store, Outbox(settings) as outbox:
        thread = threading.Thread(
            target=Agent(settings, shipped_models(), store, outbox).run, args=[requests]
        )
        thread.start()
        try:
            with listening(mosquitto, settings.agent.status_topic) as statuses:
                wait_until(lambda: statuses)
            publish(mosquitto.port, "home", as_json(steady(0, 200)))
            wait_until(lambda: len(acknowledged) == 2000)
            syncs, started_s = len(durable), time.monotonic()
            for payload in as_json(steady(200, 210)):
                publish(mosquitto.port, "home", [payload])
                time.sleep(0.03)
            assert len(durable) - syncs < 3 + time.monotonic() - started_s
        finally:
            requests.stop = True
            thread.join()
    assert all(on_disk >= count for count, on_disk in enumerate(acknowledged, 1))
