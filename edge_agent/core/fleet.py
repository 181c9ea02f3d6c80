"""All of one agent's meters, driven by events."""

from collections.abc import Iterable

from edge_agent.core.events import Event, Home, Joined, ModelChanged, Offline, Quiet, Sample
from edge_agent.core.meter import Context, Meter
from edge_agent.core.series import Window
from wattlens.grid import INTERVAL_SLOTS


class Fleet(Context):
    """The same events always leave the same meters, and add the same `windows`."""

    def __init__(self, past_slots: int, max_readings_per_s: int) -> None:
        super().__init__(_whole_intervals(past_slots), 1000 / max_readings_per_s)
        self.meters: dict[str, Meter] = {}

    def apply(self, events: Iterable[Event], now_ms: int) -> list[Event]:
        """Act on events that arrived at `now_ms`. Only those returned had an effect, and need a journal."""
        meters, taken = self.meters, list[Event]()
        for event in events:
            if type(event) is Sample:
                meter = meters.get(event.meter) or self._join(event.meter, Home())
                if not meter.add(event, now_ms, self):
                    continue
            else:
                self._apply_other(event, now_ms)
            taken.append(event)
        return taken

    def take_windows(self) -> list[Window]:
        windows, self.windows = self.windows, []
        return windows

    def _apply_other(self, event: Event, now_ms: int) -> None:
        match event, self.meters.get(event.meter):
            case ModelChanged(past_slots=past_slots), _:
                self.past_intervals = _whole_intervals(past_slots)
            case Joined(name, home), _:
                self._join(name, home)
            case Offline(at_ms=at_ms), Meter() as meter:
                meter.go_offline(at_ms)
            case Quiet(online=online), Meter() as meter:
                meter.go_quiet(online, now_ms, self)

    def _join(self, name: str, home: Home) -> Meter:
        meter = self.meters.setdefault(name, Meter(name, home))
        meter.home = home
        return meter


def _whole_intervals(slots: int) -> int:
    return -(-slots // INTERVAL_SLOTS)
