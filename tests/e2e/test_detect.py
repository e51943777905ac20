"""`linnet detect` on outputs that are made to hold known boxes."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image

from support import linnet, linnet_json, reference_session
from vision_support import constant_model, saved, scene

# In the model's 64 by 64 pixels: a box, a worse one on top of it, and one of another class.
CENTRED = np.array([[24, 30, 16, 8], [25, 30, 16, 8], [44, 34, 8, 12]], float)
CORNERS = np.hstack([CENTRED[:, :2] - CENTRED[:, 2:] / 2, CENTRED[:, :2] + CENTRED[:, 2:] / 2])
SCORES = np.array([[0, 0.9, 0], [0, 0.8, 0], [0, 0, 0.6]])
BEST = SCORES.max(1, keepdims=True)
CELLS = 64 + 16 + 4
KEPT = [0, 2]


def padded(rows, count):
    return np.vstack([rows, np.zeros((count - len(rows), rows.shape[1]))])[None]


FINISHED = np.hstack([CORNERS, BEST, SCORES.argmax(1)[:, None]])[KEPT]
YOLO = padded(np.hstack([CENTRED, SCORES]), CELLS)
YOLO_V5 = padded(np.hstack([CENTRED, np.full((3, 1), 0.9), SCORES / 0.9]), 3 * CELLS)
FORMS = {
    "yolov8": {"output0": YOLO.transpose(0, 2, 1)},
    "yolov8 by rows": {"output0": YOLO},
    "yolov8 in shares": {"y": (YOLO / [64, 64, 64, 64, 1, 1, 1]).transpose(0, 2, 1)},
    "yolov8 with masks": {
        "output0": np.dstack([YOLO, np.full((1, CELLS, 2), 3)]).transpose(0, 2, 1),
        "output1": np.ones((1, 2, 16, 16)),
    },
    "yolov5": {"y": YOLO_V5},
    "yolov5 transposed": {"y": YOLO_V5.transpose(0, 2, 1)},
    "yolov7 finished": {"y": np.hstack([np.zeros((2, 1)), FINISHED[:, [0, 1, 2, 3, 5, 4]]])},
    "yolov10": {"y": padded(FINISHED, 30)},
    "yolo-nas": {"a": padded(CORNERS, CELLS), "b": padded(SCORES, CELLS)},
    "torchvision": {"boxes": FINISHED[:, :4], "labels": np.array([1, 2]), "scores": FINISHED[:, 4]},
    "mask r-cnn": {
        "p": FINISHED[:, :4],
        "q": np.array([1, 2]),
        "r": FINISHED[:, 4],
        "s": np.ones((2, 1, 8, 8)),
    },
    "tensorflow": {
        "num_detections": [2.0],
        "detection_boxes": FINISHED[None, :, [1, 0, 3, 2]] / 64,
        "detection_classes": FINISHED[None, :, 5],
        "detection_multiclass_scores": SCORES[None, KEPT],
        "detection_scores": FINISHED[None, :, 4],
    },
    "detr": {
        "logits": np.log(np.hstack([SCORES, 1 - BEST]) + 1e-9)[None, KEPT],
        "pred_boxes": CENTRED[None, KEPT] / 64,
    },
    "rt-detr": {
        "logits": np.log(padded(SCORES[KEPT] / (1 - SCORES[KEPT]), 300) + 1e-9),
        "pred_boxes": padded(CENTRED[KEPT] / 64, 300),
    },
}


def assert_found(found, boxes):
    assert [entry["id"] for entry in found] == [1, 2]
    np.testing.assert_allclose([entry["score"] for entry in found], [0.9, 0.6], atol=1e-5)
    np.testing.assert_allclose([entry["box"] for entry in found], boxes, atol=0.02)


@pytest.fixture
def square(tmp_path):
    return saved(scene(128, 128), tmp_path / "square.png")


@pytest.fixture
def yolo(tmp_path):
    names = "{0: 'ant', 1: \"bee's 2nd\", 2: 'cat'}"
    return constant_model(tmp_path / "yolo.onnx", FORMS["yolov8"], names=names)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_output_is_recognised(tmp_path, square, form):
    [found] = linnet_json("detect", constant_model(tmp_path / "m.onnx", FORMS[form]), square)
    assert_found(found, 2 * CORNERS[KEPT])


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("torchvision", ["person", "bicycle"]),
        ("tensorflow", ["person", "bicycle"]),
        ("yolov10", ["bicycle", "car"]),
    ],
)
def test_finished_boxes_number_coco_as_their_library_does(tmp_path, square, form, names):
    model = constant_model(tmp_path / "m.onnx", FORMS[form])
    [found] = linnet_json("detect", model, square, "--labels", "coco")
    assert [entry["label"] for entry in found] == names


POINTS = np.full((1, CELLS, 6), 20)


@pytest.mark.parametrize(
    ("output", "notes"),
    [
        (np.dstack([YOLO, POINTS]).transpose(0, 2, 1), {}),
        (np.dstack([padded(FINISHED, CELLS), POINTS]), {"args": "{'batch': 1, 'nms': True}"}),
        (np.dstack([padded(FINISHED, CELLS), POINTS]), {"end2end": "True"}),
    ],
    ids=range(3),
)
def test_the_notes_of_ultralytics_give_the_size_and_the_head(tmp_path, square, output, notes):
    notes |= {"task": "pose", "imgsz": "[64, 64]", "kpt_shape": "[2, 3]", "names": "['a','b','c']"}
    model = constant_model(tmp_path / "m.onnx", {"y": output}, ("n", 3, "h", "w"), **notes)
    linnet("pack", model, "-o", tmp_path / "m.lef", "--no-measure")
    for file in (model, tmp_path / "m.lef"):
        [found] = linnet_json("detect", file, square)
        assert_found(found, 2 * CORNERS[KEPT])
        assert found[0]["label"] == "b"


@pytest.mark.parametrize("shape", [(1, 1917, 1), (1, 1917)])
def test_a_single_class_is_no_background(tmp_path, square, shape):
    scores = np.where(np.arange(1917) == 1500, 0.75, 0).reshape(shape)
    outputs = {"boxes": np.zeros((1, 1917, 4)), "scores": scores}
    model = constant_model(tmp_path / "m.onnx", outputs, (1, 300, 300, 3))
    [[found]] = linnet_json("detect", model, square)
    assert (found["id"], found["score"]) == (0, 0.75)


def test_yolox_has_to_be_named(tmp_path, square):
    cells = [[0, 0], [1, 0], [2, 0]]
    offsets = np.hstack([CENTRED[:, :2] / 8 - cells, np.log(CENTRED[:, 2:] / 8)])
    rows = padded(np.hstack([offsets, np.ones((3, 1)), SCORES]), CELLS)
    rows[0, 9, 2] = -1
    model = constant_model(tmp_path / "m.onnx", {"y": rows})
    assert "--head yolox" in linnet("detect", model, square, status=1).stderr
    assert_found(linnet_json("detect", model, square, "--head", "yolox")[0], 2 * CORNERS[KEPT])


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_letterboxed_picture_has_its_boxes_in_displayed_pixels(tmp_path, yolo, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = scene(1280, 320) if orientation == 1 else scene(320, 1280)
    [found] = linnet_json("detect", yolo, saved(stored, tmp_path / "a.jpg", exif=exif))
    assert_found(found, (CORNERS[KEPT] - [0, 24, 0, 24]) * 20)
    assert found[0]["label"] == "bee's 2nd"


def test_boxes_are_clipped_and_those_in_the_padding_dropped(tmp_path, yolo):
    [found] = linnet_json("detect", yolo, saved(scene(100, 640), tmp_path / "tall.png"))
    assert [entry["box"] for entry in found] == [[0, 260, 50, 340]]


def test_limits(yolo, square):
    def ids(*flags):
        return [entry["id"] for entry in linnet_json("detect", yolo, square, *flags)[0]]

    assert ids("--iou", 0.95) == [1, 1, 2]
    assert ids("--threshold", 0.7) == [1]
    assert ids("--max-det", 1) == [1]
    assert ids("--threshold", 1) == []


def test_suppression_keeps_what_onnx_runtime_keeps(tmp_path, square):
    random = np.random.default_rng(0)
    starts = random.uniform(0, 40, (1, 300, 2))
    boxes = np.float32(np.dstack([starts, starts + random.uniform(5, 24, starts.shape)]))
    scores = np.float32(random.uniform(0, 1, (1, 300, 3)))
    suppression = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18]>
        g (float[1, n, 4] b, float[1, c, n] s) => (int64[k, 3] y)
        <int64[1] most = {999}, float[1] iou = {0.4}, float[1] least = {0.5}> {
          y = NonMaxSuppression(b, s, most, iou, least)
        }"""
    )
    [kept] = reference_session(suppression).run(None, {"b": boxes, "s": scores.transpose(0, 2, 1)})
    expected = sorted(((scores[0, row, id_], id_) for _, id_, row in kept), reverse=True)

    model = constant_model(tmp_path / "m.onnx", {"q": scores, "p": boxes})
    assert "--head boxes" in linnet("detect", model, square, status=1).stderr
    flags = ["--head", "boxes", "--boxes", "p", "--scores", "q", "--iou", 0.4, "--threshold", 0.5]
    [found] = linnet_json("detect", model, square, *flags, "--max-det", 999)
    assert [(np.float32(entry["score"]), entry["id"]) for entry in found] == expected


# By hand, from each library's description. The full tests compare with two of the libraries.
ANCHORS = {
    "efficientdet": (320, 19206, 205 * 9 + 4, (44, 44), np.array([1.4, 0.7]) * 24 * 2 ** (1 / 3)),
    "ssd": (300, 1917, 19 * 19 * 3 + 44 * 6 + 1, (135, 135), np.sqrt([2, 0.5]) * 105),
    "ssd-fpn": (320, 12804, (40 * 20 + 20) * 6 + 3, (164, 164), np.array([2, 1]) * 32),
}


@pytest.mark.parametrize("head", ANCHORS)
@pytest.mark.parametrize("as_logits", [False, True])
def test_anchors_are_chosen_by_their_number(tmp_path, head, as_logits):
    side, count, index, centre, size = ANCHORS[head]
    boxes, scores = np.zeros((1, count, 4)), np.full((1, count, 3), 0.01)
    coding = 1 if head == "efficientdet" else np.array([10, 10, 5, 5])
    boxes[0, index] = np.array([0.5, -0.25, np.log(0.5), 0]) * coding
    scores[0, index, 2] = 0.75
    outputs = {"boxes": boxes, "scores": np.log(scores / (1 - scores)) if as_logits else scores}
    model = constant_model(tmp_path / "m.onnx", outputs, (1, side, side, 3))
    [[found]] = linnet_json("detect", model, saved(scene(side, side), tmp_path / "a.png"))
    middle, half = centre + size * [-0.25, 0.5], size * [1, 0.5] / 2
    assert (found["id"], found["score"]) == (2, pytest.approx(0.75))
    np.testing.assert_allclose(found["box"], [*(middle - half), *(middle + half)], atol=0.01)


def test_drawing_changes_only_the_outlines_and_their_labels(tmp_path, yolo):
    white = saved(Image.new("RGB", (640, 640), "white"), tmp_path / "white.png")
    linnet("detect", yolo, white, white, "--draw", tmp_path / "out.png")
    marked = (np.asarray(Image.open(tmp_path / "out-2.png")) != 255).any(axis=2)
    assert marked[260:340, [160, 319]].all()
    assert not marked[265:335, 165:315].any()
    assert marked[240:260, 160:300].all()
    assert not marked[:230].any()


def test_mistakes_are_named(tmp_path, yolo, square):
    def error_of(*flags, status=1):
        return linnet("detect", yolo, square, *flags, status=status).stderr

    assert "would replace" in error_of("--draw", square, status=2)
    assert "must end in .png" in error_of("--draw", "a.jpg", status=2)
    assert "no output 'b'" in error_of("--boxes", "b")
    assert "--boxes and --scores" in error_of("--head", "ssd")
    (tmp_path / "one.txt").write_text("ant")
    assert "it has 3 classes" in error_of("--labels", tmp_path / "one.txt")
    rotated = constant_model(tmp_path / "r.onnx", FORMS["yolov8"], task="obb", imgsz="[64, 64]")
    assert "rotated" in linnet("detect", rotated, square, status=1).stderr
    for count in (2, 1000):
        classes = constant_model(tmp_path / "m.onnx", {"y": np.full((1, count), 1 / count)})
        assert "linnet classify" in linnet("detect", classes, square, status=1).stderr
    result = linnet("detect", yolo, tmp_path / "absent.png", square, "--json", status=1)
    assert [found and len(found) for found in json.loads(result.stdout)] == [None, 2]
