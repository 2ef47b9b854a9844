"""Times PyTorch on a step of the single-GPU suite, with the options and output of xrun-single-gpu.

As there: f32 with TF32 matmuls, channels-last, frozen norms, plain SGD, one random batch.
`eager` launches kernel by kernel. `compile` is torch.compile of the network and its loss, with the
whole step then replayed as one CUDA graph.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_graph import captured, configure, has_tf32
from torch_networks import densenet, mobilenet_v3

CLASSES = 1000
RATE = 1e-3
WARM_UP_STEPS = 3


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=["densenet", "mobilenet-v3"])
    parser.add_argument("--growth", type=int, default=24)
    parser.add_argument("--alpha", type=float, default=1.0)
    parser.add_argument("--init-scale", type=float)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--schedule", choices=["eager", "compile"], default="compile")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--image", type=int, default=224)
    parser.add_argument("--steps", type=int, default=53)
    parser.add_argument("--discard", type=int, default=3)
    return parser.parse_args()


def build_step(options: argparse.Namespace) -> Callable[[], object]:
    torch.manual_seed(1)
    if options.network == "densenet":
        net = densenet(options.growth, options.image, CLASSES)
    else:
        net = mobilenet_v3(options.alpha, CLASSES)
    for module in net.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            initialise(module.weight, options.init_scale)
    net = net.to(options.device, memory_format=torch.channels_last).eval()
    weights = list(net.parameters())
    print(f"parameters: {sum(weight.numel() for weight in weights)}")

    images = torch.randn(options.batch, 3, options.image, options.image, device=options.device)
    images = images.to(memory_format=torch.channels_last)
    labels = torch.randint(CLASSES, (options.batch,), device=options.device)

    @torch.compile(disable=options.schedule == "eager")
    def loss() -> Tensor:
        return nn.functional.cross_entropy(net(images), labels)

    def step() -> None:
        gradients = torch.autograd.grad(loss(), weights)
        with torch.no_grad():
            torch._foreach_add_(weights, list(map(laid_out_as, gradients, weights)), alpha=-RATE)

    return step


def initialise(weight: Tensor, scale: float | None) -> None:
    if scale is None:
        nn.init.xavier_uniform_(weight)
    else:
        bound = (3 * scale / weight[0].numel()) ** 0.5
        nn.init.uniform_(weight, -bound, bound)


def laid_out_as(gradient: Tensor, weight: Tensor) -> Tensor:
    """A 1×1 filter has two equivalent sets of strides, and the fused update needs them to match."""
    is_pointwise = gradient.shape[2:] == (1, 1)
    return gradient.as_strided(weight.shape, weight.stride()) if is_pointwise else gradient


def main() -> None:
    options = parse()
    on_gpu = options.device == "cuda"
    configure(tf32=has_tf32(on_gpu), on_gpu=on_gpu)
    # Gradients can vanish, and the engine flushes them too.
    torch.set_flush_denormal(True)
    device = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"device: {device}, PyTorch {torch.__version__}")

    started = time.perf_counter()
    step = build_step(options)
    if on_gpu and options.schedule == "compile":
        step = captured(step, WARM_UP_STEPS)
    elif on_gpu:
        for _ in range(WARM_UP_STEPS):
            step()
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    print(f"ready in {time.perf_counter() - started:.2f} s")

    times = []
    for _ in range(options.steps):
        start = time.perf_counter()
        step()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    kept = sorted(times)[: options.steps - options.discard]
    print(f"time: {statistics.mean(kept) * 1e3:.3f} ms per step")
    if on_gpu:
        print(f"peak GPU memory: {torch.cuda.max_memory_allocated() / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
