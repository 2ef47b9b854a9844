"""Keeps a GPU under a steady load, and prints the energy that nvidia-smi's samples add up to."""

import argparse
import os
import subprocess
import time
from datetime import datetime
from itertools import pairwise

import torch

# nvidia-smi's power is a mean over a second, so the load starts well before the region.
SETTLING_SECONDS = 2.0


def load(matrix: torch.Tensor, seconds: float) -> None:
    end = time.time() + seconds
    while time.time() < end:
        torch.mm(matrix, matrix)
        torch.cuda.synchronize()


def integrate(samples: str, start: float, end: float) -> float:
    """Each sample's power holds from the sample before it."""
    rows = [line.split(", ") for line in samples.splitlines()]
    points = [
        (datetime.strptime(stamp, "%Y/%m/%d %H:%M:%S.%f").timestamp(), float(watts))
        for stamp, watts in rows
    ]
    if not points[0][0] <= start <= end <= points[-1][0]:
        raise SystemExit("nvidia-smi's samples do not cover the region")
    return sum(
        watts * max(0.0, min(now, end) - max(before, start))
        for (before, _), (now, watts) in pairwise(points)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10.0)
    seconds = parser.parse_args().seconds
    matrix = torch.randn(4096, 4096, device="cuda")
    sample = [
        "nvidia-smi",
        f"--id={os.environ.get('CUDA_VISIBLE_DEVICES', '0')}",
        "--query-gpu=timestamp,power.draw",
        "--format=csv,noheader,nounits",
        "--loop-ms=100",
    ]
    with subprocess.Popen(sample, stdout=subprocess.PIPE, text=True) as sampler:
        load(matrix, SETTLING_SECONDS)
        start = time.time()
        print("Timing starts", flush=True)
        load(matrix, seconds)
        end = time.time()
        print("Timing ends", flush=True)
        load(matrix, 0.5)
        sampler.terminate()
        samples, _ = sampler.communicate()
    print(f"nvidia-smi: {integrate(samples, start, end):.1f} J in {end - start:.2f} s")


if __name__ == "__main__":
    main()
