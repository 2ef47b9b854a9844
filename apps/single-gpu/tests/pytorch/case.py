"""A model with data for two steps, and the list of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

BATCH = 4
STEPS = 2
SAMPLES = BATCH * STEPS
CLASSES = 10


@dataclass
class Case:
    model: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    """By the names of `forward`'s arguments."""
    target: torch.Tensor | None = None
    loss: str = "cross-entropy"
    rate: float = 0.02
    decompose: bool = False
    """Whether to export it in the few ops of core ATen."""
    training: bool = True
    """The mode that it is exported and trained in."""
    infers: bool = True
    """False if evaluation differs from training in a way that an export does not show."""
    parts: dict[str, slice] = field(default_factory=lambda: {"as a whole": slice(None)})
    """Columns of the output that are compared by themselves."""


CASES: dict[str, Callable[[], Case]] = {}


def case(make: Callable[[], Case]) -> Callable[[], Case]:
    CASES[make.__name__] = make
    return make


def classifier(model: torch.nn.Module, side: int = 64, argument: str = "x") -> Case:
    return Case(
        model, {argument: torch.randn(SAMPLES, 3, side, side)}, torch.randint(CLASSES, (SAMPLES,))
    )


def tokens(words: int, padded: bool = False, length: int = 12) -> dict[str, torch.Tensor]:
    ids = torch.randint(3, words, (SAMPLES, length))
    if not padded:
        return {"input_ids": ids}
    mask = (torch.arange(length) < torch.randint(length // 2, length + 1, (SAMPLES, 1))).long()
    return {"input_ids": ids * mask, "attention_mask": mask}
