"""Small tokenizers in the styles of published ones, trained by the `tokenizers` package."""

import functools
import json

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from mixed_text import mixed_strings

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def train(tokenizer, trainer, **options):
    trainer = trainer(vocab_size=1200, show_progress=False, **options)
    tokenizer.train_from_iterator(mixed_strings(400, seed=1), trainer)
    return tokenizer


def edited(tokenizer, edit):
    document = json.loads(tokenizer.to_str())
    edit(document)
    return Tokenizer.from_str(json.dumps(document))


def with_tokens(tokenizer, tokens):
    """Puts `tokens` at the end of the model's own vocabulary."""

    def edit(document):
        vocab = document["model"]["vocab"]
        if isinstance(vocab, list):
            vocab += [[token, 0.0] for token in tokens if token not in dict(vocab)]
        else:
            for token in tokens:
                vocab.setdefault(token, len(vocab))

    return edited(tokenizer, edit)


def template(tokenizer, single):
    tokens = [(name, tokenizer.token_to_id(name)) for name in single.split() if name != "$A"]
    return processors.TemplateProcessing(single=single, special_tokens=tokens)


def byte_level(pre_tokenizer, normalizer=None, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    return train(tokenizer, trainers.BpeTrainer, initial_alphabet=pre.ByteLevel.alphabet())


def words_then_bytes(digits):
    words = pre.Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")
    return pre.Sequence([words, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def gpt2():
    tokenizer = with_tokens(byte_level(pre.ByteLevel(add_prefix_space=False)), ["<|endoftext|>"])
    tokenizer.add_special_tokens(["<|endoftext|>"])
    return tokenizer


def roberta():
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=True))
    tokenizer = with_tokens(tokenizer, ["<s>", "</s>", "<mask>"])
    tokenizer.add_special_tokens(["<s>", "</s>", AddedToken("<mask>", lstrip=True)])
    ends = [(name, tokenizer.token_to_id(name)) for name in ["</s>", "<s>"]]
    tokenizer.post_processor = processors.RobertaProcessing(*ends)
    return tokenizer


def llama3():
    tokenizer = byte_level(words_then_bytes(r"\p{N}{1,3}"), ignore_merges=True)
    tokenizer = with_tokens(tokenizer, ["ĠSTONE", "Jump"])  # which no merge makes
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>"])
    start = template(tokenizer, "<|begin_of_text|> $A")
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), start])
    return tokenizer


def qwen():
    tokenizer = byte_level(words_then_bytes(r"\p{N}"), norm.NFC())
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer


def byte_fallback():
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre.Metaspace()
    special = ["<unk>", "<s>", "</s>"]
    train(tokenizer, trainers.BpeTrainer, special_tokens=special, limit_alphabet=300)
    tokenizer = with_tokens(tokenizer, BYTE_TOKENS)
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return tokenizer


def llama2():
    tokenizer = byte_fallback()
    tokenizer.normalizer = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    tokenizer.pre_tokenizer = None
    return tokenizer


def mistral():
    tokenizer = byte_fallback()
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    return tokenizer


def bert():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = norm.BertNormalizer()
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    train(tokenizer, trainers.WordPieceTrainer, special_tokens=special, limit_alphabet=400)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def unigram():
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = norm.Sequence([norm.Nmt(), norm.NFKC(), norm.Replace(Regex(" +"), " ")])
    tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    trainer = trainers.UnigramTrainer(
        vocab_size=2000, show_progress=False, special_tokens=["<unk>"], unk_token="<unk>"
    )
    tokenizer.train_from_iterator(mixed_strings(300, seed=1), trainer)
    return tokenizer


def unigram_with_bytes():
    tokenizer = with_tokens(tiny("unigram"), BYTE_TOKENS)
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()])
    return edited(tokenizer, lambda document: document["model"].update(byte_fallback=True))


def affixes():
    marks = {"continuing_subword_prefix": "@@", "end_of_word_suffix": "</w>"}
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", **marks))
    steps = [norm.NFKD(), norm.StripAccents(), norm.Lowercase(), norm.Strip()]
    tokenizer.normalizer = norm.Sequence(steps)
    tokenizer.pre_tokenizer = pre.Whitespace()
    tokenizer.decoder = decoders.BPEDecoder()
    options = {"special_tokens": ["<unk>"], "limit_alphabet": 200}
    return train(tokenizer, trainers.BpeTrainer, **options, **marks)


def added_tokens():
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=False), norm.Lowercase())
    tokenizer.add_tokens(
        [
            AddedToken("<L>", lstrip=True, normalized=False),
            AddedToken("<R>", rstrip=True, normalized=False),
            AddedToken("<R><L>", lstrip=True, rstrip=True),
            AddedToken("Fox", single_word=True),
            AddedToken("e", single_word=True, normalized=False),
            AddedToken("a\xa0b"),
            AddedToken("\n\n"),
            AddedToken("日本"),
            AddedToken("日本語"),
        ]
    )
    return tokenizer


STYLES = {
    make.__name__: make
    for make in [
        *[gpt2, roberta, llama2, llama3, mistral, qwen, bert],
        *[unigram, unigram_with_bytes, affixes, added_tokens],
    ]
}


@functools.cache
def trained(style):
    return STYLES[style]().to_str()


def tiny(style):
    return Tokenizer.from_str(trained(style))
