"""Theft scoring: the one implementation that training, `wattlens theft` and the agent share.

A day without enough readings is left out of a meter's history. It is never zero, and never evidence.
"""

from onnx_models.theft.days import Days
from onnx_models.theft.model import TheftModel, Verdict

__all__ = ["Days", "TheftModel", "Verdict"]
