"""One message's numbers, in W and kWh, added up with the parts that came before it."""

import reprlib
from dataclasses import dataclass

from edge_agent.decoding.events import UNDATED, Ignored, Rejected
from edge_agent.decoding.layout import (
    ELSEWHERE,
    MAX_ENERGY_KWH,
    UNITS,
    Choice,
    Layout,
    Quantity,
    Sum,
    Term,
    unit_scale,
)
from edge_agent.decoding.payload import ABSENT, find, to_number

_DECIMALS = 9  # enough to keep every digit that a meter sends, and to drop those that arithmetic adds
_PART_LIFE_MS = 600_000
_UNAVAILABLE = {"unavailable", "unknown", "nan", "none"}

Parts = dict[tuple[Quantity, int], tuple[float | None, int]]
"""A meter's last value for each term of a sum, and its arrival."""


@dataclass(slots=True)
class Message:
    """Gives each quantity's total, and keeps the reason if that comes to nothing."""

    layout: Layout
    parts: Parts
    announced_unit: object
    topic: str
    document: object
    retained: bool
    received_ms: int
    guessed_unit: bool = False
    is_partial: bool = False  # it holds only some parts of a sum
    _fault: str = ""
    _unavailable: bool = False
    _waiting: bool = False

    def total(self, quantity: Quantity, choices: tuple[Choice, ...]) -> float | None:
        """The first of the sums that has a term in this message."""
        unit, document = self.announced_unit, self.document
        if (unit or quantity in self.layout.needs_unit) and unit_scale(unit, quantity) is None:
            return None
        for terms, carried in choices:
            values = {}
            for n, term in carried:
                raw = find(document, term.path)
                if raw is not ABSENT and not (term.flow_path and find(document, term.flow_path) is ABSENT):
                    values[n] = self._value(quantity, term, raw)
            if values:
                return values[0] if len(terms) == 1 else self._with_other_parts(quantity, terms, values)
        return None

    def why_no_values(self, meter: str) -> Ignored | Rejected:
        is_bare = isinstance(self.document, str)
        if self._fault and self.retained and is_bare:
            return Ignored(UNDATED, meter)
        if self._fault:
            return Rejected(self._fault, meter, gap=self._unavailable)
        if self._waiting:
            return Ignored("one part of a sum, kept until the others are known", meter)
        if self.layout.only_readings:
            return Rejected("the message has neither power nor a counter in it", meter)
        # A bare number on the device's own topic may be one of its other sensors.
        is_foreign = type(self.document) is not dict and (self.topic or to_number(self.document) is None)
        if is_foreign and not self.layout.needs_unit and not self.announced_unit:
            return Rejected(f"{reprlib.repr(self.document)} is not what this device publishes", meter)
        return Ignored("no power or counter in this message", meter)

    def _value(self, quantity: Quantity, term: Term, raw: object) -> float | None:
        number = to_number(raw)
        if number is None:
            self._unavailable |= quantity == "power" and str(raw).lower() in _UNAVAILABLE
            return self._fail(term, raw, "no usable number")
        if not term.unit_path or (unit := find(self.document, term.unit_path)) is ABSENT:
            unit = term.unit or self.announced_unit
        if not unit:
            self.guessed_unit = True
        elif scale := unit_scale(unit, quantity):
            number = round(number * scale, _DECIMALS) if scale != 1 else number
        else:
            return self._fail(term, raw, f"in a unit that is not one of {', '.join(UNITS[quantity])}")
        if not (
            abs(number) <= self.layout.max_power_w if quantity == "power" else 0 <= number <= MAX_ENERGY_KWH
        ):
            return self._fail(term, raw, "beyond the meter's range")

        is_export = term.export
        if term.flow_path and quantity == "power":
            flow = find(self.document, term.flow_path)
            if flow not in ("consuming", "producing", "sign"):
                return self._fail(term, raw, "without a direction")
            is_export = flow == "producing"
        return 0.0 - abs(number) if is_export else number + 0.0  # never -0.0

    def _fail(self, term: Term, raw: object, why: str) -> float | None:
        name = ".".join(term.path) or "the value"
        self._fault = self._fault or f"{name} is {reprlib.repr(raw)}, which is {why}"
        return None

    def _with_other_parts(
        self, quantity: Quantity, terms: Sum, values: dict[int, float | None]
    ) -> float | None:
        total, is_spoilt = 0.0, False
        for n, value in values.items():
            if value is None or self.layout.keeps_parts or not self.retained:
                self.parts[quantity, n] = (value, self.received_ms)
            total, is_spoilt = total + (value or 0), is_spoilt or value is None
        if is_spoilt:
            return None
        if len(values) == len(terms):
            return round(total, _DECIMALS)

        self.is_partial = True
        if self.layout.last_means_phases and ("power", len(terms) - 1) not in self.parts:
            self._waiting = True
            return values.get(0)
        is_flowing = total != 0 and any(term.export for term in terms)
        in_main_topic = terms[next(iter(values))].topic is None
        for n, term in enumerate(terms):
            if n in values:
                continue
            part, left_out = self._part(quantity, n), in_main_topic and term.topic is None
            if is_flowing and len(terms) == 2 and (part is None or left_out):
                continue  # power that flows one way does not flow the other
            if part is not None:
                total += part
            elif not (term.export and (left_out or is_flowing or term.topic == ELSEWHERE)):
                self._waiting = True
                return None
        return round(total, _DECIMALS)

    def _part(self, quantity: Quantity, n: int) -> float | None:
        value, received_ms = self.parts.get((quantity, n), (None, 0))
        return value if self.layout.keeps_parts or self.received_ms - received_ms <= _PART_LIFE_MS else None
