"""Whisper must hear numbers and abbreviations as a person would read them."""

import pytest

import support
from bench.voices import voice_path
from test_intelligibility import WHISPER, WHISPER_RATE, read_for_whisper

# Whisper's normaliser gives digits and words the same form.
READINGS = {
    "It cost $42 in 1968.": ["forty-two dollars", "nineteen sixty-eight"],
    "The parcel weighs 3.5 kg, which is 12% more.": [
        "three point five kilograms",
        "twelve percent",
    ],
    "I know that Dr. A. B. Stone lives on Elm St. near No. 5.": [
        "doctor",
        "lives on",
        "street near number five",
    ],
    "On 2031-03-04 it was -4 °C.": ["on March", "twenty thirty-one", "minus four degrees Celsius"],
    "We like **Chapter IV** about [Henry VIII](henry.html).": ["like chapter four about Henry"],
    "We need 10-12 chairs on the 21st.": ["ten to twelve chairs", "twenty-first"],
}


@pytest.mark.full
def test_whisper_hears_the_readings(tmp_path):
    import transformers

    audio = []
    for text in READINGS:
        voice = voice_path("en_US-ljspeech-medium")
        support.linnet("speak", "--voice", voice, "-o", tmp_path / "said.wav", text)
        audio.append(read_for_whisper(tmp_path / "said.wav"))
    processor = transformers.WhisperProcessor.from_pretrained(WHISPER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    features = processor(
        audio, sampling_rate=WHISPER_RATE, return_tensors="pt", return_attention_mask=True
    )
    tokens = model.generate(**features, language="en", task="transcribe")
    transcripts = processor.batch_decode(tokens, skip_special_tokens=True)
    normalize = processor.tokenizer.normalize
    missed = [
        (phrase, heard)
        for heard, phrases in zip(transcripts, READINGS.values(), strict=True)
        for phrase in phrases
        if normalize(phrase) not in normalize(heard)
    ]
    assert not missed, "\n".join(map(str, missed))
