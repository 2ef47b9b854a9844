"""`compare.py PROGRAM MODULE [CASE...]` holds xrun-single-gpu against PyTorch on a module's cases.

Each case is exported, run for inference and trained for two steps. PyTorch does the same in f64.
"""

import argparse
import copy
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from case import BATCH, CASES, STEPS, Case
from safetensors.torch import load_file
from torch.utils._pytree import tree_leaves

TOLERANCE = 1e-4
# Two steps move a weight so little that a wrong gradient could pass the bound above.
UPDATE_TOLERANCE = 1e-2
ROUNDING = 1e-6


def disturb(model: torch.nn.Module) -> None:
    """Zeros, ones and tiny layer scales would hide mistakes."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += (0.05 if parameter.dim() < 2 else 0.01) * torch.randn_like(parameter)
        for name, buffer in model.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                buffer += 0.2 * torch.rand_like(buffer)


def export(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in {**case.inputs, "target": case.target}.items():
        if data is not None:
            np.save(folder / f"{name}.npy", data.numpy())
    example = {name: data[:BATCH].clone() for name, data in case.inputs.items()}
    program = torch.export.export(case.model.train(case.training), (), example)
    torch.export.save(
        program.run_decompositions() if case.decompose else program, folder / "model.pt2"
    )


def batch(tensor: torch.Tensor, step: int) -> torch.Tensor:
    part = tensor[step * BATCH : (step + 1) * BATCH].clone()
    return part.double() if part.is_floating_point() else part


def forward(case: Case, model: torch.nn.Module, step: int) -> torch.Tensor:
    result: Any = model(**{name: batch(data, step) for name, data in case.inputs.items()})
    name = "loss" if case.loss == "output" else "logits"
    output: torch.Tensor = (
        result[name] if isinstance(result, dict) and name in result else tree_leaves(result)[0]
    )
    return output


def train(case: Case, model: torch.nn.Module) -> Iterator[float]:
    optimiser = torch.optim.SGD(model.train(case.training).parameters(), case.rate)
    for step in range(STEPS):
        optimiser.zero_grad()
        loss = forward(case, model, step)
        if case.target is not None and case.loss == "mse":
            loss = F.mse_loss(loss, batch(case.target, step))
        elif case.target is not None:
            loss = F.cross_entropy(
                loss if loss.dim() >= 4 else loss.movedim(-1, 1), batch(case.target, step)
            )
        torch.autograd.backward(loss)
        optimiser.step()
        yield loss.item()


def distance(a: torch.Tensor, b: torch.Tensor | float = 0.0) -> float:
    return float((a.double() - b).norm())


def errors(case: Case, command: list[str], folder: Path) -> Iterator[tuple[str, float]]:
    """What was compared, and its error over the most that is allowed."""

    def run(*arguments: object) -> str:
        words = [*command, folder / "model.pt2", "--exact", "--data", folder, *arguments]
        return subprocess.run(
            list(map(str, words)), check=True, capture_output=True, text=True
        ).stdout

    def relative(ours: torch.Tensor, theirs: torch.Tensor) -> float:
        return distance(ours, theirs) / max(TOLERANCE * distance(theirs), 1e-12)

    reference = copy.deepcopy(case.model).double()
    before = copy.deepcopy(reference.state_dict())
    if case.target is not None and case.infers:
        run("--infer", "--output", folder / "found.npy")
        found = torch.from_numpy(np.load(folder / "found.npy"))
        wanted = torch.cat(
            [forward(case, reference.eval(), step).detach() for step in range(STEPS)]
        )
        for name, columns in case.parts.items():
            yield f"the output {name}", relative(found[:, columns], wanted[:, columns])

    saved = folder / "after.safetensors"
    printed = run("--steps", STEPS, "--rate", case.rate, "--loss", case.loss, "--save", saved)
    losses = re.findall(r"^step \d+: loss (\S+)", printed, re.MULTILINE)
    for step, (ours, theirs) in enumerate(zip(losses, train(case, reference), strict=True), 1):
        yield f"the loss of step {step}", relative(torch.tensor(float(ours)), torch.tensor(theirs))
    state = load_file(saved)
    case.model.load_state_dict(state)
    for name, after in reference.state_dict().items():
        yield name, relative(state[name], after)
        allowed = UPDATE_TOLERANCE * distance(after, before[name]) + ROUNDING * distance(after)
        yield f"the update of {name}", distance(state[name], after) / max(allowed, 1e-12)


def check(name: str, seed: int, command: list[str], folder: Path) -> bool:
    torch.manual_seed(seed)
    case = CASES[name]()
    disturb(case.model)
    export(case, folder)
    try:
        found = dict(errors(case, command, folder))
    except subprocess.CalledProcessError as failure:
        print(f"{name}: FAILED\n{failure.stderr}", flush=True)
        return False
    wrong = {what: error for what, error in found.items() if not error <= 1}
    print(
        f"{name}: {'FAILED' if wrong else 'ok'}, at most {max(found.values()):.2g} of a bound",
        flush=True,
    )
    for what, error in list(wrong.items())[:20]:
        print(f"  {what} is off by {error:.2g} times its bound")
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("module")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to leave the exports in")
    options = parser.parse_args()
    importlib.import_module(options.module)
    command = [options.program, "model", "--device", options.device]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        passed = [
            check(name, options.seed, command, folder / name) for name in options.cases or CASES
        ]
    print(f"{sum(passed)} of {len(passed)} cases match PyTorch")
    sys.exit(not (passed and all(passed)))


if __name__ == "__main__":
    main()
