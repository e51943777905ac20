"""The files in tests/fixtures/lefx-1 are of version 1.0, and every release must read them.

They are never made again. Run this file to make another set, for a later version.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import lef_reader
import support
from extension_support import engine_with, extend, pack, synthesized

FOLDER = support.ROOT / "tests/fixtures/lefx-1"
SYMBOLS = "_^$ .abcdefghijklmnopqrstuvwxyz"
RATE, GAIN = 8000, 1.3
ROBOT = {
    "dependencies": {"exact": "^1.2"},
    "activation": {"languages": ["en"], "speakers": ["robot"]},
    "lexicon": {"hi": "hello"},
    "phoneme_map": {"ll": "w"},
    "effects": [{"type": "echo", "delay": 0.01, "feedback": 0, "level": 0.5}],
    "plugins": [{"name": "notes", "data": "notes.bin", "optional": True}],
}


def weights(name):
    random = np.random.RandomState(1)  # whose sequence NumPy promises to keep
    shapes = {"table": (len(SYMBOLS), 36), "up": (36, 4, 8), "last": (1, 4, 64)}
    table, up, last = (np.float32(random.normal(0, 0.1, shape)) for shape in shapes.values())
    if name == "exact":
        table.flat[::9] = 0
        up *= np.float32(1.001)
        last = np.sign(last) / 16
    elif name == "low-rank":
        table += np.float32(np.outer(table[:, 0], table[0]))
    elif name == "rounded":
        up += np.float32(random.normal(0, 0.02, up.shape))
    return {"table": table, "up": up, "last": last}


def voice(name):
    graph = onnx.parser.parse_graph(
        """letters (int64[1, n] input, int64[1] input_lengths, float[3] scales)
          => (float[1, 1, t] y) {
          rows = Gather(table, input)
          columns = Transpose<perm = [0, 2, 1]>(rows)
          wide = ConvTranspose<strides = [8]>(columns, up)
          y = Conv<pads = [32, 31]>(wide, last)
        }"""
    )
    graph.initializer.extend(numpy_helper.from_array(a, key) for key, a in weights(name).items())
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])


def expected(name, text):
    ids = [1, 0, *(id for letter in text for id in (SYMBOLS.index(letter), 0)), 2]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.ones(3, np.float32)}
    return GAIN * support.reference_session(voice(name)).run(None, inputs)[0].ravel()


@pytest.mark.parametrize(
    ("name", "tolerance"), [("exact", 1e-6), ("low-rank", 1e-6), ("rounded", 3e-3)]
)
def test_each_gives_its_variant(name, tolerance):
    with engine_with(FOLDER / "letters.lef", FOLDER / f"{name}.lefx") as engine:
        heard = synthesized(engine, "a big chef.")
    assert support.relative_l2(heard, expected(name, "a big chef.")) < tolerance
    assert support.relative_l2(heard, expected("base", "a big chef.")) > 0.02


def test_a_dependent_with_rules_pronunciations_and_an_effect():
    with engine_with(FOLDER / "letters.lef", FOLDER / "robot.lefx") as engine:
        plain, robot = (synthesized(engine, "hi.", speaker=name) for name in (None, b"robot"))
    assert support.relative_l2(plain, expected("base", "hi.")) < 1e-6
    dry = expected("exact", "hewo.")
    assert (
        support.relative_l2(robot, np.r_[dry, np.zeros(80)] + np.r_[np.zeros(80), dry / 2]) < 1e-6
    )


def test_the_specification_is_enough_to_read_them():
    base = lef_reader.Lef(FOLDER / "letters.lef")
    old, forms = base.tensors(), set()
    for name, tolerance in {"exact": 0, "low-rank": 1e-6, "rounded": 4e-4}.items():
        file = lef_reader.Lef(FOLDER / f"{name}.lefx", magic=b"LEEX")
        manifest = json.loads(file.of_kind(lef_reader.FILE)["extension.json"].content)
        assert manifest["base"]["hash"] == base.hash.hex()
        for change in manifest["tensors"]:
            key, form = change["name"], change["form"]
            parts = {
                role.split("/")[0]: a for role, a in file.tensors().items() if role.endswith(key)
            }
            tensor = parts["values"] if form == "values" else old[key].copy()
            if form == "sparse":
                tensor.flat[np.cumsum(parts["gaps"] + 1) - 1] = parts["values"]
            elif form == "bits":
                u = parts["bits"]
                tensor.view(u.dtype)[...] += np.where(u % 2, -(u // 2) - 1, u // 2)
            elif form != "values":
                tensor += parts["delta"] if form == "dense" else parts["left"] @ parts["right"]
            np.testing.assert_allclose(tensor, weights(name)[key], rtol=0, atol=tolerance)
            forms.add(form)
    assert forms == {"values", "sparse", "bits", "dense", "low_rank"}


def make(folder, scratch):
    config = {"audio": {"sample_rate": RATE}, "phoneme_type": "text", "language": {"code": "en_US"}}
    config["phoneme_id_map"] = {symbol: [id] for id, symbol in enumerate(SYMBOLS)}
    flags = {"exact": ["--version", "1.2.3", "--gender", "none"], "low-rank": ["--rank", 1]}
    flags["rounded"] = ["--delta", "int8"]
    for name in ("base", *flags):
        onnx.save(voice(name), scratch / f"{name}.onnx")
        (scratch / f"{name}.onnx.json").write_text(json.dumps(config))
    base = pack(scratch / "base.onnx", folder / "letters.lef", "--name", "letters")
    for name, more in flags.items():
        extend(folder / f"{name}.lefx", scratch / f"{name}.onnx", "--base", base, *more)
    (scratch / "notes.bin").write_bytes(b"\0opaque\xff")
    (scratch / "robot.json").write_text(json.dumps(ROBOT))
    extend(folder / "robot.lefx", "--base", base, "--manifest", scratch / "robot.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        make(Path(sys.argv[1]), Path(temporary))
