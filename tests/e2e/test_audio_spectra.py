"""Spectra against their definitions in NumPy, and with --full against librosa and PyTorch."""

import struct
import zlib

import numpy as np
import pytest

import capi
from audio_api import Object, floats, griffin_lim_options, mel_options, stft_options

RATE = 22050
WINDOWS = ["hann", "hamming", "blackman", "boxcar"]
PAD_MODES = ["constant", "reflect", "edge"]

# The sizes take every radix of the transform, and primes.
STFTS = [
    {"size": 1024, "hop": 256},
    {"size": 400, "hop": 160, "pad_mode": 1},
    {"size": 2048, "hop": 300, "window_size": 1200, "window": 1, "pad_mode": 2},
    {"size": 441, "hop": 110, "window": 2, "normalized": 1},
    {"size": 509, "hop": 127, "window_size": 400, "pad_mode": 1},
    {"size": 1102, "hop": 275, "window": 1, "padding": 0},
    {"size": 6, "hop": 3, "window": 3},
]
HIFI_GAN = {"size": 1024, "hop": 256, "padding": 384, "pad_mode": 1}
MELS = [
    (22050, HIFI_GAN, {"high_hz": 8000, "power": 1, "log": 1, "log_floor": 1e-5}),
    (16000, STFTS[1], {"log": 2, "log_range": 8}),
    (16000, STFTS[1], {"bands": 128, "log": 3, "log_range": 80}),
    (24000, STFTS[0], {"bands": 100, "scale": 1, "norm": 1, "power": 1}),
    (44100, STFTS[2], {"bands": 40, "scale": 1, "low_hz": 55, "power": 1.5}),
]


def voice(samples=12345):
    """Harmonics that glide, over faint noise."""
    phase = np.cumsum(np.linspace(110, 240, samples)) * 2 * np.pi / RATE
    buzz = sum(np.sin(step * phase) / step for step in range(1, 30))
    return np.float32(0.4 * buzz + np.random.default_rng(0).normal(0, 1e-3, samples))


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


def stft(signal, settings):
    with Object("stft", stft_options(**settings)) as transform:
        return transform.array("forward", *floats(signal)).view(np.complex64)[..., 0]


def istft(spectrum, settings, length=0):
    with Object("stft", stft_options(**settings)) as transform:
        parts = np.stack([spectrum.real, spectrum.imag], axis=-1)
        return transform.transform("inverse", parts, length)[:, 0]


def griffin_lim(magnitudes, settings, **options):
    with Object("stft", stft_options(**settings)) as transform:
        return transform.transform("griffin_lim", magnitudes, griffin_lim_options(**options))[:, 0]


def mel_object(rate, settings, options):
    return Object("mel", rate, stft_options(**settings), mel_options(**options))


def padding_of(settings):
    return settings.get("padding", settings["size"] // 2)


def scale_of(settings):
    return settings["size"] ** -0.5 if settings.get("normalized") else 1


def numpy_window(settings):
    how = stft_options(**settings)
    count = how.window_size or how.size
    window = [np.hanning, np.hamming, np.blackman, np.ones][how.window](count + 1)[:-1]
    margin = how.size - count
    return np.pad(window, (margin // 2, margin - margin // 2)) * scale_of(settings)


def numpy_stft(signal, settings):
    padded = np.pad(signal, padding_of(settings), PAD_MODES[settings.get("pad_mode", 0)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, settings["size"])[:: settings["hop"]]
    return np.fft.rfft(frames * numpy_window(settings)).T


def numpy_istft(spectrum, settings):
    size, hop, window = settings["size"], settings["hop"], numpy_window(settings)
    total, weight = np.zeros((2, size + hop * (spectrum.shape[1] - 1)))
    for index, frame in enumerate(np.fft.irfft(np.complex128(spectrum.T), size)):
        total[index * hop :][:size] += frame * window
        weight[index * hop :][:size] += window**2
    kept = slice(padding_of(settings), len(total) - padding_of(settings))
    return total[kept] / weight[kept]


def numpy_filterbank(rate, size, options):
    how = mel_options(**options)
    hz = np.linspace(0, rate / 2, 2_000_001)
    slaney = np.minimum(hz, 1000) * 0.015 + 27 * np.log(np.maximum(hz, 1000) / 1000) / np.log(6.4)
    mels = np.log1p(hz / 700) if how.scale else slaney
    ends = np.interp([how.low_hz, how.high_hz or rate / 2], hz, mels)
    edges = np.interp(np.linspace(*ends, how.bands + 2), mels, hz)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    bank = np.array([np.interp(np.fft.rfftfreq(size, 1 / rate), at, [0, 1, 0]) for at in corners])
    return bank if how.norm else bank * 2 / (corners[:, 2:] - corners[:, :1])


def assert_mel_close(actual, linear, options):
    how = mel_options(**options)
    if not how.log:
        np.testing.assert_allclose(actual, linear, rtol=1e-5, atol=1e-6)
        return
    logs = (
        np.log(np.maximum(linear, how.log_floor))
        * [1, 1 / np.log(10), 10 / np.log(10)][how.log - 1]
    )
    assert_close(actual, np.maximum(logs, logs.max() - (how.log_range or np.inf)))


def random_spectrum(settings):
    """One that no signal has, with imaginary parts even at 0 Hz."""
    parts = np.random.default_rng(1).normal(size=(settings["size"] // 2 + 1, 23, 2))
    return np.float32(parts).view(np.complex64)[..., 0]


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("settings", [*STFTS, HIFI_GAN], ids=str)
def test_stft_and_its_inverse_match_numpy(settings):
    signal = voice()
    assert_close(stft(signal, settings), numpy_stft(signal, settings))
    spectrum = random_spectrum(settings)
    assert_close(istft(spectrum, settings), numpy_istft(spectrum, settings))
    assert_close(istft(stft(signal, settings), settings, 12000), signal[:12000])


def test_every_small_size_and_short_signal_matches_numpy():
    for size in range(2, 70):
        settings = {"size": size, "hop": 1 + size // 3, "pad_mode": size % 3}
        for samples in (1, 2, 7, 100):
            assert_close(stft(voice(samples), settings), numpy_stft(voice(samples), settings))
    assert stft(voice(0), STFTS[0]).shape == (513, 0)
    assert stft(voice(1101), STFTS[5]).shape == (552, 0)


def test_a_custom_window_is_centred():
    window = np.float32(np.kaiser(300, 8))
    settings = {"size": 400, "padding": 0, "window_size": 300, "custom_window": window.ctypes.data}
    expected = np.fft.rfft(np.float64(voice(400)) * np.pad(window, 50))
    assert_close(stft(voice(400), settings)[:, 0], expected)


@pytest.mark.parametrize(("rate", "settings", "options"), MELS, ids=str)
def test_mel_and_its_inverse_match_numpy(rate, settings, options):
    bank, power = numpy_filterbank(rate, settings["size"], options), options.get("power", 2)
    linear = bank @ np.abs(numpy_stft(voice(), settings)) ** power
    with mel_object(rate, settings, options) as mel:
        np.testing.assert_allclose(mel.array("filterbank"), bank, rtol=0, atol=1e-7)
        spectrogram = mel.array("forward", *floats(voice()))
        magnitudes = mel.transform("inverse", spectrogram[None])
    assert_mel_close(spectrogram, linear, options)
    assert magnitudes.min() >= 0
    assert relative_error(bank @ magnitudes**power, linear) < 0.005


def test_griffin_lim_converges_and_follows_its_seed():
    settings = STFTS[0]
    magnitudes = np.abs(numpy_stft(voice(), settings))

    def error(**options):
        signal = griffin_lim(magnitudes, settings, **options)
        return relative_error(np.abs(numpy_stft(signal, settings)), magnitudes)

    assert error() < error(momentum=0) < error(momentum=0, iterations=4) < error(iterations=0)
    assert error() < 0.15
    assert error(seed=1) == error(seed=1) != error(seed=2)


def test_bad_spectra_are_refused():
    with pytest.raises(capi.Error, match="the signal has nan at position 1"):
        stft([0, np.nan], STFTS[0])
    with pytest.raises(capi.Error, match=r"float32\[9, 513\], but must be float32\[513, frames\]"):
        griffin_lim(np.ones((9, 513)), STFTS[0])
    with pytest.raises(capi.Error, match="the size of the result"):
        istft(random_spectrum(STFTS[0]), STFTS[0], 2**64 - 1)
    with mel_object(*MELS[0]) as mel, pytest.raises(capi.Error, match="which logarithm"):
        mel.transform("inverse", np.full((80, 2), 1000))


def pixels_of(png):
    """Decodes 8-bit RGB."""
    width, height = struct.unpack(">II", png[16:24])
    data, at = b"", 8
    while at < len(png):
        size, name = struct.unpack(">I4s", png[at : at + 8])
        data += png[at + 8 : at + 8 + size] if name == b"IDAT" else b""
        at += size + 12
    lines = np.frombuffer(zlib.decompress(data), np.uint8).reshape(height, -1)
    kinds, coded = lines[:, :1], lines[:, 1:].reshape(height, width, 3)
    image = np.zeros((height + 1, width + 1, 3), int)
    for diagonal in range(height + width - 1):  # each depends only on those before it
        y = np.arange(max(diagonal - width + 1, 0), min(diagonal + 1, height))
        x = diagonal - y
        left, up, corner = near = np.stack([image[y + 1, x], image[y, x + 1], image[y, x]])
        paeth = np.choose(np.abs(near - (left + up - corner)).argmin(axis=0), near)
        guess = np.choose(kinds[y], [0, left, up, (left + up) // 2, paeth])
        image[y + 1, x + 1] = (coded[y, x] + guess) % 256
    return image[1:, 1:]


def plot(parts):
    with Object("audio_plot", 16000) as picture:
        for part in parts:
            picture.call("add", *floats(part))
        return picture.array("encode").astype(np.uint8).tobytes()


@pytest.mark.parametrize("seconds", [1, 100])
def test_a_plot_shows_when_how_high_and_how_loud(seconds):
    time = np.arange(16000 * seconds) / 16000
    sound = 0.5 * np.sin(2 * np.pi * 2000 * time) * (time >= 0.75 * seconds)
    png = plot([sound])
    assert plot(np.array_split(sound, 313)) == png
    image = pixels_of(png)
    waveform, spectrogram = image[40:221, 80:1080], image[270:655, 80:1080].sum(axis=2)
    heights = (waveform == [36, 98, 168]).all(axis=2).sum(axis=0)
    assert set(heights[:745]) == {1}
    assert set(heights[755:]) == {91}
    assert np.ptp(spectrogram[:, :720]) == 0
    assert set(spectrogram[::-1, 780:970].argmax(axis=0)) == {96}
    legend = image[270:655, 1110].sum(axis=1)
    assert spectrogram[:, 900].max() == pytest.approx(legend[round(384 * 0.0602)], abs=3)


def librosa_arguments(settings):
    how = stft_options(**settings)
    return {
        "n_fft": how.size,
        "hop_length": how.hop,
        "win_length": how.window_size or how.size,
        "window": WINDOWS[how.window],
        "center": how.padding < 0,
    }


@pytest.mark.full
@pytest.mark.parametrize("settings", STFTS, ids=str)
def test_stft_and_its_inverse_match_librosa_and_pytorch(settings):
    import librosa
    import torch

    how, mode = librosa_arguments(settings), PAD_MODES[settings.get("pad_mode", 0)]
    signal, spectrum, scale = voice(), random_spectrum(settings), scale_of(settings)
    assert_close(stft(signal, settings), librosa.stft(signal, pad_mode=mode, **how) * scale)
    assert_close(istft(spectrum, settings), librosa.istft(spectrum, **how) / scale)

    makers = [torch.hann_window, torch.hamming_window, torch.blackman_window, torch.ones]
    how["window"] = makers[settings.get("window", 0)](how["win_length"])
    how["normalized"] = scale != 1
    mode = mode.replace("edge", "replicate")
    expected = torch.stft(torch.tensor(signal), pad_mode=mode, return_complex=True, **how)
    assert_close(stft(signal, settings), expected.numpy())
    assert_close(istft(spectrum, settings), torch.istft(torch.tensor(spectrum), **how).numpy())


@pytest.mark.full
@pytest.mark.parametrize(("rate", "settings", "options"), MELS, ids=str)
def test_mel_and_its_inverse_match_librosa(rate, settings, options):
    import librosa

    how = mel_options(**options)
    filters = {"sr": rate, "fmin": how.low_hz, "fmax": how.high_hz or None, "htk": bool(how.scale)}
    filters["norm"] = None if how.norm else "slaney"
    bank = librosa.filters.mel(n_fft=settings["size"], n_mels=how.bands, **filters)
    mode = PAD_MODES[settings.get("pad_mode", 0)]
    linear = librosa.feature.melspectrogram(
        y=np.pad(voice(), settings.get("padding", 0), mode),
        power=how.power,
        n_mels=how.bands,
        pad_mode=mode,
        **librosa_arguments(settings),
        **filters,
    )
    with mel_object(rate, settings, options) as mel:
        np.testing.assert_allclose(mel.array("filterbank"), bank, rtol=0, atol=1e-7)
        spectrogram = mel.array("forward", *floats(voice()))
        magnitudes = mel.transform("inverse", spectrogram)
    assert_mel_close(spectrogram, linear, options)

    # Many spectra have this mel spectrogram. Ours must be about as near to the true one.
    true = np.abs(numpy_stft(voice(), settings))
    theirs = librosa.feature.inverse.mel_to_stft(
        linear, n_fft=settings["size"], power=how.power, **filters
    )
    assert relative_error(magnitudes, true) < 1.05 * relative_error(theirs, true)


@pytest.mark.full
@pytest.mark.parametrize("momentum", [0, 0.99])
def test_griffin_lim_matches_librosa(momentum):
    import librosa

    # Noise leaves no bin whose phase is only rounding error.
    magnitudes = np.abs(stft(np.random.default_rng(0).normal(0, 0.1, 8000), STFTS[1]))
    how = librosa_arguments(STFTS[1]) | {"pad_mode": "reflect"}
    expected = librosa.griffinlim(magnitudes, n_iter=4, momentum=momentum, init=None, **how)
    actual = griffin_lim(magnitudes, STFTS[1], iterations=4, momentum=momentum, zero_phase=1)
    assert_close(actual, expected)
