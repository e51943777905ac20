"""A small FastSpeech 2 and HiFi-GAN, exported stage by stage, against PyTorch."""

import pytest

from staged_support import assert_same_audio, ids_of, spoken

pytestmark = pytest.mark.full


@pytest.fixture(scope="module", params=["script", "dynamo"])
def voice(request, tmp_path_factory):
    import small_fastspeech  # it needs PyTorch, which the quick tests lack

    return small_fastspeech.Voice(tmp_path_factory.mktemp("fastspeech"), request.param)


@pytest.mark.parametrize(
    ("text", "speaker", "speed"),
    [
        ("A", 0, 1),
        ("The boats slip quietly away.", 3, 2),
        ("Each evening the beam sweeps over the village, the church and the anchor.", 4, 0.8),
    ],
)
def test_matches_pytorch(voice, tmp_path, text, speaker, speed):
    audio = spoken(voice.folder, text, tmp_path / "out.wav", "--speaker", speaker, "--speed", speed)
    assert_same_audio(audio, voice.speak(ids_of(voice.folder, text), speaker, speed))
