"""Classifies images with ResNet-18. MODEL_PATH is a folder that resnet_train.py wrote."""

from pathlib import Path

import resnet
import torch
from benchmark import SEEDED, finish, start, timed

options = start(__doc__, "resnet18")
net = resnet.network().eval()
if options.model != SEEDED:
    net.load_state_dict(torch.load(Path(options.model, resnet.CHECKPOINT)))
pixels, _ = resnet.batch(options.batch)


@torch.no_grad()
def classify() -> tuple[torch.Tensor, torch.Tensor]:
    logits = net(resnet.on_device(pixels))
    return logits.argmax(-1).cpu(), logits


classes, logits = timed(options.iterations, classify)
finish(classes.tolist(), logits)
