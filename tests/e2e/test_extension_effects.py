"""Each effect against its formula, and plug-ins."""

import json
import struct
import subprocess

import numpy as np
import pytest

import capi
import support
from extension_support import engine_with, extend, spoken, synthesized
from speech_support import RATE, error_of, make_voice

TEXT = "Hello there. Again."
POINTS = 1 << 18
Z = np.exp(-2j * np.pi * np.fft.rfftfreq(POINTS))  # a delay of one sample


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return make_voice(tmp_path_factory.mktemp("voice"))


@pytest.fixture(scope="module")
def dry(voice):
    with engine_with(voice) as engine:
        return 4 * np.float64(synthesized(engine, TEXT, volume=0.25))


def with_manifest(folder, **manifest):
    (folder / "m.json").write_text(json.dumps(manifest))
    return extend(folder / "x.lefx", "--manifest", folder / "m.json")


def heard(voice, *extensions, text=TEXT, **options):
    """The volume comes after the effects, so this undoes it, and nothing has clipped."""
    with engine_with(voice, *extensions, **options) as engine:
        return 16 * synthesized(engine, text, volume=1 / 16)


def cookbook(type, frequency, q, db=0):
    """The response of a filter of Bristow-Johnson's Audio EQ Cookbook."""
    a, angle = 10 ** (db / 40), 2 * np.pi * frequency / RATE
    c, alpha = np.cos(angle), np.sin(angle) / (2 * q)
    poles, root = [1 + alpha, -2 * c, 1 - alpha], 2 * np.sqrt(a) * alpha
    minus, plus = a + 1 - (a - 1) * c, a + 1 + (a - 1) * c
    low, high = 2 * (a - 1 - (a + 1) * c), -2 * (a - 1 + (a + 1) * c)
    sides = np.array([minus + root, low, minus - root]), np.array([plus + root, high, plus - root])
    top, bottom = {
        "lowpass": ([(1 - c) / 2, 1 - c, (1 - c) / 2], poles),
        "highpass": ([(1 + c) / 2, -1 - c, (1 + c) / 2], poles),
        "bandpass": ([alpha, 0, -alpha], poles),
        "notch": ([1, -2 * c, 1], poles),
        "allpass": (poles[::-1], poles),
        "peaking": ([1 + alpha * a, -2 * c, 1 - alpha * a], [1 + alpha / a, -2 * c, 1 - alpha / a]),
        "lowshelf": (a * sides[0], sides[1]),
        "highshelf": (a * sides[1], sides[0]),
    }[type]
    return np.polyval(top[::-1], Z) / np.polyval(bottom[::-1], Z)


def echo(delay, feedback, level):
    late = Z ** round(delay * RATE)
    return 1 + level * late / (1 - feedback * late)


def reverb(decay, damping, mix):
    wet, smoothing = 0, (1 - damping) / (1 - damping * Z)
    for index, ms in enumerate([23.3, 26.9, 29.3, 31.7, 34.7, 37.3, 40.9, 43.9]):
        length = round(ms * RATE / 1000)
        feedback = 10 ** (-3 * length / (decay * RATE))
        weight = (-1) ** index * np.sqrt((1 - feedback**2) / 8)
        wet = wet + weight * Z**length / (1 - feedback * smoothing * Z**length)
    for ms in (8.9, 5.3, 3.1, 1.3):
        late = Z ** round(ms * RATE / 1000)
        wet = wet * (late - 0.6) / (1 - 0.6 * late)
    return 1 - mix + mix * wet


def response(type, **settings):
    if type == "equalizer":
        return np.prod([cookbook("peaking", **band) for band in settings["bands"]], axis=0)
    if type in ("echo", "reverb", "gain"):
        return {"echo": echo, "reverb": reverb, "gain": lambda db: 10 ** (db / 20)}[type](
            **settings
        )
    return cookbook(type, **settings)


def assert_filtered(actual, dry, transfer):
    """What is left of the tail must be inaudible."""
    expected = np.fft.irfft(np.fft.rfft(dry, POINTS) * transfer)
    assert len(actual) >= len(dry)
    np.testing.assert_allclose(actual, expected[: len(actual)], atol=2e-6)
    assert np.abs(expected[len(actual) :]).max() < 2e-4


LINEAR = [
    {"type": "gain", "db": -7.5},
    *(
        {"type": kind, "frequency": 900, "q": 2}
        for kind in ["lowpass", "highpass", "bandpass", "notch", "allpass"]
    ),
    *(
        {"type": kind, "frequency": 1500, "q": 0.8, "db": 5}
        for kind in ["peaking", "lowshelf", "highshelf"]
    ),
    {
        "type": "equalizer",
        "bands": [{"frequency": f, "q": 3, "db": db} for f, db in [(200, 6), (3000, -9)]],
    },
    {"type": "echo", "delay": 0.11, "feedback": 0.5, "level": 0.6},
    {"type": "reverb", "decay": 0.7, "damping": 0.2, "mix": 0.4},
]


@pytest.mark.parametrize("effect", LINEAR, ids=lambda effect: effect["type"])
def test_a_linear_effect_has_its_transfer_function(voice, dry, tmp_path, effect):
    assert_filtered(
        heard(voice, with_manifest(tmp_path, effects=[effect])), dry, response(**effect)
    )


def test_a_chain_blends_with_the_dry_sound(voice, dry, tmp_path):
    chain = [LINEAR[1], LINEAR[-2], LINEAR[-1]]
    wet = np.prod([response(**effect) for effect in chain], axis=0)
    assert_filtered(
        heard(voice, with_manifest(tmp_path, effects=chain), blend=0.3), dry, 0.7 + 0.3 * wet
    )


def test_a_filter_above_half_the_rate_acts_on_all_or_nothing(voice, dry, tmp_path):
    flags = ["--effect", "lowpass:frequency=9000", "--effect", "lowshelf:frequency=9000,db=-6"]
    assert_filtered(heard(voice, extend(tmp_path / "x.lefx", *flags)), dry, 10 ** (-6 / 20))


def test_the_effects_that_are_not_linear(voice, dry, tmp_path):
    attack, release = np.exp(-1 / (np.array([0.002, 0.05]) * RATE))
    peak, reduction, compressed = 0, 0, []
    for sample in dry:
        wanted = (1 - 1 / 5) * max(20 * np.log10(max(abs(sample), 1e-10)) + 30, 0)
        peak = max(wanted, release * peak + (1 - release) * wanted)
        reduction = attack * reduction + (1 - attack) * peak
        compressed.append(sample * 10 ** ((3 - reduction) / 20))
    assert np.abs(compressed).max() < 0.7 * np.abs(dry).max()
    expected = {
        "compressor:threshold_db=-30,ratio=5,attack=0.002,release=0.05,makeup_db=3": compressed,
        "distortion:db=20": np.tanh(10 * dry) / np.sqrt(10),
        "tremolo:frequency=30,depth=2": dry * np.cos(2 * np.pi * 30 * np.arange(len(dry)) / RATE),
    }
    for effect, samples in expected.items():
        actual = heard(voice, extend(tmp_path / "x.lefx", "--effect", effect))
        np.testing.assert_allclose(actual, samples, atol=1e-6)


def test_an_effect_rings_on_after_its_speaker_has_stopped(voice, tmp_path):
    extension = with_manifest(tmp_path, effects=[LINEAR[-2]], activation={"speakers": ["anna"]})
    first = '<speak><voice name="anna">Hello there.</voice></speak>'
    both = first.replace("</speak>", " Again.</speak>")
    hers, plain = heard(voice, text=first), heard(voice, text=both)
    echoes = np.fft.irfft(np.fft.rfft(hers, POINTS) * (response(**LINEAR[-2]) - 1))
    echoes[: len(plain)] += plain
    actual = heard(voice, extension, text=both)
    np.testing.assert_allclose(np.pad(actual, (0, POINTS - len(actual))), echoes, atol=2e-4)


def test_streamed_speech_has_the_same_effects_as_whole(voice, tmp_path):
    extension = with_manifest(tmp_path, effects=[{"type": "compressor"}, *LINEAR[-3:]])
    streamed = spoken(voice, "--extension", extension, text=TEXT) / 32767
    np.testing.assert_allclose(streamed, heard(voice, extension), atol=1e-4)


def build_plugin(path, abi="LINNET_PLUGIN_ABI"):
    source, headers = path.with_suffix(".c"), support.ROOT / "include"
    text = (support.ROOT / "examples/plugin/delay.c").read_text()
    source.write_text(text.replace("LINNET_PLUGIN_ABI", abi))
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-fvisibility=hidden"]
    subprocess.run(
        ["gcc", *strict, "-shared", "-fPIC", f"-I{headers}", source, "-o", path], check=True
    )
    return path


def for_plugin(folder, data):
    (folder / "data").write_bytes(data)
    return extend(folder / "x.lefx", "--plugin-data", f"delay={folder / 'data'}")


def test_a_plugin_gets_its_data_and_its_place_in_the_chain(voice, dry, tmp_path):
    plugin = build_plugin(tmp_path / "delay.so")
    extension = for_plugin(tmp_path, struct.pack("<fI", 0.5, 300))
    expected = np.r_[np.zeros(300), 0.5 * dry]
    np.testing.assert_allclose(heard(voice, extension, plugins=[plugin]), expected, atol=1e-7)
    flags = ["--voice", voice, "--extension", extension, "--plugin", "delay.so", "--raw"]
    raw = support.linnet("speak", TEXT, *flags, cwd=tmp_path, text=False).stdout
    np.testing.assert_allclose(np.frombuffer(raw, "<i2") / 32767, expected, atol=1e-4)

    effects = [{"type": "plugin", "name": "delay"}, {"type": "distortion", "db": 20}]
    plugins = [{"name": "delay", "data": "data", "optional": True}]
    extension = with_manifest(tmp_path, effects=effects, plugins=plugins)
    for named, before in (([plugin], expected), ([], dry)):
        actual = heard(voice, extension, plugins=named)
        np.testing.assert_allclose(actual, np.tanh(10 * before) / np.sqrt(10), atol=1e-6)


def test_a_plugin_is_loaded_only_if_it_is_named_and_sound(voice, tmp_path):
    plugin = build_plugin(tmp_path / "delay.so")

    def refusal(data, *flags):
        given = ["--extension", for_plugin(tmp_path, data), *flags]
        return error_of("speak", TEXT, "--voice", voice, *given, "-o", "x.wav", cwd=tmp_path)

    good = struct.pack("<fI", 1, 1)
    assert "x.lefx: it needs the plug-in 'delay'" in refusal(good)
    assert "refuses its data" in refusal(b"?", "--plugin", plugin)
    assert "failed with the code 42" in refusal(bytes(8), "--plugin", plugin)
    assert "cannot load the plug-in" in refusal(good, "--plugin", "libm.so.6")
    assert "must export linnet_plugin_entry" in refusal(good, "--plugin", capi.LIBRARY)
    assert "interface 2" in refusal(good, "--plugin", build_plugin(tmp_path / "new.so", abi="2"))
    assert not (tmp_path / "x.wav").exists()
