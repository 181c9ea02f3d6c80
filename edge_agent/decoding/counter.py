"""Telling an energy counter's glitches from its resets."""

from itertools import pairwise

from wattlens.local_time import HOUR_MS

_SLACK_KWH = 50.0
_HOME_KW = 100.0
_CONFIRMATIONS = 3


class Counter:
    """One meter's import counter. A fall or a leap is held back until the counter climbs on from there."""

    __slots__ = ("_doubted", "_kwh", "_limit_kw", "_time_ms")

    def __init__(self, kwh: float | None = None, time_ms: int = 0) -> None:
        self._kwh, self._time_ms = kwh, time_ms
        self._limit_kw = _HOME_KW
        self._doubted: tuple[tuple[float, int], ...] = ()

    def screen(self, kwh: float, time_ms: int, stamped: bool) -> tuple[float | None, bool]:
        """The value if it can be trusted, and whether the counter starts anew with it."""
        reset = False
        if kwh == self._kwh == 0:
            return None, False  # a register that the meter lacks, which would bridge a gap with 0 kWh
        if self._kwh is not None:
            # A first value of zero may itself have been the glitch.
            step_kwh = self._limit_kw * (time_ms - self._time_ms) / HOUR_MS if self._kwh else 0
            if stamped and step_kwh < 0 and kwh and step_kwh - _SLACK_KWH <= kwh - self._kwh <= 0:
                return kwh, False  # late, or delivered again
            if not 0 <= kwh - self._kwh <= max(step_kwh, 0) + _SLACK_KWH:
                if not self._confirms(kwh, time_ms):
                    return None, False
                reset = True
        self._kwh, self._time_ms, self._doubted = kwh, time_ms, ()
        return kwh, reset

    def _confirms(self, kwh: float, time_ms: int) -> bool:
        if not self._doubted or kwh < self._doubted[-1][0]:
            self._doubted = ((kwh, time_ms),)
        elif kwh > self._doubted[-1][0]:  # a counter stuck at zero confirms nothing
            self._doubted = (*self._doubted[1 - _CONFIRMATIONS :], (kwh, time_ms))
        if len(self._doubted) < _CONFIRMATIONS:
            return False
        # A feeder's meter climbs faster than any home's. Its slowest step is the one that no glitch made.
        rates_kw = [
            (after_kwh - before_kwh) * HOUR_MS / max(after_ms - before_ms, 1000)
            for (before_kwh, before_ms), (after_kwh, after_ms) in pairwise(self._doubted)
        ]
        limit_kw = max(_HOME_KW, 4 * min(rates_kw))
        if max(rates_kw) > 100 * limit_kw:
            return False
        self._limit_kw = limit_kw
        return True
