"""The BERT family, T5 and embeddings, against `transformers` and sentence-transformers."""

from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import support
import tiny_llama

pytestmark = pytest.mark.full

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The ferry left the harbour at dawn.",
    "",
    "  Ein SCHIFF, 船 🚢\n",
    "The ferry left the harbour at dawn, too.",
    "The gulls followed it far out to sea. " * 60,
]
BERT = {
    "hidden_size": 48,
    "intermediate_size": 70,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
DISTILBERT = {"dim": 48, "hidden_dim": 70, "n_layers": 2, "n_heads": 4}
T5 = {"d_model": 48, "d_ff": 70, "d_kv": 10, "num_heads": 3, "num_layers": 2}
HEADS = [
    "",
    "ForMaskedLM",
    "ForSequenceClassification",
    "ForTokenClassification",
    "ForQuestionAnswering",
]


def folder_of(name):
    """With its safetensors, and with no ONNX file that `run` would prefer."""
    support.linnet("embed", name, "Hi")
    return Path(huggingface_hub.hf_hub_download(name, "config.json")).parent


def assert_same_outputs(folder, reference, inputs):
    import torch

    with torch.no_grad():
        result = reference(**{name: torch.as_tensor(value) for name, value in inputs.items()})
    expected = [result.logits] if "logits" in result else list(result.values())
    for ours, theirs in zip(support.run_model(folder, inputs), expected, strict=True):
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs.numpy()).max() < 1e-4 * theirs.abs().max()


def random_model(factory, kind, folder, **settings):
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(kind, vocab_size=tiny_llama.VOCABULARY, **settings)
    torch.manual_seed(0)
    model = getattr(transformers, factory).from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    return model


def padded_batch(length=150):
    """The padding token is 1, and comes at the end of one row and the start of another."""
    ids = np.random.default_rng(0).integers(2, tiny_llama.VOCABULARY, (3, length))
    ids[1, 40:] = ids[2, :5] = 1
    return {"input_ids": ids, "attention_mask": np.int64(ids != 1)}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"])
def test_heads_on_random_weights(kind, head, tmp_path):
    settings = DISTILBERT if kind == "distilbert" else BERT
    settings = settings | {"num_labels": 2 if "Question" in head else 5}
    if kind == "xlm-roberta":
        settings |= {"tie_word_embeddings": False}
    model = random_model(f"AutoModel{head}", kind, tmp_path, **settings)
    inputs = padded_batch()
    if kind == "bert":
        inputs["token_type_ids"] = inputs["input_ids"] % 2
    assert_same_outputs(tmp_path, model, inputs)


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("google-bert/bert-base-uncased", "ForMaskedLM"),  # its norms have gamma and beta
        ("FacebookAI/roberta-base", "ForMaskedLM"),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "ForSequenceClassification"),
    ],
)
def test_real_encoders(name, head):
    import transformers

    folder = folder_of(name)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(
        [TEXTS[0]], return_tensors="np"
    ).input_ids
    reference = getattr(transformers, f"AutoModel{head}").from_pretrained(folder)
    assert_same_outputs(folder, reference, {"input_ids": ids})


def assert_same_embeddings(name, reference, *flags):
    ours = np.array(support.linnet_json("embed", name, *flags, *TEXTS))
    for vector, expected in zip(ours, reference.encode(TEXTS), strict=True):
        assert support.relative_l2(vector, expected) < 1e-5


@pytest.mark.parametrize("name", [MINILM, "sentence-transformers/all-mpnet-base-v2"])
def test_real_embeddings(name):
    import sentence_transformers

    assert_same_embeddings(name, sentence_transformers.SentenceTransformer(name))


def test_an_onnx_export():
    import sentence_transformers

    reference = sentence_transformers.SentenceTransformer(MINILM)
    reference.max_seq_length = 512  # the export has no settings of sentence-transformers
    assert_same_embeddings("Xenova/all-MiniLM-L6-v2", reference, "--normalize")


@pytest.mark.parametrize("name", [MINILM, "google-t5/t5-small"])
def test_every_module(name, tmp_path):
    import sentence_transformers
    import torch
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    encoder = modules.Transformer(name, max_seq_length=30, do_lower_case=True)
    modes = modules.Pooling.POOLING_MODES
    width = encoder.get_embedding_dimension()
    steps = [
        encoder,
        modules.Pooling(width, modes, include_prompt=False),
        modules.Dense(width * len(modes), 20, use_residual=True),
        modules.Normalize(),
        modules.Dense(20, 7, bias=False, activation_function=torch.nn.Identity()),
    ]
    model = sentence_transformers.SentenceTransformer(
        modules=steps, prompts={"query": "find this: "}, default_prompt_name="query"
    )
    model.save(str(tmp_path), create_model_card=False)
    assert_same_embeddings(tmp_path, model)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_t5(name):
    import transformers

    prompt = (
        "translate English to German: " + TEXTS[0] + " The gulls followed it far out to sea." * 2
    )
    flags = ["--prompt", prompt, "--max-new", 64, "--ignore-eos"]
    result = support.linnet_json("seq2seq", name, *flags)
    folder = folder_of(name)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(prompt, return_tensors="pt").input_ids
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    expected = reference.generate(ids, max_new_tokens=64, eos_token_id=None)
    assert [result["prompt_tokens"], result["tokens"]] == [
        ids[0].tolist(),
        expected[0, 1:].tolist(),
    ]
    assert len(result["tokens"]) == 64
    assert_same_outputs(folder, reference, {"input_ids": ids, "decoder_input_ids": expected})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "num_decoder_layers": 3},
        {
            "feed_forward_proj": "gated-silu",
            "relative_attention_num_buckets": 20,
            "relative_attention_max_distance": 50,
        },
    ],
)
def test_t5_on_random_weights(settings, tmp_path):
    model = random_model("AutoModelForSeq2SeqLM", "t5", tmp_path, **T5, **settings)
    inputs = padded_batch() | {"decoder_input_ids": padded_batch(140)["input_ids"]}
    assert_same_outputs(tmp_path, model, inputs)
