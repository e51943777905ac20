"""Language, listening, pictures and packing. The command line is checked against other engines
elsewhere, and is the reference here."""

import asyncio
import dataclasses
import threading

import numpy as np
import pytest
import tokenizers
from PIL import Image

import linnet
import support
import tiny_encoders
import tiny_llama
import vision_support
from support import linnet_json
from test_extract import RECEIPT

PROMPT = "The ferry left."
SENTENCE = "Please close the window before you leave."


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return tiny_llama.write(tmp_path_factory.mktemp("llama"))


@pytest.mark.parametrize("options", [{}, {"temperature": 0.9, "top_k": 9, "top_p": 0.8, "seed": 3}])
def test_generate(llama, options):
    flags = [
        part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)
    ]
    expected = linnet_json(
        "generate", llama, "--prompt", PROMPT, "--max-new", 20, "--ignore-eos", *flags
    )
    options = {"max_new_tokens": 20, "ignore_eos": True, **options}
    result = linnet.generate(llama, PROMPT, **options)
    assert (str(result), result.tokens) == (expected["text"], expected["tokens"])
    assert (result.prompt_tokens, result.stop_reason) == (expected["prompt_tokens"], "length")
    assert "".join(linnet.LanguageModel(llama).stream(PROMPT, **options)) == result.text


def test_chat_streams_and_stops(llama):
    model, options = linnet.LanguageModel(llama), {"max_new_tokens": 30, "ignore_eos": True}
    answer = model.chat([{"role": "user", "content": PROMPT}], **options)
    assert PROMPT in linnet.Tokenizer(llama).decode(answer.prompt_tokens)

    async def streamed():
        return "".join([piece async for piece in model.stream_chat(PROMPT, **options)])

    assert asyncio.run(streamed()) == linnet.chat(llama, PROMPT, **options).text == answer.text
    stop = next(letter for letter in answer.text[1:] if letter.isascii() and letter.isprintable())
    stopped = model.chat(PROMPT, stop=stop, **options)
    assert (stopped.text, stopped.stop_reason) == (answer.text.partition(stop)[0], "stop")

    threads = threading.active_count()
    with model.stream(PROMPT, ignore_eos=True) as stream:
        next(stream)
    assert threading.active_count() == threads
    with pytest.raises(ValueError, match="temperature"):
        next(model.stream(PROMPT, temperature=-1))
    with pytest.raises(ValueError, match="'role' and a 'content'"):
        model.chat([{"text": PROMPT}])


def test_tokenizer(llama):
    reference = tokenizers.Tokenizer.from_file(str(llama / "tokenizer.json"))
    ours, text = linnet.Tokenizer(llama), "Ça va?\0 🐦"
    assert ours.encode(text) == reference.encode(text).ids
    assert ours.decode(ours.encode(text), skip_special_tokens=True) == text


def test_embed(tmp_path):
    model, texts = tiny_encoders.write_bert(tmp_path), [PROMPT, "Gulls."]
    expected = np.float32(linnet_json("embed", model, *texts, "--pooling", "cls", "--normalize"))
    embedder = linnet.Embedder(model, pooling="cls", normalize=True)
    np.testing.assert_allclose(embedder.embed(iter(texts)), expected, atol=1e-6)
    np.testing.assert_allclose(embedder.embed(texts[1]), expected[1], atol=1e-6)
    assert linnet.embed(model, []).shape == (0, embedder.dimensions)
    with pytest.raises(ValueError, match="tokens"):
        embedder.embed(PROMPT * 999, truncate=False)


def test_what_is_spoken_is_heard(tmp_path):
    audio = linnet.speak(SENTENCE, support.voice_path(support.DEFAULT_VOICE))
    audio.save(tmp_path / "ferry.flac")
    whisper = linnet.Transcriber("openai/whisper-tiny")
    result = whisper.transcribe(tmp_path / "ferry.flac", timestamps=True)
    assert (result.language, result.duration) == ("en", pytest.approx(audio.duration, abs=0.01))
    assert result.text == SENTENCE
    assert result.srt.startswith("1\n00:00:00,")
    stereo = np.stack([audio.samples] * 2, 1)
    segments = whisper.stream(stereo, sample_rate=audio.sample_rate, timestamps=True)
    assert [one.text for one in segments] == [one.text for one in result.segments]
    with pytest.raises(ValueError, match="sample_rate"):
        whisper.transcribe(audio.samples)


def test_classify_takes_any_form_of_picture(tmp_path):
    model = vision_support.colour_classifier(tmp_path / "colours.onnx")
    picture = vision_support.scene()
    path = vision_support.saved(picture, tmp_path / "scene.png")
    [expected] = linnet_json("classify", model, path, "--top-k", 2)
    for image in (path, str(path), path.read_bytes(), Image.open(path), np.asarray(picture)):
        found = linnet.classify(model, image, top_k=2)
        assert [dataclasses.asdict(one) for one in found] == [
            pytest.approx(one, abs=1e-5) for one in expected
        ]
    [expected] = linnet_json(
        "classify", model, path, "--image-mean", "1,0,0", "--image-colours", "bgr"
    )
    classifier = linnet.Classifier(model, mean=(1, 0, 0), colours="bgr")
    assert classifier.classify(path)[0].score == pytest.approx(expected[0]["score"], abs=1e-5)
    with pytest.raises(ValueError, match="uint8"):
        classifier.classify(np.zeros((9, 9, 3)))


def test_detect(tmp_path):
    rows = [[[2.0, 2, 30, 40, 0.9, 1], [9, 9, 20, 20, 0.4, 0]]]
    model = vision_support.constant_model(tmp_path / "boxes.onnx", {"y": rows})
    path = vision_support.saved(vision_support.scene(), tmp_path / "scene.png")
    [[expected, _]] = linnet_json("detect", model, path)
    [found] = linnet.detect(model, path, threshold=0.5, draw=tmp_path / "drawn.png")
    assert (found.label, found.box) == (expected["label"], pytest.approx(expected["box"], abs=0.1))
    assert not np.array_equal(Image.open(tmp_path / "drawn.png"), Image.open(path))


def test_extract(tmp_path):
    path = vision_support.saved(vision_support.printed(RECEIPT), tmp_path / "receipt.png")
    page = linnet.extract(path, ocr=vision_support.OCR_MODELS)
    assert (page.receipt["total"]["value"], page.lines[0].text) == (14.31, "Harbour Bakery")
    qa = vision_support.tiny_answerer(tmp_path / "qa")
    answers = linnet.Extractor(vision_support.OCR_MODELS, qa=qa).extract(path, ask="a").answers
    assert answers["a"].text.split()[0] in page.text


def test_pack(llama, tmp_path):
    report = linnet.pack(llama, tmp_path / "python.lef", weights="int8", name="tiny")
    assert report.bytes == (tmp_path / "python.lef").stat().st_size
    assert 0 < report.error < 0.1
    support.linnet("pack", llama, "--weights", "int8", "-o", tmp_path / "command.lef")
    ours, theirs = (
        linnet.generate(tmp_path / name, PROMPT) for name in ("python.lef", "command.lef")
    )
    assert ours.tokens == theirs.tokens
