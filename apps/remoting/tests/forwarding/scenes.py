"""scenes.py SCENE [ARGUMENT]...: the clients that gpu.rs watches."""

import os
import runpy
import select
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import torch


def driver_files() -> None:
    """Uses each way to the GPU, and lists the driver's files that are then mapped or open."""
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Linear(6, 6)).cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    square = torch.compile(lambda y: y * y + 1)
    for _ in range(2):
        loss = torch.special.i1e(square(model(torch.randn(4, 3, 8, 8).cuda()))).mean()
        loss.backward()
        optimiser.step()
    print("trained on one of", torch.cuda.device_count(), "to", loss.item())

    files = {line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    files |= {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
    for file in sorted(files):
        is_library = Path(file).name.startswith(("libcuda.so", "libcudadebugger", "libnvidia-"))
        if file.startswith("/dev/nvidia") or (is_library and "/cuda-client/" not in file):
            print("driver's file:", file)


def bystander() -> None:
    """Multiplies whole numbers, as the CPU does, until a line arrives and for ten steps more."""
    factor = expected = torch.randint(251, (64, 64)).float()
    factor_there = found = factor.cuda()
    print("started", flush=True)
    steps_left = 10
    while steps_left:
        expected, found = (expected @ factor + 1) % 251, (found @ factor_there + 1) % 251
        assert torch.equal(found.cpu(), expected)
        steps_left -= len(select.select([sys.stdin], [], [], 0.02)[0])
    print("finished with the right result")


def report_error(work: Callable[[], object]) -> None:
    try:
        while True:
            work()
    except RuntimeError as error:
        print("Python caught:", str(error).splitlines()[0], flush=True)


def faults() -> None:
    """Once a line arrives, indexes past the end of a tensor, which only the kernel can notice."""
    x, index = torch.zeros(4).cuda(), torch.tensor([1 << 20]).cuda()
    print("started", flush=True)
    input()
    report_error(lambda: x[index].cpu())


def works(gibibytes: str) -> None:
    """Holds that much memory and, once a line arrives, runs kernels on it until it cannot."""
    x = torch.zeros(int(gibibytes) << 30, dtype=torch.uint8, device="cuda")

    def step() -> None:
        for _ in range(20):
            x.add_(1)
        x[0].item()

    step()
    print("started", flush=True)
    input()
    step()
    print("working", flush=True)
    report_error(step)


def waits(script: str, *arguments: str) -> None:
    """Runs a script, and counts the times that PyTorch says it waited for the GPU."""
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).parent))
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "called a synchronizing")
        torch.cuda.set_sync_debug_mode("warn")
        runpy.run_path(script, run_name="__main__")
    print("Waits:", sum(str(it.message).startswith("called a synchronizing") for it in caught))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
