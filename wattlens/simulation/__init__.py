"""Seeded, simulated UK homes with the true power of five appliances. For the demo, tests and benchmarks.

Every load is a sum of rectangular pulses in continuous time, so one seed gives the same home at any
reading period.
"""

from wattlens.simulation._home import APPLIANCES, START, Recording, simulate
from wattlens.simulation._households import HOUSEHOLDS

__all__ = ["APPLIANCES", "HOUSEHOLDS", "START", "Recording", "simulate"]
