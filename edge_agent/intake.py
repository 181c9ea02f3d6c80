"""From MQTT messages to the core's events. What cannot be used is counted and logged, and stops nothing."""

import logging
import reprlib
from collections import Counter
from collections.abc import Iterable

from edge_agent.core import Event, Fleet, Home, Joined, Offline, Sample
from edge_agent.decoding import Availability, Ignored, Reading, Rejected, Router
from edge_agent.diagnosis import Diagnosis
from edge_agent.receiver import Message
from edge_agent.throttle import Throttle
from edge_agent.undated import Undated
from wattlens.feedback import FeedbackError, FeedbackTopic, parse_feedback
from wattlens.results import Point
from wattlens.settings import Settings
from wattlens.settings.meters import is_meter_id

_log = logging.getLogger(__name__)

_FEEDBACK_A_MINUTE = 100  # from one meter
_short = reprlib.Repr()
_short.maxstring = 100


class Intake:
    def __init__(self, settings: Settings, fleet: Fleet) -> None:
        self._fleet, self._max_meters = fleet, settings.agent.max_meters
        self.router = Router(settings.meters, settings.timezone, self._recall)
        self._diagnosis = Diagnosis(self.router)
        self._feedback_topic = FeedbackTopic(settings.insights.feedback_topic)
        self.subscriptions = [*self.router.subscriptions, self._feedback_topic.subscription]
        self._throttle = Throttle()
        self._admitted: set[str] = set()  # meters heard in this run
        self._joining = 0
        self._undated = Undated()
        self._feedback_minute, self._feedback_counts = 0, Counter[str]()
        self.feedback: list[Point] = []  # to be stored before its messages are acknowledged
        self.messages = self.readings = self.rejected = 0

    def read(self, messages: list[Message], now_ms: int, have_waited: bool) -> list[Event]:
        """The events in these messages. The fleet must have them before the next call."""
        events: list[Event] = [] if have_waited else [*self._undated.release()]
        decode, observe, admitted = self.router.decode, self._diagnosis.observe, self._admitted
        self._joining = 0
        self.messages += len(messages)
        for message in messages:
            try:
                found = decode(message.topic, message.payload, message.retain, now_ms)
                if not isinstance(found, Reading):
                    if self._read_feedback(message, now_ms):
                        continue
                    events += self._read_other(found, message.topic, now_ms)
                elif message.dup and not found.stamped:
                    self._fleet.late += 1  # an earlier connection had it, at a time that is now unknown
                elif found.meter in admitted or self._admit(found.meter, events):
                    self.readings += 1
                    sample = Sample(
                        found.meter, found.time_ms, found.power_w, found.energy_kwh, found.counter_reset
                    )
                    if have_waited and not found.stamped:
                        self._fleet.late += self._undated.hold(sample)
                        continue
                    events.append(sample)
                else:
                    continue
                for trouble in observe(found, now_ms):
                    _log.warning("%s", trouble)
            except Exception as error:  # the broker would send it again after each restart
                self._reject("unreadable", "a message", repr(error))
        return events

    def forget(self, meter: str) -> None:
        self.router.forget(meter)
        self._admitted.discard(meter)
        self._undated.drop(meter)
        self.feedback = [point for point in self.feedback if point.tags["meter"] != meter]

    def _admit(self, name: str, events: list[Event]) -> bool:
        meter = self._fleet.meters.get(name)
        if meter is None and len(self._fleet.meters) + self._joining >= self._max_meters:
            self._fleet.over_limit += 1
            self._throttle.warn("meters", "refused meter %s: agent.max_meters is %d", name, self._max_meters)
            self.router.forget(name)
            return False
        found = self.router.settings_for(name)
        home = Home(bool(found.send_on_change), found.timezone, found.appliances)
        if meter is None or meter.home != home:
            events.append(Joined(name, home))
        self._joining += meter is None
        self._admitted.add(name)
        return True

    def _read_other(self, found: Availability | Ignored | Rejected, topic: str, now_ms: int) -> list[Event]:
        gone: Iterable[str] = ()
        if isinstance(found, Rejected):
            self._reject("rejected", f"a message on {_short.repr(topic)}", found.reason)
            gone = [found.meter] if found.gap and found.meter else []
        elif isinstance(found, Availability) and not found.online:
            gone = found.meters
        for name in gone:
            self._undated.drop(name)
        known = (name for name in gone if name in self._admitted or name in self._fleet.meters)
        return [Offline(name, now_ms) for name in known if self.router.settings_for(name).send_on_change]

    def _read_feedback(self, message: Message, now_ms: int) -> bool:
        """Take a message if it is feedback."""
        if (meter := self._feedback_topic.meter(message.topic)) is None:
            return False
        if now_ms // 60_000 != self._feedback_minute:
            self._feedback_minute, self._feedback_counts = now_ms // 60_000, Counter()
        counts = self._feedback_counts
        try:
            if not is_meter_id(meter):
                raise FeedbackError("that is not a meter's id")
            if counts[meter] >= _FEEDBACK_A_MINUTE or (
                meter not in counts and len(counts) >= self._max_meters
            ):
                raise FeedbackError(
                    f"over the limit of {_FEEDBACK_A_MINUTE} a minute, or of agent.max_meters"
                )
            self.feedback.append(parse_feedback(meter, message.payload, message.retain, now_ms))
            counts[meter] += 1
        except FeedbackError as error:
            self._reject("feedback", f"feedback on {_short.repr(message.topic)}", str(error))
        return True

    def _reject(self, kind: str, what: str, reason: str) -> None:
        self.rejected += 1
        self._throttle.warn(kind, "rejected %s: %s", what, reason)

    def _recall(self, name: str) -> tuple[int, float | None] | None:
        if (meter := self._fleet.meters.get(name)) is None:
            return None
        knots = meter.series.with_samples(meter.ahead).knots
        return meter.last_ms, knots[-1].kwh if knots else None
