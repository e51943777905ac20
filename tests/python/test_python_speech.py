"""Voices, streams, sound files and spectra. The command line is checked elsewhere, and is the
reference here."""

import asyncio
import base64
import io
import os
import re
import threading
import wave

import numpy as np
import pytest

import linnet
import sound_server
import support
from linnet import _native, dsp
from python_support import TEXT, run_python
from speech_support import read_wav


@pytest.fixture(scope="module")
def voice():
    return linnet.Voice(support.voice_path(support.DEFAULT_VOICE))


@pytest.fixture(scope="module")
def whole(voice):
    return voice.speak(TEXT, timings=True)


def assert_same(audio, expected):
    np.testing.assert_allclose(audio.samples, expected.samples, atol=1e-4)


def test_it_speaks_as_the_command_does(voice, tmp_path):
    flags = ["--speed", 1.2, "--seed", 5, "--noise-w", 0.3, "-o", tmp_path / "command.wav"]
    support.linnet("speak", "--voice", support.voice_path(support.DEFAULT_VOICE), TEXT, *flags)
    voice.speak(TEXT, speed=1.2, seed=5, noise_w=0.3).save(tmp_path / "python.wav")
    ours, theirs = (read_wav(tmp_path / f"{name}.wav")[0] for name in ("python", "command"))
    np.testing.assert_allclose(np.float32(ours), theirs, atol=4)


def test_timings_point_into_the_text(voice, whole):
    words = [timing for timing in whole.timings if timing.kind == "word"]
    assert [TEXT[slice(*word.span)] for word in words] == re.findall(r"\w+", TEXT)
    assert 0 <= words[0].start < words[-1].start < words[-1].end <= whole.duration
    assert voice.preview("It cost $42.").strip() == "It cost forty-two dollars."
    marked = voice.speak('<speak>One <mark name="m"/>two.</speak>', format="ssml", timings=True)
    assert [timing.text for timing in marked.timings if timing.kind == "mark"] == ["m"]


def test_a_stream_is_the_whole_in_pieces(voice, whole):
    pieces = list(voice.stream(TEXT, timings=True))
    assert pieces[0].duration < 0.2 < len(pieces)
    assert_same(linnet.Audio.join(pieces), whole)
    assert linnet.Audio.join(pieces).timings == whole.timings


def test_a_sentence_is_spoken_while_the_text_is_still_coming(voice, whole):
    heard = threading.Event()

    def slowly():
        yield from TEXT[:-3]
        assert heard.wait(60)
        yield TEXT[-3:]

    pieces = []
    for piece in voice.stream(slowly()):
        heard.set()
        pieces.append(piece)
    assert_same(linnet.Audio.join(pieces), whole)


def test_async(voice, whole):
    async def words():
        for word in re.findall(r"\S+ ?", TEXT):
            await asyncio.sleep(0)
            yield word

    async def streamed(text):
        return linnet.Audio.join([piece async for piece in voice.stream(text)])

    async def main():
        return await asyncio.gather(voice.speak_async(TEXT), streamed(TEXT), streamed(words()))

    for audio in asyncio.run(main()):
        assert_same(audio, whole)


def test_cancelling_or_leaving_stops_the_work(voice):
    endless, handles = TEXT * 20_000, _native.live_handle_count()

    async def drain():
        async for _ in voice.stream(endless):
            pass

    for work in (drain, lambda: voice.speak_async(endless)):
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(work(), 0.2))
    with voice.stream(endless) as stream:
        next(stream)
    assert list(stream) == []
    for _ in voice.stream(endless):
        break
    assert _native.live_handle_count() <= handles + 1  # the last piece


def test_a_stream_is_not_cut_short_or_stuck_in_silence(voice):
    async def never():
        yield await asyncio.Future()

    async def main():
        stream = voice.stream(never())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.1)
        with pytest.raises(linnet.CancelledError):
            await anext(stream)
        with pytest.raises(TypeError, match="async for"):
            next(voice.stream(never()))
        waiting = voice.stream(never())
        threading.Timer(0.2, waiting.close).start()
        assert [piece async for piece in waiting] == []

    asyncio.run(main())


def test_mistakes(voice):
    def broken():
        yield "Hello. "
        raise KeyError("no more")

    for error, message, mistake in [
        (KeyError, "no more", lambda: list(voice.stream(broken()))),
        (TypeError, "must be a str, not int", lambda: list(voice.stream([1]))),
        (TypeError, "must be a str", lambda: voice.speak(None)),
        (TypeError, "no option 'pace'", lambda: voice.speak(TEXT, pace=2)),
        (ValueError, "speed", lambda: voice.speak(TEXT, speed=0)),
        (ValueError, "speaker", lambda: voice.speak(TEXT, speaker="nobody")),
        (ValueError, "NUL", lambda: voice.speak("a\0b")),
        (ValueError, "no words|nothing", lambda: voice.speak(" ")),
        (ValueError, r"\[frames, channels\]", lambda: linnet.Audio(np.zeros((2, 9000)), 8000)),
        (ValueError, "sample rate", lambda: linnet.Audio([0.0], 0)),
    ]:
        with pytest.raises(error, match=message):
            mistake()


def test_a_notebook_gets_a_player(whole):
    [data] = re.findall(r'<audio controls src="data:audio/wav;base64,(.*)">', whole._repr_html_())
    with wave.open(io.BytesIO(base64.b64decode(data))) as file:
        pcm = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        assert_same(linnet.Audio(pcm, file.getframerate()), whole)


@pytest.mark.parametrize(("name", "magic"), [("a.wav", b"RIFF"), ("a.flac", b"fLaC")])
def test_files(whole, tmp_path, name, magic):
    stereo = linnet.Audio(np.stack([whole, np.asarray(whole) / 2], 1), whole.sample_rate)
    stereo.save(tmp_path / name)
    data = (tmp_path / name).read_bytes()
    assert data.startswith(magic)
    for source in (tmp_path / name, data, stereo.encode(name[2:])):
        assert_same(linnet.Audio.read(source), stereo)
    assert linnet.Audio.read(data, sample_rate=11025, mono=True).samples.shape == (
        round(len(whole.samples) / 2 + 0.1),
    )


def test_a_stream_plays(whole):
    code = "import sys, linnet; linnet.play(linnet.Voice(sys.argv[1]).stream(sys.argv[2]))"
    with sound_server.SoundServer() as server:
        heard = server.listen()
        run_python(
            code, support.voice_path(support.DEFAULT_VOICE), TEXT, env=os.environ | server.env
        )
        # The server leaves out zeros, so the samples do not line up, but their energy does.
        assert np.linalg.norm(heard()) == pytest.approx(np.linalg.norm(whole), rel=1e-2)


def test_the_transform_is_numpys(whole):
    signal = whole.samples[:5000]
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, 200, "reflect"), 400)[::160]
    expected = np.fft.rfft(frames * np.hanning(401)[:-1]).T
    settings = {"n_fft": 400, "hop_length": 160, "pad_mode": "reflect"}
    np.testing.assert_allclose(dsp.stft(signal, **settings), expected, atol=1e-4)
    np.testing.assert_allclose(dsp.spectrogram(signal, **settings), abs(expected), atol=1e-4)
    np.testing.assert_allclose(dsp.istft(expected, length=5000, **settings), signal, atol=1e-5)
    tone = np.sin(np.arange(8000) * 0.1)
    np.testing.assert_allclose(
        dsp.resample(tone, 16000, 8000)[200:-200], tone[400:-400:2], atol=1e-3
    )


@pytest.mark.full
def test_mel_spectra_are_librosas_and_can_be_undone(whole):
    import librosa

    rate, settings = whole.sample_rate, {"n_fft": 512, "n_mels": 64, "fmax": 9000}
    filters = librosa.filters.mel(sr=rate, htk=True, **settings)
    np.testing.assert_allclose(dsp.mel_filters(rate, scale="htk", **settings), filters, atol=1e-6)
    mel = dsp.mel_spectrogram(whole, rate, **settings)
    expected = librosa.feature.melspectrogram(y=whole.samples, sr=rate, hop_length=128, **settings)
    assert support.relative_l2(mel, expected) < 1e-5
    sound = dsp.griffin_lim(dsp.mel_to_magnitudes(mel, rate, **settings), n_fft=512)
    assert (
        "come early"
        in linnet.transcribe("openai/whisper-base", sound, sample_rate=rate).text.lower()
    )
