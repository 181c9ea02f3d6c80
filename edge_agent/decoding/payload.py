"""Payloads to documents and numbers, within fixed limits."""

import json
import math
import re
from itertools import accumulate

MAX_PAYLOAD_BYTES = 16_384
MAX_NESTING = 16
ABSENT = object()

Path = tuple[str | int, ...]

_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_C_NON_FINITE = re.compile(r"(?<=[:,\[])\s*-?(?:nan|inf)\b")
_DEPTH_STEP = {ord("{"): 1, ord("["): 1, ord("}"): -1, ord("]"): -1}


class PayloadError(ValueError):
    """The payload cannot be read at all."""


def parse(payload: bytes) -> object:
    """A JSON object, array or string as such; anything else as its bare text."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise PayloadError(f"the payload is over {MAX_PAYLOAD_BYTES} bytes")
    if payload.count(b"{") + payload.count(b"[") > MAX_NESTING:
        steps = (_DEPTH_STEP.get(byte, 0) for byte in _STRING.sub(b"", payload))
        if max(accumulate(steps), default=0) > MAX_NESTING:
            raise PayloadError(f"the payload nests more than {MAX_NESTING} deep")
    text = payload.decode("utf-8-sig", errors="replace").strip()
    if not text.startswith(("{", "[", '"')):
        return text
    if "nan" in text or "inf" in text:  # as printed by C firmware; it spoils only its own field
        text = _C_NON_FINITE.sub("null", text)
    try:
        return json.loads(text)
    except ValueError:
        raise PayloadError("the payload is not valid JSON") from None


def find(document: object, path: Path) -> object:
    """The value at `path`, or ABSENT. `*` is any key; an index picks from an array or a comma list."""
    for depth, key in enumerate(path):
        if isinstance(document, dict):
            if key == "*":
                found = (find(child, path[depth + 1 :]) for child in document.values())
                return next((value for value in found if value is not ABSENT), ABSENT)
            document = document.get(str(key), ABSENT)
        elif isinstance(document, list | str) and str(key).isdecimal():
            items = document.split(",") if isinstance(document, str) else document
            document = items[int(key)] if int(key) < len(items) else ABSENT
        else:
            return ABSENT
    return document


def to_number(value: object) -> float | None:
    """A finite number from a number or its text. An array is phases: their sum, if every one is there."""
    if isinstance(value, list):
        phases = [number for phase in value if (number := to_number(phase)) is not None]
        value = round(sum(phases), 9) if phases and len(phases) == len(value) else None
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
