"""`linnet serve --model`: names, embeddings, transcriptions and limits, with OpenAI's client."""

import json
import signal
import zlib

import numpy as np
import onnx.parser
import openai
import pytest
import tokenizers

import support
import tiny_encoders
from bench import serving
from offered_models import (
    CHAT,
    COMPLETE,
    EMBED,
    GREEDY,
    HELLO,
    QUIETLY,
    TRANSCRIBE,
    client_of,
    refused,
    start,
    write_all,
)
from serve_support import ask, connect, in_hand, refusal, reply_on, until_metric, voice
from test_transcribe import babble, wav
from tiny_llama import BOS

pytestmark = QUIETLY

ENDLESS = {"model": "endless", "prompt": "Hi", "max_tokens": 10**6, "ignore_eos": True}
SOUND = wav(babble(8))
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def server(folder):
    with start(folder, "llama plain picky t5 bert whisper") as running:
        yield running


@pytest.fixture
def client(server):
    with client_of(server) as opened:
        yield opened


def form(*parts):
    head = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\n'
    return b"".join(head.format(name).encode() + data + b"\r\n" for name, data in parts) + b"--b--"


def send(server, path, body, headers=None):
    """A request whose reply is not read."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
    head = f"POST {path} HTTP/1.1\r\n{lines}Content-Length: {len(data)}\r\n\r\n"
    return connect(server, head.encode() + data)


def test_the_models_are_listed_by_names_that_are_no_paths(client):
    names = ["llama", "plain", "picky", "t5", "bert", "whisper"]
    assert [model.id for model in client.models.list()] == names
    assert client.models.retrieve("bert").id == "bert"
    assert refused(client.models.retrieve, model="tts-1").status_code == 404


def test_a_request_names_only_what_is_offered(client, folder):
    def complete(model):
        return client.completions.create(model=model, prompt="Hi").model

    assert [complete(name) for name in ("t5", str(folder / "plain"))] == ["t5", "plain"]
    assert complete("gpt-3.5-turbo-instruct") == "llama"
    for name in (str(folder / "endless"), "endless", "owner/name", "gpt-4/x"):
        error = refused(complete, model=name)
        assert (error.status_code, error.code) == (404, "model_not_found")
        assert "it offers llama, plain, picky, t5" in error.message
    assert refused(complete, model="bert").code == "wrong_kind_of_model"
    error = refused(client.chat.completions.create, model="plain", messages=HELLO)
    assert (error.status_code, "/v1/completions" in error.message) == (400, True)


def test_without_a_voice_speech_is_refused(server):
    for method, path in [("POST", "/v1/audio/speech"), ("POST", "/synthesize"), ("GET", "/info")]:
        reply = ask(server, method, path, {"input": "Hi", "text": "Hi"})
        assert refusal(reply) == (400, "voice_not_found")
    with server.wyoming() as wyoming:
        wyoming.send("synthesize", text="Hi", voice={"language": "en"})
        assert wyoming.read().data["code"] == "voice_not_found"


def test_embeddings_are_those_of_the_command(client, folder):
    texts = ["The ferry left.", "船 🚢", "At noon"]
    expected = np.float32(support.linnet_json("embed", folder / "bert", *texts))
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "bert/tokenizer.json"))
    ids, bare = (
        [tokenizer.encode(t, add_special_tokens=s).ids for t in texts] for s in (True, False)
    )

    def embed(given, **settings):
        reply = client.embeddings.create(model="text-embedding-3-small", input=given, **settings)
        assert [entry.index for entry in reply.data] == [*range(len(reply.data))]
        assert reply.usage.prompt_tokens == sum(map(len, ids[: len(reply.data)]))
        return np.float32([entry.embedding for entry in reply.data])

    for vectors in (embed(texts), embed(texts, encoding_format="float"), embed(ids), embed(bare)):
        np.testing.assert_array_equal(vectors, expected)
    for one in (texts[0], ids[0]):
        np.testing.assert_allclose(embed(one, dimensions=5), expected[:1, :5], atol=1e-5)


def test_any_ids_of_the_vocabulary_are_embedded(client, folder):
    ids = [200, 201, 130]  # bytes that spell no text
    reply = client.embeddings.create(model="bert", input=ids)
    [[states]] = support.run_model(folder / "bert", {"input_ids": np.array([[BOS, *ids]])})
    np.testing.assert_allclose(reply.data[0].embedding, states.mean(0), atol=1e-5)
    assert refused(client.embeddings.create, model="bert", input=[9906]).status_code == 400


def test_an_onnx_encoder_of_an_unknown_architecture_is_for_embeddings(tmp_path):
    model = tiny_encoders.write_bert(tmp_path / "electra", model_type="electra")
    (model / "model.safetensors").unlink()
    graph = """<ir_version: 8, opset_import: ["": 17]>
        encoder (int64[batch, length] input_ids) => (float[batch, length, 1] states) {
            axes = Constant<value_ints = [2]>()
            columns = Unsqueeze(input_ids, axes)
            states = Cast<to = 1>(columns)
        }"""
    onnx.save(onnx.parser.parse_model(graph), model / "model.onnx")
    with start(tmp_path, "electra") as server:
        reply = ask(server, "POST", EMBED, {"input": [6, 8]})
    assert reply.json["data"][0]["embedding"] == [(BOS + 6 + 8) / 3]


def test_a_long_text_is_cut_only_on_request(client, folder):
    request = {"model": "bert", "input": ["a", "b" * 50]}
    error = refused(client.embeddings.create, **request)
    assert "input[1] has 51 tokens, but the model's context holds 40" in error.message
    cut = client.embeddings.create(**request, extra_body={"truncate": True}).data[1].embedding
    np.testing.assert_allclose(
        cut, support.linnet_json("embed", folder / "bert", "b" * 50)[0], atol=1e-5
    )
    with start(folder, "bert", "--truncate") as server, client_of(server) as lenient:
        assert lenient.embeddings.create(**request).data[1].embedding == cut
        error = refused(lenient.embeddings.create, **request, extra_body={"truncate": False})
        assert error.code == "context_length_exceeded"


def test_transcripts_are_those_of_the_command(client, folder):
    def printed(*flags):
        return support.linnet("transcribe", folder / "whisper", *flags, stdin=SOUND).stdout

    def transcribe(**settings):
        file = ('a "b"; name=c.wav', SOUND)
        return client.audio.transcriptions.create(model="whisper-1", file=file, **settings)

    expected = json.loads(printed("--json"))
    assert (transcribe().text, transcribe().usage.seconds) == (expected["text"], 8)
    for name, flags in {"text": [], "srt": ["--srt"], "vtt": ["--vtt"]}.items():
        assert transcribe(response_format=name) == printed(*flags)
    *deltas, done = transcribe(stream=True)
    assert "".join(event.delta for event in deltas) == done.text == expected["text"]

    verbose = transcribe(response_format="verbose_json", timestamp_granularities=["segment"])
    openai.types.audio.TranscriptionVerbose.model_validate(verbose.to_dict())
    assert verbose.language == {"en": "english", "fr": "french"}[expected["language"]]
    for ours, theirs in zip(verbose.segments, expected["segments"], strict=True):
        assert ours.to_dict().items() >= theirs.items()
        text = ours.text.encode()
        assert ours.compression_ratio == len(text) / len(zlib.compress(text))

    flags = ["--language", "fr", "--prompt", "Zoë", "--temperature", 0.9]
    assert transcribe(language="fr", prompt="Zoë", temperature=0.9).text + "\n" == printed(*flags)
    translation = client.audio.translations.create(model="whisper", file=SOUND)
    assert translation.text + "\n" == printed("--translate") != printed()


@pytest.mark.parametrize(
    ("settings", "code", "param"),
    [
        ({"file": b"<html>"}, "invalid_audio", "file"),
        ({"file": SOUND[:9999]}, "invalid_audio", "file"),
        ({"language": "frensh"}, "invalid_value", "language"),
        ({"prompt": "<|translate|>"}, "invalid_value", "prompt"),
        ({"temperature": 7}, "invalid_value", "temperature"),
        ({"response_format": "diarized_json"}, "unsupported_format", "response_format"),
        ({"response_format": "srt", "stream": True}, "invalid_value", "response_format"),
        ({"timestamp_granularities": ["word"]}, "unsupported_value", "timestamp_granularities"),
        ({"include": ["logprobs"]}, "unsupported_parameter", "include"),
        ({"extra_body": {"langauge": "fr"}}, "unsupported_parameter", "langauge"),
        ({"model": "llama"}, "wrong_kind_of_model", "model"),
    ],
)
def test_bad_transcriptions_are_refused(client, settings, code, param):
    request = {"model": "whisper", "file": SOUND} | settings
    error = refused(client.audio.transcriptions.create, **request)
    assert (error.status_code, error.code, error.param) == (400, code, param)


def test_forms_as_other_clients_write_them(server):
    short = wav(babble(1))
    expected = ask(server, "POST", TRANSCRIBE, form(("file", short)), FORM).json["text"]
    part = b"Content-Type: audio/wav\r\ncontent-disposition: form-data; filename=a; name=file"
    body = b"A preamble\r\n--a;b \r\n" + part + b"\r\n\r\n" + short + b"\r\n--a;b--\r\nmore"
    headers = {"Content-Type": 'Multipart/Form-Data; charset=utf-8; boundary="a;b"'}
    assert ask(server, "POST", TRANSCRIBE, iter([body]), headers).json["text"] == expected != ""
    extras = form(("vad_filter", b"true"), ("word_timestamps", b"False"), ("file", short))
    assert ask(server, "POST", TRANSCRIBE, extras, FORM).json["text"] == expected

    whole = form(("model", b"whisper"), ("file", b"RIFF"))
    for size in range(len(whole)):
        assert refusal(ask(server, "POST", TRANSCRIBE, whole[:size], FORM)) == (400, "invalid_form")
    assert refusal(ask(server, "POST", TRANSCRIBE, form(), FORM)) == (400, "invalid_value")
    assert refusal(ask(server, "POST", TRANSCRIBE, {"file": "a.wav"})) == (415, "invalid_http")


def test_keys_and_sizes(folder):
    flags = ["--api-key", "secret", "--max-body", 999, "--max-upload", 99_999, "--max-audio", 60]
    key = {"Authorization": "Bearer secret"}
    with start(folder, "llama bert whisper", *flags) as server:
        for path in (CHAT, COMPLETE, EMBED, TRANSCRIBE, "/v1/audio/translations"):
            assert refusal(ask(server, "POST", path, {})) == (401, "invalid_api_key")
            size, flag = (100_000, "--max-upload") if "audio" in path else (1000, "--max-body")
            with server.http() as connection:  # no body follows
                connection.request("POST", path, None, FORM | key | {"Content-Length": size})
                reply = connection.getresponse()
                assert (reply.status, flag in reply.read().decode()) == (413, True)
        with client_of(server, "secret") as client:
            transcribe = client.audio.transcriptions.create
            assert transcribe(model="whisper", file=wav(babble(1))).text
            assert refused(transcribe, model="whisper", file=SOUND).status_code == 413
            error = refused(transcribe, model="whisper", file=wav(np.zeros(70 * 200), rate=200))
            assert error.code == "audio_too_long"


def test_uploads_share_a_bounded_memory(folder):
    head = f"POST {TRANSCRIBE} HTTP/1.1\r\nContent-Type: {FORM['Content-Type']}\r\n"
    head += f"Expect: 100-continue\r\nContent-Length: {300 << 20}\r\n\r\n"
    with (
        start(folder, "whisper", "--max-upload", 300 << 20) as server,
        connect(server, head.encode()) as first,
    ):
        assert first.recv(99).startswith(b"HTTP/1.1 100")
        with connect(server, head.encode()) as second:
            assert refusal(reply_on(second)) == (429, "overloaded")


def test_the_queue_is_bounded_and_those_who_leave_cancel_their_work(folder):
    # It can write no end token, and has room for a quarter of a million others.
    tiny_encoders.write_whisper(
        folder / "rambler", context=1 << 18, suppress_tokens=[*range(94, 265)]
    )
    limits = ["--max-active", 1, "--max-queue", 1]
    with start(folder, "endless bert whisper rambler", *limits) as server:
        with send(server, COMPLETE, ENDLESS):
            until_metric(server, "requests_active", 1)
            with send(server, EMBED, {"input": "Hi"}):
                until_metric(server, "requests_queued", 1)
                chat = ask(server, "POST", CHAT, {"messages": HELLO})
                heard = ask(server, "POST", TRANSCRIBE, form(("file", SOUND)), FORM)
                assert refusal(chat) == refusal(heard) == (429, "overloaded")
            # While it still waits. Once its turn came, it might end before its client was missed.
            until_metric(server, "requests_cancelled_total", 1)
        until_metric(server, "requests_cancelled_total", 2)

        # Reading this prompt would take hours.
        with send(server, COMPLETE, ENDLESS | {"prompt": "a" * 1_000_000}):
            until_metric(server, "requests_active", 1)
        with send(server, COMPLETE, ENDLESS | {"stream": True}) as connection:
            assert connection.recv(99).startswith(b"HTTP/1.1 200")
        until_metric(server, "requests_cancelled_total", 4)
        with send(server, TRANSCRIBE, form(("model", b"rambler"), ("file", wav(babble(1)))), FORM):
            until_metric(server, "requests_active", 1)
        until_metric(server, "requests_cancelled_total", 5)
        assert in_hand(server) == 0

        expected = support.linnet_json("generate", folder / "endless", "-p", "Hi", "--max-new", 12)
        reply = ask(server, "POST", COMPLETE, {"prompt": "Hi", **GREEDY})
        assert reply.json["choices"][0]["text"] == expected["text"]
        expected = support.linnet_json("transcribe", folder / "whisper", stdin=SOUND)
        reply = ask(server, "POST", TRANSCRIBE, form(("file", SOUND)), FORM)
        assert reply.json["text"] == expected["text"]


def test_a_stream_that_is_not_read_keeps_nobody_waiting(folder):
    stream = ENDLESS | {"stream": True}
    with start(folder, "endless", "--max-active", 1) as server, send(server, COMPLETE, stream):
        until_metric(server, "requests_stalled", 1)
        assert ask(server, "POST", CHAT, {"messages": HELLO, **GREEDY}).status == 200


def test_sigterm_finishes_what_is_in_hand_and_a_second_cancels_it(folder):
    with (
        start(folder, "endless", "--max-active", 2) as server,
        send(server, COMPLETE, ENDLESS) as endless,
        client_of(server) as client,
    ):
        until_metric(server, "requests_active", 1)
        chunks = client.completions.create(
            model="endless",
            prompt="Hi",
            max_tokens=2000,
            stream=True,
            extra_body={"ignore_eos": True},
        )
        server.process.send_signal(signal.SIGTERM)
        assert [*chunks][-1].choices[0].finish_reason == "length"
        assert server.process.poll() is None
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(serving.PATIENCE_SECONDS) == 0
        assert endless.recv(99) == b""


@pytest.mark.parametrize("flags", [["--weights", "int4"], ["--precision", "bf16"]])
def test_weights_are_rounded_beside_a_voice(folder, flags):
    with start(folder, "bert", "--voice", voice(), *flags) as server, client_of(server) as client:
        ours = np.float32(client.embeddings.create(model="bert", input="Hi").data[0].embedding)
        rounded, exact = (
            np.float32(support.linnet_json("embed", folder / "bert", "Hi", *more)[0])
            for more in (flags, [])
        )
        np.testing.assert_allclose(ours, rounded, atol=1e-5)
        assert np.abs(ours - exact).max() > 1e-3
        assert client.audio.speech.create(model="tts-1", voice="alloy", input="Hi.").content
        assert [model.id for model in client.models.list()][:3] == ["bert", "linnet", "tts-1"]
        assert refused(client.completions.create, model="gpt-4", prompt="Hi").status_code == 404


def test_bad_models_stop_the_start(folder):
    def error(*flags, status=1):
        return support.linnet("serve", "--port", 0, *flags, status=status, timeout=120).stderr

    assert "missing" in error("--model", folder / "missing")
    assert "called llama" in error("--model", folder / "llama", "--model", f"{folder}/llama/")
    assert "--model" in error("--weights", "int8", status=2)


@pytest.mark.full
def test_real_models_answer_as_their_references_do():
    import sentence_transformers
    import transformers

    import test_whisper

    chat, embedder = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
    flags = ["--model", chat, "--model", embedder, "--model", test_whisper.TINY]
    with serving.linnet_server(*flags) as server, client_of(server) as client:
        assert client.models.retrieve(chat).id == chat
        tokenizer = transformers.AutoTokenizer.from_pretrained(chat)
        model = transformers.AutoModelForCausalLM.from_pretrained(chat, dtype="float32")
        messages = []
        for question in ("What is the capital of France?", "And of Italy?"):
            messages.append({"role": "user", "content": question})
            reply = client.chat.completions.create(
                model="SmolLM2-135M-Instruct", messages=messages, temperature=0, max_tokens=24
            )
            prompt = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_tensors="pt"
            )
            ids = model.generate(**prompt, max_new_tokens=24, do_sample=False)[0]
            text = tokenizer.decode(ids[reply.usage.prompt_tokens :], skip_special_tokens=True)
            assert (reply.choices[0].message.content, reply.usage.total_tokens) == (text, len(ids))
            messages.append({"role": "assistant", "content": text})
        assert reply.usage.prompt_tokens_details.cached_tokens > 40

        texts = ["The ferry left at dawn.", "Don't pay $4.50 for 船 🚢!"]
        reference = sentence_transformers.SentenceTransformer(embedder, device="cpu")
        expected = reference.encode(texts)
        short = expected[:, :64] / np.linalg.norm(expected[:, :64], axis=1, keepdims=True)
        for given, size, vectors in [
            (texts, 384, expected),
            (reference.tokenizer(texts).input_ids, 64, short),
        ]:
            reply = client.embeddings.create(model=embedder, input=given, dimensions=size)
            np.testing.assert_allclose(
                [entry.embedding for entry in reply.data], vectors, atol=1e-5
            )

        processor, whisper = test_whisper.reference(test_whisper.TINY)
        samples = test_whisper.speech("short")
        ids = whisper.generate(test_whisper.features_of(processor.feature_extractor, samples))[0]
        heard = client.audio.transcriptions.create(
            model="whisper-1", file=wav(samples * 32768 / 32767)
        )
        assert heard.text == processor.decode(ids, skip_special_tokens=True).strip()
