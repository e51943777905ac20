"""`pack --base`: the forms of a difference, how extensions combine, and bad files."""

import json
import struct

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import audio_api
import capi
import support
from extension_support import attach, attached, extend, nudged, pack, save_with, spoken, weights_of
from graph_support import NamedTensor, Scope
from language_api import owned
from speech_support import error_of

RANDOM = np.random.default_rng(1)
WEIGHTS = {name: np.float32(RANDOM.normal(0, 0.1, (64, 64))) for name in "abc"}
EYE = {"x": np.eye(64, dtype=np.float32)}


def write_model(path, weights=WEIGHTS, last="Identity"):
    """Given the identity matrix, its outputs are its weights."""
    nodes = [helper.make_node("MatMul", ["x", name], [f"x{name}"]) for name in weights]
    nodes += [helper.make_node(last, [f"x{name}"], [f"y{name}"]) for name in weights]
    shapes = {"x": (64, 64)} | {f"y{name}": array.shape for name, array in weights.items()}
    ports = {name: helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()}
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "weights", [ports.pop("x")], ports.values(), tensors)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]), path
    )
    return path


@pytest.fixture
def base(tmp_path):
    return pack(write_model(tmp_path / "base.onnx"), tmp_path / "base.lef", "--name", "matrices")


def difference(base, name, *flags, **changed):
    variant = write_model(base.with_name(f"{name}.onnx"), WEIGHTS | changed)
    return extend(base.with_name(f"{name}.lefx"), variant, "--base", base, *flags)


def seen(base, *extensions, flags=()):
    given = [part for extension in extensions for part in ("--extension", extension)]
    return dict(zip("abcd", support.run_model(base, EYE, *given, *flags), strict=False))


def forms_of(extension):
    return {
        one["name"]: one["form"] for one in support.linnet_json("inspect", extension)["tensors"]
    }


def assert_equal(actual, expected, tolerance=0):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, rtol=0, atol=tolerance, strict=True)


def refusal(base, *extensions, flags=()):
    np.save(base.with_name("x.npy"), EYE["x"])
    given = [part for extension in extensions for part in ("--extension", extension)]
    return error_of("run", base, "--input", f"x={base.with_name('x.npy')}", *given, *flags)


def test_each_tensor_takes_its_smallest_exact_form(base):
    few = WEIGHTS["a"].copy()
    few.flat[[0, 4095, *RANDOM.choice(4096, 100)]] = 0
    changed = {"a": few, "b": nudged(WEIGHTS["b"], size=1e-4), "c": np.sign(WEIGHTS["c"])}
    extension = difference(base, "v", **changed)
    assert forms_of(extension) == {"a": "sparse", "b": "bits", "c": "values"}
    assert extension.read_bytes()[:4] == b"LEEX"
    assert extension.stat().st_size < 0.25 * base.stat().st_size
    assert_equal(seen(base, extension), changed)
    assert_equal(seen(base), WEIGHTS)


def test_the_same_inputs_give_the_same_file(base, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    files = [difference(base, "v", "--rank", 2, a=WEIGHTS["b"]).read_bytes() for _ in range(2)]
    assert files[0] == files[1]


def test_another_graph_with_added_removed_and_resized_tensors(base):
    weights = {"a": WEIGHTS["a"], "b": WEIGHTS["b"][:, :7].copy(), "d": -WEIGHTS["c"]}
    variant = write_model(base.with_name("v.onnx"), weights, last="Relu")
    extension = extend(base.with_name("v.lefx"), variant, "--base", base)
    assert forms_of(extension) == {"b": "values", "c": "removed", "d": "values"}
    expected = [np.maximum(array, 0) for array in weights.values()]
    assert_equal(seen(base, extension), dict(zip("abc", expected, strict=True)))
    assert "cannot be blended" in refusal(base, extension, flags=["--blend", 0.5])
    other = write_model(base.with_name("w.onnx"), last="Neg")
    other = extend(base.with_name("w.lefx"), other, "--base", base)
    assert "each has a graph of its own" in refusal(base, extension, other)


def test_a_blend_that_renamed_tensors_escape_is_warned_of(base, tmp_path):
    variant = write_model(base.with_name("v.onnx"), {"a": WEIGHTS["a"], "d": -WEIGHTS["b"]})
    given = ["--extension", extend(base.with_name("v.lefx"), variant, "--base", base)]
    given += [*support.input_flags(EYE, tmp_path), "--output-dir", tmp_path]
    assert "such as 'd'" in support.linnet("run", base, *given, "--blend", 0.5).stderr
    assert "such as" not in support.linnet("run", base, *given).stderr


def test_a_low_rank_delta_is_near_the_best_of_its_rank(base):
    left, _, right = np.linalg.svd(RANDOM.normal(size=(64, 64)))
    values = 0.6 ** np.arange(64)
    changed = np.float32(WEIGHTS["a"] + (left * values) @ right)
    variant = write_model(base.with_name("v.onnx"), WEIGHTS | {"a": changed})
    extension = base.with_name("v.lefx")
    report = support.linnet_json("pack", variant, "--base", base, "-o", extension, "--rank", 4)
    assert report["forms"] == {"low_rank": 1}
    lost = np.linalg.norm(seen(base, extension)["a"] - changed)
    assert lost == pytest.approx(np.linalg.norm(values[4:]), rel=0.02)
    assert report["error"] == pytest.approx(lost / np.linalg.norm(values), rel=1e-3)


@pytest.mark.parametrize(("delta", "largest", "bits"), [("int8", 127, 8), ("int4", 7, 4)])
def test_a_quantised_delta_is_within_half_a_step(base, delta, largest, bits):
    changed = nudged(WEIGHTS["a"])
    extension = difference(base, "v", "--delta", delta, a=changed)
    assert forms_of(extension) == {"a": "dense"}
    steps = np.abs(changed - WEIGHTS["a"]).max(axis=1, keepdims=True) / largest
    assert (np.abs(seen(base, extension)["a"] - changed) <= 0.501 * steps).all()
    assert extension.stat().st_size < changed.size * bits / 8 + 1600


@pytest.mark.parametrize("weights", ["f16", "int8", "int4"])
def test_unchanged_tensors_of_a_quantised_base_cost_nothing(base, weights):
    base = pack(base.with_suffix(".onnx"), base.with_name("small.lef"), "--weights", weights)
    changed = nudged(WEIGHTS["b"])
    exact = difference(base, "exact", b=changed)
    assert forms_of(exact).keys() == {"b"}
    assert_equal(seen(base, exact), seen(base) | {"b": changed})
    alike = difference(base, "alike", "--weights", weights, b=changed)
    whole = pack(base.with_name("alike.onnx"), base.with_name("alike.lef"), "--weights", weights)
    assert alike.stat().st_size < 0.6 * exact.stat().st_size
    assert_equal(seen(base, alike), seen(whole))


def test_blends_scale_the_changes_and_independent_ones_add(base):
    first, second = nudged(WEIGHTS["a"], 1), np.sign(WEIGHTS["a"])
    one = difference(base, "one", "--blend", 0.25, a=first)
    two = difference(base, "two", a=second)

    def mixed(x, y):
        return WEIGHTS | {
            "a": WEIGHTS["a"] + x * (first - WEIGHTS["a"]) + y * (second - WEIGHTS["a"])
        }

    assert_equal(seen(base, one), mixed(0.25, 0), 1e-7)
    assert_equal(seen(base, one, flags=["--blend", 1]), WEIGHTS | {"a": first})
    assert_equal(seen(base, one, flags=["--blend", 0]), WEIGHTS)
    assert_equal(seen(base, two, one, flags=["--blend", "two=1.5"]), mixed(0.25, 1.5), 1e-6)


def test_a_dependent_holds_only_what_it_adds_to_its_dependency(base):
    lower = {"a": nudged(WEIGHTS["a"]), "b": nudged(WEIGHTS["b"]), "c": nudged(WEIGHTS["c"])}
    difference(base, "old", "--name", "lower", "--version", "1.1", a=-lower["a"])
    difference(base, "new", "--name", "lower", "--version", "1.10", **lower)
    difference(base, "next", "--name", "lower", "--version", "2.0", b=-lower["b"])
    upper = {"a": lower["a"], "b": nudged(lower["b"], 5), "c": WEIGHTS["c"]}
    extension = difference(base, "upper", "--depends", "lower@^1.1", **upper)
    assert forms_of(extension).keys() == {"b", "c"}
    assert_equal(seen(base, extension), upper)
    halfway = {name: (lower[name] + upper[name]) / 2 for name in lower}
    assert_equal(seen(base, extension, flags=["--blend", 0.5]), halfway, 1e-7)
    # One that is given wins over those in the folder, whatever the order.
    assert_equal(seen(base, extension, base.with_name("old.lefx")), upper | {"a": -lower["a"]})
    line = refusal(base, extension, base.with_name("next.lefx"))
    assert "'lower' ^1.1" in line
    assert "next.lefx is version 2.0" in line


def test_missing_and_circular_dependencies_are_named(base):
    first = difference(base, "first", "--depends", "second>=1", a=WEIGHTS["b"])
    assert "first.lefx has the dependency 'second' >=1, which is missing" in refusal(base, first)
    difference(base, "second", "--depends", "third", b=WEIGHTS["c"])
    difference(base, "third", "--depends", "first", c=WEIGHTS["a"])
    assert "circular dependency: first -> second -> third -> first" in refusal(base, first)
    selfish = difference(base, "selfish", "--depends", "selfish", a=WEIGHTS["b"])
    assert "circular dependency: selfish -> selfish" in refusal(base, selfish)


def test_a_wrong_base_is_named(base):
    extension = difference(base, "v", a=WEIGHTS["b"])
    other = pack(base.with_name("v.onnx"), base.with_name("other.lef"), "--name", "another")
    wanted = support.linnet_json("inspect", extension)["base"]["hash"]
    line = refusal(other, extension)
    assert f"v.lefx was made for the base matrices (hash {wanted})" in line
    assert "other.lef is another (hash" in line
    assert "is not a LEF file" in refusal(base.with_suffix(".onnx"), extension)
    assert "called 'v' already" in refusal(base, extension, extension)
    assert "--extension" in refusal(extension)
    assert "base.lef" in refusal(base, base)


def test_every_flipped_byte_and_every_truncation_is_reported(base):
    few = WEIGHTS["a"].copy()
    few.flat[::40] = 0
    data = difference(base, "v", "--effect", "echo", a=few).read_bytes()
    damaged = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in range(len(data))]
    messages = set()
    for content in damaged + [data[:size] for size in range(len(data))]:
        with pytest.raises(capi.Error, match="the extension in memory") as failure:
            capi.make("linnet_extension_load_memory", content, len(content))
        messages.add(str(failure.value))
    assert any("the tensor 'values/a'" in message for message in messages)


def test_a_newer_major_version_is_named(base):
    extension = difference(base, "v", a=WEIGHTS["b"])
    data = extension.read_bytes()
    extension.write_bytes(data[:4] + struct.pack("<H", 7) + data[6:])
    for line in (refusal(base, extension), error_of("inspect", extension)):
        assert "v.lefx" in line
        assert "version 7" in line


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"efects": []}, "'efects' is unknown; did you mean"),
        ({"kind": "singer"}, "'singer' is none of speaker"),
        ({"version": "1.beta"}, "not a version"),
        ({"dependencies": {"x": ">>1"}}, "not a range of versions"),
        ({"profile": {"age_range": [40, 30]}}, "age_range must be a number from 40"),
        ({"blend": 1, "profile": {"accent_strength": 0.5}}, "equal to the blend"),
        ({"effects": [{"type": "echo", "dealy": 1}]}, "no setting 'dealy'"),
        ({"effects": [{"type": "flange"}]}, "m.json: the effect 'flange': there is no such type"),
        ({"effects": [{"type": "plugin", "name": "x"}]}, "not among the plugins"),
        ({"phoneme_map": {"a b": "c"}}, "cannot map 'a b'"),
        ({"phonemizer": "../x"}, "the name of an espeak-ng voice"),
        ({"lexicon": "absent.txt"}, "absent.txt"),
    ],
)
def test_a_bad_manifest_leaves_the_old_file(tmp_path, manifest, message):
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    (tmp_path / "x.lefx").write_text("old")
    assert message in error_of("pack", "--manifest", tmp_path / "m.json", "-o", tmp_path / "x.lefx")
    assert (tmp_path / "x.lefx").read_text() == "old"


def test_wrong_usage(base):
    variant, output = base.with_suffix(".onnx"), base.with_name("x.lefx")
    assert "--base" in error_of("pack", variant, "-o", output, status=2)
    assert "NAME.lefx" in error_of("pack", variant, "--base", base, "-o", base, status=2)
    assert "something to hold" in error_of("pack", "--base", base, "-o", output, status=2)
    assert "not a LEF file" in error_of("pack", variant, "--base", variant, "-o", output)
    assert "no --extension" in error_of("run", base, "--blend", 0.5, status=2)
    assert "changes only speech" in refusal(base, extend(output, "--effect", "echo"))


def test_a_session_follows_its_model(base):
    changed = nudged(WEIGHTS["a"])
    difference(base, "lower", a=changed)
    upper = difference(base, "upper", "--depends", "lower", a=changed, b=WEIGHTS["c"])
    with (
        Scope() as scope,
        owned("model", "model_load", base, None) as model,
        owned("session", "session_create", model, None) as session,
    ):

        def run():
            outputs = np.zeros(3, np.uintp)
            given = NamedTensor(b"x", scope.tensor(EYE["x"]))
            capi.call("linnet_session_run", session, given, 1, None, 3, outputs)
            return dict(zip("abc", map(audio_api.take, outputs.tolist()), strict=True))

        attach("model", model, upper)
        assert attached("model", model) == [("lower", 1, True), ("upper", 1, False)]
        assert_equal(run(), WEIGHTS | {"a": changed, "b": WEIGHTS["c"]})
        with pytest.raises(capi.Error, match="'upper' depends on 'lower'"):
            capi.call("linnet_model_detach", model, "lower")
        capi.call("linnet_session_cancel", session)
        capi.call("linnet_model_set_blend", model, "lower", 0)
        with pytest.raises(capi.Error) as failure:
            run()
        assert failure.value.status == capi.CANCELLED
        capi.call("linnet_session_resume", session)
        assert_equal(run(), WEIGHTS | {"b": WEIGHTS["c"]})
        capi.call("linnet_model_detach", model, "upper")
        assert attached("model", model) == []
        assert_equal(run(), WEIGHTS)
        narrow = difference(base, "narrow", a=changed[:, :3].copy())
        with pytest.raises(capi.Error, match="inputs or outputs"):
            attach("model", model, narrow)
        assert attached("model", model) == []


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (1, 2, 3))])
def test_a_real_voice_with_a_twentieth_of_its_tensors_changed(tmp_path, seed):
    source = support.voice_path(support.DEFAULT_VOICE)
    base = pack(source, tmp_path / "base.lef")
    weights = {name: array for name, array in weights_of(source).items() if array.dtype == "f4"}
    random, chosen = np.random.default_rng(seed), []
    while not any(weights[name].nbytes > 400_000 for name in chosen):  # small ones prove little
        chosen = random.choice(sorted(weights), len(weights) // 20, replace=False)
    changed = {name: nudged(weights[name], seed, 0.05) for name in chosen}
    variant = save_with(source, tmp_path / "variant.onnx", changed)
    extension = extend(tmp_path / "variant.lefx", variant, "--base", base)
    assert extension.stat().st_size < 0.1 * base.stat().st_size
    heard = spoken(base, "--extension", extension)
    assert np.array_equal(heard, spoken(variant))
    assert not np.array_equal(heard, spoken(base))
