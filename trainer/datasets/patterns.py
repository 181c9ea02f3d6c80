"""Values that differ from home to home, chosen by patterns of their names."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatch
from typing import TypeVar

from wattlens.errors import WattlensError

T = TypeVar("T")


def parse_patterns(texts: Iterable[str], convert: Callable[[str], T]) -> dict[str, T]:
    """Read repeats of an option, such as `redd_*=3` and `6`. A bare value is for all other homes."""
    values = {}
    for text in sorted(texts, key=lambda text: "=" not in text):
        pattern, _, value = text.rpartition("=")
        try:
            values[pattern or "*"] = convert(value)
        except ValueError as error:
            raise WattlensError(f"{text!r} is neither a value nor PATTERN=VALUE: {error}") from error
    return values


def value_for(names: Iterable[str], values: Mapping[str, T] | T | None) -> T | None:
    """The one value, or that of the first pattern to match one of a home's names."""
    if not isinstance(values, Mapping):
        return values
    return next((value for key, value in values.items() if any(fnmatch(name, key) for name in names)), None)
