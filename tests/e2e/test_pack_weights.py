"""`linnet pack --weights` and `--prune`, against ONNX Runtime on weights that are rounded here."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import speech_support
import support
import tiny_llama
import tiny_vits
from bench.packing import layer_model, pruned
from lef_reader import Lef
from packed_models import pack
from staged_support import model_of

REAL = TensorProto.FLOAT
TEXT = "The ferry left at dawn, and the gulls followed it far out to the open sea. " * 3


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def saved(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def error_of(packed, model, inputs):
    expected = support.reference_session(model).run(None, inputs)[0]
    return support.relative_l2(support.run_model(packed, inputs)[0], expected)


def kernels_of(*arguments):
    return support.linnet(*arguments, "--debug").stderr


def sizes(count):
    """Outputs that differ so much in size that scales along a wrong axis would drown the small."""
    return np.float32(np.geomspace(1, 1e-3, count))


def one_layer(kind):
    """A model that undoes the sizes of its layer's outputs, and an input."""
    b = tiny_vits.Builder()
    weights = normal(72, 96) * sizes(72)[:, None]
    x, undo = normal(5, 96, seed=1), 1 / sizes(72)
    if kind == "MatMul":
        y = b.op(kind, "x", b.constant(weights.T))
    elif kind == "Gemm":
        y = b.op(kind, "x", b.constant(weights), transB=1)
    elif kind == "Gather":
        x, undo = np.arange(72), undo[:, None]
        y = b.op(kind, b.constant(weights), "x")
    elif kind == "LSTM":
        x, undo = x[:, None], np.tile(undo[:18], 4)[:18]
        y = b.op(
            kind, "x", b.constant(weights[None] / 9), b.normal((1, 72, 18), 0.01), hidden_size=18
        )
    else:
        x, undo = normal(1, 32, 9, seed=1), undo[:, None]
        filters = weights.reshape(72, 32, 3)
        y = b.op(kind, "x", b.constant(filters if kind == "Conv" else filters.swapaxes(0, 1)))
    b.op("Mul", y, b.constant(undo), name="y")
    port = (helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    return model_of(b, {"x": port}, {"y": (REAL, None)}), {"x": x}


@pytest.mark.parametrize("kind", ["MatMul", "Gemm", "Conv", "ConvTranspose", "Gather", "LSTM"])
def test_each_output_has_scales_of_its_own(kind, tmp_path):
    model, inputs = one_layer(kind)
    source, packed = saved(model, tmp_path), tmp_path / "model.lef"
    whole = pack(source, packed, "--no-measure")["bytes"]
    count = 72 * (96 + 18 if kind == "LSTM" else 96)
    nibbles = ("int4", 8.5, 0.02) if kind == "Gather" else ("int4", 4.5, 0.15)
    for weights, bits, tolerance in [
        ("f16", 16, 1e-3),
        ("bf16", 16, 6e-3),
        ("int8", 8.5, 0.02),
        nibbles,
    ]:
        report = pack(source, packed, "--weights", weights, "--no-measure")
        assert report["metadata"]["quantization"] == weights
        assert whole - report["bytes"] > count * (32 - bits) / 8 - 256
        assert 0 < error_of(packed, model, inputs) < tolerance, weights


def test_halves_are_the_nearest(tmp_path):
    weights, inputs = normal(64, 48), {"x": np.eye(64, dtype=np.float32)}
    source = saved(layer_model((64, 64), weights), tmp_path)
    pack(source, tmp_path / "a.lef", "--weights", "f16")
    [actual] = support.run_model(tmp_path / "a.lef", inputs)
    np.testing.assert_array_equal(actual, weights.astype(np.float16))


@pytest.mark.parametrize("prune", [0, 0.6])
@pytest.mark.parametrize("weights", ["f32", "f16", "bf16", "int8", "int4", "mixed"])
def test_a_second_reader_decodes_the_same_weights(weights, prune, tmp_path):
    source = saved(layer_model((45, 45), normal(45, 131)), tmp_path)
    budget = ["--max-error", 0.002] if weights == "mixed" else []  # so that it has high bytes
    pack(source, tmp_path / "a.lef", "--weights", weights, "--prune", prune, *budget)
    [actual] = support.run_model(tmp_path / "a.lef", {"x": np.eye(45, dtype=np.float32)})
    np.testing.assert_array_equal(actual, Lef(tmp_path / "a.lef").tensors()["w"])


@pytest.mark.parametrize("weights", ["f16", "int8", "int4"])
@pytest.mark.parametrize("fault", ["huge", "tiny", "infinite", "few"])
def test_weights_that_do_not_fit_stay_as_they_are(weights, fault, tmp_path):
    matrix = normal(8 if fault == "few" else 64, 48) * np.float32(
        {"huge": 1e5, "tiny": 1e-7}.get(fault, 1)
    )
    if fault == "infinite":
        matrix[3, 3] = np.inf
    inputs = {"x": normal(2, len(matrix))}
    source = saved(layer_model(inputs["x"].shape, matrix), tmp_path)
    report = pack(source, tmp_path / "a.lef", "--weights", weights)
    assert ("stay wider" in " ".join(report["notes"])) == (fault != "few")
    np.testing.assert_array_equal(
        *(support.run_model(m, inputs) for m in (source, tmp_path / "a.lef"))
    )


def test_the_bytes_are_the_same_on_every_instruction_set(tmp_path):
    source = tiny_llama.write(tmp_path / "llama")
    flags = [tmp_path / "a.lef", "--weights", "int4", "--prune", 0.5, "--no-measure"]
    hashes = {
        pack(source, *flags, env={"LINNET_ISA": isa})["hash"] for isa in support.supported_isas()
    }
    assert len(hashes) == 1


@pytest.mark.parametrize("weights", ["int8", "int4"])
def test_a_language_model_is_not_rounded_twice(weights, tmp_path):
    tensors = tiny_llama.weights()
    # A table that 8 bits hold exactly, since `--weights` at run time leaves it alone.
    table = np.clip(np.round(tensors["model.embed_tokens.weight"] * 128), -126, 126)
    table[:, ::32] = 127
    tensors["model.embed_tokens.weight"] = table / 128
    source, packed = tiny_llama.write(tmp_path / "llama", tensors), tmp_path / "a.lef"
    pack(source, packed, "--weights", weights)
    expected = support.linnet_json("perplexity", source, "--weights", weights, stdin=TEXT)
    actual = support.linnet_json("perplexity", packed, stdin=TEXT)
    assert actual["perplexity"] == expected["perplexity"]
    assert f"{weights} on" in kernels_of("generate", packed, "--prompt", "a", "--max-new", 1)


@pytest.mark.parametrize("shapes", [((3, 300), (300, 70)), ((1, 64, 5, 5), (70, 64, 1, 1))])
def test_pruning_drops_the_weakest_blocks(shapes, tmp_path):
    inputs, weights = {"x": normal(*shapes[0], seed=1)}, normal(*shapes[1])
    sparse = pruned(weights.T, 0.8).T if weights.ndim == 2 else pruned(weights, 0.8)
    source, packed = saved(layer_model(shapes[0], weights), tmp_path), tmp_path / "a.lef"
    for coding, share, tolerance in [
        ("f32", 0.22, 1e-6),
        ("f16", 0.12, 1e-3),
        ("int8", 0.08, 0.01),
        ("int4", 0.06, 0.1),
        ("mixed", 0.08, 0.03),
    ]:
        report = pack(source, packed, "--prune", 0.8, "--weights", coding)
        assert report["bytes"] < share * weights.nbytes + 1500
        assert report["error"]["value"] > 0.5
        assert error_of(packed, layer_model(shapes[0], sparse), inputs) < tolerance, coding
        assert "sparse 80%" in kernels_of("run", packed, *support.input_flags(inputs, tmp_path))


def two_branches():
    """The second adds a hundredth as much as the first, and neighbouring inputs are alike."""
    b = tiny_vits.Builder()
    strong, weak = (b.op("MatMul", "x", b.normal((256, 128), 1)) for _ in range(2))
    b.op("Add", strong, b.op("Mul", weak, b.scalar(0.01)), name="y")
    return model_of(b, {"x": (REAL, ["rows", 256])}, {"y": (REAL, ["rows", 128])})


def smooth_rows(seed):
    return np.cumsum(normal(2000, 256, seed=seed), axis=1)


def test_mixed_meets_its_budget_on_other_inputs_with_few_bits(tmp_path):
    model, packed = two_branches(), tmp_path / "a.lef"
    source, samples = saved(model, tmp_path), tmp_path / "samples"
    samples.mkdir()
    np.save(samples / "0.npy", smooth_rows(0))
    bits = {}
    for budget in [0.001, 0.01]:
        report = pack(
            source, packed, "--weights", "mixed", "--max-error", budget, "--samples", samples
        )
        assert budget / 2 < report["error"]["value"] <= budget
        assert error_of(packed, model, {"x": smooth_rows(1)}) < 1.1 * budget
        bits[budget] = 8 * report["bytes"] / (2 * 256 * 128)
    # Plain rounding takes 6.9 bits for each weight to reach 1%. The weak branch needs only the
    # least, 3 bits, and making up for errors saves over 2 in the other.
    assert bits[0.01] < 4.3 < bits[0.001]
    assert pack(source, packed, "--weights", "mixed", "--max-error", 0)["error"]["identical"]


def test_pruning_learns_from_samples(tmp_path):
    model, packed = layer_model((2000, 256), normal(256, 64)), tmp_path / "a.lef"
    source, samples = saved(model, tmp_path), tmp_path / "samples"
    samples.mkdir()
    np.save(samples / "0.npy", smooth_rows(0))
    errors = []
    for flags in [[], ["--samples", samples]]:
        pack(source, packed, "--prune", 0.5, *flags)
        errors.append(error_of(packed, model, {"x": smooth_rows(1)}))
    assert errors[1] < errors[0] / 3


def test_mixed_fits_a_size(tmp_path):
    source, packed = saved(two_branches(), tmp_path), tmp_path / "a.lef"
    for size, most in [("20%", 0.2 * source.stat().st_size), ("40kB", 40 * 1024)]:
        pack(source, packed, "--weights", "mixed", "--max-size", size)
        assert 0.9 * most < packed.stat().st_size <= most
    arguments = ["pack", source, "-o", tmp_path / "b.lef", "--weights", "mixed", "--max-size", "2%"]
    assert "with the fewest bits it takes" in speech_support.error_of(*arguments)
    assert not (tmp_path / "b.lef").exists()


def wide_voice(folder):
    path = speech_support.make_voice(folder)
    path.write_bytes(tiny_vits.make(32).SerializeToString())
    return path


@pytest.mark.parametrize("make", [wide_voice, tiny_llama.write])
def test_mixed_measures_voices_and_language_models(make, tmp_path):
    source = make(tmp_path / "model")
    whole = pack(source, tmp_path / "a.lef", "--compress")["bytes"]
    report = pack(source, tmp_path / "a.lef", "--weights", "mixed", "--max-error", 0.3)
    assert 0 < report["error"]["value"] <= 0.3
    assert report["error"].get("length_change", 0) <= 0.015
    assert report["bytes"] < 0.8 * whole


@pytest.mark.parametrize(
    "flags",
    [
        ["--prune", 1],
        ["--prune", "nan"],
        ["--max-error", 1],
        ["--weights", "int8", "--max-size", "20%"],
        ["--weights", "mixed", "--max-error", -1],
        ["--weights", "mixed", "--max-error", 1, "--max-size", "20%"],
        *(["--weights", "mixed", "--max-size", size] for size in ["", "big", "0.2", "120%", "inf"]),
    ],
)
def test_wrong_flags(flags, tmp_path):
    support.linnet("pack", tmp_path / "a.onnx", "-o", tmp_path / "a.lef", *flags, status=2)


def test_a_model_with_nothing_to_prune(tmp_path):
    source = saved(one_layer("Gather")[0], tmp_path)
    message = speech_support.error_of("pack", source, "-o", tmp_path / "a.lef", "--prune", 0.5)
    assert "nothing to prune" in message
