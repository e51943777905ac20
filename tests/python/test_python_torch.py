"""The PyTorch front end, against eager PyTorch."""

import copy
import itertools

import numpy as np
import pytest

import linnet

pytestmark = pytest.mark.full

CASES = "unary activations binary reductions movement indexing found products attention windows"
CASES += " resizing recurrent"
MODELS = "resnet18 resnet50 mobilenet_v2 mobilenet_v3_large efficientnet_b0 densenet121"
MODELS += " shufflenet_v2_x1_0 regnet_y_400mf convnext_tiny vit_b_32 bert llama"


@pytest.fixture(autouse=True)
def torch():
    import torch

    torch.manual_seed(0)
    torch._dynamo.reset()
    return torch


@pytest.fixture
def cases():
    import torch_cases

    return torch_cases


def assert_same(actual, expected):
    import torch

    leaves = torch.utils._pytree.tree_leaves
    torch.testing.assert_close(leaves(actual), leaves(expected), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("way", ["static", "dynamic", "compile"])
@pytest.mark.parametrize("name", CASES.split())
def test_operators(torch, cases, name, way):
    assert [case.__name__ for case in cases.CASES] == CASES.split()
    case = getattr(cases, name)
    module = cases.with_statistics(cases.Several(*case()))
    inputs = [torch.randn(shape) for shape in cases.CASES[case]]
    if way == "compile":
        model = torch.compile(module, backend="linnet")
    elif way == "static":
        model = linnet.from_torch(module, inputs)
    else:
        sizes = tuple({0: torch.export.Dim.AUTO} for _ in inputs)
        model = linnet.from_torch(module, inputs, dynamic_shapes=(sizes,))
        if name != "recurrent":  # PyTorch fixes the length of a plain RNN
            inputs[0] = torch.randn(len(inputs[0]) + 2, *inputs[0].shape[1:])
    with torch.no_grad():
        assert_same(model(*inputs), module(*inputs))


@pytest.mark.parametrize("name", MODELS.split())
def test_whole_models(torch, name):
    from bench import torch_models

    assert MODELS.split() == torch_models.NAMES
    module, example = torch_models.build(name)
    with torch.no_grad():
        actual, expected = linnet.from_torch(module, example)(example), module(example)
    assert type(actual) is type(expected)
    assert torch_models.error_of(actual, expected) < 1e-4


@pytest.mark.parametrize("kind", ["Bert", "Llama"])
def test_any_batch_and_length_with_padding(torch, kind):
    import transformers

    config = getattr(transformers, f"{kind}Config")(
        vocab_size=99,
        hidden_size=48,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    module = transformers.AutoModel.from_config(config)

    def inputs(batch, length):
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[-1, length // 2 + 1 :] = 0
        return {"input_ids": torch.randint(99, (batch, length)), "attention_mask": mask}

    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=200)}
    model = linnet.from_torch(
        module, inputs(2, 9), dynamic_shapes=dict.fromkeys(inputs(2, 9), sizes)
    )
    assert module.training
    assert module.config.use_cache
    compiled = torch.compile(module.eval(), backend="linnet")
    for shape in [(2, 9), (3, 40), (1, 1)]:
        given = inputs(*shape)
        with torch.no_grad():
            expected = module(**given).last_hidden_state
            assert_same(model(*given.values()).last_hidden_state, expected)
            assert_same(compiled(**given).last_hidden_state, expected)
    with pytest.raises(ValueError, match="201 at axis 1 of the input 'input_ids'"):
        model(**inputs(1, 201))


def test_recurrent_layers_take_any_length(torch, cases):
    module = cases.Several(torch.nn.LSTM(3, 4, 2), torch.nn.GRU(3, 4, bidirectional=True))
    model = linnet.from_torch(
        module, torch.randn(5, 2, 3), dynamic_shapes=(({0: torch.export.Dim("t")},),)
    )
    for x in (torch.randn(1, 2, 3), torch.randn(9, 2, 3)):
        assert_same(model(x), module(x))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_resizing_breaks_ties_as_pytorch_does(torch, cases, mode):
    module = cases.Several(lambda x, y: torch.nn.functional.interpolate(x, y.shape, mode=mode))
    free = torch.export.Dim.DYNAMIC
    examples = torch.ones(1, 1, 5), torch.ones(8)
    model = linnet.from_torch(module, examples, dynamic_shapes=(({2: free}, {0: free}),))
    for length, size in itertools.product(range(2, 33), range(2, 65)):
        inputs = torch.arange(float(length)).view(1, 1, -1), torch.ones(size)
        assert torch.equal(*model(*inputs), *module(*inputs)), (length, size)


@pytest.mark.parametrize(
    ("function", "traced", "good", "bad"),
    [
        (lambda x, y: x + 1 if x.shape == y.shape else x, (4, 4), (6, 6), (3, 7)),
        (lambda x, y: x + 1 if x.shape[0] == y.shape[0] + 1 else x, (5, 4), (9, 8), (8, 8)),
    ],
)
def test_sizes_that_would_go_another_way_are_refused(torch, cases, function, traced, good, bad):
    module, sizes = cases.Several(function), {0: torch.export.Dim.DYNAMIC}
    model = linnet.from_torch(module, [*map(torch.ones, traced)], dynamic_shapes=((sizes, sizes),))
    assert_same(model(*map(torch.ones, good)), module(*map(torch.ones, good)))
    for make in (torch.ones, lambda size: [1.0] * size):
        with pytest.raises(ValueError, match=r"was traced for .* of the input 'inputs_0'"):
            model(*map(make, bad))


@pytest.mark.parametrize(
    "function", [lambda x: x + 1 if x.shape[0] > 1 else -x, lambda x: x.squeeze(0)]
)
def test_a_size_of_one_goes_its_own_way(torch, cases, function):
    module, free = cases.Several(function), torch.export.Dim.DYNAMIC
    model = linnet.from_torch(module, torch.ones(3, 4), dynamic_shapes=(({0: free, 1: free},),))
    for x in (torch.ones(1, 4), torch.ones(2, 1), torch.ones(1, 7)):
        assert_same(model(x), module(x))


def test_a_scale_that_rounds_to_a_simple_size(torch, cases):
    modes = itertools.product(["nearest", "nearest-exact", "bilinear", "bicubic"], [1.05, 2.05])
    module = cases.Several(*(torch.nn.Upsample(None, scale, mode) for mode, scale in modes))
    x = torch.randn(cases.IMAGE)
    assert_same(linnet.from_torch(module, x)(x), module(x))


def test_a_negated_view_and_a_negative_id(torch):
    x = torch.complex(torch.ones(3), torch.ones(3)).conj().imag
    assert linnet.from_torch(torch.nn.Identity(), torch.ones(3))(x).tolist() == [-1] * 3
    with pytest.raises(ValueError, match=r"range|outside"):
        linnet.from_torch(torch.nn.Embedding(5, 2), torch.tensor([1]))(torch.tensor([-1]))


def test_compile_with_changing_numbers_and_eager_strides(torch):
    def function(x, divisor):
        y = x.T / divisor
        torch._dynamo.graph_break()
        return y.T.view(-1)

    compiled = torch.compile(function, backend="linnet")
    for rows, divisor in enumerate((0.7, 0.9, 1.1), 2):
        x = torch.randn(rows, 3)
        assert_same(compiled(x, divisor), function(x, divisor))


def test_batch_norms_are_folded(torch, cases):
    nn = torch.nn
    layers = (
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.Flatten(),
        nn.Linear(72, 5),
        nn.BatchNorm1d(5),
    )
    module, x = cases.with_statistics(nn.Sequential(*layers)), torch.randn(2, 3, 5, 5)
    model = linnet.from_torch(module, x)
    assert_same(model(x), module(x))
    text = model.graph.explain()
    assert not [op for op in ("BatchNormalization", "Mul(", "+Mul", "Sub", "Sqrt") if op in text]


def trained_with_fake_quantization(torch, flow):
    nn, quantization = torch.nn, torch.ao.quantization
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(400, 10)]
    module, example = nn.Sequential(*layers), (torch.randn(8, 3, 16, 16),)
    if flow == "pt2e":
        from torchao.quantization.pt2e import quantize_pt2e
        from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

        config = x86.get_default_x86_inductor_quantization_config(is_qat=True)
        quantizer = x86.X86InductorQuantizer().set_global(config)
        module = quantize_pt2e.prepare_qat_pt2e(
            torch.export.export(module, example).module(), quantizer
        )
    elif flow == "fx":
        from torch.ao.quantization import quantize_fx

        mapping = quantization.get_default_qat_qconfig_mapping("qnnpack")
        module = quantize_fx.prepare_qat_fx(module, mapping, example)
    else:
        module = quantization.QuantWrapper(module)
        module.qconfig = quantization.get_default_qat_qconfig("x86")
        quantization.fuse_modules_qat(module.module, [["0", "1", "2"], ["4", "5"]], inplace=True)
        quantization.prepare_qat(module, inplace=True)
    optimizer = torch.optim.SGD(module.parameters(), 0.05)
    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(torch.randn(8, 3, 16, 16)), torch.arange(8)).backward()
        optimizer.step()
    if flow != "pt2e":
        return module, copy.deepcopy(module).apply(quantization.disable_observer).eval()
    from torchao.quantization.pt2e import move_exported_model_to_eval

    converted = move_exported_model_to_eval(quantize_pt2e.convert_pt2e(module))
    return converted, converted


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Please use quant_min")
@pytest.mark.parametrize("flow", ["eager", "fx", "pt2e"])
def test_fake_quantization_runs_in_int8(torch, flow):
    module, frozen = trained_with_fake_quantization(torch, flow)
    x, before = torch.randn(8, 3, 16, 16), copy.deepcopy(module.state_dict())
    model = linnet.from_torch(module, x)
    torch.testing.assert_close(module.state_dict(), before, atol=0, rtol=0)
    text = model.graph.explain()
    assert text.count("IntegerConv") + text.count("IntegerMatMul") == 3
    # A sum that is nearly a tie may round the other way.
    difference, expected = (model(x) - frozen(x)).abs(), frozen(x)
    assert difference.max() < 0.02 * (expected.max() - expected.min())
    assert difference.median() < 1e-4


def test_an_unsupported_operator_is_named_with_its_module(torch, cases):
    nn = torch.nn
    odd = cases.Several(nn.Sequential(nn.ReLU(), nn.FractionalMaxPool2d(2, 3)), torch.lgamma)
    message = (
        r"fractional_max_pool2d in 'layers.0.1' \(FractionalMaxPool2d\).*aten.lgamma in the top"
    )
    with pytest.raises(linnet.UnsupportedError, match=message):
        linnet.from_torch(odd, torch.randn(1, 1, 8, 8))
    pool = nn.Sequential(nn.AvgPool2d(2, divisor_override=3))
    with pytest.raises(NotImplementedError, match=r"in '0' \(AvgPool2d\).*divisor_override"):
        linnet.from_torch(pool, torch.randn(1, 1, 8, 8))
    with pytest.raises(NotImplementedError, match=r"'1' \(Dropout\); call .eval\(\) first"):
        torch.compile(nn.Sequential(nn.ReLU(), nn.Dropout()), backend="linnet")(torch.ones(3))


def test_calls_are_as_the_modules(torch):
    class Odd(torch.nn.Module):
        def forward(self, pair, total, power=1):
            total += pair["a"] if total.shape[0] % 2 == 0 else pair["b"]
            return {"power": total**power, "noise": torch.randn_like(total)}

    def inputs(size):
        return {"a": torch.ones(1), "b": torch.zeros(1, requires_grad=True)}, torch.ones(size)

    sizes = ({"a": None, "b": None}, {0: torch.export.Dim.AUTO}, None)
    model = linnet.from_torch(Odd(), inputs(4), {"power": 3}, dynamic_shapes=sizes)
    pair, total = inputs(1000)
    first = model(total=total, power=3, pair=pair)
    assert (set(first["power"].tolist()), set(total.tolist())) == ({8}, {2})
    assert 0.9 < first["noise"].std() < 1.1
    assert not torch.equal(first["noise"], model(pair, total, 3)["noise"])
    arrays = {"a": np.float32([1]), "b": np.float32([0])}, np.float32([2, 2])
    np.testing.assert_array_equal(model(*arrays, 3)["power"], np.float32([27, 27]), strict=True)
    for message, arguments in [
        ("Mod.*5 at axis 0 of the input 'total'", (*inputs(5), 3)),
        ("'power' was traced as the constant 3", (*inputs(4), 2)),
        ("'total'.*float64", (pair, total.double(), 3)),
        ("traced with the inputs", inputs(4)),
        ("differ in form", ({"a": total}, total, 3)),
    ]:
        with pytest.raises(linnet.InvalidArgumentError, match=message):
            model(*arguments)


def test_an_exported_program_and_bfloat16(torch):
    module, x = torch.nn.Linear(8, 4).bfloat16(), torch.randn(8, 3, dtype=torch.bfloat16).T
    model = linnet.from_torch(torch.export.export(module, (x,)))
    torch.testing.assert_close(model(x), module(x), atol=0.02, rtol=0.02)


def test_compile_follows_changing_weights_and_refuses_gradients(torch):
    first, second = (torch.nn.Sequential(torch.nn.Linear(6, 6), torch.nn.Tanh()) for _ in "ab")
    compiled = {one: torch.compile(one, backend="linnet") for one in (first, second)}
    x = torch.randn(2, 6)
    for _ in range(4):
        for module, model in compiled.items():
            assert_same(model(x), module(x))
        with torch.no_grad():
            first[0].weight.mul_(1.5)
    with pytest.raises(NotImplementedError, match="gives no gradients"):
        compiled[first](x).sum().backward()


def test_compile_keeps_views_and_changes_across_a_graph_break(torch):
    def function(x):
        row = x[0]
        x.mul_(2)
        torch._dynamo.graph_break()
        row += 1
        return x.sin()

    ours, theirs = torch.ones(2, 3), torch.ones(2, 3)
    assert_same((torch.compile(function, backend="linnet")(ours), ours), (function(theirs), theirs))
