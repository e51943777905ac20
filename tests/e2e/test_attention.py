"""Attention and its companions, ONNX's and com.microsoft's, with symbolic sizes."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from operator_cases import DEVICES, Case, assert_same
from support import run_model

MS = "com.microsoft."


def soft(c, *shape):
    """An input whose scores leave more than one key with some weight."""
    return c("Div", c.input(*shape), np.float32(3))


def lengths(c, make, count=2, dtype=np.int32):
    return c.input(count, dtype=dtype, make=make)


def angles(c, rows, pairs):
    table = 3 * c.weights(rows, pairs)
    return np.cos(table), np.sin(table)


def assert_equivalent(c, pairs):
    """For what no reference runs: each pair spells one result in two ways, one of them tested."""
    model = c.model([name for pair in pairs for name in pair])
    for device in DEVICES:
        results = run_model(model, c.inputs_for(5), "--device", device)
        for first, second in zip(results[::2], results[1::2], strict=True):
            assert_same(first, second, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_a_cache(causal):
    c = Case(23)
    packed = [soft(c, 2, 3, width) for width in (32, 16, 12)]
    past = [c.input(2, 2, "n", 8), c.input(2, 2, "n", 6)]
    total = c("Add", c("Shape", past[0], start=2, end=3), [3])
    mask = c("Sin", c("Cast", c("Range", 0, c("Squeeze", total), 1), to=1))
    mask = c("Mul", mask, c.weights(3, 1))
    settings = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": causal}
    c.check(
        [
            *c("Attention", *packed, None, *past, outputs=3, **settings),
            *c("Attention", *packed, mask, *past, outputs=3, softcap=2.0, **settings),
            *c("Attention", *packed, mask, *past, outputs=4, qk_matmul_output_mode=3, **settings),
        ],
        (0, 1, 7, 70),
    )


def test_attention_with_windows_and_lengths():
    c = Case(25)
    x = [soft(c, 2, heads, "n", 4) for heads in (4, 2, 2)]
    mask = c("Greater", c.input(2, 1, "n", "n"), np.float32(-1))
    valid = lengths(c, lambda n: [n, n // 2], dtype=np.int64)
    windows = [{}, {"is_causal": 1}, {"left_window_size": 2, "right_window_size": 1}]
    windows += [{"is_causal": 1, "left_window_size": 0, "softcap": 1.5}]
    extras = [[], [mask], [None, None, None, valid], [mask, None, None, valid]]
    outputs = [c("Attention", *x, *extra, **window) for extra in extras for window in windows]
    c.check(outputs, (1, 2, 7, 70), oracle=ReferenceEvaluator)


def test_attention_with_every_size_symbolic():
    c = Case(23)
    c.check([c("Attention", *(soft(c, "n", "n", "n", "n") for _ in range(3)), is_causal=1)])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embeddings(interleaved):
    c = Case(23)
    ids = c.input(2, "n", dtype=np.int64, make=lambda n: np.arange(2 * n).reshape(2, n)[::-1])
    outputs = []
    for x in [c.input(2, "n", 24), c.input(2, 3, "n", 8)]:
        for width in [0, 4]:
            tables = angles(c, 20, width // 2 or 4)
            settings = {"interleaved": interleaved, "rotary_embedding_dim": width, "num_heads": 3}
            outputs.append(c("RotaryEmbedding", x, *tables, ids, **settings))
            outputs.append(
                c("RotaryEmbedding", x, *(c("Gather", t, ids) for t in tables), **settings)
            )
            for positions in [ids, c.given([5])]:
                outputs.append(c(MS + "RotaryEmbedding", x, positions, *tables, **settings))
        outputs.append(
            c(MS + "RotaryEmbedding", x, ids, *angles(c, 20, 4), interleaved=interleaved)
        )
    c.check(outputs)


def padding_masks(c):
    def first(n):
        return np.arange(n) < [[n], [(n + 1) // 2]]

    return [
        None,
        lengths(c, lambda n: [n, (n + 1) // 2]),
        c.input(2, "n", dtype=np.int32, make=first),
        c.input(
            2, "n", "n", dtype=np.int32, make=lambda n: first(n)[:, None] | np.eye(n, dtype=bool)
        ),
    ]


@pytest.mark.parametrize("causal", [0, 1])
def test_projecting_attention(causal):
    c = Case()
    x = soft(c, 2, "n", 10)
    weights = [c.weights(10, 36) / 2, c.weights(36)]
    settings = {"num_heads": 3, "unidirectional": causal}
    masks = padding_masks(c)
    if not causal:
        masks.append(lengths(c, lambda n: [n, n, 0, n // 2], count=4))
    bias = c.input(1, 3, "n", "n")
    op = MS + "Attention"
    c.check(
        [
            *(c(op, x, *weights, mask, **settings) for mask in masks),
            c(op, x, *weights, masks[2], None, bias, mask_filter_value=-1.0, scale=0.2, **settings),
            c(op, x, *weights, qkv_hidden_sizes=[9, 9, 18], **settings),
            *c(op, x, *weights, None, c.input(2, 2, 3, 4, 4), outputs=2, **settings),
        ]
    )


@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention(causal):
    c = Case()
    x = [soft(c, 2, "n", 12) for _ in range(3)]
    bias = c.weights(36)
    past = [soft(c, 2, 3, 4, 4) for _ in range(2)]
    settings = {"num_heads": 3, "unidirectional": causal}
    op = MS + "MultiHeadAttention"
    outputs = [c(op, *x, bias, mask, **settings) for mask in padding_masks(c)]
    outputs.append(c(op, *x, None, None, c.input(2, 1, "n", "n"), **settings))
    outputs += c(op, *x, bias, None, None, *past, outputs=3, **settings)
    outputs.append(c(op, soft(c, 2, 1, 12), x[1], x[2], bias, **settings))
    if not causal:
        outputs += c(op, *x, bias, None, None, *past, outputs=4, **settings)
        c.floats.add(outputs[-1])
        outputs.append(c(op, x[0], *past, bias, **settings))
        outputs.append(c(op, x[0], soft(c, 2, 5, 12), soft(c, 2, 5, 6), c.weights(30), **settings))
    c.check(outputs)


def test_packed_inputs_of_multi_head_attention():
    c = Case()
    x = [soft(c, 2, "n", 12) for _ in range(3)]
    parts = [c("Reshape", each, [0, 0, 3, 1, 4]) for each in x]
    op = MS + "MultiHeadAttention"
    packings = [[c("Concat", *parts, axis=3)], [x[0], c("Concat", *parts[1:], axis=3)]]
    assert_equivalent(c, [(c(op, *p, num_heads=3), c(op, *x, num_heads=3)) for p in packings])


def group_query_settings(c):
    """Pairs of attributes, and of the inputs from cos_cache on."""
    return [
        ({}, []),
        ({"local_window_size": 3, "scale": 0.3}, []),
        ({"softcap": 1.5}, []),
        ({"smooth_softmax": 1}, []),
        ({}, [None, None, None, None, c.weights(4)]),
        ({"do_rotary": 1}, angles(c, 100, 8)),
        ({"do_rotary": 1, "rotary_interleaved": 1}, angles(c, 100, 8)),
    ]


def group_query(c, x, past, totals, more=(), outputs=3, **attributes):
    """`totals` gives each item's number of keys, for a value of n."""
    last = lengths(c, lambda n: np.array(totals(n)) - 1, count=len(totals(1)))
    total = c.input(dtype=np.int32, make=lambda n: max(totals(n)))
    operands = [*x, *past, last, total, *more]
    return c(
        MS + "GroupQueryAttention",
        *operands,
        outputs=outputs,
        num_heads=4,
        kv_num_heads=2,
        **attributes,
    )


def cache(c, batch, capacity, used):
    """Keys and values, with NaN after each item's `used` ones, as in memory never written."""

    def make(n):
        length = n if capacity == "n" else capacity
        inside = np.arange(length)[:, None] < np.reshape(used(n), (-1, 1, 1, 1))
        return np.where(inside, c.weights(batch, 2, length, 16), np.nan)

    return [c.input(batch, 2, capacity, 16, make=make) for _ in range(2)]


@pytest.mark.parametrize(
    ("batch", "time", "capacity", "used"),
    [
        pytest.param(2, "n", 0, lambda n: [0, 0], id="first prompt"),
        pytest.param(1, "n", 5, lambda n: [5], id="later prompt"),
        pytest.param(1, "n", 90, lambda n: [5], id="later prompt with room to spare"),
        pytest.param(2, 1, "n", lambda n: [n, n // 2], id="one token"),
        pytest.param(2, 1, 90, lambda n: [n, n // 2], id="one token with room to spare"),
    ],
)
def test_group_query_attention(batch, time, capacity, used):
    c = Case()
    x = [soft(c, batch, time, width) for width in (64, 32, 32)]
    past = cache(c, batch, capacity, used)

    def totals(n):
        return [each + (n if time == "n" else time) for each in used(n)]

    outputs = []
    for attributes, more in group_query_settings(c):
        outputs += group_query(c, x, past, totals, more, **attributes)
    packed = [c("Concat", *x, axis=2), None, None]
    outputs += group_query(c, packed, past, totals, angles(c, 100, 8), do_rotary=1)
    ids = c.input(
        batch,
        time,
        dtype=np.int64,
        make=lambda n: np.tile(3 + np.arange(n if time == "n" else 1), (batch, 1)),
    )
    outputs += group_query(c, x, past, totals, [*angles(c, 100, 8), ids], do_rotary=1)
    c.check(outputs, (1, 2, 7, 70))


def test_group_query_attention_with_padding_and_bias():
    c = Case()
    x = [soft(c, 2, "n", width) for width in (64, 32, 32)]
    empty = [None, None]
    padded = group_query(c, x, empty, lambda n: [n, (n + 1) // 2])[0]
    bias = [None, None, None, c.input(1, 4, "n", "n")]
    counts = [*[None] * 9, lengths(c, lambda n: [n, 1])]
    chunk = group_query(c, x, cache(c, 2, 20, lambda n: [3, 6]), lambda n: [3 + n, 7], counts)[0]
    c.check(
        [
            *(
                c("Slice", result, [0], [1], [axis])
                for result in (padded, chunk)
                for axis in (0, 1)
            ),
            *group_query(c, x, empty, lambda n: [n, n], bias, outputs=4, qk_output=2),
            *group_query(c, x, empty, lambda n: [n, n], causal=0),
        ]
    )


def test_group_query_attention_normalises_heads():
    c = Case(23)
    x = [soft(c, 2, "n", width) for width in (64, 32, 32)]
    scales = [c.weights(16), c.weights(16)]

    def normalised(packed, scale):
        heads = c("RMSNormalization", c("Reshape", packed, [0, 0, -1, 16]), scale, epsilon=1e-6)
        return c("Reshape", heads, [0, 0, -1])

    inside = group_query(c, x, [None, None], lambda n: [n, n], [*[None] * 7, *scales])
    outside = group_query(c, [*map(normalised, x, scales), x[2]], [None, None], lambda n: [n, n])
    assert_equivalent(c, list(zip(inside, outside, strict=True)))


def test_fused_normalizations():
    c = Case()
    x, skip, row = c.input(2, "n", 8), c.input(2, "n", 8), c.input("n", 8)
    scale, shift, bias = (c.weights(8) for _ in range(3))
    ids, segments = (
        c.input(2, "n", dtype=np.int32, make=lambda n, k=k: np.arange(2 * n).reshape(2, n) % k)
        for k in (9, 2)
    )
    mask = c.input(2, "n", dtype=np.int32, make=lambda n: np.arange(n) < [[n], [n // 2]])
    words, places, kinds = c.weights(9, 8), c.weights(10, 8), c.weights(2, 8)
    embed = MS + "EmbedLayerNormalization"
    c.check(
        [
            *c(MS + "SkipLayerNormalization", x, skip, scale, shift, bias, outputs=4),
            c(MS + "SkipLayerNormalization", x, row, scale, epsilon=0.1),
            *c(MS + "SkipSimplifiedLayerNormalization", x, skip, scale, bias, outputs=4),
            *c("SimplifiedLayerNormalization", x, scale, outputs=2, epsilon=0.1),
            *c(embed, ids, segments, words, places, kinds, scale, shift, mask, outputs=3),
            *c(embed, ids, None, words, places, None, scale, shift, None, ids, outputs=2),
        ]
    )


def test_fused_activations_and_products():
    c = Case()
    x, bias = c.input(2, "n", 8), c.weights(8)
    a, b = c.input(3, 3, 3, 3), c.input(3, 3, 3, 3)
    flags = [
        {},
        {"transA": 1},
        {"transB": 1, "alpha": 0.5},
        {"transBatchA": 1, "transA": 1},
        {"transBatchB": 1},
    ]
    gemm = [c.input("n", 8), c.weights(5, 8), c.weights(5)]
    c.check(
        [
            *(c(MS + op, x) for op in ["Gelu", "FastGelu", "QuickGelu"]),
            *(c(MS + op, x, bias) for op in ["BiasGelu", "FastGelu"]),
            *(c(MS + "FusedMatMul", a, b, **each) for each in flags),
            c(MS + "FusedGemm", *gemm, transB=1, activation="Relu"),
            c(MS + "FusedGemm", *gemm, transB=1, activation="LeakyRelu", activation_alpha=0.3),
        ]
    )


def test_fused_biases():
    c = Case()
    x, skip, bias = c.input(2, "n", 8), c.input(2, "n", 8), c.weights(8)
    value, gate = c("Split", c("Add", x, bias), outputs=2, num_outputs=2, axis=2)
    pairs = [
        (c(MS + "BiasSplitGelu", x, bias), c("Mul", value, c("Gelu", gate))),
        (c(MS + "BiasAdd", x, bias, skip), c("Sum", x, bias, skip)),
    ]
    assert_equivalent(c, pairs)
