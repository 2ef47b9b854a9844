"""Trains ResNet-18 with SGD, and writes a checkpoint into the folder MODEL_PATH."""

import itertools
from pathlib import Path

import resnet
import torch
from benchmark import finish, start, timed

options = start(__doc__, "resnet18")
net = resnet.network()
optimiser = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9, weight_decay=5e-4)
batches = itertools.cycle([resnet.batch(options.batch) for _ in range(8)])
losses: list[object] = []


def step() -> None:
    pixels, labels = next(batches)
    optimiser.zero_grad()
    logits = net(resnet.on_device(pixels))
    loss = torch.nn.functional.cross_entropy(logits, labels.cuda(non_blocking=True))
    loss.backward()
    optimiser.step()
    losses.append(loss.item())


timed(options.iterations, step)
Path(options.model).mkdir(parents=True, exist_ok=True)
torch.save(net.state_dict(), Path(options.model, resnet.CHECKPOINT))
finish(losses, torch.nn.utils.parameters_to_vector(net.parameters()))
