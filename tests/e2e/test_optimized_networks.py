"""Networks that ONNX Runtime's optimisers have rewritten with com.microsoft operators."""

import huggingface_hub
import onnx
import onnxruntime
import pytest

from bench import networks
from test_exported_networks import SIZES, assert_matches_onnx_runtime


def contributed_operators(path):
    nodes = onnx.load(path, load_external_data=False).graph.node
    return {node.op_type for node in nodes if node.domain == "com.microsoft"}


def minilm_from_the_hub():
    return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def test_minilm_as_a_session_saves_it(tmp_path):
    path = tmp_path / "model.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(minilm_from_the_hub(), options, providers=["CPUExecutionProvider"])
    assert contributed_operators(path) >= {"BiasGelu", "FusedMatMul"}
    assert_matches_onnx_runtime(path, "minilm", [(1, 1), (3, 37)])


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "kind", "multi_head", "expected"),
    [
        ("minilm", "bert", False, {"Attention", "EmbedLayerNormalization", "BiasGelu"}),
        ("minilm", "bert", True, {"MultiHeadAttention", "SkipLayerNormalization"}),
        ("gpt2-cached", "gpt2", False, {"FastGelu", "SkipLayerNormalization"}),
        ("llama-cached", "gpt2", False, {"SkipSimplifiedLayerNormalization"}),
    ],
)
def test_the_transformer_optimizer(name, kind, multi_head, expected, tmp_path):
    from onnxruntime.transformers import optimizer  # it imports PyTorch

    source = minilm_from_the_hub() if name == "minilm" else networks.model_path(name)
    options = optimizer.FusionOptions(kind)
    options.use_multi_head_attention = multi_head
    path = tmp_path / "model.onnx"
    model = optimizer.optimize_model(str(source), kind, optimization_options=options, opt_level=0)
    model.save_model_to_file(str(path))
    assert contributed_operators(path) >= expected
    assert_matches_onnx_runtime(path, name, SIZES[name][:3])
