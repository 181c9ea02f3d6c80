"""The `[insights]` table: segments, offers and recommendations."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from wattlens.settings._section import Section

Ranker = Literal["auto", "neighbours", "ease", "ar-item-cf", "item-cf", "popularity"]


class InsightsSettings(Section):
    days: int = Field(28, ge=3, le=366)  # of energy, back from the newest reading
    segments: int | None = Field(None, ge=2, le=50)  # chosen from the data when absent
    factors: int = Field(30, ge=2, le=100)
    geography: float = Field(1.0, ge=0)  # a multiple of the default pull between neighbours
    level_weights: tuple[Annotated[float, Field(gt=0)], ...] = ()  # widest level first
    locations_file: Path | None = None
    catalogue_file: Path | None = None
    feedback_file: Path | None = None
    feedback_topic: str = Field("wattlens/feedback/{meter}", pattern=r"^([^+#{}]+/)?\{meter\}(/[^+#{}]+)?$")
    top: int = Field(5, ge=1, le=50)
    ranker: Ranker = "auto"
    scheduler: str | None = None  # the address of a Dask scheduler
