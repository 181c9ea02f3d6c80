"""The `[storage]` table: how much the local store keeps."""

from pydantic import Field

from wattlens.settings._section import Section


class StorageSettings(Section):
    max_mb: float = Field(4000, ge=1)
    # Both count back from each meter's own newest reading. Nothing that waits for InfluxDB expires.
    detail_days: int = Field(35, ge=1, le=36500)
    history_days: int = Field(3650, ge=1, le=36500)
