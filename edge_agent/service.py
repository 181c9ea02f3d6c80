"""The agent: one thread that takes turns at reading messages, storing results and estimating live values."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo

from edge_agent import erasure, memory, systemd
from edge_agent.core import Event, Fleet, Home, ModelChanged
from edge_agent.diary import Diary
from edge_agent.finals import Finals
from edge_agent.health import Health
from edge_agent.home_assistant import HomeAssistant
from edge_agent.intake import Intake
from edge_agent.ledger import Ledger
from edge_agent.live import Live
from edge_agent.models import Models
from edge_agent.outbox import Outbox
from edge_agent.session import Session
from edge_agent.silence import Silence
from edge_agent.theft_watch import TheftWatch
from edge_agent.throttle import Throttle
from wattlens.errors import WattlensError
from wattlens.results import Intervals, Point, Value
from wattlens.settings import Settings
from wattlens.stores import LocalStore, StoreError

_log = logging.getLogger(__name__)

_MESSAGES_AT_ONCE = 4000
_SYNC_MESSAGES = 250  # well within the 1,000 that a stock Mosquitto keeps for a client that is away
_MOST_WINDOWS = 4096  # waiting, beyond one a meter
_BEHIND_S = 1.0
_TICK_S = 0.5
_POLL_S = 0.05
_GATHER_S = 0.2  # in a large fleet, messages taken together cost less CPU
_LARGE_FLEET = 100
_HEALTH_S = 60


@dataclass
class Requests:
    """Set by signal handlers."""

    stop: bool = False
    reload: bool = False


class Agent:
    def __init__(self, settings: Settings, models: Models, store: LocalStore, outbox: Outbox) -> None:
        self._settings, self._models, self._store, self._outbox = settings, models, store, outbox
        self._fleet = Fleet(models.nilm.past_slots, settings.agent.max_readings_per_s)
        self._intake = Intake(settings, self._fleet)
        self._session = Session(settings, store, self._intake.subscriptions)
        self._ledger = Ledger(store, self._fleet)
        self._theft = TheftWatch(store, settings, models.theft, self._zone_of)
        self._home_assistant = HomeAssistant(settings, store)
        self._finals = Finals(store, self._add_results)
        self._live = Live(self._fleet, settings.agent.live_per_s)
        self._throttle = Throttle()
        self._recover()
        self._silence = Silence(self._fleet, settings.agent.quiet_after_s, settings.state_dir)
        self._ticked_s = self._synced_s = time.monotonic()
        self._health = Health(settings.agent.gateway, self._ticked_s)
        self._diary = Diary(store, self._ticked_s)
        self._connections = 0

    def run(self, requests: Requests) -> None:
        """Work until asked to stop, and then leave everything stored."""
        systemd.notify("READY=1")
        _log.info("started in %s, with %d known meters", self._settings.state_dir, len(self._fleet.meters))
        while not requests.stop:
            if requests.reload and self._despite_disk(self._store_all_finals):
                requests.reload = False
                self._reload()
            if self._despite_disk(self._keep_up):
                self._listen()
        systemd.notify("STOPPING=1")
        self._despite_disk(self._finish)
        self._session.close()

    def _despite_disk(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except (StoreError, OSError) as error:
            self._throttle.warn("disk", "%s. Readings wait at the broker until the agent can write.", error)
            time.sleep(_TICK_S)
            return False
        return True

    def _recover(self) -> None:
        told_s = time.monotonic()
        for _ in self._ledger.recover():
            self._finals.add(self._fleet.take_windows(), told_s)
            while len(self._finals) > _MOST_WINDOWS:
                self._finals.store_some(self._models)
            if time.monotonic() > told_s + 5:
                told_s = time.monotonic()
                systemd.notify("EXTEND_TIMEOUT_USEC=60000000")
                _log.info("replaying the journal")
        self._record_model()

    def _keep_up(self) -> None:
        """All that writes to disk. Nothing more is read from the broker until this has succeeded."""
        now_s, journal = time.monotonic(), self._ledger.journal
        journal.write()
        if journal.is_synced:
            self._synced_s = now_s
        enough = max(_SYNC_MESSAGES, len(self._fleet.meters))
        is_overdue = now_s > self._synced_s + self._settings.agent.sync_every_s
        if is_overdue or self._session.must_acknowledge(enough, now_s):
            self._sync()
        if self._finals_are_due(now_s):
            self._finals.store_some(self._models)
        if self._ledger.wants_checkpoints and not self._finals:
            self._ledger.checkpoint_some()
        if now_s >= self._ticked_s + _TICK_S:
            self._tick(now_s)

    def _sync(self) -> None:
        self._ledger.journal.sync()
        self._synced_s = time.monotonic()
        self._store.write(self._intake.feedback)
        self._intake.feedback = []
        self._session.acknowledge()

    def _finals_are_due(self, now_s: float) -> bool:
        meters = len(self._fleet.meters)
        return bool(self._finals) and (
            self._finals.is_under_way
            or self._ledger.wants_checkpoints
            or len(self._finals) > meters + _MOST_WINDOWS // 2
            or self._finals.waited_s(now_s) >= min(0.25 + meters / 500, 8)
        )

    def _store_all_finals(self) -> None:
        while self._finals:
            self._finals.store_some(self._models)
            systemd.notify("WATCHDOG=1")

    def _listen(self) -> None:
        is_busy = self._finals.is_under_way or self._ledger.wants_checkpoints
        is_large = len(self._fleet.meters) > _LARGE_FLEET
        if is_large and not is_busy and self._session.in_flight.can_idle(time.monotonic()):
            time.sleep(_GATHER_S)
        is_swamped = len(self._finals) > len(self._fleet.meters) + _MOST_WINDOWS
        wait_s = 0 if is_busy else _POLL_S if self._live or self._finals else _TICK_S
        messages = self._session.receive(1 if is_swamped else _MESSAGES_AT_ONCE, wait_s)

        now_s, now_ms = time.monotonic(), _now_ms()
        if messages or self._session.is_listening:
            events = self._intake.read(messages, now_ms, self._session.is_resuming)
            self._record(self._silence.after_outage(now_ms) + events, now_ms)
            self._silence.note(events)
            self._live.note(events, now_s, now_ms)
        if self._live and self._lag_s(now_s) < _BEHIND_S:
            self._send_live(self._live.estimate(self._models, now_s, now_ms))

    def _record(self, events: list[Event], now_ms: int) -> None:
        self._ledger.record(events, now_ms)
        self._finals.add(self._fleet.take_windows(), time.monotonic())

    def _lag_s(self, now_s: float) -> float:
        """How long messages have been waiting at the broker."""
        return now_s - self._session.in_flight.caught_up_s if self._session.is_listening else 0.0

    def _send_live(self, points: list[Point]) -> None:
        if not self._settings.influxdb:
            self._diary.add_live(points)
        elif points:
            self._outbox.send_live(points)
        self._session.publish(self._home_assistant.live(points))

    def _add_results(self, intervals: Intervals) -> None:
        self._store.write(self._theft.add(intervals))
        self._home_assistant.add(intervals)

    def _tick(self, now_s: float) -> None:
        elapsed_s, self._ticked_s = now_s - self._ticked_s, now_s
        if not self._outbox.alive:
            raise WattlensError("the outbox has stopped; the error above says why")
        lag_s = self._lag_s(now_s)
        self._health.note_lag(max(lag_s, self._finals.waited_s(now_s)))
        if is_new_connection := self._connections < self._session.connections:
            self._connections = self._session.connections
            self._home_assistant.on_connect()
        if self._session.is_listening:
            keepalives = [(topic, "", 0, False) for topic in self._intake.router.due_keepalives(now_s)]
            self._session.publish([*keepalives, *self._home_assistant.totals()])
            if lag_s < _BEHIND_S:
                listened_s = min(elapsed_s, 2 * _TICK_S)
                self._record(self._silence.listened(listened_s, self._intake.router.online), _now_ms())
        if now_s >= self._health.since_s + _HEALTH_S or is_new_connection:
            memory.give_back()
            self._report_health(now_s)
        if self._diary.is_due(now_s):
            self._diary.store(now_s)
        if self._intake.feedback:
            self._sync()
        erasure.serve_requests(self._settings.state_dir, self._forget)
        systemd.notify("WATCHDOG=1")

    def _report_health(self, now_s: float) -> None:
        intake, fleet = self._intake, self._fleet
        totals = {
            "messages": intake.messages,
            "readings": intake.readings,
            "live": self._live.given,
            "intervals": self._finals.written,
            "rejected": intake.rejected,
            "late": fleet.late,
            "over_limit": fleet.over_limit,
        }
        levels: dict[str, Value] = {
            "meters": len(fleet.meters),
            "backlog": len(self._finals),
            "connected": self._session.is_listening,
            "journal_mb": sum(path.stat().st_size for path in self._ledger.journal.files()) / 1e6,
            "timezone": self._settings.timezone.key,
        }
        point = self._health.point(totals, levels | self._outbox.health(), now_s)
        self._diary.add_health(point)
        self._outbox.send_live([point])
        if point.fields["late"] or point.fields["over_limit"]:
            self._throttle.warn(
                "refused",
                "%d readings were repeated, over 5 minutes late, or of unknown age; %d were over a limit",
                point.fields["late"],
                point.fields["over_limit"],
            )

    def _reload(self) -> None:
        try:
            self._models = Models(self._settings)
        except WattlensError as error:
            _log.error("keeping the old models: %s", error)
            return
        self._theft.model = self._models.theft
        self._record_model()
        _log.info("loaded the models again: nilm %.12s", self._models.nilm.manifest.sha256)

    def _record_model(self) -> None:
        self._record([ModelChanged("", self._models.nilm.past_slots)], _now_ms())

    def _forget(self, meter: str) -> int:
        self._sync()  # or the broker could bring the meter back, with messages that it sends again
        self._fleet.meters.pop(meter, None)
        self._diary.forget(meter)
        self._intake.forget(meter)
        self._finals.forget(meter)
        self._home_assistant.forget(meter)
        rows = self._ledger.journal.erase(meter) + self._store.forget(meter)
        self._outbox.forget(meter)
        return rows

    def _finish(self) -> None:
        self._record(self._intake.read([], _now_ms(), have_waited=False), _now_ms())
        self._sync()
        self._store_all_finals()
        self._ledger.checkpoint_all()
        self._report_health(time.monotonic())
        self._diary.store(time.monotonic())

    def _zone_of(self, name: str) -> tzinfo:
        meter = self._fleet.meters.get(name)
        return self._models.zone(meter.home if meter else Home())


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
