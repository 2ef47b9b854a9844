"""ResNet-18 for CIFAR-10's sizes, and images of noise."""

import torch
from torchvision.models import resnet18

CHECKPOINT = "model.pt"


def network() -> torch.nn.Module:
    net = resnet18(num_classes=10)
    net.conv1, net.maxpool = torch.nn.Conv2d(3, 64, 3, padding=1, bias=False), torch.nn.Identity()
    return net.cuda()


def batch(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Pixels as bytes, and labels, on the host."""
    return torch.randint(256, (size, 3, 32, 32), dtype=torch.uint8), torch.randint(10, (size,))


def on_device(pixels: torch.Tensor) -> torch.Tensor:
    return pixels.cuda(non_blocking=True) / 64 - 2
