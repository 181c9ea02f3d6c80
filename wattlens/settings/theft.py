"""The `[theft]` and `[[feeders]]` tables."""

from typing import Self

from pydantic import Field, model_validator

from wattlens.settings._section import Section


class TheftSettings(Section):
    """Daily theft scoring."""

    enabled: bool = True
    false_alarm_rate: float = Field(default=0.01, ge=0.001, le=0.2)
    """The share of honest meters that are flagged on any one day."""
    history_days: int = Field(default=400, ge=70, le=1100)
    """Days kept for each meter. A flagged meter also keeps the days from before its change."""


class FeederSettings(Section):
    """A feeder's own meter, and the meters that it supplies."""

    meter: str = Field(min_length=1)
    supplies: tuple[str, ...] = Field(min_length=1)
    technical_loss_share: float = Field(default=0.03, ge=0, lt=0.5)
    """The share of the supplied energy that cables and transformers are expected to lose."""

    @model_validator(mode="after")
    def _count_each_meter_once(self) -> Self:
        if self.meter in self.supplies:
            raise ValueError(f"feeder {self.meter!r} cannot supply itself")
        if len(set(self.supplies)) < len(self.supplies):
            raise ValueError(f"feeder {self.meter!r} lists a meter twice in `supplies`")
        return self
