import os
import subprocess
import sys


def test_onnx_runtimes_telemetry_is_off(tmp_path):
    """With it on, loading the library leaves a device id and a queue of events in the home folder."""
    script = """import os, onnx_models
assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"  # first, so that a failure sends nothing
import onnx_models.manifest"""
    env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not list(tmp_path.iterdir())
