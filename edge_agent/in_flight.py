"""When to acknowledge: seldom, since each time costs a write to disk, but never so as to hold the broker up.

A broker stops sending when too many messages are unacknowledged, and does not say how many that is. It shows:
a stream of messages falls silent, with as many in flight as there have ever been.
"""

from collections import deque
from collections.abc import Sequence

from edge_agent.receiver import Message

_SMALLEST_LIMIT = 10  # a lower one cannot be told from one device's burst, and needs `mqtt.max_in_flight`


class InFlight:
    """The unacknowledged messages of one connection."""

    def __init__(self, limit: int, longest_s: float, now_s: float) -> None:
        self._limit, self._longest_s = limit, longest_s
        self._ids: list[int] = []
        self._first_s = 0.0
        self._arrivals_s: deque[float] = deque(maxlen=_SMALLEST_LIMIT)
        self._most = _SMALLEST_LIMIT
        self._stalled_s = -60.0
        self.caught_up_s = now_s  # when the broker last had room to send, and nothing to send

    def add(self, messages: Sequence[Message], is_dry: bool, now_s: float) -> None:
        """Note what one read brought, and whether it emptied the socket."""
        if not self._ids:
            self._first_s = now_s
        self._ids += [message.id for message in messages if message.id]
        self._arrivals_s.extend(message.arrived_s for message in messages[-_SMALLEST_LIMIT:])
        may_be_held = len(self._ids) == self._most if self._ids else now_s < self._stalled_s + 0.25
        if is_dry and not may_be_held:
            self.caught_up_s = now_s
        self._most = max(self._most, len(self._ids))

    def wait_s(self, now_s: float) -> float:
        """How much longer a silence may last before an acknowledgement is due."""
        if not self._ids:
            return self._longest_s
        due_s = self._first_s + self._longest_s
        if len(self._ids) == self._most:
            due_s = min(due_s, self._arrivals_s[-1] + 2 * (self._arrivals_s[-1] - self._arrivals_s[0]))
        return max(0.0, due_s - now_s)

    def is_due(self, enough: int, now_s: float) -> bool:
        return len(self._ids) >= min(enough, max(1, self._limit // 2)) or self.wait_s(now_s) == 0

    def can_idle(self, now_s: float) -> bool:
        """Whether messages may be left to gather for a moment, which makes each one cheaper."""
        return self.caught_up_s >= now_s - 0.02 and now_s > self._stalled_s + 2

    def take(self, now_s: float) -> list[int]:
        """The ids to acknowledge."""
        if len(self._ids) == self._most and self.wait_s(now_s) == 0:
            self._stalled_s = now_s
        ids, self._ids = self._ids, []
        return ids
