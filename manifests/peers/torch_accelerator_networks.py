"""The accelerator suite's networks and losses in PyTorch. ResNet-50 is torchvision's."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_networks import layers


def unet_block(name: str, inputs: int, outputs: int) -> nn.Module:
    parts = {}
    for number, width in [(1, inputs), (2, outputs)]:
        parts[f"{name}conv{number}"] = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        parts[f"{name}norm{number}"] = nn.BatchNorm2d(outputs)
        parts[f"{name}relu{number}"] = nn.ReLU(inplace=True)
    return layers(**parts)


class UNet(nn.Module):
    def __init__(self, features: int = 32) -> None:
        super().__init__()
        inputs = 3
        for level in range(1, 5):
            width = features << (level - 1)
            self.add_module(f"encoder{level}", unet_block(f"enc{level}", inputs, width))
            self.add_module(f"upconv{level}", nn.ConvTranspose2d(2 * width, width, 2, stride=2))
            self.add_module(f"decoder{level}", unet_block(f"dec{level}", 2 * width, width))
            inputs = width
        self.bottleneck = unet_block("bottleneck", inputs, 2 * inputs)
        self.conv = nn.Conv2d(features, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level in range(1, 5):
            skips.append(self.get_submodule(f"encoder{level}")(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.bottleneck(x)
        for level in range(4, 0, -1):
            up = self.get_submodule(f"upconv{level}")(x)
            x = self.get_submodule(f"decoder{level}")(torch.cat([up, skips.pop()], 1))
        return self.conv(x).sigmoid()


class NonLocalBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta_layer = nn.Conv2d(channels, channels // 2, 1)
        self.phi_layer = nn.Conv2d(channels, channels // 2, 1)
        self.g_layer = nn.Conv2d(channels, channels // 2, 1)
        self.out_cnn = nn.Conv2d(channels // 2, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = (
            layer(x).permute(0, 2, 3, 1).flatten(1, 2).unsqueeze(1)
            for layer in (self.theta_layer, self.phi_layer, self.g_layer)
        )
        y = functional.scaled_dot_product_attention(queries, keys, values, scale=1.0)
        return self.out_cnn(y.squeeze(1).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)) + x


class BraggNN(nn.Module):
    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        self.cnn_layers, self.dense_layers = nn.Sequential(), nn.Sequential()
        widths = [1, channels, channels // 2, channels // 8]
        for inputs, outputs in zip(widths, widths[1:], strict=False):
            self.cnn_layers.extend([nn.Conv2d(inputs, outputs, 3), nn.LeakyReLU(inplace=True)])
        self.nlb = NonLocalBlock(channels)
        widths = [widths[-1] * 5 * 5, 16, 8, 4, 2]
        for inputs, outputs in zip(widths, widths[1:], strict=False):
            self.dense_layers.extend([nn.Linear(inputs, outputs), nn.LeakyReLU(inplace=True)])
        self.dense_layers.append(nn.Linear(2, 2))
        initialise(self, nn.init.xavier_uniform_)

    def forward(self, patches: Tensor) -> Tensor:
        first, *rest = self.cnn_layers
        x = self.nlb(first(patches))
        for layer in rest:
            x = layer(x)
        return self.dense_layers(x.flatten(1))


class Uno(nn.Module):
    def __init__(
        self, cell: int = 942, drug: int = 5270, width: int = 1000, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.cell, self.drug, self.joint = (
            nn.ModuleList(nn.Linear(width if layer else inputs, width) for layer in range(depth))
            for inputs, depth in [(cell, 3), (drug, 3), (2 * width, 5)]
        )
        self.response = nn.Linear(width, 1)
        self.dropout = dropout
        initialise(self, nn.init.xavier_normal_)

    def tower(self, tower: nn.ModuleList, x: Tensor) -> Tensor:
        for layer in tower:
            x = functional.dropout(layer(x).relu_(), self.dropout, training=True)
        return x

    def forward(self, cells: Tensor, drugs: Tensor) -> Tensor:
        joined = torch.cat([self.tower(self.cell, cells), self.tower(self.drug, drugs)], 1)
        return self.response(self.tower(self.joint, joined))


class BertLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.norm1 = nn.LayerNorm(width, 1e-12)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm2 = nn.LayerNorm(width, 1e-12)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor, seen: Tensor) -> Tensor:
        parts = self.qkv(x).unflatten(2, (3, self.heads, -1)).unbind(2)
        queries, keys, values = (part.transpose(1, 2) for part in parts)
        rate = self.dropout.p if self.training else 0.0
        y = functional.scaled_dot_product_attention(queries, keys, values, seen, rate)
        x = self.norm1(x + self.dropout(self.merge(y.transpose(1, 2).flatten(2))))
        return self.norm2(x + self.dropout(self.narrow(functional.gelu(self.widen(x)))))


class Bert(nn.Module):
    """Transformers' BertForPreTraining with less work: one product for queries, keys and values,
    and logits for the masked positions alone, which are counted through the whole batch."""

    def __init__(
        self, vocabulary: int = 30522, depth: int = 24, width: int = 1024, heads: int = 16
    ) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.places, self.segments = nn.Embedding(512, width), nn.Embedding(2, width)
        self.norm, self.dropout = nn.LayerNorm(width, 1e-12), nn.Dropout(0.1)
        self.encoder = nn.ModuleList(BertLayer(width, heads) for _ in range(depth))
        self.next_sentence = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 2))
        self.transform = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width, 1e-12)
        )
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        initialise(self, lambda weight: nn.init.normal_(weight, std=0.02))

    def forward(
        self, tokens: Tensor, segments: Tensor, lengths: Tensor, masked: Tensor
    ) -> tuple[Tensor, Tensor]:
        length = tokens.shape[1]
        x = self.words(tokens) + self.segments(segments) + self.places.weight[:length]
        x = self.dropout(self.norm(x))
        seen = (torch.arange(length, device=tokens.device) < lengths)[:, None, None]
        for layer in self.encoder:
            x = layer(x, seen)
        y = self.transform(x.flatten(0, 1).index_select(0, masked))
        return functional.linear(y, self.words.weight, self.bias), self.next_sentence(x[:, 0])


def initialise(net: nn.Module, draw: Callable[[Tensor], object]) -> None:
    for module in net.modules():
        if isinstance(module, nn.Conv2d | nn.Linear | nn.Embedding):
            draw(module.weight)
        if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)


def dice_loss(chances: Tensor, masks: Tensor) -> Tensor:
    return 1 - (2 * (chances * masks).sum() + 1) / (chances.sum() + masks.sum() + 1)


def mixup_loss(
    net: nn.Module, images: Tensor, labels: Tensor, partners: Tensor, share: Tensor
) -> Tensor:
    logits = net(images[partners].lerp_(images, share))
    targets = torch.zeros_like(logits, dtype=share.dtype).scatter_(1, labels[:, None], 1.0)
    targets = targets[partners].lerp_(targets, share)
    return functional.cross_entropy(logits, targets, label_smoothing=0.1)


def pretraining_loss(
    logits: tuple[Tensor, Tensor], words: Tensor, weights: Tensor, sentences: Tensor
) -> Tensor:
    each = functional.cross_entropy(logits[0], words, reduction="none")
    mean = (each * weights).sum() / (weights.sum() + 1e-5)
    return mean + functional.cross_entropy(logits[1], sentences)
