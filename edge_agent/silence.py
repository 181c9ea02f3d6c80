"""What it means when nothing arrives: a meter has gone quiet, or the agent was not there to hear it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from edge_agent.core import Event, Fleet, Offline, Quiet

_OUTAGE_MS = 180_000
_MARK_EVERY_MS = 60_000
_METERS_AT_ONCE = 1000


class Silence:
    """Its clock runs only while the agent is connected and has no backlog."""

    def __init__(self, fleet: Fleet, quiet_after_s: float, state_dir: Path) -> None:
        self._fleet, self._quiet_after_s = fleet, quiet_after_s
        self._listened_s = 0.0
        self._heard_s = {name: 0.0 for name, meter in fleet.meters.items() if not meter.quiet}
        self._mark = state_dir / "listening"  # touched while the agent listens, to date an outage
        self._connected_ms = round(self._mark.stat().st_mtime * 1000) if self._mark.exists() else 0
        self._marked_ms = 0

    def note(self, events: Iterable[Event]) -> None:
        self._heard_s.update({event.meter: self._listened_s for event in events})

    def after_outage(self, now_ms: int) -> list[Event]:
        """Call before each batch of messages. Nothing says that a send-on-change meter stayed online."""
        lost_ms, self._connected_ms = self._connected_ms, now_ms
        if now_ms - lost_ms <= _OUTAGE_MS:
            return []
        return [Offline(name, lost_ms) for name, meter in self._fleet.meters.items() if meter.home.on_change]

    def listened(self, seconds: float, online: Collection[str]) -> list[Event]:
        """Move the clock on, and name the meters that are now quiet."""
        if abs(self._connected_ms - self._marked_ms) >= _MARK_EVERY_MS:
            self._marked_ms = self._connected_ms
            if any(meter.home.on_change for meter in self._fleet.meters.values()):
                with suppress(OSError):
                    self._mark.touch(0o600)
        self._listened_s += seconds
        before_s = self._listened_s - self._quiet_after_s
        if min(self._heard_s.values(), default=self._listened_s) > before_s:
            return []
        names = (name for name, heard_s in self._heard_s.items() if heard_s <= before_s)
        events: list[Event] = []
        for name in list(islice(names, _METERS_AT_ONCE)):
            del self._heard_s[name]
            if (meter := self._fleet.meters.get(name)) and not meter.quiet:
                events.append(Quiet(name, name in online))
                if meter.home.on_change and name in online:
                    self._heard_s[name] = self._listened_s
        return events
