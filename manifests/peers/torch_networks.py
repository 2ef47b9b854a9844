"""The single-GPU suite's networks in PyTorch, with the same names for their weights.

The engine's fixtures are made from these, so its tests show that both sides train the same.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn


def layers(**named: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(named))


def conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)


def norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3)


class DenseLayer(nn.Module):
    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = norm(channels), conv(channels, 4 * growth, 1)
        self.norm2, self.conv2 = norm(4 * growth), conv(4 * growth, growth, 3)

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv1(self.norm1(x)).relu()
        return torch.cat([x, self.conv2(self.norm2(y)).relu()], 1)


def densenet(growth: int, image: int, classes: int) -> nn.Module:
    channels = 2 * growth
    net = layers(stem=conv(3, channels, 7, 2), stem_relu=nn.ReLU(), stem_pool=nn.MaxPool2d(3, 2, 1))
    for block, count in enumerate((6, 12, 24, 16), 1):
        dense = {f"layer{i + 1}": DenseLayer(channels + i * growth, growth) for i in range(count)}
        net.add_module(f"block{block}", layers(**dense))
        channels += count * growth
        if block < 4:
            transition = layers(
                norm=norm(channels),
                relu1=nn.ReLU(),
                conv=conv(channels, channels // 2, 1),
                relu2=nn.ReLU(),
                pool=nn.MaxPool2d(2),
            )
            net.add_module(f"transition{block}", transition)
            channels //= 2
    window = min(3, image // 32)
    side = (image // 32 - window) // 2 + 1
    net.add_module("features", nn.Sequential(nn.ReLU(), nn.MaxPool2d(window, 2), nn.Flatten()))
    net.add_module("classifier", nn.Linear(side * side * channels, classes))
    return net


class InvertedResidual(nn.Module):
    def __init__(
        self,
        inputs: int,
        wide: int,
        outputs: int,
        size: int,
        stride: int,
        gated: bool,
        activation: nn.Module,
    ) -> None:
        super().__init__()
        self.expand, self.expand_norm = conv(inputs, wide, 1), norm(wide)
        self.depthwise = conv(wide, wide, size, stride, wide)
        self.mix, self.mix_norm = conv(wide, wide, 1), norm(wide)
        if gated:
            self.squeeze, self.excite = nn.Linear(wide, wide // 4), nn.Linear(wide // 4, wide)
        self.project, self.project_norm = conv(wide, outputs, 1), norm(outputs)
        self.activation, self.gated = activation, gated
        self.skip = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y = self.activation(self.expand_norm(self.expand(x)))
        y = self.activation(self.mix_norm(self.mix(self.depthwise(y))))
        if self.gated:
            gate = self.excite(nn.functional.relu6(self.squeeze(y.mean((2, 3)))))
            y = y * nn.functional.hardsigmoid(gate)[:, :, None, None]
        projected: Tensor = self.project_norm(self.project(y))
        return x + projected if self.skip else projected


def mobilenet_v3(alpha: float, classes: int) -> nn.Module:
    def width(channels: int) -> int:
        rounded = max(8, int(channels * alpha + 4) // 8 * 8)
        return rounded + 8 if rounded < 0.9 * channels * alpha else rounded

    wides = (16, 64, 72, 72, 120, 120, 240, 200, 184, 184, 480, 672, 672, 672, 960)
    outputs = (16, 24, 24, 40, 40, 40, 80, 80, 80, 80, 112, 112, 160, 160, 160)
    channels = width(16)
    net = layers(stem=conv(3, channels, 3, 2), stem_norm=norm(channels), stem_swish=nn.Hardswish())
    for number, (wide, output) in enumerate(zip(wides, outputs, strict=True), 1):
        size = 5 if number in (4, 5, 6, 13, 14, 15) else 3
        stride = 2 if number in (2, 4, 7, 14) else 1
        gated = 4 <= number <= 6 or number >= 11
        activation = nn.ReLU6() if number <= 6 else nn.Hardswish()
        block = InvertedResidual(
            channels, width(wide), width(output), size, stride, gated, activation
        )
        net.add_module(f"block{number}", block)
        channels = width(output)
    net.add_module("head", conv(channels, width(960), 1))
    net.add_module("head_norm", norm(width(960)))
    net.add_module("features", nn.Sequential(nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    net.add_module("hidden", nn.Linear(width(960), width(1280)))
    net.add_module("hidden_swish", nn.Hardswish())
    net.add_module("classifier", nn.Linear(width(1280), classes))
    return net
