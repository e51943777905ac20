"""Calls each function of the headers with good arguments, and then with one bad one at a time."""

import ctypes
import functools
import math
import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import audio_api
import capi
import extension_support
import graph_support
import language_api
import lef_reader
import tiny_encoders
import tiny_llama
import vision_checkpoints
import vision_support
from test_transcribe import babble

# Their objects need a voice, a GPU or a sound device, or they change the whole process.
ELSEWHERE = re.compile(
    r"linnet_(engine|transcript_|stream|task|player|recorder|sound|set|last|log|tensor_set_threads)"
    r"|linnet_(device_tensor|session_run_bound|phonemes)"
)
FUNCTIONS = [
    name
    for name, (result, _) in capi.signatures().items()
    if result == "linnet_status" and not ELSEWHERE.match(name)
]

WITH_EXTENSION = re.compile("_(detach|set_blend|list_extensions)")
EXTENSIBLE = re.compile("_(attach|detach|set_blend|list_extensions)")

SIZE_MAX = ctypes.c_size_t(-1).value
ABSURD = {
    "size_t": [SIZE_MAX, SIZE_MAX // 2 + 1, 0],
    "int32_t": [-(2**31), -1, 0, 2**31 - 1],
    "int64_t": [-(2**63), -1, 0, 2**63 - 1],
    "uint64_t": [2**64 - 1],
    "double": [math.nan, math.inf, -math.inf, 1e300, -1, 0],
    "linnet_value": [0, 2**64 - 1],
}
NO_ENUM = [-2, 99, -(2**31)]
REFUSALS = (capi.INVALID_ARGUMENT, capi.OUT_OF_MEMORY, capi.NOT_IMPLEMENTED, capi.MODEL)
MAY_BE_NULL = re.compile(r".*options|user|release|zero_point|lengths|size_names|output_names")
NULL_IS_THE_DEFAULT = {
    "linnet_allocator_create_counting": "source",
    "linnet_context_chat": "callback",
    "linnet_context_generate": "callback",
    "linnet_context_generate_from_tokens": "callback",
    "linnet_scheduler_get_info": "scheduler",
    "linnet_session_set_profiler": "profiler",
    "linnet_session_start_stream": "info",
    "linnet_tensor_create": "allocator",
    "linnet_tensor_create_from": "allocator",
    "linnet_transcriber_run": "callback",
}

MODEL = onnx.parser.parse_model(
    """<ir_version: 8, opset_import: ["" : 18]>
    flatten (float[4, n] x) => (float[m] y) <int64[1] all = {-1}> {
      positive = Relu(x)
      same = Identity(positive)
      y = Reshape(same, all)
    }"""
).SerializeToString()
QUANTIZED = onnx.parser.parse_model(
    """<ir_version: 8, opset_import: ["" : 18]>
    layer (float[1, 1] x) => (float[1, 1] y) <float scale = {1}, float[1, 1] weights = {2}> {
      codes = QuantizeLinear(x, scale)
      rounded = DequantizeLinear(codes, scale)
      product = MatMul(rounded, weights)
      results = QuantizeLinear(product, scale)
      y = DequantizeLinear(results, scale)
    }"""
).SerializeToString()
SUCCEED = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: capi.OK)
CALLBACK = ctypes.cast(SUCCEED, ctypes.c_void_p).value
SPEECH = np.float32(babble(1)[::2])  # at 8,000 Hz
PNG = vision_support.encoded(vision_support.scene(9, 9), "png")
LEF = lef_reader.rewrite([lef_reader.Entry(lef_reader.ONNX_GRAPH, "main", MODEL)], {"name": "a"})


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def read_lef(offset, buffer, size, _):
    ctypes.memmove(buffer, LEF[offset : offset + size], size)
    return capi.OK


_checkpoints = tempfile.TemporaryDirectory()


@functools.cache
def checkpoint(kind):
    writers = {"embedder": tiny_encoders.write_bert, "transcriber": tiny_encoders.write_whisper}
    return writers.get(kind, tiny_llama.write)(Path(_checkpoints.name) / kind)


@functools.cache
def vision_model(kind):
    folder = Path(_checkpoints.name) / kind
    if kind == "listener":
        vision_checkpoints.write(folder, "wav2vec2")
        return folder
    if kind == "answerer":
        return vision_support.tiny_answerer(folder)
    if kind == "detector":
        return vision_support.constant_model(folder / "m.onnx", {"y": [[[2.0, 2, 9, 9, 1, 0]]]})
    if kind == "classifier":
        return vision_support.colour_classifier(folder / "m.onnx")
    return vision_support.tiny_ocr(folder) / ("rec.onnx" if kind == "ctc" else "")


@functools.cache
def packed(kind):
    """A LEF, and an extension for it. That and its plug-in have the name that calls are given."""
    source = Path(_checkpoints.name) / "model.onnx"
    source.write_bytes(MODEL)
    base = extension_support.pack(
        source if kind == "model" else checkpoint(kind), source.with_name(f"{kind}.lef")
    )
    source.with_suffix(".json").write_text(
        '{"name": "new", "plugins": [{"name": "new", "optional": true}]}'
    )
    flags = ["--base", base, "--manifest", source.with_suffix(".json")]
    return base, extension_support.extend(base.with_suffix(".lefx"), *flags)


class NamedValue(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("tensor", ctypes.c_void_p),
        ("sequence", ctypes.c_void_p),
    )


class Call(graph_support.Scope):
    """Good arguments for one function, with new objects. Tensors are float32[4, 4]."""

    def __init__(self, function, folder):
        super().__init__()
        self.function, self.folder, self.values = function, folder, {}
        self.types = capi.signatures()[function][1]
        for name, c_type in self.types.items():
            self.values[name] = self.good(name, c_type)

    def make(self, kind, function, *args):
        """The function under test may have destroyed it."""
        handle = capi.make(function, *args)
        self.callback(capi.function(f"linnet_{kind}_destroy"), handle)
        return handle

    def handle(self, kind):
        if kind == "tensor":
            return self.tensor(np.ones((4, 4), np.float32))
        if kind in ("model", "language_model") and EXTENSIBLE.search(self.function):
            handle = self.make(kind, f"linnet_{kind}_load", packed(kind)[0], None)
            self.prepare(kind, handle)
            return handle
        if kind == "extension" and "language" in self.function:
            return self.make(kind, "linnet_extension_load", packed("language_model")[1])
        if "read_sound" in self.function:
            return self.make(kind, "linnet_ctc_reader_load", vision_model("listener"), None)
        sources = {
            x: f"{x}_load" for x in ("answerer", "classifier", "ctc_reader", "detector", "ocr")
        }
        sources |= {
            "findings": "classifier_run",
            "image": "image_decode",
            "page": "ocr_read",
            "allocator": "allocator_create_pool",
            "embedder": "embedder_load",
            "extension": "extension_load",
            "extension_list": "model_list_extensions",
            "generation": "context_generate",
            "language_model": "language_model_load",
            "lef": "lef_open_memory",
            "lexicon": "lexicon_parse",
            "model": "model_load_memory",
            "optimization": "graph_optimize",
            "timeline": "profiler_snapshot",
            "tokenizer": "tokenizer_load",
            "transcriber": "transcriber_load",
            "transcription": "transcriber_run",
        }
        maker = "linnet_" + sources.get(kind, f"{kind}_create")
        inner = self.enter_context(Call(maker, self.folder))
        handle = self.make(kind, maker, *[*inner.values.values()][:-1])
        self.prepare(kind, handle)
        return handle

    def prepare(self, kind, handle):
        if kind in ("model", "language_model") and WITH_EXTENSION.search(self.function):
            extension_support.attach(kind, handle, packed(kind)[1])
        elif kind == "graph" and "npu" in self.function:
            self.add_quantized_layer(handle)
        elif kind == "graph":
            shape = np.array([4, -1])
            self.value = capi.make("linnet_graph_add_input", handle, "in", 1, shape, None, 2)
            nodes = np.array([self.value], np.uint64)
            for op in ("Relu", "Exp"):
                capi.call("linnet_graph_add_node", handle, op, nodes, 1, None, nodes, 1)
            capi.call("linnet_graph_add_output", handle, "out", int(nodes[0]))
        elif kind == "profiler":
            for verb, *args in (("begin_span", "a"), ("end_span",), ("begin_span", "b")):
                capi.call(f"linnet_profiler_{verb}", handle, *args)
        elif kind == "session":
            capi.call("linnet_session_start_stream", handle, self.named(b"x", 4, 4), 1, None)

    def add_quantized_layer(self, graph):
        scale, weights = (
            capi.make("linnet_graph_add_constant", graph, self.tensor(np.ones(shape, np.float32)))
            for shape in ((), (4, 4))
        )
        value = capi.make("linnet_graph_add_input", graph, "in", 1, np.array([4, 4]), None, 2)
        coding = [("QuantizeLinear", scale), ("DequantizeLinear", scale)]
        for op, operand in (*coding, ("MatMul", weights), *coding):
            inputs = np.array([value, operand], np.uint64)
            capi.call("linnet_graph_add_node", graph, op, inputs, 2, None, inputs, 1)
            value = int(inputs[0])
        capi.call("linnet_graph_add_output", graph, "out", value)

    def named(self, name, *shape):
        return graph_support.NamedTensor(name, self.tensor(np.ones(shape, np.float32)))

    def special(self, name):
        """Where the type and the name do not tell."""
        wav = audio_api.encode(np.zeros(16), 8000, "wav") if "decode" in self.function else b""
        data = MODEL if "model_load" in self.function else wav
        data = LEF if "lef_open" in self.function else data
        data = PNG if "image_decode" in self.function else data
        match self.function.removeprefix("linnet_").split("_"), name:
            case ["extension", "load", *_], "path" | "data" | "bytes":
                path = packed("model")[1]
                return {"path": path, "data": path.read_bytes(), "bytes": path.stat().st_size}[name]
            case _, "data" if data:
                return data
            case _, "bytes" if data:
                return len(data)
            case ["image", "load"], "path":
                (self.folder / "in.png").write_bytes(PNG)
                return self.folder / "in.png"
            case ["image", "from", "tensor"], "pixels":
                return self.tensor(np.ones((4, 4), np.uint8))
            case [
                "answerer" | "classifier" | "ctc" | "detector" | "ocr" as kind,
                *_,
            ], "name" | "place":
                return vision_model(kind)
            case ["page", "ask"], "question":
                return "a"
            case ["lef", "open"], "path":
                (self.folder / "model.lef").write_bytes(LEF)
                return self.folder / "model.lef"
            case ["lef", "open", "stream"], "size" | "callback":
                return len(LEF) if name == "size" else ctypes.cast(read_lef, ctypes.c_void_p).value
            case ["allocator", *_], "bytes":
                return 4096
            case _, "name" if WITH_EXTENSION.search(self.function):
                return "new"
            case ["model" | "vocoder", "load", *_], "name" | "path":
                (self.folder / "model.onnx").write_bytes(MODEL)
                return self.folder / "model.onnx"
            case ["npu", "compile"], "name":
                (self.folder / "model.onnx").write_bytes(QUANTIZED)
                return self.folder / "model.onnx"
            case ["pack"], "name":
                (self.folder / "model.onnx").write_bytes(MODEL)
                return self.folder / "model.onnx"
            case ["tokenizer" | "language" | "embedder" | "transcriber" as kind, *_], "name":
                return checkpoint(kind)
            case (["tokenizer", "encode"], "text") | (["context", "generate"], "prompt"):
                return "a" * 64
            case ["context", "chat"], "messages":
                return language_api.messages([("user", "a")] * 16)
            case ["transcriber", "run"], "samples" | "count":
                return SPEECH if name == "samples" else SPEECH.size
            case ["lexicon", "parse"], "text":
                return "a = b"
            case ["lexicon", "load"], "path":
                (self.folder / "words.txt").write_text("a = b")
                return self.folder / "words.txt"
            case ["audio", "read"], "path":
                audio_api.write(self.folder / "in.wav", np.zeros(16), 8000)
                return self.folder / "in.wav"
            case ["tensor", "get", "string"], "tensor":
                return self.tensor(np.array(["a"]))
            case ["tensor", "dequantize"], "codes":
                return self.tensor(np.ones((4, 4), np.int8))
            case ["tensor", "quantize"], "dtype":
                return onnx.TensorProto.INT8
            case ["stft", "inverse"], "spectrum":
                return self.tensor(np.ones((4, 4, 2), np.float32))
            case ["session", "run", "values"], "inputs":
                return NamedValue(b"x", self.handle("tensor"))
            case ["session", "run", "values"], "outputs":
                return NamedValue(b"y")
            case ["sequence", "create"], "tensors":
                return np.array([self.handle("tensor")] * 16, np.uintp)
            case ["session", *_], "inputs":
                return self.named(b"x", 4, 4)
            case ["session", "run", "into"], "outputs":
                return self.named(b"y", 16)
            case ["graph", *_], "inputs":
                return np.array([self.value], np.uint64)
            case _, "scale":
                return self.tensor(np.array(1, np.float32))
            case _, "zero_point":
                return self.tensor(np.array(0, np.int8))
        return None

    def good(self, name, c_type):
        if (special := self.special(name)) is not None:
            return special
        bare = c_type.removeprefix("const ").removesuffix("*")
        if capi.is_handle(c_type):
            return self.handle(bare.removeprefix("linnet_"))
        if capi.fields_of(bare):
            return capi.struct(bare, **GOOD_FIELDS.get(bare, {}))
        if c_type == "linnet_value":
            return self.value
        if MAY_BE_NULL.fullmatch(name):
            return None
        if c_type.endswith("*") and name not in GOOD_POINTERS:
            return self.folder / "out" if name in ("path", "folder") else np.zeros(512, np.int64)
        return CALLBACK if name == "callback" else (GOOD_POINTERS | GOOD_NUMBERS).get(name, 1)

    def run(self):
        """The status. Handles that it gives are destroyed."""
        status = capi.status_of(self.function, *self.values.values())
        if status != capi.OK:
            assert capi.last_message().startswith(f"{self.function}: ")
            return status
        if isinstance(output := self.values.get("outputs"), NamedValue):
            capi.call("linnet_tensor_destroy", output.tensor)
        for name, c_type in self.types.items():
            if c_type.endswith("**") and capi.is_handle(c_type[:-1]):
                capi.call(f"{c_type[:-2]}_destroy", int(self.values[name][0]))
        return capi.OK


GOOD_POINTERS = {
    "shape": np.array([4, 4]),
    "order": np.array([1, 0]),
    "texts": graph_support.array_of(ctypes.c_char_p, [b"a"] * 16),
    "name": "new",
    "plugin": "new",
    "op": "Relu",
}
GOOD_NUMBERS = {"rank": 2, "count": 16, "bytes": 64, "index": 0, "block_size": 0}
GOOD_NUMBERS |= dict.fromkeys(["sample_rate", "from_rate", "to_rate"], 8000)
GOOD_FIELDS = {
    "linnet_allocator_callbacks": {"allocate": CALLBACK, "deallocate": CALLBACK},
    "linnet_operator_definition": {"domain": b"my", "name": b"Op", "compute": CALLBACK},
    "linnet_generation_options": {"max_new_tokens": 2},
    "linnet_stft_options": {"size": 6},
    "linnet_mel_options": {"bands": 4},
    "linnet_model_options": {"threads": 1},
}


def bad_values(c_type, wrong_handles):
    """Each with whether it must be refused. The others must merely do no harm."""
    if capi.is_handle(c_type):
        return [(handle, True) for handle in wrong_handles]
    if capi.is_enum(c_type):
        return [(number, True) for number in NO_ENUM]
    return [(number, c_type == "linnet_value") for number in ABSURD.get(c_type, [])]


def changes(function, wrong_handles):
    """A parameter, perhaps a field of it, a bad value, and whether that must be refused."""
    for name, c_type in capi.signatures()[function][1].items():
        if c_type.endswith(("*", "callback")):
            is_optional = MAY_BE_NULL.fullmatch(name) or NULL_IS_THE_DEFAULT.get(function) == name
            yield name, None, None, not is_optional and not function.endswith("_destroy")
        for value, must_fail in bad_values(c_type, wrong_handles):
            yield name, None, value, must_fail
        fields = capi.fields_of(c_type.removeprefix("const ").removesuffix("*"))
        for field, field_type in fields.items():
            if field == "struct_size":
                yield from ((name, field, size, True) for size in (0, 9, SIZE_MAX))
            elif c_type.startswith("const "):
                yield from ((name, field, *bad) for bad in bad_values(field_type, wrong_handles))


@pytest.fixture(scope="module")
def wrong_handles():
    """One that is stale, one of a kind that no function here takes, and a plain address."""
    stale = capi.make("linnet_profiler_create", None)
    capi.call("linnet_profiler_destroy", stale)
    task = capi.make("linnet_task_submit", None, None, CALLBACK, None, None)
    yield [stale, task, CALLBACK]
    capi.call("linnet_task_destroy", task)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_one_bad_argument_is_refused_or_harmless(function, wrong_handles, tmp_path):
    handles = capi.function("linnet_live_handle_count")()
    with Call(function, tmp_path) as call:
        assert call.run() == capi.OK, capi.last_message()
    for name, field, value, must_fail in changes(function, wrong_handles):
        with Call(function, tmp_path) as call:
            if field is None:
                call.values[name] = value
            else:
                setattr(call.values[name], field, value)
            allowed = (capi.INVALID_ARGUMENT,) if must_fail else (capi.OK, *REFUSALS)
            assert call.run() in allowed, (name, field, value)
    assert capi.function("linnet_live_handle_count")() == handles
