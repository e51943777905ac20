"""Model files and tensor files as their usual writers make them, and as they arrive broken."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import input_flags, linnet, linnet_json, reference_session, run_model

X = np.arange(12, dtype=np.float32).reshape(3, 4)
DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def parse(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')


def affine():
    model = parse("g (float[n, 4] x) => (float[n, 4] y) { t = Mul(x, w)  y = Add(t, b) }")
    for name, values in [("w", [1, 2, 3, 4]), ("b", [5, 6, 7, 8])]:
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    return model


AFFINE_OF_X = X * [1, 2, 3, 4] + [5, 6, 7, 8]


def passing_through(code, initializers=()):
    """A model whose output is its input `x`, of any rank, or else the initializer of that name."""
    info = helper.make_tensor_value_info("x", code, None)
    graph = helper.make_graph([], "g", [] if initializers else [info], [info], initializers)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_matches_reference(model, inputs):
    expected = reference_session(model).run(None, inputs)
    for actual, wanted in zip(run_model(model, inputs), expected, strict=True):
        assert_same(actual, wanted)


def error(*args):
    (line,) = linnet(*args, status=1).stderr.splitlines()
    assert line.startswith("linnet: error: ")
    return line


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "verify"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "model.onnx"),
        (b"", "empty"),
        (b"<!doctype html>\n<html></html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b'{"audio": {"sample_rate": 22050}}', "JSON"),
        (affine().SerializeToString()[:-30], "cut off"),
        (np.random.default_rng(0).bytes(999), "not an ONNX model"),
    ],
    ids=["missing", "empty", "html", "lfs", "json", "cut", "noise"],
)
def test_a_file_that_is_no_model(command, content, words, tmp_path):
    path = tmp_path / "model.onnx"
    if content is not None:
        path.write_bytes(content)
    message = error(command, path)
    assert str(path) in message
    assert words in message.replace(str(tmp_path), "")


def test_unknown_operators_are_listed_together(tmp_path):
    path = tmp_path / "m.onnx"
    text = "g (float[1] x) => (float[1] y) { a = Zap(x)  b = Exp(a)  y = my.ops.Blip(b) }"
    onnx.save(parse(text), path)
    assert error("run", path).endswith(": Zap, my.ops.Blip")
    assert linnet_json("inspect", path)["unsupported_operators"] == ["Zap", "my.ops.Blip"]


def test_odd_names_break_neither_json_nor_errors(tmp_path):
    path = tmp_path / "m.onnx"
    model = affine()
    model.graph.node[0].op_type = 'A\n"é@'
    path.write_bytes(model.SerializeToString().replace(b"@", b"\xff"))
    assert linnet_json("inspect", path)["unsupported_operators"] == ['A\n"é\ufffd']
    assert 'A "é' in error("run", path)


def test_a_newer_stamp_runs_with_a_warning(tmp_path):
    model = affine()
    model.ir_version = 99
    model.opset_import[0].version = 98
    onnx.save(model, tmp_path / "m.onnx")
    warnings = linnet("run", tmp_path / "m.onnx", *input_flags({"x": X}, tmp_path)).stderr
    assert warnings.count("IR version 99") == warnings.count("opset 98") == 1
    assert np.array_equal(run_model(model, {"x": X})[0], AFFINE_OF_X)


def test_an_untidy_graph():
    model = affine()
    graph = model.graph
    graph.node.reverse()
    graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [4]))
    graph.value_info.append(helper.make_tensor_value_info("t", TensorProto.INT8, [7]))
    graph.output[0].type.tensor_type.shape.dim[0].dim_value = 1
    graph.output.extend([graph.input[0], graph.input[1], graph.output[0]])
    outputs = run_model(model, {"x": X})
    for actual, expected in zip(outputs, [AFFINE_OF_X, X, [1, 2, 3, 4], AFFINE_OF_X], strict=True):
        assert np.array_equal(actual, expected)


def test_external_data_in_a_read_only_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snäp shot"
    blobs.mkdir()
    snapshot.mkdir()
    onnx.save(
        affine(), blobs / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    for index, name in enumerate(["m.onnx", "w"]):
        (blobs / name).rename(blobs / str(index))
        (snapshot / name).symlink_to(f"../blobs/{index}")
    snapshot.chmod(0o555)
    assert np.array_equal(run_model(snapshot / "m.onnx", {"x": X})[0], AFFINE_OF_X)
    (blobs / "1").unlink()
    assert "w is missing" in error("run", snapshot / "m.onnx")


@pytest.mark.parametrize("batch", [0, 1, 5])
def test_a_dynamic_batch_through_reshape(batch):
    model = parse("""
        g (float[n, 2, 3] x) => (float[n, 6] y, float[m, 3] z)
        <int64[2] keep = {0, 6}, int64[2] infer = {-1, 3}> {
            y = Reshape(x, keep)
            z = Reshape(x, infer)
        }""")
    x = np.arange(batch * 6, dtype=np.float32).reshape(batch, 2, 3)
    assert_matches_reference(model, {"x": x})


@pytest.mark.parametrize(
    ("declared", "op", "values"),
    [
        ("int64[2]", "Reshape", [2, -1]),
        ("int64[k]", "Reshape", [0, 2, 2]),
        ("int64[k]", "Expand", [2, 1, 1]),
        ("int64[1]", "ReduceSum", [-1]),
        ("int64[k]", "ReduceSum", []),
        ("int64[k]", "Unsqueeze", [0, 3]),
    ],
)
def test_sizes_and_axes_given_as_inputs(declared, op, values):
    model = parse(f"g (float[n, 4] x, {declared} s) => (float[] y) {{ y = {op}(x, s) }}")
    assert_matches_reference(model, {"x": X, "s": np.int64(values)})


@pytest.mark.parametrize("dtype", DTYPES)
def test_initializers_in_typed_fields(dtype):
    values = np.array([[0, 1, -2], [100, -128, 127]]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("x", code, values.shape, values.ravel().tolist())
    assert not tensor.raw_data
    assert_same(run_model(passing_through(code, [tensor]), {})[0], values)


def test_bfloat16_outputs_are_widened_only_for_numpy(tmp_path):
    tensor = helper.make_tensor("x", TensorProto.BFLOAT16, [2], [1.5, 2.0**100])
    onnx.save(passing_through(TensorProto.BFLOAT16, [tensor]), tmp_path / "m.onnx")
    linnet("run", "m.onnx", "--output", "x=x.npy", "--output-dir", ".", cwd=tmp_path)
    assert_same(np.load(tmp_path / "x.npy"), np.float32([1.5, 2.0**100]))
    exact = numpy_helper.to_array(onnx.load_tensor(tmp_path / "output_0.pb"))
    assert_same(exact, numpy_helper.to_array(tensor))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("version", "byte_order", "order", "shape"),
    [(1, "<", "C", ()), (1, ">", "F", (2, 3, 4)), (2, "<", "F", (3, 0, 2)), (3, ">", "C", (5,))],
)
def test_npy_variants(dtype, version, byte_order, order, shape, tmp_path):
    values = np.asarray(np.random.default_rng(0).integers(0, 100, shape), dtype)
    with open(tmp_path / "x.npy", "wb") as file:
        stored = values.astype(values.dtype.newbyteorder(byte_order), order=order)
        np.lib.format.write_array(file, stored, (version, 0))
    onnx.save(passing_through(helper.np_dtype_to_tensor_dtype(values.dtype)), tmp_path / "m.onnx")
    linnet("run", "m.onnx", "--input", "x=x.npy", "--output", "x=y.npy", cwd=tmp_path)
    assert_same(np.load(tmp_path / "y.npy"), values)


@pytest.mark.parametrize("dtype", ["M8[s]", "O", "c8", "f4,i4"])
def test_npy_of_other_things(dtype, tmp_path):
    onnx.save(affine(), tmp_path / "m.onnx")
    flags = input_flags({"x": np.zeros(2, dtype)}, tmp_path)
    assert "input_0.npy: its element type" in error("run", tmp_path / "m.onnx", *flags)
