"""A generated model with a speaker input, against ONNX Runtime."""

import functools

import numpy as np
import pytest

import support
import tiny_vits
from bench.voices import noiseless_inputs

make_model = functools.cache(tiny_vits.make)


def inputs_for(lengths, speakers):
    random = np.random.default_rng(sum(lengths))
    batch = [random.integers(0, tiny_vits.SYMBOLS, length).tolist() for length in lengths]
    return {**noiseless_inputs(batch), "sid": np.array(speakers, dtype=np.int64)}


def reference(model, inputs):
    return support.reference_session(model).run(None, inputs)[0]


@pytest.mark.parametrize("isa", support.supported_isas())
@pytest.mark.parametrize("width", [22, 128])  # ragged vectors; wide enough for fast convolutions
@pytest.mark.parametrize(
    ("lengths", "speakers", "threads"),
    [([1], [0], 2), ([17], [4], 1), ([400], [2], 2), ([9, 31], [3, 1], 2)],
    ids=["1", "17", "400", "batch"],
)
def test_matches_onnx_runtime(isa, width, lengths, speakers, threads):
    model, inputs = make_model(width), inputs_for(lengths, speakers)
    [audio] = support.run_model(model, inputs, "--threads", threads, env={"LINNET_ISA": isa})
    assert support.relative_l2(audio, reference(model, inputs)) < 1e-3


def test_each_speaker_has_a_sound_of_their_own():
    model = make_model(22)
    openings = []
    for speaker in range(tiny_vits.SPEAKERS):
        inputs = inputs_for([12], [speaker])
        [audio] = support.run_model(model, inputs)
        assert support.relative_l2(audio, reference(model, inputs)) < 1e-3
        openings.append(audio[..., :256])
    assert min(support.relative_l2(other, openings[0]) for other in openings[1:]) > 0.1
