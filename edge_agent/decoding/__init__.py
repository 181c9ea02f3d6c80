"""MQTT messages to readings. Device families are data (`families`), read by one decoder."""

from edge_agent.decoding.events import Availability, Event, Ignored, Reading, Rejected
from edge_agent.decoding.router import Router

__all__ = ["Availability", "Event", "Ignored", "Reading", "Rejected", "Router"]
