"""`[home_assistant]`: appliance sensors through MQTT discovery."""

from typing import Annotated

from pydantic import Field

from wattlens.settings._section import Section

_Prefix = Annotated[str, Field(pattern=r"^[^+#$/\x00]+(/[^+#/\x00]+)*$")]


class HomeAssistantSettings(Section):
    """Off unless enabled, because it shows each home's appliance use to the broker's other clients."""

    enabled: bool = False
    discovery_prefix: _Prefix = "homeassistant"
    state_prefix: _Prefix = "wattlens/homes"
    meters: tuple[str, ...] | None = None  # None is every meter
