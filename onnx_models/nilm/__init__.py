"""Load disaggregation with the exported network, shared by the agent, batch runs and the trainer."""

from onnx_models.nilm.manifest import Appliance, NilmManifest
from onnx_models.nilm.model import Estimate, NilmModel
from onnx_models.nilm.series import disaggregate

__all__ = ["Appliance", "Estimate", "NilmManifest", "NilmModel", "disaggregate"]
