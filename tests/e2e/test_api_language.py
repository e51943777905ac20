"""The C API's models of text and speech, and their examples, against the commands."""

import contextlib
import json
import os
import re
import subprocess

import numpy as np
import pytest
import tokenizers

import capi
import language_api as api
import offered_models
import sound_server
import support
from bench import serving
from serve_support import voice
from test_install import BUILT_EXAMPLES, run
from test_transcribe import RATE, babble, wav

ASSISTANT = BUILT_EXAMPLES / "assistant_cpp"
INSTRUCTIONS = "You are a voice assistant. Answer in one or two short sentences."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return offered_models.write_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(autouse=True)
def no_handle_is_left():
    count = capi.function("linnet_live_handle_count")
    before = count()
    yield
    assert count() == before


@contextlib.contextmanager
def context_of(name, **fields):
    with (
        api.loaded("language_model", name, **fields) as model,
        api.owned("context", "context_create", model, None) as context,
    ):
        yield context


@pytest.mark.parametrize("special", [True, False])
def test_tokens_are_those_of_tokenizers(folder, special):
    reference = tokenizers.Tokenizer.from_file(str(folder / "llama/tokenizer.json"))
    with api.owned("tokenizer", "tokenizer_load", folder / "llama") as tokenizer:
        assert capi.make("linnet_tokenizer_get_size", tokenizer) == reference.get_vocab_size()
        for text in ("", "船 🚢\0</s> é"):
            ids = reference.encode(text, add_special_tokens=special).ids
            assert api.encode(tokenizer, text, special) == ids
            for some in (ids, ids[:3]):
                assert api.decode(tokenizer, some, special) == reference.decode(some, special)


@pytest.mark.parametrize(("model", "command"), [("llama", "generate"), ("t5", "seq2seq")])
@pytest.mark.parametrize(
    ("flags", "weights", "fields"),
    [
        ([], 0, {}),
        (["--weights", "int4"], api.WEIGHTS["int4"], {}),
        (["--repetition-penalty", 3], 0, {"repetition_penalty": 3}),
        (
            ["--temperature", 2, "--top-k", 30, "--top-p", 0.9, "--seed", 7, "--ignore-eos"],
            0,
            {"temperature": 2, "top_k": 30, "top_p": 0.9, "seed": 7, "ignore_end_tokens": True},
        ),
    ],
)
def test_generation_is_that_of_the_commands(folder, model, command, flags, weights, fields):
    expected = support.linnet_json(command, folder / model, "-p", "Où?", "--max-new", 60, *flags)
    ids = np.int32(expected["prompt_tokens"])
    with context_of(folder / model, weights=weights) as context:
        result = api.write(context, "context_generate", "Où?", max_new_tokens=60, **fields)
        assert result.items() <= expected.items()
        again = api.write(
            context, "context_generate_from_tokens", ids, ids.size, max_new_tokens=60, **fields
        )
    assert again == result | {"reused_tokens": ids.size - 1 if model == "llama" else 0}


def test_chat_is_that_of_the_command(folder):
    flags = ["--system", "Be brief", "--max-new", 9, "--json"]
    lines = support.linnet("chat", folder / "llama", *flags, stdin="One\nTwo").stdout.split("\n")
    history = [("system", "Be brief")]
    with context_of(folder / "llama") as context:
        for question, line in zip(["One", "Two"], lines[:2], strict=True):
            history.append(("user", question))
            given = api.messages(history), len(history)
            result = api.write(context, "context_chat", *given, max_new_tokens=9)
            assert result.items() <= json.loads(line).items()
            history.append(("assistant", result["text"]))
    assert result["reused_tokens"] > 0


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ([], {}),
        (["--pooling", "cls", "--normalize"], {"pooling": 2, "normalize": True}),
        (["--pooling", "lasttoken", "--prompt", "query: "], {"pooling": 3, "prompt": b"query: "}),
        (["--pooling", "max", "--weights", "int8"], {"pooling": 4, "weights": api.WEIGHTS["int8"]}),
    ],
)
def test_embeddings_are_those_of_the_command(folder, flags, fields):
    texts = ["The ferry left.", "船 🚢", "a" * 50]
    expected = np.float32(support.linnet_json("embed", folder / "bert", *texts, *flags))
    with api.loaded("embedder", folder / "bert", **fields) as embedder:
        info = api.info_of("embedder", embedder)
        assert (info.dimensions, info.longest_text) == (32, 40)
        np.testing.assert_array_equal(api.embed(embedder, texts), expected)
        assert api.embed(embedder, []).shape == (0, 32)
        with pytest.raises(capi.Error, match=r"text 3 has 5\d tokens.* at most 40"):
            api.embed(embedder, texts, refuse_long_texts=True)


@pytest.mark.parametrize(
    ("rate", "flags", "fields"),
    [
        (RATE, [], {}),
        (22050, ["-l", "French", "--translate"], {"language": b"French", "translate": True}),
        (
            RATE,
            ["--prompt", "Zoë", "--temperature", 2, "--seed", 3],
            {"prompt": "Zoë".encode(), "temperature": 2, "seed": 3},
        ),
    ],
)
def test_transcriptions_are_those_of_the_command(folder, rate, flags, fields):
    sound = wav(babble(8), rate)
    samples = serving.samples_of_wav(sound) / 32768

    def printed(flag):
        return support.linnet("transcribe", folder / "whisper", *flags, flag, stdin=sound).stdout

    expected = json.loads(printed("--json")) | {"srt": printed("--srt"), "vtt": printed("--vtt")}
    heard = []
    with api.loaded("transcriber", folder / "whisper") as transcriber:
        info = api.info_of("transcriber", transcriber)
        assert (info.sample_rate, info.is_multilingual) == (RATE, True)
        with pytest.raises(capi.Error) as stopped:
            api.transcribe(transcriber, samples, rate, lambda _: capi.CANCELLED)
        result = api.transcribe(
            transcriber, samples, rate, lambda one: heard.append(one) or capi.OK, **fields
        )
        assert api.transcribe(transcriber, np.zeros(rate), rate)["segments"] == []
    assert stopped.value.status == capi.CANCELLED
    assert result == {key: expected[key] for key in result}
    assert heard == result["segments"] != []


@pytest.mark.parametrize(
    ("kind", "name", "words"),
    [
        ("language_model", "bert", "encodes text"),
        ("embedder", "whisper", "recognises speech"),
        ("transcriber", "llama", "continues text"),
        ("language_model", "missing", "missing"),
    ],
)
def test_a_wrong_model_is_named(folder, kind, name, words):
    with pytest.raises(capi.Error, match=words), api.loaded(kind, folder / name):
        pass


def test_the_c_example_generates(folder):
    printed = subprocess.check_output([BUILT_EXAMPLES / "generate_c", folder / "llama", "Hi"])
    command = ["generate", folder / "llama", "-p", "Hi", "--max-new", 64]
    assert printed.decode() == support.linnet_json(*command)["text"] + "\n"


def test_the_assistant_speaks_the_answer_to_what_it_heard(folder, tmp_path):
    (tmp_path / "in.wav").write_bytes(wav(babble(2)))
    models = [folder / "whisper", folder / "llama", voice()]
    printed = subprocess.check_output(
        [ASSISTANT, tmp_path / "in.wav", tmp_path / "out.wav", *models]
    )
    question = support.linnet_json("transcribe", models[0], tmp_path / "in.wav")["text"]
    flags = ["--system", INSTRUCTIONS, f"--prompt={question}", "--max-new", 100]
    answer = support.linnet_json("chat", models[1], *flags)["text"]
    assert printed.decode() == f"You: {question}\nAssistant: {answer}\n"
    assert serving.samples_of_wav((tmp_path / "out.wav").read_bytes()).any()


@pytest.mark.full
def test_the_assistant_answers_a_real_question(tmp_path):
    question, answer = tmp_path / "question.wav", tmp_path / "answer.wav"
    support.linnet("speak", "What is the capital of France?", "-o", question)
    heard, written = run(ASSISTANT, question, answer).splitlines()
    assert heard == "You: What is the capital of France?"
    assert "Paris" in written
    np.testing.assert_allclose(
        serving.samples_of_wav(answer.read_bytes()).astype(int),
        serving.spoken(written.removeprefix("Assistant: ")),
        atol=serving.MAX_SAMPLE_ERROR,
    )
    spoken = support.linnet_json("transcribe", "openai/whisper-tiny", answer)["text"]
    assert re.search("capital.*Paris", spoken)


@pytest.mark.full
def test_the_assistant_talks_through_a_microphone_and_a_speaker():
    question = serving.spoken("What is the capital of France?") / 32768
    with sound_server.SoundServer() as server:
        server.run("pactl", "set-default-sink", "second")  # the microphone hears "first"
        played = server.listen("second")
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([ASSISTANT], env=os.environ | server.env, **options) as process:
            try:
                assert "Listening" in process.stderr.readline()
                server.play(np.concatenate([np.zeros(22050), question]))
                assert process.stdout.readline() == "You: What is the capital of France?\n"
                assert "Paris" in process.stdout.readline()
                assert "Listening" in process.stderr.readline()
            finally:
                process.kill()
        sound = wav(played(), 22050)
    assert "Paris" in support.linnet_json("transcribe", "openai/whisper-tiny", stdin=sound)["text"]
