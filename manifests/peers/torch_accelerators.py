"""Times PyTorch on the accelerator suite's models, in training and in inference.

It has cuDNN's autotuning, channels-last images, fused attention, and fused or foreach optimisers.
One random batch stays on the device. In 16 bits, training uses autocast and keeps f32 weights, and
inference has 16-bit weights.
"""

import argparse
import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_accelerator_networks import (
    Bert,
    BraggNN,
    UNet,
    Uno,
    dice_loss,
    initialise,
    mixup_loss,
    pretraining_loss,
)
from torch_graph import add_engine, captured, configure
from torchvision.models import resnet50 as torchvision_resnet50

WARM_UP_STEPS = 3
FEWEST_STEPS = 3
HALVES = {"f16": torch.float16, "bf16": torch.bfloat16}


@dataclass
class Workload:
    net: nn.Module
    inputs: tuple[Tensor, ...]
    loss: Callable[[], Tensor]
    optimiser: torch.optim.Optimizer


class Lamb(torch.optim.Optimizer):
    """LAMB (You et al., 2020), after the gradients' joint length is clipped to one.

    Under a CUDA graph its corrections for bias stay those of the captured step, at the same cost.
    """

    def __init__(self, groups: list[dict[str, Any]], rate: float) -> None:
        super().__init__(groups, {"lr": rate})
        self.steps = 0

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        beta1, beta2, epsilon = 0.9, 0.999, 1e-6
        self.steps += 1
        everything = [weight for group in self.param_groups for weight in group["params"]]
        nn.utils.clip_grad_norm_(everything, 1.0, foreach=True)
        for group in self.param_groups:
            weights = group["params"]
            if self.steps == 1:
                for name in ("means", "squares"):
                    group[name] = [torch.zeros_like(weight) for weight in weights]
            means, squares = group["means"], group["squares"]
            gradients = [weight.grad for weight in weights]
            torch._foreach_lerp_(means, gradients, 1 - beta1)
            torch._foreach_mul_(squares, beta2)
            torch._foreach_addcmul_(squares, gradients, gradients, 1 - beta2)
            # Both corrections for bias are folded into numbers, which saves passes over memory.
            root = math.sqrt(1 - beta2**self.steps)
            factor = root / (1 - beta1**self.steps)
            spreads = torch._foreach_sqrt(squares)
            torch._foreach_add_(spreads, epsilon * root)
            if not group["weight_decay"]:
                torch._foreach_addcdiv_(weights, means, spreads, -group["lr"] * factor)
                continue
            # These are the updates over the decay, a scale that the trust ratio takes out again.
            updates = torch._foreach_addcdiv(
                weights, means, spreads, factor / group["weight_decay"]
            )
            sizes, moves = (torch.stack(torch._foreach_norm(part)) for part in (weights, updates))
            trust = torch.where((sizes > 0) & (moves > 0), sizes / moves, group["weight_decay"])
            torch._foreach_addcmul_(weights, updates, trust.unbind(), -group["lr"])


def decayed(net: nn.Module, decay: float) -> list[dict[str, Any]]:
    """The weights in two groups, so that norms and biases do not decay."""
    return [
        {"params": [each for each in net.parameters() if each.dim() > 1], "weight_decay": decay},
        {"params": [each for each in net.parameters() if each.dim() == 1], "weight_decay": 0.0},
    ]


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def unet(batch: int) -> Workload:
    net = UNet().to(memory_format=torch.channels_last)
    images = channels_last(torch.randn(batch, 3, 256, 256))
    masks = (images[:, :1] > 1).float()
    adam = torch.optim.Adam(net.parameters(), 1e-4, fused=True)
    return Workload(net, (images,), lambda: dice_loss(net(images), masks), adam)


def bert(batch: int) -> Workload:
    length, predictions, net = 128, 20, Bert()
    tokens = torch.randint(net.words.num_embeddings, (batch, length))
    lengths = torch.randint(length // 2, length + 1, (batch, 1))
    segments = (torch.arange(length) >= lengths // 2).long()
    places = torch.rand(batch, length // 2).argsort()[:, :predictions]
    masked = (places + length * torch.arange(batch)[:, None]).flatten()
    inputs = (tokens, segments, lengths, masked)
    targets = (tokens.flatten()[masked], torch.ones(len(masked)), torch.randint(2, (batch,)))
    lamb = Lamb(decayed(net, 0.01), 7.5e-4)
    return Workload(net, inputs, lambda: pretraining_loss(net(*inputs), *targets), lamb)


def resnet50(batch: int) -> Workload:
    net = torchvision_resnet50()
    initialise(net, nn.init.kaiming_normal_)
    net.fc.reset_parameters()
    net.to(memory_format=torch.channels_last)
    images = channels_last(torch.randn(batch, 3, 224, 224))
    labels, partners = torch.randint(1000, (batch,)), torch.randperm(batch)
    share = torch.distributions.Beta(0.2, 0.2).sample()
    sgd = torch.optim.SGD(decayed(net, 2**-15), 1e-3 * batch, momentum=0.875, fused=True)
    return Workload(net, (images,), lambda: mixup_loss(net, images, labels, partners, share), sgd)


def braggnn(batch: int) -> Workload:
    net = BraggNN().to(memory_format=torch.channels_last)
    patches, centres = channels_last(torch.rand(batch, 1, 11, 11)), torch.rand(batch, 2)
    adam = torch.optim.Adam(net.parameters(), 3e-4, fused=True)
    return Workload(net, (patches,), lambda: functional.mse_loss(net(patches), centres), adam)


def uno(batch: int) -> Workload:
    net = Uno()
    inputs, responses = (torch.randn(batch, 942), torch.randn(batch, 5270)), torch.rand(batch, 1)
    adamax = torch.optim.Adamax(net.parameters(), 1e-4, foreach=True)
    return Workload(net, inputs, lambda: functional.mse_loss(net(*inputs), responses), adamax)


MODELS = {
    "unet": (unet, 16),
    "bert": (bert, 60),
    "resnet50": (resnet50, 256),
    "braggnn": (braggnn, 512),
    "uno": (uno, 32),
}


def some_of(*choices: str) -> Callable[[str], list[str]]:
    def chosen(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise argparse.ArgumentTypeError(f"`{name}` is not one of {', '.join(choices)}")
        return text.split(",")

    return chosen


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} should be at least 1")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", type=some_of("train", "infer"), help="train, infer or train,infer")
    parser.add_argument("models", type=some_of(*MODELS), help=f"some of {','.join(MODELS)}")
    parser.add_argument(
        "--precision",
        type=some_of("f32", "tf32", *HALVES),
        default="f32",
        help="some of f32,tf32,f16,bf16",
    )
    parser.add_argument("--batch", type=count, help="by default, that of the model's own code")
    parser.add_argument("--accumulate", type=count, default=1, help="batches for each update")
    parser.add_argument("--seconds", type=float, default=1.0, help="about how long to time each")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    add_engine(parser)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA GPU; pass --device cpu")
    return options


def seconds_per_step(step: Callable[[], object], options: argparse.Namespace) -> float:
    """The host waits only at the ends of a run, so the warm-up's last step sets its length."""
    synchronize = torch.get_device_module(options.device).synchronize

    def run(steps: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        synchronize()
        return (time.perf_counter() - start) / steps

    run(WARM_UP_STEPS)
    return run(max(FEWEST_STEPS, round(options.seconds / run(1))))


def inference_step(work: Workload, precision: str, compiled: bool) -> Callable[[], object]:
    dtype = HALVES.get(precision, torch.float32)
    net = torch.compile(copy.deepcopy(work.net).to(dtype).eval(), disable=not compiled)
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in work.inputs]
    return torch.no_grad()(lambda: net(*inputs))


def training_step(
    work: Workload, precision: str, options: argparse.Namespace
) -> Callable[[], object]:
    compiled, half = options.engine == "compile", HALVES.get(precision)
    loss_of = torch.compile(work.loss, disable=not compiled)
    # From the default of 65536, the first steps would overflow and skip their updates.
    scaler = torch.amp.GradScaler(options.device, init_scale=1024.0, enabled=precision == "f16")
    for group in work.optimiser.param_groups:
        if "capturable" in group:
            group["capturable"] = compiled and options.device == "cuda"
    # Only a fused optimiser can skip an update that overflowed without asking the host.
    may_skip = not compiled or work.optimiser.defaults.get("fused")

    def train() -> None:
        work.optimiser.zero_grad()
        for _ in range(options.accumulate):
            with torch.autocast(options.device, half, enabled=half is not None):
                loss = loss_of()
            scaler.scale(loss / options.accumulate if options.accumulate > 1 else loss).backward()
        if may_skip:
            scaler.step(work.optimiser)
        else:
            scaler.unscale_(work.optimiser)
            work.optimiser.step()
        scaler.update()

    return train


def batches_per_second(
    work: Workload, mode: str, precision: str, options: argparse.Namespace
) -> float:
    compiled = options.engine == "compile"
    if mode == "train":
        batches, step = options.accumulate, training_step(work, precision, options)
    else:
        batches, step = 1, inference_step(work, precision, compiled)
    if compiled and options.device == "cuda":
        step = captured(step)
    return batches / seconds_per_step(step, options)


def main() -> None:
    options = parse()
    on_gpu = options.device == "cuda"
    device = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"device: {device}, PyTorch {torch.__version__}")
    configure(tf32=False, on_gpu=on_gpu)
    for model in options.models:
        torch.manual_seed(1)
        build, batch = MODELS[model]
        batch = options.batch or batch
        with torch.device(options.device):
            work = build(batch)
        print(f"{model} parameters: {sum(weight.numel() for weight in work.net.parameters())}")
        for precision in options.precision:
            configure(precision == "tf32", on_gpu)
            for mode in options.modes:
                torch.compiler.reset()
                rate = batch * batches_per_second(work, mode, precision, options)
                print(f"{model} {mode} {precision}: {rate:.1f} samples/s", flush=True)


if __name__ == "__main__":
    main()
