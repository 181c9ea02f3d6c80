"""From the journal's events to windows that are ready for the model. There is no clock and no I/O here.

Each meter advances by its own timestamps, so a replay, a backlog and a restart give the same windows.
"""

from edge_agent.core.events import Event, Home, Joined, ModelChanged, Offline, Quiet, Sample
from edge_agent.core.fleet import Fleet
from edge_agent.core.meter import Meter
from edge_agent.core.series import Window

__all__ = [
    "Event",
    "Fleet",
    "Home",
    "Joined",
    "Meter",
    "ModelChanged",
    "Offline",
    "Quiet",
    "Sample",
    "Window",
]
