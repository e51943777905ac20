"""`linnet.load`, and the arrays that go in and come out."""

import gc
import logging
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

import linnet
import support
from linnet import _native
from python_support import parsed

PAIR = """(float[n, 4] x, int64[n] shift) => (float[n, 4] y, float total) <int64[1] last = {1}> {
  real = Cast<to = 1>(shift)
  column = Unsqueeze(real, last)
  y = Add(x, column)
  total = ReduceSum<keepdims = 0>(y)
}"""
X = np.arange(12, dtype=np.float32).reshape(3, 4)
SHIFT = np.array([1, 2, 3])
Y = X + np.float32([[1], [2], [3]])


@pytest.fixture(scope="module")
def pair():
    return linnet.load(parsed(PAIR))


class OnlyDLPack:
    def __init__(self, array, device=None):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        if self.device:
            raise BufferError("it is elsewhere")
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device or self.array.__dlpack_device__()


def identity(dtype):
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (onnx.helper.make_tensor_value_info(name, number, None) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", "x", "y")], "g", [x], [y])
    return linnet.load(onnx.helper.make_model(graph))


def test_every_kind_of_source(tmp_path):
    proto, path = parsed(PAIR), tmp_path / "pàir 1.onnx"
    onnx.helper.set_model_props(proto, {"made by": "é"})
    onnx.save(proto, path)
    linnet.pack(path, tmp_path / "pair.lef", author="the tests", measure=False)
    data = path.read_bytes()
    for source in (proto, path, str(path), data, bytearray(data), tmp_path / "pair.lef"):
        np.testing.assert_array_equal(linnet.load(source)(X, SHIFT)[0], Y)
    assert linnet.load(path).metadata == {"made by": "é"}
    assert linnet.load(tmp_path / "pair.lef").metadata["author"] == "the tests"


def test_inputs_by_position_and_by_name(pair):
    assert [str(port) for port in pair.inputs] == ["x: float32[n, 4]", "shift: int64[n]"]
    for y, total in (pair(X, SHIFT), pair(X, shift=SHIFT), pair(shift=[1, 2, 3], x=X.tolist())):
        np.testing.assert_array_equal(y, Y, strict=True)
        np.testing.assert_array_equal(total, np.array(Y.sum()), strict=True)
    assert pair.run({"x": X, "shift": SHIFT}, ["total"]) == {"total": Y.sum()}
    assert pair(X[:0], SHIFT[:0])[0].shape == (0, 4)


def awkward_views():
    read_only = X.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(3, 4)
    records = np.zeros((3, 4), [("tag", np.uint8), ("x", np.float32)])
    records["x"] = X
    return {
        "read-only": read_only,
        "Fortran": np.asfortranarray(X),
        "every other": np.repeat(X, 2, 1)[:, ::2],
        "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
        "broadcast": np.broadcast_to(X[0], (3, 4)),
        "unaligned": unaligned,
        "big-endian": X.astype(">f4"),
        "a field": records["x"],
        "a subclass": np.ma.masked_array(X),
    }


@pytest.mark.parametrize("kind", awkward_views())
def test_awkward_arrays(pair, kind):
    x = awkward_views()[kind]
    np.testing.assert_array_equal(pair(x, SHIFT)[0], np.asarray(x) + Y - X)


def test_dlpack_in_and_out(pair):
    y, _ = pair(OnlyDLPack(np.asfortranarray(X)), OnlyDLPack(SHIFT))
    np.testing.assert_array_equal(np.from_dlpack(y), Y)
    with pytest.raises(linnet.InvalidArgumentError, match=r"input 'x'.*not in the CPU's memory"):
        pair(OnlyDLPack(X, device=(2, 0)), SHIFT)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack])
def test_an_input_is_read_in_place(wrap):
    """The first operator changes the caller's array, and the next one sees that."""
    x = np.zeros(1 << 20, np.float32)

    @linnet.operator("com.example")
    def overwrite(trigger):
        x[:] = 7
        return trigger

    graph = linnet.Graph(operators=[overwrite])
    large, small = graph.input("x", "float32", x.shape), graph.input("zero", "float32", [1])
    graph.output("y", graph.node("ReduceMax", large + graph.node(overwrite, small)))
    model = graph.compile()
    tracemalloc.start()
    assert model(wrap(x), [0]) == 7
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    tracemalloc.stop()


def test_outputs_are_the_callers_own():
    handles = _native.live_handle_count()
    model = linnet.load(parsed(PAIR))
    first, _ = model(X, SHIFT)
    model(X * 2, SHIFT)
    del model
    first += 1
    np.testing.assert_array_equal(first, Y + 1)
    del first, _
    gc.collect()
    assert _native.live_handle_count() <= handles


@pytest.mark.parametrize(
    "dtype",
    [*"?bBhHiIlLefd", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.uint2],
)
def test_each_element_type(dtype):
    model = identity(dtype)
    for shape in [(), (0, 2), (3, 5)]:
        x = (np.arange(np.prod(shape, dtype=int)) % 4).reshape(shape).astype(dtype)
        np.testing.assert_array_equal(model(x.T), x.T, strict=True)


def test_strings_sequences_and_maps():
    assert identity(object)([["né", "a\0b", ""]]).tolist() == [["né", "a\0b", ""]]
    insert = "(seq(float[]) s, float[2] x) => (seq(float[]) t) { t = SequenceInsert(s, x) }"
    longer = linnet.load(parsed(insert))([X, [1, 2, 3]], [4, 5])
    assert [one.tolist() for one in longer] == [X.tolist(), [1, 2, 3], [4, 5]]
    maps = """(float[n, 2] x) => (seq(map(string, float)) y) {
      y = ai.onnx.ml.ZipMap<classlabels_strings = ["cat", "dog"]>(x)
    }"""
    expected = support.reference_session(parsed(maps)).run(None, {"x": X[:, :2].copy()})
    assert [linnet.load(parsed(maps))(X[:, :2])] == expected


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": np.float64(X), "shift": SHIFT}, "'x'.*float32.*float64"),
        ({"x": X[:, :3], "shift": SHIFT}, r"'x'.*\[3, 3\]"),
        ({"x": X, "shift": SHIFT[:2]}, "'shift'"),
        ({"x": X, "shift": SHIFT, "z": X}, "no input 'z'"),
        ({"x": X}, "'shift'.*missing"),
        ({"x": X, "shift": [1.5, 2, 3]}, "'shift' holds numbers that do not fit"),
        ({"x": None, "shift": SHIFT}, "'x' must hold numbers"),
        ({"x": "text", "shift": SHIFT}, "'x' must hold numbers"),
        ({"x": [[1], [2, 3]], "shift": SHIFT}, "'x' cannot be read as an array"),
        ({"x": np.complex64(X), "shift": SHIFT}, "'x' has the type complex64"),
        ({"x": np.zeros([1] * 11, np.float32), "shift": SHIFT}, "'x' has 11 axes"),
    ],
)
def test_a_bad_input_is_named(pair, inputs, message):
    with pytest.raises(ValueError, match=message) as caught:
        pair(**inputs)
    assert isinstance(caught.value, linnet.InvalidArgumentError)
    assert "linnet_" not in str(caught.value)
    np.testing.assert_array_equal(pair(X, SHIFT)[0], Y)


def test_other_mistakes(pair, tmp_path):
    (tmp_path / "empty.onnx").touch()
    unknown = parsed("(float[1] x) => (float[1] y) { y = com.example.Strange(x) }")
    for error, message, mistake in [
        (ValueError, "cannot take 3 inputs", lambda: pair(X, SHIFT, X)),
        (ValueError, "'x' is given twice", lambda: pair(X, x=X)),
        (ValueError, "no output 'z'", lambda: pair.run({"x": X, "shift": SHIFT}, "z")),
        (OSError, "absent.onnx", lambda: linnet.load(tmp_path / "absent.onnx")),
        (linnet.ModelError, "empty.onnx", lambda: linnet.load(tmp_path / "empty.onnx")),
        (NotImplementedError, "Strange", lambda: linnet.load(unknown)),
        (TypeError, "no option 'thread'", lambda: linnet.load(unknown, thread=1)),
        (ValueError, "'threads' must be", lambda: linnet.load(unknown, threads="2")),
        (ValueError, "one of 'f32'", lambda: linnet.load(unknown, precision="half")),
        (ValueError, "NUL", lambda: linnet.load("a\0b")),
        (TypeError, "from_torch", lambda: linnet.load(object())),
    ]:
        with pytest.raises(error, match=message):
            mistake()


def test_an_absent_device_is_logged_or_refused(caplog):
    with caplog.at_level(logging.WARNING, "linnet"):
        assert linnet.load(parsed(PAIR), device="metal").device == "cpu"
    assert "so the CPU is used" in caplog.text
    with pytest.raises(linnet.DeviceError, match="metal"):
        linnet.load(parsed(PAIR), device="metal", fallback=False)


def test_threads_share_a_model(pair):
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(lambda n: pair(X[:1], [n])[1], range(2000))
    assert list(totals) == [6 + 4 * n for n in range(2000)]


def test_pickling(tmp_path, monkeypatch):
    onnx.save(parsed(PAIR), tmp_path / "pair.onnx")
    monkeypatch.chdir(tmp_path)
    data = pickle.dumps(linnet.load("pair.onnx", threads=1))
    monkeypatch.chdir("/")
    np.testing.assert_array_equal(pickle.loads(data)(X, SHIFT)[0], Y)
