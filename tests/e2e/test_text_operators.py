"""The operators on strings, and those of classical machine learning, against ONNX Runtime."""

import itertools
from statistics import NormalDist

import numpy as np
import pytest
from onnx import numpy_helper

from typed_models import ML, TypedCase, assert_close, onnx_runtime, texts

PATTERNS = r"""
    a* (a|b)+c? (?:ab|a)(?:bc|c) a{2} a{1,2}b{0,} (a*)* (a|)+b a{,2} a+?b*? ^a$ a^b (?m)a$\n^b .+
    (?s).+ [^a] []a] [a-c-]+ [\d\s]+ \D\W? [^\W\d]+ [[:upper:][:digit:]]+ [[:^alpha:]] (?i)aB
    (?i:a)b a(?i)b|c (?i)[^a] (?i)é \pL+ \p{Lu}\PL? \p{^N} \x41\x{e9}? \101 \Qa.\E+ a\b.* a\B.
    \Aa\z (?P<x>a)(?:b){0} \. a|b| () (a{2}){1,2}
""".split()  # noqa: SIM905


def test_regular_expressions():
    letters = "abcAB1 \n.-]éÉ"
    words = ["".join(word) for n in range(4) for word in itertools.product(letters, repeat=n)]
    c = TypedCase()
    x = c.given(texts(*words, "aaaa", "a{,2}", "a..."))
    c.compare([c("RegexFullMatch", x, pattern=pattern) for pattern in PATTERNS])


def test_regular_expressions_do_not_backtrack():
    c = TypedCase()
    x = c.given(texts("a" * 200_000, "a" * 200_000 + "b"))
    outputs = [c("RegexFullMatch", x, pattern=pattern) for pattern in ["(a+)+b", "(a|aa)*(a*)*"]]
    c.compare(outputs)


@pytest.mark.parametrize(
    "pattern",
    [
        "(a",
        "a)",
        "[a",
        "*a",
        "a**",
        "a{2,1}",
        "a{1001}",
        r"(a)\1",
        "(?=a)",
        "(?<=a)b>",
        "[b-a]",
        "\\",
        r"\p{Greek}",
        r"\C",
        r"\x4",
        "((a{999}){999}){999}",
        "(" * 300 + ")" * 300,
    ],
    ids=lambda pattern: pattern[:20],
)
def test_patterns_that_are_refused(pattern):
    c = TypedCase()
    assert "the pattern" in c.refusal(c("RegexFullMatch", c.given(texts("a")), pattern=pattern))


@pytest.mark.parametrize("delimiter", ["", ",", ", "])
@pytest.mark.parametrize("limit", [-1, 0, 2])
def test_split_as_python_does(delimiter, limit):
    words = texts("a, b,,c, d", "  two\twords  and more ", "", ",")
    pieces = [word.split(delimiter or None, limit) for word in words]
    width = max(map(len, pieces))
    table = np.array([row + [""] * (width - len(row)) for row in pieces], dtype=object)
    expected = [table.reshape(2, 2, width), np.int64([len(row) for row in pieces]).reshape(2, 2)]
    c = TypedCase()
    attributes = {"delimiter": delimiter} | ({"maxsplit": limit} if limit >= 0 else {})
    outputs = c("StringSplit", c.given(words.reshape(2, 2)), outputs=2, **attributes)
    c.compare(outputs, reference=lambda *_: expected)


def test_normalizing_and_joining():
    c = TypedCase()
    words = texts("The", "École", "the", "ПРИВЕТ", "a b")
    x = c.input(1, "n", dtype=object, make=lambda n: words[None, :n])
    outputs = [
        c("StringNormalizer", x, case_change_action=action, is_case_sensitive=exact, **shared)
        for shared in [{"stopwords": ["the", "école"], "locale": "C.UTF-8"}]
        for action in ["LOWER", "UPPER", "NONE"]
        for exact in [0, 1]
    ]
    outputs.append(c("StringConcat", outputs[0], texts("!", "").reshape(2, 1)))
    c.compare(outputs, lengths=(1, 5))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("as_text", [False, True])
def test_counting_n_grams(mode, as_text):
    def tokens(numbers):
        return np.asarray(numbers).astype(str).astype(object) if as_text else numbers

    c = TypedCase()
    pool = tokens([0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2, 1, 1, 1])
    attributes = {
        "pool_strings" if as_text else "pool_int64s": list(pool),
        "ngram_counts": [0, 2, 8],
        "ngram_indexes": [3, 0, 6, 1, 2, 5, 4],
        "weights": c.scales(7, near=1).tolist(),
        "mode": mode,
    }
    dtype = object if as_text else np.int32
    x = c.input(3, "n", dtype=dtype, make=lambda n: tokens(c.random.integers(0, 4, (3, n))))
    outputs = [
        c(
            "TfIdfVectorizer",
            x,
            min_gram_length=low,
            max_gram_length=high,
            max_skip_count=skip,
            **attributes,
        )
        for low, high, skip in [(1, 1, 2), (1, 3, 0), (1, 2, 3), (2, 3, 50)]
    ]
    c.compare(outputs, lengths=(0, 1, 30), judge=assert_close)


def test_features_and_labels():
    c = TypedCase()
    reals = c.given(np.float32([[1.5, np.nan, -0.0], [7, 0.5, 1.5]]))
    numbers, words = c.given(np.int64([2**60 + 1, 2**60, 4])), c.given(texts("b", "", "z"))
    nodes = [
        ("LabelEncoder", [reals], {"keys_floats": [np.nan, 1.5, 0], "values_int64s": [1, 2, 3]}),
        ("LabelEncoder", [numbers], {"keys_int64s": [4, 2**60], "values_strings": ["x", "y"]}),
        (
            "LabelEncoder",
            [words],
            {"keys_strings": ["", "b"], "values_floats": [1.0, 2.0], "default_float": 9.0},
        ),
        ("Binarizer", [c.input("n", 3)], {"threshold": 0.5}),
        ("ArrayFeatureExtractor", [reals, [[2], [0]]], {}),
        ("ArrayFeatureExtractor", [words, [2, 2, 1]], {}),
    ]
    c.compare([c(f"{ML}.{op}", *inputs, **attributes) for op, inputs, attributes in nodes])


def forest(c, trees=6, branches=7):
    """Full trees, in which branch i has the children 2i + 1 and 2i + 2."""
    count, leaves = trees * branches, trees * (branches + 1)
    tree, place = np.divmod(np.arange(count), branches)
    attributes = {
        "n_targets": 3,
        "tree_roots": list(range(0, count, branches)),
        "nodes_featureids": c.random.integers(0, 4, count).tolist(),
        "nodes_modes": numpy_helper.from_array(c.random.integers(0, 6, count, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.float32(c.random.integers(-2, 3, count))),
        "leaf_targetids": c.random.integers(0, 3, leaves).tolist(),
        "leaf_weights": numpy_helper.from_array(c.scales(leaves, near=0.2)),
    }
    for side, child in [("true", 2 * place + 1), ("false", 2 * place + 2)]:
        is_leaf = child >= branches
        ids = np.where(is_leaf, tree * (branches + 1) + child - branches, tree * branches + child)
        attributes[f"nodes_{side}leafs"] = is_leaf.astype(int).tolist()
        attributes[f"nodes_{side}nodeids"] = ids.tolist()
    return attributes


def test_tree_ensembles():
    c = TypedCase()
    x = c.input("n", 4, make=lambda n: c.random.integers(-2, 3, (n, 4)))
    trees = forest(c)
    outputs = [
        c(f"{ML}.TreeEnsemble", x, aggregate_function=aggregate, post_transform=transform, **trees)
        for aggregate, transform in [(0, 0), (1, 3), (2, 0), (3, 0)]
    ]
    c.compare(outputs, lengths=(1, 40), judge=assert_close)


def test_transforms_of_tree_scores():
    """ONNX Runtime swaps the first two of these, and approximates the third."""
    c = TypedCase()
    x, trees = c.input(20, 4), forest(c, trees=30)
    outputs = [
        c(f"{ML}.TreeEnsemble", x, aggregate_function=0, post_transform=transform, **trees)
        for transform in (0, 1, 2, 4)
    ]

    def transformed(model, inputs):
        scores = onnx_runtime(model, inputs)[0]
        softmax = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        probit = np.vectorize(NormalDist().inv_cdf, [np.float32])(scores)
        return [scores, softmax, 1 / (1 + np.exp(-scores)), probit]

    c.compare(outputs, judge=assert_close, reference=transformed)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("nodes_truenodeids", 0, "form a cycle"),
        ("nodes_falsenodeids", 99, "'nodes_falsenodeids' holds 99"),
        ("nodes_featureids", 4, "too few features"),
        ("leaf_targetids", 3, "'leaf_targetids' holds 3"),
        ("tree_roots", -1, "'tree_roots' holds -1"),
    ],
)
def test_broken_trees(name, value, message):
    c = TypedCase()
    trees = forest(c)
    trees[name][1] = value
    assert message in c.refusal(c(f"{ML}.TreeEnsemble", c.input(2, 4), **trees))
