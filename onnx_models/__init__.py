"""The trained models, their manifests and cards, and the code that feeds and runs them."""

import os

# ONNX Runtime's wheels report to Microsoft unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
