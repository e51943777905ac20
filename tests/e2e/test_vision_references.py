"""Trained models on photographs, against the libraries that they come from."""

import numpy as np
import pytest
from PIL import Image

import vision_checkpoints
from bench import photographs
from support import linnet, linnet_json, relative_l2, run_model
from test_extract import RECEIPT
from vision_support import OCR_MODELS, constant_model, printed, saved, scene

pytestmark = pytest.mark.full

ANSWERER = "distilbert/distilbert-base-cased-distilled-squad"


@pytest.fixture(scope="module")
def photos():
    return [photographs.path_of(x) for x in photographs.FOR_CALIBRATION + photographs.HELD_OUT]


@pytest.fixture(autouse=True)
def without_gradients():
    import torch

    with torch.no_grad():
        yield


def opened(path):
    return Image.open(path).convert("RGB")


def overlap(a, b):
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return common / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - common)


def assert_same_classes(found, logits):
    scores, ids = logits.softmax(-1)[0].topk(5)
    print("score error", np.abs([entry["score"] for entry in found] - scores.numpy()).max())
    assert [entry["id"] for entry in found] == ids.tolist()
    np.testing.assert_allclose([entry["score"] for entry in found], scores, atol=1e-4)


def assert_same_objects(found, *expected):
    """`expected` is the ids, the scores and the boxes."""
    ids, scores, boxes = (np.asarray(x)[np.argsort(-np.asarray(expected[1]))] for x in expected)
    assert [entry["id"] for entry in found] == ids.tolist()
    np.testing.assert_allclose([entry["score"] for entry in found], scores, atol=1e-3)
    least = min(overlap(a["box"], b) for a, b in zip(found, boxes, strict=True))
    print("boxes", len(found), "least overlap", least)
    assert least > 0.95


def timm_logits(model, photo):
    import timm

    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model.eval()(transform(opened(photo))[None])


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_timm_gives_the_same_top_five(name, photos):
    import timm

    model = timm.create_model(f"hf-hub:{name}", pretrained=True)
    for photo, found in zip(photos, linnet_json("classify", name, *photos), strict=True):
        assert_same_classes(found, timm_logits(model, photo))
        names = timm.data.ImageNetInfo().index_to_description(found[0]["id"])
        assert names.startswith(found[0]["label"])


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_transformers_gives_the_same_top_five(name, photos):
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    for photo, found in zip(photos, linnet_json("classify", name, *photos), strict=True):
        assert_same_classes(found, model(**processor(opened(photo), return_tensors="pt")).logits)
        assert found[0]["label"] == model.config.id2label[found[0]["id"]]


@pytest.mark.parametrize("name", ["resnet26d", "seresnext26t_32x4d", "vit_tiny_patch16_224"])
def test_timms_other_forms(name, photos, tmp_path):
    import timm

    model = timm.create_model(name)
    for key, tensor in model.state_dict().items():
        if tensor.ndim > 0:
            tensor.numpy()[:] = vision_checkpoints.values_for(key, tensor.shape)
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    [found] = linnet_json("classify", tmp_path, photos[0])
    assert_same_classes(found, timm_logits(model, photos[0]))


def test_detr_gives_the_same_boxes(photos):
    import transformers

    name = "facebook/detr-resnet-50"
    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    chosen = [photos[index] for index in (0, 1, 4, 5)]
    for photo, found in zip(chosen, linnet_json("detect", name, *chosen), strict=True):
        picture = opened(photo)
        outputs = model(**processor(picture, return_tensors="pt"))
        [wanted] = processor.post_process_object_detection(outputs, 0.5, [picture.size[::-1]])
        assert_same_objects(found, wanted["labels"], wanted["scores"], wanted["boxes"])


def test_detr_with_a_dilated_backbone(tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    settings = vision_checkpoints.DETR | {"backbone": "resnet18", "dilation": True, "init_std": 0.2}
    model = transformers.DetrForObjectDetection(transformers.DetrConfig(**settings)).eval()
    model.save_pretrained(tmp_path)
    pixels = torch.randn(1, 3, 130, 97)
    logits, _ = run_model(tmp_path, {"pixel_values": pixels.numpy()})
    assert relative_l2(logits, model(pixels).logits.numpy()) < 1e-4


def test_wav2vec2_gives_the_same_text(tmp_path):
    import librosa
    import soundfile
    import transformers

    name = "facebook/wav2vec2-base-960h"
    text = "The quick brown fox jumps over the lazy dog, and then it runs far away into the forest."
    spoken = tmp_path / "spoken.wav"
    linnet("speak", text, "-o", spoken)
    samples, _ = librosa.load(spoken, sr=16000)
    processor = transformers.AutoProcessor.from_pretrained(name)
    inputs = processor(samples, sampling_rate=16000, return_tensors="pt")
    logits = transformers.AutoModelForCTC.from_pretrained(name)(**inputs).logits
    [expected] = processor.batch_decode(logits.argmax(-1))
    assert "QUICK BROWN FOX" in expected
    assert linnet("ctc", name, spoken, "--beam", 1).stdout == expected + "\n"
    # The reference is greedy. A beam sums over paths, and may prefer another short first word.
    searched = linnet("ctc", name, spoken, "--beam", 16).stdout
    assert searched.partition("QUICK")[2] == expected.partition("QUICK")[2] + "\n"

    soundfile.write(tmp_path / "long.flac", np.tile(samples, 12), 16000)
    soundfile.write(tmp_path / "silence.wav", np.zeros(32000), 16000)
    long, silence = linnet_json("ctc", name, tmp_path / "long.flac", tmp_path / "silence.wav")
    assert long["text"].count("QUICK BROWN") == long["text"].count("FOREST") == 12
    assert silence["text"] == ""


def test_efficientdet_lite0_matches_effdet(photos):
    import torch

    from bench import efficientdet

    model, folder = efficientdet.network(), efficientdet.folder()
    plan = efficientdet.Plan(model)
    predictor = efficientdet.effdet.DetBenchPredict(model)
    for photo in photos[4:6]:
        picture = opened(photo)
        pixels = efficientdet.pixels_of([picture])
        inputs = {"input0": pixels.permute(0, 2, 3, 1).contiguous().numpy()}
        logits, offsets = efficientdet.joined(*model(pixels))
        scores, boxes = run_model(folder / "f32", inputs)
        errors = relative_l2(scores, logits.sigmoid().numpy()), relative_l2(boxes, offsets.numpy())
        print("f32", errors)
        assert max(errors) < 1e-4

        # One code that rounds the other way changes many after it, so only the noise can agree.
        rounded = plan.run_in_int8(pixels)[1].numpy()
        noise = relative_l2(rounded, offsets.numpy())
        ours = run_model(folder / "int8", inputs)[1]
        print("int8", noise, relative_l2(ours, offsets.numpy()), relative_l2(ours, rounded))
        assert relative_l2(ours, offsets.numpy()) < 1.1 * noise
        assert relative_l2(ours, rounded) < noise

        info = {"img_scale": torch.ones(1), "img_size": torch.full((1, 2), 320)}
        wanted = predictor(pixels, info)[0, :20].numpy()
        [found] = linnet_json("detect", folder / "f32", photo, "--threshold", 0.05, "--max-det", 20)
        corners = wanted[:, :4] * np.tile(picture.size, 2) / 320
        assert_same_objects(found, np.int64(wanted[:, 5]) - 1, wanted[:, 4], corners)


@pytest.mark.parametrize(
    ("name", "side"), [("ssd300_vgg16", 300), ("ssdlite320_mobilenet_v3_large", 320)]
)
def test_torchvision_decodes_the_same_ssd_boxes(tmp_path, name, side):
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights_backbone=None, num_classes=4).eval()
    images, _ = model.transform([torch.zeros(3, side, side)])
    [anchors] = model.anchor_generator(images, [*model.backbone(images.tensors).values()])
    count = len(anchors)
    logits = torch.tensor([9.0, 0, 0, 0]).repeat(1, count, 1)
    chosen = torch.cat([torch.randint(count, (20,)), count - torch.randint(1, 700, (40,))])
    logits[0, chosen, torch.randint(1, 4, (60,))] = 9 + 2 * torch.rand(60)
    outputs = {"bbox_regression": torch.randn(1, count, 4) / 2, "cls_logits": logits}
    [wanted] = model.postprocess_detections(outputs, [anchors], [(side, side)])
    kept = wanted["scores"] > 0.3
    file = constant_model(tmp_path / "m.onnx", outputs, (1, 3, side, side))
    [found] = linnet_json("detect", file, saved(scene(side, side), tmp_path / "a.png"))
    assert len(found) > 30
    assert_same_objects(found, *(wanted[key][kept] for key in ("labels", "scores", "boxes")))


def test_questions_get_the_answers_of_transformers(tmp_path):
    import transformers

    picture = saved(printed(RECEIPT), tmp_path / "a.png")
    text = linnet("extract", picture, "--text", "--ocr", OCR_MODELS).stdout
    tokenizer = transformers.AutoTokenizer.from_pretrained(ANSWERER)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(ANSWERER)
    questions = ["What is the name of the bakery?", "How much was the sales tax?"]
    flags = [word for question in questions for word in ("--ask", question)]
    answers = linnet_json("extract", picture, *flags, "--ocr", OCR_MODELS)
    for question, result in zip(questions, answers, strict=True):
        inputs = tokenizer(question, text, return_tensors="pt")
        outputs = model(inputs.input_ids)
        first, last = int(outputs.start_logits.argmax()), int(outputs.end_logits.argmax())
        span = slice(inputs.token_to_chars(first).start, inputs.token_to_chars(last).end)
        assert result["answer"]["text"] == text[span].replace("\n", " ")
    assert "1.06" in answers[1]["answer"]["text"]


def test_ocr_beside_rapidocr_and_held_out_receipts(tmp_path):
    from bench import ocr, receipts

    samples = [receipts.generate(seed) for seed in range(50)]
    files = ocr.save(samples, tmp_path)
    assert ocr.scores_of(ocr.extract(files), samples)["total and date"][0] >= 45
    readings = [read(files[:20], 2).texts for read in (ocr.our_reading, ocr.their_reading)]
    for space in (" ", ""):
        ours, theirs = (ocr.error_rate(texts, samples[:20], space) for texts in readings)
        assert ours < theirs + 1
