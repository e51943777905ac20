"""Where each kind of voice keeps its durations, against ONNX Runtime."""

import json
import re

import numpy as np
import onnx
import pytest

import support
from bench.voices import noiseless_inputs
from speech_support import error_of, make_voice, read_wav, tiny_config

TEXT = "Seven small boats."
NOISELESS = ["--noise-scale", 0, "--noise-w", 0]


def word_starts(voice, folder, *flags):
    command = ["speak", TEXT, "--voice", voice, *NOISELESS, "-o", folder / "out.wav", *flags]
    support.linnet(*command, "--timestamps", folder / "words.json")
    return [word["start"] for word in json.loads((folder / "words.json").read_text())]


def with_rounding_as_output(path):
    model = onnx.load(path)
    [rounding] = [node for node in model.graph.node if node.op_type == "Ceil"]
    model.graph.output.append(onnx.ValueInfoProto(name=rounding.output[0]))
    return model, rounding


def expected_starts(path, folder, **more_inputs):
    [piece] = support.linnet_json("speak", TEXT, "--voice", path, "--print-ids")
    session = support.reference_session(with_rounding_as_output(path)[0])
    audio, frames = session.run(None, noiseless_inputs([piece["ids"]]) | more_inputs)
    samples, rate = read_wav(folder / "out.wav")
    assert len(samples) == audio.size
    ends = np.cumsum(frames) * audio.size / frames.sum() / rate
    return [ends[1 + 2 * word.start()] for word in re.finditer(r"\S+", piece["phonemes"])]


def test_a_published_voice(tmp_path):
    voice = support.voice_path(support.DEFAULT_VOICE)
    starts = word_starts(voice, tmp_path)
    np.testing.assert_allclose(starts, expected_starts(voice, tmp_path), atol=1e-3)


@pytest.fixture
def tiny(tmp_path):
    """The voice, and its word starts once they are checked."""
    voice = make_voice(tmp_path)
    starts = word_starts(voice, tmp_path)
    np.testing.assert_allclose(starts, expected_starts(voice, tmp_path, sid=[0]), atol=1e-3)
    return voice, starts


def hide_rounding(model, rounding):
    """Rounds up by way of integers."""
    x, result = rounding.input[0], rounding.output[0]
    make = onnx.helper.make_node
    nodes = [
        make("Cast", [x], ["truncated"], to=onnx.TensorProto.INT64),
        make("Cast", ["truncated"], ["below"], to=onnx.TensorProto.FLOAT),
        make("Sign", [x], ["one"]),
        make("Add", ["below", "one"], [result]),
    ]
    place = list(model.graph.node).index(rounding)
    del model.graph.node[place]
    for node in reversed(nodes):
        model.graph.node.insert(place, node)


def test_a_second_output_serves_where_the_graph_does_not_show_them(tiny, tmp_path):
    voice, starts = tiny
    model, rounding = with_rounding_as_output(voice)
    onnx.save(model, voice)
    assert word_starts(voice, tmp_path) == starts
    hide_rounding(model, rounding)
    onnx.save(model, voice)
    assert word_starts(voice, tmp_path) == starts

    del model.graph.output[1]
    onnx.save(model, voice)
    command = ["speak", TEXT, "--voice", voice, "-o", tmp_path / "plain.wav"]
    assert "cannot give timestamps" in error_of(*command, "--timestamps", tmp_path / "no.json")
    assert not (tmp_path / "no.json").exists()
    support.linnet(*command)


def test_a_staged_voice(tmp_path):
    """Each id lasts as many frames as its number, within limits, and a frame is 100 samples."""
    stages = [
        {"name": "durations", "op": "linnet.Durations", "inputs": ["ids"],
         "attributes": {"min": 2, "max": 25}},
        {"name": "frames", "op": "linnet.LengthRegulator", "inputs": ["ids", "durations"],
         "attributes": {"axis": 1}},
        {"name": "floats", "op": "Cast", "inputs": ["frames"], "attributes": {"to": 1}},
        {"name": "quiet", "op": "Mul", "inputs": ["floats", 0.01]},
        {"name": "audio", "op": "Tile", "inputs": ["quiet", [1, 100]]},
    ]  # fmt: skip
    config = tiny_config(num_speakers=1, speaker_id_map={})
    manifest = {"format": "linnet-staged-voice", "version": 1, "config": config}
    voice = tmp_path / "linnet-voice.json"
    voice.write_text(json.dumps(manifest | {"stages": stages, "audio": "audio"}))
    [piece] = support.linnet_json("speak", TEXT, "--voice", voice, "--print-ids")
    ends = np.cumsum(np.clip(piece["ids"], 2, 25)) * 100 / config["audio"]["sample_rate"]
    expected = [ends[1 + 2 * word.start()] for word in re.finditer(r"\S+", piece["phonemes"])]
    np.testing.assert_allclose(word_starts(voice, tmp_path), expected, atol=1e-3)
