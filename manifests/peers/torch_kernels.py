"""Times PyTorch on the microkernels, with the options and output of xrun-accelerators.

Images are channels-last, and cuDNN chooses its algorithms by timing them. With `--engine compile`,
each pass is replayed as a CUDA graph, as ours are.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import nn
from torch_graph import add_engine, captured, configure

# What each pass runs. Its calls follow each other with no wait between them.
Passes = dict[str, Callable[[], object]]
TYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# As in xrun-accelerators, each round starts on a GPU that is back at its full clock.
GPU_REST_SECONDS = 0.04


def gemm(shape: list[int], dtype: torch.dtype) -> Passes:
    batch, m, n, k = shape
    a, b = torch.randn(batch, m, n, dtype=dtype), torch.randn(batch, n, k, dtype=dtype)
    return {"forward": lambda: torch.bmm(a, b)}


def conv(shape: list[int], dtype: torch.dtype) -> Passes:
    batch, inputs, height, width, outputs, size, padding, stride = shape
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, dtype=dtype)
    layer = layer.to(memory_format=torch.channels_last).requires_grad_(False)
    x = torch.rand(batch, height, width, inputs, dtype=dtype).permute(0, 3, 1, 2)
    dy = torch.randn_like(layer(x))
    window = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], 1
    wanted = [False, True, True]  # the gradients of the weights and the bias, not of the images
    backward = torch.ops.aten.convolution_backward
    return {
        "forward": lambda: layer(x),
        "backward": lambda: backward(dy, x, layer.weight, [outputs], *window, wanted),
    }


def relu(shape: list[int], dtype: torch.dtype) -> Passes:
    x = torch.randn(shape, dtype=dtype)
    return {"forward": lambda: torch.relu(x)}


def lstm(shape: list[int], dtype: torch.dtype) -> Passes:
    batch, steps, inputs, cells = shape
    layer = nn.LSTM(inputs, cells, dtype=dtype)
    x = torch.randn(steps, batch, inputs, dtype=dtype, requires_grad=True)
    state = tuple(torch.randn(1, batch, cells, dtype=dtype) for _ in range(2))
    total, wanted = layer(x, state)[0].sum(), [x, *layer.parameters()]
    return {
        "forward": torch.no_grad()(lambda: layer(x, state)),
        "backward": lambda: torch.autograd.grad(total, wanted, retain_graph=True),
    }


KERNELS = {"gemm": gemm, "conv": conv, "relu": relu, "lstm": lstm}
# For the others, torch.compile would make the very calls of cuBLAS and cuDNN that eager does.
GENERATES_CODE = {"conv", "relu"}


def measure(call: Callable[[], object], seconds: float, on_gpu: bool) -> float:
    """The median of three rounds, after a call that warms up and one that sizes the rounds."""

    def timed(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            call()
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / runs

    timed(1)
    runs = min(max(int(seconds / 3 / timed(1)), 1), 10_000_000)
    times = []
    for _ in range(3):
        if on_gpu:
            time.sleep(GPU_REST_SECONDS)
        times.append(timed(runs))
    return statistics.median(times)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", choices=KERNELS)
    parser.add_argument("shapes", nargs="+")
    parser.add_argument("--precision", default="f32")
    parser.add_argument("--halve", action="store_true")
    parser.add_argument("--seconds", type=float, default=0.06)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    add_engine(parser)
    return parser.parse_args()


def main() -> None:
    options = parse()
    on_gpu = options.device == "gpu"
    torch.set_default_device("cuda" if on_gpu else "cpu")
    device = torch.cuda.get_device_name() if on_gpu else "CPU"
    print(f"Device: {device}, PyTorch {torch.__version__}")
    for precision in options.precision.split(","):
        dtype = TYPES[precision]
        configure(precision == "tf32", on_gpu)
        for text in options.shapes:
            shape = [int(size) for size in text.split("x")]
            if options.halve and dtype == torch.float32:
                shape[0] -= shape[0] // 2
            for name, call in KERNELS[options.kernel](shape, dtype).items():
                if options.engine == "compile" and options.kernel in GENERATES_CODE:
                    # Without this, the ninth shape of a function would silently run in eager mode.
                    torch.compiler.reset()
                    call = torch.compile(call, dynamic=False, fullgraph=True)
                if options.engine == "compile" and on_gpu:
                    call = captured(call, warm_ups=1)
                taken = measure(call, options.seconds, on_gpu)
                print(f"{name} {text} {precision}: {taken * 1e3:.5f} ms")


if __name__ == "__main__":
    main()
