"""Playback and capture against a real PulseAudio server, directly and through ALSA's plugin."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import capi
from audio_api import CAPTURE, PLAYBACK, Object, SoundCallback, floats, sound_options
from sound_server import PATIENCE_SECONDS, SoundServer, no_sound, wait_for
from support import linnet, linnet_json

RATE = 22050
ALSA_DEVICES = """
pcm.!default { type pulse device first.monitor hint.description "A card" }
pcm.speaker { type pulse device first }
"""
OUTPUTS = [None, b"alsa:speaker"]
INPUTS = [None, b"alsa:default"]


def use(env, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def server(request, monkeypatch):
    with SoundServer(RATE, channels=getattr(request, "param", 1)) as running:
        (running.folder / "alsa.conf").write_text(ALSA_DEVICES)
        use(running.env, monkeypatch)
        yield running


def noise(seconds, seed=0, channels=1):
    """No sample is 0, so silence can be told from it."""
    random = np.random.default_rng(seed)
    count = round(seconds * RATE) * channels
    return np.float32(random.uniform(0.1, 0.8, count) * random.choice([-1, 1], count))


def player(device=None, channels=1, **options):
    return Object("player", RATE, channels, sound_options(device=device, **options))


def recorder(device=None, **options):
    return Object("recorder", RATE, 1, sound_options(device=device, **options))


def stream(direction, callback):
    return Object("sound_stream", direction, RATE, 1, None, callback, None, None)


def read(source, count):
    samples = np.empty(count, np.float32)
    return samples[: source.make("read", samples, count)]


def assert_fails(status, words, action, *args):
    with pytest.raises(capi.Error, match=words) as caught:
        action(*args)
    assert caught.value.status == status


@pytest.mark.parametrize("server", [1, 2], indirect=True)
def test_the_sink_plays_exactly_what_was_written(server):
    heard = server.listen()
    sound = noise(0.6, channels=server.channels)
    with player(channels=server.channels, buffer_seconds=0.05) as output:
        for part in np.split(sound, [2, 10, 5000]):
            output.call("write", *floats(part))
            assert output.statistics().queued_seconds < 0.05 + 0.15
        output.call("drain")
        assert output.statistics().queued_seconds == 0
    np.testing.assert_array_equal(heard(), sound)


@pytest.mark.parametrize("device", OUTPUTS)
def test_sounds_shorter_than_the_latency_are_played_whole(server, device):
    heard = server.listen()
    first, second = noise(0.002), noise(0.2, seed=1)
    with player(device, latency_seconds=1) as output:
        for sound in (first, second):
            output.call("write", *floats(sound))
            output.call("drain")
        assert output.statistics().glitches == 0
    np.testing.assert_array_equal(heard(), np.concatenate([first, second]))


def test_a_chosen_device_gets_saturated_samples(server):
    heard_first, heard_second = server.listen("first"), server.listen("second")
    with player(b"pulse:second") as output:
        output.call("write", *floats([0.5, 7, np.nan, -np.inf]))
        output.call("write_pcm16", np.int16([-16384]), 1)
        output.call("drain")
    assert list(heard_second()) == [0.5, 1, -1, -0.5]
    assert heard_first().size == 0


def test_running_dry_counts_once(server):
    with recorder(buffer_seconds=600) as monitor, player() as output:
        output.call("write", *floats(noise(0.01)))
        wait_for(lambda: read(monitor, 200).any())
        read(monitor, RATE // 2)
        assert output.statistics().glitches == 0
        output.call("write", *floats(noise(0.01)))
        output.call("drain")
        assert output.statistics().glitches == 1


@pytest.mark.parametrize("device", OUTPUTS)
def test_clearing_ends_a_blocked_write_and_keeps_the_next(server, device):
    heard = server.listen()
    long, reply = noise(600), noise(0.1, seed=1)
    with player(device, latency_seconds=1, buffer_seconds=300) as output:
        writing = ThreadPoolExecutor(1).submit(output.call, "write", *floats(long))
        wait_for(lambda: output.statistics().queued_seconds > 300)
        output.call("clear")
        assert output.statistics().queued_seconds == 0
        assert_fails(capi.CANCELLED, "cleared", writing.result, PATIENCE_SECONDS)
        output.call("write", *floats(reply))
        output.call("drain")
    sound = heard()
    np.testing.assert_array_equal(sound, np.concatenate([long[: sound.size - reply.size], reply]))


@pytest.mark.parametrize("device", INPUTS)
def test_a_recorder_gets_exactly_what_the_sink_played(server, device):
    sound = noise(0.3)
    with recorder(device, latency_seconds=2, buffer_seconds=600) as source:
        parts = [read(source, 1)]
        server.play(sound)
        while np.count_nonzero(np.hstack(parts)) < sound.size and len(parts) < 1000:
            parts.append(read(source, 1000))
        source.call("stop")
        assert read(source, 600 * RATE).size < 600 * RATE
        assert read(source, 10).size == 0
        assert source.statistics().glitches == 0
    recording = np.hstack(parts)
    np.testing.assert_array_equal(recording[recording != 0], sound)


def test_a_recorder_that_is_not_read_says_so(server):
    with recorder(buffer_seconds=0.02) as source:
        wait_for(lambda: source.statistics().glitches > 0)
        assert source.statistics().queued_seconds == pytest.approx(0.02)


def test_callbacks_play_and_capture(server):
    sound = noise(0.4)
    played, captured, listening = 0, [], threading.Event()

    @SoundCallback
    def fill(samples, count, _):
        nonlocal played
        part = sound[played : played + count]
        np.ctypeslib.as_array(samples, [count])[: part.size] = part
        played += part.size
        return capi.OK if played < sound.size else capi.CANCELLED

    @SoundCallback
    def keep(samples, count, _):
        listening.set()
        captured.extend(filter(None, samples[:count]))
        return capi.OK

    with stream(CAPTURE, keep) as capture, stream(PLAYBACK, fill) as playback:
        capture.call("start")
        assert listening.wait(PATIENCE_SECONDS)
        playback.call("start")
        playback.call("wait")
        assert not playback.make("is_running")
        assert capture.make("is_running")
        wait_for(lambda: len(captured) >= sound.size)
    np.testing.assert_array_equal(captured, sound)


@pytest.mark.parametrize(("output_id", "input_id"), list(zip(OUTPUTS, INPUTS, strict=True)))
def test_a_server_that_dies_fails_all_that_wait(server, output_id, input_id, capfd):
    with player(output_id) as output, recorder(input_id) as source:
        pool = ThreadPoolExecutor(2)
        waits = [
            pool.submit(output.call, "write", *floats(noise(600))),
            pool.submit(read, source, 600 * RATE),
        ]
        wait_for(lambda: output.statistics().queued_seconds > 1)
        server.process.kill()
        for wait in waits:
            assert_fails(capi.HARDWARE, "has gone", wait.result, PATIENCE_SECONDS)
        assert_fails(capi.HARDWARE, "has gone", output.call, "drain")
    assert capfd.readouterr().err == ""


def test_a_chosen_device_that_is_unplugged_fails(server):
    with player(b"pulse:second") as output:
        server.run("pactl", "unload-module", "1")
        assert_fails(capi.HARDWARE, "has gone", output.call, "write", *floats(noise(600)))


def test_a_server_that_freezes_fails_all_that_wait(server):
    with player() as writing, player() as draining, player() as cleared, recorder() as source:
        server.process.send_signal(signal.SIGSTOP)
        for output in (draining, cleared):
            output.call("write", *floats(noise(0.01)))
        cleared.call("clear")
        pool = ThreadPoolExecutor(5)
        for wait in [
            pool.submit(writing.call, "write", *floats(noise(10))),
            pool.submit(draining.call, "drain"),
            pool.submit(cleared.call, "drain"),
            pool.submit(read, source, 600 * RATE),
            pool.submit(player),
        ]:
            assert_fails(capi.HARDWARE, "stalled|does not answer", wait.result, PATIENCE_SECONDS)


def test_unknown_devices_are_named(server, capfd):
    assert_fails(capi.HARDWARE, "pulse:third.*devices --sound", player, b"pulse:third")
    assert_fails(capi.HARDWARE, "alsa:third.*devices --sound", recorder, b"alsa:third")
    assert_fails(capi.INVALID_ARGUMENT, "'third' is not the id", player, b"third")
    assert capfd.readouterr().err == ""


def test_devices_are_listed(server):
    devices = linnet_json("devices", "--sound")
    assert [(one["id"], one["direction"], one["default"]) for one in devices] == [
        ("pulse:first", "playback", True),
        ("pulse:second", "playback", False),
        ("pulse:first.monitor", "capture", True),
        ("pulse:second.monitor", "capture", False),
    ]
    assert "playback, default" in linnet("devices", "--sound").stdout


def test_a_machine_without_sound_says_so_and_nothing_else(tmp_path, monkeypatch, capfd):
    use(no_sound(tmp_path), monkeypatch)
    assert_fails(capi.HARDWARE, "there is no sound device", player)
    assert_fails(capi.HARDWARE, "there is no sound device", recorder)
    assert_fails(capi.HARDWARE, "no PulseAudio or PipeWire server", player, b"pulse:first")
    assert capfd.readouterr().err == ""

    # PulseAudio's library would complain of these settings.
    (tmp_path / "client.conf").write_text("nonsense\n")
    result = linnet("devices", "--sound", env={"PULSE_CLIENTCONFIG": tmp_path / "client.conf"})
    assert (result.stdout, result.stderr) == ("no sound devices\n", "")
