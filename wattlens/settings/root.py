"""The whole settings file."""

from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import Field

from wattlens.settings._section import Section, SettingsPath
from wattlens.settings.agent import AgentSettings
from wattlens.settings.home_assistant import HomeAssistantSettings
from wattlens.settings.influxdb import InfluxSettings
from wattlens.settings.insights import InsightsSettings
from wattlens.settings.meters import MeterBook, MeterSettings
from wattlens.settings.mqtt import MqttSettings
from wattlens.settings.storage import StorageSettings
from wattlens.settings.tariff import TariffSettings
from wattlens.settings.theft import FeederSettings, TheftSettings


class Settings(Section):
    state_dir: SettingsPath = Field(Path("wattlens-state"), validate_default=True)
    timezone: ZoneInfo = ZoneInfo("UTC")
    mqtt: MqttSettings = MqttSettings()
    meters: tuple[MeterSettings, ...] = ()
    agent: AgentSettings = AgentSettings.model_validate({})
    influxdb: InfluxSettings | None = None
    storage: StorageSettings = StorageSettings()
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()
    theft: TheftSettings = TheftSettings()
    feeders: tuple[FeederSettings, ...] = ()
    insights: InsightsSettings = InsightsSettings()
    tariff: TariffSettings = TariffSettings()

    @cached_property
    def meter(self) -> MeterBook:
        """`settings.meter(id)` gives one meter's own settings."""
        return MeterBook(self.meters)

    def zone_of(self, meter: str) -> tzinfo:
        """The zone of a home's clock."""
        return self.meter(meter).zone or self.timezone
