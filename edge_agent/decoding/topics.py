"""Topic patterns: where a device's own topic ends, and what lies around it."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from paho.mqtt.matcher import MQTTMatcher

from wattlens.settings.meters import METER

T = TypeVar("T")


def below(base: str, topic: str) -> str:
    """The topic below `base`. Each leading `../` goes up a level first."""
    while topic.startswith("../"):
        base, topic = base.rpartition("/")[0], topic.removeprefix("../")
    return f"{base}/{topic}" if base and topic else base or topic


def split_base(topic: str, endings: Iterable[str]) -> str | None:
    """`topic` without the longest of `endings` that it ends in, or None."""
    levels = topic.split("/")
    for ending in sorted((ending.split("/") for ending in endings if ending), key=len, reverse=True):
        if len(levels) > len(ending) and fits(ending, levels[-len(ending) :]):
            return "/".join(levels[: -len(ending)])
    return None


def fits(pattern: list[str], levels: list[str]) -> bool:
    """Whether `levels` start as the pattern's levels do."""
    return len(levels) >= len(pattern) and all(
        wanted in ("+", METER, level) for wanted, level in zip(pattern, levels, strict=False)
    )


def as_filter(pattern: str) -> str:
    return pattern.replace(METER, "+")


class Patterns(Generic[T]):
    """Values filed under topic patterns, found by topic in a time that does not grow with their number."""

    def __init__(self) -> None:
        self._values: dict[str, list[T]] = {}
        self._filters = MQTTMatcher()  # type: ignore[no-untyped-call]

    def add(self, pattern: str, value: T) -> int:
        """File a value, and count those now under the same pattern."""
        self._filters[as_filter(pattern)] = as_filter(pattern)
        values = self._values.setdefault(as_filter(pattern), [])
        values.append(value)
        return len(values)

    def match(self, topic: str) -> list[T]:
        """The values under every pattern that `topic` matches, those with the fewest wildcards first."""
        filters = set(self._filters.iter_match(topic))  # type: ignore[no-untyped-call]
        return [
            value
            for found in sorted(filters, key=lambda f: (f.count("+"), f))
            for value in self._values[found]
        ]


def without_overlaps(filters: Iterable[str]) -> list[str]:
    """The filters that no other covers, because a broker may deliver a message once for each match."""
    unique, patterns = list(dict.fromkeys(filters)), Patterns[str]()
    for topic in unique:
        patterns.add(topic, topic)
    return [topic for topic in unique if patterns.match(topic) == [topic]]
