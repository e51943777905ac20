"""Input just past a limit of docs/limits.md is refused in one line, with little time and memory.

The limits that another test passes already are not repeated here.
"""

import json
import os
import struct
import subprocess
import wave
import zlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import blueprints
import score_support as scores
import speech_support
import staged_support
import support
import tiny_encoders
import tiny_llama

MIB = 1 << 20
MEMORY_CAP = 512 * MIB  # of heap and stacks; mapped files do not count
CPU_SECONDS = 20  # ends a runaway: each case takes under one

CASES = []


def refused(message, *marks):
    """Registers a function that writes its input in the current folder, and gives the arguments."""

    def register(prepare):
        CASES.append(pytest.param(prepare, message, id=prepare.__name__, marks=marks))
        return prepare

    return register


def write(name, content):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def sparse_file(name, size, start=b""):
    os.truncate(write(name, start), size)
    return name


# ---- Graphs


def run_graph(nodes, shape=(1,), **constants):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    y = helper.make_empty_tensor_value_info("y")
    weights = [numpy_helper.from_array(np.asarray(a), name) for name, a in constants.items()]
    graph = helper.make_graph(nodes, "limit", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), "model.onnx")
    return "bench", "model.onnx", "--runs", 1


def run_node(op, shape=(1,), constants=None, **attributes):
    node = helper.make_node(op, ["x", *(constants or {})], ["y"], **attributes)
    return run_graph([node], shape, **(constants or {}))


def run_pattern(pattern):
    text = helper.make_node("Cast", ["x"], ["text"], to=TensorProto.STRING)
    return run_graph([text, helper.make_node("RegexFullMatch", ["text"], ["y"], pattern=pattern)])


@refused("more than 10 axes")
def axes(_):
    return run_node("Relu", [1] * 11)


@refused("more than 2^40 elements")
def elements(_):
    return run_node("Relu", [(1 << 40) + 1])


@refused("not enough memory")
def memory(_):
    return run_node("Relu", [MEMORY_CAP // 4 + 1])


@refused("more than 1048576 entries")
def entries_of_a_list(_):
    return run_node("Split", constants={"sizes": np.zeros(MIB + 1, np.int64)})


@refused("from 1 to 1048576, not 1048577")
def stride(_):
    return run_node("Conv", [1, 1, 4], {"w": np.ones((1, 1, 1), np.float32)}, strides=[MIB + 1])


@refused("should have 1 to 64")
def einsum_operands(_):
    return run_graph([helper.make_node("Einsum", ["x"] * 65, ["y"], equation=",".join("i" * 65))])


@refused("the limit is 64")
def sampling_ratio(_):
    boxes = {"boxes": np.zeros((1, 4), np.float32), "items": np.zeros(1, np.int64)}
    return run_node("RoiAlign", [1, 1, 4, 4], boxes, sampling_ratio=65)


@refused("more than 100000 characters")
def pattern_length(_):
    return run_pattern("a" * 100_001)


@refused("nest deeper than 200")
def pattern_depth(_):
    return run_pattern("(" * 201 + "a" + ")" * 201)


@refused("at most 1000")
def pattern_repeats(_):
    return run_pattern("a{1001}")


# ---- Checkpoints, blueprints and tokenizers


def generate(folder):
    return "generate", folder, "--prompt", "a"


@refused("over 16 MiB")
def config_size(folder):
    sparse_file(tiny_llama.write(folder) / "config.json", 16 * MIB + 1, b"{")
    return generate(folder)


@refused("header is over 16 MiB")
def safetensors_header(folder):
    length = 16 * MIB + 1
    start = struct.pack("<Q", length) + b"{"
    sparse_file(tiny_llama.write(folder) / "model.safetensors", 8 + length, start)
    return generate(folder)


@refused("from 1 to 1024")
def layers(folder):
    return generate(tiny_llama.write(folder, num_hidden_layers=1025))


@refused("from 1 to 16777216")
def width(folder):
    return generate(tiny_llama.write(folder, hidden_size=(1 << 24) + 1))


@refused(f"context holds {tiny_llama.CONTEXT}")
def context(folder):
    return "generate", tiny_llama.write(folder), "--prompt", "a" * tiny_llama.CONTEXT


@refused("over 16 MiB")
def prompt_size(folder):
    return "generate", tiny_llama.write(folder), "-i", write("text", "a" * (16 * MIB + 1))


def run_blueprint(folder, shape):
    draft = blueprints.Draft()
    draft.node("Relu", input=draft.input("x", shape))
    draft.write(folder / "model")
    return "bench", folder / "model"


@refused("at most 8 sizes")
def blueprint_axes(folder):
    return run_blueprint(folder, [1] * 9)


@refused("from 1 to 268435456")
def blueprint_size(folder):
    return run_blueprint(folder, [(1 << 28) + 1])


def tokenize(folder, vocabulary, **stages):
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    write("tokenizer.json", json.dumps({"model": model, **stages}))
    return "tokenize", folder, "a"


@refused("over 256 MiB")
def tokenizer_size(folder):
    sparse_file("tokenizer.json", 256 * MIB + 1, b"{")
    return "tokenize", folder, "a"


@refused("the limit is 16384")
def token_length(folder):
    return tokenize(folder, {"a" * 16_385: 0})


@refused("from 0 to 4194303")
def token_id(folder):
    return tokenize(folder, {"a": 1 << 22})


@refused("at most 64 steps")
def normalizer_steps(folder):
    steps = {"type": "Sequence", "normalizers": [{"type": "Lowercase"}] * 65}
    return tokenize(folder, {"a": 0}, normalizer=steps)


@refused("longer than 200 letters")
def name_in_a_template(folder):
    template = write("chat.jinja", "{{ " + "a" * 201 + " }}")
    chat = write("chat.json", '[{"role": "user", "content": "a"}]')
    return "prompt", tiny_llama.write(folder), chat, "--template", template


# ---- Speech


def speak(folder, *arguments, **config):
    voice = speech_support.make_voice(folder / "voice", **config)
    return "speak", *(arguments or ["Hello."]), "--voice", voice, "-o", "out.wav"


@refused("over 8 MiB")
def ssml_size(folder):
    document = "<speak>a</speak>".ljust(8 * MIB + 1)
    return speak(folder, "--ssml", "-i", write("text.ssml", document))


@refused("16 MiB")
def lexicon_size(folder):
    return speak(folder, "Hello.", "--lexicon", sparse_file("words", 16 * MIB + 1))


@refused("1 to 8 words")
def lexicon_phrase(folder):
    return speak(folder, "Hello.", "--lexicon", write("words", "la " * 9 + "= a"))


@refused("500 characters")
def lexicon_pronunciation(folder):
    return speak(folder, "Hello.", "--lexicon", write("words", "la = " + "a" * 501))


@refused("from 1000 to 384000")
def rate_of_a_voice(folder):
    return speak(folder, audio={"sample_rate": 384_001})


@refused("at most 8 ids")
def ids_of_a_phoneme(folder):
    ids = speech_support.tiny_config()["phoneme_id_map"]
    return speak(folder, phoneme_id_map=ids | {"a": [1] * 9})


@refused("1 to 1024 stages")
def stages(folder):
    many = [staged_support.operator(f"s{index}", "Neg", "ids") for index in range(1025)]
    voice = staged_support.write_voice(folder / "voice", many, "s0", speech_support.tiny_config())
    return "speak", "Hello.", "--voice", voice, "-o", "out.wav"


def pack_extension(**manifest):
    write("manifest.json", json.dumps({"name": "limit", **manifest}))
    return "pack", "--manifest", "manifest.json", "-o", "out.lefx"


@refused("1 to 200 bytes")
def extension_name(_):
    return pack_extension(name="a" * 201)


@refused("at most 32")
def effects(_):
    return pack_extension(effects=[{"type": "echo"}] * 33)


@refused("at most 256")
def dependencies(_):
    return pack_extension(dependencies={f"e{index}": "*" for index in range(257)})


@refused("1 to 16 symbols")
def mapped_phonemes(_):
    return pack_extension(phoneme_map={"a" * 17: "b"})


# ---- Scores


def read_score(content):
    return "sing", write("score", content), "--print-score", *scores.NO_VOICE


@refused("over 2000000 events")
def midi_events(_):
    track = b"\0\x90\x3c\x00" * 2_000_001
    header = scores.chunk(b"MThd", struct.pack(">HHH", 0, 1, scores.BEAT))
    return read_score(header + scores.chunk(b"MTrk", track))


@refused("over 4000000 tags")
def xml_tags(_):
    return read_score("<score-partwise>" + "<a/>" * 3_999_999 + "</score-partwise>")


@refused("over 500000 bars", pytest.mark.full)
def bars(_):
    return read_score(scores.musicxml([""] * 500_001))


@refused("over 100 verses")
def verses(_):
    return read_score(scores.musicxml([scores.xml_note("C4", 1, *["la"] * 101)]))


@refused("500 bytes at most")
def text_on_a_note(_):
    return read_score(scores.musicxml([scores.xml_note("C4", 1, "a" * 501)]))


# ---- Pictures and sound


def run_on_picture(content):
    run_node("Relu", [1, 3, 8, 8])
    return "classify", "model.onnx", write("picture", content), "--image-normalize", "zero-one"


def png_claiming(width, height):
    def chunk(content):
        checksum = struct.pack(">I", zlib.crc32(content))
        return struct.pack(">I", len(content) - 4) + content + checksum

    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 0, 0, 0, 0)
    parts = [header, b"IDAT" + zlib.compress(bytes(16)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


@refused("65535 on a side")
def side_of_a_picture(_):
    return run_on_picture(png_claiming(65_536, 1))


@refused("268 million pixels")
def pixels(_):
    return run_on_picture(png_claiming(1 << 14, (1 << 14) + 1))


@refused("over 1 GiB")
def picture_file(_):
    arguments = run_on_picture(b"")
    sparse_file("picture", 1024 * MIB + 1, png_claiming(8, 8))
    return arguments


@refused("over 64 MiB")
def labels_file(_):
    run_node("Flatten", [1, 3, 8, 8])
    labels = sparse_file("labels.txt", 64 * MIB + 1)
    return "classify", "model.onnx", write("picture", png_claiming(8, 8)), "--labels", labels


def transcribe(folder, rate, channels):
    with wave.open("talk.wav", "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(bytes(200 * channels))
    return "transcribe", tiny_encoders.write_whisper(folder), "talk.wav"


@refused("from 100 to 768000")
def sample_rate(folder):
    return transcribe(folder, 768_001, 1)


@refused("from 1 to 64")
def channels(folder):
    return transcribe(folder, 16_000, 65)


@pytest.mark.parametrize(("prepare", "message"), CASES)
def test_input_past_a_limit_is_refused(prepare, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = [str(argument) for argument in prepare(tmp_path)]
    inputs = set(tmp_path.iterdir())
    caps = ["prlimit", f"--data={MEMORY_CAP}", f"--cpu={CPU_SECONDS}"]
    # One core means one thread, whose stack is the same on every machine.
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    result = subprocess.run(
        [*caps, *one_core, support.LINNET, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith("linnet: error: ")
    assert message in line.replace(str(tmp_path), "")
    assert set(tmp_path.iterdir()) == inputs
