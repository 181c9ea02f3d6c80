"""Payloads to documents and numbers, within fixed limits."""

import json
import math
import re
from collections.abc import Iterable
from itertools import accumulate

import msgspec

MAX_PAYLOAD_BYTES = 16_384
MAX_NESTING = 16
ABSENT = object()

Path = tuple[str, ...]

_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_C_NON_FINITE = re.compile(r"(?<=[:,\[])\s*-?(?:nan|inf)\b")
_DEPTH_STEP = {ord("{"): 1, ord("["): 1, ord("}"): -1, ord("]"): -1}
_decode_strict = msgspec.json.Decoder().decode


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
    if payload.startswith(b"{"):
        try:
            return _decode_strict(payload)
        except ValueError:
            pass  # one NaN makes it refuse the whole message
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
    for key in path:
        if type(document) is dict:
            if key == "*":
                return _find_in_any(document.values(), path[path.index(key) + 1 :])
            document = document.get(key, ABSENT)
        elif key.isdecimal() and isinstance(document, list | str):
            items = document.split(",") if isinstance(document, str) else document
            document = items[int(key)] if int(key) < len(items) else ABSENT
        else:
            return ABSENT
    return document


def _find_in_any(documents: Iterable[object], path: Path) -> object:
    for document in documents:
        if (value := find(document, path)) is not ABSENT:
            return value
    return ABSENT


def to_number(value: object) -> float | None:
    """A finite number from a number or its text. An array is phases: their sum, if every one is there."""
    if type(value) is list:
        phases = [number for phase in value if (number := to_number(phase)) is not None]
        value = round(sum(phases), 9) if phases and len(phases) == len(value) else None
    if not (type(value) is float or type(value) is int or (type(value) is str and "_" not in value)):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
