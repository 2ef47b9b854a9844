"""One case of many expressions. Each has parameters of its own, so that a failure names it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from case import BATCH, SAMPLES, Case

SHAPE = (BATCH, 6, 5, 8)
Expression = Callable[..., torch.Tensor]


class Expressions(torch.nn.Module):
    """Each argument of an expression is a tensor of `SHAPE`, both trained and new in each step."""

    def __init__(self, expressions: dict[str, Expression]) -> None:
        super().__init__()
        self.expressions = expressions
        self.layers = torch.nn.ModuleDict(
            {f"_{n}": e for n, e in expressions.items() if isinstance(e, torch.nn.Module)}
        )
        self.operands = torch.nn.ParameterDict(
            {f"_{name}": torch.randn(self.arity(name), *SHAPE) for name in expressions}
        )

    def arity(self, name: str) -> int:
        expression = self.expressions[name]
        return 1 if isinstance(expression, torch.nn.Module) else expression.__code__.co_argcount

    def results(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        results = {}
        for name, expression in self.expressions.items():
            flat = (
                expression(*(operand + x for operand in self.operands[f"_{name}"]))
                .flatten()
                .to(x.dtype)
            )
            results[name] = F.pad(flat, (0, -len(flat) % BATCH)).view(BATCH, -1)
        return results

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(self.results(x).values()), 1)


def expressions(**named: Expression) -> Case:
    model, x = Expressions(named), 0.3 * torch.randn(SAMPLES, *SHAPE[1:])
    parts, end = {}, 0
    for name, result in model.eval().results(x[:BATCH]).items():
        parts[name], end = slice(end, end + result.shape[1]), end + result.shape[1]
    return Case(model, {"x": x}, torch.randn(SAMPLES, end), "mse", rate=end * 2e-4, parts=parts)
