"""Small functions that between them reach every converter, with the shapes of their inputs."""

import math

import torch
from torch import nn
from torch.nn import functional as f

IMAGE = (2, 4, 9, 11)
ROWS = (3, 5, 6)


def ints(x, limit=5):
    return (x * 100).abs().long() % limit


def written(x, key, value):
    x = x.clone()
    x[key] = value
    return x


def attend(q, k, **options):
    return f.scaled_dot_product_attention(q, k, k * 2, **options)


def with_statistics(module):
    """Batch norms start as the identity, which would hide a fault in folding them."""
    for part in module.modules():
        if isinstance(part, nn.modules.batchnorm._NormBase) and part.running_mean is not None:
            part.running_mean.normal_(0, 0.1)
            part.running_var.uniform_(0.7, 1.4)
            if part.affine:
                part.weight.data.uniform_(0.7, 1.3)
                part.bias.data.normal_(0, 0.1)
    return module.eval()


class Several(nn.Module):
    """Gives the results of all its parts, which are modules or functions."""

    def __init__(self, *parts):
        super().__init__()
        self.layers = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))
        self.functions = [part for part in parts if not isinstance(part, nn.Module)]

    def forward(self, *inputs):
        return [part(*inputs) for part in (*self.layers, *self.functions)]


def unary():
    names = "abs neg sign exp expm1 sin cos tan atan sinh cosh tanh asinh erf sigmoid relu floor"
    names += " ceil round trunc isnan isinf reciprocal square frac logical_not exp2 nan_to_num"
    positive = "log log2 log10 log1p sqrt rsqrt"
    return [
        *(getattr(torch, name) for name in names.split()),
        lambda x: [getattr(torch, name)(x.abs() + 0.1) for name in positive.split()],
        lambda x: (x.tanh().asin(), x.tanh().acos(), (x.tanh() / 2).atanh(), (x.abs() + 2).acosh()),
        lambda x: (ints(x).sqrt(), ints(x).floor(), ints(x).isnan(), ~ints(x), ~(x > 0)),
        lambda x: (x.double(), x.half(), x.bfloat16(), (x * 9).int(), ints(x).bool()),
    ]


def activations():
    return [
        *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Hardswish(), nn.Hardsigmoid()),
        *(nn.LeakyReLU(0.2), nn.ELU(0.7), nn.SELU(), nn.CELU(2.0), nn.ReLU6(), nn.PReLU(5)),
        *(nn.Softplus(), nn.Softplus(2, 1), nn.Softsign(), nn.LogSigmoid(), nn.GLU()),
        *(nn.Softmax(1), nn.LogSoftmax(-1), nn.Hardshrink(), nn.Threshold(0.1, 2), nn.Dropout()),
    ]


def binary():
    return [
        lambda x, y: (x + y, x - 2, 2 - x, x * y, x / y, 1 / x, torch.add(x, y, alpha=3)),
        lambda x, y: (x**2, x**3, 2**x, x.abs() ** y, x % y, x.fmod(y), x // y, x.atan2(y)),
        lambda x, y: (x.maximum(y), torch.min(x, y), x.clamp(y, y + 1), x.clamp(max=0.5)),
        lambda x, y: (x == y, x != 0, x < y, x <= 0, x > ints(y), x >= y, ints(x) > 1.5),
        lambda x, y: ((x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), (x > 0) + (y > 0)),
        lambda x, y: (ints(x) & ints(y), ints(x) | 8, x.logical_and(ints(y)), (x > 0) < (y > 0)),
        lambda x, y: ((ints(x) - 2) // 2, (ints(x) - 2) % -3, ints(x) / 2, ints(x) * 0.5),
        lambda x, y: (
            torch.div(ints(x) - 2, 2, rounding_mode="trunc"),
            x * (y > 0),
            x + y.double(),
        ),
        lambda x, y: (x.where(y > 0, y), x.masked_fill(y > 0, -math.inf), x.lerp(y, 0.3)),
        lambda x, y: (ints(x) << 2, (ints(x) - 3) >> ints(y), (ints(x) - 128).to(torch.int8) // 3),
        lambda x, y: (x.abs() // (y * 0), (x / 9).half() * 1e5, x.half() / 1e5),
        lambda x, y: x.half().repeat(1, 99, 99).var(),
        lambda x, y: torch.atan2(ints(x, 3) - 1.0, -(ints(y, 3) - 1.0)),
    ]


def reductions():
    return [
        lambda x: (x.sum(), x.sum(1), x.mean((0, 2), keepdim=True), x.prod(2), (x > 0).sum(-1)),
        lambda x: (x.amax(1), x.amin(), x.max(), x.max(1), x.min(2, keepdim=True), x.sum().sum()),
        lambda x: (x.argmax(), x.argmin(1), x.argmax(keepdim=True), (x > 0).max(1)[0]),
        lambda x: ((x > 1).any(), (x > -1).all(1), ints(x).any(2, keepdim=True)),
        lambda x: (x.var(), x.std(1), x.var(2, unbiased=False), torch.var_mean(x, (0, 1))),
        lambda x: (x.norm(), x.norm(1, 1), x.norm(3, 2), x.norm(math.inf), f.normalize(x)),
        lambda x: (x.cumsum(1), x.cumprod(2), (x > 0).cumsum(0), x.logsumexp(1)),
        lambda x: (x.topk(2), x.topk(2, 1, largest=False), x.sort(1), x.argsort(descending=True)),
    ]


def movement():
    return [
        lambda x: (x.flatten(1), x.view(-1, 2, 3), x.transpose(0, 2), x.permute(1, -1, 0), x[0].T),
        lambda x: (x[:, None].expand(-1, 2, -1, -1), x.repeat(2, 1, 2, 1), x[:, :1].squeeze()),
        lambda x: (x[1:, ::2, -4:-1], x[-1], x[:, 2], x.flip(0, 2), x.roll(2, 1), x.squeeze(1)),
        lambda x: (torch.cat([x, ints(x), torch.zeros(0)], 1), torch.stack([x, x], -1)),
        lambda x: (x.chunk(2, 2), x.split([1, 4], 1), x.unbind(1), x.unfold(2, 3, 2)),
        lambda x: [
            f.pad(x, (1, 2), mode) for mode in ("constant", "reflect", "replicate", "circular")
        ],
        lambda x: (f.pad(x, (2, -1, 0, 1), value=3), x.tril(1), x.triu(), x.diagonal(1, 1, 2)),
        lambda x: (f.pad(x, (3, -4), "reflect"), f.pad(x, (-2, 1), "replicate")),
        lambda x: (x.repeat_interleave(2, 1), x.diff(), x.narrow(2, 1, 3), x.movedim(0, 1)),
        lambda x: (x.new_zeros(x.shape[0], 2), torch.full_like(x, 2), torch.arange(x.shape[0]) + 1),
        lambda x: (x.shape[0], x * x.shape[0] ** 0.5, x[: (x.shape[0] + 1) // 2], x / x.numel()),
        lambda x: (torch.arange(0.5, x.shape[0], 0.5), torch.linspace(0, 1, 6) * x, None, 7),
    ]


def indexing():
    return [
        lambda x: (x[:, ints(x[0, 0])], x[:, ints(x[0, 0]), ints(x[0, 1]) - 3], x[..., [0, 2]]),
        lambda x: x[ints(x[0, :2], 2), :, ints(x[0, 0])],
        lambda x: (x.gather(1, ints(x)), x.index_select(2, ints(x[0, 0])), f.one_hot(ints(x), 5)),
        lambda x: (f.embedding(ints(x), x[0]), x.gather(2, ints(x[:, :2, :3]))),
        lambda x: (written(x, x > 0, 5.0), written(x, (slice(None), 1), x[:, 0])),
        lambda x: written(x, (..., slice(1, None, 2)), x[..., :3] * 2),
        lambda x: written(x, (slice(None), x[0, :, 0].argsort()[:2]), x[0, :2]),
        lambda x: written(x, (slice(None), [0, 3], [1, 5]), 2.0),
        lambda x: (x.scatter(2, x.argsort()[..., :2], x), x.scatter(1, ints(x), 2.0)),
        lambda x: (x.scatter_add(1, ints(x), x), x.scatter_reduce(1, ints(x), x * 2, "amax")),
        lambda x: x.index_add(2, ints(x[0, 0]), x),
    ]


def found():
    return [lambda x: (x[x > 0], (x > 1).nonzero(), x[x[:, :, 0] > 0], x * x[0, 0, 0].item())]


def products():
    return [
        *(nn.Linear(6, 4), nn.Linear(6, 4, bias=False), nn.LayerNorm(6), nn.RMSNorm(6)),
        nn.LayerNorm((5, 6), elementwise_affine=False),
        nn.Sequential(nn.Flatten(), nn.Linear(30, 7), nn.BatchNorm1d(7)),
        nn.TransformerEncoderLayer(6, 2, 8, batch_first=True),
        lambda x: (x @ x.mT, x @ x[0, 0], torch.einsum("bij,bkj->bik", x, x), x[0, 0].dot(x[0, 1])),
        lambda x: torch.baddbmm(x[..., :1], x, x.mT, beta=0.5, alpha=2),
        lambda x: (torch.addmm(x[0, :, 0], x[0], x[0].T), f.cosine_similarity(x, x + 1)),
    ]


def attention():
    return [
        lambda x: (attend(x, x), attend(x, x[:, :, :5], is_causal=True), attend(x, x, scale=0.1)),
        lambda x: (attend(x, x, attn_mask=x[..., :9] > -1), attend(x, x, attn_mask=x[0, 0, :, :9])),
        lambda x: (attend(x, x[:, :2], enable_gqa=True), attend(x[0], x[0]), attend(x, x[:1])),
        lambda x: attend(x, x, attn_mask=x[:, :1, :, :1] > 0),  # some rows see nothing
        lambda x: attend(x[:1], x),
        lambda x: attend(x.unflatten(1, (2, 2)), x.unflatten(1, (2, 2))),
    ]


def windows():
    return [
        nn.Sequential(nn.Conv2d(4, 6, 3, 2, 1, groups=2), nn.BatchNorm2d(6), nn.ReLU(inplace=True)),
        *(
            nn.Conv2d(4, 3, (2, 3), padding="same", dilation=2),
            nn.ConvTranspose2d(4, 2, 3, 2, 1, 1),
        ),
        nn.Conv2d(4, 3, 3, padding=1, padding_mode="reflect"),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 3, 5), nn.MaxPool1d(2), nn.AvgPool1d(3, 2, 1)),
        nn.Sequential(nn.Unflatten(1, (1, 4)), nn.Conv3d(1, 2, 2), nn.MaxPool3d(2)),
        *(
            nn.MaxPool2d(3, 2, 1),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.MaxPool2d(2, 2, 1, ceil_mode=True),
        ),
        *(nn.AvgPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
        *(nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d((3, 1)), nn.AdaptiveAvgPool2d((4, 13))),
        *(nn.AdaptiveMaxPool2d(1), nn.AdaptiveMaxPool2d((3, 11)), nn.PixelShuffle(2), nn.Unfold(2)),
        *(
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4),
            nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
        ),
        nn.BatchNorm2d(4, track_running_stats=False),
        lambda x: (
            f.max_pool2d(x[0], 2),
            f.grid_sample(x, x[:, 0, :, :10].unflatten(2, (5, 2)), align_corners=False),
        ),
    ]


def resizing():
    smooth = [(mode, corners) for mode in ("bilinear", "bicubic") for corners in (False, True)]
    sizes = [{"scale_factor": 2}, {"scale_factor": (1.7, 0.6)}, {"size": (5, 17)}, {"size": 1}]
    sizes.append({"size": (18, 33)})
    return [
        nn.Upsample(**size, mode=mode, align_corners=corners)
        for mode, corners in [("nearest", None), ("nearest-exact", None), *smooth]
        for size in sizes
    ]


def recurrent():
    return [
        nn.LSTM(6, 4, 2, batch_first=True, bidirectional=True),
        *(nn.LSTM(6, 3, bias=False), nn.GRU(6, 4, 2, bidirectional=True)),
        *(nn.RNN(6, 4), nn.RNN(6, 4, nonlinearity="relu", batch_first=True)),
    ]


CASES = {
    unary: [ROWS],
    activations: [ROWS],
    binary: [ROWS, ROWS[1:]],
    reductions: [ROWS],
    movement: [ROWS],
    indexing: [ROWS],
    found: [ROWS],
    products: [ROWS],
    attention: [IMAGE],
    windows: [IMAGE],
    resizing: [IMAGE],
    recurrent: [ROWS],
}
