"""What a household did about an item of advice, from an MQTT message to a `feedback` point."""

import re
from datetime import datetime
from typing import Annotated, Literal, get_args

import msgspec

from wattlens.errors import WattlensError
from wattlens.results import EARLIEST_MS, MAX_AHEAD_MS, Point

Action = Literal["viewed", "saved", "followed", "rated", "adopted", "dismissed"]
ACTIONS: tuple[Action, ...] = get_args(Action)
_VERBS = ("view", "save", "follow", "rate", "adopt", "dismiss")
_SPELLINGS = dict(zip(ACTIONS + _VERBS, ACTIONS * 2, strict=True))
ITEM_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"
MAX_PAYLOAD_BYTES = 512


class FeedbackError(WattlensError):
    """A feedback message that cannot be used."""


class _Message(msgspec.Struct, forbid_unknown_fields=True):
    item: Annotated[str, msgspec.Meta(pattern=ITEM_PATTERN)]
    action: str = ""
    rating: Annotated[float, msgspec.Meta(ge=1, le=5)] | None = None
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class FeedbackTopic:
    """The topic pattern of `insights.feedback_topic`."""

    def __init__(self, pattern: str) -> None:
        self.subscription = pattern.replace("{meter}", "+")
        self._topic = re.compile("([^/]+)".join(map(re.escape, pattern.split("{meter}"))))

    def meter(self, topic: str) -> str | None:
        """The meter that a topic speaks for, or None if it is not a feedback topic."""
        match = self._topic.fullmatch(topic)
        return match[1] if match else None


def parse_action(text: str) -> Action:
    """Take "saved", "save" or "Saved" alike."""
    if action := _SPELLINGS.get(text.lower()):
        return action
    raise FeedbackError(f"the action {text[:40]!r} is none of {', '.join(ACTIONS)}")


def parse_feedback(meter: str, payload: bytes, retained: bool, received_ms: int) -> Point:
    """Read `{"item": "heat_pump", "action": "saved", "rating": 4, "timestamp": "...Z"}`.

    Without an action, a message with a rating means rated, and one without means adopted.
    """
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise FeedbackError(f"feedback is longer than {MAX_PAYLOAD_BYTES} bytes")
    try:
        message = msgspec.json.decode(payload, type=_Message)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FeedbackError(f"feedback is not usable: {error}") from None
    action = parse_action(message.action or ("adopted" if message.rating is None else "rated"))
    if action == "rated" and message.rating is None:
        raise FeedbackError("feedback says rated, but has no rating")
    if retained and message.timestamp is None:
        raise FeedbackError("retained feedback needs a timestamp, or it would count anew at each connection")
    time_ms = received_ms if message.timestamp is None else round(message.timestamp.timestamp() * 1000)
    if not EARLIEST_MS <= time_ms <= received_ms + MAX_AHEAD_MS:
        raise FeedbackError("feedback is dated before the year 2000 or more than an hour ahead")
    # Points with the same tags and time overwrite each other, so each action has its own last digit.
    time_ms += ACTIONS.index(action) - time_ms % 10
    rating = {} if message.rating is None else {"rating": message.rating}
    return Point("feedback", time_ms, {"meter": meter, "item": message.item}, {"action": action, **rating})
