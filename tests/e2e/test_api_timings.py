"""Timings, SSML, lexicons and previews through the C API."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import types

import numpy as np
import onnx
import onnxruntime
import pytest

import capi
import forced_alignment
import speech_support
import support
import tiny_kokoro
from bench import kokoro_files
from bench.voices import voice_path
from speech_api import AUDIO_EVENT, END_EVENT, TIMING_EVENT, loaded, made, samples_of

PLAIN, SSML, PHONEMES = range(3)
WORD, PHONEME, MARK = 1, 2, 4
ALL = WORD | PHONEME | MARK

PIPER = "en_US-ljspeech-medium"
TEXT = "The café’s **best** table costs $42, I am told.\n\n“Really?” Out of the question!"
DOCUMENT = (
    '<speak><break time="250ms"/>Café <mark name="a"/>open<break time="1s"/>'
    '<prosody rate="50%">at <sub alias="nine">IX</sub></prosody>.<mark name="b"/></speak>'
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    with loaded(speech_support.make_voice(tmp_path_factory.mktemp("voice"))) as engine:
        yield engine


def copy_of(timing):
    fields = {name: getattr(timing, name) for name in capi.fields_of("linnet_timing")}
    return types.SimpleNamespace(**fields | {"text": timing.text.decode()})


def timed(engine, text, text_format=PLAIN, kinds=WORD, **options):
    sound, transcript = ctypes.c_void_p(), ctypes.c_void_p()
    settings = capi.struct("linnet_speech_options", **options)
    results = ctypes.byref(sound), ctypes.byref(transcript)
    capi.call(
        "linnet_engine_synthesize_timed", engine, text, text_format, kinds, settings, *results
    )
    timings, timing = [], capi.struct("linnet_timing")
    for index in range(capi.make("linnet_transcript_get_timing_count", transcript.value)):
        capi.call("linnet_transcript_get_timing", transcript.value, index, timing)
        timings.append(copy_of(timing))
    capi.call("linnet_transcript_destroy", transcript.value)
    return samples_of(sound.value), timings


def preview(engine, text, text_format=PLAIN, **options):
    settings = capi.struct("linnet_speech_options", **options)
    with made("transcript", "linnet_engine_preview", engine, text, text_format, settings) as said:
        return capi.make("linnet_transcript_get_text", said).decode()


def read_timings(stream):
    """Up to the text's end. Each must come before the audio that it starts in."""
    timings, heard, event = [], 0, capi.struct("linnet_event")
    capi.call("linnet_stream_flush", stream)
    while event.kind != END_EVENT:
        capi.call("linnet_stream_read", stream, 60_000, event)
        assert event.kind in (AUDIO_EVENT, END_EVENT, TIMING_EVENT), event.message
        assert bool(event.timing) == (event.kind == TIMING_EVENT)
        heard += event.count
        if event.timing:
            timings.append(copy_of(type(capi.struct("linnet_timing")).from_address(event.timing)))
            assert timings[-1].start >= heard
    return timings


def streaming(engine, kinds):
    options = capi.struct("linnet_stream_options", timings=kinds)
    return made("stream", "linnet_stream_start", engine, options, None, None, None)


def test_words_point_into_the_text_as_written(tiny):
    samples, words = timed(tiny, TEXT)
    expected = re.findall(r"[\w’$]+", TEXT)
    assert [word.text for word in words] == expected
    assert [TEXT[word.character_start : word.character_end] for word in words] == expected
    assert [TEXT.encode()[word.byte_start : word.byte_end].decode() for word in words] == expected
    assert [word.text for word in words if word.ends_sentence] == ["told", "Really", "question"]
    assert words[9].punctuated.decode() == "“Really?”"
    edges = [edge for word in words for edge in (word.start, word.end)]
    assert edges == sorted(edges)
    assert edges[-1] <= len(samples)
    assert all(word.start < word.end for word in words)
    assert words[3].start_seconds == words[3].start / speech_support.RATE


@pytest.mark.parametrize(
    ("text", "text_format", "plain"),
    [(TEXT, PLAIN, ""), (DOCUMENT, SSML, "_ssml"), ("hˈaɪ ðˈɛɹ. bˈaɪ", PHONEMES, "_phonemes")],
)
def test_timings_change_no_sample_and_a_stream_gives_the_same(tiny, text, text_format, plain):
    samples, timings = timed(tiny, text, text_format, ALL)
    untimed = samples_of(capi.make(f"linnet_engine_synthesize{plain}", tiny, text, None))
    np.testing.assert_array_equal(samples, untimed)
    assert {WORD, PHONEME} <= {timing.kind for timing in timings}
    for kinds in (ALL, MARK, 0):
        with streaming(tiny, kinds) as stream:
            for _ in range(2):
                capi.call(f"linnet_stream_write{plain}", stream, text)
                assert read_timings(stream) == [one for one in timings if one.kind & kinds]


def test_a_stream_counts_offsets_through_its_pieces(tiny):
    with streaming(tiny, WORD) as stream:
        for byte in TEXT.encode():
            capi.call("linnet_stream_write_bytes", stream, bytes([byte]), 1)
        assert read_timings(stream) == timed(tiny, TEXT)[1]


def test_ssml_gives_pauses_marks_and_rates(tiny):
    samples, timings = timed(tiny, DOCUMENT, SSML, WORD | MARK)
    assert [timing.text for timing in timings] == ["Café", "a", "open", "at", "IX", "b"]
    cafe, first, opened, at, nine, last = timings
    assert first.start == opened.start
    assert nine.end <= last.start <= len(samples)
    assert DOCUMENT[cafe.character_start : cafe.character_end] == "Café"
    assert np.flatnonzero(samples)[0] == round(speech_support.RATE / 4)
    assert np.count_nonzero(samples[opened.end : at.start] == 0) == speech_support.RATE
    usual = timed(tiny, DOCUMENT.replace("50%", "100%"), SSML)[1][-1]
    assert 1.6 < (nine.end - nine.start) / (usual.end - usual.start) <= 2


def test_ssml_names_speakers_but_no_files(tiny, tmp_path, monkeypatch):
    named = timed(tiny, '<voice name="bruno">Hello.</voice>', SSML)[0]
    np.testing.assert_array_equal(named, timed(tiny, "Hello.", speaker=b"bruno")[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in (speech_support.make_voice(tmp_path), "tiny.onnx", "mine.bin(2)+af_sky"):
        with pytest.raises(capi.Error, match="not a file"):
            timed(tiny, f'<voice name="{name}">Hello.</voice>', SSML)


def test_ssml_changes_to_a_voice_of_another_rate(tiny):
    voice_path(PIPER)
    _, words = timed(tiny, f'<s>One.</s><voice name="{PIPER}">Two.</voice> Three.', SSML, noise_w=0)
    with loaded(PIPER) as engine:
        [alone] = timed(engine, "Two.", noise_w=0)[1]
    assert [word.text for word in words] == ["One", "Two", "Three"]
    length = alone.end_seconds - alone.start_seconds
    assert words[1].end_seconds - words[1].start_seconds == pytest.approx(length, abs=1e-4)


def test_a_lexicon_changes_what_is_said(tiny, tmp_path):
    assert preview(tiny, "Pay $42. Use SQL") == "Pay forty-two dollars.\nUse SQL\n"
    (tmp_path / "words.txt").write_text("SQL = sequel\nnginx = [[ˈɛndʒɪn ˈɛks]]\n")
    with made("lexicon", "linnet_lexicon_load", tmp_path / "words.txt") as lexicon:
        assert preview(tiny, "SQL on nginx", lexicon=lexicon) == "sequel on [[ˈɛndʒɪn ˈɛks]]\n"
        timings = timed(tiny, "On nginx now", kinds=PHONEME, lexicon=lexicon)[1]
    assert "".join(one.text for one in timings if one.byte_start == 3) == "ˈɛndʒɪnˈɛks"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Hi", 3), "3 is not a linnet_text_format"),
        (("Hi", PLAIN, 8), "'kinds' is 8"),
        (("<speak>Hi", SSML), "line 1"),
        (("...",), "nothing to speak"),
    ],
)
def test_bad_arguments_are_refused(tiny, arguments, message):
    with pytest.raises(capi.Error, match=message) as refusal:
        timed(tiny, *arguments)
    assert refusal.value.status == capi.INVALID_ARGUMENT


def test_breaks_beyond_the_memory_are_an_error(tmp_path):
    code = """import capi, sys
engine = capi.make("linnet_engine_load", sys.argv[1], None)
capi.make("linnet_engine_synthesize_ssml", engine, 'Go <break time="60s"/>' * 200, None)"""
    result = subprocess.run(
        [sys.executable, "-c", code, speech_support.make_voice(tmp_path)],
        env={**os.environ, "LINNET_MEMORY_MB": "200", "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "there is not enough memory" in result.stderr


def test_structs_from_before_lexicons_and_timings_still_work(tiny):
    """Each ends where its first new field begins, and what lies beyond is not ours."""
    beyond = 0xDEAD

    def older(name, field, **fields):
        struct = capi.struct(name, **fields, **{field: beyond})
        struct.struct_size = getattr(type(struct), field).offset
        return struct

    speech = older("linnet_speech_options", "lexicon")
    options = older("linnet_stream_options", "timings", speech=ctypes.addressof(speech))
    event = older("linnet_event", "timing")
    assert (speech.struct_size, options.struct_size, event.struct_size) == (72, 48, 64)
    heard = 0
    with made("stream", "linnet_stream_start", tiny, options, None, None, None) as stream:
        capi.call("linnet_stream_write", stream, TEXT)
        capi.call("linnet_stream_flush", stream)
        while event.kind == AUDIO_EVENT:
            capi.call("linnet_stream_read", stream, 60_000, event)
            heard += event.count
    assert (event.kind, event.timing) == (END_EVENT, beyond)
    assert heard == len(timed(tiny, TEXT)[0])


def test_kokoro_keeps_its_punctuation_and_its_words(tmp_path):
    tiny_kokoro.make_folder(tmp_path)
    text = 'I know "the way" (I think) home—tonight.'
    printed = support.linnet("speak", text, "--voice", tmp_path, "--print-phonemes").stdout
    assert re.sub(r"[\wˈˌ]+", "w", printed) == 'w w "w w" (w w) w— w.\n'
    with loaded(tmp_path) as engine:
        samples, timings = timed(engine, text, kinds=WORD | PHONEME)
        plain = samples_of(capi.make("linnet_engine_synthesize", engine, text, None))
    np.testing.assert_array_equal(samples, plain)
    assert [one.text for one in timings if one.byte_start == text.index("way")] == [
        "way",
        "w",
        "ˈA",
    ]
    assert timings[-1].end <= len(samples)


def test_phonemes_last_as_long_as_onnx_runtime_says():
    phonemes = "ðə kˈɛɾəl bɪɡˈæn tə wˈɪsəl, ænd ʃiː lˈæft."
    path = voice_path(PIPER)
    table = json.loads(path.with_suffix(".onnx.json").read_text())["phoneme_id_map"]
    ids = [one for symbol in f"^{phonemes}" for one in table[symbol] + table["_"]] + table["$"]
    model = onnx.load(path)
    [ceil] = [node.output[0] for node in model.graph.node if node.op_type == "Ceil"]
    model.graph.output.append(onnx.ValueInfoProto(name=ceil))
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.float32([0, 1, 0])}
    [frames] = onnxruntime.InferenceSession(model.SerializeToString()).run([ceil], inputs)
    symbol_starts = 256 * np.cumsum(frames.ravel())[1::2]

    with loaded(path) as engine:
        timings = timed(engine, phonemes, PHONEMES, WORD | PHONEME, noise_scale=0, noise_w=0)[1]
    for kind, pattern in ((WORD, "[^ ,.]+"), (PHONEME, "ˈ?[^ ,.]ː?")):
        assert [(one.text, one.start, one.end) for one in timings if one.kind == kind] == [
            (found[0], symbol_starts[found.start()], symbol_starts[found.end()])
            for found in re.finditer(pattern, phonemes)
        ]


@pytest.mark.full
@pytest.mark.parametrize("family", ["piper", "kokoro"])
def test_words_start_where_wav2vec2_hears_them(family, tmp_path):
    said = {"$42": "forty two dollars", "1968": "nineteen sixty eight"}
    texts = [
        "Although the forecast promised sunshine, it rained for a week. Out of the way!",
        "I am told that it cost $42 in 1968, which was a lot of money.",
        "Could you tell me which platform the night train leaves from?",
    ]
    voice = voice_path(PIPER)
    if family == "kokoro":
        voice = f"{shutil.copy(kokoro_files.voice_path(), tmp_path)}@{kokoro_files.model_path()}"
    errors = []
    with loaded(voice) as engine:
        info = capi.struct("linnet_engine_info")
        capi.call("linnet_engine_get_info", engine, info)
        for text in texts:
            samples, words = timed(engine, text)
            spoken = [said.get(word.text, word.text) for word in words]
            heard = forced_alignment.word_times(samples, info.sample_rate, spoken)
            errors += [*(np.array([(w.start_seconds, w.end_seconds) for w in words]) - heard)]
    starts, ends = 1000 * np.array(errors).T
    for name, error in (("starts", starts), ("ends", ends)):
        median, worst = np.percentile(abs(error), [50, 90])
        print(
            f"{name}: median {median:.0f} ms, 90% {worst:.0f} ms, bias {np.median(error):+.0f} ms"
        )
    assert np.median(abs(starts)) <= 80
    # An eighth of these words come before a pause, which they must not include. Piper's durations
    # may give one of them a part of it, and its samples are not known in time to tell.
    assert np.percentile(ends, 100 if family == "kokoro" else 95) <= 180
