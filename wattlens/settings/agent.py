"""The `[agent]` table: the gateway service's name, models, pace and limits."""

import socket
from typing import Annotated

from pydantic import Field

from wattlens.settings._section import Section, SettingsPath


class AgentSettings(Section):
    gateway: Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$", default_factory=socket.gethostname)]
    model_dir: SettingsPath | None = None  # a model that the folder lacks is the shipped one
    quiet_after_s: float = Field(3600, gt=0)
    live_per_s: float = Field(10, ge=0)  # 0 turns live values off
    sync_every_s: float = Field(30, gt=0, le=300)
    max_meters: int = Field(50_000, ge=1)
    max_readings_per_s: int = Field(10, ge=1, le=1000)  # for one meter, counted in its readings' own time

    @property
    def status_topic(self) -> str:
        """Where the agent keeps a retained `online` or `offline`."""
        return self.topic("status")

    def topic(self, name: str) -> str:
        return f"wattlens/{self.gateway}/{name}"
