"""Comparisons with other engines, run by `./dev bench`."""

import os

# ONNX Runtime and the hub's client report to their makers unless told not to. This precedes their
# import, and reaches the `piper` command too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
