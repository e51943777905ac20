"""Audio files, against each format's own tools; and resampling, against exact signals."""

import ctypes
import io
import os
import struct
import subprocess
import threading
import wave

import numpy as np
import pytest

import capi
from audio_api import (
    FLOAT,
    FORMATS,
    PCM24,
    BytesCallback,
    Object,
    array_from,
    encode,
    floats,
    read,
    tones,
    write,
    write_options,
)

RATE = 22050
ENCODERS = {
    "flac": "flac -s -f {} -o {}",
    "mp3": "lame --quiet -V2 --tt Title --add-id3v2 {} {}",
    "opus": "opusenc --quiet {} {}",
    "vorbis": "oggenc -Q {} -o {}",
}
DECODERS = {
    "flac": "flac -s -d -f {} -o {}",
    "mp3": "lame --quiet --decode {} {}",
    "opus": "opusdec --quiet --no-dither --rate 48000 {} {}",
}


@pytest.fixture(autouse=True)
def _no_library_prints(capfd):
    yield
    assert capfd.readouterr().err == ""


def wav(sound, rate, bits=16, kind=1, extensible=False, sizes=None, extra=b""):
    if kind == 3:
        data = sound.astype(f"<f{bits // 8}").tobytes()
    else:
        codes = np.round(np.float64(sound) * 2 ** (bits - 1)) + (128 if bits == 8 else 0)
        data = codes.astype("<i4").reshape(-1, 1).view(np.uint8)[:, : bits // 8].tobytes()
    frame = sound.shape[1] * bits // 8
    tag = 0xFFFE if extensible else kind
    form = struct.pack("<HHIIHH", tag, sound.shape[1], rate, rate * frame, frame, bits)
    if extensible:
        form += struct.pack("<HHIH", 22, bits, 0, kind)
        form += bytes.fromhex("000000001000800000aa00389b71")
    body = b"WAVE" + extra + b"fmt " + struct.pack("<I", len(form)) + form + b"data"
    body += struct.pack("<I", sizes[1] if sizes else len(data)) + data + extra
    return b"RIFF" + struct.pack("<I", sizes[0] if sizes else len(body)) + body


def convert(command, data, folder, source="wav", target="wav"):
    paths = folder / f"in.{source}", folder / f"out.{target}"
    paths[0].write_bytes(data)
    names = iter(paths)
    words = [next(names) if word == "{}" else word for word in command.split()]
    subprocess.run(words, check=True, capture_output=True)
    return paths[1].read_bytes()


def made_by_tool(kind, folder, seconds=1, channels=2):
    data = wav(tones(RATE, seconds, channels), RATE)
    return data if kind == "wav" else convert(ENCODERS[kind], data, folder, target=kind)


def read_by_tool(kind, data, folder):
    if kind != "wav":
        data = convert(DECODERS[kind], data, folder, source=kind)
    with wave.open(io.BytesIO(data)) as file:
        samples = np.frombuffer(file.readframes(10**7), np.int16) / 32768
        return file.getframerate(), samples.reshape(-1, file.getnchannels())


def assert_sounds_like(actual, expected, lossy):
    assert actual.shape == expected.shape
    assert np.std(actual - expected) < (0.1 if lossy else 2e-4) * np.std(expected)


def streamed(sound, kind):
    """The pieces that a stream gave before it was finished, and after."""
    pieces = []
    keep = BytesCallback(lambda data, size, _: pieces.append(ctypes.string_at(data, size)) or 0)
    arguments = (RATE, sound.shape[1], write_options(format=FORMATS[kind]), keep, None, None)
    with Object("audio_writer", *arguments, create="create_stream") as writer:
        assert not pieces
        for part in np.array_split(sound, 37):
            writer.call("write", *floats(part))
        early = len(pieces)
        writer.call("finish")
    return b"".join(pieces[:early]), b"".join(pieces[early:])


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(
    ("rate", "bits", "kind"),
    [(8000, 8, 1), (22050, 16, 1), (44100, 24, 1), (96000, 32, 1), (48000, 32, 3), (11025, 64, 3)],
)
def test_every_kind_of_wav_gives_the_same_sound(rate, bits, kind, extensible):
    sound = tones(rate, channels=2)
    data = wav(sound, rate, bits, kind, extensible, extra=b"LIST\3\0\0\0abc\0")
    step = max(2.0**-bits, 1e-7)
    assert read(data)[0] == rate
    np.testing.assert_allclose(read(data)[1], sound, rtol=0, atol=step)
    expected = tones(16000, channels=2).mean(axis=1, keepdims=True)
    converted = read(data, sample_rate=16000, mono=1)[1]
    np.testing.assert_allclose(converted, expected, rtol=0, atol=2 * step + 1e-5)


@pytest.mark.parametrize(
    "sizes", [(2**32 - 1,) * 2, (0, 0), (36, 0), (0x7FFFF024, 0x7FFFF000), (2**31 + 36, 2**31)]
)
def test_a_wav_from_a_pipe_is_read_to_its_end(sizes, tmp_path):
    sound = tones(RATE, 3)
    os.mkfifo(tmp_path / "pipe")
    data = wav(sound, RATE, sizes=sizes)
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    np.testing.assert_allclose(read(tmp_path / "pipe")[1], sound, rtol=0, atol=2**-16)


def test_telephone_wav_aiff_and_rf64_are_read(tmp_path):
    mu_law = wav(np.zeros((4, 1)), 8000, bits=8, kind=7)[:-4] + bytes([0xFF, 0x80, 0x00, 0xEF])
    assert list(read(mu_law)[1][:, 0] * 32768) == [0, 32124, -32124, 132]  # ITU-T G.711
    flac = made_by_tool("flac", tmp_path)
    for kind in ("aiff", "rf64"):
        data = convert(DECODERS["flac"], flac, tmp_path, "flac", kind)
        np.testing.assert_array_equal(read(data)[1], read(flac)[1])
        with pytest.raises(capi.Error, match="cut off"):
            read(data[:-100])


@pytest.mark.parametrize("kind", ENCODERS)
def test_files_from_each_encoder_are_read_whatever_their_name(kind, tmp_path):
    path = tmp_path / "sön g.wav"
    path.write_bytes(made_by_tool(kind, tmp_path))
    rate, sound = read(path)
    assert rate == (24000 if kind == "opus" else RATE)
    assert_sounds_like(sound, tones(rate, channels=2), lossy=kind != "flac")


def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    # A guess from the loud start would be far too short.
    sound = np.zeros((5 * RATE, 1))
    sound[:2000, 0] = np.random.default_rng(0).uniform(-0.5, 0.5, 2000)
    data = convert("lame --quiet -V0 -t {} {}", wav(sound, RATE), tmp_path, target="mp3")
    assert 0 <= len(read(data)[1]) - len(sound) < 2400


def test_joined_ogg_files_are_all_read(tmp_path):
    vorbis, opus = made_by_tool("vorbis", tmp_path), made_by_tool("opus", tmp_path)
    assert_sounds_like(read(vorbis + opus)[1], np.tile(tones(RATE, channels=2), (2, 1)), lossy=True)


@pytest.mark.parametrize("kind", ["wav", *ENCODERS])
def test_cut_off_files_are_refused_unless_allowed(kind, tmp_path):
    data = made_by_tool(kind, tmp_path, seconds=6)
    path = tmp_path / "cut"
    for size in (14, 40, len(data) // 2, len(data) - 500):
        path.write_bytes(data[:size])
        with pytest.raises(capi.Error, match=f"cannot read {path}: it is cut off"):
            read(path)
    whole, part = read(data)[1], read(path, allow_truncated=1)[1]
    assert len(whole) // 2 < len(part) < len(whole)
    np.testing.assert_allclose(part, whole[: len(part)], rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", ["flac", "opus", "vorbis"])
def test_damage_that_a_checksum_shows_is_refused(kind, tmp_path):
    data = bytearray(made_by_tool(kind, tmp_path, seconds=6))
    data[len(data) * 2 // 3] ^= 0xFF
    with pytest.raises(capi.Error, match="damaged"):
        read(bytes(data))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "it is empty"),
        (b"\n<!DOCTYPE html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\0\0\0\x20ftypM4A ", "MP4 or M4A"),
        ("Some words".encode("utf-16"), "not in a known audio format"),
        (wav(np.zeros((4, 1)), 0), "sample rate is 0"),
        (wav(np.zeros((4, 0)), RATE), "damaged|channels is 0"),
        (wav(np.full((4, 1), np.nan), RATE, 32, kind=3), "not finite"),
    ],
)
def test_wrong_files_are_named_for_what_they_are(data, words, tmp_path):
    (tmp_path / "x.wav").write_bytes(data)
    with pytest.raises(capi.Error, match=f"cannot read .*x.wav: .*({words})"):
        read(tmp_path / "x.wav")


@pytest.mark.parametrize(("rate", "channels"), [(RATE, 1), (96000, 2)])
@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.FLAC", "flac"), ("a.mp3", "mp3"), ("a.ogg", "opus"), ("a.opus", "opus"), ("a.x", "wav")],
)
def test_each_decoder_reads_what_is_written(name, kind, rate, channels, tmp_path):
    write(tmp_path / name, tones(rate, channels=channels), rate)
    stored, sound = read_by_tool(kind, (tmp_path / name).read_bytes(), tmp_path)
    assert_sounds_like(sound, tones(stored, channels=channels), lossy=kind in ("mp3", "opus"))


@pytest.mark.parametrize("kind", ["wav", "flac", "opus", "mp3"])
def test_a_stream_is_sent_as_it_is_made(kind, tmp_path):
    early, late = streamed(tones(RATE, 3), kind)
    assert len(early) > 5 * len(late)
    for rate, sound in (read_by_tool(kind, early + late, tmp_path), read(early + late)):
        expected, delay = tones(rate, 3), 0
        if kind == "mp3":  # nothing tells a decoder where the sound starts and ends
            delays = range(len(sound) - len(expected) + 1)
            delay = max(delays, key=lambda at: sound[at : at + len(expected), 0] @ expected[:, 0])
        else:
            assert len(sound) == len(expected)
        assert_sounds_like(sound[delay:][: len(expected)], expected, lossy=kind in ("mp3", "opus"))


@pytest.mark.parametrize("kind", ["wav", "flac", "opus", "mp3"])
@pytest.mark.parametrize("frames", [0, 1])
def test_the_shortest_sounds_make_valid_files(kind, frames):
    least = 1 if kind == "opus" else frames
    assert read(encode(np.full(frames, 0.1), 24000, kind))[1].shape == (least, 1)


def test_sample_types_round_and_saturate():
    sound = np.float32([0.25, -2, 1e-6])
    assert encode(sound, RATE, "raw") == struct.pack("<3h", 8192, -32767, 0)
    assert list(read(encode(sound, RATE, "wav", sample_type=FLOAT))[1][:, 0]) == list(sound)
    for kind in ("wav", "flac"):
        decoded = read(encode(sound, RATE, kind, sample_type=PCM24))[1][:, 0]
        assert list(decoded * 2**23) == [2**21, 1 - 2**23, 8]


@pytest.mark.parametrize("kind", ["opus", "mp3"])
@pytest.mark.parametrize("bitrate", [32000, 96000])
def test_the_bitrate_sets_the_size(kind, bitrate):
    sound = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    size = len(encode(sound, RATE, kind, bitrate=bitrate))
    assert 8 * size / 5 == pytest.approx(bitrate, rel=0.2)


@pytest.mark.parametrize("kind", ["wav", "flac", "opus", "mp3"])
def test_a_file_appears_whole_or_not_at_all(kind, tmp_path):
    path = tmp_path / f"a.{kind}"
    path.write_text("older")
    with Object("audio_writer", path, RATE, 1, None) as writer:
        writer.call("write", *floats(tones(RATE)))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "older")
    with pytest.raises(capi.Error, match="the disk is full"):
        write("/dev/full", tones(RATE), RATE, format=FORMATS[kind])


def resample(sound, source, target):
    return array_from("linnet_audio_resample", *floats(sound), source, target, sound.shape[1])


@pytest.mark.parametrize(
    ("source", "target"),
    [(22050, 48000), (48000, 16000), (8000, 96000), (44100, 44101), (8000,) * 2],
)
def test_resampling_gives_the_exact_signal_however_it_is_cut(source, target):
    sound = tones(source, channels=2)
    whole = resample(sound, source, target)
    np.testing.assert_allclose(whole, tones(target, channels=2), rtol=0, atol=1e-5)
    random = np.random.default_rng(0)
    with Object("resampler", source, target, 2) as resampler:
        for pieces in (3, 200):
            parts = np.split(sound, np.sort(random.integers(0, source, pieces)))
            outputs = [resampler.array("process", *floats(part)) for part in parts]
            np.testing.assert_array_equal(np.vstack([*outputs, resampler.array("finish")]), whole)


def test_resampling_removes_what_the_new_rate_cannot_hold():
    time = np.arange(48000)[:, None] / 48000
    fade = np.sin(np.pi * time) ** 2
    kept, lost = (
        resample(np.sin(2 * np.pi * hz * time) * fade, 48000, 16000) for hz in (7e3, 81e2)
    )
    assert np.abs(kept).max() == pytest.approx(1, abs=2e-3)
    assert np.abs(lost).max() < 1e-5
