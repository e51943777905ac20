"""LEF files as a second reader sees them, and as the commands take them when they are not right."""

import dataclasses
import json
import os
import re

import numpy as np
import onnx
import pytest
import xxhash
from onnx import TensorProto, numpy_helper

import lef_reader
import support
import tiny_vits
from lef_reader import FILE, GRAPH, TENSOR, Entry, Lef, rewrite
from packed_models import IMAGE, convolutional, pack
from speech_support import make_voice
from test_source_identities import write_llama


@pytest.fixture
def cnn(tmp_path):
    onnx.save(convolutional(), tmp_path / "cnn.onnx")
    return tmp_path / "cnn.onnx"


def initializers(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_another_reader_finds_what_was_packed(cnn, flags, tmp_path):
    (tmp_path / "labels.txt").write_text("zero\none\n")
    flags = [*flags, "--author", "Zoë", "--labels", tmp_path / "labels.txt"]
    report = pack(cnn, tmp_path / "m.lef", *flags, env={"SOURCE_DATE_EPOCH": 86400})
    file = Lef(tmp_path / "m.lef")
    assert (file.timestamp, file.hash.hex(), file.metadata["author"]) == (
        86400,
        report["hash"],
        "Zoë",
    )
    assert file.of_kind(FILE)["labels.txt"].content == b"zero\none\n"
    assert any(entry.shuffle == 4 for entry in file.entries) == ("--compress" in flags)

    model, weights = file.graph(), initializers(convolutional())
    assert model["inputs"] == [{"name": "x", "type": 1, "shape": [1, 3, "height", "width"]}]
    assert set(model["graph"]["constants"]) == set(file.tensors())
    convolutions = [node for node in model["graph"]["nodes"] if node["op"] == "Conv"]
    names = [model["graph"]["constants"][node["inputs"][1] - 1] for node in convolutions]
    assert names == ["w0", "w5"]
    for name in names:
        np.testing.assert_array_equal(file.tensors()[name], weights[name], strict=True)


@pytest.mark.parametrize(
    ("coding", "onnx_type"), [("f16", TensorProto.FLOAT16), ("bf16", TensorProto.BFLOAT16)]
)
def test_halves_round_to_nearest_even(cnn, coding, onnx_type, tmp_path):
    pack(cnn, tmp_path / "m.lef", "--weights", coding)
    file, original = Lef(tmp_path / "m.lef"), initializers(convolutional())["w5"]
    entry = file.of_kind(TENSOR)["w5"]
    assert entry.coding == coding
    assert entry.origin == int.from_bytes(xxhash.xxh3_128_digest(original.tobytes())[:8], "little")
    rounded = original.astype(onnx.helper.tensor_dtype_to_np_dtype(onnx_type))
    np.testing.assert_array_equal(file.tensors()["w5"], np.float32(rounded))


def test_a_graph_in_onnxs_form_runs_in_onnx_runtime_once_its_tensors_are_back(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18]>
        total (float[2, 3] x, int64[1] axes) => (float[n] y) <float[3] w = {1, 2, 3}> {
          scaled = Mul(x, w)
          y = ReduceSum<keepdims = 0>(scaled, axes)
        }"""
    )
    onnx.save(model, tmp_path / "m.onnx")
    pack(tmp_path / "m.onnx", tmp_path / "m.lef")
    file = Lef(tmp_path / "m.lef")
    assert list(file.tensors()) == ["w"]
    inputs = {"x": np.ones((2, 3), np.float32), "axes": np.array([0])}
    assert support.reference_session(file.onnx_model()).run(None, inputs)[0].tolist() == [2, 4, 6]
    assert support.run_model(tmp_path / "m.lef", inputs)[0].tolist() == [2, 4, 6]


def example():
    """The entries of the graph on the specification's page."""
    page = (support.ROOT / "docs" / "lef.md").read_text()
    graph = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
    bias = np.float32([1, 2, 3, 4]).tobytes()
    return [Entry(GRAPH, "main", graph.encode()), Entry(TENSOR, "bias", bias, 1, [4])]


def run_example(data, folder, status=0):
    (folder / "m.lef").write_bytes(data)
    flags = support.input_flags({"x": np.ones((2, 4), np.float32)}, folder)
    result = support.linnet("run", folder / "m.lef", *flags, "--output-dir", folder, status=status)
    return result.stderr if status else np.load(folder / "output_0.npy").tolist()


def test_another_writers_file_runs_even_with_a_newer_minor_version(tmp_path):
    assert run_example(rewrite(example()), tmp_path) == [[2, 3, 4, 5]] * 2
    graph, bias = example()
    graph.content = json.dumps(json.loads(graph.content) | {"new": 1}).encode()
    entries = [graph, Entry(77, "new", b"kind"), bias]
    newer = rewrite(entries, version=(1, 5), flags=1 << 20, extra_fields=b"more")
    assert run_example(newer, tmp_path) == [[2, 3, 4, 5]] * 2
    support.linnet("verify", tmp_path / "m.lef")
    assert "version 3.1, which is newer" in run_example(
        rewrite(entries, version=(3, 1)), tmp_path, 1
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"Add"', '"Plus"', "Plus 'shift': this Linnet does not know the operator"),
        ('"Add"', '"linnet.WriteSlice"', "does not know the operator"),
        ('"op"', '"attributes": {"axis": 0}, "op"', "does not know the attribute 'axis'"),
        ("[0, 1]", "[0, 2]", "must be a whole number from 0 to 1"),
        ("[0, 1]", "[0]", "cannot have 1 inputs"),
        ("[0, 1]", "[0, null]", "input 1 is left out"),
        ('["bias"]', '["lost"]', "the tensor 'lost' is missing"),
        ('["batch"]', '["batch", "free"]', "no input gives the symbol #1 a value"),
        ('"#0", 4]}]}]', '"#0", 5]}]}]', "the shape that is stored"),
        ('"#0", 4]}]}]', '["+", 1, ' * 300 + "1" + "]" * 300 + ", 4]}]}]", "nested over 256 deep"),
        (
            '"constants"',
            '"sizes": [{"require": "equal", "a": "#0", "b": 7, "message": "odd"}], "constants"',
            "odd (2 is not 7)",
        ),
        ("[2]}}", "[2]", "cut off"),
        ("[2]}}", "[" * 100000, "cut off"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_graph_is_explained(old, new, words, tmp_path):
    graph, bias = example()
    assert graph.content.count(old.encode()) == 1
    graph.content = graph.content.replace(old.encode(), new.encode())
    message = run_example(rewrite([graph, bias]), tmp_path, 1)
    assert words in message
    assert "m.lef" in message


def test_damage_after_a_cached_run_names_its_entry(cnn, tmp_path):
    path = tmp_path / "m.lef"
    pack(cnn, path)
    intact, entries = path.read_bytes(), Lef(path).entries
    flags = support.input_flags(IMAGE, tmp_path)
    support.linnet("run", path, *flags)
    for entry in entries:
        data = bytearray(intact)
        data[lef_reader.aligned(entry.offset + entry.stored_size) - 1] ^= 0x40
        path.write_bytes(data)
        name = "the graph" if entry.kind == GRAPH else f"'{entry.name}'"
        for command in (["run", path, *flags], ["verify", path], ["inspect", path]):
            assert f"{name} is damaged" in support.linnet(*command, status=1).stderr


@pytest.mark.parametrize("kind", ["voice", "llama"])
def test_every_command_reports_a_byte_that_flips_in_place_after_a_cached_start(kind, tmp_path):
    path, env = tmp_path / "m.lef", {"LINNET_CACHE_DIR": tmp_path / "cache"}
    if kind == "voice":
        source = make_voice(tmp_path / "source")
        onnx.save(tiny_vits.make(96), source)  # large enough to be cached
        commands = [["speak", "Hi", "-o", tmp_path / "a.wav", "--voice"], ["voices"]]
    else:
        source = write_llama(tmp_path / "source")
        commands = [["generate", "-p", "Hi", "--max-new", 1, "--json"], ["tokenize"], ["prompt"]]
    pack(source, path, "--no-measure")
    support.linnet(*commands[0], path, env=env)
    assert list((tmp_path / "cache").iterdir())
    entries = Lef(path).entries
    for entry in {entry.kind: entry for entry in entries}.values():
        flip(path, entry.offset)
        name = "the graph" if entry.kind == GRAPH else f"'{entry.name}'"
        for command in commands:
            assert f"{name} is damaged" in support.linnet(*command, path, status=1, env=env).stderr
        flip(path, entry.offset)


def flip(path, offset):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"<html>", "web page"),
        (b"version https://git-lfs", "Git LFS"),
        (b"LEED\1", "cut off"),
        (b"\x08\x07\x12", "not a LEF file"),
    ],
)
def test_what_is_saved_in_place_of_one_is_named(content, words, tmp_path):
    assert words in run_example(content, tmp_path, 1)


def test_verify_finds_a_tensor_that_does_not_decode(tmp_path):
    graph, bias = example()
    unused = dataclasses.replace(bias, name="unused", shape=[5])
    (tmp_path / "m.lef").write_bytes(rewrite([graph, bias, unused]))
    assert (
        "the tensor 'unused': it holds 16 bytes"
        in support.linnet("verify", tmp_path / "m.lef", status=1).stderr
    )


def test_inspect_agrees_with_the_other_reader(cnn, tmp_path):
    path = tmp_path / "m.lef"
    pack(cnn, path, "--weights", "f16", "--compress", env={"SOURCE_DATE_EPOCH": 86400})
    file, report = Lef(path), support.linnet_json("inspect", path)
    assert (report["format"], report["version"], report["problem"]) == ("lef", "1.0", None)
    assert (report["hash"], report["metadata"]) == (file.hash.hex(), file.metadata)
    assert (report["bytes"], report["operators"]["Conv"]) == (path.stat().st_size, 2)
    assert [
        (t["name"], t["shape"], t["coding"], t["offset"], t["stored_bytes"])
        for t in report["tensors"]
    ] == [
        (e.name, e.shape, e.coding, e.offset, e.stored_size) for e in file.of_kind(TENSOR).values()
    ]
    text = support.linnet("inspect", path, "--tensors").stdout
    assert "1970-01-02 00:00:00 UTC" in text
    assert re.search(r"w5 +float32\[24, 24, 3, 3\] +f16 .* zstd, shuffled", text)
