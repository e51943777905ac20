"""A small detector in the style of YOLO: a backbone, a feature pyramid, and TopK for NMS."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 20
BINS = 8  # each side of a box is a distribution over this many distances
DETECTIONS = 20
STRIDES = (8, 16, 32)


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitBlock(nn.Module):
    """Half of the channels pass a residual block, and the other half go round it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = conv(inputs, outputs)
        self.body = nn.Sequential(conv(half, half, 3), conv(half, half, 3))
        self.leave = conv(3 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, worked = self.enter(x).chunk(2, dim=1)
        result: Tensor = self.leave(torch.cat([kept, worked, worked + self.body(worked)], dim=1))
        return result


class PoolingPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv(channels, channels // 2)
        self.leave = conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, stride=1, padding=2))
        result: Tensor = self.leave(torch.cat(levels, dim=1))
        return result


def stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(conv(inputs, outputs, 3, stride=2), SplitBlock(outputs, outputs))


def decode_level(raw: Tensor, stride: int) -> Tensor:
    """[batch, 4 * BINS + CLASSES, height, width] to [batch, cells, 4 + CLASSES]."""
    height, width = raw.shape[2:]
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    centres = torch.stack([columns, rows], dim=-1).reshape(-1, 2) + 0.5
    sides, classes = raw.flatten(2).transpose(1, 2).split([4 * BINS, CLASSES], dim=2)
    chances = sides.reshape(raw.shape[0], -1, 4, BINS).softmax(dim=3)
    before, after = (chances * torch.arange(BINS)).sum(dim=3).chunk(2, dim=2)
    boxes = torch.cat([centres - before, centres + after], dim=2) * stride
    return torch.cat([boxes, classes.sigmoid()], dim=2)


class Detector(nn.Module):
    """Takes images whose sides are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.to_fine = nn.Sequential(conv(3, 16, 3, stride=2), stage(16, 32), stage(32, 64))
        self.to_middle = stage(64, 128)
        self.to_coarse = nn.Sequential(stage(128, 256), PoolingPyramid(256))
        self.merge_middle = SplitBlock(256 + 128, 128)
        self.merge_fine = SplitBlock(128 + 64, 64)
        self.heads = nn.ModuleList(
            nn.Sequential(conv(channels, 64, 3), nn.Conv2d(64, 4 * BINS + CLASSES, 1))
            for channels in (64, 128, 256)
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        def merged(small: Tensor, large: Tensor) -> Tensor:
            return torch.cat([functional.interpolate(small, scale_factor=2.0), large], dim=1)

        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.merge_middle(merged(coarse, middle))
        fine = self.merge_fine(merged(middle, fine))

        levels = zip(self.heads, (fine, middle, coarse), STRIDES, strict=True)
        cells = torch.cat([decode_level(head(x), stride) for head, x, stride in levels], dim=1)
        boxes, classes = cells.split([4, CLASSES], dim=2)
        scores, index = classes.flatten(1).topk(DETECTIONS, dim=1)
        chosen = (index // CLASSES).unsqueeze(2).expand(-1, -1, 4)
        return boxes.gather(1, chosen), scores, index % CLASSES
