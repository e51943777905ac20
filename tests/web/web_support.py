"""What the tests of the JavaScript package share. They need `tsc` to have run in bindings/js."""

import json
import subprocess
from pathlib import Path

import numpy as np


def node_json(script, *arguments, timeout=600):
    """What a script of this folder prints."""
    result = subprocess.run(
        ["node", Path(__file__).with_name(script), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert result.returncode == 0, result.stderr[-6000:]
    return json.loads(result.stdout)


def efficientdet_job(form):
    """The blueprint "f32" or "int8", and seeded inputs for it. This imports PyTorch."""
    from bench import efficientdet

    model = efficientdet.folder() / form
    [(name, port)] = json.loads((model / "config.json").read_text())["inputs"].items()
    return model, {name: np.random.default_rng(0).random(port["shape"], np.float32)}
