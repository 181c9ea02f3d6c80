"""Sub-metered homes and appliance traces, from the layouts that people have them in, on the 6 s grid."""

from trainer.datasets.finding import read_homes, read_traces
from trainer.datasets.home import Home
from trainer.datasets.patterns import parse_patterns
from trainer.datasets.traces import Trace

__all__ = ["Home", "Trace", "parse_patterns", "read_homes", "read_traces"]
