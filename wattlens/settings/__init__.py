"""One TOML file holds every setting. Each of its tables has a module here."""

from wattlens.settings._faults import describe_faults
from wattlens.settings._loading import load_settings, load_toml
from wattlens.settings._section import Section
from wattlens.settings.root import Settings

__all__ = ["Section", "Settings", "describe_faults", "load_settings", "load_toml"]
