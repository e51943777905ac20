"""Real Piper voices against ONNX Runtime, from the same ids and with the noise at 0."""

import functools

import pytest

import support
from bench.voices import noiseless_inputs, phoneme_ids, voice_path

TOLERANCE = 1e-3
ISAS = support.supported_isas()
TEXT = (
    "Along the northern coast, where the cliffs drop straight into cold green water, a few "
    "families still mend their nets by hand. Why do they stay? The youngest usually answers with "
    "a shrug, and points at the lighthouse. Each evening its beam sweeps over the village, the "
    "church, and the huge rusty anchor beside the jetty; then the boats choose their moment, and "
    "slip quietly away to enjoy whatever the autumn tide may bring them before the morning."
)

every_voice = pytest.mark.parametrize("voice", support.VOICES)
every_isa = pytest.mark.parametrize("isa", ISAS)


def ids_of(voice, phonemes):
    return tuple(phoneme_ids(voice, TEXT, phonemes))


@functools.cache
def session(voice):
    return support.reference_session(voice_path(voice))


@functools.cache
def expected(voice, batch, length_scale):
    return session(voice).run(None, noiseless_inputs(batch, length_scale))[0]


def check(voice, *batch, isa=ISAS[-1], threads=2, length_scale=1.0):
    inputs = noiseless_inputs(batch, length_scale)
    environment = {"LINNET_ISA": isa}
    [audio] = support.run_model(voice_path(voice), inputs, "--threads", threads, env=environment)
    assert support.relative_l2(audio, expected(voice, batch, length_scale)) < TOLERANCE


@every_isa
def test_the_cap_selects_the_instruction_set(isa):
    assert support.linnet_json("devices", env={"LINNET_ISA": isa})["isa"] == isa


@every_voice
@every_isa
def test_a_word(voice, isa):
    check(voice, ids_of(voice, 5), isa=isa)


@every_voice
@pytest.mark.parametrize("threads", [1, 2])
def test_a_clause(voice, threads):
    check(voice, ids_of(voice, 41), threads=threads)


def test_400_phonemes():
    check(support.DEFAULT_VOICE, ids_of(support.DEFAULT_VOICE, 400))


# The encoder's relative attention pads or slices its table, depending on whether there are more
# ids than its window of 4.
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_fewer_ids_than_the_attention_window(count):
    check(support.DEFAULT_VOICE, ids_of(support.DEFAULT_VOICE, 5)[2 : 2 + count])


@every_voice
def test_a_batch_of_two_lengths(voice):
    check(voice, ids_of(voice, 3), ids_of(voice, 11))


def test_verify_finds_no_difference(tmp_path):
    voice = support.DEFAULT_VOICE
    flags = support.input_flags(noiseless_inputs([ids_of(voice, 2)]), tmp_path)
    report = support.linnet_json("verify", voice_path(voice), *flags)
    assert report["values_compared"] > 1
    assert report["first_difference"] is None
    assert [output["error"] < TOLERANCE for output in report["outputs"]] == [True]


@every_voice
def test_a_warm_run_allocates_and_compiles_nothing(voice, tmp_path):
    flags = support.input_flags(noiseless_inputs([ids_of(voice, 11)]), tmp_path)
    report = support.linnet_json("bench", voice_path(voice), *flags, "--runs", 3, "--threads", 2)
    assert report["warm_allocations"] == 0
    assert report["compilations"] == 1


@pytest.mark.full
@every_voice
@every_isa
class TestEveryInstructionSet:
    @pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
    def test_bare_ids(self, voice, isa, count):
        check(voice, ids_of(voice, 5)[2 : 2 + count], isa=isa, threads=1 + count % 2)

    @pytest.mark.parametrize(("phonemes", "threads"), [(1, 1), (1, 2), (2, 2), (13, 1), (58, 2)])
    def test_short_texts(self, voice, isa, phonemes, threads):
        check(voice, ids_of(voice, phonemes), isa=isa, threads=threads)

    def test_a_batch(self, voice, isa):
        check(voice, ids_of(voice, 7), ids_of(voice, 2), isa=isa)

    def test_400_phonemes(self, voice, isa):
        # At its natural pace, the large voice would keep scalar code busy for minutes.
        hurry = isa == "scalar" and voice.endswith("-high")
        check(voice, ids_of(voice, 400), isa=isa, length_scale=0.25 if hurry else 1.0)


@pytest.mark.full
@every_voice
@pytest.mark.parametrize(("phonemes", "length_scale"), [(97, 1.4), (211, 0.7)])
def test_other_paces_on_one_thread(voice, phonemes, length_scale):
    check(voice, ids_of(voice, phonemes), threads=1, length_scale=length_scale)
