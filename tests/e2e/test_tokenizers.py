"""`linnet tokenize` against the `tokenizers` package."""

import json
import random
import struct

import huggingface_hub
import pytest
from tokenizers import Regex, Tokenizer, decoders, pre_tokenizers

from mixed_text import SENTENCES, mixed_strings
from speech_support import error_of
from support import linnet, linnet_json
from tiny_tokenizers import STYLES, edited, tiny

FULL = pytest.mark.full
PUBLISHED = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    pytest.param("openai-community/gpt2", marks=FULL),
    pytest.param("google-bert/bert-base-uncased", marks=FULL),
    pytest.param("google-bert/bert-base-cased", marks=FULL),
    pytest.param("FacebookAI/roberta-base", marks=FULL),
    pytest.param("FacebookAI/xlm-roberta-base", marks=FULL),
    pytest.param("openai/whisper-tiny", marks=FULL),
]
COUNTS = [500, pytest.param(10_000, marks=FULL)]


def batch(model, values, *flags):
    lines = "".join(json.dumps(value) + "\n" for value in values)
    output = linnet("tokenize", model, "--batch", *flags, stdin=lines).stdout
    return [json.loads(line) for line in output.split("\n")[:-1]]


def assert_each_equal(inputs, actual, expected):
    wrong = [case for case in zip(inputs, actual, expected, strict=True) if case[1] != case[2]]
    assert not wrong, f"{len(wrong)} differ: {min(wrong, key=lambda case: len(case[0]))!a}"


def assert_agrees(model, reference, count=200):
    added = sorted(token.content for token in reference.get_added_tokens_decoder().values())
    texts = mixed_strings(count, tuple(added))
    ids = [encoding.ids for encoding in reference.encode_batch_fast(texts)]
    assert_each_equal(texts, batch(model, texts), ids)

    # A model may generate any ids, such as half a character.
    rng = random.Random(0)
    size = reference.get_vocab_size()
    for _ in range(count // 5):
        ids.append([rng.randrange(rng.choice([300, size])) % size for _ in range(6)])
    whole = batch(model, ids, "--decode")
    assert_each_equal(ids, whole, reference.decode_batch(ids, skip_special_tokens=False))
    streams = batch(model, ids, "--decode", "--pieces", "--no-special")
    joined = ["".join(piece["text"] for piece in pieces) for pieces in streams]
    assert_each_equal(ids, joined, reference.decode_batch(ids))


def saved(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def write_json(path, value):
    path.write_text(json.dumps(value))


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(name, count):
    file = huggingface_hub.hf_hub_download(name, "tokenizer.json")
    assert_agrees(name, Tokenizer.from_file(file), count)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("style", STYLES)
def test_styles(style, count, tmp_path):
    assert_agrees(saved(tiny(style), tmp_path), tiny(style), count)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_ways_to_split(behavior, invert, tmp_path):
    tokenizer = tiny("bert")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(r"[\s,e]|\d*"), behavior, invert),
            pre_tokenizers.Split("o", behavior, invert=False),
            pre_tokenizers.Punctuation(behavior),
            pre_tokenizers.Digits(),
            pre_tokenizers.CharDelimiterSplit("я"),
        ]
    )
    assert_agrees(saved(tokenizer, tmp_path), tokenizer)


@pytest.mark.parametrize(
    "steps",
    [
        None,
        [decoders.Fuse(), decoders.Replace(Regex("▁+"), " ")],
        [decoders.Strip("▁", 1, 0), decoders.Fuse(), decoders.Strip("<", 2, 0)],
    ],
)
def test_other_decoders(steps, tmp_path):
    tokenizer = tiny("llama2")
    tokenizer.decoder = steps and decoders.Sequence(steps)
    assert_agrees(saved(tokenizer, tmp_path), tokenizer)


@pytest.mark.parametrize("fuses", [False, True])
def test_unknown_characters_among_bytes(fuses, tmp_path):
    def edit(document):
        document["model"]["fuse_unk"] = fuses
        document["model"]["vocab"]["gone"] = document["model"]["vocab"].pop("<0xE2>")

    tokenizer = edited(tiny("llama2"), edit)
    assert_agrees(saved(tokenizer, tmp_path), tokenizer)


def test_merges_as_strings_before_the_vocabulary(tmp_path):
    document = json.loads(tiny("llama2").to_str())
    document["model"]["merges"] = [" ".join(pair) for pair in document["model"]["merges"]]
    del document["model"]["type"]
    (tmp_path / "old.json").write_text(json.dumps(document, sort_keys=True), encoding="utf-16")
    assert_agrees(tmp_path / "old.json", tiny("llama2"))


@pytest.mark.parametrize("size", [20_000, pytest.param(400_000, marks=FULL)])
@pytest.mark.parametrize("style", ["llama2", "qwen", "bert", "unigram"])
def test_long_runs(style, size, tmp_path):
    letters = "".join(random.Random(0).choices("etaoin", k=size))
    texts = [
        letters,
        " " * size + "a",
        "a" + "\u0301\u0323" * (size // 2),
        "\n".join(SENTENCES) * 9,
    ]
    expected = [encoding.ids for encoding in tiny(style).encode_batch_fast(texts)]
    is_equal = batch(saved(tiny(style), tmp_path), texts) == expected
    assert is_equal


BARE_CONFIGS = {
    "gpt2": {},
    "bert": {"tokenizer_config.json": {"do_lower_case": True}},
    "roberta": {
        "config.json": {"model_type": "roberta"},
        "tokenizer_config.json": {"add_prefix_space": True},
    },
    "qwen": {"tokenizer_config.json": {"tokenizer_class": "Qwen2TokenizerFast"}},
}


@pytest.mark.parametrize("style", BARE_CONFIGS)
def test_bare_vocabularies(style, tmp_path):
    tokenizer = tiny(style)
    tokenizer.model.save(str(tmp_path))
    for name, config in BARE_CONFIGS[style].items():
        added = json.loads(tokenizer.to_str())["added_tokens"] if style == "qwen" else None
        listed = added and {"added_tokens_decoder": {token["id"]: token for token in added}}
        write_json(tmp_path / name, config | (listed or {}))
    for file in tmp_path.glob("*.txt"):  # as Notepad would save them
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert_agrees(tmp_path, tokenizer)


@FULL
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
        "openai/whisper-tiny",
    ],
)
def test_published_vocabularies(name, tmp_path):
    for file in huggingface_hub.list_repo_files(name):
        if file.endswith((".json", ".txt")) and "/" not in file:
            (tmp_path / file).symlink_to(huggingface_hub.hf_hub_download(name, file))
    reference = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer.json").unlink()
    assert_agrees(tmp_path, reference, 1000)


@pytest.mark.parametrize("spell", [" ".join, list])
def test_merges_may_hold_a_no_break_space_or_start_with_a_hash(spell, tmp_path):
    pairs = [("#", "#"), ("a", "\xa0"), ("\xa0", "##")]
    tokens = ["#", "a", "\xa0", *map("".join, pairs)]
    ids = {token: index for index, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": ids, "merges": list(map(spell, pairs))}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model}))
    text = "###a\xa0\xa0##"
    expected = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids
    assert linnet_json("tokenize", tmp_path, text) == expected == [3, 0, 4, 5]


def write_vocab_bin(folder, tokens):
    entries = b"".join(struct.pack("<i", len(token)) + token for token in tokens)
    (folder / "vocab.bin").write_bytes(struct.pack("<i", len(tokens)) + entries)


@pytest.mark.parametrize("is_literal", [False, True])
def test_blueprints(is_literal, tmp_path):
    tokenizer = edited(tiny("gpt2"), lambda document: document.update(added_tokens=[]))
    tokenizer.model.save(str(tmp_path))
    (tmp_path / "vocab.json").unlink()
    assert "\n# #" in (tmp_path / "merges.txt").read_text()

    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(b): b for b in visible} | {chr(256 + i): b for i, b in enumerate(hidden)}
    tokens = [tokenizer.id_to_token(index) for index in range(tokenizer.get_vocab_size())]
    spelled = [bytes(map(byte_of.get, token)) if is_literal else token.encode() for token in tokens]
    write_vocab_bin(tmp_path, spelled)
    assert_agrees(tmp_path, tokenizer)


def test_a_blueprint_without_merges_takes_the_longest_tokens(tmp_path):
    write_vocab_bin(tmp_path, [b" ", b"", b"a", b"a b", b"ab", b"abab", b"\xc3", b"\xa9"])
    assert linnet_json("tokenize", tmp_path, "ababab a bé") == [5, 4, 0, 3, 6, 7]
    assert linnet_json("tokenize", tmp_path, "--decode", "3 1 6 7") == "a bé"
    assert "no token for 'z'" in error_of("tokenize", tmp_path, "az")


def test_the_command(tmp_path):
    tokenizer = tiny("llama3")
    model = saved(tokenizer, tmp_path)
    text = "\ufeff--help fox\r\n"
    encoding = tokenizer.encode(text)
    printed = linnet("tokenize", model, stdin=text).stdout
    assert printed == " ".join(map(str, encoding.ids)) + "\n"
    assert linnet_json("tokenize", model, text, "--no-special") == encoding.ids[1:]
    assert linnet_json("tokenize", model, "", stdin="unread") == encoding.ids[:1]
    assert linnet_json("tokenize", model, text, "--pieces") == [
        {"id": index, "token": token}
        for index, token in zip(encoding.ids, encoding.tokens, strict=True)
    ]
    decoded = linnet("tokenize", model, "--decode", "--no-special", stdin=printed).stdout
    assert decoded == text + "\n"


@pytest.mark.parametrize(
    ("flags", "stdin", "message"),
    [
        ([], b"caf\xe9", "standard input: byte 4 of the text is not UTF-8"),
        (["--decode"], "1 two", '"two" is not a token\'s id'),
        (["--decode"], "99999", "there is no token 99999"),
        (["--batch"], "\n[1]\n", "line 2: it must be a string"),
    ],
)
def test_wrong_input(flags, stdin, message, tmp_path):
    assert message in error_of("tokenize", saved(tiny("gpt2"), tmp_path), *flags, stdin=stdin)
