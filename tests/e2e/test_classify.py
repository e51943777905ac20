"""`linnet classify`: scores, labels and batches."""

import json

import numpy as np
import pytest
from PIL import Image

import blueprints
import mock_hub
import tiny_llama
from support import linnet, linnet_json
from vision_support import colour_classifier, constant_model, saved, softmax

PLAIN = ["--image-normalize", "zero-one"]


@pytest.fixture
def model(tmp_path):
    return colour_classifier(tmp_path / "model.onnx")


@pytest.fixture
def orange(tmp_path):
    return saved(Image.new("RGB", (30, 20), (255, 153, 0)), tmp_path / "orange.png")


def labels_of(*args, **options):
    return [entry["label"] for entry in linnet_json("classify", *args, **options)[0]]


def refusal(*args):
    return linnet("classify", *args, status=1).stderr


def test_logits_become_probabilities_in_order(model, orange):
    [best] = linnet_json("classify", model, orange, *PLAIN, "--top-k", 2)
    assert [(entry["id"], entry["label"]) for entry in best] == [(0, "0"), (1, "1")]
    assert [entry["score"] for entry in best] == pytest.approx(softmax([10, 6, 0])[:2], rel=1e-4)
    assert linnet("classify", model, orange, *PLAIN, "-k", 1).stdout == "0.9820  0\n"


def test_a_guess_at_the_preprocessing_is_told(model, orange):
    assert "--image-fit crop --image-normalize imagenet" in linnet("classify", model, orange).stderr
    assert linnet("classify", model, orange, *PLAIN).stderr == ""


@pytest.mark.parametrize(
    ("outputs", "flags", "expected"),
    [
        ({"y": [[0.1, 0.7, 0.2]]}, [], 0.7),
        ({"logits": [[0.1, 0.7, 0.2]]}, [], softmax([0.1, 0.7, 0.2])[1]),
        ({"y": [[0.1, 0.9, 0.2]]}, ["--scoring", "none"], 0.9),
        ({"y": [[-1.0, 2.0]]}, ["--scoring", "sigmoid"], 1 / (1 + np.exp(-2))),
        ({"label": np.array([1]), "y": np.float16([[[[0.25]], [[0.75]]]])}, [], 0.75),
    ],
)
def test_probabilities_are_not_squashed_again(tmp_path, orange, outputs, flags, expected):
    model = constant_model(tmp_path / "m.onnx", outputs)
    [[best, *_]] = linnet_json("classify", model, orange, *flags)
    assert (best["id"], best["score"]) == (1, pytest.approx(expected, rel=1e-5))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "\ufeffrød\r\ngreen\r\nblue\r\n\r\n".encode()),
        ("labels.txt", "rød\ngreen\nblue".encode("utf-16")),
        ("labels.json", json.dumps(["rød", "green", "blue"]).encode()),
        ("config.json", json.dumps({"id2label": {"2": "blue", "0": "rød", "1": "green"}}).encode()),
    ],
    ids=range(4),
)
def test_labels_are_found_beside_the_model_and_packed_with_it(model, orange, name, content):
    model.with_name(name).write_bytes(content)
    assert labels_of(model, orange) == ["rød", "green", "blue"]
    linnet("pack", model, "-o", model.with_suffix(".lef"), "--no-measure")
    model.with_name(name).unlink()
    assert labels_of(model.with_suffix(".lef"), orange) == ["rød", "green", "blue"]


@pytest.mark.parametrize(
    ("labels", "classes", "index", "name"),
    [
        ("imagenet", 1000, 281, "tabby"),
        ("imagenet", 1001, 282, "tabby"),
        ("coco", 80, 15, "cat"),
        ("coco", 80, 79, "toothbrush"),
        ("coco", 90, 16, "cat"),
        ("coco", 91, 17, "cat"),
    ],
)
def test_known_labels_suit_each_usual_numbering(tmp_path, orange, labels, classes, index, name):
    model = constant_model(tmp_path / "m.onnx", {"y": np.eye(classes)[[index]]})
    assert labels_of(model, orange, "--labels", labels)[0] == name


def test_labels_that_do_not_fit_are_refused(model, orange):
    assert "it has 3 classes, but coco names 80" in refusal(model, orange, "--labels", "coco")


def test_its_own_labels_that_do_not_fit_get_one_warning(model, orange):
    model.with_name("labels.txt").write_text("background\nred\ngreen\nblue")
    assert linnet("classify", model, orange, orange).stderr.count("labels.txt names 4") == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [("config.json", '{"label_names": ["r", "g", "b"]}'), ("onnx/labels.txt", "r\ng\nb")],
)
def test_a_model_in_a_folder_called_onnx_is_packed_with_its_labels(tmp_path, orange, name, content):
    model = colour_classifier(tmp_path / "onnx" / "model.onnx")
    (tmp_path / name).write_text(content)
    linnet("pack", model, "-o", tmp_path / "m.lef", "--no-measure")
    assert labels_of(model, orange) == labels_of(tmp_path / "m.lef", orange) == ["r", "g", "b"]


@pytest.mark.parametrize("folder", ["", "small/"])
def test_labels_come_from_the_hub_once(model, orange, tmp_path, folder):
    hub = mock_hub.MockHub(tmp_path / "home")
    hub.files["owner/name"] = {
        f"{folder}model.onnx": model.read_bytes(),
        f"{folder}labels.txt": b"r\ng\nb\n",
    }
    name = f"owner/name:{folder}model.onnx" if folder else "owner/name"
    try:
        for _ in range(2):
            hub.requests.clear()
            assert labels_of(name, orange, env=hub.env) == ["r", "g", "b"]
        assert hub.requests == []
    finally:
        hub.close()


def test_a_blueprint_takes_its_channels_last(tmp_path, orange):
    draft = blueprints.Draft()
    means = draft.node("GlobalAveragePool", [1, 3], input=draft.input("input0", [1, 8, 8, 3]))
    draft.node("Softmax", input=means)
    result = linnet("classify", draft.write(tmp_path / "b"), orange, "--json")
    scores = [entry["score"] for entry in json.loads(result.stdout)[0]]
    assert scores == pytest.approx(softmax([1, 0.6, 0]), rel=1e-5)
    assert result.stderr == ""


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_keeps_its_order_and_goes_on_past_a_bad_file(model, tmp_path, threads):
    colours = ["red", "lime", "grey", "blue", "red", "blue"]
    files = [
        saved(Image.new("RGB", (9, 9), x), tmp_path / f"{i}.png") for i, x in enumerate(colours)
    ]
    files[2].write_bytes(files[2].read_bytes()[:40])
    result = linnet("classify", model, *files, "--json", "--threads", threads, status=1)
    assert [best and best[0]["id"] for best in json.loads(result.stdout)] == [0, 1, None, 2, 0, 2]
    assert f"{files[2]}: this PNG file is cut off" in result.stderr
    assert "1 of the 6 files" in result.stderr
    text = linnet("classify", model, *files[1:4], "-k", 1, status=1).stdout
    assert text == f"{files[1]}:\n1.0000  1\n\n{files[3]}:\n1.0000  2\n"


def test_other_models_are_refused_with_their_use(tmp_path, orange):
    file = tmp_path / "m.onnx"
    assert "linnet generate" in refusal(tiny_llama.write(tmp_path / "llama"), orange)
    assert "linnet detect" in refusal(constant_model(file, {"y": np.zeros((1, 6, 9))}), orange)
    assert "grey or RGB" in refusal(constant_model(file, {"y": [[1.0]]}, (1, 400)), orange)
    assert "not numbers" in refusal(constant_model(file, {"y": [[np.nan, 1]]}), orange)


@pytest.mark.parametrize(
    "flags",
    [["--image-size", "9x"], ["--image-std", "0"], ["--image-mean", "1,2"], ["--top-k", "0"]],
)
def test_wrong_usage(model, orange, flags):
    assert flags[0] in linnet("classify", model, orange, *flags, status=2).stderr
