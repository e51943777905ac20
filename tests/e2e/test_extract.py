"""`linnet extract` with PP-OCR's models. The rules for receipts have unit tests."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw, ImageFont

import mock_hub
from support import linnet, linnet_json
from vision_support import OCR_MODELS, printed, saved, scene, tiny_answerer, tiny_ocr

RECEIPT = [
    "Harbour Bakery",
    "Portland, OR 97201",
    "03/04/2031 09:15",
    ("2 x Rye loaf", "$9.00"),
    ("Lemon tart", "$4.25"),
    ("Subtotal", "$13.25"),
    ("Sales tax", "$1.06"),
    ("Total", "$14.31"),
    ("Cash", "$20.00"),
    ("Change", "$5.69"),
]
PROSE = [
    "The river ran past the old mill",
    "and turned the wheel each day",
    "while children watched it spin",
    "from the bank until the evening",
    "Far away across the wide plain",
    "a train was carrying the grain",
    "towards the harbour where the",
    "ships had waited since Monday",
]


def extract(*args, **options):
    return linnet_json("extract", *args, "--ocr", OCR_MODELS, **options)


def squeezed(lines):
    return ["".join(line).replace(" ", "") for line in lines]


@pytest.fixture(scope="module")
def receipt(tmp_path_factory):
    return saved(printed(RECEIPT), tmp_path_factory.mktemp("receipt") / "receipt.png")


def test_a_receipts_fields_have_their_boxes(receipt, tmp_path):
    result = linnet(
        "extract", receipt, "--draw", tmp_path / "a.png", env={"LINNET_OCR": OCR_MODELS}
    )
    fields = json.loads(result.stdout)
    values = [fields[name]["value"] for name in ("merchant", "date", "currency", "tax", "total")]
    assert values == ["Harbour Bakery", "2031-03-04", "USD", 1.06, 14.31]
    items = [(item["name"], item["quantity"], item["amount"]) for item in fields["items"]]
    assert items == [("Rye loaf", 2, 9), ("Lemon tart", None, 4.25)]
    assert fields["adds_up"] is True
    np.testing.assert_allclose(fields["total"]["box"], [435, 265, 498, 290], atol=8)
    assert 0.9 < fields["total"]["confidence"] <= 1
    assert Image.open(tmp_path / "a.png").size == Image.open(receipt).size


@pytest.mark.parametrize("angle", [8, -90, 172])
def test_a_turned_page_is_read_in_order(tmp_path, angle):
    turned = printed(RECEIPT[2:8]).rotate(angle, Image.Resampling.BICUBIC, True, fillcolor="grey")
    page = extract(saved(turned, tmp_path / "a.png"), "--text")
    assert squeezed(page["text"].splitlines()) == squeezed(RECEIPT[2:8])
    assert page["angle"] == pytest.approx(-angle, abs=1)
    columns = [[cell["column"] for cell in line["cells"]] for line in page["lines"]]
    assert columns[1:] == [[0, 1]] * 5


def test_a_curled_line_is_followed(tmp_path):
    levels = np.array(printed([" ".join(PROSE[:2])], width=760))
    for x in range(760):
        levels[:, x] = np.roll(levels[:, x], round(26 * (x / 380 - 1) ** 2), axis=0)
    page = extract(saved(Image.fromarray(levels), tmp_path / "a.png"), "--text")
    assert squeezed(page["text"].splitlines()) == squeezed([PROSE[:2]])


def test_columns_of_prose_are_read_one_after_the_other(tmp_path):
    title = "Two short tales of the water and the earth"
    page = Image.new("RGB", (880, 260), "white")
    page.paste(printed([title], width=560), (180, -10))
    page.paste(printed(PROSE[:4], width=440), (0, 60))
    page.paste(printed(PROSE[4:], width=440), (440, 60))
    text = linnet("extract", saved(page, tmp_path / "a.png"), "--text", "--ocr", OCR_MODELS).stdout
    assert squeezed(text.splitlines()) == squeezed([title, *PROSE])


def test_a_word_that_fills_the_picture_is_read(tmp_path):
    sign = Image.new("RGB", (1450, 570), "white")
    ImageDraw.Draw(sign).text((725, 285), "STOP", "black", ImageFont.load_default(500), "mm")
    assert extract(saved(sign, tmp_path / "a.png"), "--text")["text"] == "STOP\n"


def test_the_layout_keeps_a_column(receipt):
    lines = linnet("extract", receipt, "--layout", "--ocr", OCR_MODELS).stdout.splitlines()
    ends = [len(line) for line in lines[3:]]
    assert min(ends) > 30
    assert max(ends) - min(ends) <= 2


def test_what_is_not_there_is_null_and_a_batch_goes_on(tmp_path):
    prose = saved(printed(PROSE[:2]), tmp_path / "a.png")
    blank = saved(scene(1, 1), tmp_path / "b.png")
    result = linnet("extract", prose, tmp_path / "absent.png", blank, "--ocr", OCR_MODELS, status=1)
    nothing = dict.fromkeys(["merchant", "date", "currency", "subtotal", "tax", "total", "adds_up"])
    assert json.loads(result.stdout) == [nothing | {"items": []}, None, nothing | {"items": []}]
    assert f"no text was found in {blank}" in result.stderr


def test_models_come_from_the_hub_once(tmp_path, receipt):
    folder = tiny_ocr(tmp_path / "ocr")
    hub = mock_hub.MockHub(tmp_path / "home")
    hub.files["owner/ocr"] = {
        "PP-OCRv3/ch_PP-OCRv3_det.onnx": b"older",
        "PP-OCRv4/ch_PP-OCRv4_det_server.onnx": b"larger",
        "PP-OCRv4/ch_PP-OCRv4_det.onnx": (folder / "det.onnx").read_bytes(),
        "recognition/model.onnx": (folder / "rec.onnx").read_bytes(),
        "direction/model.onnx": b"not needed",
    }
    try:
        for _ in range(2):
            hub.requests.clear()
            result = linnet("extract", receipt, "--text", "--ocr", "owner/ocr", env=hub.env)
            assert result.stdout == "Tea 1.50\n"
        assert hub.requests == []
    finally:
        hub.close()


@pytest.mark.parametrize("dictionary", ["rec/en_dict.txt", "ppocr_keys_v1.txt"])
def test_a_dictionary_may_be_a_file_of_its_own(tmp_path, receipt, dictionary):
    tiny = tiny_ocr(tmp_path / "tiny")
    recognizer = onnx.load(tiny / "rec.onnx")
    files = {
        dictionary: recognizer.metadata_props.pop().value.encode(),
        "receipts/det.onnx": (tiny / "det.onnx").read_bytes(),
        "rec/model.onnx": recognizer.SerializeToString(),
    }
    for path, content in files.items():
        (tmp_path / "ocr" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "ocr" / path).write_bytes(content)
    hub = mock_hub.MockHub(tmp_path / "home")
    hub.files["owner/ocr"] = files
    try:
        for place in ("owner/ocr", tmp_path / "ocr", "owner/ocr"):
            hub.requests.clear()
            result = linnet("extract", receipt, "--text", "--ocr", place, env=hub.env)
            assert result.stdout == "Tea 1.50\n"
        assert hub.requests == []
    finally:
        hub.close()


def test_packed_models_read_the_same(tmp_path, receipt):
    folder = tiny_ocr(tmp_path / "ocr")
    for name in ("det", "rec"):
        linnet("pack", folder / f"{name}.onnx", "-o", tmp_path / f"{name}.lef", "--no-measure")
    flags = ["--ocr-det", tmp_path / "det.lef", "--ocr-rec", tmp_path / "rec.lef"]
    assert linnet("extract", receipt, "--text", *flags).stdout == "Tea 1.50\n"


def test_an_answer_is_a_whole_word_of_the_page(tmp_path, receipt):
    flags = [
        "--ocr",
        tiny_ocr(tmp_path / "ocr"),
        "--qa",
        tiny_answerer(tmp_path / "qa"),
        "--ask",
        "a",
    ]
    assert linnet("extract", receipt, *flags).stdout == "50\n"
    answer = linnet_json("extract", receipt, *flags)["answer"]
    assert answer["box"][0] > 300
    assert answer["confidence"] > 0.9


def test_mistakes_are_named(tmp_path, receipt):
    def error_of(*flags):
        return linnet("extract", receipt, "--ocr", *flags, status=1).stderr

    assert "--ocr" in linnet("extract", receipt, env={"LINNET_OCR": None}, status=2).stderr
    assert "with 'det' in its name" in error_of(tmp_path)
    assert "neither a folder" in error_of(tmp_path / "a")
    folder = tiny_ocr(tmp_path / "ocr")
    assert "not a text detector's map" in error_of(folder, "--ocr-det", folder / "rec.onnx")
    assert "gives no start_logits" in error_of(folder, "--ask", "Why?", "--qa", folder / "det.onnx")
