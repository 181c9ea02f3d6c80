"""One TOML file holds every setting. Each of its tables has a module here."""

from wattlens.settings._loading import load_settings
from wattlens.settings.root import Settings

__all__ = ["Settings", "load_settings"]
