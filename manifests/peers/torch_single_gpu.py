"""Times PyTorch on a step of the single-GPU suite, with the options and output of xrun-single-gpu.

As there: channels-last, plain SGD, one random batch, and by default frozen norms and TF32.
`eager` launches kernel by kernel. `compile` is torch.compile of the network and its loss, with the
whole step then replayed as one CUDA graph. In bf16 it trains under autocast.
"""

import argparse
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_graph import configure, has_tf32
from torch_networks import densenet, mobilenet_v3
from torch_training import time_training, training_step

CLASSES = 1000


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=["densenet", "mobilenet-v3"])
    parser.add_argument("--growth", type=int, default=24)
    parser.add_argument("--alpha", type=float, default=1.0)
    parser.add_argument("--init-scale", type=float)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--schedule", choices=["eager", "compile"], default="compile")
    parser.add_argument("--mode", help="torch.compile's, such as max-autotune-no-cudagraphs")
    parser.add_argument("--norm", choices=["frozen", "batch"], default="frozen")
    parser.add_argument("--precision", choices=["f32", "tf32", "bf16"])
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--image", type=int, default=224)
    parser.add_argument("--steps", type=int, default=53)
    parser.add_argument("--discard", type=int, default=3)
    return parser.parse_args()


def build_step(options: argparse.Namespace) -> Callable[[], Tensor]:
    torch.manual_seed(1)
    if options.network == "densenet":
        net = densenet(options.growth, options.image, CLASSES)
    else:
        net = mobilenet_v3(options.alpha, CLASSES)
    for module in net.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            initialise(module.weight, options.init_scale)
    net = net.to(options.device, memory_format=torch.channels_last).train(options.norm == "batch")
    weights = list(net.parameters())
    print(f"parameters: {sum(weight.numel() for weight in weights)}")

    images = torch.randn(options.batch, 3, options.image, options.image, device=options.device)
    images = images.to(memory_format=torch.channels_last)
    labels = torch.randint(CLASSES, (options.batch,), device=options.device)

    @torch.compile(disable=options.schedule == "eager", mode=options.mode)
    def loss() -> Tensor:
        return nn.functional.cross_entropy(net(images), labels)

    return training_step(loss, weights, options)


def initialise(weight: Tensor, scale: float | None) -> None:
    if scale is None:
        nn.init.xavier_uniform_(weight)
    else:
        bound = (3 * scale / weight[0].numel()) ** 0.5
        nn.init.uniform_(weight, -bound, bound)


def main() -> None:
    options = parse()
    on_gpu = options.device == "cuda"
    tf32 = options.precision == "tf32" if options.precision else has_tf32(on_gpu)
    configure(tf32=tf32, on_gpu=on_gpu)
    started = time.perf_counter()
    time_training(build_step(options), options, started)


if __name__ == "__main__":
    main()
