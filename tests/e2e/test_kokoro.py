"""Kokoro's voices, on a tiny model with its interface and, with --full, on the real one."""

import ctypes
import io
import json
import re
import zipfile

import numpy as np
import onnx
import pytest

import capi
import mock_hub
import support
import tiny_kokoro
from bench import kokoro_files
from bench.kokoro_files import REPOSITORY
from speech_api import AUDIO_EVENT, CANCELLED_EVENT, END_EVENT, loaded, made, samples_of
from speech_support import error_of, make_voice
from tiny_kokoro import FRAME, RATE, styles

TEXT = "Hello there, my friend."
SILENCE, MARGIN, AFTER_MARK = 0.002, 600, 3600


@pytest.fixture(autouse=True)
def hub(tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    hub.files[REPOSITORY] = tiny_kokoro.files()
    yield hub
    hub.close()


@pytest.fixture
def folder(tmp_path):
    return tiny_kokoro.make_folder(tmp_path / "kokoro")


@pytest.fixture
def speak(hub):
    def samples_of(voice, *flags, text=TEXT):
        command = ["speak", text, "--raw", "--voice", voice, *flags]
        return np.frombuffer(support.linnet(*command, env=hub.env, text=False).stdout, "<i2")

    return samples_of


@pytest.fixture
def pieces(hub):
    def of(text, voice="af_heart", *flags):
        command = ["speak", "--print-ids", "--voice", voice, *flags]
        return support.linnet_json(*command, stdin=text, env=hub.env)

    return of


@pytest.fixture
def refusal(hub):
    return lambda voice, *flags: error_of(
        "speak", TEXT, "--raw", "--voice", voice, *flags, env=hub.env
    )


def reference(ids, voice, speed=1.0):
    """ONNX Runtime's audio and durations."""
    session = support.reference_session(
        onnx.load_from_string(tiny_kokoro.model(gives_durations=True))
    )
    inputs = {"input_ids": [ids], "style": voice[len(ids) - 3], "speed": np.float32([speed])}
    audio, durations = session.run(None, inputs)
    return audio[0], durations


def kept(audio, after=AFTER_MARK):
    """The range that is left when the silence at both ends is cut."""
    heard = np.flatnonzero(np.abs(audio) > SILENCE)
    return slice(max(heard[0] - MARGIN, 0), heard[-1] + 1 + round(after))


@pytest.fixture
def check(pieces):
    """That samples are those of ONNX Runtime for TEXT and these styles."""

    def against(samples, voice, speed=1.0, language="af_heart"):
        [piece] = pieces(TEXT, language)
        audio, _ = reference(piece["ids"], voice.astype(np.float32), speed)
        expected = audio[kept(audio, AFTER_MARK / speed)]
        assert support.relative_l2(samples / 32767, expected) < 1e-3

    return against


def test_every_published_symbol_has_its_id(pieces):
    vocabulary = {symbol: id for symbol, id in kokoro_files.vocabulary().items() if symbol != "$"}
    for start in range(0, len(vocabulary), 40):
        symbols = "a" + "ə".join(list(vocabulary)[start : start + 40]) + "a"
        ids = [piece["ids"] for piece in pieces(symbols, "af_heart", "--phonemes")]
        assert {(piece[0], piece[-1]) for piece in ids} == {(0, 0)}
        assert [id for piece in ids for id in piece[1:-1]] == [vocabulary[c] for c in symbols]


# The English is that of misaki 0.9.4's dictionaries, with T for a flap as it gives it to Kokoro.
@pytest.mark.parametrize(
    ("voice", "text", "phonemes"),
    [
        ("af_heart", "a little choice", "ɐ lˈɪTᵊl ʧˈYs"),
        ("af_heart", "judge nice houses", "ʤˈʌʤ nˈIs hˈWzᵻz"),
        ("af_heart", "birds go away", "bˈɜɹdz ɡˌO əwˈA"),
        ("af_heart", "weather", "wˈɛðəɹ"),
        ("bf_emma", "fair black boats", "fˈɛː blˈak bˈQts"),
        ("ef_dora", "mucho aire", "mˈuʧo ˈIɾe"),
    ],
)
def test_phonemes_are_in_kokoros_notation(hub, pieces, voice, text, phonemes):
    hub.files[REPOSITORY]["voices/ef_dora.bin"] = styles("ef_dora").tobytes()
    assert [piece["phonemes"] for piece in pieces(text, voice)] == [phonemes]


@pytest.mark.parametrize("file", ["tokenizer.json", "onnx/config.json"])
def test_a_vocabulary_beside_the_model_is_used(folder, pieces, file):
    vocabulary = {"vocab": {"h": 7, "ˈ": 8, "I": 9}}
    content = {"model": vocabulary} if file == "tokenizer.json" else vocabulary
    (folder / file).write_text(json.dumps(content))
    assert pieces("high", folder)[0]["ids"] == [0, 7, 8, 9, 0]


@pytest.mark.parametrize("speed", [1, 0.5, 1.7])
def test_the_audio_is_the_models_without_its_silence(speak, check, speed):
    check(speak("af_sky", "--speed", speed), styles("af_sky"), speed)


def test_blends(speak, check, folder):
    bella, sky = styles("af_bella"), styles("af_sky")
    check(speak("af_bella+af_sky"), (bella + sky) / 2)
    check(speak("af_bella(2)+af_sky(1)"), (2 * bella + sky) / 3)
    check(speak(f"{folder}/voices/af_bella.bin(0.25) + af_sky(0.75)"), (bella + 3 * sky) / 4)
    check(speak("bf_emma+af_sky"), (styles("bf_emma") + sky) / 2, language="bf_emma")


def test_a_voice_is_downloaded_before_the_model_and_once(hub, speak):
    audio = speak("af_heart")
    fetched = [request.path.split("/")[-1] for request in hub.requests if request.method == "GET"]
    assert fetched.index("af_heart.bin") < fetched.index("model.onnx")
    hub.requests.clear()
    for voice in ("af_heart", REPOSITORY, f"{REPOSITORY}:onnx/model.onnx", "af_heart@fp32"):
        np.testing.assert_array_equal(speak(voice), audio)
    assert hub.requests == []
    voices = support.linnet_json("voices", "kokoro", env=hub.env)
    assert len(voices) == 54
    assert [voice["name"] for voice in voices if voice["cached"]] == ["af_heart"]


def test_a_missing_voice_fails_before_the_model_is_downloaded(hub, refusal):
    assert "--voice path/to/am_adam.bin" in refusal("am_adam")
    assert "did you mean af_heart?" in refusal("af_hart")
    assert "did you mean af_heart" in refusal("af-heart")
    assert hub.downloads() == []


def test_the_model_can_be_chosen(hub, folder):
    def model_of(*flags):
        command = ["speak", "Hi.", "-o", folder / "out.wav", "--voice", *flags]
        return support.linnet_json(*command, env=hub.env)["model"]

    for variant in ("fp16", "quantized"):
        hub.files[REPOSITORY][f"onnx/model_{variant}.onnx"] = tiny_kokoro.model(ids=variant)
    own = folder / "onnx/model_fp16.onnx"
    own.write_bytes(tiny_kokoro.model())
    cached = hub.snapshot(REPOSITORY) / "onnx"
    assert model_of("af_sky@fp16") == str(cached / "model_fp16.onnx")
    assert model_of("af_sky", "--voice-model", "q8") == str(cached / "model_quantized.onnx")
    assert model_of(f"af_sky+af_bella@{own}", "--voice-model", "q8") == str(own)
    assert model_of(folder / "voices/af_sky.bin") == str(folder / "onnx/model.onnx")
    assert model_of(f"{folder}/voices/af_sky.bin@fp16") == str(own)
    assert model_of(folder, "--voice-model", "fp16") == str(own)


def test_a_chosen_model_speaks_for_the_voices_of_markup_too(hub, speak, check, folder, tmp_path):
    named = speak("af_sky", "--voice-model", folder / "onnx/model.onnx")
    piper = make_voice(tmp_path / "piper", audio={"sample_rate": RATE})
    document = f'<voice name="af_sky">{TEXT}</voice>'
    in_markup = speak(piper, "--ssml", "--voice-model", folder, text=document)
    assert hub.requests == []
    check(named, styles("af_sky"))
    check(in_markup, styles("af_sky"))


def test_a_chosen_model_that_cannot_be_used_is_not_passed_over(hub, folder, refusal, tmp_path):
    def warnings(voice, model):
        flags = ["--voice", voice, "--voice-model", model, "-o", tmp_path / "out.wav"]
        return support.linnet("speak", "Hi.", *flags, env=hub.env).stderr

    own = folder / "onnx/model.onnx"
    assert warnings(folder, "fp32") == warnings("af_sky", own) == ""
    assert "not one of Kokoro's" in warnings(make_voice(tmp_path / "piper"), "fp16")
    for voice, model in [(own, "fp16"), (folder, own), (REPOSITORY, own)]:
        assert warnings(voice, model).count(f"the model '{model}' is ignored") == 1
    assert "has no q4 model" in refusal(folder, "--voice-model", "q4")
    assert "no Kokoro model 'fp61'" in refusal("af_sky", "--voice-model", "fp61")


def test_a_model_is_a_voice_whose_speakers_lie_beside_it(hub, speak, check, folder, refusal):
    spoken = [
        speak(folder),
        speak(folder / "onnx/model.onnx", "--speaker", "bf_emma"),
        speak(folder, "--speaker", 2),
        speak(f"af_bella@{folder}"),
    ]
    assert "has no speaker 'anna'" in refusal(folder, "--speaker", "anna")
    assert hub.requests == []
    for samples, name in zip(spoken, ["af_heart", "bf_emma", "af_sky", "af_bella"], strict=True):
        check(samples, styles(name), language=name)


def test_another_repository_gives_its_own_voices(hub, speak, check):
    hub.files["some/one"] = {
        "k.onnx": tiny_kokoro.model(),
        "voices/af_heart.bin": styles("x").tobytes(),
    }
    hub.files["some/one"]["voices/af_own.bin"] = styles("y").tobytes()
    check(speak("some/one"), styles("x"))
    check(speak("some/one", "--speaker", "af_own"), styles("y"))
    check(speak("af_sky@some/one"), styles("af_sky"))
    hub.requests.clear()
    check(speak("some/one:k.onnx"), styles("x"))
    assert hub.requests == []


def test_markup_switches_voices_on_the_same_model_but_opens_no_file(hub, speak, check, folder):
    def document(voice):
        return f'<speak><voice name="{voice}">{TEXT}</voice></speak>'

    own = folder / "voices/af_heart.bin"
    samples = speak(own, "--ssml", text=document("bf_emma+af_sky"))
    assert hub.requests == []
    check(samples, (styles("bf_emma") + styles("af_sky")) / 2, language="bf_emma")
    command = ["speak", document("af_sky.bin(1)"), "--ssml", "--voice", own, "-o", "out.wav"]
    assert "not a file" in support.linnet(*command, env=hub.env, cwd=own.parent).stderr


def saved(save, *args, **arrays):
    content = io.BytesIO()
    save(content, *args, **arrays)
    return content.getvalue()


def save_checkpoint(content, array):
    """The members that matter of what torch.save writes."""
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("voice/data.pkl", b"\x80\x02ctorch\nFloatStorage\n")
        archive.writestr("voice/data/0", array.tobytes())


def test_voice_files_of_other_tools(speak, check, tmp_path):
    place = tmp_path / "a+b@c (1)"
    place.mkdir()
    mine, sky = styles("mine"), styles("af_sky")
    (place / "kokoro-v1.0.onnx").write_bytes(tiny_kokoro.model(ids="tokens"))
    (place / "voices-v1.0.bin").write_bytes(saved(np.savez, af_mine=mine, af_sky=sky))
    (place / "mine.npy").write_bytes(saved(np.save, mine.astype(np.float64)))
    (place / "mine.pt").write_bytes(saved(save_checkpoint, mine))
    check(speak(place / "mine.npy"), mine)
    check(speak(f"{place}/mine.pt+{place}/mine.npy"), mine)
    check(speak(place / "voices-v1.0.bin", "--speaker", "af_sky"), sky)
    check(speak(place / "kokoro-v1.0.onnx"), mine)
    check(speak(f"af_mine+af_sky@{place}"), (mine + sky) / 2)


GOOD = styles("af_heart")


def test_the_c_api_takes_models_blends_and_archives(check, folder, monkeypatch):
    def spoken(engine, **fields):
        options = capi.struct("linnet_speech_options", **fields)
        return 32767 * samples_of(capi.make("linnet_engine_synthesize", engine, TEXT, options))

    with loaded(folder) as engine:
        names = [capi.make("linnet_engine_get_speaker_name", engine, one) for one in range(3)]
        assert names == [b"af_heart", b"af_bella", b"af_sky"]
        check(spoken(engine), GOOD)
        check(spoken(engine, speaker=b"af_sky", speed=1.5), styles("af_sky"), 1.5)
    with loaded(f"bf_emma(3)+af_sky@{folder}") as engine:
        check(spoken(engine), (3 * styles("bf_emma") + styles("af_sky")) / 4, language="bf_emma")

    (folder / "all.npz").write_bytes(saved(np.savez, af_one=GOOD, af_two=styles("two")))
    monkeypatch.chdir(folder)
    with loaded("all.npz") as engine:
        monkeypatch.chdir(folder.parent)
        check(spoken(engine, speaker=b"af_two"), styles("two"))


def read_until(stream, kind):
    samples, event = [], capi.struct("linnet_event", kind=-1)
    while event.kind != kind:
        capi.call("linnet_stream_read", stream, 60_000, event)
        assert event.kind in (AUDIO_EVENT, kind), event.message
        samples.append(ctypes.string_at(event.pcm16, 2 * event.count))
    return np.frombuffer(b"".join(samples), "<i2")


def test_streams_share_a_model_and_start_afresh_after_a_cancel(check, folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    sky = capi.struct("linnet_speech_options", speaker=b"af_sky")
    options = capi.struct("linnet_stream_options", speech=ctypes.addressof(sky))
    long = "red apples fall " * 40
    with (
        loaded(folder) as engine,
        made("stream", "linnet_stream_start", engine, None, None, None, None) as first,
        made("stream", "linnet_stream_start", engine, options, None, None, None) as second,
    ):
        capi.call("linnet_stream_write_ssml", first, f'<voice name="bf_emma">{long}</voice>')
        assert len(read_until(first, AUDIO_EVENT)) > 0
        capi.call("linnet_stream_cancel", first)
        read_until(first, CANCELLED_EVENT)
        for character in TEXT:
            for stream in (first, second):
                capi.call("linnet_stream_write", stream, character)
        capi.call("linnet_stream_flush", first)
        capi.call("linnet_stream_flush", second)
        check(read_until(second, END_EVENT), styles("af_sky"))
        check(read_until(first, END_EVENT), GOOD)

        # The pieces of a new text start short again.
        capi.call("linnet_stream_write", first, long)
        capi.call("linnet_stream_flush", first)
        whole = samples_of(capi.make("linnet_engine_synthesize", engine, long, None))
        np.testing.assert_allclose(read_until(first, END_EVENT), 32767 * whole, atol=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it has 0 bytes"),
        (GOOD.tobytes()[:65536], "it has 65536 bytes, where a voice has 522240"),
        (b"\n<!DOCTYPE html><html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (np.where(GOOD > 0.4, np.nan, GOOD).tobytes(), "NaN"),
        (saved(np.save, GOOD[:, :, :80]), "float32[510, 1, 80]"),
        (saved(np.savez, af_a=GOOD)[:-30], "cut short"),
        (saved(np.savez_compressed, af_a=GOOD[:1]), "compressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_voice_file_is_explained(hub, refusal, tmp_path, content, cause):
    (tmp_path / "bad.bin").write_bytes(content)
    message = refusal(tmp_path / "bad.bin")
    assert "bad.bin" in message
    assert cause in message
    assert hub.requests == []


@pytest.mark.parametrize(
    ("voice", "cause"),
    [
        ("af_sky(-1)+af_bella", "the weight of af_sky"),
        ("af_sky(nan)", "the weight of af_sky"),
        ("af_sky()", "the weight of af_sky"),
        ("af_sky(0)+af_bella(0)", "are all 0"),
        ("af_sky+", "'' cannot be blended"),
        ("af_sky+en_US-john-medium", "'en_US-john-medium' cannot be blended"),
        ("+".join(["af_sky"] * 65), "at most 64"),
        ("af_sky@fp61", "no Kokoro model 'fp61'"),
        ("no/such/af_sky.bin", "no such file"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_name_is_explained(hub, refusal, voice, cause):
    assert cause in refusal(voice)
    assert hub.requests == []


def test_what_a_model_cannot_do_is_said(hub, speak, check, refusal, folder, tmp_path):
    assert "is not a Kokoro model" in refusal(f"af_sky@{make_voice(tmp_path / 'piper')}")
    command = ["speak", TEXT, "--voice", folder, "--noise-w", 0.1, "-o", tmp_path / "out.wav"]
    assert support.linnet(*command, env=hub.env).stderr.count("noise options are ignored") == 1
    (folder / "onnx/model.onnx").write_bytes(tiny_kokoro.model(speed_type=onnx.TensorProto.INT32))
    check(speak(folder, "--speed", 2), GOOD, 2)
    assert "only whole speeds" in refusal(folder, "--speed", 1.5)


def test_long_text_is_cut_into_pieces_that_grow(pieces):
    cut = [piece["phonemes"] for piece in pieces("red apples fall " * 1667)]
    assert " ".join(cut).split() == ["ɹˈɛd", "ˈæpᵊlz", "fˈɔl"] * 1667
    lengths = np.array([len(piece) for piece in cut])
    assert lengths[0] <= 70
    assert 250 < lengths.max() <= 300
    # Computed at 0.25 s for each second, every piece is ready before those before it have played.
    assert all(0.25 * np.cumsum(lengths[1:]) <= np.cumsum(lengths[:-1]))
    slow = pieces("red apples fall " * 100, "af_heart", "--speed", 0.25)
    assert max(len(piece["phonemes"]) for piece in slow) <= 75
    assert max(len(piece["ids"]) for piece in pieces("a" * 2000, "af_heart", "--phonemes")) <= 302


def test_only_a_long_first_sentence_is_cut_and_at_its_best_place(pieces):
    def cut(text, *flags):
        return [piece["phonemes"].strip() for piece in pieces(text, "af_heart", *flags)]

    assert len(cut("Although the forecast promised sunshine, it rained all afternoon.")) == 1
    long = (
        "When the last train had left the station, we walked home through fields of barley "
        "and along the bank of the silent river."
    )
    first, _ = cut(long)
    assert first.endswith("stˈAʃən,")
    assert re.match("θɹu |ʌv ", cut(long.replace(",", ""))[1])
    assert len(cut(long, "--quality", "high")) == 1
    assert len(cut(f"{long} {long}")) == 3


@pytest.mark.parametrize("gives_durations", [False, True])
def test_timestamps_are_the_models_durations(speak, pieces, folder, gives_durations):
    (folder / "onnx/model.onnx").write_bytes(tiny_kokoro.model(gives_durations=gives_durations))
    speak(folder, "--speed", 0.8, "--timestamps", folder / "words.json")
    [piece] = pieces(TEXT, folder)
    audio, durations = reference(piece["ids"], GOOD, 0.8)
    # The sound of the real model comes two frames before its durations say.
    starts = np.maximum((np.cumsum(durations) - 2) * FRAME - kept(audio).start, 0) / RATE
    expected = [starts[word.start()] for word in re.finditer(r"\S+", piece["phonemes"])]
    words = json.loads((folder / "words.json").read_text())
    np.testing.assert_allclose([word["start"] for word in words], expected, atol=1e-3)


@pytest.mark.full
@pytest.mark.parametrize("speed", [1, 1.3])
def test_the_real_model_gives_onnx_runtimes_length(speak, pieces, speed):
    model, voice = kokoro_files.model_path(), kokoro_files.voice_path()
    [piece] = pieces(TEXT, f"{voice}@{model}")
    inputs = kokoro_files.inputs_for(piece["ids"], voice, speed)
    [expected] = support.reference_session(model).run(None, inputs)
    [audio] = support.run_model(model, inputs)
    assert audio.shape == expected.shape
    samples = speak(f"{voice}@{model}", "--speed", speed)
    assert support.relative_l2(samples / 32767, audio[0, kept(audio[0], AFTER_MARK / speed)]) < 1e-3
