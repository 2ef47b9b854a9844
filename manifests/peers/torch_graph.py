"""What the peers share: PyTorch's settings, and a step replayed as one CUDA graph."""

import argparse
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        choices=["eager", "compile"],
        default="eager",
        help="compile: torch.compile, and on a GPU the whole step replayed as one CUDA graph",
    )


def has_tf32(on_gpu: bool) -> bool:
    return on_gpu and torch.cuda.get_device_capability() >= (8, 0)


def configure(tf32: bool, on_gpu: bool) -> None:
    """Call this before making any tensor."""
    # PyTorch takes TF32 as a permission, and would compute in f32 under its name.
    if tf32 and not has_tf32(on_gpu):
        raise SystemExit("error: only a GPU from Ampere on has TF32; use f32")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    # The default stream cannot be captured, and a backward pass follows its forward pass's stream.
    if on_gpu and torch.cuda.current_stream() == torch.cuda.default_stream():
        torch.cuda.set_stream(torch.cuda.Stream())


def captured(step: Callable[[], Result], warm_ups: int = 3) -> Callable[[], Result]:
    """Each call replays the step's kernels, which read and write the same tensors again."""
    for _ in range(warm_ups):
        step()
    # The workspaces that autotuning tried are not part of a step.
    torch.cuda.reset_peak_memory_stats()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        result = step()

    # The graph holds only the addresses of the step's tensors, so the step must outlive it.
    def replay(_step: object = step) -> Result:
        graph.replay()
        return result

    return replay
