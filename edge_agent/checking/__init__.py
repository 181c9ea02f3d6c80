"""The checks behind `wattlens check`."""

from edge_agent.checking.finding import Level
from edge_agent.checking.parts import run_checks

__all__ = ["Level", "run_checks"]
