"""A step of plain SGD, timed and reported as xrun-single-gpu does."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch_graph import captured

RATE = 1e-3
WARM_UP_STEPS = 3


def training_step(
    loss: Callable[[], Tensor], weights: list[Tensor], options: argparse.Namespace
) -> Callable[[], Tensor]:
    is_mixed = options.precision == "bf16"

    def step() -> Tensor:
        with torch.autocast(options.device, torch.bfloat16, is_mixed, cache_enabled=False):
            value = loss()
        descend(value, weights)
        return value.detach()

    return step


def descend(loss: Tensor, weights: list[Tensor]) -> None:
    gradients = torch.autograd.grad(loss, weights, allow_unused=True)
    pairs = [pair for pair in zip(gradients, weights, strict=True) if pair[0] is not None]
    with torch.no_grad():
        steps = [laid_out_as(*pair) for pair in pairs]
        torch._foreach_add_([weight for _, weight in pairs], steps, alpha=-RATE)


def laid_out_as(gradient: Tensor, weight: Tensor) -> Tensor:
    """The fused update needs equal strides, which may differ on axes of length one."""
    axes = zip(weight.shape, gradient.stride(), weight.stride(), strict=True)
    is_alike = all(length == 1 or own == wanted for length, own, wanted in axes)
    return gradient.as_strided(weight.shape, weight.stride()) if is_alike else gradient


def time_training(step: Callable[[], Tensor], options: argparse.Namespace, started: float) -> None:
    """`step` gives its loss, and `started` is when the work on it began."""
    on_gpu = options.device == "cuda"
    # Gradients can vanish, and the engine flushes them too.
    torch.set_flush_denormal(True)
    device = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"device: {device}, PyTorch {torch.__version__}")
    print(f"step 1: loss {step().item():.6f}")
    print(f"first step: done {time.perf_counter() - started:.2f} s after the start")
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
