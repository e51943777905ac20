"""Files of version 1.0, which every release must open. Never change or remove one."""

import numpy as np
import pytest

import support
from lef_fixtures import FIXTURES, FOLDER, NEW_TOKENS, PROMPT
from lef_reader import Lef

# On the CPU, their products round the activations to 8 bits.
ROUNDED = {"llama-int4": 3e-2, "decoder-int8": 3e-2}


def expected(name):
    return np.load(FOLDER / f"{name}.npz")


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("name", FIXTURES)
def test_each_gives_its_references_output(name, device):
    saved = expected(name)
    inputs = {key.removeprefix("in."): saved[key] for key in saved if key.startswith("in.")}
    output = support.run_model(FOLDER / f"{name}.lef", inputs, "--device", device)[0]
    tolerance = ROUNDED.get(name, 1e-5) if device == "cpu" else 1e-5
    if name == "cnn-calibrated":
        tolerance = 3e-2  # it rounds them on any device
    assert support.relative_l2(output, saved["output"]) < tolerance


@pytest.mark.parametrize("name", ["llama-int4", "decoder-int8"])
def test_the_language_models_generate(name):
    flags = ["--prompt", PROMPT, "--max-new", NEW_TOKENS, "--ignore-eos", "--device", "reference"]
    result = support.linnet_json("generate", FOLDER / f"{name}.lef", *flags)
    assert result["tokens"] == expected(name)["tokens"].tolist()


def test_the_voice_speaks():
    flags = ["--voice", FOLDER / "voice-mixed.lef", "--speaker", "anna", "--raw"]
    samples = np.frombuffer(support.linnet("speak", "Hello.", *flags, text=False).stdout, "<i2")
    assert len(samples) > 500
    assert samples.std() > 100


def test_they_cover_the_format():
    entries = [entry for name in FIXTURES for entry in Lef(FOLDER / f"{name}.lef").entries]
    codings = {"plain", "f32", "f16", "bf16", "int8", "int4", "uniform"}
    assert {entry.coding for entry in entries} == codings
    assert {entry.parameters[2] for entry in entries if entry.parameters} == {0, 1, 2, 5}
    assert {entry.kind for entry in entries} == {1, 2, 3, 4, 5}
    assert {entry.compression for entry in entries} == {0, 1, 2}
    assert {entry.shuffle for entry in entries} >= {1, 2, 4}
