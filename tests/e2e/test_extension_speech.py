"""Extensions on a voice: rules, profiles, pronunciations, the C API and the server."""

import ctypes
import json
import math

import numpy as np
import pytest

import capi
import serve_support
import support
import tiny_kokoro
from bench import serving
from extension_support import (
    TEXT,
    Voices,
    attach,
    attached,
    engine_with,
    extend,
    nudged,
    pack,
    save_with,
    spoken,
    synthesized,
    weights_of,
)
from speech_support import error_of, make_voice


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    return Voices(tmp_path_factory.mktemp("voices"))


def phonemes(voice, text, *flags):
    return support.linnet("speak", text, "--voice", voice, "--print-phonemes", *flags).stdout


def test_a_variant_and_a_blend_of_it(voices, tmp_path):
    given = ["--extension", voices.extension]
    assert np.array_equal(spoken(voices.base, *given), spoken(voices.variant))
    assert not np.array_equal(spoken(voices.base), spoken(voices.variant))
    halfway = {name: (voices.weights[name] + new) / 2 for name, new in voices.changed.items()}
    halfway = save_with(voices.onnx, tmp_path / "half.onnx", halfway)
    assert np.array_equal(spoken(voices.base, *given, "--blend", 0.5), spoken(halfway))


def test_turning_off_the_link_between_two_extensions_makes_their_changes_add(voices, tmp_path):
    link = extend(tmp_path / "link.lefx", "--depends", "bright", "--effect", "gain:db=0")
    upper = voices.extend(tmp_path / "upper.lefx", "--depends", "link")
    with engine_with(voices.base, voices.extension, link, upper) as engine:
        replaced = synthesized(engine)
        capi.call("linnet_engine_set_blend", engine, "link", 0)
        added = synthesized(engine)
    with engine_with(voices.base, voices.extension, blend=2) as doubled:
        assert np.array_equal(added, synthesized(doubled))
    assert not np.array_equal(added, replaced)


def test_a_variants_own_config_and_speakers(voices, tmp_path):
    inference = {"noise_scale": 0.1, "length_scale": 1.5, "noise_w": 0}
    variant = make_voice(tmp_path, inference=inference, speaker_id_map={"anna": 2, "carl": 4})
    extension = extend(tmp_path / "v.lefx", variant, "--base", voices.base)
    assert support.linnet_json("inspect", extension)["files"] == ["voice.json"]
    for flags in ([], ["--speaker", "carl"], ["--speaker", "anna"]):
        heard = spoken(voices.base, "--extension", extension, *flags)
        assert np.array_equal(heard, spoken(variant, *flags))


def test_a_kokoro_variant(tmp_path):
    folders = [tiny_kokoro.make_folder(tmp_path / name) for name in ("base", "variant")]
    model = next(folders[1].rglob("*.onnx"))
    weights = weights_of(model)
    last = [name for name, array in weights.items() if array.ndim == 3][-1]
    save_with(model, model, {last: nudged(weights[last], size=0.5)})
    base, variant = (pack(folder, folder.with_suffix(".lef")) for folder in folders)
    given = ["--extension", extend(tmp_path / "v.lefx", folders[1], "--base", base)]
    for flags in ([], ["--speaker", "bf_emma"]):
        assert np.array_equal(spoken(base, *given, *flags), spoken(variant, *flags))
    assert not np.array_equal(spoken(base), spoken(variant))
    given = [
        "--extension",
        extend(tmp_path / "w.lefx", variant, "--base", base, "--when-speaker", "w"),
    ]
    assert np.array_equal(spoken(base, *given, "--speaker", "w"), spoken(variant))


def test_a_profile_is_shown_and_applies(voices, tmp_path):
    profile = {"gender": "female", "age_range": [30, 40], "tone": "warm", "speed": 1.25}
    profile |= {"pitch_range": [160, 240], "formant_shift": 1.5}
    manifest = {"name": "ada", "version": "2.1", "profile": profile | {"accent_strength": 0.5}}
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    extension = voices.extend(tmp_path / "x.lefx", "--manifest", tmp_path / "m.json")
    shown = support.linnet_json("inspect", extension)
    assert (shown["name"], shown["kind"], shown["blend"]) == ("ada", "speaker", 0.5)
    assert (shown["profile"], shown["base"]["name"], shown["base"]["version"]) == (
        profile,
        "tiny",
        "3.1",
    )
    assert "160 to 240 Hz" in support.linnet("inspect", extension).stdout
    flags = ["--voice", voices.base, "--extension", extension, "--speed", 2, "--raw"]
    result = support.linnet("speak", TEXT, *flags, text=False)
    assert result.stderr == b""
    middle, width = math.sqrt(160 * 240), 12 * math.log2(240 / 160)
    shaped = f'<prosody pitch="{middle}Hz" range="{width}st" formant="1.5st">{TEXT}</prosody>'
    flags = ["--extension", voices.extension, "--blend", 0.5, "--speed", 2.5, "--ssml"]
    expected = spoken(voices.base, *flags, text=shaped)
    assert result.stdout == expected.tobytes()


def test_rules_decide_by_speaker(voices, tmp_path):
    rules = ["--when-speaker", "anna", "--when-speaker", 2, "--when-speaker", "clara"]
    extension = voices.extend(tmp_path / "x.lefx", *rules)
    with (
        engine_with(voices.base, extension) as engine,
        engine_with(voices.base) as base,
        engine_with(voices.variant) as variant,
    ):
        expected = {None: base, b"bruno": base, b"anna": variant, b"3": variant, b"2": variant}
        for speaker, like in expected.items():
            heard = synthesized(engine, speaker=speaker)
            assert np.array_equal(heard, synthesized(like, speaker=speaker)), speaker
        assert np.array_equal(synthesized(engine, speaker=b"clara"), synthesized(variant))
        with pytest.raises(capi.Error, match=r"no speaker 'dora'.*clara"):
            synthesized(engine, speaker=b"dora")


@pytest.mark.parametrize(
    ("rule", "markup"),
    [
        (["--when-speaker", "clara"], '<voice name="clara">Two more.</voice>'),
        (["--when-language", "de"], '<s xml:lang="de-AT">Two more.</s>'),
        (["--when-language", "en_GB"], '<lang xml:lang="EN-gb">Two more.</lang>'),
    ],
)
def test_rules_decide_for_each_utterance(voices, tmp_path, rule, markup):
    extension = voices.extend(tmp_path / "x.lefx", *rule)
    plain = "One here. Two more. Three last."
    with engine_with(voices.base) as base, engine_with(voices.variant) as variant:
        before, after = synthesized(base, plain), synthesized(variant, plain)
        begin, end = (len(synthesized(base, plain[:length])) for length in (9, 19))
    with engine_with(voices.base, extension) as engine:
        assert np.array_equal(synthesized(engine, plain), before)
        heard = synthesized(engine, f"<speak>One here. {markup} Three last.</speak>")
    assert not np.array_equal(before[begin:end], after[begin:end])
    assert np.array_equal(heard, np.r_[before[:begin], after[begin:end], before[end:]])


@pytest.mark.parametrize(("rule", "applies"), [("en", True), ("en_US", True), ("e", False)])
def test_plain_text_is_in_the_voices_language(voices, tmp_path, rule, applies):
    heard = spoken(
        voices.base, "--extension", voices.extend(tmp_path / "x.lefx", "--when-language", rule)
    )
    assert np.array_equal(heard, spoken(voices.variant if applies else voices.base))


def test_a_lexicon_and_a_phoneme_map(voices, tmp_path):
    (tmp_path / "words.txt").write_text("ferry = thin boat\nnoon = night")
    (tmp_path / "mine.txt").write_text("noon = day")
    pairs = ["θ=s", "s=θ", "oʊ=u", "o=a", "ː="]
    flags = [part for pair in pairs for part in ("--map-phoneme", pair)]
    extension = extend(tmp_path / "x.lefx", "--lexicon", tmp_path / "words.txt", *flags)
    assert support.linnet_json("inspect", extension)["kind"] == "language"
    plain = phonemes(voices.onnx, "See the thin boat by day.")
    assert all(symbols in plain for symbols in ("θ", "s", "oʊ", "ː"))
    expected = plain.replace("oʊ", "u").translate(str.maketrans("θs", "sθ", "ː"))
    text, given = (
        "See the ferry by noon.",
        ["--extension", extension, "--lexicon", tmp_path / "mine.txt"],
    )
    assert phonemes(voices.onnx, text, *given) == expected
    heard = spoken(voices.onnx, *given, text=text)
    assert np.array_equal(heard, spoken(voices.onnx, "--phonemes", text=expected))


def test_a_second_language_within_a_document(voices, tmp_path):
    manifest = {
        "phonemizer": "de",
        "lexicon": {"box": "Kiste"},
        "activation": {"languages": ["de"]},
    }
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    given = [
        "--extension",
        extend(tmp_path / "x.lefx", "--manifest", tmp_path / "m.json"),
        "--ssml",
    ]
    document = '<speak><s>Box 21.</s><s xml:lang="de">Box 21.</s><s>Box 3.</s></speak>'
    german = make_voice(tmp_path / "de", espeak={"voice": "de"})
    parts = [(voices.base, "Box 21."), (german, "Kiste 21."), (voices.base, "Box 3.")]
    result = support.linnet("speak", document, "--voice", voices.base, "--print-phonemes", *given)
    assert (result.stdout, result.stderr) == ("".join(phonemes(*part) for part in parts), "")
    heard = spoken(voices.base, *given, text=document)
    assert np.array_equal(heard, spoken(voices.base, "--phonemes", text=result.stdout))


def test_attaching_and_detaching_follow_the_quality_and_restore_the_base(voices, tmp_path):
    with engine_with(voices.base) as engine, engine_with(voices.variant) as variant:
        before = synthesized(engine)
        attach("engine", engine, voices.extension, blend=0)
        assert np.array_equal(synthesized(engine), before)
        capi.call("linnet_engine_set_blend", engine, "bright", 1)
        assert attached("engine", engine) == [("bright", 1, False)]
        for device in ("reference", "cpu"):
            for each in (engine, variant):
                capi.call("linnet_engine_set_device", each, device)
            assert np.array_equal(synthesized(engine, "Hi."), synthesized(variant, "Hi."))
        with pytest.raises(capi.Error, match="which is missing"):
            attach("engine", engine, extend(tmp_path / "x.lefx", "--depends", "absent"))
        with pytest.raises(capi.Error, match="no extension 'x'; it has bright"):
            capi.call("linnet_engine_detach", engine, "x")
        capi.call("linnet_engine_detach", engine, "bright")
        assert np.array_equal(synthesized(engine), before)


def memory_in_use():
    ctypes.CDLL(None).malloc_trim(0)  # the library leaves its host's heap alone
    with open("/proc/self/smaps_rollup") as lines:
        return next(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def test_an_extension_shares_the_bases_memory(tmp_path):
    source = support.voice_path(support.DEFAULT_VOICE)
    base, weights = pack(source, tmp_path / "base.lef"), weights_of(source)
    largest = max(weights, key=lambda name: weights[name].size)
    variant = save_with(source, tmp_path / "v.onnx", {largest: nudged(weights[largest])})
    extension = extend(tmp_path / "v.lefx", variant, "--base", base)
    with engine_with(base) as engine:
        synthesized(engine, "Hi.")
        before = memory_in_use()
        attach("engine", engine, extension)
        synthesized(engine, "Hi.")
        assert memory_in_use() - before < base.stat().st_size / 4


def test_the_server_offers_added_speakers_as_voices(voices, tmp_path):
    clara = voices.extend(tmp_path / "x.lefx", "--when-speaker", "clara")
    quiet = extend(tmp_path / "quiet.lefx", "--effect", "gain:db=-6")
    other = serve_support.voice("klein")
    flags = ["--voice", voices.base, "--voice", other, "--extension", clara, "--extension", quiet]
    with serving.linnet_server(*flags) as server:
        asked = [({}, voices.base), ({"voice": "klein"}, other)]
        asked += [({key: "clara"}, voices.variant) for key in ("voice", "speaker")]
        for fields, like in asked:
            body = {"input": TEXT, "response_format": "wav", **fields}
            reply = serve_support.ask(server, "POST", serve_support.SPEECH, body)
            assert reply.data[44:] == spoken(like, "--extension", quiet).tobytes(), fields
    line = error_of("serve", "--voice", other, "--extension", clara, "--port", 0)
    assert "x.lefx was made for the base tiny 3.1" in line
