"""A run of whole local days."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Self

USUAL_DAYS = 28


def date_of(time_ms: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(time_ms / 1000, zone).date()


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    zone: tzinfo

    @classmethod
    def covering(cls, span_ms: tuple[int, int], zone: tzinfo) -> Self:
        return cls(date_of(span_ms[0], zone), date_of(span_ms[1], zone), zone)

    @property
    def dates(self) -> list[date]:
        return [self.first + timedelta(days) for days in range((self.last - self.first).days + 1)]

    @property
    def bounds_ms(self) -> tuple[int, int]:
        """The first midnight and the one after the last day."""
        start, end = (
            datetime.combine(day, time(), self.zone) for day in (self.first, self.last + timedelta(1))
        )
        return int(start.timestamp() * 1000), int(end.timestamp() * 1000)

    def newest(self, days: int) -> Self:
        """The last so many days, or all if there are fewer."""
        return replace(self, first=max(self.first, self.last - timedelta(days - 1)))

    def days(self) -> list[Self]:
        return [replace(self, first=day, last=day) for day in self.dates]
