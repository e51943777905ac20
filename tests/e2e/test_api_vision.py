"""The C API for pictures gives what the command line does."""

import concurrent.futures
import json

import numpy as np
import pytest
from PIL import Image

import audio_api
import capi
import graph_support
from support import linnet_json
from test_detect import FORMS
from test_extract import RECEIPT
from vision_support import (
    OCR_MODELS,
    colour_classifier,
    constant_model,
    printed,
    saved,
    scene,
    tiny_ocr,
)


@pytest.fixture
def scope():
    handles = capi.function("linnet_live_handle_count")()
    with graph_support.Scope() as objects:
        yield objects
    assert capi.function("linnet_live_handle_count")() == handles


def load(scope, kind, *args):
    return scope.make(kind, f"linnet_{kind}_load", *args)


def result_of(kind, function, *args):
    result = capi.struct(f"linnet_{kind}")
    capi.call(f"linnet_{function}", *args, result)
    return result


def findings_of(function, *args):
    findings = capi.make(f"linnet_{function}", *args)
    count = capi.make("linnet_findings_count", findings)
    found = [result_of("finding", "findings_get", findings, index) for index in range(count)]
    values = [(one.id, one.label.decode(), one.score, list(one.box)) for one in found]
    capi.call("linnet_findings_destroy", findings)
    return values


def test_pixels_go_in_and_out(scope, tmp_path):
    levels = np.dstack([scene(), np.full((61, 97), 255, np.uint8)])
    levels[0, 0, 3] = 0
    image = scope.make("image", "linnet_image_from_tensor", scope.tensor(levels))
    file = tmp_path / "a.png"
    capi.call("linnet_image_save", image, file)
    levels[0, 0] = 255
    np.testing.assert_array_equal(Image.open(file), levels[..., :3])

    options = capi.struct("linnet_image_options", width=9, height=5, layout=b"nhwc", filter=b"box")
    values = audio_api.array_from("linnet_image_prepare", load(scope, "image", file), options)
    expected = Image.open(file).resize((9, 5), Image.Resampling.BOX)
    np.testing.assert_allclose(values[0] * 255, expected, atol=1e-3)


def test_threads_share_a_classifier(scope, tmp_path):
    model = colour_classifier(tmp_path / "m.onnx")
    files = [saved(scene(500, 400, seed), tmp_path / f"{seed}.jpg") for seed in range(8)]
    classifier = load(scope, "classifier", model, None)
    images = [load(scope, "image", file) for file in files]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: findings_of("classifier_run", classifier, x, None), images)
    for found, wanted in zip(results, linnet_json("classify", model, *files), strict=True):
        assert [one[0] for one in found] == [entry["id"] for entry in wanted]
        assert [one[2] for one in found] == pytest.approx([entry["score"] for entry in wanted])


def test_a_detector_and_a_line_reader(scope, tmp_path):
    image = load(scope, "image", saved(scene(128, 128), tmp_path / "a.png"))
    detector = load(scope, "detector", constant_model(tmp_path / "m.onnx", FORMS["yolov5"]), None)
    options = capi.struct("linnet_detection_options", threshold=0.7)
    found = findings_of("detector_run", detector, image, options)
    assert found == [(1, "1", pytest.approx(0.9), [32, 52, 64, 68])]

    reader = load(scope, "ctc_reader", tiny_ocr(tmp_path / "ocr") / "rec.onnx", None)
    assert findings_of("ctc_reader_read_image", reader, image, None)[0][1] == "Tea 1.50"
    with pytest.raises(capi.Error, match="reads pictures, and not sound"):
        findings_of("ctc_reader_read_sound", reader, np.zeros(9, np.float32), 9, 16000, None)


def test_a_page_holds_its_text_and_its_fields(scope, tmp_path):
    file = saved(printed(RECEIPT), tmp_path / "a.png")
    ocr, image = load(scope, "ocr", OCR_MODELS, None), load(scope, "image", file)
    options = capi.struct("linnet_page_options", date_order=b"dmy")
    page = scope.make("page", "linnet_ocr_read", ocr, image, options)
    info = result_of("page_info", "page_get_info", page)
    expected = linnet_json("extract", file, "--ocr", OCR_MODELS, "--date-order", "dmy")
    assert json.loads(info.receipt_json) == expected
    assert (info.line_count, info.item_count, info.adds_up) == (len(RECEIPT), 2, 1)
    assert result_of("excerpt", "page_get_line", page, 0).text == b"Harbour Bakery"
    assert result_of("excerpt", "page_get_field", page, 1).value == b"2031-04-03"
    assert result_of("excerpt", "page_get_field", page, 5).hundredths == 1431
    item = result_of("excerpt", "page_get_item", page, 0)
    assert (item.value, item.quantity, item.hundredths) == (b"Rye loaf", 2, 900)


def test_named_ocr_models_need_no_place(scope, tmp_path):
    folder = tiny_ocr(tmp_path)
    detector, recognizer = bytes(folder / "det.onnx"), bytes(folder / "rec.onnx")
    options = capi.struct("linnet_ocr_options", detector=detector, recognizer=recognizer)
    image = load(scope, "image", saved(scene(), tmp_path / "a.png"))
    page = scope.make("page", "linnet_ocr_read", load(scope, "ocr", None, options), image, None)
    assert result_of("excerpt", "page_get_line", page, 0).text == b"Tea 1.50"
