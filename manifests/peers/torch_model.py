"""Times PyTorch on a training step of an export, with the output of `xrun-single-gpu model`.

As there: plain SGD on one batch, which here is the one that the model was exported with.
`eager` launches kernel by kernel. `compile` is torch.compile of the model and its loss, with the
whole step then replayed as one CUDA graph. In bf16 it trains under autocast.
"""

import argparse
import contextlib
import importlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_leaves, tree_map_only
from torch_graph import configure
from torch_training import time_training, training_step


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--module",
        choices=["export", "library"],
        default="export",
        help="library: for a file from torch_exports.py, run the library's own module",
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--schedule", choices=["eager", "compile"], default="compile")
    parser.add_argument("--mode", help="torch.compile's, such as max-autotune-no-cudagraphs")
    parser.add_argument("--precision", choices=["f32", "tf32", "bf16"], default="bf16")
    losses = ["cross-entropy", "mse", "output"]
    parser.add_argument("--loss", choices=losses, default="cross-entropy")
    parser.add_argument("--steps", type=int, default=53)
    parser.add_argument("--discard", type=int, default=3)
    return parser.parse_args()


def load(options: argparse.Namespace) -> tuple[nn.Module, Any]:
    # An export names the class of its outputs, which must be known before it is read.
    with contextlib.suppress(ImportError):
        importlib.import_module("transformers.modeling_outputs")
    program = torch.export.load(options.file)
    inputs = tree_map_only(Tensor, lambda x: x.to(options.device), program.example_inputs)
    if options.module == "library":
        # Only this needs torchvision and transformers.
        from torch_exports import ARCHITECTURES

        module = ARCHITECTURES[options.file.stem]()[0]
        module.load_state_dict(program.state_dict)
        return module.to(options.device).train(), inputs
    firsts: dict[object, str] = {}
    ties = {
        name: firsts.setdefault((weight.data_ptr(), weight.shape), name)
        for name, weight in program.named_parameters()
    }
    exported = move_to_device_pass(program, options.device).module(check_guards=False)
    # Tied weights come out of the file as several parameters.
    for name, first in ties.items():
        owner, _, attribute = name.rpartition(".")
        setattr(exported.get_submodule(owner), attribute, exported.get_parameter(first))
    # An export asserts the types that it was traced with, which autocast changes.
    check = torch.ops.aten._assert_tensor_metadata.default
    for part in exported.modules():
        if isinstance(part, torch.fx.GraphModule):
            for node in part.graph.find_nodes(op="call_function", target=check):
                part.graph.erase_node(node)
            part.recompile()
    return exported, inputs


def lay_out(module: nn.Module, inputs: Any, layout: torch.memory_format) -> Any:  # noqa: ANN401
    for weight in module.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.contiguous(memory_format=layout)
    return tree_map_only(
        Tensor, lambda x: x.contiguous(memory_format=layout) if x.dim() == 4 else x, inputs
    )


def build_step(module: nn.Module, inputs: Any, options: argparse.Namespace) -> Callable[[], Tensor]:  # noqa: ANN401
    def output() -> Tensor:
        result = module(*inputs[0], **inputs[1])
        name = "loss" if options.loss == "output" else "logits"
        if isinstance(result, dict) and name in result:
            return result[name]
        tensors = [it for it in tree_leaves(result) if isinstance(it, Tensor)]
        usual = (it for it in tensors if (it.dim() == 0) == (options.loss == "output"))
        return next(usual, tensors[0])

    # This pass only finds the output's shape, and is not worth tuning.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=False):
        try:
            inputs = lay_out(module, inputs, torch.channels_last)
            example = output()
        except RuntimeError:
            print("layout: channels first, as the model does not run channels-last")
            inputs = lay_out(module, inputs, torch.contiguous_format)
            example = output()
    if options.loss == "cross-entropy":
        classes = example.movedim(1, -1) if example.dim() >= 4 else example
        target = torch.randint(classes.shape[-1], classes.shape[:-1], device=options.device)
    else:
        target = torch.randn_like(example)

    @torch.compile(disable=options.schedule == "eager", mode=options.mode)
    def loss() -> Tensor:
        y = output()
        if options.loss == "output":
            return y
        if options.loss == "mse":
            return nn.functional.mse_loss(y, target)
        if y.dim() >= 4:
            return nn.functional.cross_entropy(y, target)
        return nn.functional.cross_entropy(y.flatten(0, -2), target.flatten())

    weights = [weight for weight in module.parameters() if weight.requires_grad]
    return training_step(loss, weights, options)


def main() -> None:
    options = parse()
    on_gpu = options.device == "cuda"
    configure(tf32=options.precision == "tf32", on_gpu=on_gpu)
    torch.manual_seed(1)
    module, inputs = load(options)
    print(f"parameters: {sum(x.numel() for x in module.parameters() if x.requires_grad)}")
    # The clock leaves out Python's start and the reading of the file, which ours includes.
    started = time.perf_counter()
    time_training(build_step(module, inputs, options), options, started)


if __name__ == "__main__":
    main()
