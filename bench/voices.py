"""Piper voices and their inputs, obtained without Linnet. The tests use these too."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from numpy.typing import NDArray
from piper.phoneme_ids import phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

Inputs = dict[str, NDArray[Any]]


@functools.cache
def voice_path(name: str) -> Path:
    """A voice's model in the hub's cache, with its .onnx.json beside it."""
    locale, speaker, quality = name.split("-")
    file = f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{name}.onnx"
    huggingface_hub.hf_hub_download("rhasspy/piper-voices", f"{file}.json")
    return Path(huggingface_hub.hf_hub_download("rhasspy/piper-voices", file))


def voice_config(name: str) -> Any:
    return json.loads(Path(f"{voice_path(name)}.json").read_text(encoding="utf-8"))


@functools.cache
def _phonemizer() -> EspeakPhonemizer:
    return EspeakPhonemizer()


def phoneme_ids(voice: str, text: str, count: int | None = None) -> list[int]:
    """Piper's ids for the text as one utterance, or for its first `count` phonemes."""
    config = voice_config(voice)
    sentences = _phonemizer().phonemize(config["espeak"]["voice"], text)
    phonemes = [phoneme for sentence in sentences for phoneme in [*sentence, " "]][:-1]
    if count is not None and count > len(phonemes):
        raise ValueError(f"the text has {len(phonemes)} phonemes, not {count}")
    return phonemes_to_ids(phonemes[:count], config["phoneme_id_map"])


def noiseless_inputs(batch: Sequence[Sequence[int]], length_scale: float = 1.0) -> Inputs:
    """A voice's inputs for some lists of ids, with which every engine must give the same audio."""
    longest = max(map(len, batch))
    return {
        "input": np.array([[*ids, *[0] * (longest - len(ids))] for ids in batch], dtype=np.int64),
        "input_lengths": np.array([len(ids) for ids in batch], dtype=np.int64),
        "scales": np.array([0, length_scale, 0], dtype=np.float32),
    }
