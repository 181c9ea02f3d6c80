"""The `[insights]` table: segments, offers and recommendations."""

from typing import Annotated, Literal

from pydantic import Field

from wattlens.settings._section import Section, SettingsPath

Ranker = Literal["auto", "logit", "ease", "ar-item-cf", "item-cf", "popularity"]


class InsightsSettings(Section):
    days: int = Field(28, ge=3, le=366)  # of energy, back from the newest reading
    segments: int | None = Field(None, ge=2, le=50)  # chosen from the data when absent
    factors: int = Field(30, ge=2, le=100)
    geography: float | None = Field(None, ge=0, le=1000)  # the pull between neighbours; chosen when absent
    level_weights: tuple[Annotated[float, Field(gt=0)], ...] = ()  # widest level first
    locations_file: SettingsPath | None = None
    catalogue_file: SettingsPath | None = None
    feedback_file: SettingsPath | None = None
    feedback_topic: str = Field("wattlens/feedback/{meter}", pattern=r"^([^+#{}]+/)?\{meter\}(/[^+#{}]+)?$")
    top: int = Field(5, ge=1)
    ranker: Ranker = "auto"
    scheduler: str | None = None  # the address of a Dask scheduler
    seed: int = Field(0, ge=0, lt=2**32)
