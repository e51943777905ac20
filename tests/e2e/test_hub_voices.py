"""Voices by name and `linnet voices`, against a mock hub."""

import json

import pytest

import mock_hub
import support
from speech_support import error_of, tiny_config, tiny_model

REPOSITORY = "rhasspy/piper-voices"
ENGLISH, PORTUGUESE = support.DEFAULT_VOICE, "pt_PT-tugão-medium"


def publish(hub, name, language="English", aliases=()):
    code, speaker, quality = name.split("-")
    path = f"{code[:2]}/{code}/{speaker}/{quality}/{name}.onnx"
    files = hub.files.setdefault(REPOSITORY, {"voices.json": b"{}"})
    files[path] = tiny_model()
    files[f"{path}.json"] = json.dumps(tiny_config()).encode()
    entry = {
        "language": {"code": code, "name_english": language},
        "quality": quality,
        "num_speakers": 5,
        "files": {file: {"size_bytes": len(files[file])} for file in (path, f"{path}.json")},
        "aliases": aliases,
    }
    files["voices.json"] = json.dumps(json.loads(files["voices.json"]) | {name: entry}).encode()
    return path


@pytest.fixture
def hub(tmp_path):
    hub = mock_hub.MockHub(tmp_path / "home")
    publish(hub, ENGLISH, aliases=["en-us-old"])
    publish(hub, PORTUGUESE, "Portuguese")
    yield hub
    hub.close()


def speak(hub, *flags, **env):
    return support.linnet("speak", "Hi.", "--raw", *flags, env=hub.env | env, text=False).stdout


def listed(hub, *args, **env):
    voices = support.linnet_json("voices", *args, env=hub.env | env)
    return {voice["name"]: voice["cached"] for voice in voices if voice["family"] == "piper"}


@pytest.mark.parametrize("flags", [[], ["--voice", "en-us-old"], ["--voice", PORTUGUESE]])
def test_a_voice_is_downloaded_once(hub, flags):
    audio = speak(hub, *flags)
    assert len(hub.downloads()) == 1
    hub.requests.clear()
    assert speak(hub, *flags) == audio != b""
    assert hub.requests == []


def test_a_voice_newer_than_the_cached_catalogue_is_found(hub):
    speak(hub)
    hub.commit = "2" * 40
    publish(hub, "en_GB-new-low")
    speak(hub, "--voice", "en_GB-new-low")
    expected = {"en_GB-new-low": True, ENGLISH: True, PORTUGUESE: False}
    assert listed(hub, HF_HUB_OFFLINE=1) == expected


def test_a_model_cached_without_its_config_gets_it(hub):
    path = publish(hub, ENGLISH)
    speak(hub)
    for voice in (ENGLISH, f"{REPOSITORY}:{path}"):
        (hub.snapshot(REPOSITORY) / f"{path}.json").unlink()
        speak(hub, "--voice", voice)
    assert len(hub.downloads()) == 1


def test_an_unknown_voice_gets_suggestions_online_and_off(hub, tmp_path):
    for env in ({}, {"HF_HUB_OFFLINE": 1}, {"HF_ENDPOINT": mock_hub.closed_port_url()}):
        for name in ("en_US-ljspech-medium", "ljspeech"):
            command = ["speak", "Hi.", "--voice", name, "-o", tmp_path / "out.wav"]
            assert f"did you mean {ENGLISH}?" in error_of(*command, env=hub.env | env)
    assert not (tmp_path / "out.wav").exists()
    assert "`linnet voices`" in error_of("speak", "Hi.", "--raw", "--voice", "zzz", env=hub.env)


def test_no_network_and_nothing_cached(hub, tmp_path):
    env = hub.env | {"HF_ENDPOINT": mock_hub.closed_port_url()}
    assert "cannot be reached" in error_of("speak", "Hi.", "-o", tmp_path / "out.wav", env=env)
    assert "cannot be reached" in error_of("voices", env=env)
    assert list(tmp_path.iterdir()) == []


def test_mistakes_show_before_any_download(hub, tmp_path):
    assert "nothing to speak" in error_of("speak", "", "-o", tmp_path / "out.wav", env=hub.env)
    assert "does not exist" in error_of("speak", "Hi.", "-o", tmp_path / "a/out.wav", env=hub.env)
    assert hub.requests == []


def test_the_list_is_filtered_and_shows_what_is_cached(hub):
    speak(hub)
    assert listed(hub) == {ENGLISH: True, PORTUGUESE: False}
    for text in ("portuguese", "PT-pt", "tugao"):
        assert listed(hub, text) == {PORTUGUESE: False}
    assert listed(hub, "klingon") == {}
    table = support.linnet("voices", "en_US", env=hub.env).stdout.splitlines()
    assert table[1].split() == [ENGLISH, "piper", "English", "5", "0", "MB", "cached"]


def test_the_list_works_from_the_cache_even_without_a_catalogue(hub):
    speak(hub)
    (hub.snapshot(REPOSITORY) / "voices.json").unlink()
    result = support.linnet("voices", env=hub.env | {"HF_ENDPOINT": mock_hub.closed_port_url()})
    assert ENGLISH in result.stdout
    assert "this list is from the cache" in result.stderr
