"""What the five scripts share: their arguments, their timing, and how they print a result."""

import argparse
import hashlib
import json
import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")
# In place of MODEL_PATH: the usual sizes with random weights, which needs no download.
SEEDED = "seeded"
WARM_UPS = 2


def start(description: str | None, model: str) -> argparse.Namespace:
    """Reads the arguments, and makes each run of the script compute the same bits."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("iterations", type=positive, metavar="NUM_ITER")
    parser.add_argument("batch", type=positive, metavar="BATCH")
    parser.add_argument("model", nargs="?", default=model, metavar="MODEL_PATH")
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def timed(iterations: int, iteration: Callable[[], Result]) -> Result:
    """Each iteration must end by reading from the device. Gives the last one's result."""
    times = []
    for _ in range(WARM_UPS + iterations):
        before = time.perf_counter()
        result = iteration()
        times.append((time.perf_counter() - before) * 1e3)
    median = statistics.median(times[WARM_UPS:])
    print(f"Time: {median:.4f} ms per iteration (median of {iterations})")
    return result


def finish(result: list[object], values: torch.Tensor) -> None:
    """Prints a hash that any changed bit of `values` changes, and then the result."""
    values = values.detach().cpu()
    if not values.isfinite().all():
        raise SystemExit("error: the result is not finite")
    print("Bits:", hashlib.sha256(values.numpy().tobytes()).hexdigest())
    print(json.dumps(result))
