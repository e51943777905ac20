"""`linnet ctc`: decoding, alphabets, and a real recogniser."""

import collections
import itertools
import json
import wave

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image

import blueprints
from support import linnet, linnet_json
from vision_support import RECOGNIZER, constant_model, printed, saved, scene


@pytest.fixture
def line(tmp_path):
    return saved(scene(), tmp_path / "line.png")


def spelling(tmp_path, ids, classes):
    return constant_model(tmp_path / "m.onnx", {"y": 9 * np.eye(classes)[None, ids] - 4})


def collapsed(path):
    return [id_ for id_, _ in itertools.groupby(path) if id_ != 0]


def likeliest_text(frames):
    """By summing over every path."""
    totals = collections.Counter()
    for path in itertools.product(range(frames.shape[1]), repeat=len(frames)):
        totals[tuple(collapsed(path))] += frames[range(len(frames)), path].prod()
    return list(totals.most_common(1)[0][0])


def test_a_wide_beam_finds_the_likeliest_text_where_greed_does_not(tmp_path, line):
    random = np.random.default_rng(0)
    differences = 0
    for _ in range(8):
        frames = random.dirichlet([1, 1, 1], 6)
        model = constant_model(tmp_path / "m.onnx", {"y": frames[:, None]})
        [greedy], [beam] = (linnet_json("ctc", model, line, "--beam", width) for width in (1, 200))
        assert greedy["ids"] == collapsed(frames.argmax(1))
        assert beam["ids"] == likeliest_text(frames)
        differences += greedy["ids"] != beam["ids"]
    assert differences > 0


@pytest.mark.parametrize(
    ("name", "content", "classes", "expected"),
    [
        ("labels.txt", "-\na\n \nä\n", 4, "aa ä"),
        ("labels.txt", "a\r\n'\r\nä\r\n", 4, "aa'ä"),
        ("en_dict.txt", "a\nb\n", 4, "aab"),
        ("vocab.json", json.dumps({"<pad>": 0, "A": 1, "|": 2, "B": 3}), 4, "AA B"),
        ("inference.yml", "P:\n  character_dict:\n  - a\n  - ''''\n  - \"\\xE4\"\nQ:\n", 5, "aa'ä"),
    ],
)
def test_each_kind_of_alphabet(tmp_path, line, name, content, classes, expected):
    model = spelling(tmp_path, [1, 1, 0, 1, 2, 2, 0, 3], classes)
    (tmp_path / name).write_text(content)
    assert linnet("ctc", model, line).stdout == expected + "\n"


def test_a_missing_or_wrong_alphabet_is_told(tmp_path, line):
    model = spelling(tmp_path, [7, 0, 7, 12], 20)
    result = linnet("ctc", model, line)
    assert result.stdout == "7 7 12\n"
    assert "no alphabet" in result.stderr
    (tmp_path / "few").write_text("a\nb\n")
    message = linnet("ctc", model, line, "--alphabet", tmp_path / "few", status=1).stderr
    assert "few has 2 symbols, but the model has 20 classes" in message


def test_long_sound_loses_no_frame_whatever_the_stride(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        signs (float[1, n] x) => (float[1, frames, 2] y)
            <int64[1] axis = {1}, float[1, 1, 2] sides = {-9, 9}> {
            sound = Unsqueeze(x, axis)
            means = AveragePool<kernel_shape = [160], strides = [160]>(sound)
            frames = Transpose<perm = [0, 2, 1]>(means)
            y = Mul(frames, sides)
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.tile(np.int16([9000, -9000]).repeat(8000), 70).tobytes())
    [result] = linnet_json("ctc", tmp_path / "m.onnx", tmp_path / "a.wav")
    assert result["ids"] == [1] * 70


def test_a_blueprint_reads_a_grey_line(tmp_path):
    draft = blueprints.Draft()
    columns = draft.node("Reshape", [1, 4, 1], input=draft.input("x", [1, 1, 4, 1]))
    draft.dense(columns, np.array([[8.0, -8.0]]), bias=np.array([-4.0, 4.0]))
    folder = draft.write(tmp_path / "b")
    (folder / "labels.txt").write_text("_\n|\n")
    bars = Image.fromarray(np.uint8([[0, 0, 255, 0]]))
    assert linnet("ctc", folder, saved(bars, tmp_path / "a.png")).stdout == "||\n"


@pytest.mark.parametrize("beam", [1, 8])
def test_pp_ocr_reads_lines_of_any_length(tmp_path, beam):
    texts = ["Bookkeeper 1100", "The quick brown fox jumps over the lazy dog and runs away"]
    files = []
    for text in texts:
        picture = printed([text], width=50 + 12 * len(text))
        files.append(
            saved(picture.crop((16, 30, picture.width, 62)), tmp_path / f"{len(text)}.png")
        )
    for result, text in zip(
        linnet_json("ctc", RECOGNIZER, *files, "--beam", beam), texts, strict=True
    ):
        assert result["text"].replace(" ", "") == text.replace(" ", "")
        assert result["confidence"] > 0.8
